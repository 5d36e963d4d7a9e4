"""Assertions for the undefined behaviour that is lost on the way to the `llvm` dialect.

An index that leaves its row, for one, may still be inside the buffer.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from mlir import ir
from mlir.dialects import arith, memref, scf

from ..execute.assertions import (
    LARGEST_SIZE,
    Predicate,
    extent_of,
    guard_loops,
    index_constant,
    problem_of,
    require,
    require_equal,
)
from ..execute.building import compare, compute, constant, is_named, select
from ..execute.lowering import run_passes
from ..execute.memrefs import mixed
from ..execute.vectors import VECTOR_ACCESSES
from ..support.walking import Value, ops_under, text_of
from .emitter import Emitter, Site
from .vector_guards import guard_access

_DISAGREE = "the sizes of its operands and its result do not agree"
_GUARDED = "lathe.guarded"
"""Names the location of an op whose guard takes the place of the assertions that MLIR generates."""
_RESHAPING = (
    "tensor.reshape",
    "memref.reshape",
    "tensor.pad",
    "tensor.concat",
    "tensor.expand_shape",
    "memref.expand_shape",
)


def guard_source(module: ir.Operation, is_original: bool) -> None:
    """Guards the ops that the first steps of the lowering take apart."""
    for op in ops_under(module):
        if op.name in _RESHAPING:
            with ir.InsertionPoint(op), op.location:
                _guard_shape(op, is_original)
        elif op.name in ("linalg.pack", "linalg.unpack"):
            with ir.InsertionPoint(op), op.location:
                _guard_packing(op)


def guard_buffers(module: ir.Operation, sites: list[Site], is_original: bool, one_by_one: bool) -> None:
    """Guards a module that has no tensors, and turns each assertion into a call of the monitor.

    With `one_by_one`, each of the conditions that an assertion joins has a call of its own.
    """
    ops = ops_under(module)
    for op in ops:
        if op.name.startswith(("scf.for", "scf.parallel", "memref.")):
            with ir.InsertionPoint(op), op.location:
                _guard(op.opview, is_original)
        elif op.name in VECTOR_ACCESSES:
            guard_access(op, is_original)
        elif op.name.startswith("linalg.") and len(op.regions):
            with ir.InsertionPoint(op), op.location:
                guard_loops(op)
    if any(op.name.startswith(("memref.", "linalg.")) for op in ops):
        run_passes(module, "generate-runtime-verification{verbose-level=0}")
    for op in ops_under(module):
        if op.name == "cf.assert" and is_named(op, _GUARDED):
            op.erase()
        elif op.name == "cf.assert":
            emit = Emitter(op.block, sites)
            emit.move_before(op)
            for condition in _conjuncts(op.operands[0]) if one_by_one else [op.operands[0]]:
                emit.call("require", condition, emit.site(problem_of(text_of(op, "msg"))))
            op.erase()


def _conjuncts(condition: Value) -> list[Value]:
    owner = condition.owner
    if isinstance(owner, ir.Block) or owner.name != "arith.andi":
        return [condition]
    return [part for operand in owner.operands for part in _conjuncts(operand)]


def _guard(op: ir.OpView, is_original: bool) -> None:
    if isinstance(op, scf.ForOp):
        _guard_for(op)
    elif isinstance(op, scf.ParallelOp) and not is_original:
        # Merging two loops takes the step of the inner one out of the outer one, which may have no round.
        bounds = zip(op.lowerBound, op.upperBound, strict=True)
        has_rounds = reduce(arith.andi, (arith.cmpi(Predicate.slt, *each) for each in bounds))
        for step in op.step:
            require(
                Predicate.sgt, arith.select(has_rounds, step, index_constant(1)), 0, "a step is not positive"
            )
    elif isinstance(op, scf.ParallelOp | scf.ForallOp):
        for step in op.step if isinstance(op, scf.ParallelOp) else op.dynamicStep:
            require(Predicate.sgt, step, 0, "a step is not positive")
    for size in _sizes(op):
        require(Predicate.ule, size, LARGEST_SIZE, "a size is negative or too large")
    if isinstance(op, memref.SubViewOp):
        _guard_subview(op, is_original)
    if is_original and isinstance(op, memref.AllocOp | memref.AllocaOp) and len(op.dynamicSizes):
        _guard_volume(mixed(op.memref.type.shape, op.dynamicSizes))


def _guard_volume(sizes: Sequence[Value]) -> None:
    """A product of large sizes may wrap to a small one. An input with such sizes does not count."""
    room = index_constant(LARGEST_SIZE)
    for size in sizes:
        require(Predicate.ule, size, room, "a size is negative or too large")
        room = arith.divui(room, arith.maxui(size, index_constant(1)))


def _guard_for(op: Any) -> None:
    unsigned, type = "unsignedCmp" in op.attributes, op.step.type
    require(Predicate.ugt if unsigned else Predicate.sgt, op.step, 0, "a step is not positive")
    # MLIR counts the rounds as if it did not wrap, and its lowering goes round again. An index would not end.
    if isinstance(type, ir.IntegerType):
        last = arith.subi(constant(type, -1 if unsigned else (1 << type.width - 1) - 1), op.step)
        with ir.InsertionPoint.at_block_begin(op.body):
            within = Predicate.ule if unsigned else Predicate.sle
            require(within, op.induction_variable, last, "the induction variable overflows")


def _guard_subview(op: Any, is_original: bool) -> None:
    """MLIR's own check has a branch, which hides the numbers that sizes are fitted by.

    It also wants an empty view to start within its source. Tiling makes such views beyond the end, and they
    touch nothing, so a rewrite is not held to that.
    """
    parts = (op.static_offsets, op.offsets), (op.static_sizes, op.sizes), (op.static_strides, op.strides)
    offsets, sizes, strides = (mixed(*each) for each in parts)
    are_empty = [compare("eq", size, 0) for size in sizes]
    for axis, (offset, size, stride) in enumerate(zip(offsets, sizes, strides, strict=True)):
        last = arith.addi(offset, arith.muli(compute("arith.subi", size, 1), stride))
        last, end = select(are_empty[axis], offset, last), extent_of(op.source, axis)
        if is_original:
            end = select(are_empty[axis], compute("arith.addi", end, 1), end)
        else:
            end = select(reduce(arith.ori, are_empty), index_constant(2 * LARGEST_SIZE), end)
        for place in last, offset:
            require(Predicate.ult, place, end, f"a subview is out of bounds in dimension {axis}")
    op.operation.location = ir.Location.name(_GUARDED, op.location)


def _sizes(op: ir.OpView) -> Sequence[Value]:
    if isinstance(op, memref.AllocOp | memref.AllocaOp):
        return list(op.dynamicSizes)
    return (
        list(op.sizes) if isinstance(op, memref.SubViewOp | memref.ReinterpretCastOp | memref.ViewOp) else []
    )


def _guard_packing(op: Any) -> None:
    """The packed side has as many tiles as the other needs, and without a padding value they are all full."""
    view, is_pack = op.opview, op.name == "linalg.pack"
    plain, packed = (view.source, view.dest) if is_pack else (view.dest, view.source)
    rank, tiles = plain.type.rank, mixed(view.static_inner_tiles, view.inner_tiles)
    order = list(view.outer_dims_perm or ()) or list(range(rank))
    tile_of = dict(zip(view.inner_dims_pos, tiles, strict=True))
    for index, tile in enumerate(tiles):
        require(Predicate.eq, extent_of(packed, rank + index), tile, "a tile has another size")
    for outer, axis in enumerate(order):
        size, tile = extent_of(plain, axis), tile_of.get(axis, index_constant(1))
        require(Predicate.eq, extent_of(packed, outer), arith.ceildivui(size, tile), "the tiles do not fit")
        if is_pack and view.padding_value is None:
            require(Predicate.eq, arith.remui(size, tile), 0, "a tile is not full")


def _guard_shape(op: Any, is_original: bool) -> None:
    view, source, result = op.opview, op.operands[0], op.results[0].type
    if op.name == "tensor.concat":
        for axis in range(result.rank):
            if axis != view.dim.value:
                require_equal([(operand, axis) for operand in op.operands])
            if not result.is_dynamic_dim(axis):
                sizes = [extent_of(operand, axis) for operand in op.operands]
                total = reduce(arith.addi, sizes) if axis == view.dim.value else sizes[0]
                require(Predicate.eq, total, result.shape[axis], _DISAGREE)
        return
    if op.name in ("tensor.reshape", "memref.reshape"):
        if source.type.has_rank and result.has_rank:
            _guard_reshape(op, is_original)
        return
    if op.name == "tensor.pad":
        low, high = mixed(view.static_low, view.low), mixed(view.static_high, view.high)
        parts = [[extent_of(source, axis), low[axis], high[axis]] for axis in range(result.rank)]
        wholes = [None if result.is_dynamic_dim(axis) else size for axis, size in enumerate(result.shape)]
    else:
        sizes = mixed(view.static_output_shape, view.output_shape)
        parts = [[sizes[axis.value] for axis in group] for group in view.reassociation]
        wholes = [extent_of(source, axis) for axis in range(len(parts))]
        if is_original:
            _guard_volume(sizes)
    for each, whole in zip(parts, wholes, strict=True):
        for part in each:
            require(Predicate.ule, part, LARGEST_SIZE, "a size is negative or too large")
        if whole is not None:
            total = reduce(arith.addi if op.name == "tensor.pad" else arith.muli, each)
            require(Predicate.eq, total, whole, _DISAGREE)


def _guard_reshape(op: Any, is_original: bool) -> None:
    (source, shape), result, sizes = op.operands, op.results[0].type, []
    read = "tensor.extract" if op.name == "tensor.reshape" else "memref.load"
    for axis in range(result.rank):
        size = ir.Operation.create(read, [shape.type.element_type], [shape, index_constant(axis)]).results[0]
        size = size if isinstance(size.type, ir.IndexType) else arith.index_cast(ir.IndexType.get(), size)
        require(Predicate.ule, size, LARGEST_SIZE, "a size is negative or too large")
        if not result.is_dynamic_dim(axis):
            require(Predicate.eq, size, result.shape[axis], _DISAGREE)
        sizes.append(size)
    if is_original:
        _guard_volume(sizes)
    had = [extent_of(source, axis) for axis in range(source.type.rank)]
    before, after = (reduce(arith.muli, each, index_constant(1)) for each in (had, sizes))
    require(Predicate.eq, before, after, _DISAGREE)
