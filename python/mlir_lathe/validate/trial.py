"""Runs two versions of one function on the same inputs, and keeps the score. Only a child may do so."""

from __future__ import annotations

import math
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from .bench import Bench, Side
from .comparison import Inconclusive, compare
from .effects import compare_effects
from .monitor import POISON, Fault
from .outcome import USUAL, Case, Conditions, Outcome, Runs
from .pair import Pair
from .reference import Reference
from .rounding import Tolerance
from .verdict import Difference, Evidence

# Work is measured in steps, about one for each op, so that a seed gives the same inputs on any machine.
GUARDED_RUN = 30_000_000
"""A run that takes more steps is made at native speed."""
_GUARDED_STEPS_PER_SECOND = 20_000_000
"""For each second of the time limit. It leaves time for a few such runs on a slow machine."""
_NATIVE_STEPS_PER_SECOND = 2_000_000_000
_QUICK_RUN = 2_000_000
_MODEST = 4096
_FILLER = 0x3F
"""Floats of these bytes are of an ordinary size."""


class Fuel(NamedTuple):
    """The steps that the original gets guarded, and then at native speed. Either may be none."""

    guarded: int
    native: int = 0


class Found(Exception):
    """An input shows a miscompile."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence


class Attempt(NamedTuple):
    outcome: Outcome
    """That of the original. If a reference refuses the input, it is that of the new version."""
    counted: bool = False
    gaps: tuple[float, ...] = ()
    """Those of both versions."""


class Trial:
    def __init__(self, bench: Bench, pair: Pair) -> None:
        self.bench, self.pair = bench, pair
        world = bench.world(pair, pair.before)
        self.before = Side(bench, pair.before, world, is_original=True)
        # With a reference, the new version's assertions are all that there is to fit sizes by.
        self.after = Side(bench, pair.after, world, is_original=pair.reference is not None)
        self.longest = Fuel(GUARDED_RUN, int(pair.options.time_limit * _NATIVE_STEPS_PER_SECOND))
        self.counted = self.idle = 0
        """The inputs on which the original gave something, and those on which it did nothing."""
        self.filled = 0
        """Those on which it gave only poison, and the two were seen to agree all the same."""
        self.differs_when_filled = False
        self.refusals: Counter[str] = Counter()
        self.remarks: dict[str, Evidence] = {}
        self.doubt = ""
        """Why a difference that was seen could not be judged."""
        self._furthest = 0
        """The blocks of the failed run that reached the most."""

    def attempt(self, case: Case, fuel: Fuel) -> Attempt:
        """Raises `Found` if the two differ."""
        before = self._run_original(case, fuel)
        old = before[USUAL]
        if old.fault:
            problem = (
                "takes too many steps for the time_limit" if old.fault == Fault.OUT_OF_STEPS else old.problem
            )
            if self.pair.reference:
                self.refusals[f"the reference {problem}"] += 1
                return Attempt(self.after.runs(case, fuel.guarded or GUARDED_RUN, 0)[USUAL])
            self._furthest = max(self._furthest, _blocks(old), key=int.bit_count)
            return self._refuse(old, f"the original {problem}")
        tells, has_poison = _tells(old)
        # To get past where other inputs went wrong is something, even if nothing comes of it.
        tells = tells or (not has_poison and self._furthest > 0 and self._furthest & ~_blocks(old) == 0)

        shown, gaps, after = old, old.gaps, before
        if not self.pair.is_unchanged:
            after = self._run_new(case, old, fuel)
            shown, gaps = after[USUAL] if self.pair.reference else old, gaps + after[USUAL].gaps
            try:
                differences = self._judge(before, after)
            except Inconclusive as error:
                return self._refuse(shown, str(error))
            for difference in differences:
                if difference.kind == "miscompile":
                    self.counted += 1
                    raise Found(Evidence(case, difference, dict(before), self.pair.vscale))
                if (
                    difference.kind not in self.remarks
                    or difference.size > self.remarks[difference.kind].difference.size
                ):
                    self.remarks[difference.kind] = Evidence(case, difference, {}, self.pair.vscale)
        if not tells and has_poison:
            if not self.counted and self._agree_beyond_poison(before, after):
                self.filled += 1
            return self._refuse(old, "the original gives only poison or uninitialized values")
        self.counted += tells
        self.idle += not tells
        return Attempt(shown, tells, () if old.is_native else gaps)

    def replay(self, evidence: Evidence) -> Difference | None:
        """Runs the new version on an input that was wrong for another. The original runs only if it must."""
        case, old = evidence.case, evidence.original[USUAL]
        fuel = Fuel(0, self.longest.native) if old.is_native else Fuel(2 * old.steps + GUARDED_RUN)
        before = Runs(case, lambda conditions: self._run_original(case, fuel)[conditions])
        before.update(evidence.original)
        after = self._run_new(case, old, self.longest)
        return next((each for each in self._judge(before, after) if each.kind == "miscompile"), None)

    def _agree_beyond_poison(self, before: Runs, after: Runs) -> bool:
        """Anything may replace poison, so the two need not agree. If they do, that is evidence all the same.

        Memory that nothing wrote is filled with numbers for this. Other poison agrees only with poison.
        """
        old, new = (_with_filled_memory(runs) for runs in (before, after))
        if old[USUAL].fault or not _tells(old[USUAL])[0]:
            return self.pair.has_fixed_poison and not _tells(new[USUAL])[0]
        try:
            is_same = all(each.kind != "miscompile" for each in self._judge(old, new))
        except Inconclusive:
            is_same = False
        self.differs_when_filled |= not is_same
        # The code that writes it may be behind a comparison that few inputs pass.
        return is_same and (all(old[USUAL].reached) or not (old[USUAL].gaps and self.pair.has_inputs))

    def _refuse(self, outcome: Outcome, reason: str) -> Attempt:
        self.refusals[reason] += 1
        return Attempt(outcome)

    def _run_original(self, case: Case, fuel: Fuel) -> Runs:
        if (function := self.pair.reference) is None:
            return self.before.runs(case, *fuel)
        reference = Reference(self.pair.name, function, self.pair.before.signature)
        return Runs(case, partial(self.bench.run, reference, case, 0))

    def _run_new(self, case: Case, old: Outcome, fuel: Fuel) -> Runs:
        if self.pair.reference:
            return self.after.runs(case, *fuel)
        # Only a run that is taken to hang if it does not end is worth the full patience.
        is_modest = _is_modest(case, old)
        native = 100 * old.steps + 100 * GUARDED_RUN if is_modest or old.steps > _QUICK_RUN else 0
        if old.is_native:
            return self.after.runs(case, fuel.guarded, min(native, 4 * self.longest.native))
        guarded = min(
            50 * old.steps + (GUARDED_RUN if is_modest else _QUICK_RUN), 2 * old.steps + 3 * GUARDED_RUN
        )
        return self.after.runs(case, guarded, native)

    def _judge(self, before: Runs, after: Runs) -> list[Difference]:
        case, old, new = before.case, before[USUAL], after[USUAL]
        self._rule_out_own_limits(case, old, new)
        slack = math.sqrt(max((max(array.shape, default=1) for array in case.arguments), default=1))
        tolerance = Tolerance(self.pair.options.tolerance, max(slack, 1) if self.pair.reference else 1)
        found = compare(before, after, tolerance)
        is_wrong = found is not None and found.kind == "miscompile"
        # At native speed, nothing says which elements poison reaches.
        if (is_wrong and old.steering & POISON) or (not is_wrong and new.steering & ~old.steering & POISON):
            return self._judge_guarded(before, after)
        if is_wrong or self.pair.reference:
            return [found] if found else []
        if case.shares:  # Each result would alias both.
            old = old._replace(effects=old.effects._replace(aliases=()))
        return [*([found] if found else []), *compare_effects(old, new, self.pair.bufferizes)]

    def _judge_guarded(self, before: Runs, after: Runs) -> list[Difference]:
        longest = int(self.pair.options.time_limit * _GUARDED_STEPS_PER_SECOND)
        if max(before[USUAL].steps, after[USUAL].steps) > longest:
            self.doubt = "it makes poison, and is too large to be run with guards within the time_limit"
            raise Inconclusive(self.doubt)
        before = self._run_original(before.case, Fuel(2 * longest))
        if before[USUAL].fault:
            raise Inconclusive(f"the original {before[USUAL].problem}")
        return self._judge(before, self.after.runs(before.case, 2 * longest, 0))

    def _rule_out_own_limits(self, case: Case, old: Outcome, new: Outcome) -> None:
        """On a large input, right code may need more steps, memory or calls than the check has."""
        if new.fault == Fault.OUT_OF_MEMORY:
            reason = "after the change, it needs more memory than the check allows"
            self.doubt = reason if _magnitude(case) <= _MODEST else self.doubt
            raise Inconclusive(reason)
        if new.fault == Fault.OUT_OF_STEPS and (self.pair.reference or not _is_modest(case, old)):
            raise Inconclusive("after the change, it takes too many steps for the time_limit")
        if new.fault == Fault.TOO_DEEP and max(old.steps, _magnitude(case)) > 1000:
            raise Inconclusive("after the change, it nests its calls more deeply than the check allows")
        if self.pair.reference and self.pair.calls is None and self._may_be_broadcast(case, old, new):
            raise Inconclusive("the reference takes shapes that the function does not")

    def _may_be_broadcast(self, case: Case, old: Outcome, new: Outcome) -> bool:
        """NumPy lets a size of 1 stand for any, where MLIR does not."""
        sizes = {
            size
            for parameter, array in zip(self.pair.after.signature.arguments, case.arguments, strict=True)
            for wanted, size in zip(parameter.shape or (), array.shape, strict=False)
            if wanted is None
        }
        shapes = [{label: each.values.shape for label, each in run.observed.items()} for run in (old, new)]
        return 1 in sizes and (len(sizes) > 1 or not shapes[0].items() <= shapes[1].items())


def _with_filled_memory(runs: Runs) -> Runs:
    def run(conditions: Conditions) -> Outcome:
        return runs[conditions._replace(filler=_FILLER) if conditions.filler is None else conditions]

    return Runs(runs.case, run)


def _blocks(outcome: Outcome) -> int:
    return int.from_bytes(outcome.reached, "little")


def _tells(outcome: Outcome) -> tuple[bool, bool]:
    """Whether a run gives something to compare, and whether it gives poison."""
    tells, has_poison = bool(outcome.text), False
    for each in outcome.observed.values():
        if not outcome.is_native and not np.count_nonzero(each.marks):
            tells = tells or (each.is_news and each.marks.size > 0)
            continue
        lost = each.marks & POISON != 0
        if outcome.is_native and each.values.dtype.kind not in "biu":  # Unwritten memory holds NaNs there.
            lost = lost | np.isnan(each.values)
        tells = tells or (each.is_news and not lost.all())
        has_poison = has_poison or bool(lost.any())
    return tells, has_poison


def _magnitude(case: Case) -> int:
    """The largest size or integer in an input."""
    arrays = [*case.arguments, *case.globals.values()]
    largest = 0
    for array in arrays:
        if array.dtype.kind in "iu" and array.size:
            ends = (array.item(),) if array.size == 1 else (int(array.max()), int(array.min()))
            largest = max(largest, *map(abs, ends))
        largest = max(largest, 0, *array.shape)
    return largest


def _is_modest(case: Case, old: Outcome) -> bool:
    """Whether a loop over any number of the input would soon be over, by the measure of the original."""
    return _magnitude(case) <= max(_MODEST, old.steps)
