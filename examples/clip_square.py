"""A use stops being dominated, and then the pattern fires ten times.

The goal is to clip `x` before it is squared. The pattern is rooted at the `tanh` that the square feeds.
"""

import os
from pathlib import Path

from mlir import ir
from mlir.dialects import arith, math

import mlir_lathe as lathe

INPUT = os.path.relpath(Path(__file__).parent / "inputs" / "clip-square.mlir")

x, square = lathe.var("x"), lathe.var("square")
cube = lathe.op(arith.MulFOp, lathe.op(arith.MulFOp, x, x, bind=square), ...)
gelu = lathe.op(math.TanhOp, lathe.op(arith.MulFOp, lathe.var("scaled"), lathe.op(arith.AddFOp, cube, ...)))


def not_clipped(x):
    return not isinstance(x.owner, arith.MinimumFOp)


def build_clipped_square(x, location=None):
    ten = ir.DenseElementsAttr.get_splat(x.type, ir.FloatAttr.get(x.type.element_type, 10.0))
    clipped = arith.minimumf(x, arith.constant(x.type, ten, loc=location), loc=location)
    return arith.mulf(clipped, clipped, loc=location)


@lathe.pattern(gelu, guard=not_clipped)
def clip_in_the_wrong_place(op, rewriter, x, square):
    rewriter.replace_op(square, build_clipped_square(x, square.location))


@lathe.pattern(gelu)
def clip_for_ever(op, rewriter, x, square):
    with rewriter.insert_before(square):
        rewriter.replace_op(square, build_clipped_square(x))


@lathe.pattern(gelu, guard=not_clipped)
def clip_square(op, rewriter, x, square):
    with rewriter.insert_before(square):
        rewriter.replace_op(square, build_clipped_square(x))


def attempt(title, pattern):
    print(f"== {title}")
    module = ir.Module.parseFile(INPUT)
    try:
        report = lathe.apply_patterns_greedily(module, [pattern])
        print(module)
    except lathe.RewriteError as error:
        report = error.report
    print(report.explain())
    print(f"converged: {report.converged}, arith.minimumf: {str(module).count('arith.minimumf')}\n")


if __name__ == "__main__":
    with ir.Context():
        attempt("Problem: the new ops have the square's location, but not its place", clip_in_the_wrong_place)
        attempt("Problem: they are built before the square, but the result matches again", clip_for_ever)
        attempt("Fix: build before the square, and decline if x is already clipped", clip_square)
