"""The table of meanings, against Python's numbers. validate/test_one_meaning.py holds the rest to it."""

import itertools
import math

import pytest
from mlir.dialects import arith, index
from mlir.dialects import math as math_dialect

from meanings import Case, Table
from mlir_lathe.prove.floats import FORMATS
from mlir_lathe.prove.meanings import MEANINGS
from mlir_lathe.prove.settings import ROUNDING


def test_the_table_has_every_op_of_its_dialects():
    classes = [member for module in (arith, index, math_dialect) for member in vars(module).values()]
    names = {member.OPERATION_NAME for member in classes if hasattr(member, "OPERATION_NAME")}
    constants = {"arith.constant", "index.constant", "index.bool.constant"}
    assert names - constants - {"math.sincos"} == MEANINGS.keys()


@pytest.mark.parametrize("mode", range(ROUNDING.count), ids=ROUNDING.names)
@pytest.mark.parametrize(
    "types", [("f32", "bf16"), ("f64", "bf16"), ("f32", "f16"), ("f64", "f32")], ids="-".join
)
def test_each_rounding_mode(mode, types, context):
    wide, narrow = (FORMATS[type] for type in types)
    table = Table(Case("arith.truncf", types[:1], types[1:], f"roundingmode = {mode} : i32"))
    step = 2.0**-narrow.fraction
    for steps, sign in itertools.product([0, 0.25, 0.5, 0.75, 1, 1.5, 0.5 + 2.0**-10], [1, -1]):
        nearest_away = math.copysign(math.floor(steps + 0.5), sign)
        signed = sign * steps
        whole = [round(signed), math.floor(signed), math.ceil(signed), math.trunc(signed), nearest_away][mode]
        expected = narrow.encode(sign + whole * step) << narrow.padding
        assert table.run([wide.encode(sign + signed * step)]) == [expected]


def signed(bits):
    return bits - 8 * (bits >= 4)


def overflows(a, b):
    return (signed(a), b) == (-4, 7)


# On i3: when each op is undefined, and else when it is poison.
TROUBLE = {
    ("addi", "nsw"): (None, lambda a, b: not -4 <= signed(a) + signed(b) < 4),
    ("addi", "nuw"): (None, lambda a, b: a + b > 7),
    ("subi", "nsw"): (None, lambda a, b: not -4 <= signed(a) - signed(b) < 4),
    ("subi", "nuw"): (None, lambda a, b: a < b),
    ("muli", ""): (None, None),
    ("muli", "nsw"): (None, lambda a, b: not -4 <= signed(a) * signed(b) < 4),
    ("muli", "nuw"): (None, lambda a, b: a * b > 7),
    ("shli", ""): (None, lambda a, b: b > 2),
    ("shli", "nsw"): (None, lambda a, b: b > 2 or not -4 <= signed(a) << b < 4),
    ("shli", "nuw"): (None, lambda a, b: b > 2 or a << b > 7),
    ("shrui", ""): (None, lambda a, b: b > 2),
    ("shrui", "exact"): (None, lambda a, b: b > 2 or a % 2**b),
    ("shrsi", "exact"): (None, lambda a, b: b > 2 or a % 2**b),
    ("divui", "exact"): (lambda a, b: b == 0, lambda a, b: a % b),
    ("divsi", "exact"): (lambda a, b: b == 0 or overflows(a, b), lambda a, b: signed(a) % signed(b)),
    **{(name, ""): (lambda a, b: b == 0, None) for name in ("divui", "remui", "ceildivui")},
    **{
        (name, ""): (lambda a, b: b == 0 or overflows(a, b), None)
        for name in ("divsi", "remsi", "ceildivsi", "floordivsi")
    },
}


@pytest.mark.parametrize(("name", "flag"), TROUBLE)
def test_poison_and_undefined_behaviour_begin_where_they_should(name, flag, context):
    attribute = {"": "", "exact": "isExact"}.get(flag, f"overflowFlags = #arith.overflow<{flag}>")
    table = Table(Case(f"arith.{name}", ("i3", "i3"), ("i3",), attribute))
    undefined, poison = TROUBLE[name, flag]
    for a, b in itertools.product(range(8), repeat=2):
        expected = (
            "undefined" if undefined and undefined(a, b) else "poison" if poison and poison(a, b) else None
        )
        result = table.run([a, b])
        assert (result if isinstance(result, str) else None) == expected, (a, b)


def half(number):
    return FORMATS["f16"].encode(number)


NSW, NUW = (f"overflowFlags = #arith.overflow<{flag}>" for flag in ("nsw", "nuw"))
NNAN, NINF = (f"fastmath = #arith.fastmath<{flag}>" for flag in ("nnan", "ninf"))


@pytest.mark.parametrize(
    ("case", "fine", "poison"),
    [
        (("trunci", ["i8"], ["i4"], NSW), [[7], [-8]], [[8], [-9]]),
        (("trunci", ["i8"], ["i4"], NUW), [[15]], [[16], [-1]]),
        (("fptosi", ["f16"], ["i8"]), [[127.9], [-128.9]], [[128.0], [-129.0], [math.nan]]),
        (("fptoui", ["f16"], ["i8"]), [[255.5], [-0.9]], [[256.0], [-1.0], [math.nan]]),
        (("fptosi", ["f16"], ["i64"]), [[65504.0], [-65504.0]], [[math.inf], [-math.inf]]),
        (("fptosi", ["f16"], ["i1"]), [[0.5], [-1.5]], [[1.0], [-2.0]]),
        (("mulf", ["f16"] * 2, ["f16"], NNAN), [[math.inf, 1.0]], [[math.inf, 0.0], [math.nan, 1.0]]),
        (("divf", ["f16"] * 2, ["f16"], NINF), [[0.0, 0.0]], [[1.0, 0.0], [1.0, math.inf]]),
        (("cmpf", ["f16"] * 2, ["i1"], f"predicate = 1, {NNAN}"), [[1.0, math.inf]], [[1.0, math.nan]]),
    ],
)
def test_the_limits_of_casts_and_fastmath_flags(case, fine, poison, context):
    table = Table(Case(f"arith.{case[0]}", *case[1:]))
    results = [table.run([half(n) if isinstance(n, float) else n for n in row]) for row in fine + poison]
    assert [result == "poison" for result in results] == [False] * len(fine) + [True] * len(poison)


def test_poison_spreads_but_through_the_arm_that_is_not_chosen(context):
    select = Table(Case("arith.select", ("i1", "i8", "i8"), ("i8",)))
    assert [select.run([1, 5, 6], poison=[i]) for i in range(3)] == ["poison", "poison", [5]]
    assert Table(Case("arith.andi", ("i8", "i8"), ("i8",))).run([0, 0], poison=[1]) == "poison"
    divide = Table(Case("arith.divsi", ("i8", "i8"), ("i8",)))
    assert divide.run([1, 1], poison=[1]) == divide.run([1, -1], poison=[0]) == "undefined"
    assert divide.run([1, 2], poison=[0]) == "poison"
