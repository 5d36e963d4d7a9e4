"""Forty peephole rules for `arith`, each proved right for every input.

python peepholes.py                                  proves them
lathe-opt --load peepholes.py --peepholes in.mlir    runs them
"""

from functools import partial

import mlir_lathe as lathe
from mlir_lathe import constant, op, rule

TYPES = ["i8", "i16", "i32", "i64", "f16", "f32"]

x, y, z, b, c, c1, c2, p, fast = map(lathe.var, ["x", "y", "z", "b", "c", "c1", "c2", "p", "fast"])
C, C1, C2 = constant(c), constant(c1), constant(c2)

add, sub, mul = partial(op, "arith.addi"), partial(op, "arith.subi"), partial(op, "arith.muli")
and_, or_, xor = partial(op, "arith.andi"), partial(op, "arith.ori"), partial(op, "arith.xori")
shl, shru, shrs = partial(op, "arith.shli"), partial(op, "arith.shrui"), partial(op, "arith.shrsi")
divu, divs, remu = partial(op, "arith.divui"), partial(op, "arith.divsi"), partial(op, "arith.remui")
extu, trunc, select = partial(op, "arith.extui"), partial(op, "arith.trunci"), partial(op, "arith.select")
addf, subf, mulf = partial(op, "arith.addf"), partial(op, "arith.subf"), partial(op, "arith.mulf")
divf, negf, absf = partial(op, "arith.divf"), partial(op, "arith.negf"), partial(op, "math.absf")

PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def cmp(predicate, left, right):
    return op("arith.cmpi", left, right, attributes={"predicate": f"{PREDICATES.index(predicate)} : i64"})


def not_(value):
    return xor(value, constant(-1))


def neg(value):
    return sub(constant(0), value)


SUMS = [
    rule("add-constants", add(add(x, C1), C2), add(x, constant(c1 + c2))),
    rule(
        "add-constants-nsw",
        add(add(x, C1, flags="nsw"), C2, flags="nsw"),
        add(x, constant(c1 + c2), flags="nsw"),
        where=~c1.sadd_overflows(c2),
        benefit=2,
    ),
    rule("sub-constant", sub(x, C), add(x, constant(-c))),
    rule("add-then-sub", sub(add(x, y, commutative=True), y), x),
    rule("sub-then-add", add(sub(x, y), y, commutative=True), x),
    rule("add-negated", add(x, neg(y), commutative=True), sub(x, y)),
    rule("not-plus-one", add(not_(x), constant(1)), neg(x)),
    # In i1, a shift by 1 is poison.
    rule("double", add(x, x), shl(x, constant(1)), where=x.bit_width() > 1),
]

PRODUCTS = [
    rule("mul-constants", mul(mul(x, C1), C2), mul(x, constant(c1 * c2))),
    rule("mul-to-shift", mul(x, C), shl(x, constant(c.log2())), where=c.is_power_of_two()),
    rule("mul-minus-one", mul(x, constant(-1)), neg(x)),
    rule("div-to-shift", divu(x, C), shru(x, constant(c.log2())), where=c.is_power_of_two()),
    rule(
        "exact-div-to-shift",
        divs(x, C, flags="exact"),
        shrs(x, constant(c.log2()), flags="exact"),
        where=c.is_power_of_two() & (c > 0),
    ),
    rule("rem-to-mask", remu(x, C), and_(x, constant(c - 1)), where=c.is_power_of_two()),
]

BITS = [
    rule("absorb", and_(x, or_(x, y, commutative=True), commutative=True), x),
    rule("xor-cancel", xor(xor(x, y, commutative=True), y), x),
    rule("de-morgan", and_(not_(x), not_(y)), not_(or_(x, y))),
    rule("factor-and", or_(and_(x, y), and_(x, z)), and_(x, or_(y, z))),
    rule("or-minus-and", sub(or_(x, y), and_(x, y)), xor(x, y)),
    rule("and-plus-or", add(and_(x, y), or_(x, y)), add(x, y)),
    rule("mask-drops-or", and_(or_(x, C1), C2), and_(x, C2), where=(c1 & c2) == 0),
]

SHIFTS = [
    rule("shift-twice", shl(shl(x, C1), C2), shl(x, constant(c1 + c2)), where=(c1 + c2).ult(x.bit_width())),
    rule("shift-out", shru(shru(x, C1), C2), constant(0), where=(c1 + c2).uge(x.bit_width())),
    rule("shift-to-mask", shl(shru(x, C), C), and_(x, constant(-1 << c))),
    rule("shift-back-nuw", shru(shl(x, y, flags="nuw"), y), x),
    rule("shift-back-exact", shl(shrs(x, y, flags="exact"), y), x),
]

CHOICES = [
    rule("equal-difference", cmp("eq", sub(x, y), constant(0)), cmp("eq", x, y)),
    rule(
        "compare-sum",
        cmp("slt", add(x, C1, flags="nsw"), C2),
        cmp("slt", x, constant(c2 - c1)),
        where=~c2.ssub_overflows(c1),
    ),
    rule(
        "range-check",
        and_(cmp("sge", x, C1), cmp("slt", x, C2)),
        cmp("ult", sub(x, C1), constant(c2 - c1)),
        where=c1 < c2,
    ),
    rule(
        "compare-sign-extended",
        op("arith.cmpi", op("arith.extsi", x), op("arith.extsi", y), attributes={"predicate": p}),
        op("arith.cmpi", x, y, attributes={"predicate": p}),
    ),
    rule("select-to-min", select(cmp("slt", x, y), x, y), op("arith.minsi", x, y)),
    rule("select-to-abs", select(cmp("slt", x, constant(0)), neg(x), x), op("math.absi", x)),
    rule("select-not", select(not_(b), x, y), select(b, y, x)),
    rule("extend-and-truncate", trunc(extu(x)), x),
]

KEEP = {"fastmath": fast}
FLOATS = [
    rule("add-negative-zero", addf(x, constant(-0.0)), x),
    rule("add-zero-nsz", addf(x, constant(0.0), flags="nsz"), x),
    rule("mul-by-two", mulf(x, constant(2.0)), addf(x, x)),
    rule("halve", divf(x, constant(2.0)), mulf(x, constant(0.5))),
    rule("sub-negated", subf(x, negf(y), attributes=KEEP), addf(x, y, attributes=KEEP)),
    rule("sub-self-nnan", subf(x, x, flags="nnan"), constant(0.0)),
]

RULES = [*SUMS, *PRODUCTS, *BITS, *SHIFTS, *CHOICES, *FLOATS]


@lathe.register_pass("peepholes")
def peepholes(op):
    lathe.apply_patterns_greedily(op, RULES)


if __name__ == "__main__":
    print(*lathe.prove_rules(RULES, types=TYPES), sep="\n")
