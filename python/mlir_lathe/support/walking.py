"""Small queries and edits that `mlir.ir` lacks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from mlir import ir

from .. import _lathe
from .errors import UsageError

AnyOp: TypeAlias = "ir.OpView | ir.Operation"
Value: TypeAlias = "ir.Value[Any]"


def ops_under(root: ir.Operation) -> list[ir.Operation]:
    """`root` and the ops in it, in the order that they print. It makes no views, which import dialects."""
    return _lathe.ops_under(root)


def nested_ops(root: ir.Operation) -> list[ir.Operation]:
    return ops_under(root)[1:]


def is_live(op: ir.Operation) -> bool:
    """Whether `op` has not been erased."""
    try:
        _lathe.context_of(op)
    except UsageError:
        return False
    return True


def verifies(op: AnyOp | ir.Module) -> bool:
    try:
        return op.operation.verify()
    except ir.MLIRError:
        return False


def why_invalid(op: AnyOp | ir.Module) -> str | None:
    try:
        op.operation.verify()
    except ir.MLIRError as error:
        return first_error(error)
    return None


def top_of(op: ir.Operation) -> ir.Operation:
    while op.attached and op.parent is not None:
        op = op.parent
    return op


def describe(op: AnyOp) -> str:
    return f"'{op.operation.name}'{place_of(op.operation)}"


def parent_of(op: AnyOp) -> ir.Operation | None:
    return op.operation.parent if op.operation.attached else None


def with_ancestors(op: AnyOp) -> Iterator[ir.Operation]:
    around: ir.Operation | None = op.operation
    while around is not None:
        yield around
        around = parent_of(around)


def block_of(part: AnyOp | Value) -> ir.Block | None:
    """The block that holds an op or defines a value."""
    owner = part.owner if isinstance(part, ir.Value) else part
    if isinstance(owner, ir.Block):
        return owner
    return None if parent_of(owner) is None else owner.operation.block


def users_of(value: Value) -> list[ir.OpView]:
    return [use.owner for use in value.uses]


def is_available(value: Value, op: AnyOp) -> bool:
    """Whether `op` may use `value`."""
    owner = value.owner
    if isinstance(owner, ir.Block):
        block = block_of(op)
        return block is not None and (owner == block or _lathe.block_dominates(owner, block, False))
    # An op dominates what is in it, but its results do not.
    encloses = len(owner.operation.regions) > 0 and owner.operation in list(with_ancestors(op))[1:]
    return not encloses and _lathe.op_dominates(owner, op, False)


def captured_by(regions: Sequence[ir.Region]) -> list[Value]:
    """The values that the regions use, and that are defined outside them."""
    blocks = [block for region in regions for block in region]
    ops = [op for block in blocks for view in block for op in ops_under(view.operation)]
    blocks += [block for op in ops for region in op.regions for block in region]
    own = {value for block in blocks for value in block.arguments}
    own.update(value for op in ops for value in op.results)
    return list(dict.fromkeys(value for op in ops for value in op.operands if value not in own))


def symbols_of(module: ir.Operation) -> Iterator[tuple[str, ir.Operation]]:
    for view in module.regions[0].blocks[0]:
        if "sym_name" in view.operation.attributes:
            yield text_of(view.operation, "sym_name"), view.operation


def reachable_from(entry: ir.Block) -> list[ir.Block]:
    """The blocks that control can reach, each after those that dominate it."""
    order, seen = [entry], {entry}
    for block in order:
        for successor in block.successors:
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order


def has_body(op: ir.Operation) -> bool:
    return any(len(region.blocks) for region in op.regions)


def text_of(op: ir.Operation, attribute: str) -> str:
    """The value of a string attribute, or the name in a symbol reference."""
    value: str = op.attributes[attribute].value  # type: ignore[attr-defined]
    return value


def place_of(op: ir.Operation) -> str:
    """As in " at model.mlir:3:8", or nothing."""
    where = _lathe.describe_location(op.location)
    return where and f" at {where}"


def first_error(error: Any) -> str:
    """The first diagnostic of an `MLIRError`, on one line. A Python traceback in it follows as it is."""
    for diagnostic in error.error_diagnostics:
        where = _lathe.describe_location(diagnostic.location)
        message, *traceback = diagnostic.message.partition("\nTraceback (most recent call last):")
        return " ".join([*message.split(), *([f"at {where}"] if where else [])]) + "".join(traceback)
    return " ".join(str(error).split())


def erase_blocks(blocks: Iterable[ir.Block]) -> None:
    """Erases blocks that only refer to one another, by way of an op that owns them."""
    owner = ir.Operation.create("builtin.module", regions=1, ip=False).operation
    for block in blocks:
        block.append_to(owner.regions[0])
    owner.erase()


def checked_module(module: object, caller: str) -> ir.Operation:
    root = module.operation if isinstance(module, ir.Module | ir.Operation | ir.OpView) else None
    if root is None or root.name != "builtin.module":
        found = f"a {type(module).__name__}" if root is None else f"'{root.name}'"
        raise UsageError(f"{caller} takes a 'builtin.module', not {found}")
    try:
        root.verify()
    except ir.MLIRError as error:
        raise UsageError(f"{caller} was given invalid IR: {first_error(error)}") from None
    return root
