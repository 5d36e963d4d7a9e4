"""Turns what a pass raises or finds into MLIR diagnostics."""

import traceback
from typing import Any

from mlir import ir

from .. import _lathe


class PassError(Exception):
    """Fails a pass with a plain error, without a traceback.

    The error is at `at`: an op, a value or a location. By default it is at the op that the pass runs on.
    """

    def __init__(
        self, message: str, at: "ir.OpView | ir.Operation | ir.Value[Any] | ir.Location | None" = None
    ):
        super().__init__(message)
        self.location: ir.Location | None = at if at is None or isinstance(at, ir.Location) else at.location


def emit_exception(error: BaseException, pass_name: str, location: ir.Location) -> None:
    """Reports what left a pass that ran at `location`."""
    if isinstance(error, PassError):
        _emit(ir.DiagnosticSeverity.ERROR, error.location, location, str(error))
        return
    # The first frame is our call of the pass.
    frames = error.__traceback__ and error.__traceback__.tb_next
    details = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    summary = traceback.format_exception_only(error)[-1].partition("\n")[0]
    _emit(ir.DiagnosticSeverity.ERROR, None, location, f"pass '{pass_name}' raised {summary}\n{details}")


def _emit(severity: ir.DiagnosticSeverity, at: ir.Location | None, fallback: ir.Location, text: str) -> None:
    # A diagnostic goes to the handlers of its location's context.
    location = at if at is not None and at.context is fallback.context else fallback
    _lathe.emit_diagnostic(severity, location, text.encode(errors="backslashreplace").decode())
