"""One task of a worker: makes some programs, runs the transform on all, and checks the most promising."""

from __future__ import annotations

import heapq
import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import TypeVar

from ..support.isolation import Died
from .guide import Guide, Reach, add_hits
from .helper import each_isolated, isolated
from .judging import CHECK_SECONDS, Comparison, blame_invalid_ir, blame_miscompile, compare_all
from .making import Material, make_program
from .records import Cause, Program, Sighting
from .running import Job, Run, Runner, Skipped
from .target import Target

_T = TypeVar("_T")

RUN_SECONDS = 2
HANG_SECONDS = 3
# A program takes milliseconds, so there is no need to wait long for what we can look at again or know of.
_SHORT_SECONDS = 0.25
_PROOFS_PER_RUN = 3
_GROUP = 16
"""How many programs are compared at once. That is cheaper, but cannot be cut short when time is up."""


@dataclass
class Plan:
    seed: str
    target: Target
    size: int
    checks: int
    """How many of the programs to choose for a run, at most. Some more go to the solver."""
    is_checked: bool
    """False if only crashes, hangs and invalid IR are wanted."""
    material: Material
    guide: Guide
    known: dict[Cause, bool]
    """The faults so far, each with whether its pattern is the user's."""
    seconds: float = float("inf")
    """How long the campaign still runs."""


@dataclass
class Harvest:
    counts: Counter[str] = field(default_factory=Counter)
    applied: Counter[str] = field(default_factory=Counter)
    tried: set[str] = field(default_factory=set)
    slots: list[int] = field(default_factory=list)
    kept: list[tuple[str, Program]] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    """Of the causes that were not known."""
    seen: Counter[Cause] = field(default_factory=Counter)
    reasons: dict[str, str] = field(default_factory=dict)
    """For `refused` and `unchecked`, an example of why."""


@dataclass(eq=False)
class _Changed:
    program: Program
    job: Job
    run: Run
    reach: Reach


def run_batch(plan: Plan) -> Harvest:
    return _Batch(plan).run()


class _Batch:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._known, self._harvest = plan, dict(plan.known), Harvest()
        self._deadline = time.monotonic() + plan.seconds
        self._runner = Runner(plan.target)
        self._doubts = 1
        """How many programs may yet be bisected although a known fault may explain them."""

    def run(self) -> Harvest:
        with closing(self._runner):
            chosen = self._choose(self._try(self._make()))
        if self._plan.is_checked:
            self._check(chosen)
        return self._harvest

    def _in_time(self, results: Iterable[_T]) -> Iterator[_T]:
        for result in results:
            yield result
            if time.monotonic() > self._deadline:
                return

    def _make(self) -> list[Program]:
        plan = self._plan

        def make(number: int) -> Program | None:
            return make_program(plan.material, number, random.Random(f"{plan.seed}/{number}"))

        made = each_isolated(range(plan.size), make, RUN_SECONDS)
        return [program for program in made if isinstance(program, Program)]

    def _skipped(self, number: int) -> Skipped:
        """A guilty pattern would hide others. It gets a turn now and then, as it may have more faults."""
        if self._plan.target.is_external:
            return ()
        return tuple(
            (cause.pattern, is_users)
            for cause, is_users in self._known.items()
            if cause.pattern and (number % 4 or cause.kind == "hang")
        )

    def _run(self, job: Job, is_sampled: bool) -> tuple[Run, bool]:
        """Also returns whether it was watched. For crashes alone, a sample is enough to be guided by."""
        is_external = self._plan.target.is_external
        if not (self._plan.is_checked or is_sampled or is_external):
            run = self._runner.run(Job(job.text, is_watched=False), _SHORT_SECONDS)
            if not run.sighting:
                return run, False
        has_hang = any(cause.kind == "hang" and not cause.pattern for cause in self._known)
        return self._runner.run(job, _SHORT_SECONDS if has_hang and not is_external else RUN_SECONDS), True

    def _try(self, programs: Sequence[Program]) -> list[_Changed]:
        harvest, changed = self._harvest, []
        for number, program in self._in_time(enumerate(programs)):
            job = Job(program.text, self._skipped(number))
            # A failure costs more than watching does, which can switch its pattern off.
            is_frequent = sum(count for cause, count in harvest.seen.items() if cause.pattern) > number / 20
            run, is_watched = self._run(job, number % 5 == 0 or is_frequent)
            harvest.counts["programs" if run.is_valid else "invalid"] += 1
            harvest.applied.update(set(run.steps))
            harvest.tried |= run.tried
            if run.sighting:
                self._follow_up(job, run, run.sighting)
            elif run.refusal:
                harvest.counts["refused"] += 1
                harvest.reasons["refused"] = run.refusal
            elif run.after:
                harvest.counts["changed"] += 1
                if is_watched:
                    reach = Reach.of(self._plan.target.label, program.text, run)
                    changed.append(_Changed(program, job, run, reach))
        return changed

    def _follow_up(self, job: Job, run: Run, sighting: Sighting) -> None:
        cause = sighting.cause
        if run.is_slow and cause not in self._known:
            # It may be only the watching that is slow.
            again = self._runner.run(job._replace(is_watched=False), HANG_SECONDS)
            if found := sighting if again.is_slow else again.sighting:
                self._note(found)
        elif cause.kind != "invalid-ir" or cause.pattern:
            self._note(sighting)
        elif not self._is_explained("invalid-ir", run):
            self._note(blame_invalid_ir(self._plan.target, sighting))

    def _choose(self, changed: list[_Changed]) -> list[_Changed]:
        guide, count = self._plan.guide, self._plan.checks
        # What a known fault had a hand in would only show that again. A few are enough to count it.
        spoilt = [each for each in changed if guide.guilty.intersection(each.run.steps)]
        left = [each for each in changed if not guide.guilty.intersection(each.run.steps)]
        to_prove = self._best([each for each in left if each.reach.is_for_solver], _PROOFS_PER_RUN * count)
        to_run = self._best([each for each in left if not each.reach.is_for_solver], count)
        return [*to_prove, *to_run, *spoilt[:1]]

    def _best(self, left: list[_Changed], count: int) -> list[_Changed]:
        guide = self._plan.guide
        chosen: list[_Changed] = []
        # Worth only falls as programs are chosen, so those far down the list stay there.
        left = heapq.nlargest(4 * count, left, lambda each: guide.worth(each.reach))
        while left and len(chosen) < count:
            chosen.append(best := max(left, key=lambda each: guide.worth(each.reach)))
            left.remove(best)
            if guide.is_new(best.reach):
                self._harvest.kept.append((max(best.reach.steps, key=guide.need), best.program))
            add_hits(guide.hits, best.reach.slots)
            self._harvest.slots += best.reach.slots
        return chosen

    def _check(self, chosen: Sequence[_Changed]) -> None:
        target, harvest = self._plan.target, self._harvest

        def check(group: Sequence[_Changed]) -> list[Comparison]:
            texts = [(each.job.text, each.run.after or "") for each in group]
            found = isolated(lambda: compare_all(target, texts), (len(group) + 1) * CHECK_SECONDS)
            if not isinstance(found, Died):
                return found
            if len(group) == 1:
                return [Comparison("unchecked", (f"the check {found}",))]
            return check(group[: len(group) // 2]) + check(group[len(group) // 2 :])

        for group in self._in_time(chosen[at : at + _GROUP] for at in range(0, len(chosen), _GROUP)):
            for each, (status, notes) in zip(group, check(group), strict=True):
                harvest.counts["unchecked" if status == "unchecked" else "checked"] += 1
                if status == "unchecked":
                    harvest.reasons["unchecked"] = " ".join(" ".join(notes).split())
                is_news = status == "different" and not self._is_explained("miscompile", each.run)
                if is_news and (sighting := blame_miscompile(target, each.job.text, each.job.skipped)):
                    self._note(sighting)

    def _is_explained(self, kind: str, run: Run) -> bool:
        """Counts the program for a known fault that had a hand in it, to save the time of a bisection."""
        causes = [cause for cause in self._known if cause.kind == kind]
        suspects = [cause for cause in causes if cause.culprit in run.steps]
        if not suspects:
            # These say nothing of the program, so they explain it only if time is short.
            label = self._plan.target.label
            suspects = [c for c in causes if c.culprit.startswith("pass ") and c.culprit[5:] in label]
            suspects += causes * self._plan.target.is_external
        if suspects and self._doubts and not suspects[0].pattern:
            self._doubts -= 1
            return False
        self._harvest.seen.update(suspects[:1])
        return bool(suspects)

    def _note(self, sighting: Sighting) -> None:
        self._harvest.seen[sighting.cause] += 1
        if sighting.cause not in self._known:
            self._known[sighting.cause] = bool(sighting.source)
            self._harvest.sightings.append(sighting)
