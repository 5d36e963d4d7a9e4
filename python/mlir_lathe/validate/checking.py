"""Judges each function of a module, and turns the verdicts into a report."""

from __future__ import annotations

from mlir import ir

from .. import _lathe
from ..findings.finding import Finding
from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.pipelines import Transform
from .blaming import find_culprit
from .judging import judge, judge_all
from .options import Options
from .report import ResultReport
from .slices import functions_of
from .verdict import Verdict
from .versions import Version
from .wording import explain_own_lowering, explain_remarks, explain_unchecked

_OWN_LOWERING = "the transform is its own lowering, so both sides are the same code"


def check(module: ir.Operation, change: ir.Operation | Transform, options: Options) -> ResultReport:
    """`change` is the other version of the module, or what makes it."""
    before = Version(module, options)
    transform = None if isinstance(change, ir.Operation) else change
    after = Version(change, options) if isinstance(change, ir.Operation) else before.transformed(change)
    options.check_names(before.names)

    findings: list[Finding] = []
    compared, proved, skipped = {}, [], {}
    verdicts = judge_all([(name, before, after) for name in before.names], options)
    for name, verdict in zip(before.names, verdicts, strict=True):
        origin, source = before, before.source(name)
        if verdict.notes and source.is_private and name not in (options.reference or ()):
            origin, verdict = _judge_as_public(name, before, transform, verdict)
        if not verdict.notes and not verdict.reason and _is_lowered_by_transform(name, before, after):
            if transform == options.lowering:
                verdict = Verdict(reason=_OWN_LOWERING)
            elif not isinstance(lowered := before.function(name), str) and lowered.digest == after.digest(
                name
            ):
                findings.append(explain_own_lowering(name, source.op.location))
        if verdict.reason:
            skipped[name] = verdict.reason
            if not options.allow_unchecked and _needs_comparing(name, before, after):
                findings.append(explain_unchecked(name, source.op.location, verdict.reason))
            continue
        compared[name] = verdict.inputs
        proved += [name] if verdict.is_proved else []
        if verdict.notes:
            findings.append(find_culprit(name, origin, transform, verdict))
        else:
            findings += explain_remarks(name, source.op.location, verdict)

    if not compared and not findings and not options.allow_unchecked:
        reasons = "".join(f"\n  @{name}: {reason}" for name, reason in skipped.items())
        raise UsageError(f"no function could be compared:{reasons or ' the module has none with a body'}")
    changed = _lathe.digest(module, locations=False) != _lathe.digest(after.module, locations=False)
    report = ResultReport(findings, changed, compared, proved, skipped)
    if any(finding.severity == "error" for finding in findings):
        raise RewriteError(report)
    return report


def _needs_comparing(name: str, before: Version, after: Version) -> bool:
    """A private function matters only to its callers, and a change to it is a change to them."""
    source = before.source(name)
    if name in (before.options.reference or ()):
        return True
    if source.is_private and (source.is_called or name not in after.names):
        return False
    return before.digest(name) != after.digest(name)


def _is_lowered_by_transform(name: str, before: Version, after: Version) -> bool:
    """Whether the original needs the user's lowering to run, and the transform has changed it."""
    options = before.options
    return (
        options.lowering is not None
        and name not in (options.reference or ())
        and before.digest(name) != after.digest(name)
    )


def _judge_as_public(
    name: str, before: Version, transform: Transform | None, verdict: Verdict
) -> tuple[Version, Verdict]:
    """A pass may fit a private function to the arguments that its callers give, and that is no fault."""
    if transform is None:
        if not before.source(name).is_called:
            return before, verdict
        reason = "it is private, and differs on an input that its callers may never give"
        return before, Verdict(reason="; ".join([reason, *verdict.notes]))
    copy = _lathe.copy_module(before.module)
    del functions_of(copy.operation)[name].op.attributes["sym_visibility"]
    public = Version(copy, before.options)
    return public, judge(name, public, public.transformed(transform))
