"""Chooses which inputs a trial gets, and when it has had enough."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from ..execute.signature import Array
from .bench import Bench
from .edges import Edges
from .fitting import Fitter
from .history import states_of
from .inputs import Inputs, Plan, given_case
from .monitor import NATIVE_SPEED, Fault
from .outcome import Case, Outcome
from .pair import Pair
from .sweep import can_sweep, domain_of, row_of, samples, sweep, whole_domain
from .trial import GUARDED_RUN, Attempt, Found, Fuel, Trial
from .values import STYLES, TAME
from .verdict import Incomparable, Verdict
from .wording import describe_evidence

# In the time of guarded steps
_QUICK_RUN = 2_000_000
_GUARDED_WORK = 80_000_000
_ALL_WORK = 200_000_000
_WORK_PER_BYTE = 3

_FEWEST_INPUTS = 3
_ATTEMPTS_PER_INPUT = 5
_THOROUGH = 100
"""From this many inputs on, it also sweeps, and looks for edges and for sizes past a tile."""
_WHOLE_DOMAIN = 1 << 16
_SWEPT_SAMPLES = 4000
_LARGE_INPUT = 1 << 14


class _Enough(Exception):
    """The text says why the search ends early."""


def run_trial(pair: Pair, bench: Bench) -> Verdict:
    trial = Trial(bench, pair)
    shortfall, missed_edges = "", False
    try:
        if pair.calls is None:
            search = _Search(trial)
            shortfall, missed_edges = search.run(), search.missed_edges
        else:
            shortfall = _try_given(trial)
    except Found as found:
        return Verdict(trial.counted + trial.idle, describe_evidence(found.evidence), found.evidence)
    except Incomparable as error:
        return Verdict(reason=str(error))
    if trial.doubt:
        return Verdict(reason=trial.doubt)
    # A kernel that was in bounds only when its loops were empty has not been checked.
    if trial.counted or (trial.idle and not trial.refusals):
        remarks = list(trial.remarks.values())
        return Verdict(
            trial.counted + trial.idle, remarks=remarks, shortfall=shortfall, missed_edges=missed_edges
        )
    if trial.filled and not trial.differs_when_filled:
        return Verdict(trial.filled, remarks=list(trial.remarks.values()))
    if not trial.refusals:
        is_empty = pair.calls is not None and not pair.calls
        return Verdict(
            reason="it was given no input" if is_empty else "the time_limit left no time for an input"
        )
    idle = ", or does nothing" if trial.idle else ""
    return Verdict(reason=f"on each input that was tried, {trial.refusals.most_common(1)[0][0]}{idle}")


class _Clock:
    """Ends a search in time to report what it has, where the child's limit would lose all."""

    def __init__(self, seconds: float) -> None:
        self._last = time.process_time()
        self._end, self._longest = self._last + 0.8 * seconds, 0.0

    def check(self) -> None:
        now = time.process_time()
        self._last, self._longest = now, max(self._longest, now - self._last)
        if now + self._longest > self._end:
            raise _Enough("the time_limit was reached")


def _try_given(trial: Trial) -> str:
    """Returns why fewer counted than the user gave, if that is so."""
    pair, fuel = trial.pair, trial.longest
    assert pair.calls is not None
    calls, clock = pair.calls, _Clock(pair.options.time_limit)
    cases: Iterable[Case]
    if callable(calls):
        make, rng = calls, np.random.default_rng(abs(pair.options.seed))
        cases = (given_case(pair, make(rng)) for _ in range(1 if pair.is_unchanged else pair.options.count))
    else:
        cases = [given_case(pair, arguments) for arguments in calls]
    for case in cases:
        try:
            clock.check()
        except _Enough as end:
            return "" if callable(calls) and trial.counted >= _FEWEST_INPUTS else str(end)
        if callable(calls) and trial.counted >= _FEWEST_INPUTS and _work_of(trial.bench) > _ALL_WORK:
            break
        if trial.attempt(case, fuel).outcome.is_native and callable(calls):
            fuel = fuel._replace(guarded=0)
    if trial.refusals and not callable(calls):
        return f"on {trial.refusals.total():,} of them, {trial.refusals.most_common(1)[0][0]}"
    return ""


def _work_of(bench: Bench) -> int:
    return bench.steps + bench.native_steps // NATIVE_SPEED + _WORK_PER_BYTE * bench.bytes


class _Search:
    """The same seed and the same outcomes give the same inputs."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._pair, self._bench = trial, trial.pair, trial.bench
        options = self._pair.options
        self._clock = _Clock(options.time_limit)
        self._inputs = inputs = Inputs(
            self._pair, () if self._pair.is_unchanged else states_of(self._pair, self._bench)
        )
        self._fitter = Fitter(inputs, self._try_plan)
        self._edges = Edges(inputs, lambda case: self._try(case).gaps)
        self._start = _work_of(self._bench)
        # Where the two are the same code, it is enough to know that it runs.
        self._wanted = options.count if inputs.has_choice and not self._pair.is_unchanged else 1
        self._is_asked = isinstance(options.inputs, int) and self._wanted > 1
        self._attempts_left = max(options.count * _ATTEMPTS_PER_INPUT, 1000) if inputs.has_choice else 1

        self._good: list[Plan] = []
        self._coverage: set[bytes] = set()
        self._cheapest: Outcome | None = None
        self._slow = self._drawn = self._misses = 0
        self._patience: Fuel | None = None
        """The fuel of an input that was chosen for its size."""
        self.missed_edges = False

    def run(self) -> str:
        """Returns why there were fewer inputs than the user asked for, if that is so."""
        is_thorough = self._wanted >= _THOROUGH
        try:
            self._sample(min(self._wanted, len(STYLES)))
            if self._cover_domain():
                return ""
            if is_thorough:
                self._pass_each_tile()
            self._sample(self._wanted)
        except _Enough as end:
            if self._trial.counted < self._wanted and self._is_asked:
                return str(end)
        if is_thorough and self._cheapest and self._cheapest.steps < _QUICK_RUN // 10:
            self._attempts_left, self._start = self._wanted, _work_of(self._bench)
            with suppress(_Enough):
                self._edges.search(self._wanted)
            self._attempts_left, self._start = self._wanted, _work_of(self._bench)
            with suppress(_Enough):
                if can_sweep(self._pair):
                    self._sweep(samples(self._inputs, _SWEPT_SAMPLES))
            self.missed_edges = not self._edges.are_all_hit
        return ""

    # What each input may cost

    @property
    def _is_tame(self) -> bool:
        """Whether small integers are called for, since others made the runs too long."""
        return self._slow >= 3 and (self._cheapest is None or self._cheapest.steps > _QUICK_RUN // 8)

    def _fuel(self) -> Fuel:
        longest, cheapest = self._trial.longest, self._cheapest
        if cheapest is None:
            return longest if not self._inputs.knob_count or self._is_tame else Fuel(_QUICK_RUN)
        steps = max(8 * cheapest.steps, _QUICK_RUN)
        if self._patience:
            return self._patience
        is_spent = _work_of(self._bench) - self._start > _GUARDED_WORK and cheapest.steps > _QUICK_RUN // 20
        # Guarded runs are worth more, so native ones only make up a number that is too low.
        if cheapest.is_native or (is_spent and not self._slow > self._trial.counted):
            return Fuel(0, min(NATIVE_SPEED * steps, longest.native))
        return Fuel(min(steps, max(GUARDED_RUN, 2 * cheapest.steps)))

    def _check_budget(self) -> None:
        trial, work = self._trial, _work_of(self._bench) - self._start
        self._clock.check()
        if self._attempts_left <= 0:
            most = trial.refusals.most_common(1)
            raise _Enough(
                f"on most that were tried, {most[0][0]}"
                if most
                else "on most that were tried, it does nothing"
            )
        if self._cheapest is None:
            if work > 10 * _GUARDED_WORK and not self._is_tame:
                self._slow = 3
            elif work > trial.longest.native // NATIVE_SPEED:
                raise _Enough
        elif not self._is_asked and not self._patience and trial.counted >= _FEWEST_INPUTS:
            # A large kernel gets the time of about four inputs.
            one_run = self._cheapest.steps // NATIVE_SPEED if self._cheapest.is_native else 0
            has_each_style = trial.counted >= 2 * len(STYLES)
            if work > max(_GUARDED_WORK if has_each_style else _ALL_WORK, 7 * one_run):
                raise _Enough

    def _try(self, case: Case) -> Attempt:
        self._check_budget()
        self._attempts_left -= 1
        fuel = self._fuel()
        attempt = self._trial.attempt(case, fuel)
        outcome = attempt.outcome
        if outcome.fault == Fault.OUT_OF_STEPS:
            self._slow += 1
            if fuel == self._trial.longest and self._cheapest is None:
                raise _Enough
        if attempt.counted:
            self._edges.note(case, attempt.gaps)
            # One on which all loops are empty says nothing about what a run takes.
            is_full = all(array.size for array in case.arguments)
            if self._cheapest is None or (is_full and outcome.steps < self._cheapest.steps and self._is_tame):
                self._cheapest = outcome
        return attempt

    def _try_plan(self, plan: Plan) -> tuple[Outcome, bool]:
        outcome, counted, _ = self._try(
            self._inputs.fill(plan, may_overlap=self._trial.counted >= _FEWEST_INPUTS)
        )
        if (
            outcome.steps > _QUICK_RUN // 4
            and not self._patience
            and max(plan.knobs, default=0) < _LARGE_INPUT
        ):
            self._inputs.note_costly(plan)
        if counted and outcome.reached not in self._coverage:
            self._coverage.add(outcome.reached)
            self._good += [plan] * 4
        elif counted and plan not in self._good:
            self._good.append(plan)
        return outcome, counted

    # Which inputs there are

    def _sample(self, wanted: int) -> None:
        trial, inputs, rng = self._trial, self._inputs, self._inputs.rng
        while trial.counted < wanted:
            if trial.idle >= max(self._wanted, 100) and not trial.refusals and not trial.counted:
                return
            is_spent = trial.filled >= _FEWEST_INPUTS and _work_of(self._bench) - self._start > _ALL_WORK
            if not trial.counted and (trial.filled >= self._wanted or (is_spent and not self._is_asked)):
                return
            style, is_tame = self._next_style(), self._is_tame
            if not self._good and self._fitter.slow and self._drawn > _FEWEST_INPUTS:
                plan = min(self._fitter.slow, key=lambda each: inputs.elements(each.knobs))
                self._fitter.slow, self._slow = [], max(self._slow, 3)
            elif not self._good and self._drawn % 4 == 1 and self._pair.before.has_sizes:
                plan = inputs.distinct(style)
            elif self._good and rng.random() < 0.1 + 0.7 * self._misses / self._drawn:
                plan = inputs.varied(rng.choice(self._good), style, is_tame)
            else:
                model = self._good[0] if self._good and rng.random() < 0.5 else None
                plan = inputs.fresh(style, is_tame, model)
            attempts = self._attempts_left
            if not inputs.is_possible(plan):
                continue
            is_good = self._fitter.fit(plan) if self._pair.before.has_sizes else self._try_plan(plan)[1]
            self._misses += not is_good or attempts - self._attempts_left > 1

    def _next_style(self) -> str:
        styles = STYLES
        shapes = [each.shape or () for each in self._inputs.parameters]
        if self._is_tame or any(math.prod(size or 1 for size in shape) >= _LARGE_INPUT for shape in shapes):
            # There may be time for only a few. Long sums of units stay exact in the narrowest types.
            styles = ["unit", "fine", "loud", "positive", *(TAME if self._is_tame else STYLES)]
        self._drawn += 1
        return styles[(self._drawn - 1) % len(styles)]

    def _cover_domain(self) -> bool:
        """Tries all inputs, if there are few enough."""
        trial, domain = self._trial, domain_of(self._inputs)
        if self._cheapest is None or self._wanted == 1:
            return False
        has_overlaps = sum(each.form == "memref" for each in self._inputs.parameters) > 1
        most = _WHOLE_DOMAIN if self._wanted >= _THOROUGH else self._wanted
        if can_sweep(self._pair) and domain <= most and domain * self._cheapest.steps < _GUARDED_WORK // 2:
            if not self._slow and (counted := self._sweep(whole_domain(self._inputs))):
                trial.counted, trial.idle = counted, 0
                return True
        elif domain <= self._wanted:
            columns = whole_domain(self._inputs)
            counted = sum(self._try(row_of(columns, row)).counted for row in range(int(domain)))
            if counted and not has_overlaps:
                trial.counted, trial.idle = counted, 0
                return True
        return False

    def _sweep(self, columns: list[Array]) -> int:
        assert self._cheapest is not None
        trial, fuel = self._trial, max(_GUARDED_WORK // 2 // len(columns[0]), 4 * self._cheapest.steps)
        if fuel * len(columns[0]) > 4 * _GUARDED_WORK:
            return 0
        counted, suspects = sweep(trial.before.machine(), trial.after.machine(), columns, fuel)
        for case in suspects:
            self._try(case)
        return counted

    def _pass_each_tile(self) -> None:
        """Gives each size in turn the values just past each tile and each narrow integer type."""
        inputs, cheapest = self._inputs, self._cheapest
        if (
            cheapest is None
            or not self._good
            or not (self._pair.before.has_sizes or self._pair.has("scf.", "cf.", "affine."))
        ):
            return
        native = min(max(300 * cheapest.steps, NATIVE_SPEED * GUARDED_RUN), self._trial.longest.native)
        base, start = self._good[0], _work_of(self._bench)
        # The contents of a buffer may be indices, and then have to be small.
        style = "fine" if any(plan.style == "fine" for plan in self._good) else base.style
        budget = self._wanted // 2
        try:
            for size in self._sizes_to_pass():
                reached: set[int] = set()
                for knob in range(inputs.knob_count):
                    is_spent = _work_of(self._bench) - start > max(_ALL_WORK, 4 * native // NATIVE_SPEED)
                    if is_spent or budget <= 0:
                        return
                    equal = [at for at in range(inputs.size_count) if base.knobs[at] == base.knobs[knob]]
                    moved = equal if knob in equal else [knob]
                    knobs = tuple(size if at in moved else old for at, old in enumerate(base.knobs))
                    if knob in reached or not inputs.is_possible(plan := Plan(knobs, style)):
                        continue
                    self._patience, budget = Fuel(GUARDED_RUN // 4, native), budget - 1
                    fitted = self._fitter.fit(plan, fixed=[knob])
                    reached |= {at for at, now in enumerate((fitted or plan).knobs) if now == size}
        finally:
            self._patience = None
            self._start += _work_of(self._bench) - start

    def _sizes_to_pass(self) -> Iterator[int]:
        old, new = self._pair.before.facts, self._pair.after.facts
        tiles = [each for each in self._pair.constants if isinstance(each, int) and 1 < each <= 1 << 20]
        is_old = {*old.numbers, *old.sizes}.__contains__
        fresh, known = (
            sorted(each for each in tiles if not is_old(each)),
            [each for each in tiles if is_old(each)],
        )
        widths = sorted(width for width in old.narrow_widths | new.narrow_widths if 4 <= width <= 16)
        sizes = [size + 1 for size in fresh]
        sizes += [(1 << width - half) + 5 for width in widths for half in (1, 0)]
        # A size that both versions have is more likely that of an operand than that of a tile.
        sizes += [size + 1 for size in sorted(known) if size in new.numbers]
        sizes += [each for size in fresh for each in (2 * size + 3, size, 2 * size, size - 1)]
        return iter(dict.fromkeys(sizes))
