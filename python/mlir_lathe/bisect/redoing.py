"""Has MLIR do a part of its work again. Ops are given by their positions in a pre-order walk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from mlir import ir

from .. import _lathe
from ..events.records import Op
from ..support.walking import is_live, ops_under


class Casualty(NamedTuple):
    """An op that is gone or was updated."""

    position: int
    is_gone: bool = False
    is_rewired: bool = False
    """It only lost an operand whose op is gone. That op was replaced, or this one folded in place."""


def replay_folds(copy: ir.Module, casualties: Sequence[Casualty]) -> Iterator[tuple[str, Op]]:
    """Folds are not actions, so any number can hide between two. This makes them again, one for each item.

    `copy` is the IR as it was before. An item is the kind of the step, and its op.
    """
    ops = ops_under(copy.operation)
    # Dead code goes from the users to their operands.
    for may_fold, order in ((True, casualties), (False, casualties[::-1])):
        for position, is_gone, _ in order:
            if not is_live(op := ops[position]):
                continue
            is_dead, sketch = _lathe.is_trivially_dead(op), Op(op.name, op.location)
            if (is_gone if is_dead else may_fold) and _lathe.fold_or_erase(op):
                yield "dead-code" if is_dead else "fold", sketch


def take_out(module: ir.Module, positions: Sequence[int]) -> ExitStack:
    """Takes ops out of their blocks until the result is closed, but for terminators.

    A conversion lists its ops before it tries a pattern, and never minds one that was away just then.
    """
    ops, absence = ops_under(module.operation), ExitStack()
    for op in (ops[position] for position in positions if 0 < position < len(ops)):
        may_terminate = _lathe.has_trait(op, "Terminator") or not op.context.is_registered_operation(op.name)
        if op.attached and not may_terminate:
            absence.callback(_put_back, op, op.block, ir.InsertionPoint.after(op).ref_operation)
            op.detach_from_parent()
    return absence


def _put_back(op: ir.Operation, block: ir.Block, before: ir.Operation | None) -> None:
    point = ir.InsertionPoint(block) if before is None else ir.InsertionPoint(before)
    point.insert(op)
