"""The findings of a check of results."""

from collections.abc import Callable, Sequence

from mlir import ir

from .. import _lathe
from ..bisect.api import Culprit
from ..findings.finding import Finding, Severity, plural, source_line
from .comparison import show
from .report import FunctionFinding, Miscompile
from .verdict import Evidence, Verdict

_MOST_SUSPECTS = 8
_REMARKS: dict[str, tuple[Severity, str, str]] = {
    "rounding": (
        "remark",
        "rounds differently",
        "if results must be the same to the last bit, set the tolerance to 0",
    ),
    "leak": ("warning", "now leaks memory", "free each buffer that the function does not hand on"),
    "stack-growth": (
        "warning",
        "now needs more stack",
        "keep large buffers on the heap, and allocate small ones outside of loops",
    ),
}


def describe_evidence(evidence: Evidence) -> list[str]:
    case = evidence.case
    notes = [f"vscale = {evidence.vscale}"] if evidence.vscale else []
    notes += [f"argument {index} = {show(array)}" for index, array in enumerate(case.arguments)]
    notes += [f"the global @{name} = {show(array)}" for name, array in case.globals.items()]
    for index, (host, shift, _) in case.shares.items():
        if index != host:
            where = (
                f"{plural(abs(shift), 'element')} {'after' if shift > 0 else 'before'}" if shift else "with"
            )
            notes.append(f"argument {index} begins {where} argument {host}, in the same memory")
    return [*notes, evidence.difference.text]


def _finding(
    code: str,
    severity: Severity,
    name: str,
    location: ir.Location,
    summary: str,
    notes: Sequence[str],
    help: str,
) -> FunctionFinding:
    return FunctionFinding(
        code=code,
        severity=severity,
        summary=f"@{name} {summary}",
        pattern=None,
        location=location,
        excerpt=_excerpt(location, f"@{name}"),
        notes=tuple(notes),
        help=help,
        step=None,
        function=name,
    )


def explain_unchecked(name: str, location: ir.Location, reason: str) -> Finding:
    help = "remove that obstacle, or accept the risk with allow_unchecked=True"
    if "lower" in reason:
        help = "give a lowering that is not the transform, a reference, or an evaluate method for each op; "
        help += "or accept the risk with allow_unchecked=True"
    return _finding("unchecked", "error", name, location, "was changed, and was not compared", [reason], help)


def explain_own_lowering(name: str, location: ir.Location) -> Finding:
    summary = "is the same code on both sides, since the transform does just what the lowering does"
    help = "if the two share their patterns, nothing was checked; give a reference, or an evaluate method"
    return _finding("own-lowering", "warning", name, location, summary, [], help)


def explain_remarks(name: str, location: ir.Location, verdict: Verdict) -> list[Finding]:
    """What there is to say about a function that computes the same."""
    findings: list[Finding] = []
    for evidence in verdict.remarks:
        severity, summary, help = _REMARKS[code := evidence.difference.kind]
        findings.append(_finding(code, severity, name, location, summary, describe_evidence(evidence), help))
    if verdict.shortfall:
        summary = f"was compared on only {plural(verdict.inputs, 'input')}, fewer than were asked for"
        help = "raise time_limit, ask for fewer inputs, or give your own"
        findings.append(_finding("few-inputs", "warning", name, location, summary, [verdict.shortfall], help))
    return findings


def explain_miscompile(
    name: str,
    location: ir.Location,
    notes: Sequence[str],
    evidence: Evidence | None,
    culprit: Culprit | None,
    reduce: Callable[[], ir.Module] | None,
) -> Miscompile:
    summary, what = f"@{name} no longer computes the same", f"@{name}"
    help = "check_results, which is given the transform, names the step that did it"
    if reduce:
        help = "this finding's reduce() gives a small module that shows it"
    if culprit:
        summary = f"{culprit.actor} changes what @{name} computes"
        suspects = [f"it may have been {suspect}" for suspect in culprit.suspects[:_MOST_SUSPECTS]]
        run = [f"this was in {culprit.pass_run}"] if culprit.pass_run else []
        notes = [*run, *suspects, *culprit.changes, *notes]
        if culprit.op and _lathe.describe_location(culprit.location):
            location, what = culprit.location, culprit.op
    arguments = evidence.arguments if evidence else []
    return Miscompile(
        code="miscompile",
        severity="error",
        summary=summary,
        pattern=culprit.pattern if culprit else None,
        location=location,
        excerpt=_excerpt(location, what),
        notes=tuple(notes),
        help=help,
        step=None,
        function=name,
        arguments=tuple(arguments),
        pass_name=culprit.pass_name if culprit else None,
        actor=culprit.actor if culprit else "",
        _reduce=reduce,
    )


def _excerpt(location: ir.Location, what: str) -> str:
    where = _lathe.describe_location(location)
    return where and f"{where}  {source_line(location) or what}"
