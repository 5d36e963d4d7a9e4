"""MLIR's actions in this process as events, one at a time while they happen."""

from __future__ import annotations

from mlir import ir

from .. import _lathe
from ..events import actions as events
from ..events.actions import Action
from ..events.records import PatternId
from .actions import ActionListener, Around, sketch
from .report import Report


class Follower(ActionListener):
    """Give it to `listening`."""

    def hear(self, event: Action) -> bool | None:
        """The IR may be read meanwhile. To skip what is about to begin, return False; it still ends."""
        return None

    def driver_begins(self) -> None:
        self.hear(events.DriverBegan())

    def driver_ends(self, report: Report) -> None:
        self.hear(events.DriverEnded())

    def around_pass(self, name: str, text: str, op: ir.Operation) -> Around:
        return self._around(events.PassBegan(name, text, sketch(op)), events.PassEnded())

    def interface_claims(self, claim: str) -> None:
        self.hear(events.Claimed(claim))

    def around_transform(self, op: ir.Operation) -> Around:
        return self._around(events.TransformBegan(sketch(op)), events.TransformEnded())

    def around_iteration(self, number: int) -> Around:
        return self._around(events.IterationBegan(number), events.IterationEnded())

    def around_conversion(self) -> Around:
        return self._around(events.ConversionBegan(), events.ConversionEnded())

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        return self._around(
            events.AttemptBegan(pattern, sketch(op), _lathe.address_of(op)), events.AttemptEnded()
        )

    def around_user_pattern(self, pattern: PatternId) -> Around:
        return self._around(events.UserPatternBegan(pattern), events.UserPatternEnded())

    def _around(self, began: Action, ended: Action) -> Around:
        yield self.hear(began)
        self.hear(ended)
