"""One thing that a run has to say, and its text."""

from __future__ import annotations

import linecache
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from mlir import ir

from .. import _lathe
from ..events.records import Op, Step

Severity = Literal["error", "warning", "remark"]


@dataclass(frozen=True)
class Finding:
    """Something surprising that a run did. `str()` of it reads like a compiler's diagnostic."""

    code: str
    severity: Severity
    """A run with an `error` has failed."""
    summary: str
    """What happened, in one line."""
    pattern: str | None
    """The name of the pattern to blame, if there is one."""
    location: ir.Location
    excerpt: str
    """The file, line and column of `location` and the text of that line, as far as they are known."""
    notes: tuple[str, ...]
    help: str
    """What to change."""
    step: int | None
    """The number of the step in the trace."""
    settings: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    """The fields of `GreedyConfig` and the keywords of drivers that the help names."""

    @property
    def message(self) -> str:
        """The summary, the notes and the help, one to a line."""
        return "\n".join([self.summary, *self.notes, f"help: {self.help}"])

    def __str__(self) -> str:
        summary, *rest = self.message.split("\n")
        lines = [f"--> {self.excerpt}", *rest] if self.excerpt else rest
        return "\n  ".join([f"{self.severity}[{self.code}]: {summary}", *lines])


def source_line(location: ir.Location) -> str:
    """The line of the input that `location` points at, if its file can still be read."""
    where = _lathe.describe_location(location)
    if not where:
        return ""
    path, line, _ = where.rsplit(":", 2)
    if not os.path.isfile(path):
        return ""
    linecache.checkcache(path)
    text = linecache.getline(path, int(line)).strip()
    return text if len(text) <= 160 else text[:157] + "..."


def quote(op: Op) -> str:
    """The op with its place and, if it is known, its line of the input."""
    line = source_line(op.location)
    return f"{op}  {line}" if line else str(op)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def abridge(lines: list[str], kept: int = 20) -> list[str]:
    """At most `kept` lines from each end."""
    if len(lines) <= 2 * kept + 1:
        return lines
    return [*lines[:kept], f"... {plural(len(lines) - 2 * kept, 'more line')} ...", *lines[-kept:]]


def make_finding(
    code: str,
    severity: Severity,
    summary: str,
    *,
    at: Op,
    help: str,
    step: Step | None = None,
    notes: Iterable[str] = (),
) -> Finding:
    """Builds a finding about the op `at`, which blames the pattern of `step`."""
    where = _lathe.describe_location(at.location)
    return Finding(
        code=code,
        severity=severity,
        summary=summary,
        pattern=step.pattern.name if step and step.pattern else None,
        location=at.location,
        excerpt=where and f"{where}  {source_line(at.location) or at.name}",
        notes=tuple(notes),
        help=help,
        step=step.number if step else None,
    )
