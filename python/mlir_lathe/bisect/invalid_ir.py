"""Names the step that left IR that does not verify."""

from mlir import ir

from ..events.records import Op
from ..findings.finding import Finding
from ..findings.passes import invalid_ir
from ..report.actions import on_diagnostics
from ..support.pipelines import Transform
from ..support.walking import verifies
from .api import blame


def explain_invalid_ir(module: ir.Module, transform: Transform) -> Finding | None:
    """`module` verifies, and what `transform` makes of it does not."""
    with on_diagnostics(module.context, lambda diagnostic: True):
        culprit = blame(module, transform, verifies)
    try:
        culprit.after.operation.verify()
    except ir.MLIRError as error:
        suspects = (f"it may have been {each}" for each in culprit.suspects)
        notes = [error.error_diagnostics[0].message, *suspects, *culprit.changes]
        at = Op(culprit.op, culprit.location)
        return invalid_ir(culprit.actor, culprit.pattern, at, notes, bool(culprit.source))
    return None
