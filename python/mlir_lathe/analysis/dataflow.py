"""Analyses on MLIR's data-flow solver."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import Value

_State = TypeVar("_State")


@dataclass(frozen=True)
class IntegerRange:
    """Inclusive bounds on a value, when its bits are read as signed and as unsigned."""

    smin: int
    smax: int
    umin: int
    umax: int


def integer_range(value: Value, *, interprocedural: bool = False) -> IntegerRange:
    """Bounds on an integer or an index, or on each element of a vector or tensor of them.

    It analyzes the function of `value`, or with `interprocedural` the whole module.
    """
    return IntegerRange(*map(int, _lathe.integer_range(value, bool(interprocedural))))


class SparseForwardAnalysis(ABC, Generic[_State]):
    """The base of an analysis that gives each value a state, which flows from operands to results.

    MLIR's solver carries the states through branches, loops and calls. A state is any object but None that
    can be compared with `==`, and that is not changed once it has been returned.
    """

    interprocedural: bool = True
    """Whether to analyze the whole module, or only the function of the value that is asked about."""
    max_updates: int = 1000
    """How often the state of one value may change before the analysis counts as endless."""

    @abstractmethod
    def entry_state(self, value: Value) -> _State:
        """The state that says nothing about `value`, as for an argument of a public function."""

    @abstractmethod
    def join(self, known: _State, incoming: _State) -> _State:
        """A state that holds wherever one of the two does."""

    @abstractmethod
    def visit_operation(self, op: ir.OpView, operands: Sequence[_State]) -> Sequence[_State] | None:
        """A list with the state of each result, or None for their entry states.

        Calls, and ops whose control flow MLIR knows, do not come here.
        """

    def visit_argument(self, argument: ir.BlockArgument[Any], operands: Sequence[_State]) -> _State | None:
        """The state of a block argument that no branch sets, such as an induction variable.

        `operands` are the states of the operands of the op around it. None stands for the entry state.
        """
        return None

    def __getitem__(self, value: Value) -> _State | None:
        """The state of `value` at the fixed point, or None if it is in code that never runs."""
        return self._solutions[bool(self.interprocedural)].lookup(value)

    @cached_property
    def _solutions(self) -> list[_Solution[_State]]:
        return [_Solution(self, interprocedural) for interprocedural in (False, True)]


class _Solution(Generic[_State]):
    """The states of one analysis. The extension knows each by its place in a list."""

    def __init__(self, analysis: SparseForwardAnalysis[_State], interprocedural: bool) -> None:
        self._analysis, self._interprocedural = analysis, interprocedural
        self._states: list[_State] = []
        self._fixed_point = _lathe.FixedPoint()
        self._lock = threading.RLock()
        self._is_busy = False

    def lookup(self, value: Value) -> _State | None:
        with self._lock:
            if self._is_busy:
                raise self._misuse("asks itself about a value while it runs; use the states that it is given")
            self._is_busy = True
            try:
                number = self._fixed_point.lookup(self, value, self._interprocedural)
            finally:
                self._is_busy = False
            return None if number is None else self._states[number]

    def clear(self) -> None:
        self._states.clear()

    def _misuse(self, problem: str) -> UsageError:
        return UsageError(f"the analysis {type(self._analysis).__name__} {problem}")

    def _keep(self, state: _State | None, method: str) -> int:
        if state is None:
            raise self._misuse(f"returned None from {method}, where a state is needed")
        self._states.append(state)
        return len(self._states) - 1

    def entry_state(self, value: Value) -> int:
        return self._keep(self._analysis.entry_state(value), "entry_state")

    def join(self, value: Value, known: int, incoming: int, updates: int) -> int:
        before = self._states[known]
        after = self._analysis.join(before, self._states[incoming])
        if after is before or after == before:
            return known
        if updates >= self._analysis.max_updates:
            where = _lathe.describe_location(value.location) or "an unknown location"
            raise self._misuse(
                f"reaches no fixed point: the state of the value at {where} "
                f"has changed {updates} times, last from {before!r} to {after!r}; make `join` give up "
                "precision sooner, or raise `max_updates`"
            )
        return self._keep(after, "join")

    def visit_operation(self, op: ir.OpView, operands: list[int]) -> list[int]:
        states = self._analysis.visit_operation(op, [self._states[number] for number in operands])
        results = op.operation.results
        if states is None:
            return [self.entry_state(result) for result in results]
        if (not isinstance(states, list) and type(states) is not tuple) or len(states) != len(results):
            raise self._misuse(
                f"must return a list of {len(results)} from visit_operation for '{op.operation.name}', "
                f"with a state for each result, not {states!r}"
            )
        return [self._keep(state, "visit_operation") for state in states]

    def visit_argument(self, argument: ir.BlockArgument[Any], operands: list[int]) -> int:
        state = self._analysis.visit_argument(argument, [self._states[number] for number in operands])
        return self.entry_state(argument) if state is None else self._keep(state, "visit_argument")
