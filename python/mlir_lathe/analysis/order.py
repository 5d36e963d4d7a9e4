"""What comes before what: dominance, slices and liveness."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value, captured_by, is_available, users_of
from .liveness import Liveness

_liveness = Liveness("liveness")


def _dominates(a: Any, b: Any, properly: bool, post: bool) -> bool:
    if isinstance(a, ir.Block):
        return _lathe.block_dominates(a, b, post) or (not properly and a == b)
    if post or not isinstance(a, ir.Value):
        return _lathe.op_dominates(a, b, post) or (not properly and a.operation == b.operation)
    value, user = _lathe.as_value(a), _lathe.as_op(b)
    return (not properly and value.owner == user) or is_available(value, user)


def dominates(a: AnyOp | Value | ir.Block, b: AnyOp | ir.Block) -> bool:
    """Whether every path to `b` goes through `a`. They are two ops, a value and an op, or two blocks.

    An op dominates itself and the ops in it.
    """
    return _dominates(a, b, properly=False, post=False)


def properly_dominates(a: AnyOp | Value | ir.Block, b: AnyOp | ir.Block) -> bool:
    """Like `dominates`, where `a` is not `b`. Ask this before you make the op `b` use the value `a`."""
    return _dominates(a, b, properly=True, post=False)


def post_dominates(a: AnyOp | ir.Block, b: AnyOp | ir.Block) -> bool:
    """Whether every path from `b` to an exit goes through `a`. They are two ops or two blocks."""
    return _dominates(a, b, properly=False, post=True)


def properly_post_dominates(a: AnyOp | ir.Block, b: AnyOp | ir.Block) -> bool:
    """Like `post_dominates`, where `a` is not `b`."""
    return _dominates(a, b, properly=True, post=True)


def _sources(part: ir.OpView | Value) -> list[ir.OpView]:
    if not isinstance(part, ir.Value):
        values = captured_by(list(part.operation.regions)) + list(part.operation.operands)
        return [op for value in values for op in _sources(value)]
    owner = part.owner
    if not isinstance(owner, ir.Block):
        return [owner]
    return [] if _lathe.has_trait(owner.owner, "IsolatedFromAbove") else [owner.owner]


def _dependents(part: ir.OpView | Value) -> list[ir.OpView]:
    if isinstance(part, ir.Value):
        return users_of(part)
    inside = [op for region in part.operation.regions for block in region for op in block]
    return inside + [user for result in part.operation.results for user in users_of(result)]


def _slice(
    root: object,
    step: Callable[[ir.OpView | Value], list[ir.OpView]],
    filter: Callable[[ir.OpView], object] | None,
) -> list[ir.OpView]:
    """What steps reach from `root`, in post-order. MLIR's slices recurse, and so overflow the stack."""
    if filter is not None and not callable(filter):
        raise UsageError(f"filter must be a function of an op, not {filter!r}")

    def accepts(op: ir.OpView) -> bool:
        return filter is None or _lathe.call_read_only(op, lambda: bool(filter(op)))

    start = _lathe.as_value(root) if isinstance(root, ir.Value) else _lathe.as_op(root)
    seen: set[object] = {start}
    # An op is on the stack to be entered, and then to be left.
    stack, order = [(op, False) for op in reversed(step(start))], []
    while stack:
        op, entered = stack.pop()
        if entered:
            order.append(op)
        elif op not in seen:
            seen.add(op)
            if accepts(op):
                stack += [(op, True), *((each, False) for each in reversed(step(op)))]
    return order


def backward_slice(
    root: AnyOp | Value, *, filter: Callable[[ir.OpView], object] | None = None
) -> list[ir.OpView]:
    """The ops that `root` depends on through values, without itself, with definitions before their uses.

    An op depends on what its regions use, too. The slice stops at each op that `filter` rejects.
    """
    return _slice(root, _sources, filter)


def forward_slice(
    root: AnyOp | Value, *, filter: Callable[[ir.OpView], object] | None = None
) -> list[ir.OpView]:
    """The ops that use `root` or are in it, and so on from those, with definitions before their uses.

    The slice stops at each op that `filter` rejects, and at terminators.
    """
    return _slice(root, _dependents, filter)[::-1]


def live_in(block: ir.Block) -> list[Value]:
    """The values from outside `block` that it, or a block that it leads to, uses."""
    return _liveness.ask(_liveness.live_at, _lathe.as_block(block), False)


def live_out(block: ir.Block) -> list[Value]:
    """The values that the blocks after `block` in its region use."""
    return _liveness.ask(_liveness.live_at, _lathe.as_block(block), True)


def is_dead_after(value: Value, op: AnyOp) -> bool:
    """Whether nothing uses `value` once `op` has run, not even in the next iteration of a loop."""
    return _liveness.ask(_liveness.is_dead_after, _lathe.as_value(value), _lathe.as_op(op))
