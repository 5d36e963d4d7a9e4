"""The prover reads a rule's expressions as the drivers do."""

import itertools
import math
import random
import re

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import constant, op
from mlir_lathe.prove.element import from_bits, term_of
from mlir_lathe.prove.execution import Inputs
from mlir_lathe.prove.expressions import Evaluator
from mlir_lathe.prove.operators import Declines, Typed
from mlir_lathe.prove.program import Sort
from mlir_lathe.prove.reader import read_elements
from mlir_lathe.prove.terms import Deadline, Solver
from mlir_lathe.rewrite.expressions import ALIKE, NUMBER, OPERATORS, TYPED, Expr

a, b = lathe.var("a"), lathe.var("b")

NUMBERS = {
    "i1": [0, 1],
    "i8": [0, 1, 2, 7, 8, 100, 127, 128, 249, 255],
    "f16": [0.0, -0.0, 1.0, -2.5, 3.0, 200.0, 2.0**-14, 2.0**-15, 2.0**14, 2.0**15, -math.inf, math.nan],
}
SELECT = [(a < b).select(a, b.udiv(a)), (a == 0).select(300, 5)]
LAZY = [(a != 0) & (b.udiv(a) == 1), (a == 0) | (b.udiv(a) == 1), (b.udiv(a) == 1) | (a == 0)]
PLAIN = [a.bit_width() - 9, a.bit_width() // 3, a.bit_width() / 32, a.bit_width() > 1, 1 << a.bit_width()]
PLAIN += [a.bit_width().log2(), a.bit_width().is_power_of_two(), a.bit_width() % 0, -a.bit_width() >> 1]
PLAIN += [
    getattr(a.bit_width() * 25 - 30, cast)(a)
    for cast in ("zext", "sext", "trunc", "sitofp", "uitofp", "bitcast")
]


def expressions(name):
    roles = OPERATORS[name].operands
    if name in ("type_of", "element_type", "with_element_type"):
        return [Expr(name, (a, "i16")[: len(roles)]).bit_width()]
    if name == "select":
        return SELECT + LAZY + PLAIN
    if roles == (NUMBER, TYPED):
        return [Expr(name, (a, type)) for type in ("i4", "i8", "i16", "f16", "bf16")]
    if roles in ((NUMBER, NUMBER), (ALIKE, ALIKE)):
        return [Expr(name, pair) for pair in ((a, b), (a, 200), (a, -1), (3, a), (a, 256), (a, 0.1))]
    return [Expr(name, (a, 0 if name == "dim" else b)[: len(roles)])]


def pairs(expression, type):
    sort = Sort.of(ir.Type.parse(type))
    bits = [sort.format.encode(number) for number in NUMBERS[type]] if sort.format else NUMBERS[type]
    if not re.search(r"\bb\b", str(expression)):
        return [(each, each) for each in bits]
    others = random.Random(0).sample(list(itertools.product(bits, bits)), len(bits))
    return [
        *zip(bits, bits, strict=True),
        *zip(bits, bits[::-1], strict=True),
        *others,
        (bits[-3 % len(bits)], bits[-1]),
    ]


def by_the_driver(expression, type):
    """For each pair, the type and bits of the constant that the rule builds, or None."""
    built = op("test.built", constant(expression), results=[type])
    rule = lathe.rule("r", op("test.pair", constant(a), constant(b)), built)
    lines = [
        f"%a{i} = arith.constant {x:#06x} : {type} %b{i} = arith.constant {y:#06x} : {type}"
        f' %r{i} = "test.pair"(%a{i}, %b{i}) : ({type}, {type}) -> {type}'
        for i, (x, y) in enumerate(pairs(expression, type))
    ]
    module = ir.Module.parse("\n".join(lines))
    lathe.walk_and_apply_patterns(module, [rule])
    for made in module.body:
        if made.name == "test.built":
            sort = Sort.of(made.operands[0].type)
            yield sort, read_elements(made.operands[0].owner.attributes["value"], sort)[0]
        elif made.name == "test.pair":
            yield None


def agrees(expression, type, pair, expected):
    inputs, type = Inputs(), ir.Type.parse(type)
    terms, evaluator, sort = inputs.terms, Evaluator(inputs), Sort.of(type)
    for name, bits in zip("ab", pair, strict=True):
        evaluator.bound[name] = Typed(from_bits(sort, terms.number(bits, sort.width)), type)
    try:
        number, own = evaluator.number(expression, type)
    except Declines:
        return expected is None
    solver = Solver(terms, inputs.assumption)
    if not solver.satisfiable(Deadline(60)):
        return expected is None
    if expected is None or Sort.of(own) != expected[0]:
        return False
    wanted = from_bits(expected[0], terms.number(expected[1], expected[0].width))
    return solver.number(term_of(number).eq(term_of(wanted)))


@pytest.mark.parametrize("name", sorted(OPERATORS.keys() - {"at", "is_identity"}))
def test_an_operator_gives_the_same_number_or_none_on_both_sides(name, context):
    context.allow_unregistered_dialects = True
    wrong, built = [], 0
    for expression, type in itertools.product(expressions(name), NUMBERS):
        for pair, expected in zip(pairs(expression, type), by_the_driver(expression, type), strict=True):
            built += expected is not None
            if not agrees(expression, type, pair, expected):
                wrong.append((str(expression), type, pair, expected and (expected[0].text, expected[1])))
    assert wrong == []
    assert built or name == "dim"
