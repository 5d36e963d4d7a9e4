"""Traced runs that the tests of the trace and of its page share."""

import re
from pathlib import Path

import pytest
from mlir import ir

import mlir_lathe as lathe
from rewriting import chain, on_addi

# Each part would end or escape from the place in a page where it lands.
MARKUP = "</script></pre><img src=x onerror='window.pwned=1'><!--<script> &amp; $style \u2028é"

LOOP = """
func.func @f(%a: i32, %c: i1) -> i32 {
  %zero = arith.constant 0 : i32
  %dead = arith.xori %a, %a : i32
  %0 = arith.addi %a, %zero : i32
  %r = scf.if %c -> i32 {
    %seven = arith.constant 7 : i32
    %1 = arith.addi %0, %0 : i32
    %2 = arith.addi %1, %seven : i32
    scf.yield %2 : i32
  } else {
    scf.yield %a : i32
  }
  return %r : i32
}
"""


@on_addi
def double(op, rewriter):
    if op.lhs != op.rhs:
        return rewriter.no_match("operands differ")
    rewriter.replace_op(op, rewriter.create("arith.muli", [op.lhs, op.rhs], [op.result.type]))


def mixed_run():
    """A run with a step of each kind but `constants`."""
    config = lathe.GreedyConfig(use_top_down_traversal=True)
    return lathe.apply_patterns_greedily(ir.Module.parse(LOOP), [double], config, trace=True)


def failed(driver, *arguments, **options):
    with pytest.raises(lathe.RewriteError) as caught:
        driver(*arguments, trace=True, **options)
    return caught.value.report


def picture(module):
    """The IR as a trace shows it before any step."""
    return lathe.walk_and_apply_patterns(module, [], checks="off", trace=True).trace.ir()


def renumber(text):
    names = {}
    return re.sub(r"(%arg|%|\^bb)\d+", lambda name: names.setdefault(name[0], f"{name[1]}{len(names)}"), text)


def parallel_fill(*also_legal):
    """The arguments of a full conversion that fails unless `scf.yield` is legal."""
    module = ir.Module.parseFile(str(Path(__file__).parents[2] / "examples/inputs/parallel-fill.mlir"))
    target = lathe.ConversionTarget()
    target.add_legal_dialect("llvm")
    target.add_legal_op("builtin.module", *also_legal)
    sets = [f"{dialect}-to-llvm" for dialect in ("arith", "memref", "cf", "func", "index")]
    return module, target, lathe.conversion_patterns("scf-to-cf", *sets)


def padding(count=3):
    """Attributes that make the line of an op as long as it gets."""
    return {f"pad{index}": ir.StringAttr.get("x" * 150) for index in range(count)}


def run_beyond_the_cap():
    """A pattern that rebuilds its op for ever, and is only stopped after the trace is full."""
    attributes = padding()

    @on_addi
    def again(op, rewriter):
        rewriter.replace_op(op, rewriter.create("arith.addi", op.operands, [op.result.type], attributes))

    config = lathe.GreedyConfig(max_num_rewrites=60_000, max_iterations=1)
    return failed(lathe.apply_patterns_greedily, chain(1), [again], config)
