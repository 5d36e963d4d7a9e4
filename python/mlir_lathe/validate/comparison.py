"""Decides whether what a function does after a rewrite is something that it was allowed to do before."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..execute.signature import Array
from .monitor import ANY_SIGN, POISON, RELAXED, Fault
from .outcome import FILLED, MOVED, ROUNDED, TOWARD_ZERO, USUAL, Observed, Outcome, Runs
from .rounding import Suspects, Tolerance, distance
from .verdict import Difference


class Inconclusive(Exception):
    """The input says nothing. The text says why."""


def compare(before: Runs, after: Runs, tolerance: Tolerance) -> Difference | None:
    """The worst difference in values, on an input on which the original returns."""
    old, new = before[USUAL], after[USUAL]
    found = _difference(before, after, new, tolerance)
    if _is_harmless(found):
        return found

    if new.fault == Fault.POISON_USED or has_mark(new, POISON):
        # Memory that nothing wrote is not poison, but some value. Masking it off is no fault.
        others = [_difference(before, after, after[conditions], tolerance) for conditions in FILLED]
        if all(map(_is_harmless, others)):
            return others[0]
        # Flags that allow regrouping allow it to overflow, which nothing does when rounded toward zero.
        calm = after[TOWARD_ZERO]
        if (
            (has_mark(old, RELAXED) or old.steering & RELAXED)
            and not calm.fault
            and not has_mark(calm, POISON)
        ):
            raise Inconclusive("its fastmath flags allow the result to overflow")
    if old.is_native:
        before[USUAL] = _with_unwritten_as_poison(before)
        if _is_harmless(found := _difference(before, after, new, tolerance)):
            return found
    if old.effects.race is not None:
        raise Inconclusive(f"the rounds of a parallel loop of the original conflict{old.effects.race}")
    if _difference(before, before, before[MOVED], Tolerance(0)):
        raise Inconclusive("its results change from run to run, or with the addresses of its buffers")
    return found


def _is_harmless(difference: Difference | None) -> bool:
    return difference is None or difference.kind == "rounding"


def has_mark(outcome: Outcome, mark: int) -> bool:
    return any((each.marks & mark).any() for each in outcome.observed.values())


def _with_unwritten_as_poison(runs: Runs) -> Outcome:
    """Without shadows, what comes from unwritten memory shows by changing with what that holds."""
    observed = dict(runs[USUAL].observed)
    for other in runs[FILLED[0]], runs[FILLED[2]]:
        for label, each in observed.items():
            if label in other.observed and other.observed[label].values.shape == each.values.shape:
                moved = ~_are_same(each.values, other.observed[label].values)
                observed[label] = each._replace(marks=each.marks | moved * np.uint8(POISON))
    return runs[USUAL]._replace(observed=observed)


def _are_same(old: Array, new: Array) -> Array:
    bits = f"u{old.itemsize}"
    return np.asarray((old.view(bits) == new.view(bits)) | ((old != old) & (new != new)))


def _difference(before: Runs, after: Runs, new: Outcome, tolerance: Tolerance) -> Difference | None:
    old = before[USUAL]
    if new.fault:
        steps = f": it took {old.steps:,} steps, and is now past {new.steps:,}"
        is_hang = new.fault == Fault.OUT_OF_STEPS
        return Difference(f"it returned before, and now it {new.problem}{steps if is_hang else ''}")
    if old.text is not None and new.text is not None and old.text != new.text:
        return _difference_in_text(old.text, new.text)
    rounding = None
    for label, was in old.observed.items():
        now = new.observed.get(label)
        if now is None:
            if "the global" in label or (was.marks & POISON).all():  # A global may be gone, or constant now.
                continue
            return _changed(label, _show_whole(was), "poison")
        if _is_identical(was.values, now.values) and _is_identical(was.marks, now.marks):
            continue
        if was.values.shape != now.values.shape or was.values.dtype != now.values.dtype:
            if was.marks.size and (was.marks & POISON).all():
                continue
            return _changed(label, _show_whole(was), _show_whole(now))
        wrong, rounded = _sort_elements(before, after, label, now, tolerance)
        if wrong.any():
            return _worst(label, was, now, wrong)
        if rounded.any():
            found = _worst(label, was, now, rounded)._replace(kind="rounding")
            rounding = found if rounding is None or found.size > rounding.size else rounding
    return rounding


def _is_identical(left: Array, right: Array) -> bool:
    return left.shape == right.shape and left.tobytes() == right.tobytes()


def _sort_elements(
    before: Runs, after: Runs, label: str, now: Observed, tolerance: Tolerance
) -> tuple[Array, Array]:
    """Returns which elements are wrong, and which differ by rounding that no flag allows."""
    was = before[USUAL].observed[label]
    marks = was.marks | np.uint8(before[USUAL].steering & ~POISON)
    counts = marks & POISON == 0
    any_sign, relaxed = marks & ANY_SIGN != 0, np.asarray(marks & RELAXED != 0)
    poisoned = counts & (now.marks & POISON != 0)
    old, new = was.values, now.values
    differs = counts & ~poisoned & ~_are_same(old, new)
    excused = np.zeros(old.shape, bool)
    if old.dtype.kind in "biu":
        differs &= ~any_sign
        if (chosen := np.asarray(differs & relaxed)).any():
            suspects = Suspects(before, after, label, chosen)
            excused[chosen] = suspects.spread(before, ROUNDED) + suspects.spread(after, ROUNDED) > 0
    else:
        differs &= ~(any_sign & (abs(old) == abs(new)))
        # Regrouping may change the sign of a zero, and what becomes of an infinity.
        differs &= ~(relaxed & ((old == new) | ~np.isfinite(old)))
        if (chosen := np.asarray(differs)).any():
            suspects = Suspects(before, after, label, chosen)
            excused[chosen] = suspects.are_rounding(old[chosen], new[chosen], relaxed[chosen], tolerance)
    return (differs & ~excused) | poisoned, excused & ~relaxed


def _changed(what: str, was: str, now: str) -> Difference:
    return Difference(f"{what} was {was}, and is now {now}")


def _worst(label: str, was: Observed, now: Observed, chosen: Array) -> Difference:
    """Of the chosen elements, the one with the largest error: relative, or for values below 1 absolute."""
    old, new = (each.values[chosen].astype(float) for each in (was, now))
    errors = distance(old, new) / np.fmax(np.where(np.isfinite(old), abs(old), 1), 1)
    errors[now.marks[chosen] & POISON != 0] = np.inf
    index = tuple(int(each) for each in np.argwhere(chosen)[errors.argmax()])
    what = f"{label} at {list(index)}" if index else label
    after = "poison or uninitialized" if now.marks[index] & POISON else show(now.values[index])
    if others := len(errors) - 1:
        after += f" (and {others:,} more differ, by no more)"
    # What overflows at the end of the range says little about how the two round.
    size = float(errors.max()) if np.isfinite(errors.max()) else -1.0
    return _changed(what, show(was.values[index]), after)._replace(size=size)


def _difference_in_text(old: str, new: str) -> Difference:
    lines = [[*text.splitlines(keepends=True), ""] for text in (old, new)]
    number, pair = next(each for each in enumerate(zip(*lines, strict=False), 1) if each[1][0] != each[1][1])
    was, now = (repr(line[:100]) if line else "nothing" for line in pair)
    return _changed(f"line {number} of its output and calls, with _ for each value,", was, now)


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
