"""What every driver does before and after its call into the extension."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from mlir import ir

from .. import _lathe
from ..events.records import Event, Outcome
from ..findings.finding import Finding
from ..findings.wording import explain_event
from ..report import observe
from ..report.report import Report, RewriteError
from ..support.errors import DeadCodeWarning, UsageError
from ..trace.format import Recording
from ..trace.trace import make_trace
from .pattern_set import Compiled

Checks: TypeAlias = Literal["off", "default", "full"]
Root: TypeAlias = "ir.Module | ir.OpView | ir.Operation"

_CHECKS = ("off", "default", "full")
_SEVERITIES = ("error", "warning", "remark")


class Job(NamedTuple):
    """The extension reads the first fields by position."""

    library: _lathe.Library
    checks: int
    atomic: bool
    trace: bool
    compiled: Compiled


def make_job(compiled: Compiled, checks: Checks, trace: bool, atomic: bool) -> Job:
    if checks not in _CHECKS:
        raise UsageError(f'checks must be "default", "full" or "off", not {checks!r}')
    if not isinstance(trace, bool) or not isinstance(atomic, bool):
        raise UsageError(f"trace and atomic must be True or False, not {trace!r} and {atomic!r}")
    observe.announce(compiled.sources)
    return Job(compiled.library, _CHECKS.index(checks), atomic, trace or observe.wants_trace(), compiled)


def explain_events(job: Job, events: Sequence[Sequence[Any]], converting: bool = False) -> list[Finding]:
    strict = _CHECKS[job.checks] == "full"
    return [explain_event(Event.read(event), strict=strict, converting=converting) for event in events]


def conclude(job: Job, outcome: Outcome, findings: list[Finding]) -> Report:
    """Returns the report of a run, or raises it if there is an error among `findings`.

    A public driver must call this itself, for warnings to point at its caller.
    """
    if findings:
        findings.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    trace = None
    if outcome.recording:
        undone = job.atomic and any(finding.severity == "error" for finding in findings)
        trace = make_trace(Recording(*outcome.recording), findings, outcome.legalization, undone)
    report = Report(outcome, job.compiled.names, findings, trace)
    observe.publish(report)
    for finding in findings:
        if finding.severity == "error":
            raise RewriteError(report)
        if finding.code == "dead-code" and finding.severity == "warning":
            warnings.warn(str(finding), DeadCodeWarning, stacklevel=3)
    return report
