"""Checks one case of a lit test."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias

from mlir import ir

from .. import _lathe
from ..external.explaining import explain_unfinished
from ..external.lit_tests import Case
from ..external.tool import AnyModule, OptTool, ToolPasses
from ..external.watching import watch
from ..findings.finding import Finding
from ..passes.crashes import Crash
from ..report.report import Report, RewriteError
from ..support.errors import UsageError
from ..support.pipelines import anchored
from ..support.walking import has_body, ops_under, symbols_of
from ..trace.trace import Trace
from ..validate.api import check_results, compare_results
from ..validate.report import FunctionFinding, Miscompile, ResultReport
from ..validate.slices import functions_of
from .faults import find_fault, miscompile_fault, text_of
from .shrinking import shrink
from .tracing import trace_passes

Kind: TypeAlias = Literal["same", "different", "unchecked", "broken", "passed over"]

_PARTICULARS = re.compile(r"(?: of type .*?)? at (\S+:\d+:\d+)")


@dataclass(frozen=True)
class Verdict:
    """On one function, or on a whole case if `function` is empty."""

    path: Path
    line: int
    """Where the function begins, or else the module of the case."""
    run_line: int
    kind: Kind
    """`broken` is for a test whose tool is missing, or does not take its flags or its input."""
    function: str = ""
    cause: str = ""
    """The same for all verdicts with one cause, and from one run to the next."""
    finding: Finding | None = None
    note: str = ""
    """What a second tool makes of a finding, or where the obstacle is."""
    seconds: float = 0
    """Its share of the CPU time of its case, with that of the tool."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}{self.function and ' @'}{self.function}"


@dataclass(frozen=True)
class Checker:
    settings: dict[str, Any] = field(default_factory=dict)
    """For `check_results`."""
    lowering: str | None = None
    """Flags of each test's own tool."""
    second_tool: OptTool | None = None
    prepare: Callable[[ir.Context, OptTool], None] = lambda context, tool: None
    """Loads the dialects that we have in common with the tool."""

    def __post_init__(self) -> None:
        if self.settings:  # A wrong one must not just leave every function unchecked.
            with ir.Context(), ir.Location.unknown():
                compare_results(ir.Module.create(), ir.Module.create(), allow_unchecked=True, **self.settings)

    def check(self, case: Case) -> list[Verdict]:
        if case.passes is None:
            return [verdict_without_running(case)]
        start = _cpu_seconds()
        verdicts = self._check(case, case.passes)
        return [replace(each, seconds=(_cpu_seconds() - start) / len(verdicts)) for each in verdicts]

    def _check(self, case: Case, passes: ToolPasses) -> list[Verdict]:
        with (context := ir.Context()), ir.Location.unknown():
            try:
                self.prepare(context, passes.tool)
                module = case.load()
            except (UsageError, RewriteError) as error:
                verdicts = [_on(case, "broken", cause=str(error))]
            else:
                verdicts = _at_functions(self._compare(module, case, passes.remembering()), module)
            if case.requires and verdicts and verdicts[0].kind == "broken":
                return [_on(case, "passed over", cause=f"it requires {case.requires}")]
            if self.second_tool is None or all(each.kind != "different" for each in verdicts):
                return verdicts
            others = self._compare(module, case, passes.on(self.second_tool))
            return [_with_second_opinion(each, others, self.second_tool.name) for each in verdicts]

    def reduce(self, case: Case, verdict: Verdict) -> str:
        """Returns a small test that has the same cause."""
        assert case.passes is not None
        with (context := ir.Context()), ir.Location.unknown():
            self.prepare(context, case.passes.tool)
            module, settings = case.load(), self._settings(case, case.passes)
            if isinstance(verdict.finding, Miscompile):
                fault = miscompile_fault(verdict.finding, settings)
            else:
                fault = find_fault(module, case.passes, None, settings)
            return shrink(module, case.passes, fault, settings, progress=False).text

    def watch(self, case: Case, explains: bool, traces: bool) -> tuple[list[Finding], list[Trace]]:
        """What is surprising in the passes, and their traces, if those are wanted and they get through."""
        assert case.passes is not None
        tool = case.passes.tool
        with (context := ir.Context()), ir.Location.unknown(), suppress(UsageError, RewriteError):
            self.prepare(context, tool)
            module = case.load()
            log = watch(tool.run, case.passes.flags, text_of(module)).log if explains else None
            findings = explain_unfinished(log, tool.name, context) if log else []
            return findings, trace_passes(module, case.passes) if traces else []
        return [], []

    def _compare(self, module: ir.Module, case: Case, passes: ToolPasses) -> list[Verdict]:
        result = _lathe.copy_module(module)
        try:
            passes(result)
            settings = self._settings(case, passes)
        except RewriteError as error:
            return _verdicts(case, error.report)
        except UsageError as error:
            return [_on(case, "broken", cause=str(error))]
        if _lathe.digest(module, locations=False) == _lathe.digest(result, locations=False):
            names = [name for name, op in symbols_of(module.operation) if has_body(op)]
            return [_on(case, "same", name) for name in names or [""]]
        try:
            return _verdicts(case, check_results(module, passes, **settings))
        except RewriteError as error:
            return _verdicts(case, error.report)
        except UsageError as error:
            return [_on(case, "unchecked", cause=str(error))]

    def _settings(self, case: Case, passes: ToolPasses) -> dict[str, Any]:
        if case.lowering is not None:
            return self.settings | {
                "lowering": passes.tool.passes([f"--pass-pipeline={anchored(case.lowering)}"])
            }
        return with_lowering(self.settings, passes.tool, self.lowering)


def verdict_without_running(case: Case) -> Verdict:
    if case.passed_over or case.requires:
        return _on(case, "passed over", cause=case.passed_over or f"it requires {case.requires}")
    if case.is_foreign:
        return _on(case, "unchecked", cause="its input comes from a program that is not an opt tool")
    return _on(case, "broken", cause=case.problem)


def with_lowering(settings: dict[str, Any], tool: OptTool, flags: str | None) -> dict[str, Any]:
    if flags is None:
        return settings
    lowering = tool.passes(flags)
    lowering.pipeline()  # A misspelt pass must not just leave functions unchecked.
    return settings | {"lowering": _WhereNeeded(lowering.tool, lowering.flags)}


class _WhereNeeded(ToolPasses):
    """One lowering serves a whole suite, so it is run only where there is something of the tool's own."""

    def __call__(self, module: AnyModule) -> AnyModule:
        names = {op.name for op in ops_under(module.operation)}
        is_plain = all(map(_is_upstream, names)) and not re.search(r"!(?!llvm\.)\w+[.<]", str(module))
        return module if is_plain else super().__call__(module)


@cache
def _is_upstream(op_name: str) -> bool:
    return _plain_context().is_registered_operation(op_name)


@cache
def _plain_context() -> ir.Context:
    context = ir.Context()
    context.enable_multithreading(False)
    return context


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _on(
    case: Case, kind: Kind, function: str = "", cause: str = "", finding: Finding | None = None
) -> Verdict:
    return Verdict(case.path, case.line, case.run_line, kind, function, cause, finding)


def _at_functions(verdicts: list[Verdict], module: ir.Module) -> list[Verdict]:
    """Gives each the line of its function, unless the test has given that a location elsewhere."""
    places: dict[str, Any] = {name: each.op.location for name, each in functions_of(module.operation).items()}
    return [
        replace(each, line=place.start_line)
        if (place := places.get(each.function)) and place.is_a_file() and place.filename == str(each.path)
        else each
        for each in verdicts
    ]


def _verdicts(case: Case, report: Report) -> list[Verdict]:
    if not isinstance(report, ResultReport):
        finding = report.findings[0]
        if isinstance(finding, Crash):
            return [_on(case, "different", cause=_cause_of(finding), finding=finding)]
        return [_on(case, "broken", cause=finding.summary, finding=finding)]
    # What was skipped without a finding is unchanged, or was compared as a part of its callers.
    verdicts = {name: _on(case, "same", name) for name in [*report.compared, *report.skipped]}
    for finding in reversed(report.findings):
        name = finding.function if isinstance(finding, FunctionFinding) else ""
        if isinstance(finding, Miscompile):
            verdicts[name] = _on(case, "different", name, _cause_of(finding), finding)
        elif finding.code == "own-lowering":
            verdicts[name] = _on(case, "unchecked", name, "its passes do just what the lowering does")
        elif finding.severity == "error":
            verdicts[name] = _unchecked(case, name, report.skipped.get(name, finding.summary))
    return list(verdicts.values())


def _unchecked(case: Case, function: str, reason: str) -> Verdict:
    """Keeps what is particular to one function out of the cause, so that a suite has few."""
    place = _PARTICULARS.search(reason)
    cause = _PARTICULARS.sub("", reason).replace(f"call @{function}:", "call the function:")
    return replace(_on(case, "unchecked", function, cause), note=f"at {place[1]}" if place else "")


def _with_second_opinion(verdict: Verdict, others: list[Verdict], tool: str) -> Verdict:
    if verdict.kind != "different":
        return verdict
    other = next((each for each in others if each.function in ("", verdict.function)), None)
    if other is None:
        opinion = "the passes get through"
    elif other.kind == "same":
        opinion = "the results are the same"
    else:
        opinion = other.cause if other.kind == "different" else f"unchecked: {other.cause.splitlines()[0]}"
    return replace(verdict, note=f"with {tool}: {opinion}")


def _cause_of(finding: Crash | Miscompile) -> str:
    inside = f" in {finding.pass_name}" if finding.pass_name else ""
    return f"{finding.code}{inside}" + (f" by {finding.pattern}" if finding.pattern else "")
