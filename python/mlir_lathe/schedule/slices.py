"""Offsets and sizes that are numbers or values, and the slices that they describe."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from mlir import ir

from ..analysis.ops import constant_value
from ..support.errors import UsageError
from ..support.walking import Value

Index: TypeAlias = "int | Value"

_DYNAMIC = ir.ShapedType.get_dynamic_size()


class Tile(NamedTuple):
    offsets: list[Index]
    sizes: list[Index]


def as_indices(given: Any, count: int, what: str) -> list[Index]:
    """Checks a list of offsets or sizes from the user."""

    def convert(index: Any) -> Index:
        if isinstance(index, ir.OpView | ir.Operation) and len(index.operation.results) == 1:
            index = index.operation.results[0]
        if isinstance(index, ir.Value) and isinstance(index.type, ir.IndexType):
            return index
        if not hasattr(index, "__index__") or not 0 <= operator.index(index) < 2**63:
            raise UsageError(f"{what} must be whole numbers or values of type index, but one is {index!r}")
        return operator.index(index)

    if not isinstance(given, Iterable) or len(given := list(given)) != count:
        raise UsageError(f"expected {count} {what}, not {given!r}")
    return [convert(index) for index in given]


def known(index: Index) -> int | None:
    if isinstance(index, int):
        return index
    constant = constant_value(index)
    return constant.value if isinstance(constant, ir.IntegerAttr) else None


def static_shape(indices: Iterable[Index]) -> list[int]:
    return [index if isinstance(index, int) else _DYNAMIC for index in indices]


def _index_op(name: str, operands: Sequence[Value] = (), **attributes: ir.Attribute) -> Value:
    return ir.Operation.create(name, [ir.IndexType.get()], operands, attributes).result


def size_of(value: Value, dimension: int) -> Index:
    type: Any = value.type
    if not type.is_dynamic_dim(dimension):
        return int(type.shape[dimension])
    number = _index_op("arith.constant", value=ir.IntegerAttr.get(ir.IndexType.get(), dimension))
    return _index_op("memref.dim" if isinstance(type, ir.MemRefType) else "tensor.dim", [value, number])


def weighted_sum(terms: Iterable[tuple[int, Index]], constant: int = 0) -> Index:
    values: list[tuple[int, Value]] = []
    for weight, index in terms:
        if isinstance(index, int):
            constant += weight * index
        else:
            values.append((weight, index))
    if not values:
        return constant
    if not constant and [weight for weight, _ in values] == [1]:
        return values[0][1]
    expression: ir.AffineExpr = ir.AffineConstantExpr.get(constant)
    for position, (weight, _) in enumerate(values):
        expression = expression + ir.AffineDimExpr.get(position) * weight
    map = ir.AffineMapAttr.get(ir.AffineMap.get(len(values), 0, [expression]))
    return _index_op("affine.apply", [value for _, value in values], map=map)


def _view_type(whole: ir.MemRefType, offsets: Sequence[Index], shape: list[int]) -> ir.Type:
    strides, offset = whole.get_strides_and_offset()
    for stride, start in zip(strides, static_shape(offsets), strict=True):
        if stride and start:
            offset = _DYNAMIC if _DYNAMIC in (offset, stride, start) else offset + stride * start
    return ir.MemRefType.get(
        shape, whole.element_type, ir.StridedLayoutAttr.get(offset, strides), whole.memory_space
    )


def extract_slice(value: Value, offsets: Iterable[Index], sizes: Iterable[Index]) -> Value:
    """Builds a `tensor.extract_slice`, or for a memref a `memref.subview`, from numbers and index values."""
    whole = value.type if isinstance(value, ir.Value) else None
    if not isinstance(whole, ir.RankedTensorType | ir.MemRefType):
        raise UsageError(f"expected a ranked tensor or memref to slice, not {value!r}")
    offsets, sizes = as_indices(offsets, whole.rank, "offsets"), as_indices(sizes, whole.rank, "sizes")
    shape = static_shape(sizes)
    if isinstance(whole, ir.MemRefType):
        name, type = "memref.subview", _view_type(whole, offsets, shape)
    else:
        name, type = (
            "tensor.extract_slice",
            ir.RankedTensorType.get(shape, whole.element_type, whole.encoding),
        )
    starts, lengths = ([each for each in group if not isinstance(each, int)] for group in (offsets, sizes))
    attributes: dict[str, ir.Attribute] = {
        "static_offsets": ir.DenseI64ArrayAttr.get(static_shape(offsets)),
        "static_sizes": ir.DenseI64ArrayAttr.get(shape),
        "static_strides": ir.DenseI64ArrayAttr.get([1] * whole.rank),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, len(starts), len(lengths), 0]),
    }
    return ir.Operation.create(name, [type], [value, *starts, *lengths], attributes).result
