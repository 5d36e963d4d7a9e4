"""`lathe-opt --check-results`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from mlir import ir

from .. import _lathe
from ..findings.finding import Finding
from ..passes.diagnostics import emit, emit_finding
from ..report.actions import on_diagnostics
from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.pipelines import as_transform
from ..validate.api import check_results
from ..validate.report import FunctionFinding, Miscompile, ResultReport

_NUMBERS = {"inputs": int, "seed": int, "tolerance": float}


class ResultCheck:
    """`--check-results`, and the flags that go with it."""

    @classmethod
    def of(cls, flags: dict[str, str]) -> ResultCheck | None:
        if "check-results" in flags:
            return cls(flags)
        for flag in flags:
            if flag.startswith("check-results-") or flag == "lowering-pipeline":
                raise UsageError(f"--{flag} does nothing without --check-results")
        return None

    def __init__(self, flags: dict[str, str]) -> None:
        self.reduced: list[str] = []
        """A small module for each miscompile, if those are wanted."""
        self._explains, self._case_file = "explain" in flags, flags.get("check-results-reduce")
        self._options: dict[str, Any] = {
            "lowering": flags.get("lowering-pipeline"),
            "prove": "check-results-prove" in flags,
            "allow_unchecked": "check-results-allow-unchecked" in flags,
            "finite_inputs": "check-results-finite-inputs" in flags,
            "shared_libs": [path for path in flags.get("check-results-shared-libs", "").split(",") if path],
        }
        for name, convert in _NUMBERS.items():
            if text := flags.get(flag := f"check-results-{name}"):
                try:
                    self._options[name] = convert(text)
                except ValueError:
                    wanted = "a whole number" if convert is int else "a number"
                    raise UsageError(f"--{flag} takes {wanted}, not {text!r}") from None

    def run(self, before: ir.Module | None, after: ir.Operation | None, pipeline: str) -> None:
        if after is None:
            raise UsageError("--check-results has nothing to compare, since no pass ran")
        if before is None:
            raise UsageError(f"--check-results needs a module, and the top-level op is '{after.name}'")
        results = [_lathe.copy_module(after)]

        def transform(module: ir.Module) -> ir.Module:
            """The passes may print or count, so they run again only if there is someone to blame."""
            return results.pop() if results else as_transform(pipeline, module.context)(module)

        with on_diagnostics(after.context, lambda diagnostic: True):
            try:
                report = check_results(before, transform, **self._options)
            except RewriteError as error:
                if not isinstance(error.report, ResultReport):
                    raise
                report = error.report
            findings = [self._offer_case(finding) for finding in report.findings]
        for finding in findings:
            if self._explains or finding.severity != "remark":
                emit_finding(finding, after.location)
        reported = {each.function for each in findings if isinstance(each, FunctionFinding)}
        for name, reason in report.skipped.items():
            if name not in reported:
                emit("remark", _place_of(name, before), f"the results of @{name} were not compared: {reason}")

    def _offer_case(self, finding: Finding) -> Finding:
        if finding.code == "unchecked":
            flag = "--check-results-allow-unchecked"
            return replace(finding, help=finding.help.replace("allow_unchecked=True", flag))
        if not isinstance(finding, Miscompile):
            return finding
        if not self._case_file:
            return replace(finding, help="--check-results-reduce=FILE writes a small module that shows it")
        self.reduced.append(str(finding.reduce()))
        return replace(finding, help=f"{self._case_file} has a small module that shows it")


def _place_of(function: str, module: ir.Module) -> ir.Location:
    symbols = ir.SymbolTable(module.operation)
    if function in symbols:
        return symbols[function].location
    return module.operation.location
