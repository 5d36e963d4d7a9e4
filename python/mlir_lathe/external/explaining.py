"""The findings that a tool's action log is enough for. They are worded as those about MLIR's own passes."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from .. import _lathe
from ..events.records import Op
from ..findings import passes as wording
from ..findings.finding import Finding
from .action_log import ATTEMPT, CONVERSION, ITERATION, PASS, Action
from .watching import op_of, pattern_of

_DEFAULT_ITERATIONS = 10


def explain_unlegalized(log: Action, tool: str, op: Op) -> Finding | None:
    """Why a conversion failed over `op`. That ends the run, so it is the last conversion."""
    runs = [
        (run, each) for run in log.walk() if run.tag == PASS for each in run.inner if each.tag == CONVERSION
    ]
    if not runs:
        return None
    run, conversion = runs[-1]
    nodes = _legalizations(conversion, tool, op.location.context)
    node = next((node for node in reversed(nodes) if node.op.name == op.name), None)
    is_there = node is not None and _lathe.describe_location(node.op.location) == _lathe.describe_location(
        op.location
    )
    return wording.unlegalized(run.name, node if node and is_there else wording.Legalization(op))


def explain_unfinished(log: Action, tool: str, context: ir.Context) -> list[Finding]:
    """A warning for each run of a pass whose greedy driver used up MLIR's usual number of iterations."""
    findings = []
    for run in log.walk():
        scans = [each for each in run.inner if run.tag == PASS and each.name == f"({_DEFAULT_ITERATIONS})"]
        if (
            scans
            and scans[-1].tag == ITERATION
            and not any(each.name == f"({_DEFAULT_ITERATIONS + 1})" for each in run.inner)
        ):
            finding = wording.out_of_iterations(run.name, _DEFAULT_ITERATIONS, [], op_of(run, context))
            tried = dict.fromkeys(
                str(pattern_of(each, tool)) for each in scans[-1].inner if each.tag == ATTEMPT
            )
            notes = [f"in the last, it tried {', '.join(list(tried)[:8])}"] if tried else []
            findings.append(replace(finding, notes=tuple(notes)))
    return findings


def _legalizations(parent: Action, tool: str, context: ir.Context) -> list[wording.Legalization]:
    """The attempts on one op follow each other."""
    nodes: list[wording.Legalization] = []
    for attempt in parent.inner:
        if attempt.tag == ATTEMPT:
            op = op_of(attempt, context)
            if not nodes or nodes[-1].op != op:
                nodes.append(wording.Legalization(op))
            nodes[-1].attempts.append(
                wording.Attempt(pattern_of(attempt, tool), _legalizations(attempt, tool, context))
            )
    return nodes
