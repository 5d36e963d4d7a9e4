"""Prepares the `memref` ops and types that MLIR cannot lower."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlir import ir
from mlir.dialects import arith

from ..support.walking import Value, ops_under
from .assertions import index_constant
from .building import attributes_of, compute, is_named, make, replace

_DYNAMIC = ir.ShapedType.get_dynamic_size()
_BACKWARD = "lathe.backward"


def without_memory_space(type: ir.Type) -> ir.Type:
    """A CPU has only one. MLIR can lower those that are numbers, but cannot free what is in them."""
    if isinstance(type, ir.MemRefType):
        return ir.MemRefType.get(type.shape, without_memory_space(type.element_type), type.layout)
    if isinstance(type, ir.UnrankedMemRefType):
        return ir.UnrankedMemRefType.get(without_memory_space(type.element_type), None)
    return type


def is_contiguous(type: Any) -> bool:
    return bool(type.layout == ir.AffineMapAttr.get(ir.AffineMap.get_identity(type.rank)))


def is_strided(type: Any) -> bool:
    try:
        type.get_strides_and_offset()
    except RuntimeError:
        return False
    return True


def mixed(static: Iterable[int], dynamic: Iterable[Value]) -> list[Value]:
    """A value for each entry of a list that has some numbers, and operands for the rest."""
    values = iter(dynamic)
    return [next(values) if size == _DYNAMIC else index_constant(size) for size in static]


def expand_memref_ops(ops: Sequence[ir.Operation]) -> None:
    for op in ops:
        if op.name == "memref.expand_shape":
            expand = _expand_shape
        elif op.name == "memref.subview" and _drops_unclearly(op.opview):
            expand = _drop_dimensions
        elif op.name in ("memref.alloc", "memref.alloca") and _has_own_strides(op.results[0].type):
            expand = _allocate_strided
        elif op.name == "memref.atomic_rmw" and _kind_of(op) in ("muli", "mulf"):
            expand = _multiply_atomically
        else:
            continue
        with ir.InsertionPoint(op), op.location:
            result = expand(op)
        replace(op, result)


@contextmanager
def allowing_negative_strides(module: ir.Operation) -> Iterator[None]:
    """MLIR computes the address of a load or a store with `nuw`, which a negative stride makes poison."""
    accesses = [op for op in ops_under(module) if op.name in ("memref.load", "memref.store")]
    backward = [op for op in accesses if _may_go_backward(op.opview)]
    for op in backward:
        op.location = ir.Location.name(_BACKWARD, op.location)
    yield
    for op in ops_under(module) if backward else ():
        if op.name in ("llvm.add", "llvm.mul", "llvm.getelementptr") and is_named(op, _BACKWARD):
            # The flags are no attributes, so a copy lacks them.
            with ir.InsertionPoint(op), op.location:
                plain = make(op.name, op.results[0].type, *op.operands, **attributes_of(op))
            replace(op, plain)


def _may_go_backward(access: Any) -> bool:
    """MLIR's mark for a dynamic stride is negative too."""
    type = access.memref.type
    return _has_own_strides(type) and min(type.get_strides_and_offset()[0], default=0) < 0


def _has_own_strides(type: ir.Type) -> bool:
    return not is_contiguous(type) and is_strided(type)


def _kind_of(atomic: Any) -> str:
    return str(arith.AtomicRMWKind(atomic.attributes["kind"].value).name)


def _multiply_atomically(op: Any) -> Any:
    """LLVM has no such instruction, and the loop that stands in for it exchanges only integers."""
    factor, buffer, *indices = op.operands
    old, bits = buffer.type, ir.IntegerType.get_signless(getattr(factor.type, "width", 64))
    words = ir.MemRefType.get(old.shape, bits, old.layout, old.memory_space)
    operands = [make("builtin.unrealized_conversion_cast", words, buffer), *indices]
    loop = ir.Operation.create("memref.generic_atomic_rmw", [bits], operands, regions=1)
    cast = "arith.index_cast" if isinstance(factor.type, ir.IndexType) else "arith.bitcast"
    with ir.InsertionPoint(body := loop.regions[0].blocks.append(bits)):
        product = compute(f"arith.{_kind_of(op)}", make(cast, factor.type, body.arguments[0]), factor)
        make("memref.atomic_yield", None, make(cast, bits, product))
    return make(cast, factor.type, loop.results[0])


def _drops_unclearly(view: Any) -> bool:
    """MLIR tells by strides which dimensions a subview drops. It errs if they change, or a 1 stays."""
    type = view.result.type
    return type.rank < view.source.type.rank and (1 in type.shape or set(view.static_strides) != {1})


def _drop_dimensions(op: Any) -> Any:
    """Takes a subview with all dimensions, and then views those that stay."""
    view, type = op.opview, op.results[0].type
    # To MLIR's verifier, zero times a dynamic stride is zero.
    strides = [
        _DYNAMIC if _DYNAMIC in pair and 0 not in pair else math.prod(pair)
        for pair in zip(view.source.type.get_strides_and_offset()[0], view.static_strides, strict=True)
    ]
    layout = ir.StridedLayoutAttr.get(type.get_strides_and_offset()[1], strides)
    full = ir.MemRefType.get(list(view.static_sizes), type.element_type, layout, type.memory_space)
    base, offset, sizes, steps = _metadata(make(op.name, full, *op.operands, **attributes_of(op)))
    axes = iter(range(full.rank))
    kept = [next(axis for axis in axes if full.shape[axis] == size) for size in type.shape]
    return _view(type, base, offset, [sizes[axis] for axis in kept], [steps[axis] for axis in kept])


def _expand_shape(op: Any) -> Any:
    """MLIR finds a dynamic size by dividing, and aborts if a group has two."""
    source, *given = op.operands
    base, offset, _, old_strides = _metadata(source)
    sizes = mixed(op.attributes["static_output_shape"], given)
    strides = [index_constant(1)] * len(sizes)
    for group, stride in zip(op.attributes["reassociation"], old_strides, strict=True):
        for axis in reversed([each.value for each in group]):
            strides[axis], stride = stride, compute("arith.muli", stride, sizes[axis])
    return _view(op.results[0].type, base, offset, sizes, strides)


def _metadata(buffer: Any) -> tuple[Value, Value, list[Value], list[Value]]:
    """Its base, offset, sizes and strides."""
    type, index = buffer.type, ir.IndexType.get()
    whole = ir.MemRefType.get([], type.element_type, memory_space=type.memory_space)
    base, offset, *rest = ir.Operation.create(
        "memref.extract_strided_metadata", [whole, *[index] * (1 + 2 * type.rank)], [buffer]
    ).results
    return base, offset, rest[: type.rank], rest[type.rank :]


def _allocate_strided(op: Any) -> Any:
    """MLIR allocates only contiguous buffers. So one that reaches to the last element is viewed."""
    type, operands = op.results[0].type, list(op.operands)
    sizes, symbols = mixed(type.shape, operands), operands[type.shape.count(_DYNAMIC) :]
    (layout,), zero, one = type.affine_map.results, index_constant(0), index_constant(1)
    offset = _evaluate(layout, [zero] * type.rank, symbols)
    strides, length = [], compute("arith.addi", offset, one)
    for axis, size in enumerate(sizes):
        neighbour = _evaluate(layout, [one if at == axis else zero for at in range(type.rank)], symbols)
        strides.append(compute("arith.subi", neighbour, offset))
        reach = compute("arith.muli", compute("arith.subi", size, one), strides[-1])
        length = compute("arith.addi", length, compute("arith.maxsi", reach, zero))
    flat = ir.MemRefType.get([_DYNAMIC], type.element_type, memory_space=type.memory_space)
    attributes = attributes_of(op) | {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0])}
    return _view(type, make(op.name, flat, length, **attributes), offset, sizes, strides)


def _evaluate(expression: Any, dims: Sequence[Value], symbols: Sequence[Value]) -> Any:
    """Takes the expression of a strided layout, which has only sums and products."""
    if isinstance(expression, ir.AffineConstantExpr):
        return index_constant(expression.value)
    if isinstance(expression, ir.AffineDimExpr | ir.AffineSymbolExpr):
        return (dims if isinstance(expression, ir.AffineDimExpr) else symbols)[expression.position]
    name = "arith.addi" if isinstance(expression, ir.AffineAddExpr) else "arith.muli"
    return compute(name, _evaluate(expression.lhs, dims, symbols), _evaluate(expression.rhs, dims, symbols))


def _view(type: Any, base: Value, offset: Value, sizes: Sequence[Value], strides: Sequence[Value]) -> Any:
    """Of the values, it takes those that `type` leaves dynamic."""
    static_strides, static_offset = type.get_strides_and_offset()
    static = {"static_offsets": [static_offset], "static_sizes": type.shape, "static_strides": static_strides}
    dynamic = [
        [value for value, number in zip(values, numbers, strict=True) if number == _DYNAMIC]
        for values, numbers in zip(([offset], sizes, strides), static.values(), strict=True)
    ]
    return make(
        "memref.reinterpret_cast",
        type,
        base,
        *(value for values in dynamic for value in values),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, *map(len, dynamic)]),
        **{name: ir.DenseI64ArrayAttr.get(numbers) for name, numbers in static.items()},
    )
