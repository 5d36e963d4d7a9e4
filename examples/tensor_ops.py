"""Two tensor ops that MLIR's own transforms tile, fuse and bufferize, checked against their `evaluate`.

Each has a form on tensors, and one on memrefs that bufferization makes and that is lowered to loops. In the
end two slips are planted in the interfaces, and the check names each.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import arith, math, memref, scf
from numpy.typing import NDArray

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

EPSILON = 1e-6


class Ext(lathe.Dialect, name="ext"): ...


def check_floats(*values: ir.Value) -> str | None:
    types = [value.type for value in values]
    if not all(type.has_rank and type.rank and isinstance(type.element_type, ir.FloatType) for type in types):
        return "needs floats in at least one dimension"
    if len({(type.element_type, type.rank) for type in types}) > 1:
        return "needs operands of one rank and element type"
    # MLIR's canonicalization may learn the sizes of one operand before those of another.
    for sizes in zip(*(type.shape for type in types), strict=True):
        if len({size for size in sizes if size >= 0}) > 1:
            return "needs operands of one shape"
    return None


class RmsNorm(
    Ext.Operation,
    name="rms_norm",
    traits=[
        lathe.Pure,
        lathe.DestinationStyleOpInterface("output"),
        lathe.TilingInterface,
        lathe.BufferizableOpInterface(reads_destinations=False),
    ],
):
    """Divides each row, along the last dimension, by the root of its mean square."""

    input: Operand[ir.ShapedType]
    output: Operand[ir.ShapedType]
    result: Result[ir.RankedTensorType] | None

    def verify_invariants(self) -> str | None:
        return check_floats(self.input, self.output)

    def get_loop_iterator_types(self) -> list[str]:
        return ["parallel"] * (self.input.type.rank - 1) + ["reduction"]

    def evaluate(self, input: NDArray[Any], output: NDArray[Any]) -> Any:
        return input / np.sqrt((input * input).sum(-1, keepdims=True) / input.shape[-1] + EPSILON)


class Sort(
    Ext.Operation,
    name="sort",
    traits=[
        lathe.Pure,
        lathe.DestinationStyleOpInterface("values"),
        lathe.TilingInterface,
        lathe.BufferizableOpInterface,
    ],
):
    """Sorts its destination along one dimension, with NaN last."""

    values: Operand[ir.ShapedType]
    dimension: int
    result: Result[ir.RankedTensorType] | None

    def verify_invariants(self) -> str | None:
        return check_floats(self.values) or (
            None if 0 <= self.dimension < self.values.type.rank else "has no such dimension"
        )

    def get_loop_iterator_types(self) -> list[str]:
        return ["reduction" if i == self.dimension else "parallel" for i in range(self.values.type.rank)]

    def evaluate(self, values: NDArray[Any]) -> Any:
        return np.sort(values, self.dimension, kind="stable")

    def generate_scalar_implementation(self, indices: list[ir.Value]) -> None:
        """One round of an insertion sort, in which the element at `indices` sinks to its place."""
        axis, end = self.dimension, indices[self.dimension]
        for step in scf.for_(end):
            above = arith.subi(end, step)
            below = arith.subi(above, index(1))
            low, high = ([*indices[:axis], at, *indices[axis + 1 :]] for at in (below, above))
            first, second = memref.load(self.values, low), memref.load(self.values, high)
            is_number = arith.cmpf(arith.CmpFPredicate.ORD, second, second)
            swaps = arith.andi(arith.cmpf(arith.CmpFPredicate.UGT, first, second), is_number)
            memref.store(arith.select(swaps, second, first), self.values, low)
            memref.store(arith.select(swaps, first, second), self.values, high)
            scf.yield_([])


def index(number: int) -> ir.Value:
    return arith.constant(ir.IndexType.get(), number)


def nest(sizes: Sequence[ir.Value], body: Callable[..., None], *outer: ir.Value) -> None:
    """Builds a loop for each size, and calls `body` with their indices."""
    if not sizes:
        return body(*outer)
    for i in scf.for_(sizes[0]):
        nest(sizes[1:], body, *outer, i)
        scf.yield_([])
    return None


@lathe.pattern(RmsNorm)
def lower_rms_norm(op: RmsNorm, rewriter: lathe.Rewriter) -> None:
    if op.result is not None:
        return rewriter.no_match("it is not bufferized yet")
    element = op.input.type.element_type
    *rows, length = (memref.dim(op.input, index(i)) for i in range(op.input.type.rank))

    def normalize(*row: ir.Value) -> None:
        squares = scf.ForOp(index(0), length, index(1), [arith.constant(element, 0.0)])
        with ir.InsertionPoint(squares.body):
            x = memref.load(op.input, [*row, squares.induction_variable])
            scf.yield_([arith.addf(squares.inner_iter_args[0], arith.mulf(x, x))])
        count = arith.sitofp(element, arith.index_cast(ir.IntegerType.get_signless(64), length))
        root = math.sqrt(arith.addf(arith.divf(squares.result, count), arith.constant(element, EPSILON)))
        for i in scf.for_(length):
            memref.store(arith.divf(memref.load(op.input, [*row, i]), root), op.output, [*row, i])
            scf.yield_([])

    nest(rows, normalize)
    return rewriter.erase_op(op)


class Lower(
    Ext.Operation,
    name="lower_rms_norm",
    traits=[lathe.PatternDescriptorOpInterface],
    assembly_format="attr-dict",
):
    """Stands for that pattern in a schedule."""

    def populate_patterns(self, patterns: lathe.PatternSet) -> None:
        patterns.add(lower_rms_norm)


PAYLOAD = """
!rows = tensor<10x16xf32>
func.func @sorted_scores(%x: !rows, %gain: !rows) -> (!rows, !rows) {
  %empty = tensor.empty() : !rows
  %normal = "ext.rms_norm"(%x, %empty) : (!rows, !rows) -> !rows
  %scores = linalg.mul ins(%normal, %gain : !rows, !rows) outs(%empty : !rows) -> !rows
  %sorted = "ext.sort"(%scores) <{dimension = 1}> : (!rows) -> !rows
  return %scores, %sorted : !rows, !rows
}
"""

SCHEDULE = """
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.consumed}) {
    %norm = transform.structured.match ops{["ext.rms_norm"]} in %root : (!op) -> !op
    %mul = transform.structured.match ops{["linalg.mul"]} in %root : (!op) -> !op
    %sort = transform.structured.match ops{["ext.sort"]} in %root : (!op) -> !op

    // Four rows at a time are normalized and scaled, and three at a time are sorted.
    %mul_tile, %rows = transform.structured.tile_using_for %mul tile_sizes [4] : (!op) -> (!op, !op)
    %norm_tile, %fused = transform.structured.fuse_into_containing_op %norm into %rows
      : (!op, !op) -> (!op, !op)
    %sort_tile, %more = transform.structured.tile_using_for %sort tile_sizes [3] : (!op) -> (!op, !op)
    transform.apply_dce to %root : !op

    %buffers = transform.bufferization.one_shot_bufferize %root {bufferize_function_boundaries = true}
      : (!op) -> !op
    %in_place = transform.structured.match ops{["ext.sort"]} in %buffers : (!op) -> !op
    %loops = transform.structured.convert_to_loops %in_place : (!op) -> !op
    transform.apply_patterns to %buffers { ext.lower_rms_norm } : !op
    transform.yield
  }
}
"""


class WrongOffset(lathe.TilingInterface):
    """A slip: each tile sorts the first rows."""

    @staticmethod
    def get_tiled_implementation(op: Sort, offsets: list[Any], sizes: list[Any]) -> Sort:
        rows = lathe.extract_slice(op.values, [0, 0], sizes)
        return Sort(values=rows, dimension=op.dimension, result=rows.type)


WRONG_CLAIM = lathe.BufferizableOpInterface(reads_destinations=False)
"""Another: a sort does read its destination."""


def check(transform: Any, slip: Any = None) -> None:
    """The original runs by `evaluate`, and the scheduled function as loops."""
    with ir.Context() as context, ir.Location.unknown():
        Ext.load()
        if slip:
            slip.attach(Sort, context)
        try:
            print("the same:", lathe.check_results(ir.Module.parse(PAYLOAD), transform, inputs=20).compared)
        except lathe.RewriteError as error:
            print(error.report.findings[0])


def main() -> None:
    with ir.Context():
        Ext.load()
        module = ir.Module.parse(PAYLOAD)
        lathe.apply_schedule(module, SCHEDULE)
        print(module)
    schedule = partial(lathe.apply_schedule, script=SCHEDULE)
    check(schedule)
    check(schedule, WrongOffset)
    check("one-shot-bufferize{bufferize-function-boundaries}", WRONG_CLAIM)


if __name__ == "__main__":
    main()
