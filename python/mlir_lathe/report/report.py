"""What a driver returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..events.records import Op, Outcome, PatternId
from ..findings.finding import Finding, plural
from ..trace.page import render_report
from ..trace.trace import Trace

LIMITS = ("max-iterations", "max-num-rewrites", "rewrite-bound")


@dataclass(frozen=True)
class PatternStats:
    tried: int = 0
    """How often the driver offered the pattern an op, whether or not that took a call into Python."""
    applied: int = 0


class Report:
    """What a run did, and what was surprising about it."""

    def __init__(
        self, outcome: Outcome, names: Iterable[str], findings: list[Finding], trace: Trace | None = None
    ) -> None:
        self._counts = outcome.counts
        self._names = names
        self.changed: bool = outcome.changed
        self.converged: bool = outcome.stop_reason in ("finished", "unreported-change", "analyzed")
        self.stop_reason: str = "finished" if self.converged else outcome.stop_reason
        """`finished`, the limit `max-iterations`, `max-num-rewrites` or `rewrite-bound`, or the fault
        `endless-loop`, `not-legalized` or `invalid-ir`."""
        self.limit: int | None = outcome.limit if outcome.stop_reason in LIMITS else None
        """The number that the run reached, if a limit stopped it."""
        self.findings = findings
        """Errors first. A clean run has none."""
        self.legalizable_ops = list(outcome.legalizable_ops)
        """After an analysis conversion: the ops that are legal or could be made so, in order."""
        self.unlegalized_ops = list(outcome.unlegalized_ops)
        """After a partial conversion: the ops that are still not legal, in order."""
        self.trace = trace
        """Every step, if the driver was given `trace=True`."""

    def __getstate__(self) -> dict[str, Any]:
        """IR stays behind, so each listed op is pickled as its `name` and `location`."""
        sketches = {
            field: [
                op if isinstance(op, Op) else Op(op.operation.name, op.location) for op in vars(self)[field]
            ]
            for field in ("legalizable_ops", "unlegalized_ops")
        }
        return vars(self) | sketches

    @cached_property
    def stats(self) -> Mapping[str, PatternStats]:
        """By name: each of your patterns, and each of MLIR's that was tried. Equal names are added up."""
        stats = dict.fromkeys(self._names, PatternStats())
        for pattern, tried, applied in self._counts:
            name = PatternId.read(pattern).name
            known = stats.get(name, PatternStats())
            stats[name] = PatternStats(known.tried + tried, known.applied + applied)
        return stats

    def explain(self) -> str:
        """The findings as text, or one line that sums up a clean run."""
        if self.findings:
            return "\n\n".join(map(str, self.findings))
        applied = sum(applied for _, _, applied in self._counts)
        return f"no findings; patterns applied {plural(applied, 'time')}"

    def _repr_html_(self) -> str:
        return render_report(self.explain(), self.trace)

    def __repr__(self) -> str:
        codes = [finding.code for finding in self.findings]
        return f"<Report changed={self.changed} converged={self.converged} findings={codes}>"


class RewriteError(Exception):
    """A run failed. Its text is the explanation."""

    def __init__(self, report: Report) -> None:
        super().__init__(report.explain())
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,), vars(self)
