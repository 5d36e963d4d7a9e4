"""Changes the sizes and integers of an input until the original's assertions and accesses hold.

A failed assertion tells the two numbers that it compared. That is enough to fit sizes through any ops and
calls, with no rule for each.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from .inputs import Inputs, Plan
from .monitor import Fault
from .outcome import Outcome

_MOST_REPAIRS = 40
_MOST_MOVES = 80
_MOST_FAILURES = 3
_LARGEST_KNOB = 1 << 24

_Change = Callable[[int, int, int, int], int]
"""From the value of a knob, the two numbers and the largest of all knobs to a new value."""

_TO_OTHER: list[_Change] = [
    lambda knob, left, right, top: min(left, right) if knob == max(left, right) else knob,
    lambda knob, left, right, top: max(left, right) if knob == min(left, right) else knob,
    lambda knob, left, right, top: max(left, right) + 1 if knob == min(left, right) else knob,
]
_BY_DIFFERENCE: list[_Change] = [
    lambda knob, left, right, top: knob + abs(left - right),
    lambda knob, left, right, top: knob + abs(left - right) + 1,
    lambda knob, left, right, top: knob - abs(left - right),
]
# An access in a loop fails at the first element that is missing, however many are.
_GROWTH: list[_Change] = [
    lambda knob, left, right, top: top,
    lambda knob, left, right, top: 2 * knob + 3,
    lambda knob, left, right, top: 8 * knob + 64,
    lambda knob, left, right, top: 64 * knob + 4096,
]
_RETREAT: list[_Change] = [lambda knob, left, right, top: knob // 2, lambda knob, left, right, top: 1]


class _Move(NamedTuple):
    change: _Change
    knobs: tuple[int, ...]

    def apply(self, plan: Plan, operands: tuple[int, int]) -> Plan:
        changed = (
            self.change(n, *operands, max(plan.knobs)) if at in self.knobs else n
            for at, n in enumerate(plan.knobs)
        )
        return plan._replace(knobs=tuple(changed))


class Fitter:
    def __init__(self, inputs: Inputs, attempt: Callable[[Plan], tuple[Outcome, bool]]) -> None:
        """`attempt` tries a plan, and returns what the original did and whether the input counted."""
        self._inputs, self._attempt = inputs, attempt
        self._remedies: dict[int, list[_Move]] = {}
        self._failures: Counter[int] = Counter()
        self.slow: list[Plan] = []
        """Repaired plans that ran out of steps. No smaller ones may fit."""

    def fit(self, plan: Plan, fixed: Collection[int] = ()) -> Plan | None:
        """Tries the plan and, while it fails, others like it. The `fixed` knobs stay as they are."""
        outcome, counted = self._attempt(plan)
        passed: set[int] = set()
        for _ in range(_MOST_REPAIRS):
            if counted or not _is_misfit(outcome) or max(map(abs, plan.knobs), default=0) > _LARGEST_KNOB:
                break
            passed.add(outcome.site)
            if (better := self._repair(plan, outcome, fixed, passed)) is None:
                return None
            plan, outcome, counted = better
        return plan if counted else None

    def _repair(
        self, plan: Plan, failure: Outcome, fixed: Collection[int], passed: set[int]
    ) -> tuple[Plan, Outcome, bool] | None:
        remedies, tried = self._remedies.setdefault(failure.site, []), {plan}
        is_hopeless = self._failures[failure.site] >= _MOST_FAILURES
        for move in [*remedies, *(() if is_hopeless else self._moves(plan))]:
            other = move.apply(plan, failure.operands)
            is_allowed = all(other.knobs[at] == plan.knobs[at] for at in fixed)
            if other in tried or not is_allowed or not self._inputs.is_possible(other):
                continue
            tried.add(other)
            outcome, counted = self._attempt(other)
            is_further = (
                _is_misfit(outcome) and outcome.site not in passed and _progress(outcome) > _progress(failure)
            )
            if counted or is_further:
                remedies += [] if move in remedies else [move]
                return other, outcome, counted
            if outcome.fault == Fault.OUT_OF_STEPS:
                self.slow.append(other)
                return None
            if len(tried) > _MOST_MOVES:
                break
        self._failures[failure.site] += 1
        return None

    def _moves(self, plan: Plan) -> Iterator[_Move]:
        """Knobs that are equal are first moved together, since an earlier assertion may need that."""
        knobs, count = plan.knobs, self._inputs.size_count
        groups = [
            tuple(at for at, other in enumerate(knobs[:count]) if other == size) for size in knobs[:count]
        ]
        sizes = [*dict.fromkeys([*groups, *((at,) for at in range(count))])]
        integers = [(at,) for at in range(count, len(knobs))]
        for changes, choices in (
            (_TO_OTHER, sizes + integers),
            (_BY_DIFFERENCE[:2], sizes),
            (_GROWTH[:3], [*sizes, tuple(range(count))]),
            (_BY_DIFFERENCE, integers),
            (_BY_DIFFERENCE[2:], sizes),
            (_RETREAT, integers + sizes),
            (_GROWTH[3:], sizes),
        ):
            yield from (_Move(change, chosen) for change in changes for chosen in choices)


def _is_misfit(outcome: Outcome) -> bool:
    return outcome.fault in (Fault.UNDEFINED, Fault.BAD_ACCESS) and not outcome.is_native


def _progress(outcome: Outcome) -> tuple[int, int]:
    """Within a block, checks are numbered in the order in which they are made."""
    return sum(outcome.reached), outcome.site
