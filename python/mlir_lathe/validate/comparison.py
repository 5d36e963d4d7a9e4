"""Decides whether what a function does after a rewrite is something that it was allowed to do before."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ..execute.signature import Array
from .arena import ARENA_BYTES
from .monitor import ANY_SIGN, POISON, RELAXED, Fault
from .outcome import FILLED, MOVED, ROUNDED, TOWARD_ZERO, USUAL, Conditions, Observed, Outcome

_USUAL_ULPS = 4
_SPREAD_FACTOR = 4


class Runs(dict[Conditions, Outcome]):
    """What one version of a function does with one input. It is run under further conditions on demand."""

    def __init__(self, run: Callable[[Conditions], Outcome]) -> None:
        self._run = run

    def __missing__(self, conditions: Conditions) -> Outcome:
        self[conditions] = self._run(conditions)
        return self[conditions]


class Difference(NamedTuple):
    what: str
    """As in "the result at [2]"."""
    before: str
    after: str
    is_rounding: bool = False

    def __str__(self) -> str:
        if not self.what:
            return f"it returned before, and now it {self.after}"
        return f"{self.what} was {self.before}, and is now {self.after}"


class Tolerance(NamedTuple):
    given: float | None
    has_bfloat16: bool
    """Rounding to it is done in software, which ignores the direction of rounding."""

    def precision(self, dtype: np.dtype[Any]) -> tuple[float, float]:
        """The relative error that is usual, and the size below which numbers lose precision."""
        coarsest = ml_dtypes.bfloat16 if self.has_bfloat16 else dtype
        info = ml_dtypes.finfo(coarsest)  # type: ignore[no-untyped-call]
        return _USUAL_ULPS * float(info.eps), float(info.tiny) if self.has_bfloat16 else 0


class Inconclusive(Exception):
    """The input says nothing. The text says why."""


def compare(
    before: dict[Conditions, Outcome], after: dict[Conditions, Outcome], tolerance: Tolerance
) -> Difference | None:
    """The worst difference on an input on which the original returns."""
    old, new = before[USUAL], after[USUAL]
    if new.fault == Fault.OUT_OF_MEMORY and old.steps * 8 * 64 > ARENA_BYTES:
        raise Inconclusive("it needs more memory than the check allows")
    found = _difference(before, after, new, tolerance)
    if found is None or found.is_rounding:
        return found

    if new.fault == Fault.POISON_USED or _has(new, POISON):
        # Memory that nothing wrote is not poison, but some value. Masking it off is no fault.
        others = [_difference(before, after, after[conditions], tolerance) for conditions in FILLED]
        if all(other is None or other.is_rounding for other in others):
            return others[0]
        # Flags that allow regrouping allow it to overflow, which nothing does when rounded toward zero.
        calm = after[TOWARD_ZERO]
        if (_has(old, RELAXED) or old.steering & RELAXED) and not calm.fault and not _has(calm, POISON):
            raise Inconclusive("its fastmath flags allow the result to overflow")
    if _difference(before, before, before[MOVED], Tolerance(0, False)):
        raise Inconclusive("its results depend on the addresses of its buffers")
    return found


def _has(outcome: Outcome, mark: int) -> bool:
    return any((each.marks & mark).any() for each in outcome.observed.values())


def _difference(
    before: dict[Conditions, Outcome], after: dict[Conditions, Outcome], new: Outcome, tolerance: Tolerance
) -> Difference | None:
    old = before[USUAL]
    if new.fault == Fault.OUT_OF_STEPS:
        return Difference(
            "", "", f"{new.problem}: it took {old.steps:,} steps, and is now past {new.steps:,}"
        )
    if new.fault:
        return Difference("", "", new.problem)
    if old.text != new.text:
        return _difference_in_text(old.text, new.text)
    rounding = None
    for label, was in old.observed.items():
        now = new.observed.get(label)
        if now is None:
            if "the global" in label or (was.marks & POISON).all():  # A global may be gone, or constant now.
                continue
            return Difference(label, _show_whole(was), "poison")
        if _is_identical(was.values, now.values) and _is_identical(was.marks, now.marks):
            continue
        if was.values.shape != now.values.shape or was.values.dtype != now.values.dtype:
            if was.marks.size and (was.marks & POISON).all():
                continue
            return Difference(label, _show_whole(was), _show_whole(now))
        with np.errstate(all="ignore"):
            wrong, rounded = _sort_elements(
                was,
                now,
                old.steering,
                tolerance,
                partial(_joint_spread, before, after, label),
            )
        if wrong.any():
            return _first(label, was, now, wrong)
        if rounded.any() and not rounding:
            rounding = _first(label, was, now, rounded)._replace(is_rounding=True)
    return rounding


def _is_identical(left: Array, right: Array) -> bool:
    return left.shape == right.shape and left.tobytes() == right.tobytes()


def _sort_elements(
    was: Observed, now: Observed, steering: int, tolerance: Tolerance, spread: Callable[[], Array]
) -> tuple[Array, Array]:
    """Returns which elements are wrong, and which differ by rounding that no flag allows."""
    marks = was.marks | np.uint8(steering)
    counts = marks & POISON == 0
    any_sign, relaxed = marks & ANY_SIGN != 0, marks & RELAXED != 0
    poisoned = counts & (now.marks & POISON != 0)
    if was.values.dtype.kind in "biu":
        wrong = counts & (was.values != now.values) & ~any_sign
        if (wrong & relaxed).any():
            wrong = wrong & ~(relaxed & (spread() > 0))
        return wrong | poisoned, np.zeros_like(wrong)

    old, new = was.values.astype(float), now.values.astype(float)
    same = (np.isnan(old) & np.isnan(new)) | ((old == new) & (np.signbit(old) == np.signbit(new)))
    same |= any_sign & (abs(old) == abs(new))
    # Regrouping may change the sign of a zero, and what becomes of an infinity.
    same |= relaxed & ((old == new) | ~np.isfinite(old))
    differs = counts & ~same & ~poisoned

    usual, tiny = tolerance.precision(was.values.dtype)
    error, size = abs(old - new), np.maximum(np.maximum(abs(old), abs(new)), tiny)
    limit = usual * size if tolerance.given is None else tolerance.given * np.maximum(size, 1)
    limit = np.where(relaxed, np.maximum(limit, math.sqrt(usual) / 16 * size), limit)
    explained = (error > 0) & (error <= limit) & np.isfinite(error)
    if tolerance.has_bfloat16:  # A number just above its largest rounds to infinity.
        top = float(ml_dtypes.finfo(ml_dtypes.bfloat16).max)  # type: ignore[no-untyped-call]
        explained |= (tolerance.given != 0) & np.isinf(error) & (old.clip(-top, top) == new.clip(-top, top))
    may_spread = relaxed | (tolerance.given is None or tolerance.given >= usual)
    if (differs & ~explained & may_spread).any():
        moved = spread()
        explained |= may_spread & (moved > 0) & ((error <= _SPREAD_FACTOR * moved) | np.isinf(moved))
    return (differs & ~explained) | poisoned, differs & explained & ~relaxed


def _joint_spread(before: dict[Conditions, Outcome], after: dict[Conditions, Outcome], label: str) -> Array:
    return np.asarray(_spread(before, label) + _spread(after, label))


def _spread(runs: dict[Conditions, Outcome], label: str) -> Array:
    """How far each element moves when the function rounds in the other directions."""
    if label not in runs[USUAL].observed:
        return np.zeros(())
    usual = runs[USUAL].observed[label].values.astype(float)
    spread = np.zeros(usual.shape)
    for conditions in ROUNDED:
        other = runs[conditions].observed.get(label)
        if other is not None and other.values.shape == usual.shape:
            values = other.values.astype(float)
            same = (values == usual) | (np.isnan(values) & np.isnan(usual))
            moved = np.where(same, 0, np.nan_to_num(abs(values - usual), nan=np.inf, posinf=np.inf))
            spread = np.maximum(spread, moved)
    return spread


def _first(label: str, was: Observed, now: Observed, chosen: Array) -> Difference:
    index = tuple(int(each) for each in np.argwhere(chosen)[0])
    others = int(np.count_nonzero(chosen)) - 1
    what = f"{label} at {list(index)}" if index else label
    after = "poison or uninitialized" if now.marks[index] & POISON else show(now.values[index])
    return Difference(
        what, show(was.values[index]), f"{after} (and {others:,} more differ)" if others else after
    )


def _difference_in_text(old: str, new: str) -> Difference:
    lines = [[*text.splitlines(keepends=True), ""] for text in (old, new)]
    number, pair = next(each for each in enumerate(zip(*lines, strict=False), 1) if each[1][0] != each[1][1])
    was, now = (repr(line[:100]) if line else "nothing" for line in pair)
    return Difference(f"line {number} of its output, with _ for each value,", was, now)


def _show_whole(observed: Observed) -> str:
    if observed.marks.size and (observed.marks & POISON).all():
        return "poison"
    return f"{observed.values.dtype} of shape {list(observed.values.shape)}"


def show(values: Any) -> str:
    """A number or an array on one line, shortened if it is long."""
    array = np.asarray(values)
    if not array.shape:
        return str(array[()]).lower() if array.dtype == bool else str(array[()])
    text = " ".join(
        np.array2string(array, separator=", ", threshold=24, edgeitems=2, formatter={"all": show}).split()
    )
    return text if 0 < array.size <= 24 else f"{text[:200]} of shape {list(array.shape)}"
