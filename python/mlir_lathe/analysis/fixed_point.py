"""Keeps the states of a sparse forward analysis through changes.

MLIR's solver finds the fixed point. A change then takes the states away from all that depends on it, and a
question brings back those that it needs. That is exact from op to op. A state that comes by control flow
takes the solver again, which a run affords in proportion to its changes. Until then such a value has its
entry state.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from mlir import ir

from .. import _lathe
from ..support.walking import AnyOp, Value, block_of, nested_ops, parent_of, users_of, verifies
from .following import Changes, Follower, Key, check_analyzable, scope_around
from .symbol_users import name_of

State = TypeVar("State")

# What the solver may be given, in values and ops: any small scope, each scope a few times, and a little more
# for each change.
_ALWAYS_AFFORDED, _FREE_SOLUTIONS, _SIZE_PER_CHANGE = 128, 4, 4


class _Solved(NamedTuple):
    size: int
    disturbances: int


def _names_used_by(op: AnyOp) -> list[bytes]:
    return [_lathe.names_in(reference)[-1] for reference in _lathe.symbols_in(op)]


def _entry_blocks(op: AnyOp) -> list[ir.Block]:
    return [block for region in op.operation.regions if (block := next(iter(region), None)) is not None]


class FixedPoint(Follower, Generic[State]):
    def __init__(self, name: str, interprocedural: bool) -> None:
        super().__init__(name)
        self._interprocedural = interprocedural

    def entry_state(self, value: Value) -> State:
        raise NotImplementedError

    def visit_operation(self, op: ir.OpView, /, *operands: State) -> Sequence[State | None]:
        raise NotImplementedError

    def solve(self, scope: ir.OpView) -> tuple[dict[Key, State | None], dict[Key, bool]]:
        """The state of each value, and whether each block may run."""
        raise NotImplementedError

    def state_of(self, value: Value) -> State | None:
        """None if no state reaches it."""
        return self.ask(self._look_up, _lathe.as_value(value))

    def reset(self) -> None:
        self._states: dict[Key, State | None] = {}
        # The values with an entry state, which no change upstream can make wrong.
        self._given_up: set[Key] = set()
        self._runs: dict[Key, bool] = {}
        # By the name of a function: the blocks that its calls enter, and the results of those calls.
        self._bodies: defaultdict[bytes | None, set[Key]] = defaultdict(set)
        self._results: defaultdict[bytes | None, set[Key]] = defaultdict(set)
        self._solved: dict[Key, _Solved] = {}
        # What `update` has yet to do.
        self._stale: list[Value] = []
        self._entered: list[ir.Block] = []
        # How often control flow has been touched, or a value given up.
        self._disturbances = 0
        self._allowance = 0

    # Taking states away

    def update(self, changes: Changes) -> None:
        ops = changes.placed + changes.modified
        self._allowance += _SIZE_PER_CHANGE * (len(ops) + len(changes.blocks))
        # With fewer ways in, a state holds still but may be too wide.
        self._disturbances += changes.lost_edge
        for block in changes.blocks + [
            block for op in ops for each in op.operation.regions for block in each
        ]:
            # Even an entry state may depend on a type.
            self._given_up.difference_update(map(self.log.key, block.arguments))
            self._enter(block)
        for op in ops:
            self._given_up.difference_update(map(self.log.key, op.operation.results))
            self._touch(op)
            self._touch_callees(op)
            if _lathe.has_trait(op, "CallableOpInterface"):
                self._touch_callers(op)
        self._propagate()

    def _propagate(self) -> None:
        """What has no state already has passed that on, so this ends soon."""
        while self._stale or self._entered:
            if self._entered:
                block = self._entered.pop()
                if not self._runs.pop(self.log.key(block), True):
                    for op in block:
                        self._touch(op)
                continue
            value = self._stale.pop()
            if (key := self.log.key(value)) in self._states and key not in self._given_up:
                del self._states[key]
                for user in users_of(value):
                    self._touch(user)

    def _enter(self, block: ir.Block, keeping: Sequence[Value] = ()) -> None:
        """Control may now come to `block` in another way, or with other values."""
        self._disturbances += 1
        self._stale += (argument for argument in block.arguments if argument not in keeping)
        self._entered.append(block)

    def _touch(self, op: ir.OpView) -> None:
        """Notes all that depends directly on `op` and on the states of its operands."""
        successors = list(op.operation.successors)
        self._stale += op.operation.results
        for block in _entry_blocks(op) + successors:
            self._enter(block)
        if _lathe.has_trait(op, "CallOpInterface"):
            self._touch_callees(op)
        if successors or not _lathe.ends_block(op) or (parent := parent_of(op)) is None:
            return
        if _lathe.has_trait(parent, "CallableOpInterface"):
            self._touch_callers(parent)
            return
        self._stale += parent.results
        if _lathe.has_trait(parent, "RegionBranchOpInterface"):
            for block in _entry_blocks(parent):
                self._enter(block, keeping=_lathe.induction_variables(parent))

    def _touch_callees(self, op: AnyOp) -> None:
        if self._bodies:
            for name in _names_used_by(op):
                self._disturbances += 1
                for key in self._bodies.pop(name, ()):
                    if (block := self.log.find(key)) is not None:
                        self._enter(block)

    def _touch_callers(self, function: AnyOp) -> None:
        results = map(self.log.find, self._results.pop(name_of(function), ()))
        self._stale += (result for result in results if result is not None)

    # Bringing states back

    def _look_up(self, value: Value) -> State | None:
        scope = scope_around(value, self._interprocedural)
        last = self._solved.get(self.log.key(scope))
        if last is not None:
            can_afford = last.size <= max(_ALWAYS_AFFORDED, self._allowance)
            may_give_up = not can_afford and _lathe.is_rewriting()
            if not (can_afford and last.disturbances != self._disturbances) and (
                self.log.key(value) in self._states
                or _lathe.call_read_only(scope, lambda: self._recompute(value, may_give_up))
            ):
                return self._states[self.log.key(value)]
        self._solve_anew(scope)
        return self._states.get(self.log.key(value))

    def _solve_anew(self, scope: ir.OpView) -> None:
        check_analyzable(scope)
        states, runs = self.solve(scope)
        self._states |= states
        self._given_up.difference_update(states)
        self._runs |= runs
        ops = nested_ops(scope.operation)
        if _lathe.has_trait(scope, "SymbolTable"):
            for op in ops:
                self._link(op)
        size = len(states) + len(ops)
        if self.log.watch(scope):
            self._allowance += _FREE_SOLUTIONS * size
        elif size > _ALWAYS_AFFORDED:
            self._allowance -= size
        self._solved[self.log.key(scope)] = _Solved(size, self._disturbances)

    def _link(self, op: ir.Operation) -> None:
        if _lathe.has_trait(op, "CallOpInterface"):
            for name in _names_used_by(op):
                self._results[name].update(map(self.log.key, op.results))
        if _lathe.has_trait(op, "CallableOpInterface"):
            self._bodies[name_of(op)].update(map(self.log.key, _entry_blocks(op)))

    def _recompute(self, wanted: Value, may_give_up: bool) -> bool:
        """Gives `wanted` a state. Returns False if that takes the solver."""
        key_of, states = self.log.key, self._states
        stack, waiting = [wanted], set[Key]()
        while stack:
            value = stack[-1]
            if (block := block_of(value)) is None:
                return False
            if not self._runs.get(key_of(block), True):
                states.setdefault(key_of(value))
            if key_of(value) in states:
                stack.pop()
                continue
            op = value.owner
            if not isinstance(op, ir.Block) and not _joins_paths(op):
                missing = [each for each in op.operation.operands if key_of(each) not in states]
                if not missing:
                    if not self._visit(op):
                        return False
                    continue
                # An op that is reached again before its operands are done is on a cycle.
                if key_of(op) not in waiting:
                    waiting.add(key_of(op))
                    stack += missing
                    continue
            if not may_give_up:
                return False
            states[key_of(value)] = self.entry_state(value)
            self._given_up.add(key_of(value))
            self._disturbances += 1
        return True

    def _visit(self, op: ir.OpView) -> bool:
        """Gives states to the results of an op whose operands have theirs. Returns False if it is invalid."""
        results = list(op.operation.results)
        given = [self._states[self.log.key(operand)] for operand in op.operation.operands]
        operands = [state for state in given if state is not None]
        states: Sequence[State | None] = [None] * len(results)
        if len(operands) == len(given):
            if not verifies(op):
                return False
            states = self.visit_operation(op, *operands)
        for result, state in zip(results, states, strict=True):
            self._states.setdefault(self.log.key(result), state)
        return True


def _joins_paths(op: AnyOp) -> bool:
    return _lathe.has_trait(op, "RegionBranchOpInterface") or _lathe.has_trait(op, "CallOpInterface")
