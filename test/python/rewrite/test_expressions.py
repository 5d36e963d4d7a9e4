"""Each operator gives what a model in Python's own numbers gives."""

import itertools
import math
import operator
import random
import struct

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import constant, op, rule, var
from mlir_lathe.rewrite.expressions import OPERATORS
from rewriting import find, function

a, b, x, t = map(var, "abxt")


@pytest.fixture(autouse=True)
def _unregistered(context):
    context.allow_unregistered_dialects = True


def evaluate(expression, rows):
    """For each row of attributes `a` and `b`, what `expression` gives, or None where the rule declines."""
    ops = (f'"t.ask"() {{a = {row[0]}, b = {row[-1]}}} : () -> ()' for row in rows)
    module = ir.Module.parse("\n".join(ops))
    match = op("t.ask", attributes={"a": a, "b": b})
    lathe.walk_and_apply_patterns(
        module, rule("r", match, op("t.answer", attributes={"r": expression}, results=[]))
    )
    return [each.attributes["r"] if each.name == "t.answer" else None for each in module.body]


def signed(n, w):
    return n - ((n >> (w - 1)) << w)


def quotient(p, q):
    return abs(p) // abs(q) * (1 if (p < 0) == (q < 0) else -1)


def fitting(n, w):
    return n if n < 1 << (w - 1) else None


# Each model gets the operands as unsigned (p, q) and as signed (r, s), and the width.
INTEGER_MODELS = {
    "add": (a + b, lambda p, q, r, s, w: p + q),
    "sub": (a - b, lambda p, q, r, s, w: p - q),
    "mul": (a * b, lambda p, q, r, s, w: p * q),
    "div": (a / b, lambda p, q, r, s, w: None),
    "floordiv": (a // b, lambda p, q, r, s, w: fitting(r // s, w) if q else None),
    "mod": (a % b, lambda p, q, r, s, w: r % s if q else None),
    "sdiv": (a.sdiv(b), lambda p, q, r, s, w: fitting(quotient(r, s), w) if q else None),
    "srem": (a.srem(b), lambda p, q, r, s, w: r - s * quotient(r, s) if q else None),
    "udiv": (a.udiv(b), lambda p, q, r, s, w: p // q if q else None),
    "urem": (a.urem(b), lambda p, q, r, s, w: p % q if q else None),
    "and": (a & b, lambda p, q, r, s, w: p & q),
    "or": (a | b, lambda p, q, r, s, w: p | q),
    "xor": (a ^ b, lambda p, q, r, s, w: p ^ q),
    "shl": (a << b, lambda p, q, r, s, w: p << q if q < w else None),
    "shr": (a >> b, lambda p, q, r, s, w: r >> q if q < w else None),
    "ashr": (a.ashr(b), lambda p, q, r, s, w: r >> q if q < w else None),
    "lshr": (a.lshr(b), lambda p, q, r, s, w: p >> q if q < w else None),
    "smin": (a.smin(b), lambda p, q, r, s, w: min(r, s)),
    "smax": (a.smax(b), lambda p, q, r, s, w: max(r, s)),
    "umin": (a.umin(b), lambda p, q, r, s, w: min(p, q)),
    "umax": (a.umax(b), lambda p, q, r, s, w: max(p, q)),
    "neg": (-a, lambda p, q, r, s, w: -p),
    "abs": (abs(a), lambda p, q, r, s, w: abs(r)),
    "invert": (~a, lambda p, q, r, s, w: ~p),
    "log2": (a.log2(), lambda p, q, r, s, w: p.bit_length() - 1 if p else None),
    "popcount": (a.popcount(), lambda p, q, r, s, w: p.bit_count()),
    "count_leading_zeros": (a.count_leading_zeros(), lambda p, q, r, s, w: w - p.bit_length()),
    "count_trailing_zeros": (
        a.count_trailing_zeros(),
        lambda p, q, r, s, w: (p & -p or 1 << w).bit_length() - 1,
    ),
    "is_power_of_two": (a.is_power_of_two(), lambda p, q, r, s, w: p.bit_count() == 1),
    "is_negative": (a.is_negative(), lambda p, q, r, s, w: r < 0),
    "signed_min": (a.signed_min(), lambda p, q, r, s, w: 1 << (w - 1)),
    "signed_max": (a.signed_max(), lambda p, q, r, s, w: (1 << (w - 1)) - 1),
    "select": ((b == 0).select(a, a.udiv(b)), lambda p, q, r, s, w: p // q if q else p),
}
for name in ("eq", "ne", "lt", "le", "gt", "ge"):
    f = getattr(operator, name)
    INTEGER_MODELS[name] = (f(a, b), lambda p, q, r, s, w, f=f: f(r, s))
    if name not in ("eq", "ne"):
        INTEGER_MODELS[f"s{name}"] = (getattr(a, f"s{name}")(b), lambda p, q, r, s, w, f=f: f(r, s))
        INTEGER_MODELS[f"u{name}"] = (getattr(a, f"u{name}")(b), lambda p, q, r, s, w, f=f: f(p, q))
for name in ("add", "sub", "mul"):
    f = getattr(operator, name)
    INTEGER_MODELS[f"s{name}_overflows"] = (
        getattr(a, f"s{name}_overflows")(b),
        lambda p, q, r, s, w, f=f: not -(1 << (w - 1)) <= f(r, s) < 1 << (w - 1),
    )
    INTEGER_MODELS[f"u{name}_overflows"] = (
        getattr(a, f"u{name}_overflows")(b),
        lambda p, q, r, s, w, f=f: not 0 <= f(p, q) < 1 << w,
    )


@pytest.mark.parametrize(("expression", "model"), INTEGER_MODELS.values(), ids=INTEGER_MODELS)
def test_an_operator_on_integers(expression, model):
    rows, expected = [], []
    for w, type in [(1, "i1"), (3, "i3"), (64, "index"), (100, "i100")]:
        edges = [0, 1, 2, w - 1, w, -1, -2, 1 << (w - 1), (1 << (w - 1)) - 1, random.Random(w).getrandbits(w)]
        for p, q in itertools.product(sorted({n % (1 << w) for n in edges}), repeat=2):
            r, s = signed(p, w), signed(q, w)
            rows.append([f"{n} : {type}" for n in (r, s)])
            result = model(p, q, r, s, w)
            if isinstance(result, bool):
                expected.append(ir.BoolAttr.get(result))
            else:
                text = None if result is None else f"{signed(result % (1 << w), w)} : {type}"
                expected.append(text and ir.Attribute.parse(text))
    assert list(zip(rows, evaluate(expression, rows), strict=True)) == list(zip(rows, expected, strict=True))


def single(number):
    try:
        return struct.unpack("f", struct.pack("f", number))[0]
    except OverflowError:
        return math.copysign(math.inf, number)


def divided(p, q):
    return p / q if q else p * math.copysign(math.inf, q)


FLOAT_MODELS = {
    **{
        name: (f(a, b), f)
        for name in ["add", "sub", "mul", "eq", "ne", "lt", "le", "gt", "ge"]
        for f in [getattr(operator, name)]
    },
    "div": (a / b, divided),
    "neg": (-a, lambda p, q: -p),
    "abs": (abs(a), lambda p, q: abs(p)),
    "is_nan": (a.is_nan(), lambda p, q: math.isnan(p)),
    "is_finite": (a.is_finite(), lambda p, q: math.isfinite(p)),
    "is_negative": (a.is_negative(), lambda p, q: math.copysign(1, p) < 0),
    "has_exact_inverse": (a.has_exact_inverse(), lambda p, q: p in (1, -0.25)),
    "floordiv": (a // b, lambda p, q: None),
    "ult": (a.ult(b), lambda p, q: None),
    "log2": (a.log2(), lambda p, q: None),
}


@pytest.mark.parametrize(("expression", "model"), FLOAT_MODELS.values(), ids=FLOAT_MODELS)
def test_an_operator_on_floats(expression, model):
    numbers = map(single, [0.0, -0.0, 1.0, -0.25, 0.1, 3.0, 2.0**127, 2.0**-149, math.inf, math.nan])
    pairs = list(itertools.product(numbers, repeat=2))
    rows = [[f"0x{struct.pack('>f', number).hex()} : f32" for number in pair] for pair in pairs]
    found = [result if result is None else result.value for result in evaluate(expression, rows)]
    expected = [single(r) if isinstance(r, float) else r for r in itertools.starmap(model, pairs)]
    assert list(map(repr, found)) == list(map(repr, expected))


# An expression, `a`, `b`, and the result.
CASES = [
    # A plain number takes the type that it meets, if it fits.
    (a + 255, "1 : i8", "unit", "0 : i8"),
    (a + 256, "1 : i8", "unit", None),
    (1 << a, "7 : i8", "unit", "-128 : i8"),
    (a.sdiv(200), "100 : i8", "unit", None),
    (a.udiv(200), "-1 : i8", "unit", "1 : i8"),
    (a.udiv(-1), "-1 : i8", "unit", None),
    (a.ult(256), "-1 : i8", "unit", "true"),
    (a < 200, "100 : i8", "unit", "true"),
    (a.ugt(-1), "0 : i8", "unit", "true"),
    (a == 255, "-1 : i8", "unit", "true"),
    (a == 256, "0 : i8", "unit", "false"),
    (a != 256, "0 : i8", "unit", "true"),
    (a + 2**100, "1 : i128", "unit", f"{2**100 + 1} : i128"),
    (a - -(2**63), "0 : i128", "unit", f"{2**63} : i128"),
    (a * 0.5, "4 : i8", "unit", None),
    (1 / a, "4.0 : f16", "unit", "0.25 : f16"),
    (a == 0.1, "0.1 : f16", "unit", "true"),
    (a + 2049, "0.0 : f16", "unit", "2048.0 : f16"),
    (a + -3, "0.0 : f16", "unit", "-3.0 : f16"),
    (a + 70000, "0.0 : f16", "unit", None),
    (a == 0, "1.0 : f8E8M0FNU", "unit", None),
    (a * 1e10, "1.0 : f16", "unit", None),
    (a * 1e-10, "1.0 : f16", "unit", None),
    (a + b, "1 : i8", "1 : i16", None),
    (a + b, "1.0 : f32", "1 : i32", None),
    (a / b, "0.0 : f4E2M1FN", "0.0 : f4E2M1FN", None),
    # Sizes are plain, and never wrap.
    (a & ((1 << b.bit_width()) - 1), "-1 : i128", "i64", f"{2**64 - 1} : i128"),
    (-(1 << a.bit_width()) // 2 == a, "-128 : i8", "unit", "true"),
    (1 / a.bit_width(), "i8", "unit", "0.125 : f64"),
    (a.bit_width().log2(), "index", "unit", "6"),
    ((-a.bit_width()).udiv(2), "i8", "unit", None),
    (a.bit_width().count_leading_zeros(), "i8", "unit", None),
    # Unsigned types are read as such.
    (a > b, "255 : ui8", "1 : ui8", "true"),
    (a >> 1, "255 : ui8", "unit", "127 : ui8"),
    (a // 200, "255 : ui8", "unit", "1 : ui8"),
    (a.sgt(b), "255 : ui8", "1 : ui8", "false"),
    # Splats.
    (a * b, "dense<3> : vector<2xi8>", "-2 : i8", "dense<-6> : vector<2xi8>"),
    (a.sext("i16"), "dense<-1> : tensor<2xi8>", "unit", "dense<-1> : tensor<2xi16>"),
    (a + 1, "dense<[1, 2]> : vector<2xi8>", "unit", None),
    (a != b, "dense<[1, 2]> : vector<2xi8>", "dense<[1, 3]> : vector<2xi8>", None),
    (a != 0, "dense<[0, 2]> : vector<2xi8>", "unit", None),
    # Conditions.
    ((b == 0) | (a.urem(b) == 0), "1 : i8", "0 : i8", "true"),
    ((b != 0) & (a.urem(b) == 0), "1 : i8", "0 : i8", "false"),
    ((a.urem(b) == 0) | (b == 0), "1 : i8", "0 : i8", None),
    (~(a.urem(b) == 0), "1 : i8", "0 : i8", None),
    (~(a > b) & True, "1 : i8", "2 : i8", "true"),
    # Casts.
    (a.zext(b), "-1 : i8", "i16", "255 : i16"),
    (a.sext(b), "-1 : i8", "vector<2xindex>", "-1 : index"),
    (a.zext(b), "1 : i16", "i8", None),
    (a.trunc(b), "257 : i16", "0 : i8", "1 : i8"),
    (a.trunc(b), "1 : i8", "i16", None),
    (a.sitofp(b), "-1 : i8", "f32", "-1.0 : f32"),
    (a.uitofp(b), "-1 : i8", "f32", "255.0 : f32"),
    (a.fptosi(b), "-1.9 : f32", "i8", "-1 : i8"),
    (a.fptosi(b), "128.0 : f32", "i8", None),
    (a.fptoui(b), "128.0 : f32", "i8", "-128 : i8"),
    (a.fptoui(b), "-1.0 : f32", "i8", None),
    (a.fpcast(b), "0.1 : f64", "f16", "0.1 : f16"),
    (a.fpcast(b), "1 : i8", "f16", None),
    (a.bitcast(b), "1.0 : f16", "i16", "15360 : i16"),
    (a.bitcast(b), "15360 : i16", "f16", "1.0 : f16"),
    (a.bitcast(b), "1 : i8", "f16", None),
    (a.dim(0).sitofp(b), "tensor<3xi8>", "f32", "3.0 : f32"),
    # Types and shapes.
    (a.type_of() == "i8", "1 : i8", "unit", "true"),
    (a.element_type() == b.type_of(), "tensor<?xf16>", "f16", "true"),
    (a.with_element_type("i1") == "tensor<?xi1>", "tensor<?xf16>", "unit", "true"),
    (a.with_element_type(b) == "i1", "vector<2xf16>", "none", None),
    (a.bit_width(), "memref<?xbf16>", "unit", "16"),
    (a.bit_width(), "complex<f32>", "unit", None),
    (a.rank(), "i8", "unit", "0"),
    (a.rank(), "tensor<*xi8>", "unit", None),
    (a.dim(-1), "tensor<?x5xi8>", "unit", "5"),
    (a.dim(0), "tensor<?x5xi8>", "unit", None),
    (a.dim(b), "tensor<?x5xi8>", "2", None),
    (a.dim(0), "vector<[4]xi8>", "unit", None),
    (a.num_elements(), "vector<2x3xi8>", "unit", "6"),
    (a.num_elements(), "tensor<2x?xi8>", "unit", None),
    (a.has_static_shape(), "vector<[4]xi8>", "unit", "false"),
    (a.has_static_shape() & ~b.has_static_shape(), "tensor<4xi8>", "tensor<*xi8>", "true"),
    (a.has_shape_of(b), "tensor<2x3xi8>", "memref<2x3xf32>", "true"),
    (a.has_shape_of(b), "tensor<2x3xi8>", "tensor<3x2xi8>", "false"),
    (a.has_shape_of(b), "tensor<?xi8>", "tensor<?xi8>", None),
    (a.is_integer() & a.is_vector() & b.is_index() & ~b.is_integer(), "vector<2xi8>", "index", "true"),
    (a.is_float() & a.is_tensor() & b.is_memref() & ~b.is_float(), "tensor<*xf16>", "memref<i8>", "true"),
    # Other attributes.
    (a == '"fast"', '"fast"', "unit", "true"),
    (a.at(-1) + b.at(0), "array<i64: 1, 2>", "[3 : i8]", "5 : i8"),
    (a.at(2), "array<i32: 1, 2>", "unit", None),
    (a.is_identity() & ~b.is_identity(), "array<i64: 0, 1>", "array<i64: 1, 0>", "true"),
    (a.is_identity(), "[affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>]", "unit", "false"),
    (a.is_identity(), "affine_map<(i) -> (i)>", "unit", "true"),
    (a & b, "#arith.fastmath<nsz, contract>", "#arith.fastmath<nnan, nsz>", "#arith.fastmath<nsz>"),
    (a | b, "#arith.overflow<nsw>", "#arith.overflow<nuw>", "#arith.overflow<nsw, nuw>"),
    (a & b, "#arith.fastmath<nsz>", "#arith.overflow<nuw>", None),
]


@pytest.mark.parametrize(("expression", "first", "second", "result"), CASES, ids=str)
def test_an_expression(expression, first, second, result):
    assert evaluate(expression, [(first, second)]) == [result and ir.Attribute.parse(result)]


def test_every_operator_has_a_test():
    def used(tree):
        return {tree.operator}.union(*map(used, tree.operands)) if hasattr(tree, "operator") else set()

    cases = [*INTEGER_MODELS.values(), *FLOAT_MODELS.values(), *CASES]
    assert set().union(*(used(case[0]) for case in cases)) == OPERATORS.keys()


@pytest.mark.parametrize(
    ("type", "first", "second", "shift"),
    [
        ("i32", "2", "4", "3"),
        ("i32", "-2", "-4", "3"),
        ("i32", "2", "-4", None),
        ("i8", "16", "8", "7"),
        ("i8", "16", "16", None),
        ("vector<2xi8>", "dense<2>", "dense<4>", "dense<3>"),
        ("vector<2xi8>", "dense<2>", "dense<[4, 8]>", None),
    ],
)
def test_constants_are_computed_in_their_own_type(type, first, second, shift):
    inner = op("arith.muli", x, constant(a), one_use=True, commutative=True)
    join = rule(
        "join",
        op("arith.muli", inner, constant(b)),
        op("arith.shli", x, constant((a * b).log2())),
        where=(a * b).is_power_of_two(),
    )
    body = f"""
        %c = arith.constant {first} : {type}
        %d = arith.constant {second} : {type}
        %0 = arith.muli %c, %a : {type}
        %r = arith.muli %0, %d : {type}
    """
    module = function(body, f"%a: {type}", type)
    assert lathe.walk_and_apply_patterns(module, [join]).changed == bool(shift)
    if shift:
        assert find(module, "arith.shli").rhs.owner.attributes["value"] == ir.Attribute.parse(
            f"{shift} : {type}"
        )


def test_a_condition_keeps_a_function_from_being_called():
    seen = []
    spy = lathe.pattern(op("arith.addi", x, var("y")), where=x != var("y"))(
        lambda op, rewriter: seen.append(op.lhs)
    )
    module = function("%0 = arith.addi %a, %a : i32\n%r = arith.addi %b, %0 : i32")
    lathe.walk_and_apply_patterns(module, [spy])
    assert [value.arg_number for value in seen] == [1]


def test_variables_can_still_be_found_in_a_list():
    assert [x in [a, x], x in [a, b], [a, x].index(x), x in [None, ...]] == [True, False, 1, False]


def defining(where=None, replace=x):
    return rule(
        "r", op("arith.addi", var("x", type=t), constant(a), attributes={"b": b}), replace, where=where
    )


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: defining(0 < a < 5), r"`a > 0` is only known when the rule runs"),
        (lambda: defining(a == b and a > 0), r"`a == b` is only known"),
        (lambda: defining(a != b and a > 0), r"`a != b` is only known"),
        (lambda: defining(True), "must be made of the match's variables, not True"),
        (lambda: defining(lambda a: True), "goes in `guard=`"),
        (lambda: defining(a + 1), r"`a \+ 1` is a number, but is used as a condition"),
        (lambda: defining(x > 0), r"'x' is a value, but is used as a number; lathe.constant\(x\)"),
        (lambda: defining(x == 0), "'x' is a value, but is used as a number"),
        (lambda: defining(t == 0), "`0` is a number, but is used as a type"),
        (lambda: defining(var("z") > 0), "binds no variable 'z'"),
        (lambda: defining(replace=a + 1), "lathe.constant"),
        (lambda: defining(replace=constant(t.element_type())), "is a type, but is used as a number"),
        (
            lambda: defining(replace=constant(a.zext(8))),
            "`8` is a number, but is used as something with a type",
        ),
        (lambda: rule("r", op("arith.addi", x, constant(a + 1)), x), "a match cannot compute"),
        (lambda: a + [1], r"`\+` takes variables"),  # noqa: RUF005
        (lambda: a.udiv(), "takes 1 argument, not 0"),
    ],
)
def test_a_wrong_expression_is_refused_at_once(define, message):
    with pytest.raises(lathe.UsageError, match=message):
        define()
