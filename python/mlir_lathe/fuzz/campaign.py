"""Plans the batches of a campaign, hands them to the workers, and takes in what they find."""

from __future__ import annotations

import copy
import shutil
import sys
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from ..support.errors import UsageError
from ..support.pipelines import as_transform
from .batch import Harvest, Plan, run_batch
from .folder import Folder
from .generate.forms import Vocabulary
from .planning import plan_batch
from .records import Sighting
from .results import Campaign, Fault
from .seeds import Subject
from .state import Entry, State
from .target import Target
from .triage import confirm, triage
from .vocabulary import learn
from .workers import Task, Workers

_TRIES = 3
_SAVE_SECONDS, _LOG_SECONDS = 10, 60
_PATIENCE_SECONDS = 600
"""How long to wait, once time is up, for workers that have gone silent."""


@dataclass(frozen=True)
class Settings:
    seed: int
    time_limit: float
    max_programs: float
    jobs: int
    crashes_only: bool
    progress: bool


class _Job(NamedTuple):
    target: Target
    task: Task
    then: Callable[[Any], None]
    tries: int = _TRIES


def _learn(subject: Subject) -> Vocabulary:
    for transform in filter(None, [subject.target.transform, subject.target.options.lowering]):
        as_transform(transform, subject.target.world.get_context())  # It raises for a bad pipeline.
    return learn(subject.target, [*subject.seeds[:200], *subject.donors[:20]])


class Conductor:
    """Harvests are merged in their order, and a batch is planned from those a fixed number before it.

    So what it holds depends on the seed and the number of jobs, and not on which worker was quicker.
    """

    def __init__(
        self, subjects: Sequence[Subject], workers: Workers, folder: Folder | None, settings: Settings
    ) -> None:
        self._subjects, self._workers = subjects, workers
        self._folder, self._settings = folder, settings
        self._targets = {subject.target.label: subject.target for subject in subjects}
        self._state = folder.load() if folder else State()
        self._earlier = State(counts=copy.copy(self._state.counts))
        self._fixed: list[Entry] = []

        self._urgent: deque[Hashable] = deque()
        self._waiting: deque[int] = deque()
        """The batches that are planned and not started."""
        self._tasks: dict[Hashable, _Job] = {}
        self._plans: dict[int, Plan] = {}
        self._vocabularies: dict[int, Vocabulary | None] = {}
        """By the place of the subject. None while it is being learnt."""
        self._harvests: dict[int, Harvest] = {}
        self._laps = self._state.laps.copy()
        self._next, self._planned, self._has_started = self._state.batches, 0, False
        self._start = self._saved = self._logged = self._heard = time.monotonic()

    def run(self) -> Campaign:
        try:
            self._save()
            self._recheck()
            self._advance()
            self._work()
            campaign = self.campaign()
            for entry in self._state.entries.values():
                entry.is_reported = entry.is_confirmed
            self._save(campaign)
            return campaign
        except BaseException:
            self._save()
            raise
        finally:
            self._show("")

    def campaign(self) -> Campaign:
        def faults(entries: Sequence[Entry]) -> list[Fault]:
            path = self._folder.path if self._folder else None
            return [
                Fault(entry, path, self._targets.get(entry.target, first).world.parse) for entry in entries
            ]

        first = self._subjects[0].target
        confirmed = [entry for entry in self._state.entries.values() if entry.is_confirmed]
        confirmed.sort(key=lambda entry: not entry.sighting.source)  # The user's own come first.
        seconds = time.monotonic() - self._start
        own = {aim for each in self._vocabularies.values() if each for aim in each.aims}
        return Campaign(self._state, self._earlier, faults(confirmed), faults(self._fixed), seconds, own)

    # Tasks

    @property
    def _seconds_left(self) -> float:
        return self._settings.time_limit - (time.monotonic() - self._start)

    def _add(self, target: Target, task: Task, then: Callable[[Any], None]) -> None:
        """It goes before the batches, and runs also when time is up."""
        self._tasks[key := object()] = _Job(target, task, then)
        self._urgent.append(key)

    def _work(self) -> None:
        while True:
            while len(self._workers) < self._settings.jobs and (key := self._next_task()) is not None:
                job = self._tasks[key]
                self._workers.start(key, job.target.world, job.task)
            if not len(self._workers):
                return
            for key, result in self._workers.finished(0.5):
                self._heard = time.monotonic()
                self._finish(key, result)
            if self._seconds_left < -_PATIENCE_SECONDS and time.monotonic() - self._heard > _PATIENCE_SECONDS:
                raise UsageError("time is up, and the workers no longer answer")
            self._tick()

    def _next_task(self) -> Hashable | None:
        if self._urgent:
            return self._urgent.popleft()
        # However short the time, a campaign tries something.
        if not self._waiting or (self._seconds_left <= 0 and self._has_started):
            return None
        number = self._waiting.popleft()
        plan = replace(self._plans[number], seconds=max(self._seconds_left, 1))
        self._tasks[number] = _Job(plan.target, partial(run_batch, plan), partial(self._harvested, number))
        self._has_started = True
        return number

    def _finish(self, key: Hashable, result: Any) -> None:
        job = self._tasks.pop(key)
        if isinstance(result, UsageError):
            raise result
        if not isinstance(result, Exception):
            job.then(result)
        elif job.tries > 1:  # Its worker may have been killed.
            self._tasks[key] = job._replace(tries=job.tries - 1)
            self._urgent.append(key)
        else:
            hint = "; an executor needs a transform that can be pickled" * ("pickle" in str(result).lower())
            raise UsageError(
                f"a task failed {_TRIES} times: {type(result).__name__}: {result}{hint}"
            ) from result

    # Batches

    def _advance(self) -> None:
        while self._plan() and (number := self._state.batches) in self._harvests:
            if new := self._state.merge(self._plans.pop(number).target.label, self._harvests.pop(number)):
                self._save()
            for entry in new:
                self._triage(entry)

    def _plan(self) -> bool:
        """Plans all that may be. Returns False if it has to wait for a vocabulary."""
        settings, count = self._settings, len(self._subjects)
        while len(self._plans) < max(4, 2 * settings.jobs) and self._planned < settings.max_programs:
            if self._seconds_left <= 0 and self._has_started:
                break
            for place in range(self._next, self._next + min(count, settings.jobs + 1)):
                self._ask_for_vocabulary(place % count)
            if (vocabulary := self._vocabularies[place := self._next % count]) is None:
                return False
            seed, most = f"{settings.seed}/{self._next}", settings.max_programs - self._planned
            subject = self._subjects[place]
            lap = self._laps[subject.target.label]
            self._laps[subject.target.label] += 1
            plan = plan_batch(subject, vocabulary, self._state, seed, lap, most, not settings.crashes_only)
            self._plans[self._next] = plan
            self._waiting.append(self._next)
            self._next, self._planned = self._next + 1, self._planned + plan.size
        return True

    def _ask_for_vocabulary(self, place: int) -> None:
        if place not in self._vocabularies:
            subject, self._vocabularies[place] = self._subjects[place], None
            self._add(subject.target, partial(_learn, subject), partial(self._learnt, place))

    def _learnt(self, place: int, vocabulary: Vocabulary) -> None:
        self._vocabularies[place] = vocabulary
        self._state.patterns |= {aim for aim in vocabulary.aims if not aim.startswith("op ")}
        self._advance()

    def _harvested(self, number: int, harvest: Harvest) -> None:
        self._harvests[number] = harvest
        self._advance()

    # Faults

    def _recheck(self) -> None:
        """A known fault that has been mended must not be passed over if it comes back."""
        for entry in self._state.entries.values():
            if entry.target not in self._targets:
                continue
            if entry.is_confirmed:
                sighting, target = entry.sighting, self._targets[entry.target]
                task = partial(confirm, target, sighting, sighting.text, sighting.skipped)
                self._add(target, task, partial(self._rechecked, entry))
            else:
                self._triage(entry)
        self._work()

    def _rechecked(self, entry: Entry, sighting: Sighting | None) -> None:
        if sighting is None:
            self._fixed.append(self._state.entries.pop(entry.sighting.cause))

    def _triage(self, entry: Entry) -> None:
        target = self._targets[entry.target]
        self._add(target, partial(triage, target, entry.sighting), partial(self._triaged, entry))

    def _triaged(self, entry: Entry, sighting: Sighting | None) -> None:
        if sighting is None:
            del self._state.entries[entry.sighting.cause]
            self._state.counts["unconfirmed"] += 1
            self._state.reasons["unconfirmed"] = entry.sighting.summary
            return
        entry.sighting, entry.is_confirmed = sighting, True
        if self._folder:
            self._folder.add_test(entry, self._targets[entry.target])
        self._save()
        if self._settings.progress:
            self._show("")
            print(f"found {sighting.cause.kind}: {sighting.summary}", file=sys.stderr, flush=True)

    # Output

    def _save(self, campaign: Campaign | None = None) -> None:
        self._saved = time.monotonic()
        if self._folder:
            self._folder.save(self._state, campaign or self.campaign())

    def _tick(self) -> None:
        now, counts = time.monotonic(), self._state.counts - self._earlier.counts
        if now - self._saved > _SAVE_SECONDS:
            self._save()
        line = (
            f"{now - self._start:,.0f} s: {counts['programs']:,} programs, {counts['checked']:,} compared, "
            f"{len(self._state.applied):,} patterns and folds, {len(self._state.entries):,} faults"
        )
        self._show(line)
        if self._settings.progress and not sys.stderr.isatty() and now - self._logged > _LOG_SECONDS:
            self._logged = now
            print(line, file=sys.stderr, flush=True)

    def _show(self, line: str) -> None:
        if self._settings.progress and sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{line[:width]}\x1b[K", end="", file=sys.stderr, flush=True)
