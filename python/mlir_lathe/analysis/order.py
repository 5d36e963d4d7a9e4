"""What comes before what: dominance, slices and liveness."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value

_FORWARD, _BACKWARD = _lathe.Direction.FORWARD, _lathe.Direction.BACKWARD


def dominates(a: AnyOp | Value | ir.Block, b: AnyOp | ir.Block) -> bool:
    """Whether every path to `b` goes through `a`. They are two ops, a value and an op, or two blocks.

    An op dominates itself and the ops in it.
    """
    return _lathe.dominates(a, b, False, _FORWARD)


def properly_dominates(a: AnyOp | Value | ir.Block, b: AnyOp | ir.Block) -> bool:
    """Like `dominates`, where `a` is not `b`. Ask this before you make the op `b` use the value `a`."""
    return _lathe.dominates(a, b, True, _FORWARD)


def post_dominates(a: AnyOp | ir.Block, b: AnyOp | ir.Block) -> bool:
    """Whether every path from `b` to an exit goes through `a`. They are two ops or two blocks."""
    return _lathe.dominates(a, b, False, _BACKWARD)


def properly_post_dominates(a: AnyOp | ir.Block, b: AnyOp | ir.Block) -> bool:
    """Like `post_dominates`, where `a` is not `b`."""
    return _lathe.dominates(a, b, True, _BACKWARD)


def _slice(
    root: object, direction: _lathe.Direction, filter: Callable[[ir.OpView], object] | None
) -> list[ir.OpView]:
    if filter is not None and not callable(filter):
        raise UsageError(f"filter must be a function of an op, not {filter!r}")
    return _lathe.slice(root, direction, filter)


def backward_slice(
    root: AnyOp | Value, *, filter: Callable[[ir.OpView], object] | None = None
) -> list[ir.OpView]:
    """The ops that `root` depends on through values, without itself, with definitions before their uses.

    An op depends on what its regions use, too. The slice stops at each op that `filter` rejects.
    """
    return _slice(root, _BACKWARD, filter)


def forward_slice(
    root: AnyOp | Value, *, filter: Callable[[ir.OpView], object] | None = None
) -> list[ir.OpView]:
    """The ops that use `root` or are in it, and so on from those, with definitions before their uses.

    The slice stops at each op that `filter` rejects, and at terminators.
    """
    return _slice(root, _FORWARD, filter)


def live_in(block: ir.Block) -> list[Value]:
    """The values from outside `block` that it, or a block that it leads to, uses."""
    return _lathe.live_at(block, False)


def live_out(block: ir.Block) -> list[Value]:
    """The values that the blocks after `block` in its region use."""
    return _lathe.live_at(block, True)


def is_dead_after(value: Value, op: AnyOp) -> bool:
    """Whether nothing uses `value` once `op` has run, not even in the next iteration of a loop."""
    return _lathe.is_dead_after(value, op)
