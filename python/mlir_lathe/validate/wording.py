"""The findings of a check of results."""

from collections.abc import Callable, Sequence

from mlir import ir

from .. import _lathe
from ..bisect.api import Culprit
from ..findings.finding import Finding, source_line
from .comparison import show
from .report import Miscompile
from .trial import Evidence

_MOST_SUSPECTS = 8


def describe_evidence(evidence: Evidence) -> list[str]:
    case = evidence.case
    notes = [f"argument {index} = {show(array)}" for index, array in enumerate(case.arguments)]
    notes += [f"the global @{name} = {show(array)}" for name, array in case.globals.items()]
    return [*notes, str(evidence.difference)]


def explain_rounding(name: str, location: ir.Location, evidence: Evidence) -> Finding:
    return Finding(
        code="rounding",
        severity="remark",
        summary=f"@{name} rounds differently",
        pattern=None,
        location=location,
        excerpt=_excerpt(location, f"@{name}"),
        notes=tuple(describe_evidence(evidence)),
        help="if results must be the same to the last bit, set the tolerance to 0",
        step=None,
    )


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
        notes = [*suspects, *culprit.changes, *notes]
        if culprit.op and _lathe.describe_location(culprit.location):
            location, what = culprit.location, culprit.op
    arguments = evidence.case.arguments if evidence else []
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
        _reduce=reduce,
    )


def _excerpt(location: ir.Location, what: str) -> str:
    where = _lathe.describe_location(location)
    return where and f"{where}  {source_line(location) or what}"
