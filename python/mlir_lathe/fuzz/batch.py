"""One task of a worker: makes some programs, runs the transform on all, and checks the most promising."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import TypeVar

from ..support.isolation import Died
from .guide import Hits, Reach
from .helper import each_isolated
from .judging import CHECK_SECONDS, Comparison, blame_invalid_ir, blame_miscompile, compare
from .making import Material, make_program
from .records import Cause, Program, Sighting
from .running import Job, Run, Runner, Skipped
from .target import Target

_T = TypeVar("_T")

RUN_SECONDS = 2
HANG_SECONDS = 10
# A program takes milliseconds, so once a hang is known, there is no need to wait long for the next.
_KNOWN_HANG_SECONDS = 0.25


@dataclass
class Plan:
    seed: str
    target: Target
    size: int
    checks: int
    """How many of the programs to choose, at most."""
    is_checked: bool
    """False if only crashes, hangs and invalid IR are wanted."""
    material: Material
    hits: Hits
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


@dataclass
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
            for cause, is_users in self._plan.known.items()
            if cause.pattern and (number % 4 or cause.kind == "hang")
        )

    def _try(self, programs: Sequence[Program]) -> list[_Changed]:
        plan, harvest = self._plan, self._harvest
        jobs = []
        for number, program in enumerate(programs):
            skipped = self._skipped(number)
            is_watched = plan.is_checked or number % 4 == 1 or any(c.kind == "hang" for c in plan.known)
            jobs.append(Job(program.text, skipped if is_watched else (), is_watched))
        has_hang = any(cause.kind == "hang" and not cause.pattern for cause in plan.known)
        limit = _KNOWN_HANG_SECONDS if has_hang and not plan.target.is_external else RUN_SECONDS
        changed = []
        for program, job in self._in_time(zip(programs, jobs, strict=True)):
            run = self._runner.run(job, limit)
            harvest.counts["programs" if run.is_valid else "invalid"] += 1
            harvest.applied.update(set(run.steps))
            harvest.tried |= run.tried
            if run.sighting:
                self._follow_up(job, run, limit)
            elif run.refusal:
                harvest.counts["refused"] += 1
                harvest.reasons["refused"] = run.refusal
            elif run.after:
                harvest.counts["changed"] += 1
                if job.is_watched:
                    reach = Reach.of(plan.target.label, program.text, run.steps, run.after)
                    changed.append(_Changed(program, job, run, reach))
        return changed

    def _follow_up(self, job: Job, run: Run, limit: float) -> None:
        sighting = run.sighting if job.is_watched else self._runner.run(Job(job.text), limit).sighting
        if sighting is None:
            return
        if run.is_slow and sighting.cause not in self._known:
            # Watching is slow, and our drivers name a loop better than we can.
            again = self._runner.run(job._replace(is_watched=False), HANG_SECONDS)
            sighting = sighting if again.is_slow else again.sighting
        elif sighting.cause.kind == "invalid-ir" and not sighting.cause.pattern:
            if self._is_explained("invalid-ir", run):
                return
            sighting = blame_invalid_ir(self._plan.target, sighting)
        if sighting:
            self._note(sighting)

    def _choose(self, changed: list[_Changed]) -> list[_Changed]:
        hits, chosen = self._plan.hits, []
        # What a known fault had a hand in would only show that again. A few are enough to count it.
        guilty = {cause.culprit for cause in self._known if cause.kind == "miscompile"}
        spoilt = [each for each in changed if guilty.intersection(each.run.steps)]
        changed = [each for each in changed if not guilty.intersection(each.run.steps)] + spoilt[:2]
        for _ in range(min(self._plan.checks, len(changed))):
            best = changed.pop(max(range(len(changed)), key=lambda at: hits.worth(changed[at].reach)))
            if hits.is_new(best.reach):
                self._harvest.kept.append((hits.rarest_step(best.reach), best.program))
            hits.add(slots := [*best.reach.steps, *best.reach.details])
            self._harvest.slots += slots
            chosen.append(best)
        return chosen

    def _check(self, chosen: Sequence[_Changed]) -> None:
        target, harvest = self._plan.target, self._harvest

        def check(each: _Changed) -> Comparison:
            assert each.run.after
            return compare(target, each.job.text, each.run.after)

        verdicts = list(self._in_time(each_isolated(chosen, check, 2 * CHECK_SECONDS)))
        for each, verdict in zip(chosen, verdicts, strict=False):
            if isinstance(verdict, Died):
                verdict = Comparison("unchecked", (f"the lowering {verdict}",))
            harvest.counts["unchecked" if verdict.status == "unchecked" else "checked"] += 1
            if verdict.status == "unchecked":
                harvest.reasons["unchecked"] = " ".join(" ".join(verdict.notes).split())
            is_news = verdict.status == "different" and not self._is_explained("miscompile", each.run)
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
