"""The findings that a tool's action log is enough for. They are worded as those about MLIR's own passes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from mlir import ir

from .. import _lathe
from ..events.actions import AttemptBegan, AttemptEnded
from ..events.legalization import Legalization, legalizations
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
    nodes = legalizations(_attempts(conversion, tool, op.location.context))
    node = next((node for node in reversed(nodes) if node.op.name == op.name), None)
    is_there = node is not None and _lathe.describe_location(node.op.location) == _lathe.describe_location(
        op.location
    )
    return wording.unlegalized(run.name, node if node and is_there else Legalization(op))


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


def _attempts(parent: Action, tool: str, context: ir.Context) -> Iterator[AttemptBegan | AttemptEnded]:
    """The log has no addresses, so ops are told apart by name and location."""
    for attempt in parent.inner:
        if attempt.tag == ATTEMPT:
            op = op_of(attempt, context)
            yield AttemptBegan(pattern_of(attempt, tool), op, hash((op.name, str(op.location))))
            yield from _attempts(attempt, tool, context)
            yield AttemptEnded()
