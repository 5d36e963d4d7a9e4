"""Two rewrites that leave valid IR with another meaning: one of ours, and one of MLIR's."""

from pathlib import Path

from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe

INPUTS = Path(__file__).parent / "inputs"

x, c = lathe.var("x"), lathe.var("c")
product = lathe.op("arith.muli", x, lathe.constant(c))


def shift(op, rewriter, x, c):
    rewriter.replace_op(op, arith.shli(x, arith.constant(x.type, c.value.bit_length() - 1)))


# Python counts the bits of a number's magnitude, so -8 has one too.
careless = lathe.pattern(product, name="careless", guard=lambda c: c.value.bit_count() == 1)(shift)
careful = lathe.pattern(product, name="careful", guard=lambda c: c.value > 0 and c.value.bit_count() == 1)(
    shift
)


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
            "Fix: only by a positive one",
            "scale.mlir",
            lambda module: lathe.apply_patterns_greedily(module, [careful]),
        )
        attempt("A problem in MLIR itself: a narrowing cast is dropped", "low-byte.mlir", "cse,canonicalize")
