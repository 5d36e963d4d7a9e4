"""What a check of results returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from ..events.records import Outcome
from ..findings.finding import Finding, plural
from ..report.report import Report
from ..support.errors import UsageError


@dataclass(frozen=True)
class FunctionFinding(Finding):
    """A finding of a check of results."""

    function: str = ""
    """The name of the function that it is about."""


@dataclass(frozen=True)
class Miscompile(FunctionFinding):
    """The finding `miscompile`."""

    pass_name: str | None = None
    """The innermost pass around the guilty step, if there is one."""
    actor: str = ""
    """Who made that step, as in "pattern 'to_shift' in pass 'peephole'"."""
    arguments: tuple[Any, ...] = field(default=(), compare=False)
    """An input that shows it, as `inputs=` and `Program.call` take one. It is empty if a proof found it."""
    _reduce: Callable[[], ir.Module] | None = field(default=None, compare=False, repr=False)

    def reduce(self) -> ir.Module:
        """Returns a small module that the same transform still miscompiles. It takes many checks."""
        if self._reduce is None:
            raise UsageError("reducing needs the transform: only check_results has it, and a pickle loses it")
        return self._reduce()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_reduce": None}


class ResultReport(Report):
    """Which functions were compared, and what differs."""

    def __init__(
        self,
        findings: list[Finding],
        changed: bool,
        inputs: dict[str, int],
        proved: list[str],
        skipped: dict[str, str],
    ) -> None:
        findings = sorted(findings, key=lambda finding: finding.severity != "error")
        super().__init__(Outcome(changed), (), findings)
        self.compared = list(inputs)
        """The names of the functions that were compared, whether or not they differ."""
        self.inputs = inputs
        """For each of those, how many inputs counted."""
        self.proved = proved
        """Those that the solver proved right, and that therefore were not run."""
        self.skipped = skipped
        """For each other function, why it was not compared."""

    def explain(self) -> str:
        """The findings as text, what was compared, and what was not."""
        functions, inputs = len(self.compared), sum(self.inputs.values())
        summary = f"compared {plural(functions, 'function')} on {plural(inputs, 'input')}"
        if self.proved:
            summary += f", and proved {len(self.proved):,} of them for all inputs"
        lines = [summary if self.findings else f"no findings; {summary}"]
        lines += [f"skipped @{name}: {reason}" for name, reason in self.skipped.items()]
        return "\n\n".join([*map(str, self.findings), "\n".join(lines)])

    def __repr__(self) -> str:
        codes = [finding.code for finding in self.findings]
        return f"<ResultReport compared={self.compared} skipped={list(self.skipped)} findings={codes}>"
