"""`arith`, `math`, `index` and `complex`. The first two also work on vectors and tensors."""

from __future__ import annotations

from .builder import INTEGERS, NUMBERS, Builder, recipe
from .types import BOOL, FLOATS, INDEX, Type, Value, listed, width_of

_FLOAT, _INTEGER, _COMPLEX = ("float",), ("integer",), ("complex",)
_WIDTHS = (1, 4, 7, 8, 8, 16, 16, 32, 32, 33, 64)
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = [kind + test for kind in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge")]
_FLOAT_PREDICATES += ["ord", "uno", "true", "false"]
_FASTMATH = ("nnan", "ninf", "nsz", "nnan,ninf", "nnan,nsz", "reassoc", "contract", "arcp", "afn", "fast")


def overflow(b: Builder) -> str:
    if b.theme.has_flags and b.draw.chance(0.6):
        return f" overflow<{b.draw.pick(('nsw', 'nuw', 'nsw, nuw'))}>"
    return ""


def _fastmath(b: Builder) -> str:
    return f" fastmath<{b.draw.pick(_FASTMATH)}>" if b.theme.has_flags and b.draw.chance(0.5) else ""


def _exact(b: Builder, name: str) -> str:
    has_flag = name in ("arith.divsi", "arith.divui", "arith.shrsi", "arith.shrui")
    return " exact" if has_flag and b.theme.has_flags and b.draw.chance(0.3) else ""


def _pair(b: Builder, first: Value) -> str:
    second = b.value(first.type)
    return f"{second}, {first}" if b.draw.chance(0.3) else f"{first}, {second}"


def combine(b: Builder, left: Value, right: Value, is_reduction: bool = False) -> Value:
    """Some op on two numbers. That of a reduction gives the same in any order, but for rounding."""
    if left.type.kind == "float":
        ops = ["addf", "addf", "mulf", "maximumf", "minimumf"] + ["subf"] * 2 * (not is_reduction)
    else:
        ops = ["addi", "addi", "muli", "xori", "maxsi", "minui", "andi", "ori"] + ["subi"] * 3 * (
            not is_reduction
        )
    return b.emit(f"arith.{b.draw.pick(ops)} {left}, {right} : {left.type}", left.type)


def from_integer(b: Builder, number: Value, type: Type) -> Value:
    """Casts an integer or an index to any type of number."""
    if number.type == type:
        return number
    if type.kind == "float":
        number = from_integer(b, number, Type("i32")) if number.type == INDEX else number
        op = "sitofp"
    elif INDEX in (number.type, type):
        op = "index_cast"
    else:
        op = "extsi" if width_of(number.type.element) < width_of(type.element) else "trunci"
    return b.emit(f"arith.{op} {number.typed} to {type}", type)


def condition(b: Builder, type: Type = BOOL) -> Value:
    """Most often a comparison of values that are in use."""
    known = b.visible(lambda value: value.type == type)
    compared = b.visible(lambda value: value.type.of("i1") == type and value.type.kind in NUMBERS)
    if known and b.draw.chance(0.55):
        return b.draw.late(known)
    return _compare(b, b.draw.late(compared)) if compared and b.draw.chance(0.6) else b.fresh(type, 0.3)


def _compare(b: Builder, first: Value, operands: str = "") -> Value:
    operands, type = operands or _pair(b, first), first.type
    if type.kind == "float":
        text = f"arith.cmpf {b.draw.pick(_FLOAT_PREDICATES)}, {operands}{_fastmath(b)}"
    else:
        text = f"arith.cmpi {b.draw.pick(_INTEGER_PREDICATES)}, {operands}"
    return b.emit(f"{text} : {type}", type.of("i1"))


def _integer_operand(b: Builder, name: str) -> Value:
    return b.subject(("index",), ("",)) if name.startswith("index.") else b.subject(INTEGERS)


def _integer_op(b: Builder, name: str, operands: str, type: Type) -> None:
    flags = (
        overflow(b) if name in ("arith.addi", "arith.subi", "arith.muli", "arith.shli") else _exact(b, name)
    )
    b.emit(f"{name} {operands}" + ("" if name.startswith("index.") else f"{flags} : {type}"), type)


@recipe("arith", "addi subi muli andi ori xori maxsi maxui minsi minui", is_scalar=True)
@recipe("index", "add sub mul and or xor maxs maxu mins minu", is_scalar=True)
def _total(b: Builder, name: str) -> None:
    first = _integer_operand(b, name)
    _integer_op(b, name, _pair(b, first), first.type)


@recipe("arith", "divsi divui remsi remui ceildivsi ceildivui floordivsi", is_scalar=True)
@recipe("index", "divs divu rems remu ceildivs ceildivu floordivs", is_scalar=True)
def _division(b: Builder, name: str) -> None:
    first = _integer_operand(b, name)
    type = first.type
    if type.element == "i1" or not type.is_static:
        return
    # An argument is 0 for a few inputs, but a computed value or one of many lanes may be so for all.
    arguments = [value for value in b.arguments if value.type == type]
    if arguments and not type.form and not b.is_helper and b.draw.chance(0.3):
        divisor = b.draw.pick(arguments)
    elif b.draw.chance(0.15):
        divisor = b.emit(f"arith.ori {b.value(type)}, {b.constant(type, 1)} : {type}", type)
    else:
        divisor = b.constant(type, b.theme.literals.integer(width_of(type.element)) or 1)
    _integer_op(b, name, f"{first}, {divisor}", type)


@recipe("arith", "shli shrsi shrui", is_scalar=True)
@recipe("index", "shl shrs shru", is_scalar=True)
def _shift(b: Builder, name: str) -> None:
    first = _integer_operand(b, name)
    type, bits = first.type, width_of(first.type.element)
    if bits > 1 and type.is_static and b.draw.chance(0.8):
        amount = b.constant(type, b.theme.literals.integer(bits) % bits)
    else:
        amount = b.value(type)
    _integer_op(b, name, f"{first}, {amount}", type)


@recipe("arith", "addui_extended mulsi_extended mului_extended", is_scalar=True)
def _extended(b: Builder, name: str) -> None:
    first = b.subject(_INTEGER, ("", "vector"))
    is_sum = name == "arith.addui_extended"
    results = [b.new(first.type), b.new(first.type.of("i1") if is_sum else first.type)]
    b.define(f"{name} {_pair(b, first)} : {first.type}" + f", {results[1].type}" * is_sum, results)
    b.draw.pick(results).is_used = b.draw.chance(0.4)  # Some patterns want a result that is not needed.


@recipe("math", "absi ctlz cttz ctpop", is_scalar=True)
def _integer_function(b: Builder, name: str) -> None:
    first = b.subject(_INTEGER)
    b.emit(f"{name} {first.typed}", first.type)


@recipe("math", "ipowi fpowi", is_scalar=True)
def _integer_power(b: Builder, name: str) -> None:
    base = b.subject(_INTEGER if name == "math.ipowi" else _FLOAT, ("", "vector"))
    if base.type.element in ("i1", "i4"):
        return
    type = base.type if name == "math.ipowi" else base.type.of(b.draw.pick(("i8", "i32", "i32", "i64")))
    power = b.constant(type, b.draw.between(-3, 5)) if b.draw.chance(0.7) else b.value(type)
    if name == "math.ipowi":
        b.emit(f"{name} {base}, {power} : {type}", type)
    else:
        b.emit(f"{name} {base}, {power}{_fastmath(b)} : {base.type}, {power.type}", base.type)


@recipe("arith", "cmpi cmpf", is_scalar=True)
def _comparison(b: Builder, name: str) -> None:
    _compare(b, b.subject(_FLOAT if name == "arith.cmpf" else INTEGERS))


@recipe("index", "cmp", is_scalar=True)
def _index_comparison(b: Builder, name: str) -> None:
    b.emit(f"{name} {b.draw.pick(_INTEGER_PREDICATES)}({_pair(b, _integer_operand(b, name))})", BOOL)


@recipe("arith", "select", is_scalar=True)
def _select(b: Builder, name: str) -> None:
    first = b.subject(NUMBERS, accepts=lambda value: value.type.element != "i1" or b.draw.chance(0.3))
    second, type = b.value(first.type), first.type
    if b.draw.chance(0.35):
        test = _compare(b, first, f"{first}, {second}")
    else:
        test = condition(b, b.draw.pick((BOOL, type.of("i1"))))
    arms = listed(b.draw.shuffled([first, second]))
    b.emit(f"{name} {test}, {arms} : {f'{test.type}, ' if test.type.form else ''}{type}", type)


@recipe("arith", "addf subf mulf divf remf maximumf minimumf maxnumf minnumf", is_scalar=True)
@recipe("math", "copysign powf atan2", is_scalar=True)
def _float_binary(b: Builder, name: str) -> None:
    first = b.subject(_FLOAT)
    b.emit(f"{name} {_pair(b, first)}{_fastmath(b)} : {first.type}", first.type)


@recipe("arith", "negf", is_scalar=True)
@recipe("math", "absf ceil floor round roundeven trunc sqrt rsqrt cbrt exp exp2 expm1 erf", is_scalar=True)
@recipe(
    "math", "log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh", is_scalar=True
)
def _float_unary(b: Builder, name: str) -> None:
    first = b.subject(_FLOAT)
    b.emit(f"{name} {first}{_fastmath(b)} : {first.type}", first.type)


@recipe("math", "fma clampf", is_scalar=True)
def _float_ternary(b: Builder, name: str) -> None:
    first = b.subject(_FLOAT)
    type = first.type
    if name == "math.fma":
        b.emit(f"{name} {_pair(b, first)}, {b.value(type)}{_fastmath(b)} : {type}", type)
    elif type.is_static:
        low, high = b.draw.pick((("-1.0", "1.0"), ("0.0", "6.0"), ("-2.5", "-0.5")))
        b.emit(f"{name} {first} to [{b.constant(type, low)}, {b.constant(type, high)}] : {type}", type)


@recipe("math", "isnan isinf isfinite", is_scalar=True)
def _classify(b: Builder, name: str) -> None:
    first = b.subject(_FLOAT, ("", "vector"))
    b.emit(f"{name} {first.typed}", first.type.of("i1"))


def _cast(b: Builder, name: str, source: Value, choices: list[str], flags: str = "") -> None:
    """A type that is in use is likelier, so that casts often come back to where they began."""
    usual = [each for each in choices if each in b.theme.elements]
    if choices:
        type = source.type.of(b.draw.pick(usual if usual and b.draw.chance(0.5) else choices))
        b.emit(f"{name} {source}{flags} : {source.type} to {type}", type)


@recipe("arith", "extsi extui trunci", is_scalar=True)
def _resize_integer(b: Builder, name: str) -> None:
    source, narrows = b.subject(_INTEGER), name == "arith.trunci"
    bits = width_of(source.type.element)
    widths = [f"i{each}" for each in _WIDTHS if each != bits and (each < bits) == narrows]
    _cast(b, name, source, widths, overflow(b) if narrows else "")


@recipe("arith", "extf truncf", is_scalar=True)
def _resize_float(b: Builder, name: str) -> None:
    source, narrows = b.subject(_FLOAT), name == "arith.truncf"
    bits = width_of(source.type.element)
    others = [each for each in FLOATS if width_of(each) != bits and (width_of(each) < bits) == narrows]
    _cast(b, name, source, others, _fastmath(b))


@recipe("arith", "sitofp uitofp", is_scalar=True)
def _to_float(b: Builder, name: str) -> None:
    _cast(b, name, b.subject(_INTEGER), list(FLOATS))


@recipe("arith", "fptosi fptoui", is_scalar=True)
def _from_float(b: Builder, name: str) -> None:
    _cast(b, name, b.subject(_FLOAT), ["i8", "i16", "i32", "i64"])


@recipe("arith", "bitcast", is_scalar=True)
def _bitcast(b: Builder, name: str) -> None:
    source = b.subject(("integer", "float"))
    bits = width_of(source.type.element)
    _cast(b, name, source, [each for each in (*FLOATS, f"i{bits}") if width_of(each) == bits])


@recipe("arith", "index_cast index_castui", is_scalar=True)
@recipe("index", "casts castu", is_scalar=True)
def _index_cast(b: Builder, name: str) -> None:
    source = b.subject(INTEGERS, ("",) if name.startswith("index.") else ("", "vector"))
    _cast(b, name, source, [f"i{each}" for each in _WIDTHS] if source.type.kind == "index" else ["index"])


@recipe("index", "constant", is_scalar=True)
def _index_constant(b: Builder, name: str) -> None:
    b.emit(f"{name} {b.theme.literals.integer(b.draw.pick((32, 33, 64)))}", INDEX)


@recipe("ub", "poison", is_scalar=True)
def _poison(b: Builder, name: str) -> None:
    type = b.subject(NUMBERS, ("", "vector")).type
    b.emit(f"{name} : {type}", type, is_used=True)


@recipe("complex", "create", is_scalar=True)
def _create(b: Builder, name: str) -> None:
    type = b.type(_COMPLEX)
    part = Type(type.element[8:-1])
    b.emit(f"{name} {listed(b.draw.shuffled([b.latest(part), b.value(part, 0.7)]))} : {type}", type)


@recipe("complex", "add sub mul div eq neq", is_scalar=True)
def _complex_binary(b: Builder, name: str) -> None:
    first, is_test = b.subject(_COMPLEX, ("",)), name.endswith("eq")
    flags = "" if is_test else _fastmath(b)
    b.emit(f"{name} {_pair(b, first)}{flags} : {first.type}", BOOL if is_test else first.type)


@recipe("complex", "re im abs angle neg conj sign exp log sqrt", is_scalar=True)
def _complex_unary(b: Builder, name: str) -> None:
    first = b.subject(_COMPLEX, ("",))
    is_real = name in ("complex.re", "complex.im", "complex.abs", "complex.angle")
    b.emit(f"{name} {first.typed}", Type(first.type.element[8:-1]) if is_real else first.type)
