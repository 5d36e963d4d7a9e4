"""Small queries on IR that lowering and instrumenting share."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from mlir import ir

from .. import _lathe

Value: TypeAlias = "ir.Value[Any]"
MLIRError: Any = ir.MLIRError  # type: ignore[attr-defined]  # Upstream's stubs lack it.


def ops_under(root: ir.Operation) -> list[ir.Operation]:
    """`root` and the ops in it, in the order that they print. It makes no views, which import dialects."""
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return ir.WalkResult.ADVANCE

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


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
    """The first diagnostic of an `MLIRError`, on one line."""
    for diagnostic in error.error_diagnostics:
        where = _lathe.describe_location(diagnostic.location)
        return " ".join([*diagnostic.message.split(), *([f"at {where}"] if where else [])])
    return " ".join(str(error).split())
