"""Fuses an op into the loops that make its input. MLIR has no transform op for that."""

from __future__ import annotations

from typing import Any

from mlir import ir

from .. import _lathe
from ..analysis.ops import effects
from ..analysis.order import properly_dominates
from ..passes.survival import find_crash
from ..rewrite.rewriter import Rewriter
from ..rewrite.tiling import TilingResult
from ..support.walking import AnyOp
from .apart import Apart, cannot, inputs_of, live_operation
from .driver import TIME_LIMIT
from .slices import known


def _inserts_apart(result: ir.OpResult[Any]) -> bool:
    """Whether `result` is of an `scf.forall` in which the place of its tile depends on each index."""
    loop = result.owner.operation
    if loop.name != "scf.forall":
        return False
    arguments = list(loop.regions[0].blocks[0].arguments)
    rank = len(arguments) - len(loop.results)
    users = (use.owner.operation for use in arguments[rank + result.result_number].uses)
    inserts = [user for user in users if user.name == "tensor.parallel_insert_slice"]
    if len(inserts) != 1:
        return False
    offsets = list(inserts[0].operands)[2:][
        : ir.DenseI32ArrayAttr(inserts[0].attributes["operandSegmentSizes"])[2]
    ]
    scaled = [value for each in offsets if isinstance(each, ir.OpResult) for value in each.owner.operands]
    return set(arguments[:rank]) <= {*offsets, *scaled}


def _nest_behind(result: ir.OpResult[Any]) -> list[ir.Operation] | None:
    """The loops that make `result`, if each of their steps makes another part of it and none is left out."""
    nest: list[ir.Operation] = []
    value: Any = result
    while isinstance(value, ir.OpResult) and value.owner.operation.name == "scf.for":
        nest.append(value.owner.operation)
        value = nest[-1].regions[0].blocks[0].operations[-1].operands[value.result_number]
    if not nest:
        return [result.owner.operation] if _inserts_apart(result) else None
    if not isinstance(value, ir.OpResult) or value.owner.operation.name != "tensor.insert_slice":
        return None
    offsets = list(value.owner.operation.operands)[2:]
    static = list(ir.DenseI64ArrayAttr(value.owner.operation.attributes["static_offsets"]))
    extents = [size for size, at in zip(ir.ShapedType(result.type).shape, static, strict=True) if at < 0]
    for loop in nest:
        index, (start, end, *_) = loop.regions[0].blocks[0].arguments[0], loop.operands
        if index not in offsets[: len(extents)] or known(start) != 0:
            return None
        if (extent := extents[offsets.index(index)]) >= 0 and known(end) != extent:
            return None
    return nest


def _first_user(loop: ir.Operation) -> ir.Operation:
    users = {use.owner.operation for result in loop.results for use in result.uses}
    tops = set()
    for user in users:
        while user.parent is not None and user.block != loop.block:
            user = user.parent
        tops.add(user)
    return next(op.operation for op in loop.block if op.operation in tops)


def fuse_consumer(rewriter: Rewriter, op: AnyOp) -> TilingResult:
    """Computes `op` tile by tile, inside the loops that tiling has made for one of its inputs.

    Those loops are replaced too. The result has the new ones, and the tile of `op`.
    """
    consumer = live_operation(rewriter, op)
    for interface in "TilingInterface", "DestinationStyleOpInterface":
        if not _lathe.has_interface(consumer, interface):
            raise cannot("fuse", consumer, f"it has no {interface}")
    inputs = [value for value in consumer.operands if isinstance(value, ir.OpResult)]
    nest = next((nest for value in inputs if (nest := _nest_behind(value))), None)
    if nest is None or nest[0].block != consumer.block:
        raise cannot("fuse", consumer, "no operand comes from loops in its block that make each tile once")
    if not all(_nest_behind(value) for value in inputs if value.owner.operation == nest[0]):
        raise cannot("fuse", consumer, "the loops do not make each tile of its operands once")
    place = _first_user(nest[0])
    needed = inputs_of([nest[0], consumer])
    if effects(nest[0]) != [] or effects(consumer) != []:
        raise cannot("fuse", consumer, "it or the loop has memory effects")
    if not all(properly_dominates(value, place) for value in needed):
        raise cannot("fuse", consumer, f"'{place.name}' uses the loop before its other operands are there")

    apart = Apart([nest[0], consumer])
    outer, copy = apart.copies
    loops = next(
        nest for value in copy.operands if value in list(outer.results) and (nest := _nest_behind(value))
    )
    if crash := find_crash(copy.context, lambda: _lathe.fuse_consumer(copy, loops), TIME_LIMIT):
        raise cannot("fuse", consumer, crash.assertion or crash.summary)
    made = _lathe.fuse_consumer(copy, loops)
    if isinstance(made, str):
        raise cannot("fuse", consumer, made)
    *new_loops, tile = apart.put_back(rewriter, place, [each.operation for each in made])
    return TilingResult(new_loops, [tile])
