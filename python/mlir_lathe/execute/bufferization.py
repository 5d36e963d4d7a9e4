"""Runs MLIR's bufferization, and goes around its faults."""

from __future__ import annotations

from typing import Any

from mlir import ir

from ..analysis.ops import constant_value
from ..support.walking import Value, has_body, ops_under, symbols_of, text_of
from .building import TEMPORARY, attributes_of, make, replace
from .fences import fence, remove_fences

_OWN = "lathe.own"
_TENSOR = ir.RankedTensorType | ir.UnrankedTensorType

BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"
    " allow-return-allocs-from-loops}"
)


def replace_tensor_bitcasts(module: ir.Operation) -> None:
    """`tensor.bitcast` cannot be bufferized, but its twin in `arith` can, if neither type has a sign."""
    for op in ops_under(module):
        if op.name != "tensor.bitcast":
            continue
        types: list[Any] = [op.operands[0].type, op.results[0].type]
        if (
            all(type.has_rank and getattr(type.element_type, "is_signless", True) for type in types)
            and types[0].shape == types[1].shape
        ):
            with ir.InsertionPoint(op), op.location:
                cast = make("arith.bitcast", types[1], op.operands[0])
            replace(op, cast)


def replace_whole_selects(module: ir.Operation) -> None:
    """One bit may choose between tensors of different sizes, where MLIR would loop over the first."""
    for op in ops_under(module):
        if op.name != "arith.select" or isinstance(op.operands[0].type, ir.ShapedType):
            continue
        condition, *choices = op.operands
        type = op.results[0].type
        if isinstance(type, ir.RankedTensorType) and not type.has_static_shape:
            with ir.InsertionPoint(op), op.location:
                branch = ir.Operation.create("scf.if", [type], [condition], regions=2)
                for region, choice in zip(branch.regions, choices, strict=True):
                    with ir.InsertionPoint(region.blocks.append()):
                        make("scf.yield", None, choice)
            replace(op, branch.results[0])


def before_bufferizing(module: ir.Operation) -> None:
    """Keeps it from losing elements: those that an op writes only in part, or that are still to be read."""
    ops = ops_under(module)
    called = {text_of(op, "callee") for op in ops if op.name == "func.call"}
    for op in ops:
        if op.name == "vector.transfer_write" and len(op.results) and not _writes_all(op):
            # It cannot tell that an index behind a fence is zero.
            fence(op, 2, before=op.parent if op.parent and op.parent.name == "vector.mask" else op)
        elif op.name == "linalg.generic" and len(op.results):
            _copy_destinations(op)
        elif op.name == "scf.forall.in_parallel":
            _copy_overwritten_sources(op)
        elif op.name == "func.return" and op.parent and text_of(op.parent, "sym_name") in called:
            _copy_returned_constants(op)
        elif op.name == "memref.alloc":
            op.attributes[_OWN] = ir.UnitAttr.get()
    if any(_may_need_unranked_copy(value, op) for op in ops for value in op.operands):
        mark_printers(module)


def after_bufferizing(module: ir.Operation) -> None:
    """Names its temporaries. Drops the copies of a tile onto itself, which it leaves to the canonicalizer."""
    remove_fences(module)
    ops = ops_under(module)
    for op in reversed(ops):
        if op.name == "scf.for":
            _forward_buffers(op)
        elif op.name == "memref.alloc" and _OWN in op.attributes:
            del op.attributes[_OWN]
        elif op.name == "memref.alloc":
            op.location = ir.Location.name(TEMPORARY, op.location)
    for op in ops:
        if op.name == "memref.copy" and _is_same(*op.operands):
            op.erase()


def _writes_all(op: Any) -> bool:
    """Whether MLIR is right that the write covers its tensor, if it starts at the origin and is as large."""
    rank = op.operands[1].type.rank
    has_mask = len(op.operands) > 2 + rank
    return not rank or (
        not has_mask and op.attributes["permutation_map"].value == ir.AffineMap.get_identity(rank)
    )


def _copy_destinations(op: Any) -> None:
    """Copies each destination that a `linalg.generic` ignores, and may not overwrite whole."""
    arguments, first = list(op.regions[0].blocks[0].arguments), len(op.operands) - len(op.results)
    for at in range(first, len(op.operands)):
        if not op.attributes["indexing_maps"][at].value.is_permutation and not list(arguments[at].uses):
            op.operands[at] = _copy(op.operands[at], before=op)


def _copy_overwritten_sources(terminator: ir.Operation) -> None:
    """The inserts of an `scf.forall` become copies in turn, and one may overwrite the next one's source."""
    written: set[Value] = set()
    for insert in terminator.regions[0].blocks[0]:
        if insert.operation.name == "tensor.parallel_insert_slice":
            source, destination = insert.operands[0], insert.operands[1]
            if written and not written.isdisjoint(_may_share_a_buffer(source, terminator.block)):
                insert.operands[0] = _copy(source, before=terminator)
            written.add(destination)


def _copy_returned_constants(terminator: ir.Operation) -> None:
    """A caller takes each result for its own to overwrite."""
    for at, result in enumerate(terminator.operands):
        sharing = _may_share_a_buffer(result, terminator.block)
        if isinstance(result.type, ir.RankedTensorType) and any(
            constant_value(each) is not None for each in sharing
        ):
            terminator.operands[at] = _copy(result, before=terminator)


def _may_share_a_buffer(tensor: Value, block: ir.Block) -> set[Value]:
    """`tensor`, and those before it in `block` of which it may be a view or an update in place."""
    found, pending = set(), [tensor]
    while pending:
        if (value := pending.pop()) in found or not isinstance(value.type, _TENSOR):
            continue
        found.add(value)
        if isinstance(value.owner, ir.Block) or (op := value.owner.operation).block != block:
            continue
        if op.name.startswith("linalg.") and len(op.regions):
            pending.append(op.operands[len(op.operands) - len(op.results) + list(op.results).index(value)])
        else:
            pending += (operand for inner in ops_under(op) for operand in inner.operands)
    return found


def _copy(tensor: Value, before: ir.Operation) -> Value:
    with ir.InsertionPoint(before), before.location:
        segments = ir.DenseI32ArrayAttr.get([0, 1, 0])
        copy: Value = make("bufferization.alloc_tensor", tensor.type, tensor, operandSegmentSizes=segments)
    return copy


def mark_printers(module: ir.Operation) -> None:
    """Bufferization takes a function without a body to write to its tensors, and cannot copy an unranked one.

    Where it can copy, it is left to: a printer shows the strides, which should be those of `mlir-runner`.
    """
    for name, op in symbols_of(module):
        if name.startswith("printMemref") and not has_body(op) and "arg_attrs" not in op.attributes:
            op.attributes["arg_attrs"] = ir.Attribute.parse('[{bufferization.access = "read"}]')


def _may_need_unranked_copy(value: Any, user: ir.Operation) -> bool:
    """Whether it is an unranked tensor that may be read again, by another op or in a loop."""
    return isinstance(value.type, ir.UnrankedTensorType) and (
        len(list(value.uses)) > 1 or isinstance(value.owner, ir.Block) or value.owner.parent != user.parent
    )


def _forward_buffers(loop: ir.Operation) -> None:
    """Uses a buffer itself where a loop only hands it from one round to the next."""
    body = loop.regions[0].blocks[0]
    yielded = body.operations[len(body.operations) - 1].operands
    carried = zip(list(loop.operands)[3:], list(body.arguments)[1:], list(yielded), loop.results, strict=True)
    for initial, argument, following, result in carried:
        if isinstance(initial.type, ir.MemRefType) and _without_casts(following) == argument:
            argument.replace_all_uses_with(initial)
            result.replace_all_uses_with(initial)


def _without_casts(value: Any) -> Any:
    while not isinstance(value.owner, ir.Block) and value.owner.operation.name == "memref.cast":
        value = value.owner.operands[0]
    return value


def _is_same(first: Value, second: Value) -> bool:
    """Whether two buffers or indices are sure to be equal."""
    one, other = _without_casts(first), _without_casts(second)
    if one == other:
        return True
    if isinstance(one.owner, ir.Block) or isinstance(other.owner, ir.Block):
        return False
    a, b = one.owner.operation, other.owner.operation
    if a.name == b.name == "memref.subview":
        is_alike = attributes_of(a) == attributes_of(b) and one.type.shape == other.type.shape
        return is_alike and all(map(_is_same, a.operands, b.operands))
    number = constant_value(one)
    return number is not None and number == constant_value(other)
