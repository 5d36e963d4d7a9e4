"""What each op computes, for one element.

A function of the table gets the op, and a `Term` for each integer operand or a `Float` for each float. It
tells the op when the result is poison and when behaviour is undefined, and returns the result. A poison
operand makes the result poison, and the op applies its fastmath flags, without the function's help.

Where MLIR's documentation is silent, an op means what it is lowered to in LLVM.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from .element import Op
from .floats import Float, from_integer
from .settings import CMPF, CMPI, EXACT, FASTMATH, INDEX_CMP, OVERFLOW, ROUNDING, Setting
from .terms import Term

Compute = Callable[..., Any]


class Meaning(NamedTuple):
    signature: str
    """A letter for each operand, `>`, and one for each result. Equal capitals are equal types, of which
    `X` and `Y` may always be `index`. `i` is `index`, and `b` is `i1`."""
    compute: Compute
    settings: tuple[Setting, ...] = ()


def wrapping(kind: str) -> Compute:
    def compute(op: Op, a: Term, b: Term) -> Term:
        op.poison_if(op.has("nsw") & a.apply(f"BV_S{kind}_OVERFLOW", b), "it overflows, against 'nsw'")
        op.poison_if(op.has("nuw") & a.apply(f"BV_U{kind}_OVERFLOW", b), "it overflows, against 'nuw'")
        return a * b if kind == "MUL" else a.apply(f"BV_{kind}", b)

    return compute


def multiply_extended(signed: bool) -> Compute:
    def compute(op: Op, a: Term, b: Term) -> tuple[Term, Term]:
        product = a.resize(2 * a.width, signed) * b.resize(2 * a.width, signed)
        return a * b, product.bits(product.width - 1, a.width)

    return compute


def dividing(signed: bool, result: Callable[[Term, Term, Term], Term]) -> Compute:
    """`result` gets the quotient, rounded toward zero, the remainder and the divisor."""

    def compute(op: Op, a: Term, b: Term) -> Term:
        op.undefined_if(op.poisons[1], "it divides by poison")
        op.undefined_if(b.eq(0), "it divides by zero")
        if signed:
            op.undefined_if(op.poisons[0] & b.eq(-1), "it divides poison by -1")
            op.undefined_if(a.eq(1 << a.width - 1) & b.eq(-1), "the quotient overflows")
        quotient, rest = (a.sdiv(b), a.srem(b)) if signed else (a.udiv(b), a.urem(b))
        op.terms.add_circuit("signed quotient" if signed else "quotient", (a, b), quotient)
        op.terms.add_circuit("signed remainder" if signed else "remainder", (a, b), rest)
        op.poison_if(op.has("exact") & rest.ne(0), "it leaves a remainder, against 'exact'")
        return result(quotient, rest, b)

    return compute


def shifting(shift: Callable[[Term, Term], Term], **undo: Callable[[Term, Term], Term]) -> Compute:
    """Each flag in `undo` promises that its function gives the operand back."""

    def compute(op: Op, a: Term, b: Term) -> Term:
        op.poison_if(b.ugt(a.width - 1), "it shifts by the width or more")
        for flag, back in undo.items():
            op.poison_if(op.has(flag) & back(shift(a, b), b).ne(a), f"it shifts bits out, against '{flag}'")
        return shift(a, b)

    return compute


def truncate(op: Op, a: Term) -> Term:
    result = a.resize(op.width)
    op.poison_if(op.has("nsw") & result.resize(a.width, signed=True).ne(a), "it drops bits, against 'nsw'")
    op.poison_if(op.has("nuw") & result.resize(a.width).ne(a), "it drops bits, against 'nuw'")
    return result


def compare_integers(setting: Setting) -> Compute:
    return lambda op, a, b: op.switch(setting, lambda name: getattr(a, name)(b)).to_bit()


def count_zeros(a: Term, positions: range) -> Term:
    """How many of the bits at `positions` are clear before one is set."""
    count = a.like(a.width)
    for zeros in reversed(range(a.width)):
        count = a.bit(positions[zeros]).choose(a.like(zeros), count)
    return count


def count_ones(a: Term) -> Term:
    narrow = a.width.bit_length()
    return reduce(Term.__add__, (a.bits(i, i).resize(narrow) for i in range(a.width))).resize(a.width)


def integer_power(op: Op, base: Term, exponent: Term) -> Term:
    op.undefined_if(op.poisons[1], "it loops over an exponent that is poison")
    op.undefined_if((op.poisons[0] | base.eq(0)) & exponent.bit(-1), "it raises zero to a negative power")
    result, square = base.like(1), base
    for index in range(base.width):
        result, square = exponent.bit(index).choose(result * square, result), square * square
    return (exponent.bit(-1) & base.ne(1) & base.ne(-1)).choose(base.like(0), result)


def select(op: Op, condition: Term, a: Any, b: Any) -> Any:
    chosen = condition.eq(1)
    op.inherited = op.poisons[0] | chosen.choose(op.poisons[1], op.poisons[2])
    return a.where(chosen, b) if isinstance(a, Float) else chosen.choose(a, b)


def bitcast(op: Op, a: Term | Float) -> Term | Float:
    bits = a.bits if isinstance(a, Float) else a
    return Float.from_bits(op.format, bits) if op.sort.format else bits


def extreme(greatest: bool, ignores_nan: bool) -> Compute:
    def compute(op: Op, a: Float, b: Float) -> Float:
        a, b = sorted((a, b), key=lambda operand: operand.value.id)
        negative = op.choice("zero", a, b) if ignores_nan else op.terms.truth(not greatest)
        first = (a.is_zero & b.is_zero).choose(
            a.is_negative.eq(negative), b.less(a) if greatest else a.less(b)
        )
        return a.where((first | b.is_nan) if ignores_nan else (first | a.is_nan), b).computed()

    return compute


def compare_floats(op: Op, a: Float, b: Float) -> Term:
    equal, less, greater, unordered = a.equals(b), a.less(b), b.less(a), a.is_nan | b.is_nan
    ordered = {"eq": equal, "gt": greater, "ge": greater | equal, "lt": less, "le": less | equal}
    ordered["ne"] = less | greater
    results = {"false": op.terms.false, "ord": ~unordered, "uno": unordered, "true": op.terms.true}
    for name, holds in ordered.items():
        results[f"o{name}"], results[f"u{name}"] = holds, holds | unordered
    return op.switch(CMPF, results.__getitem__).to_bit()


def rounding_mode(op: Op) -> Term:
    modes = dict(zip(ROUNDING.names, ("RNE", "RTN", "RTP", "RTZ", "RNA"), strict=True))
    return op.switch(ROUNDING, lambda name: op.terms.rounding(modes[name]))


def to_integer(a: Float, width: int, signed: bool) -> tuple[Term, Term]:
    """Whether it fits, and the integer."""
    exponent = width - signed
    whole, limit = a.integral("RTZ"), a.like(2.0**exponent if exponent <= a.format.bias else float("inf"))
    fits = ~a.is_inf & whole.less(limit) & ~whole.less(-limit if signed else a.like(0.0))
    kind = "FP_TO_SBV" if signed else "FP_TO_UBV"
    return fits, a.value.terms.rounding("RTZ").apply(kind, a.value, indices=[max(width, 2)]).resize(width)


def float_to_integer(signed: bool) -> Compute:
    def compute(op: Op, a: Float) -> Term:
        fits, integer = to_integer(a, op.width, signed)
        op.poison_if(~fits, f"the number does not fit {op.sort.element}")
        return integer

    return compute


def copy_sign(op: Op, a: Float, b: Float) -> Float:
    return (-abs(a)).where(b.is_nan.choose(b.bits.bit(-1), b.is_negative), abs(a))


def scale_of(op: Op, scale: Float, like: Float) -> Float:
    """A scale goes through f8E8M0FNU, which has only powers of two. MLIR does not say how others round."""
    power = scale.is_normal & ~scale.is_negative & scale.bits.resize(scale.format.fraction).eq(0)
    power = power & scale.less(scale.like(2.0**128 if scale.format.bias > 127 else float("inf")))
    power = power & ~scale.less(scale.like(2.0 ** max(-126, 1 - scale.format.bias)))
    other = op.opaque(scale, unless=power, why="has a scale that is no power of two")
    return scale.convert(like.format).where(power, other.convert(like.format))


def scaling_extend(op: Op, a: Float, scale: Float) -> Float:
    wide = a.convert(op.format)
    return wide.arithmetic("FP_MUL", scale_of(op, scale, wide))


def scaling_truncate(op: Op, a: Float, scale: Float) -> Float:
    return a.arithmetic("FP_DIV", scale_of(op, scale, a)).convert(op.format, rounding_mode(op))


def round_up(quotient: Term, rest: Term, divisor: Term) -> Term:
    return (rest.ne(0) & rest.bit(-1).eq(divisor.bit(-1))).choose(quotient + 1, quotient)


def round_down(quotient: Term, rest: Term, divisor: Term) -> Term:
    return (rest.ne(0) & rest.bit(-1).ne(divisor.bit(-1))).choose(quotient - 1, quotient)


def _fast(signature: str, compute: Compute, *settings: Setting) -> Meaning:
    return Meaning(signature, compute, (*settings, FASTMATH))


MEANINGS: dict[str, Meaning] = {
    # Integers
    "arith.addi": Meaning("TT>T", wrapping("ADD"), (OVERFLOW,)),
    "arith.subi": Meaning("TT>T", wrapping("SUB"), (OVERFLOW,)),
    "arith.muli": Meaning("TT>T", wrapping("MUL"), (OVERFLOW,)),
    "arith.addui_extended": Meaning("TT>Tb", lambda op, a, b: (a + b, (a + b).ult(a).to_bit())),
    "arith.mulsi_extended": Meaning("TT>TT", multiply_extended(signed=True)),
    "arith.mului_extended": Meaning("TT>TT", multiply_extended(signed=False)),
    "arith.divui": Meaning("TT>T", dividing(False, lambda q, r, b: q), (EXACT,)),
    "arith.divsi": Meaning("TT>T", dividing(True, lambda q, r, b: q), (EXACT,)),
    "arith.ceildivui": Meaning("TT>T", dividing(False, lambda q, r, b: r.eq(0).choose(q, q + 1))),
    "arith.ceildivsi": Meaning("TT>T", dividing(True, round_up)),
    "arith.floordivsi": Meaning("TT>T", dividing(True, round_down)),
    "arith.remui": Meaning("TT>T", dividing(False, lambda q, r, b: r)),
    "arith.remsi": Meaning("TT>T", dividing(True, lambda q, r, b: r)),
    "arith.andi": Meaning("TT>T", lambda op, a, b: a & b),
    "arith.ori": Meaning("TT>T", lambda op, a, b: a | b),
    "arith.xori": Meaning("TT>T", lambda op, a, b: a ^ b),
    "arith.shli": Meaning("TT>T", shifting(Term.__lshift__, nsw=Term.ashr, nuw=Term.lshr), (OVERFLOW,)),
    "arith.shrui": Meaning("TT>T", shifting(Term.lshr, exact=Term.__lshift__), (EXACT,)),
    "arith.shrsi": Meaning("TT>T", shifting(Term.ashr, exact=Term.__lshift__), (EXACT,)),
    "arith.maxsi": Meaning("TT>T", lambda op, a, b: a.slt(b).choose(b, a)),
    "arith.maxui": Meaning("TT>T", lambda op, a, b: a.ult(b).choose(b, a)),
    "arith.minsi": Meaning("TT>T", lambda op, a, b: a.slt(b).choose(a, b)),
    "arith.minui": Meaning("TT>T", lambda op, a, b: a.ult(b).choose(a, b)),
    "arith.cmpi": Meaning("TT>b", compare_integers(CMPI), (CMPI,)),
    "arith.select": Meaning("bTT>T", select),
    "math.absi": Meaning("T>T", lambda op, a: a.magnitude()),
    "math.ctlz": Meaning("T>T", lambda op, a: count_zeros(a, range(a.width)[::-1])),
    "math.cttz": Meaning("T>T", lambda op, a: count_zeros(a, range(a.width))),
    "math.ctpop": Meaning("T>T", lambda op, a: count_ones(a)),
    "math.ipowi": Meaning("TT>T", integer_power),
    "index.cmp": Meaning("ii>b", compare_integers(INDEX_CMP), (INDEX_CMP,)),
    "index.sizeof": Meaning(">i", lambda op: op.terms.number(op.width, op.width)),
    # Casts
    "arith.extui": Meaning("A>B", lambda op, a: a.resize(op.width)),
    "arith.extsi": Meaning("A>B", lambda op, a: a.resize(op.width, signed=True)),
    "arith.trunci": Meaning("A>B", truncate, (OVERFLOW,)),
    "arith.bitcast": Meaning("A>B", bitcast),
    "arith.index_cast": Meaning("X>Y", lambda op, a: a.resize(op.width, signed=True)),
    "arith.index_castui": Meaning("X>Y", lambda op, a: a.resize(op.width)),
    "index.casts": Meaning("X>Y", lambda op, a: a.resize(op.width, signed=True)),
    "index.castu": Meaning("X>Y", lambda op, a: a.resize(op.width)),
    "arith.sitofp": Meaning("A>B", lambda op, a: from_integer(a, op.format, signed=True)),
    "arith.uitofp": Meaning("A>B", lambda op, a: from_integer(a, op.format, signed=False)),
    "arith.fptosi": Meaning("A>B", float_to_integer(signed=True)),
    "arith.fptoui": Meaning("A>B", float_to_integer(signed=False)),
    "arith.extf": _fast("A>B", lambda op, a: a.convert(op.format)),
    "arith.truncf": _fast("A>B", lambda op, a: a.convert(op.format, rounding_mode(op)), ROUNDING),
    "arith.scaling_extf": _fast("AS>B", scaling_extend),
    "arith.scaling_truncf": _fast("AS>B", scaling_truncate, ROUNDING),
    # Floats
    "arith.negf": _fast("T>T", lambda op, a: -a),
    "arith.addf": _fast("TT>T", lambda op, a, b: a.arithmetic("FP_ADD", b)),
    "arith.subf": _fast("TT>T", lambda op, a, b: a.arithmetic("FP_ADD", -b)),
    "arith.mulf": _fast("TT>T", lambda op, a, b: a.arithmetic("FP_MUL", b)),
    "arith.divf": _fast("TT>T", lambda op, a, b: a.arithmetic("FP_DIV", b)),
    "arith.remf": _fast("TT>T", lambda op, a, b: a.remainder(b)),
    "arith.maximumf": _fast("TT>T", extreme(greatest=True, ignores_nan=False)),
    "arith.minimumf": _fast("TT>T", extreme(greatest=False, ignores_nan=False)),
    "arith.maxnumf": _fast("TT>T", extreme(greatest=True, ignores_nan=True)),
    "arith.minnumf": _fast("TT>T", extreme(greatest=False, ignores_nan=True)),
    "arith.cmpf": _fast("TT>b", compare_floats, CMPF),
    "math.absf": _fast("T>T", lambda op, a: abs(a)),
    "math.copysign": _fast("TT>T", copy_sign),
    "math.fma": _fast("TTT>T", lambda op, a, b, c: a.arithmetic("FP_FMA", b, c)),
    "math.sqrt": _fast("T>T", lambda op, a: a.arithmetic("FP_SQRT")),
    "math.ceil": _fast("T>T", lambda op, a: a.integral("RTP")),
    "math.floor": _fast("T>T", lambda op, a: a.integral("RTN")),
    "math.trunc": _fast("T>T", lambda op, a: a.integral("RTZ")),
    "math.round": _fast("T>T", lambda op, a: a.integral("RNA")),
    "math.roundeven": _fast("T>T", lambda op, a: a.integral("RNE")),
    "math.isnan": _fast("T>b", lambda op, a: a.is_nan.to_bit()),
    "math.isinf": _fast("T>b", lambda op, a: a.is_inf.to_bit()),
    "math.isfinite": _fast("T>b", lambda op, a: a.is_finite.to_bit()),
    "math.isnormal": _fast("T>b", lambda op, a: a.is_normal.to_bit()),
}

# These ops of `index` are those of `arith`, without flags.
for _name in ["add", "sub", "mul", "and", "or", "xor", "shl", "shrs", "shru", "maxs", "maxu", "mins", "minu"]:
    MEANINGS[f"index.{_name}"] = Meaning("ii>i", MEANINGS[f"arith.{_name}i"].compute)
for _name in ["divs", "divu", "rems", "remu", "ceildivs", "ceildivu", "floordivs"]:
    MEANINGS[f"index.{_name}"] = Meaning("ii>i", MEANINGS[f"arith.{_name}i"].compute)

# Of these, all that is known is that they work on each element, and how poison and flags act on them.
INEXACT = {
    "T>T": "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 rsqrt"
    " sin sinh tan tanh",
    "TT>T": "atan2 powf",
    "TA>T": "fpowi",
    "TTT>T": "clampf",
}
for _signature, _names in INEXACT.items():
    for _name in _names.split():
        MEANINGS[f"math.{_name}"] = _fast(_signature, lambda op, *operands: op.opaque(*operands))
