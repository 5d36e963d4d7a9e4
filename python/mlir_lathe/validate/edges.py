"""Looks for the inputs on which the two operands of a comparison in the code are equal."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..execute.signature import Array
from .inputs import Inputs
from .outcome import Case
from .values import Values

_MOST_STEPS = 80
_MOST_GUESSES = 8
_REPEATS = 4


class Edges:
    """A comparison is known by its place among the gaps of a run."""

    def __init__(self, inputs: Inputs, attempt: Callable[[Case], Sequence[float]]) -> None:
        """`attempt` tries an input, and returns the gaps of both versions."""
        self._inputs, self._attempt = inputs, attempt
        self._closest: dict[int, tuple[float, Case]] = {}
        self._hits: set[int] = set()
        self._searched: set[int] = set()
        self._others: list[Case] = []
        self._roots: list[tuple[int, Array]] = []
        """Each is an argument, and a number for it that is at an edge or next to one."""

    def note(self, case: Case, gaps: Sequence[float]) -> None:
        """Takes what came of an input."""
        if gaps and not case.shares and len(self._others) <= _REPEATS:
            self._others.append(case)
        for place, gap in enumerate(gaps):
            if math.isfinite(gap) and not case.shares:
                self._closest.setdefault(place, (gap, case))  # The first inputs are the tamest.
                if not gap:
                    self._hits.add(place)

    @property
    def are_all_hit(self) -> bool:
        return self._hits >= self._closest.keys()

    def search(self, runs: int) -> None:
        """Comparisons that it reaches on the way are searched too."""
        self._runs = runs
        while self._runs > 0 and (left := sorted(self._closest.keys() - self._hits - self._searched)):
            self._searched.add(place := left[0])
            case = self._closest[place][1]
            for index, values in enumerate(self._inputs.values):
                if (
                    isinstance(values, Values)
                    and values.element.kind != "complex"
                    and place not in self._hits
                ):
                    self._solve(place, case, index, values)
        # Both sides of an edge may happen to give the same, with the other arguments that it was found with.
        for other in self._others[1:] if len(self._inputs.values) > 1 else ():
            for index, number in self._roots:
                if self._runs > 0:
                    self._attempt_with(other, index, number)

    def _attempt_with(self, case: Case, index: int, number: Array) -> Sequence[float]:
        self._runs -= 1
        arguments = list(case.arguments)
        arguments[index] = np.full(arguments[index].shape, number)
        return self._attempt(case._replace(arguments=arguments))

    def _solve(self, place: int, case: Case, index: int, values: Values) -> None:
        """Gives all elements of one argument the same number, and finds the root of the gap in it."""
        old, is_integer = case.arguments[index], values.element.kind == "integer"
        points: dict[float, float] = {}

        def rounded(number: float) -> float:
            return round(number) if is_integer else float(values.as_array([number])[0])

        def gap_at(number: float) -> float:
            if number not in points and self._runs > 0 and math.isfinite(number):
                gaps = self._attempt_with(case, index, values.as_array([number])[0])
                points[number] = gaps[place] if place < len(gaps) else math.inf
            return points.get(number, math.inf)

        if not old.size or values.count <= 2:
            return
        start = rounded(old.flat[0].item()) if abs(old.flat[0].item()) < 1e6 else 1
        for guess in _guesses(start, gap_at, rounded, points):
            if not gap_at(guess):
                break
        nearest = min(points, key=lambda number: abs(points[number]), default=None)
        if nearest is not None and len({*points.values()}) > 1:
            around = [nearest, *_neighbours(nearest, values.as_array([nearest]), is_integer)]
            if 0 in [gap_at(number) for number in around]:
                self._roots += [(index, number) for number in values.as_array(around)]


def _guesses(
    start: float,
    gap_at: Callable[[float], float],
    rounded: Callable[[float], float],
    points: dict[float, float],
) -> Iterator[float]:
    """Follows secants. Once the gap has had both signs, every second step halves the interval."""
    yield from (start, rounded(start + 1))
    if gap_at(start) == gap_at(rounded(start + 1)):  # As behind a division or a shift
        yield rounded(start + 70_000)
    for step in range(_MOST_STEPS):
        known = sorted((abs(gap), number) for number, gap in points.items() if math.isfinite(gap))
        if len(known) < 2:
            return
        best = known[0][1]
        across = [number for _, number in known if (points[number] < 0) != (points[best] < 0)]
        unlike = [number for _, number in known if points[number] != points[best]]
        if not unlike or (not across and step >= _MOST_GUESSES):
            return
        other = min(across, key=lambda number: abs(number - best)) if across else unlike[0]
        if across:  # On a plateau, the nearest to the other side counts.
            same = (number for _, number in known if points[number] == points[best])
            best = min(same, key=lambda number: abs(number - other))
        move = (other - best) * points[best] / (points[best] - points[other])
        if not math.isfinite(move):
            return
        secant = rounded(best + (round(move) if isinstance(best, int) else move))
        middle = (best + other) // 2 if isinstance(best, int) else rounded((best + other) / 2)
        guess = middle if across and (step % 2 or secant in points) else secant
        if guess in points:
            return
        yield guess


def _neighbours(number: float, stored: Array, is_integer: bool) -> list[float]:
    if is_integer:
        return [number - 1, number + 1]
    return [float(np.nextafter(stored, np.full_like(stored, end))[0]) for end in (-np.inf, np.inf)]
