"""Which values are still needed, one value at a time. MLIR's own liveness cannot follow a change.

A change only ever extends the range of a value. A question makes sure that a use is still there, and takes
back what it finds to be too much.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value, block_of, describe, nested_ops, users_of, with_ancestors
from .following import Changes, Follower, Key, check_analyzable, scope_around, stray_use


@dataclass(slots=True)
class _Range:
    position: int
    """Values are listed in the order of the text, and then of their making."""
    blocks: set[Key] = field(default_factory=set)
    """All blocks at whose start the value is live, and some where it has been."""


def _levels(op: AnyOp, region: ir.Region | None) -> Iterator[tuple[ir.Operation, ir.Block]]:
    """`op` and the ops around it with their blocks, up to the one in `region`."""
    for level in with_ancestors(op):
        if (block := block_of(level)) is not None:
            yield level, block
            if block.region == region:
                return


def _block_in(region: ir.Region, op: AnyOp) -> ir.Block | None:
    """The block of `region` that `op` is in, however deep."""
    return next((block for _, block in _levels(op, region) if block.region == region), None)


def _values_under(scope: AnyOp) -> Iterator[Value]:
    """In the order of the text."""
    entered = set[ir.Block]()
    for op in nested_ops(scope.operation):
        if op.block not in entered:
            entered.add(op.block)
            yield from op.block.arguments
        yield from op.results


def _runs_later(user: AnyOp, levels: Sequence[tuple[ir.Operation, ir.Block]]) -> bool:
    """Whether `user` may run after the first of `levels`, without a branch from one of their blocks."""
    around = {block: level for level, block in _levels(user, levels[-1][1].region)}
    for depth, (level, block) in enumerate(levels):
        beside = around.get(block)
        if beside is not None and beside != level and _lathe.op_dominates(level, beside, False):
            return True
        if depth + 1 < len(levels):
            parent, outer = levels[depth + 1]
            if around.get(outer) == parent != user.operation and _lathe.may_run_later(user, level):
                return True
    return False


class Liveness(Follower):
    minds_moves = True

    def reset(self) -> None:
        self._ranges: dict[Key, _Range] = {}
        # The other way round. Only the ranges know which of these still hold.
        self._candidates: defaultdict[Key, set[Key]] = defaultdict(set)
        # For a value, the user that last showed it to be live, and is likely to again.
        self._witnesses: dict[Key, Key] = {}
        # The scopes that have a range for each of their values.
        self._indexed: set[Key] = set()
        self._positions = itertools.count()

    def update(self, changes: Changes) -> None:
        if not self._ranges and not self._indexed:
            return
        for block in changes.blocks:
            for argument in block.arguments:
                self._trace(argument)
        for op in changes.placed:
            for result in op.operation.results:
                self._trace(result)
        for op in changes.placed + changes.modified:
            for operand in op.operation.operands:
                self._note_use(operand, op)
            for successor in op.operation.successors:
                for value in self._maybe_live_in(successor):
                    self._extend(value, block_of(op))

    def _range_of(self, value: Value) -> _Range:
        return self._ranges.get(self.log.key(value)) or self._trace(value)

    def _trace(self, value: Value) -> _Range:
        """Makes the range of `value` from its uses."""
        made = self._ranges.setdefault(self.log.key(value), _Range(next(self._positions)))
        made.blocks.clear()
        for user in users_of(value):
            self._note_use(value, user)
        return made

    def _note_use(self, value: Value, user: AnyOp) -> None:
        home = block_of(value)
        for _, block in _levels(user, None if home is None else home.region):
            self._extend(value, block)

    def _extend(self, value: Value, block: ir.Block | None) -> None:
        """Makes `value` live at the start of `block`, and on the ways there."""
        home, live, pending = block_of(value), self._range_of(value).blocks, [block]
        while pending:
            block = pending.pop()
            if block is not None and block != home and (key := self.log.key(block)) not in live:
                live.add(key)
                self._candidates[key].add(self.log.key(value))
                pending += map(block_of, _lathe.branches_to(block))

    def _maybe_live_in(self, block: ir.Block) -> list[Value]:
        here = self.log.key(block)
        found = {
            key: self.log.find(key) for key in self._candidates[here] if here in self._ranges[key].blocks
        }
        self._candidates[here] = {key for key, value in found.items() if value is not None}
        return [value for value in found.values() if value is not None]

    def _witness_of(self, value: Value) -> ir.OpView | None:
        key = self._witnesses.get(self.log.key(value))
        user: ir.OpView | None = None if key is None else self.log.find(key)
        return user if user is not None and value in list(user.operation.operands) else None

    def _is_live_in(self, value: Value, starts: Sequence[ir.Block]) -> bool:
        """Whether `value` is live at the start of one of some blocks of one region."""
        if not starts:
            return False
        live, home, region = self._range_of(value).blocks, block_of(value), starts[0].region
        reached = [block for block in dict.fromkeys(starts) if self.log.key(block) in live]
        if not reached:
            return False
        distances: dict[ir.Block | None, int] = {block: place for place, block in enumerate(reached)}
        witness = self._witness_of(value)
        known = None if witness is None else _block_in(region, witness)
        for block in reached:
            if known not in (None, home) and (block == known or _lathe.block_dominates(block, known, False)):
                return True
            for successor in block.successors:
                if successor not in distances and self.log.key(successor) in live:
                    distances[successor] = len(reached)
                    reached.append(successor)

        # The farthest use will answer the most questions.
        farthest = -1
        for use in value.uses:
            if (distance := distances.get(_block_in(region, use.owner), -1)) > farthest:
                farthest = distance
                self._witnesses[self.log.key(value)] = self.log.key(use.owner)
                if farthest == len(reached) - 1:
                    break
        if farthest < 0:
            live.difference_update(map(self.log.key, reached))
        return farthest >= 0

    def _watch(self, scope: ir.OpView) -> None:
        if self.log.watch(scope):
            check_analyzable(scope)

    def live_at(self, block: ir.Block, at_end: bool) -> list[Value]:
        scope = _lathe.scope_of(block.region.owner, False)
        self._watch(scope)
        if self.log.key(scope) not in self._indexed:
            self._indexed.add(self.log.key(scope))
            for value in _values_under(scope):
                self._range_of(value).position = next(self._positions)
        live = {
            value: self._range_of(value).position
            for start in (block.successors if at_end else [block])
            for value in self._maybe_live_in(start)
            if self._is_live_in(value, [start])
        }
        return sorted(live, key=live.__getitem__)

    def is_dead_after(self, value: Value, op: AnyOp) -> bool:
        """Unlike MLIR's, this looks beyond the region of `op`."""
        self._watch(scope_around(value, whole=False))
        home = block_of(value)
        if home is None or _block_in(home.region, op) is None:
            raise UsageError(f"{describe(op)} is outside the region of the value")
        levels = list(_levels(op, home.region))
        if (witness := self._witness_of(value)) is not None and _runs_later(witness, levels):
            return False
        if any(self._is_live_in(value, list(block.successors)) for _, block in levels):
            return False
        for use in value.uses:
            if _block_in(home.region, use.owner) is None:
                raise stray_use(use.owner, home.owner)
            if _runs_later(use.owner, levels):
                self._witnesses[self.log.key(value)] = self.log.key(use.owner)
                return False
        return True
