"""What every driver does before and after its call into the extension."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from mlir import ir

from .. import _lathe
from ..events.legalization import legalizations
from ..events.records import STOP_REASONS, Outcome
from ..findings.finding import Finding
from ..report import observe
from ..report.report import Report, RewriteError
from ..support.errors import DeadCodeWarning, UsageError
from ..trace.recording import Recording
from ..trace.trace import make_trace
from .pattern_set import Compiled

Checks: TypeAlias = Literal["off", "default", "full"]
Root: TypeAlias = "ir.Module | ir.OpView | ir.Operation"
Explain: TypeAlias = Callable[["Job", Outcome, list[ir.Operation]], list[Finding]]

_CHECKS = ("off", "default", "full")
_SEVERITIES = ("error", "warning", "remark")


class Job(NamedTuple):
    """The extension reads the first fields by position."""

    library: _lathe.Library
    checks: int
    atomic: bool
    trace: bool
    compiled: Compiled
    explain: Explain

    @property
    def is_strict(self) -> bool:
        return _CHECKS[self.checks] == "full"

    def read(self, fields: Sequence[Any], roots: list[ir.Operation]) -> tuple[Outcome, list[Finding]]:
        """The extension calls this before it undoes a failed run, and returns the result."""
        changed, reason, *others = fields
        return self.explained(Outcome(changed, STOP_REASONS[reason], *others), roots)

    def explained(self, outcome: Outcome, roots: list[ir.Operation]) -> tuple[Outcome, list[Finding]]:
        is_clean = outcome.stop_reason == "finished" and not outcome.events
        return outcome, [] if is_clean else self.explain(self, outcome, roots)


def make_job(compiled: Compiled, checks: Checks, trace: bool, atomic: bool, explain: Explain) -> Job:
    if checks not in _CHECKS:
        raise UsageError(f'checks must be "default", "full" or "off", not {checks!r}')
    if not isinstance(trace, bool) or not isinstance(atomic, bool):
        raise UsageError(f"trace and atomic must be True or False, not {trace!r} and {atomic!r}")
    observe.announce(compiled.sources)
    return Job(
        compiled.library, _CHECKS.index(checks), atomic, trace or observe.wants_trace(), compiled, explain
    )


def conclude(job: Job, outcome: Outcome, findings: list[Finding], converting: bool = False) -> Report:
    """Returns the report of a run, or raises it if there is an error among `findings`.

    A public driver must call this itself, for warnings to point at its caller.
    """
    if findings:
        findings.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    trace = None
    if outcome.trace:
        undone = job.atomic and any(finding.severity == "error" for finding in findings)
        trace = make_trace(
            Recording(outcome.trace, converting), findings, legalizations(outcome.events), undone
        )
    report = Report(outcome, job.compiled.names, findings, trace)
    observe.publish(report)
    for finding in findings:
        if finding.severity == "error":
            raise RewriteError(report)
        if finding.code == "dead-code" and finding.severity == "warning":
            warnings.warn(str(finding), DeadCodeWarning, stacklevel=3)
    return report
