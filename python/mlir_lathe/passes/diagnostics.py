"""Turns what a pass raises or finds into MLIR diagnostics."""

from __future__ import annotations

import traceback
from typing import TYPE_CHECKING, Any

from mlir import ir

from .. import _lathe

if TYPE_CHECKING:
    from ..findings.finding import Finding

_SEVERITIES = {
    "error": ir.DiagnosticSeverity.ERROR,
    "warning": ir.DiagnosticSeverity.WARNING,
    "remark": ir.DiagnosticSeverity.REMARK,
}


class PassError(Exception):
    """Fails a pass with a plain error, without a traceback.

    The error is at `at`: an op, a value or a location. By default it is at the op that the pass runs on.
    """

    def __init__(
        self, message: str, at: ir.OpView | ir.Operation | ir.Value[Any] | ir.Location | None = None
    ):
        super().__init__(message)
        self.location: ir.Location | None = at if at is None or isinstance(at, ir.Location) else at.location


def emit_exception(error: BaseException, pass_name: str, location: ir.Location) -> None:
    """Reports what left a pass that ran at `location`."""
    from ..report.report import RewriteError  # Importing the package loads this module, but no reports.

    if isinstance(error, PassError):
        emit("error", _first_usable(error.location, location), str(error))
    elif isinstance(error, RewriteError):
        for finding in error.report.findings:
            if finding.severity == "error":
                emit_finding(finding, location)
    else:
        emit("error", location, f"pass '{pass_name}' raised {_describe(error)}")


def emit_finding(finding: Finding, fallback: ir.Location) -> None:
    # The notes are part of the message, so that a test need not expect each of them.
    text = f"[{finding.code}] " + finding.message.replace("\n", "\n  ")
    emit(finding.severity, _first_usable(finding.location, fallback), text)


def _describe(error: BaseException) -> str:
    # The first frame is our call of the pass.
    frames = error.__traceback__ and error.__traceback__.tb_next
    details = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    summary = traceback.format_exception_only(error)[-1].partition("\n")[0]
    return f"{summary}\n{details}"


def _first_usable(wanted: ir.Location | None, fallback: ir.Location) -> ir.Location:
    # A diagnostic goes to the handlers of its location's context.
    if wanted is not None and wanted.context is fallback.context and _lathe.describe_location(wanted):
        return wanted
    return fallback


def emit(severity: str, location: ir.Location, text: str) -> None:
    _lathe.emit_diagnostic(_SEVERITIES[severity], location, text.encode(errors="backslashreplace").decode())
