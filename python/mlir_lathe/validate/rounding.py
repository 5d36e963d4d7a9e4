"""Decides, element by element, whether two floats differ only by rounding.

Beyond a few units in the last place, that takes evidence from further runs on the same input:

- how far the original moves when it rounds in the other directions, which is its own error;
- how far the new version does, but no further than the original moves when the last bits of its input do.

So new code may round where the old happened to be exact, but may not be less stable than the problem is.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..execute.signature import Array
from .outcome import ROUNDED, USUAL, Case, Conditions, Runs
from .values import float_info

_USUAL_ULPS = 4
_SPREAD_FACTOR = 4
_SENSITIVITY_FACTOR = 4

# The disturbances of an input. Any other above 0 is the seed of nudges in random directions.
_GROWN, _FLUSHED, _SCALED = -1, -2, 1
_DISTURBANCES = [_SCALED, 2, 3, _GROWN, _FLUSHED, *range(4, 14)]


class Tolerance(NamedTuple):
    given: float | None
    slack: float = 1
    """How much less stable than the problem the new version may be."""


def _is_float(array: Array) -> bool:
    return array.dtype.kind not in "biu"


def _gain(case: Case) -> float:
    """How many units in the last place a nudge is. A jump in the result counts for that much less."""
    floats = filter(_is_float, [*case.arguments, *case.globals.values()])
    return max((float(float_info(array.dtype).eps) for array in floats), default=1.0) ** -0.5  # type: ignore[no-any-return]


def disturbed(case: Case, disturbance: int) -> Case:
    """The input with its floats four times as large, with the tiniest as zeros, or with each nudged."""
    if not disturbance:
        return case
    rng, gain = np.random.default_rng(abs(disturbance)), _gain(case)

    def disturb(array: Array) -> Array:
        if not _is_float(array):
            return array
        info, wide = float_info(array.dtype), array.astype(complex if array.dtype.kind == "c" else float)
        if disturbance == _GROWN:
            wide = wide * 4
        elif disturbance == _FLUSHED:
            wide = wide * (abs(wide) > 4 * float(info.tiny))
        else:
            directions = 1 if disturbance == _SCALED else rng.uniform(-1, 1, array.shape)
            wide = wide * (1 + directions * gain * float(info.eps))
        return np.asarray(wide).astype(array.dtype)

    globals = {name: disturb(array) for name, array in case.globals.items()}
    return case._replace(arguments=list(map(disturb, case.arguments)), globals=globals)


def distance(first: Array, second: Array) -> Array:
    """Between doubles. It is infinite if they differ and one is not finite."""
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.asarray(np.where(same, 0, np.nan_to_num(abs(first - second), nan=np.inf, posinf=np.inf)))


def usual_error(dtype: np.dtype[Any], old: Array, new: Array) -> Array:
    info = float_info(dtype)
    return np.asarray(
        _USUAL_ULPS * float(info.eps) * np.maximum(np.maximum(abs(old), abs(new)), float(info.tiny))
    )


class Suspects:
    """Some elements of one observed value, which differ."""

    def __init__(self, before: Runs, after: Runs, label: str, chosen: Array) -> None:
        self._before, self._after, self._label, self._chosen = before, after, label, chosen

    def spread(self, runs: Runs, conditions: Iterable[Conditions]) -> Array:
        """How far each moves under those conditions."""
        usual, spread = runs[USUAL].observed.get(self._label), np.zeros(np.count_nonzero(self._chosen))
        for other in (runs[each].observed.get(self._label) for each in conditions):
            if usual is not None and other is not None and other.values.shape == usual.values.shape:
                moved = distance(*(each.values[self._chosen].astype(float) for each in (usual, other)))
                spread = np.maximum(spread, moved)
        return spread

    def are_rounding(self, was: Array, now: Array, relaxed: Array, tolerance: Tolerance) -> Array:
        """`relaxed` are those that come from ops whose flags allow other values."""
        old, new = was.astype(float), now.astype(float)
        error, usual = distance(old, new), _USUAL_ULPS * float(float_info(was.dtype).eps)
        size = np.maximum(abs(old), abs(new))
        limit = (
            usual_error(was.dtype, old, new)
            if tolerance.given is None
            else tolerance.given * np.maximum(size, 1)
        )
        limit = np.where(relaxed, np.maximum(limit, math.sqrt(usual) / 16 * size), limit)
        limit = np.where(np.isfinite(error), limit, 0)
        explained = (error > 0) & (error <= limit)
        may_spread = relaxed | (tolerance.given is None or tolerance.given >= usual)
        # Rounding toward zero gives the largest number for an overflow, so an infinity is as far as that.
        largest = float(float_info(was.dtype).max)
        reach = np.where(np.isinf(new) & np.isfinite(old), distance(old, np.copysign(largest, new)), error)

        def is_within(spread: Array) -> Array:
            return np.asarray(may_spread & (spread > 0) & (reach <= limit + _SPREAD_FACTOR * spread))

        own = np.zeros_like(error)
        for conditions in ROUNDED:
            if (explained | ~may_spread).all():
                return np.asarray(explained)
            own = np.maximum(own, self.spread(self._before, [conditions]))
            explained |= is_within(own)
        if explained.all():
            return np.asarray(explained)

        theirs = self.spread(self._after, ROUNDED)
        # Where neither has one digit that holds, a few runs do not show how far it can move.
        is_noise = (own > abs(old) / 4) & (theirs > abs(new) / 4)
        explained |= may_spread & is_noise & np.isfinite(error)
        possible = explained | is_within(own + theirs)
        if not possible.all():  # Those are wrong for certain, and the rest would take more runs.
            return np.asarray(possible)
        explained |= relaxed
        sensitivity = np.zeros_like(error)
        for disturbance in _DISTURBANCES:
            if explained.all():
                break
            sensitivity = np.maximum(sensitivity, self._sensitivity(disturbance, tolerance))
            explained |= is_within(own + np.minimum(theirs, sensitivity))
        return np.asarray(explained)

    def _sensitivity(self, disturbance: int, tolerance: Tolerance) -> Array:
        moved = self.spread(self._before, [Conditions(disturbance=disturbance)])
        if disturbance == _GROWN:  # All that counts is whether the original is near the end of its range.
            return np.where(np.isinf(moved), moved, 0)
        if disturbance == _FLUSHED:
            return moved
        return moved * (_SENSITIVITY_FACTOR * tolerance.slack / _gain(self._before.case))
