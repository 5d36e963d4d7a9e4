"""Assertions that a `vector` op stays in bounds, where its addresses alone would not show it.

Some hold only for the original. They choose the inputs that count, and so can never blame a rewrite.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import arith, vector

from ..execute.assertions import LARGEST_SIZE, Predicate, extent_of, index_constant, require
from ..execute.building import compare, constant, element_of, make, select, shaped_like
from ..execute.transfers import axes_of, moved_type
from ..support.walking import Value


def guard_access(op: Any, is_original: bool) -> None:
    masking = op.parent if op.parent.name == "vector.mask" else None
    mask = masking.operands[0] if masking else getattr(op.opview, "mask", None)
    with ir.InsertionPoint(masking or op), op.location:
        if is_original:
            _guard_address(op.opview, mask)
        if op.name.startswith("vector.transfer_"):
            if mask is None:
                _guard_transfer(op.opview)
            elif is_original and not mask.type.scalable:
                _guard_masked_transfer(op.opview, mask)


def _guard_address(op: Any, mask: Any) -> None:
    """The address for a huge index may wrap back into the buffer."""
    is_scattered = isinstance(op, vector.GatherOp | vector.ScatterOp)
    for index in op.offsets if is_scattered else op.indices:
        # A mask may turn off the lanes that lie before the memory.
        require(Predicate.sge, index, 0 if mask is None else -LARGEST_SIZE, "an index is negative")
        require(Predicate.sle, index, LARGEST_SIZE, "an index is too large")
    if is_scattered and not mask.type.scalable and str(element_of(op.indices.type)) in ("index", "i64"):
        distances = arith.maxsi(op.indices, arith.subi(constant(op.indices.type, 0), op.indices))
        require(Predicate.ule, _largest(distances, mask), LARGEST_SIZE, "an index is too large")


def _guard_transfer(op: Any) -> None:
    sizes = dict(zip(axes_of(op.operation), moved_type(op.operation).shape, strict=False))
    for axis, index in enumerate(op.indices):
        require(Predicate.sge, index, 0, "an index is negative")
        if _must_be_in_bounds(op, axis):
            last = arith.subi(extent_of(op.base, axis), index_constant(sizes.get(axis, 1)))
            require(Predicate.sle, index, last, "out-of-bounds transfer")


def _guard_masked_transfer(op: Any, mask: Any) -> None:
    """Only the lanes that are on count. The dimensions of a mask are in the order of the memory."""
    type: Any = shaped_like(mask.type, ir.IndexType.get())
    used = sorted(axis for axis in axes_of(op.operation) if axis is not None)
    offsets = dict(zip(used, np.indices(type.shape), strict=False))  # A pure broadcast has one lane.
    is_any_on = compare("ne", _largest(constant(type, 1), mask), 0)
    for axis, index in enumerate(op.indices):
        last = index
        if axis in offsets:
            steps = make("arith.constant", type, value=ir.DenseElementsAttr.get(offsets[axis], type=type))
            last = _largest(arith.addi(vector.broadcast(type, index), steps), mask)
        # Without a sign, a negative place is beyond both of these.
        end = extent_of(op.base, axis) if _must_be_in_bounds(op, axis) else index_constant(2 * LARGEST_SIZE)
        last, end = select(is_any_on, last, index_constant(0)), select(is_any_on, end, index_constant(1))
        require(Predicate.ult, last, end, "out-of-bounds transfer")


def _must_be_in_bounds(transfer: Any, axis: int) -> bool:
    promises = dict(zip(axes_of(transfer.operation), transfer.in_bounds, strict=True))
    return axis not in promises or promises[axis].value


def _largest(numbers: Any, mask: Any) -> Value:
    """The largest unsigned number in the lanes that are on, or 0."""
    element = numbers.type.element_type
    flat = ir.VectorType.get([math.prod(numbers.type.shape)], element)
    lanes = vector.shape_cast(flat, select(mask, numbers, constant(numbers.type, 0)))
    largest: Value = vector.reduction(element, vector.CombiningKind.MAXUI, lanes)
    return largest
