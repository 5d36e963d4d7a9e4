"""Ends and explains a loop in the greedy driver of any pass."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain

from mlir import ir

from .. import _lathe
from ..events.actions import Action, AttemptBegan, AttemptEnded, IterationBegan, IterationEnded
from ..events.causes import Cause, Causes
from ..events.changes import ChangeLog, StepEnded, folded
from ..events.lineage import Lineage
from ..events.records import PatternId, Step
from ..findings import passes
from ..findings.advice import Help, join
from ..findings.convergence import Limit, Progress, find_loops
from ..findings.finding import Finding, Severity, plural
from ..report.actions import sketch
from ..support.walking import ops_under
from .parts import Lookout, Part


@dataclass
class _Visits:
    """To one op, while nothing has changed."""

    first: PatternId | None
    """Each visit begins with this pattern, and ends with one that claims a change."""
    latest: Cause
    ending: Cause | None = None
    count: int = 0


class Loops(Part):
    """Wakes when the driver takes suspiciously long, and stops it if the IR repeats or explodes.

    While it is awake, it compares the IR around each attempt, and so writes the log that a listener would.
    """

    _WAKING_ITERATION = 8
    """It then sees three before the default limit."""
    _REPEATS = 4
    _MOST_GROWTH = 200_000
    _OPS_READ_AWAKE = 2_000_000
    _FEWEST_LOOKS = 128

    def __init__(self, name: str, root: ir.Operation) -> None:
        super().__init__(name, root)
        self._causes, self._lookout = Causes(), Lookout(root)
        self._initial_size = self._lookout.size
        self._iteration = self._unfinished = self._attempts = self._looks_left = 0
        self._wakes_at = 2_000 + 50 * self._initial_size
        self._start = self._address = 0
        """The digest at the start of the iteration, and the op of the attempt."""
        self._log: list[ChangeLog] = []
        self._steps: list[Step] = []
        self._states: Counter[int] = Counter()
        self._visits: dict[int, _Visits] = {}
        self._is_stopped = False

    def hear(self, event: Action) -> bool:
        cause = self._causes.advance(event)
        if cause is None:
            return True
        match event:
            case IterationBegan(number):
                self._begin_iteration(number, cause)
            case IterationEnded():
                self._look(cause)
                if self._iteration > 2:
                    self._unfinished = self._iteration if self._shape() != self._start else 0
            case AttemptBegan() if self._causes.in_iteration:
                self._attempts += 1
                if self._attempts == self._wakes_at and not self._is_stopped:
                    self._wakes_at *= 2
                    self._wake()
                self._look(cause)
                self._address = event.address
                return not self._is_stopped
            case AttemptEnded() if self._causes.in_iteration and self._looks_left:
                self._end_attempt(cause)
        return True

    def finish(self) -> None:
        if self._unfinished and not self._is_stopped:
            limit = Limit(f"its limit of {plural(self._unfinished, 'iteration')}")
            self.findings += self._explain(limit, "warning") or [
                passes.out_of_iterations(self._name, self._unfinished, self._steps, sketch(self._root))
            ]
        self._unfinished = 0

    def _shape(self) -> int:
        """Unlike the lookout's digest, this is equal for IR that has been rebuilt."""
        return _lathe.digest(self._root, locations=False)[0]

    def _begin_iteration(self, number: int, cause: Cause) -> None:
        if number == 1:
            self.finish()
            self._looks_left, self._log, self._steps = 0, [], []
        self._look(cause)
        if number == self._WAKING_ITERATION:
            self._wake()
        # A pass may want only one or two scans. After more, the driver stops early only at its limit.
        self._iteration, self._start = number, self._shape() if number > 2 else 0
        self._visits.clear()

    def _wake(self) -> None:
        self._lookout.has_changed()
        self._census = _lathe.Census(self._root)
        self._looks_left = min(max(self._OPS_READ_AWAKE // self._lookout.size, self._FEWEST_LOOKS), 5_000)
        self._log, self._steps, self._states, self._visits = [], [], Counter(), {}

    def _look(self, cause: Cause) -> bool:
        """Logs what `cause` has changed, if anything."""
        if not self._looks_left or not self._lookout.has_changed():
            return False
        earlier, self._census = self._census, _lathe.Census(self._root)
        if cause.pattern and cause.op:
            changes, step = (
                earlier.compare(self._census, self._address),
                Step("pattern", cause.pattern, 0, cause.op),
            )
            self._steps.append(step)
        else:
            changes = earlier.compare(self._census, _lathe.address_of(self._root))
            ops = folded(changes)
            step = Step("fold" if ops else "dead-code", None, 0, ops[0] if ops else sketch(self._root))
        self._log += [changes, [StepEnded(step)]]
        self._visits.clear()
        return True

    def _end_attempt(self, cause: Cause) -> None:
        if self._look(cause):
            self._states[shape := self._shape()] += 1
            if self._states[shape] >= self._REPEATS:
                return self._stop("keeps coming back to the same IR")
        elif self._is_idling(cause):
            return self._stop("keeps trying the same op")
        self._looks_left -= 1
        size = self._lookout.size
        if not self._looks_left and self._steps and size > self._MOST_GROWTH + 100 * self._initial_size:
            self._stop(f"grew the IR from {self._initial_size:,} to {size:,} ops", may_be_meant=True)

    def _is_idling(self, cause: Cause) -> bool:
        visits = self._visits.setdefault(self._address, _Visits(cause.pattern, cause, count=-1))
        if cause.pattern == visits.first:
            visits.count, visits.ending = visits.count + 1, visits.latest
        visits.latest = cause
        if visits.count < self._REPEATS * self._REPEATS:
            return False
        # The ops around the guilty one come back too. The user's own patterns are the likelier cause.
        suspects = [
            (address, Step("pattern", each.ending.pattern, 0, each.ending.op))
            for address, each in self._visits.items()
            if each.count >= self._REPEATS and each.ending and each.ending.op
        ]
        address, step = max(suspects, key=lambda each: bool(each[1].pattern and each[1].pattern.source))
        self._steps = [step]
        self._log = [self._census.compare(self._census, address), [StepEnded(step)]] * 2
        return True

    def _stop(self, reason: str, may_be_meant: bool = False) -> None:
        limit = Limit("the point where it was stopped", is_generous=True)
        findings = self._explain(limit, "error") or [passes.stopped(self._name, reason, self._steps)]
        if may_be_meant:
            findings = [replace(each, help=join(each.help, Help.OR_RUN_UNWATCHED())) for each in findings]
        self.findings += findings
        self._is_stopped, self._looks_left = True, 0

    def _explain(self, limit: Limit, severity: Severity) -> list[Finding]:
        progress = Progress(count_ops=lambda: Counter(op.name for op in ops_under(self._root)), in_pass=True)
        loops = find_loops(Lineage(chain(*self._log)), progress, limit, severity)
        return [passes.in_pass(replace(finding, step=None), self._name) for finding in loops]
