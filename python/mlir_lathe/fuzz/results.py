"""What `lathe.fuzz` returns."""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import cached_property
from pathlib import Path
from typing import Any

from mlir import ir

from ..findings.finding import plural
from .records import Kind
from .state import Entry, State

_MOST_LISTED = 20


class Fault:
    """One cause. `str()` of it says who did what, on which input."""

    def __init__(self, entry: Entry, folder: Path | None, parse: Callable[[str], ir.Module]) -> None:
        sighting, self._parse = entry.sighting, parse
        self.kind: Kind = sighting.cause.kind
        self.pattern = sighting.cause.pattern
        """The guilty pattern, or None for a fold or a pass without patterns."""
        self.pass_name = sighting.pass_name
        self.transform = entry.target
        """The pipeline, the command or the name of the function in which it was found."""
        self.summary, self.notes = sighting.summary, notes_of(entry)
        self.text = sighting.text
        """The reduced module."""
        self.count = entry.count
        """How many programs went wrong with it at work."""
        self.is_new = not entry.is_reported
        """False if an earlier campaign in the same folder has reported it."""
        self.path = folder / entry.file if folder and entry.file else None
        """Its lit test."""

    @cached_property
    def module(self) -> ir.Module:
        return self._parse(self.text)

    def __str__(self) -> str:
        place = [f"--> {self.path}"] if self.path else []
        return "\n  ".join([f"error[{self.kind}]: {self.summary}", *place, *self.notes])

    def __repr__(self) -> str:
        return f"<Fault {self.kind}: {self.summary}>"


def notes_of(entry: Entry) -> tuple[str, ...]:
    names = ", ".join(dict.fromkeys(f"'{name}'" for name, _ in entry.sighting.skipped))
    hidden = [f"it shows only once these are mended or switched off: {names}"] if names else []
    return (*entry.sighting.notes, *hidden)


class Campaign:
    """What a campaign tried and found. The counts of programs are of this run alone."""

    def __init__(
        self,
        state: State,
        earlier: State,
        faults: list[Fault],
        fixed: list[Fault],
        seconds: float,
        own: Container[str],
    ) -> None:
        """`own` has the names of the user's patterns."""
        counts = state.counts - earlier.counts
        self.programs = counts["programs"]
        """How many valid programs the transform was given."""
        self.changed = counts["changed"]
        self.refused = counts["refused"]
        """On how many it failed in good order, with an error."""
        self.checked = counts["checked"]
        """How many of those that it changed were run before and after, and compared."""
        self.unchecked = counts["unchecked"]
        """How many more were chosen for that, and could not be compared."""
        self.faults = faults
        self.fixed = fixed
        """The faults of earlier campaigns in the same folder whose tests now pass."""
        self.applied = dict(state.applied.most_common())
        """For each pattern, and as `fold NAME` for each op that was folded: in how many programs."""
        self.never_applied = sorted(
            state.patterns - state.applied.keys(), key=lambda name: (name not in own, name)
        )
        """The user's own come first."""
        self.seconds = seconds
        self._reasons, self._unconfirmed = state.reasons, counts["unconfirmed"]

    @property
    def problem(self) -> str:
        """Why the campaign says nothing about the transform, if that is so."""
        if self.refused >= self.programs:
            return "the transform failed on every program"
        if self.unchecked and not self.checked:
            return "no result could be compared; give a lowering, or look only for crashes"
        if not self.changed:
            return "the transform changed no program; give seeds that it changes"
        return ""

    def explain(self) -> str:
        """The new faults in full, and a summary."""
        new = [fault for fault in self.faults if fault.is_new]
        known = len(self.faults) - len(new)
        found = plural(len(new), "new fault" if known else "fault") + f" and {known:,} known" * bool(known)
        lines = [
            f"{found} in {plural(self.programs, 'program')}: {self.changed:,} were changed, "
            f"and {self.checked:,} of those compared"
        ]
        if self.unchecked:
            lines.append(
                f"{self.unchecked:,} could not be compared, as in: {self._reasons['unchecked'][:300]}"
            )
        if self.refused:
            lines.append(f"the transform failed on {self.refused:,}, as in: {self._reasons['refused'][:300]}")
        if self._unconfirmed:
            lines.append(
                f"{self._unconfirmed:,} did not show again, as in: {self._reasons['unconfirmed'][:300]}"
            )
        lines += [self.problem] if self.problem and not self.faults else []
        lines += [f"fixed: {fault.summary}" for fault in self.fixed]
        if names := self.never_applied:
            more = f", and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
            lines.append(f"never applied: {', '.join(names[:_MOST_LISTED])}{more}")
        return "\n\n".join([*map(str, new), "\n".join(lines)])

    def summary(self) -> dict[str, Any]:
        """As in `summary.json`."""
        counts = (
            "programs",
            "changed",
            "refused",
            "checked",
            "unchecked",
            "seconds",
            "applied",
            "never_applied",
        )
        fields = ("kind", "pattern", "pass_name", "transform", "summary", "count", "is_new")

        def described(faults: list[Fault]) -> list[dict[str, Any]]:
            return [
                {name: getattr(fault, name) for name in fields} | {"test": fault.path and fault.path.name}
                for fault in faults
            ]

        lists = {"faults": described(self.faults), "fixed": described(self.fixed)}
        return lists | {name: getattr(self, name) for name in counts}

    def __repr__(self) -> str:
        return f"<Campaign programs={self.programs} checked={self.checked} faults={self.faults}>"
