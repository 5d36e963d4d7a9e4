"""Each part watches one run of a pass for one concern."""

from __future__ import annotations

import re
from contextlib import ExitStack

from mlir import ir

from .. import _lathe
from ..events.actions import Action, ConversionBegan, ConversionEnded
from ..events.legalization import Legalization, Legalizer
from ..events.notes import DeadCodeErased
from ..events.records import Op
from ..findings import passes, wording
from ..findings.finding import Finding
from ..report.actions import on_diagnostics
from ..rewrite.diagnosis import is_emptied


class Part:
    def __init__(self, name: str, root: ir.Operation) -> None:
        self.findings: list[Finding] = []
        self._name, self._root = name, root

    def hear(self, event: Action) -> bool | None:
        """As for a `Follower`. Of a pass or a driver that this one runs, it hears only the start and end."""
        return None

    def finish(self) -> None:
        """The pass has ended."""


class Lookout:
    """An action does not say whether it did anything, so this compares."""

    def __init__(self, root: ir.Operation) -> None:
        self._root = root
        self.digest = self.size = self.ops_read = 0
        self.has_changed()

    def has_changed(self) -> bool:
        """Since the last call. To replace an op by its like counts."""
        earlier = self.digest
        self.digest, self.size, _ = _lathe.digest(self._root, locations=False, addresses=True)
        self.ops_read += self.size
        return self.digest != earlier


class DeadCode(Part):
    _MOST_LISTED = 20

    def __init__(self, name: str, root: ir.Operation) -> None:
        super().__init__(name, root)
        self._before = _lathe.Census(root, dead_code=True)

    def finish(self) -> None:
        if ops := self._before.erased_dead_code(_lathe.Census(self._root)):
            note = DeadCodeErased(None, tuple(Op(*op) for op in ops[: self._MOST_LISTED]), len(ops))
            self.findings.append(passes.in_pass(wording.dead_code(note, is_emptied(self._root)), self._name))


class Legalizations(Part):
    _FAILURE = re.compile(r"failed to legalize operation '([^']*)'")

    def __init__(self, name: str, root: ir.Operation) -> None:
        super().__init__(name, root)
        self._open: list[tuple[Legalizer, ExitStack]] = []

    def hear(self, event: Action) -> None:
        if isinstance(event, ConversionBegan):
            self._open.append((Legalizer(), ExitStack()))
            self._open[-1][1].enter_context(on_diagnostics(self._root.context, self._note))
        elif isinstance(event, ConversionEnded):
            self._open.pop()[1].close()
        elif self._open:
            legalizer = self._open[-1][0]
            legalizer.advance(event)
            del legalizer.trees[:-1]  # The driver stops at the first op that fails.

    def _note(self, diagnostic: ir.Diagnostic) -> bool:
        if match := self._FAILURE.match(diagnostic.message):
            op = Op(match[1], diagnostic.location)
            node = next((node for node in self._open[-1][0].trees if node.op == op), Legalization(op))
            self.findings.append(passes.unlegalized(self._name, node))
        return False
