"""Prepares `vector.transfer_read` and `vector.transfer_write` for MLIR's lowering."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from mlir import ir

from .building import attributes_of, element_of, make, part_of, replace, shaped_like, transposed

_MOST_UNROLLED_ROWS = 256


def moved_type(transfer: ir.Operation) -> Any:
    return (transfer.results if transfer.name == "vector.transfer_read" else transfer.operands)[0].type


def axes_of(transfer: Any) -> list[int | None]:
    """For each dimension of the vector, that of the memory along which it goes. None if it is broadcast."""
    results = transfer.attributes["permutation_map"].value.results
    return [each.position if isinstance(each, ir.AffineDimExpr) else None for each in results]


def can_unroll_transfers(ops: Sequence[ir.Operation]) -> bool:
    """Whether each row can get code of its own. Otherwise a transfer goes through the stack, in a loop."""
    moved = [moved_type(op) for op in ops if op.name.startswith("vector.transfer_")]
    return all(math.prod(type.shape[:-1]) <= _MOST_UNROLLED_ROWS and not type.scalable for type in moved)


def straighten_masked_transfers(ops: Sequence[Any]) -> None:
    """Has transfers with a mask go along the last axes of their memory, in order.

    A mask is in the order of the memory. If the map skips an axis, MLIR takes it in that of the vector. If
    the map only broadcasts, MLIR ignores it.
    """
    for op in ops:
        if not op.name.startswith("vector.transfer_") or op.opview.mask is None:
            continue
        axes = axes_of(op)
        used, rank = [axis for axis in axes if axis is not None], op.opview.base.type.rank
        span = range(min(used, default=max(rank - 1, 0)), rank)
        # A vector that is one row of the memory has only one order.
        if len(used) < len(span) and not len(used) == len(axes) == 1:
            with ir.InsertionPoint(op), op.location:
                results = _straight(op, axes, span)
            replace(op, *results)


def _straight(op: Any, axes: list[int | None], span: range) -> list[Any]:
    """Builds a transfer along all axes in `span`. It moves one element along each that `op` skips."""
    type, operands, mask = moved_type(op), list(op.operands), op.opview.mask
    dimensions = [axes.index(axis) if axis in axes else None for axis in span]
    in_bounds = [ir.BoolAttr.get(True) if at is None else op.opview.in_bounds[at] for at in dimensions]
    attributes = attributes_of(op) | {
        "in_bounds": ir.ArrayAttr.get(in_bounds),
        "permutation_map": ir.AffineMapAttr.get(ir.AffineMap.get_minor_identity(span.stop, len(span))),
    }
    spread = part_of(type, dimensions)
    operands[-1] = make("vector.shape_cast", shaped_like(spread, element_of(mask.type)), mask)
    order = [at for at in dimensions if at is not None]
    if op.name == "vector.transfer_write":
        operands[0] = make("vector.shape_cast", spread, transposed(operands[0], order))
        make(op.name, None, *operands, **attributes)
        return []
    read = make("vector.shape_cast", part_of(type, order), make(op.name, spread, *operands, **attributes))
    order = [at for at, axis in enumerate(axes) if axis is None] + order
    read = make("vector.broadcast", part_of(type, order), read)
    return [transposed(read, [order.index(at) for at in range(len(order))])]
