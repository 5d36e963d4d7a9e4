"""The inputs of the rewrite benchmarks, and each rewrite as every Python contender writes it."""

from collections.abc import Callable
from typing import Any

from mlir import ir, rewrite
from mlir.dialects import arith

import mlir_lathe as lathe

x, y, z = map(lathe.var, "xyz")
ROOTS = ["arith.addi", "arith.muli", "arith.ori", "arith.xori"]


def function(name: str, type: str, lines: list[str]) -> str:
    """`lines` define `%v1` and so on; the last is returned."""
    last = lines[-1].split()[0]
    body = "\n".join(f"{line} : {type}" for line in lines)
    return f"func.func @{name}(%v0: {type}, %a: {type}) -> {type} {{\n{body}\nreturn {last} : {type}\n}}\n"


def chain(size: int, one_in: int = 1) -> str:
    """One function of `arith.addi`, of which one in `one_in` adds a value to itself."""
    operands = (f"%v{i}, %v{i}" if i % one_in == 0 else f"%v{i}, %a" for i in range(size))
    return function("f", "i32", [f"%v{i + 1} = arith.addi {pair}" for i, pair in enumerate(operands)])


def small_functions(size: int) -> str:
    """Functions of ten ops, which multiply and add by turns."""
    lines = [f"%v{i + 1} = arith.{('mulf', 'addf')[i % 2]} %v{i}, %a" for i in range(10)]
    return "".join(function(f"f{index}", "f32", lines) for index in range(size // 10))


def with_constants(size: int) -> str:
    """One function of four kinds of op, each with one of 100 constants. There are rules for half."""
    constants = [f"%c{value} = arith.constant {value}" for value in range(2, 102)]
    ops = [f"%v{i + 1} = {ROOTS[i % 4]} %v{i}, %c{2 + i // 4 * 37 % 100}" for i in range(size)]
    return function("f", "i32", constants + ops)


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


def square_for_upstream(op: arith.AddIOp, rewriter: Any) -> bool | None:
    value = op.lhs
    if value != op.rhs:
        return True
    with rewriter.ip:
        product = arith.MulIOp(value, value, loc=op.location)
    rewriter.replace_op(op, product.operation)
    return None


@lathe.conversion_pattern(arith.AddIOp)
def convert_to_square(op: arith.AddIOp, adaptor: Any, rewriter: Any) -> None:
    value = adaptor.lhs
    rewriter.replace_op(op, rewriter.create("arith.muli", [value, value], [value.type]))


SQUARE_IN_PDL = """
pdl.pattern : benefit(1) {
  %x = operand
  %type = type
  %root = operation "arith.addi"(%x, %x : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  rewrite %root {
    %new = operation "arith.muli"(%x, %x : !pdl.value, !pdl.value) -> (%type : !pdl.type)
    replace %root with %new
  }
}
"""

Driver = Callable[[ir.Module], object]


def ours(patterns: Any, checks: Any = "off", **options: Any) -> Driver:
    pattern_set = lathe.PatternSet(patterns)
    return lambda module: lathe.apply_patterns_greedily(module, pattern_set, checks=checks, **options)


def converting(patterns: Any, checks: Any = "default") -> Driver:
    target = lathe.ConversionTarget()
    target.add_illegal_op("arith.addi")
    target.add_legal_op("arith.muli")
    return lambda module: lathe.apply_partial_conversion(module, target, patterns, checks=checks)


def upstream_callback() -> Driver:
    patterns = rewrite.RewritePatternSet()
    patterns.add(arith.AddIOp, square_for_upstream)
    frozen = patterns.freeze()
    return lambda module: rewrite.apply_patterns_and_fold_greedily(module, frozen)


def upstream_pdl() -> Driver:
    source = ir.Module.parse(SQUARE_IN_PDL)
    # The pattern set does not keep its module alive.
    frozen = rewrite.PDLModule(source).freeze()
    return lambda module, keep=source: rewrite.apply_patterns_and_fold_greedily(module, frozen)
