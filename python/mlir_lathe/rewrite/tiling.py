"""Tiling and fusion from a pattern, for ops with MLIR's `TilingInterface`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mlir import ir
from mlir.dialects import linalg

from .. import _lathe
from ..analysis.ops import constant_value, effects
from ..analysis.order import properly_dominates
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value, describe, parent_of, why_invalid
from .rewriter import Rewriter


@dataclass(frozen=True)
class DomainLoop:
    """One dimension of what an op iterates over."""

    size: int | None
    """None if it is only known at run time."""
    is_reduction: bool


@dataclass(frozen=True)
class TilingResult:
    loops: list[ir.OpView]
    """The outermost first."""
    tiled_ops: list[ir.OpView]
    """What computes one tile of the op, and then what does so for each producer that was fused."""


def iteration_domain(op: AnyOp) -> list[DomainLoop]:
    """The loops of `op`, in the order in which `tile` takes their sizes."""
    op = _lathe.as_op(op)
    if not _is_tileable(op):
        raise UsageError(f"{describe(op)} cannot be tiled: it has no TilingInterface")
    if parent_of(op) is None:
        raise UsageError(f"{describe(op)} is in no block; insert it first")
    if (complaint := why_invalid(op)) is not None:
        raise UsageError(f"an op must verify to be tiled: {complaint}")
    return [DomainLoop(*loop) for loop in _lathe.iteration_domain(op)]


def _is_tileable(op: AnyOp) -> bool:
    return _lathe.has_interface(op, "TilingInterface")


def _indexing_maps(op: AnyOp) -> list[ir.AffineMap]:
    maps = linalg.get_indexing_maps(op.operation)  # type: ignore[attr-defined]
    return [each.value for each in maps or ()]


def _loops_in(expression: ir.AffineExpr) -> tuple[set[int], set[int]]:
    """The loops that `expression` depends on, and those of them that it divides or reverses.

    MLIR takes the slice that a tile reads to start at the index of its first element, and to be indexed like
    the whole. That holds only for sums of positive multiples of a loop.
    """
    if isinstance(expression, ir.AffineDimExpr):
        return {expression.position}, set()
    if not isinstance(expression, ir.AffineBinaryExpr):
        return set(), set()
    (left, bent_left), (right, bent_right) = _loops_in(expression.lhs), _loops_in(expression.rhs)
    is_linear = isinstance(expression, ir.AffineAddExpr) or (
        isinstance(expression, ir.AffineMulExpr)
        and isinstance(expression.rhs, ir.AffineConstantExpr)
        and expression.rhs.value > 0
    )
    return left | right, bent_left | bent_right if is_linear else left | right


def _unsliceable_loops(op: AnyOp) -> set[int]:
    return {loop for each in _indexing_maps(op) for result in each.results for loop in _loops_in(result)[1]}


def _covers_results(op: AnyOp) -> bool:
    """Whether the tiles of `op` cover its results, unlike those of a diagonal."""
    of_results = _indexing_maps(op)[::-1][: len(op.operation.results)]
    return all(each.is_projected_permutation for each in of_results)


def _is_fusable(producer: AnyOp) -> bool:
    return effects(producer) == [] and _covers_results(producer) and not _unsliceable_loops(producer)


def _why_not_tile(op: AnyOp, number: int, loop: DomainLoop, size: int | Value, parallel: bool) -> str | None:
    """Says why MLIR would tile a loop into a program with other results."""
    if isinstance(size, ir.Value) and not (
        isinstance(size.type, ir.IndexType) and properly_dominates(size, op)
    ):
        return "its size must be an index that is defined before it"
    if number in _unsliceable_loops(op):
        return "an indexing map divides or reverses it"
    if loop.is_reduction and not _lathe.reduces_in_parts(op):
        return "the op needs all of this reduction at once"
    if loop.is_reduction and parallel:
        return "it is a reduction, so its tiles cannot run in parallel"
    return None


def _is_zero(size: int | Value) -> bool:
    if isinstance(size, int):
        return size == 0
    constant = constant_value(size)
    return isinstance(constant, ir.IntegerAttr) and constant.value == 0


def _size(size: Any) -> int | Value:
    if isinstance(size, ir.Value | ir.OpView):
        return size.result if isinstance(size, ir.OpView) else size
    if isinstance(size, bool) or not hasattr(size, "__index__") or not 0 <= size < 2**63:
        raise UsageError(f"a tile size must be a value or a whole number, with 0 for no tiling, not {size!r}")
    return operator.index(size)


def _producers(op: AnyOp, fuse: Callable[[ir.OpView], object]) -> list[ir.OpView]:
    """Asks about the producers of `op`, and then about those of each that is wanted."""
    asked, wanted = set(), []
    operands = list(op.operation.operands)
    for operand in operands:
        if not isinstance(operand, ir.OpResult) or not _is_tileable(producer := operand.owner):
            continue
        if (first := producer.operation.results[0]) not in asked and fuse(producer):
            wanted.append(producer)
            operands += producer.operation.operands
        asked.add(first)
    return wanted


def tile(
    rewriter: Rewriter,
    op: AnyOp,
    sizes: Iterable[int | Value],
    *,
    interchange: Sequence[int] | None = None,
    parallel: bool = False,
    fuse: Callable[[ir.OpView], object] | None = None,
) -> TilingResult | None:
    """Replaces `op` with loops over its tiles. If no loop is to be tiled, changes nothing and returns None.

    `sizes` has a number or an index value for each loop of the `iteration_domain`. A size of 0, or a missing
    one, leaves that loop whole. `interchange` lists the loops from the outermost in. `parallel` makes one
    `scf.forall` in place of a nest of `scf.for`. Each producer that `fuse` accepts is computed tile by tile
    inside the loops, where that gives the same result.
    """
    if not isinstance(rewriter, Rewriter):
        raise UsageError(f"expected the pattern's rewriter first, not {type(rewriter).__name__}")
    if not isinstance(sizes, Iterable):
        raise UsageError(f"expected a list of tile sizes, not {sizes!r}")
    if fuse is not None and not callable(fuse):
        raise UsageError(f"fuse must be a function that is given each producer, not {fuse!r}")
    domain = iteration_domain(op)
    count, padded = len(domain), [_size(size) for size in sizes]
    if len(padded) > count:
        raise UsageError(f"'{op.operation.name}' has {count} loops, but got {len(padded)} tile sizes")
    padded += [0] * (count - len(padded))
    order = list(range(count))
    if interchange is not None and not (
        isinstance(interchange, Sequence) and len(interchange) == count and set(interchange) == set(order)
    ):
        raise UsageError(f"interchange must be a permutation of {order}, not {interchange!r}")

    if all(isinstance(size, int) and size == 0 for size in padded):
        return None
    tiled = [number for number, size in enumerate(padded) if not _is_zero(size)]
    for number in tiled:
        if reason := _why_not_tile(op, number, domain[number], padded[number], parallel):
            raise UsageError(f"cannot tile loop {number} of {describe(op)}: {reason}")
    producers = list(filter(_is_fusable, _producers(op, fuse))) if fuse else []
    # The start of a reduction would be computed anew for each of its tiles.
    fuse_destinations = _covers_results(op) and not any(domain[number].is_reduction for number in tiled)
    return TilingResult(
        *_lathe.tile(
            rewriter, op, padded, list(interchange or ()), bool(parallel), producers, fuse_destinations
        )
    )
