"""Where the ops that a step has placed should have gone, for their uses to be dominated."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import TypeAlias

from mlir import ir

from .. import _lathe
from ..analysis.ops import effects, is_speculatable, may_alias
from ..analysis.order import dominates, properly_dominates
from ..events.records import Op
from ..findings.wording import Placement
from ..report.actions import sketch
from ..support.walking import Value, ops_under

Heir: TypeAlias = tuple[Op, ir.Operation]
"""An op that the step replaced, and the op that now stands where it stood."""


def producer_of(value: Value) -> ir.Operation | None:
    return None if isinstance(value.owner, ir.Block) else value.owner.operation


def owner_of(value: Value) -> ir.Operation:
    """The op that defines `value`, or else the op around its block."""
    owner = value.owner
    return (owner.owner if isinstance(owner, ir.Block) else owner).operation


def _outwards(op: ir.Operation | None) -> Iterator[ir.Operation]:
    while op is not None:
        yield op
        op = op.parent if op.attached else None


def _ops_of(block: ir.Block) -> list[ir.Operation]:
    return [view.operation for view in block]


def _may_clash(first: ir.Operation, second: ir.Operation) -> bool:
    """Whether the order of two ops may matter. Unknown effects may be any."""
    these, those = effects(first), effects(second)
    if these == [] or those == []:
        return False
    if these is None or those is None:
        return True
    return any(
        "allocate" not in (a.kind, b.kind)
        and (a.kind, b.kind) != ("read", "read")
        and (a.value is None or b.value is None or may_alias(a.value, b.value))
        for a in these
        for b in those
    )


def _border(member: ir.Operation, goal: ir.Operation) -> ir.Operation:
    """The op that decides whether, or how often, the block of one of the two runs."""
    source, target = member.block, goal.block
    if source.region == target.region:
        return _ops_of(source)[-1]
    is_outside = any(op.attached and op.block.region == source.region for op in [*_outwards(goal)][:-1])
    return (target if is_outside else source).owner.operation


class _Group:
    """Placed ops that depend on each other, and so have to move together."""

    def __init__(self, seeds: list[ir.Operation], placed: Container[int]) -> None:
        self.members: list[ir.Operation] = []
        self.inputs: list[Value] = []
        self.users: list[ir.Operation] = []
        self.conflict: tuple[Op, Op] | None = None
        """The last that stood in the way: a member, and an op that it may not pass."""
        self._placed = placed
        self._joined: set[ir.Operation] = set()
        for seed in seeds:
            self._join(seed)
        for member in self.members:
            operands = (operand for op in ops_under(member) for operand in op.operands)
            self.inputs += [operand for operand in operands if not self._join(owner_of(operand))]
            users = (use.owner.operation for result in member.results for use in result.uses)
            self.users += [user for user in users if not self._join(user)]

    def _join(self, op: ir.Operation) -> bool:
        around = [each for each in _outwards(op) if _lathe.address_of(each) in self._placed]
        if around and around[-1] not in self._joined:
            self._joined.add(around[-1])
            self.members.append(around[-1])
        return bool(around)

    def has_inputs_at(self, goal: ir.Operation) -> bool:
        return all(properly_dominates(value, goal) for value in self.inputs)

    def unreached_from(self, goal: ir.Operation) -> ir.Operation | None:
        return next((user for user in self.users if not dominates(goal, user)), None)

    def fits_before(self, goal: ir.Operation) -> bool:
        if not self.has_inputs_at(goal) or self.unreached_from(goal) is not None:
            return False
        for member in self.members:
            if (obstacle := self._obstacle(member, goal)) is not None:
                self.conflict = sketch(member), sketch(obstacle)
                return False
        return True

    def _obstacle(self, member: ir.Operation, goal: ir.Operation) -> ir.Operation | None:
        if member.block != goal.block:
            # An op that may trap must not run where it did not.
            is_safe = is_speculatable(member) or dominates(member.block, goal.block)
            return None if is_safe and effects(member) == [] else _border(member, goal)
        if effects(member) == []:
            return None
        ops = _ops_of(member.block)
        start, end = sorted((ops.index(member), ops.index(goal)))
        return next((op for op in ops[start:end] if op not in self._joined and _may_clash(member, op)), None)


def _just_after(value: Value) -> ir.Operation | None:
    owner = value.owner
    ops = _ops_of(owner if isinstance(owner, ir.Block) else owner.operation.block)
    position = 0 if isinstance(owner, ir.Block) else ops.index(owner.operation) + 1
    return ops[position] if position < len(ops) else None


def find_placement(user: ir.Operation, value: Value, placed: Container[int], heir: Heir | None) -> Placement:
    """`value` does not dominate `user`. `placed` has the addresses of the ops that the step made or moved."""
    if producer_of(value) == user:
        return Placement("itself")
    group = _Group([user, owner_of(value)], placed)
    if not group.members:
        return Placement("unknown")

    too_early = value in group.inputs
    if heir and group.fits_before(heir[1]):
        return Placement("after" if too_early else "before", (heir[0],), is_replaced=True)
    for outsider in () if too_early else group.users:
        if group.fits_before(outsider):
            return Placement("before", (sketch(outsider),))

    # The earliest point with all inputs is right after one of them. If that is too late for some user, so is
    # every other.
    for last in dict.fromkeys(group.inputs):
        goal = _just_after(last)
        if goal is None or not group.has_inputs_at(goal):
            continue
        if (late := group.unreached_from(goal)) is not None:
            return Placement("nowhere", (sketch(owner_of(last)), sketch(late)))
        if group.fits_before(goal):
            return Placement("at-start" if producer_of(last) is None else "after", (sketch(owner_of(last)),))
    # Without inputs the start of a region that holds all users will do.
    if group.users and not group.inputs:
        for parent in [*_outwards(group.users[0])][1:]:
            entries = (_ops_of(region.blocks[0]) for region in parent.regions if len(region.blocks))
            if any(ops and group.fits_before(ops[0]) for ops in entries):
                return Placement("at-start", (sketch(parent),))
    if group.conflict:
        return Placement("conflict", group.conflict)
    return Placement("nowhere", (sketch(owner_of(value)), sketch(user)))
