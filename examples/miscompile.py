"""Two rewrites that leave valid IR with another meaning: one of ours, and one of MLIR's."""

from pathlib import Path

from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe

INPUTS = Path(__file__).parent / "inputs"

x, c = lathe.var("x"), lathe.var("c")
product = lathe.op("arith.muli", x, lathe.constant(c))


# Wrong on purpose: Python counts the bits of a number's magnitude, so -8 has one too.
@lathe.pattern(product, guard=lambda c: c.value.bit_count() == 1)
def careless(op, rewriter, x, c):
    rewriter.replace_op(op, arith.shli(x, arith.constant(x.type, c.value.bit_length() - 1)))


# A rule computes in the constant's own type.
shift = lathe.op("arith.shli", x, lathe.constant(c.log2()))
careful = lathe.rule("careful", product, shift, where=c.is_power_of_two())


def attempt(title, file, transform):
    print(f"== {title}")
    try:
        report = lathe.check_results(ir.Module.parseFile(str(INPUTS / file)), transform)
    except lathe.RewriteError as error:
        report = error.report
    print(report.explain(), end="\n\n")


if __name__ == "__main__":
    with ir.Context():
        attempt(
            "Problem: a product becomes a shift, also by a negative number",
            "scale.mlir",
            lambda module: lathe.apply_patterns_greedily(module, [careless]),
        )
        attempt(
            "Fix: count the bits in the constant's own type",
            "scale.mlir",
            lambda module: lathe.apply_patterns_greedily(module, [careful]),
        )
        attempt("A problem in MLIR itself: a narrowing cast is dropped", "low-byte.mlir", "cse,canonicalize")
