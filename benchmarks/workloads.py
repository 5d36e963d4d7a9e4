"""The rewrites of the benchmarks, as our rules and patterns."""

from typing import Any

from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from inputs import ROOTS
from measuring import Driver

x, y, z = map(lathe.var, "xyz")

square = lathe.rule("square", lathe.op("arith.addi", x, x), lathe.op("arith.muli", x, x))
fuse = lathe.rule(
    "fuse", lathe.op("arith.addf", lathe.op("arith.mulf", x, y), z), lathe.op("math.fma", x, y, z)
)


def many_rules() -> list[lathe.Pattern]:
    return [
        lathe.rule(f"{root}_{value}", lathe.op(root, x, constant), lathe.op("arith.remui", x, constant))
        for value in range(2, 52)
        for constant in [lathe.constant(value)]
        for root in ROOTS
    ]


@lathe.pattern(lathe.op("arith.addi", x, x))
def square_by_hand(op: ir.OpView, rewriter: lathe.Rewriter, x: Any) -> None:
    rewriter.replace_op(op, rewriter.create("arith.muli", [x, x], [x.type]))


@lathe.conversion_pattern(arith.AddIOp)
def convert_to_square(op: arith.AddIOp, adaptor: Any, rewriter: Any) -> None:
    value = adaptor.lhs
    rewriter.replace_op(op, rewriter.create("arith.muli", [value, value], [value.type]))


def ours(patterns: Any, checks: Any = "off", **options: Any) -> Driver:
    pattern_set = lathe.PatternSet(patterns)
    return lambda module: lathe.apply_patterns_greedily(module, pattern_set, checks=checks, **options)


def converting(patterns: Any, checks: Any = "default") -> Driver:
    target = lathe.ConversionTarget()
    target.add_illegal_op("arith.addi")
    target.add_legal_op("arith.muli")
    return lambda module: lathe.apply_partial_conversion(module, target, patterns, checks=checks)
