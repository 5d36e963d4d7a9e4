"""Reads the events of `events.lines` into the steps of a trace, up to its cap."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from .. import _lathe
from ..events import lines
from ..events.changes import RolledBack
from ..events.records import Op, PatternId, Step
from .mirror import Edit, Mirror

# An op, region, block or edit counts as its text and `_EDIT_COST`. A step or a decline costs more, for the
# name and location of its op.
INPUT_BUDGET = 16 << 20
STEP_BUDGET = 32 << 20
DECLINE_BUDGET = 8 << 20
LONGEST_REASON = 10_000
LONGEST_TEXT = 400
_EDIT_COST = 32
_RECORD_COST = 3 * _EDIT_COST


def shorten(text: str, limit: int = LONGEST_TEXT) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


class Root(NamedTuple):
    """The op that a step or a decline began at. It outlives the op."""

    name: str = ""
    location: str = ""
    node: int = 0

    @classmethod
    def of(cls, op: Op, node: int) -> Root:
        return cls(op.name, shorten(_lathe.describe_location(op.location)), node)


def without_bare_replacements(edits: list[Edit]) -> list[Edit]:
    """A conversion erases an op by replacing it with nothing. That only counts if new ops take its place."""
    if any(edit[0] == "insert" for edit in edits):
        return edits
    return [edit for edit in edits if edit[0] != "replace" or edit[2]]


class Recording:
    """`log` is all of one of our runs, if it is known beforehand. `format.py` describes the fields."""

    def __init__(self, log: Iterable[Any] = (), converting: bool = False) -> None:
        self.function: str | None = None
        self.patterns: dict[PatternId, int] = {}
        self.input: list[Edit] = []
        self.locations: list[tuple[int, str, int, int]] = []
        self.steps: list[dict[str, Any]] = []
        self.declines: list[dict[str, Any]] = []
        self.input_cut, self.steps_cut, self.declines_cut = False, 0, 0
        self._input_cost = self._step_cost = self._decline_cost = 0
        self._log, self._converting = log, converting
        self._numbers: list[int] = []
        """For each step that the run has counted, its number here, where there are more."""
        self._checkpoints: list[int] = []

        mirror = self._mirror = Mirror(self._survives)
        self._readers: dict[type, Callable[..., object]] = {
            lines.InputTraced: self._end_input,
            lines.StepTraced: self._end_step,
            lines.Compared: self._end_comparison,
            lines.Declined: self._decline,
            lines.TraceCut: self._count_cut,
            RolledBack: self._roll_back,
        }
        self._followers: dict[type, Callable[..., object]] = {
            lines.Drawn: self._draw_input,
            lines.Located: self._locate,
            lines.Listed: mirror.list_children,
            lines.Placed: mirror.place,
            lines.Dropped: mirror.drop,
            lines.Retired: mirror.retire,
            lines.Superseded: mirror.replace,
        }
        self._readers |= self._followers
        self.read(log)

    @property
    def is_cut(self) -> bool:
        """Whether further changes to the IR go unrecorded."""
        return self.input_cut or bool(self.steps_cut)

    def read(self, events: Iterable[Any]) -> None:
        readers = self._readers
        for event in events:
            if reader := readers.get(type(event)):
                reader(*event)

    def take_edits(self) -> list[Edit]:
        """What has been read since the last call."""
        return [] if self.is_cut else self._mirror.take_edits()

    def keep_step(self, kind: str, pattern: PatternId | None, root: Root, edits: list[Edit]) -> int:
        """Returns its number."""
        self._step_cost += _RECORD_COST + _EDIT_COST * len(edits)
        self._step_cost += sum([len(edit[-1]) for edit in edits if type(edit[-1]) is str])
        if self._step_cost > STEP_BUDGET:
            self.steps_cut += 1
            self._stop_following()
        else:
            op, location, node = root
            who = pattern and self._number(pattern)
            self.steps.append(
                {"kind": kind, "pattern": who, "op": op, "location": location, "node": node, "edits": edits}
            )
        return len(self.steps) + self.steps_cut - 1

    def keep_decline(self, pattern: PatternId, root: Root, reason: str = "") -> None:
        reason = shorten(reason, LONGEST_REASON)
        self._decline_cost += _RECORD_COST + len(reason)
        if self.steps_cut or self._decline_cost > DECLINE_BUDGET:
            self.declines_cut += 1
            return
        where = {"node": root.node, "op": root.name, "location": root.location}
        self.declines.append(
            {"step": len(self.steps), "pattern": self._number(pattern), **where, "reason": reason}
        )

    def renumber(self, step: int) -> int:
        """From the number that a run gave a step to that in the trace."""
        if step < len(self._numbers):
            return self._numbers[step]
        return step + (self._numbers[-1] + 1 - len(self._numbers) if self._numbers else 0)

    def _number(self, pattern: PatternId) -> int:
        return self.patterns.setdefault(pattern, len(self.patterns))

    def _stop_following(self) -> None:
        for kind in self._followers:
            self._readers.pop(kind, None)

    def _draw_input(self, node: int, text: str) -> None:
        self._input_cost += _EDIT_COST + len(text)
        if self._input_cost <= INPUT_BUDGET:
            self._mirror.draw(node, text)
        else:
            self._stop_following()

    def _locate(self, *location: Any) -> None:
        self.locations.append(location)

    def _end_input(self, function: str | None) -> None:
        self.function, self.input = function, self._mirror.take_edits()
        self.input_cut = self._input_cost > INPUT_BUDGET
        if not self.input_cut:
            self._readers[lines.Drawn] = self._mirror.draw
        self._mark()

    def _mark(self) -> None:
        """The next step that the run counts begins here."""
        if self._converting:
            self._checkpoints[len(self._numbers) :] = [self._mirror.checkpoint()]

    def _end_step(self, step: Step, node: int) -> None:
        edits = without_bare_replacements(self.take_edits()) if self._converting else self.take_edits()
        root = Root.of(step.root, 0 if self.input_cut else node)
        self._numbers.append(self.keep_step(step.kind, step.pattern, root, edits))
        self._mark()

    def _end_comparison(self, kind: str) -> None:
        if edits := self.take_edits():
            self.keep_step(kind, None, Root(), edits)

    def _roll_back(self, first_step: int) -> None:
        if not self.is_cut:
            self._mirror.roll_back(self._checkpoints[first_step])
        if (edits := self.take_edits()) or self.input_cut:
            self.keep_step("rollback", None, Root(), edits)
        self._mark()

    def _decline(self, pattern: PatternId, op: Op, node: int, reason: str) -> None:
        self.keep_decline(pattern, Root.of(op, 0 if self.input_cut else node), reason)

    def _count_cut(self, steps: int, declines: int) -> None:
        self.steps_cut += steps
        self.declines_cut += declines

    def _survives(self, node: int) -> bool:
        return not self._converting and self._last_mentions.get(node, 0) > len(self._numbers)

    @cached_property
    def _last_mentions(self) -> dict[int, int]:
        """For each node, how many steps come before the last word of it."""
        mentions: dict[int, int] = {}
        steps = 0
        for event in self._log:
            if isinstance(event, lines.Listed):
                mentions |= dict.fromkeys(event.children, steps)
            elif isinstance(event, lines.Placed | lines.Dropped):
                mentions[event.node] = steps
            steps += isinstance(event, lines.StepTraced)
        return mentions
