"""What the IR of a function says about the inputs that are worth trying, and those that it rules out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mlir import ir

from ..analysis.weights import to_numpy
from ..execute.building import element_of
from ..support.errors import UsageError
from ..support.walking import Value, ops_under, text_of
from .emitter import callee_of
from .layouts import lacks_strides
from .scalable import VSCALE_OPS, is_scalable

_MOST_FROM_ONE_ATTRIBUTE = 16
_LAYOUT_ATTRIBUTES = ("operandSegmentSizes", "predicate", "alignment", "op_bundle_sizes")
_NARROWING = (
    "arith.index_cast",
    "arith.index_castui",
    "arith.trunci",
    "index.casts",
    "index.castu",
    "llvm.trunc",
)
_AFFINE_ACCESSES = ("affine.load", "affine.store", "affine.vector_load", "affine.vector_store")
_ASSUME_NO_OVERLAP = (
    "linalg.",
    "memref.copy",
    "memref.distinct_objects",
    "memref.dma_start",
    "affine.dma_start",
)
_FROM_OPERANDS = ("affine.", "arith.", "index.", "memref.dim", "tensor.dim")
_PROMISES = ("llvm.noalias", "bufferization.restrict")
# Where the buffer is among the operands.
_LOADS = dict.fromkeys(["memref.load", "affine.load", "vector.load", "vector.transfer_read", "llvm.load"], 0)
_STORES = dict.fromkeys(
    ["memref.store", "affine.store", "vector.store", "vector.transfer_write", "llvm.store"], 1
)


@dataclass(frozen=True)
class Facts:
    """Of a function and all that it refers to."""

    ops: frozenset[str]
    numbers: tuple[float, ...]
    """Those in its attributes. An integer is an `int`."""
    sizes: tuple[int, ...]
    """The static ones in its types."""
    narrow_widths: frozenset[int]
    """The widths that it casts integers to."""
    tensors: int
    """How many values are tensors."""
    frees: int
    """How many ops free a buffer."""
    has_buffers: bool
    most_lanes: int
    is_scalable: bool
    """Whether it depends on `vscale`."""
    lacks_strides: bool
    """Whether the layout of a memref does."""
    factors: tuple[int, ...]
    """What its affine ops multiply by."""
    affine_arguments: frozenset[int]
    """The arguments that may reach an affine op as numbers."""
    apart: frozenset[int]
    """The arguments that are taken not to overlap one another."""
    alone: frozenset[int]
    """Those that are promised to overlap no other."""

    @classmethod
    def of(cls, function: ir.Operation, symbols: Sequence[ir.Operation]) -> Facts:
        ops = [op for symbol in symbols for op in ops_under(symbol)]
        arguments = list(function.regions[0].blocks[0].arguments)
        types = Counter([*(each.type for each in arguments), *(r.type for op in ops for r in op.results)])
        shaped: list[Any] = [type for type in types if isinstance(type, ir.ShapedType)]
        attributes = dict.fromkeys(each for op in ops for each in telling_attributes(op))
        expressions = [part for attribute in attributes for part in _affine_parts(attribute)]
        numbers = [number for attribute in attributes for number in _numbers_in(attribute)]
        numbers += [part.value for part in expressions if isinstance(part, ir.AffineConstantExpr)]
        casts = [element_of(op.results[0].type) for op in ops if op.name in _NARROWING]
        return cls(
            frozenset(op.name for op in ops),
            tuple(dict.fromkeys(number for number in numbers if math.isfinite(number))),
            tuple(dict.fromkeys(size for type in shaped if type.has_rank for size in type.shape if size > 0)),
            frozenset(type.width for type in casts if isinstance(type, ir.IntegerType)),
            sum(
                types[each]
                for each in shaped
                if isinstance(each, ir.RankedTensorType | ir.UnrankedTensorType)
            ),
            sum(map(_is_free, ops)),
            not all(isinstance(type, ir.VectorType) for type in shaped),
            max((math.prod(type.shape) for type in shaped if isinstance(type, ir.VectorType)), default=0),
            any(map(is_scalable, shaped)) or any(op.name in VSCALE_OPS for op in ops),
            any(map(lacks_strides, shaped)),
            tuple(_factors(ops, expressions)),
            _affine_arguments(ops, arguments),
            _apart(ops, arguments),
            _alone(function),
        )

    def has(self, *prefixes: str) -> bool:
        return any(name.startswith(prefixes) for name in self.ops)


def telling_attributes(op: ir.Operation) -> Iterator[ir.Attribute]:
    """Those that may hold a number of the program or a symbol, and that upstream's bindings can wrap."""
    attributes = op.attributes
    types = [result.type for result in op.results]
    types += [ir.TypeAttr(attributes["type"]).value] if op.name == "memref.global" else []
    is_readable = all(
        isinstance(type.element_type, ir.IntegerType | ir.IndexType | ir.FloatType)
        for type in types
        if isinstance(type, ir.ShapedType)
    )
    for name in attributes:
        if name not in _LAYOUT_ATTRIBUTES and (
            is_readable or name not in ("value", "values", "initial_value")
        ):
            yield attributes[name]


def _numbers_in(attribute: Any) -> Iterator[float]:
    if isinstance(attribute, ir.FloatAttr):
        yield attribute.value
    elif isinstance(attribute, ir.IntegerAttr):
        if not isinstance(attribute.type, ir.IntegerType) or attribute.type.width <= 64:
            yield attribute.value
    elif isinstance(attribute, ir.DenseI64ArrayAttr | ir.DenseI32ArrayAttr):
        numbers = list(attribute)[:_MOST_FROM_ONE_ATTRIBUTE]
        yield from (number for number in numbers if number != ir.ShapedType.get_dynamic_size())
    elif isinstance(attribute, ir.DenseElementsAttr):
        with suppress(UsageError):
            first = to_numpy(attribute).flat[:_MOST_FROM_ONE_ATTRIBUTE]
            if first.dtype.kind != "c":
                yield from map(int if first.dtype.kind in "biu" else float, first)


def _affine_parts(attribute: Any) -> Iterator[ir.AffineExpr]:
    pending: list[Any] = []
    if isinstance(attribute, ir.AffineMapAttr):
        pending = list(attribute.value.results)
    elif isinstance(attribute, ir.IntegerSetAttr):
        # Upstream has no way from the attribute to its set.
        constraints = str(attribute).removeprefix("affine_set<").replace(" : ", " -> ", 1)
        text = constraints.replace(" >= 0", "").replace(" == 0", "")
        pending = list(
            ir.AffineMapAttr(ir.Attribute.parse(f"affine_map<{text}", attribute.context)).value.results
        )
    while pending:
        yield (part := pending.pop())
        if isinstance(part, ir.AffineBinaryExpr):
            pending += [part.lhs, part.rhs]


def _factors(ops: Sequence[Any], expressions: Sequence[Any]) -> Iterator[int]:
    for part in expressions:
        if isinstance(part, ir.AffineMulExpr) and isinstance(part.rhs, ir.AffineConstantExpr):
            yield abs(part.rhs.value)
    for op in ops:
        if op.name == "affine.linearize_index":
            yield math.prod(size for size in op.attributes["static_basis"] if size > 0)


def _affine_arguments(ops: Sequence[ir.Operation], arguments: Sequence[Value]) -> frozenset[int]:
    pending = [value for op in ops if op.name.startswith("affine.") for value in op.operands]
    found, seen = set(), set()
    while pending:
        if (value := pending.pop()) in seen or not isinstance(value.type, ir.IndexType | ir.IntegerType):
            continue
        seen.add(value)
        owner: Any = value.owner.owner if isinstance(value.owner, ir.Block) else value.owner
        if value in arguments:
            found.add(arguments.index(value))
        elif owner.operation.name.startswith(_FROM_OPERANDS) and not owner.operation.name.endswith("load"):
            pending += owner.operands
        else:
            return frozenset(range(len(arguments)))  # It could be any of them.
    return frozenset(found)


def _is_free(op: ir.Operation) -> bool:
    return op.name in ("memref.dealloc", "bufferization.dealloc") or callee_of(op) == "free"


def _is_memref(value: Value) -> bool:
    return isinstance(value.type, ir.MemRefType | ir.UnrankedMemRefType)


def _apart(ops: Sequence[ir.Operation], arguments: Sequence[Value]) -> frozenset[int]:
    """MLIR's affine passes assume that no two memrefs overlap, and other ops that their operands do not."""
    everything = frozenset(range(len(arguments)))
    if any(op.name in _AFFINE_ACCESSES for op in ops):
        return everything
    pending: list[Value] = []
    for op in ops:
        if op.name.startswith(_ASSUME_NO_OVERLAP) and len(buffers := [*filter(_is_memref, op.operands)]) > 1:
            pending += buffers
    found, seen = set(), set()
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        owner: Any = value.owner
        if value in arguments:
            found.add(arguments.index(value))
        elif isinstance(owner, ir.Block) or len(owner.regions):
            return everything  # It could be any of them.
        else:
            pending += filter(_is_memref, owner.operands)
    return frozenset(found)


def _alone(function: ir.Operation) -> frozenset[int]:
    if "arg_attrs" not in function.attributes:
        return frozenset()
    lists: Any = function.attributes["arg_attrs"]
    return frozenset(index for index, each in enumerate(lists) if any(name in each for name in _PROMISES))


def accesses_to_globals(function: ir.Operation) -> tuple[set[str], set[str]]:
    """The globals that a function may read, and those that it may write."""
    read, written = set(), set()
    for op in ops_under(function):
        if op.name in ("memref.get_global", "llvm.mlir.addressof"):
            name = text_of(op, "name" if op.name == "memref.get_global" else "global_name")
            for use in op.results[0].uses:
                user = use.owner.operation.name
                if _STORES.get(user) != use.operand_number:
                    read.add(name)
                if _LOADS.get(user) != use.operand_number:
                    written.add(name)
    return read, written
