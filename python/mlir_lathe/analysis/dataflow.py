"""Analyses on MLIR's data-flow solver."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import Value
from .fixed_point import FixedPoint
from .following import Key

_State = TypeVar("_State")


@dataclass(frozen=True)
class IntegerRange:
    """Inclusive bounds on a value, when its bits are read as signed and as unsigned."""

    smin: int
    smax: int
    umin: int
    umax: int


def range_width(type: ir.Type) -> int:
    """Of an integer, an index or such elements, as MLIR stores their ranges. For other types it is 0."""
    element = type.element_type if isinstance(type, ir.ShapedType) else type
    if isinstance(element, ir.IndexType):
        return 64
    return element.width if isinstance(element, ir.IntegerType) else 0


class _Ranges(FixedPoint[_lathe.Range]):
    """What MLIR's `IntegerRangeAnalysis` finds."""

    def entry_state(self, value: Value) -> _lathe.Range:
        return _lathe.full_range(value)

    def visit_operation(self, op: ir.OpView, /, *operands: _lathe.Range) -> list[_lathe.Range | None]:
        return _lathe.infer_ranges(op, operands)

    def solve(self, scope: ir.OpView) -> tuple[dict[Key, _lathe.Range | None], dict[Key, bool]]:
        return _lathe.solve_ranges(self.log, scope)


_ranges = [_Ranges("the analysis of ranges", interprocedural) for interprocedural in (False, True)]


def integer_range(value: Value, *, interprocedural: bool = False) -> IntegerRange:
    """Bounds on an integer or an index, or on each element of a vector or tensor of them.

    It analyzes the function of `value`, or with `interprocedural` the whole module.
    """
    value = _lathe.as_value(value)
    if not range_width(value.type):
        raise UsageError(f"only integers have a range, and this value is of type {value.type}")
    found = _ranges[bool(interprocedural)].state_of(value) or _lathe.full_range(value)
    return IntegerRange(*map(int, found.decimals()))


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
        return self._solutions[bool(self.interprocedural)].state_of(value)

    @cached_property
    def _solutions(self) -> list[_Solution[_State]]:
        return [_Solution(self, interprocedural) for interprocedural in (False, True)]


class _Solution(FixedPoint[_State]):
    """Holds the user's analysis to its contract. The solver calls these methods by name."""

    def __init__(self, analysis: SparseForwardAnalysis[_State], interprocedural: bool) -> None:
        super().__init__(f"the analysis {type(analysis).__name__}", interprocedural)
        self._analysis = analysis

    def solve(self, scope: ir.OpView) -> tuple[dict[Key, _State | None], dict[Key, bool]]:
        self._updates = Counter[Key]()
        return _lathe.solve(self.log, scope, self)

    def _checked(self, state: _State | None, method: str) -> _State:
        if state is None:
            raise UsageError(f"{self.name} returned None from {method}, where a state is needed")
        return state

    def entry_state(self, value: Value) -> _State:
        return self._checked(self._analysis.entry_state(value), "entry_state")

    def join(self, value: Value, known: _State, incoming: _State) -> _State:
        """Returns `known` itself if that covers `incoming`."""
        joined = self._checked(self._analysis.join(known, incoming), "join")
        if joined is known or joined == known:
            return known
        key = self.log.key(value)
        if self._updates[key] >= self._analysis.max_updates:
            where = _lathe.describe_location(value.location) or "an unknown location"
            raise UsageError(
                f"{self.name} reaches no fixed point: the state of the value at {where} "
                f"has changed {self._updates[key]} times, last from {known!r} to {joined!r}; make `join` "
                "give up precision sooner, or raise `max_updates`"
            )
        self._updates[key] += 1
        return joined

    def visit_operation(self, op: ir.OpView, /, *operands: _State) -> list[_State]:
        states = self._analysis.visit_operation(op, list(operands))
        results = op.operation.results
        if states is None:
            return [self.entry_state(result) for result in results]
        if (not isinstance(states, list) and type(states) is not tuple) or len(states) != len(results):
            raise UsageError(
                f"{self.name} must return a list of {len(results)} from visit_operation for "
                f"'{op.operation.name}', with a state for each result, not {states!r}"
            )
        return [self._checked(state, "visit_operation") for state in states]

    def visit_argument(self, argument: ir.BlockArgument[Any], *operands: _State) -> _State:
        state = self._analysis.visit_argument(argument, list(operands))
        return self.entry_state(argument) if state is None else state
