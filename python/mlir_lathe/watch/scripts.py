"""Explains a pass that fails in a transform script, or over an op that lacks an interface."""

from __future__ import annotations

from contextlib import ExitStack

from mlir import ir

from ..findings.schedules import missing_interface
from ..report.actions import is_error, on_diagnostics, sketch
from ..schedule.failures import Failures, ops_lacking, read_diagnostic
from .parts import Part


class Scripts(Part, Failures):
    def __init__(self, name: str, root: ir.Operation) -> None:
        Part.__init__(self, name, root)
        Failures.__init__(self)
        self._handler = ExitStack()
        self._handler.enter_context(on_diagnostics(root.context, self._note))

    def _note(self, diagnostic: ir.Diagnostic) -> bool:
        if is_error(diagnostic):
            self.errors.append(read_diagnostic(diagnostic))
        return False

    def finish(self) -> None:
        self._handler.close()
        if self.has_failed:
            self.findings.append(self.finding(self._root, sketch(self._root)))
        else:
            self.findings += [missing_interface(*each) for each in ops_lacking(self._root, self.errors)[:1]]
