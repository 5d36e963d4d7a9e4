"""Which patterns and folds apply in a transform, whoever drives it."""

from __future__ import annotations

from collections.abc import Container, Iterable

from mlir import ir

from .. import _lathe
from ..events.actions import Action, AttemptBegan, AttemptEnded, ConversionEnded, UserPatternBegan
from ..events.causes import Cause, Causes
from ..events.changes import folded
from .following import Follower


class Activity(Follower):
    """Compares `module` around each attempt, so it suits small modules. Give it to `listening`.

    The patterns whose names are in `skipped` decline every op.
    """

    def __init__(self, module: ir.Module, skipped: Container[str] = ()) -> None:
        self.applied: list[Cause] = []
        """In order: each `pattern` that changed the IR, and each op that a `fold` changed or replaced."""
        self.tried: set[str] = set()
        self.given: list[object] = []
        """The patterns and sets that our drivers were given."""
        self._module, self._skipped, self._causes = module, skipped, Causes()
        self._digest = 0
        self._has_changed()
        self._open: list[tuple[Cause, int]] = []
        """In a conversion: the attempts under way, each with its place in `applied`."""
        self._census = _lathe.Census(module)

    def driver_is_given(self, patterns: Iterable[object]) -> None:
        self.given += patterns

    def hear(self, event: Action) -> bool:
        if self._causes.in_conversion:
            self._hear_in_conversion(event)
        cause = self._causes.advance(event)
        if cause and (self._has_changed() or isinstance(event, ConversionEnded)):
            before, self._census = self._census, _lathe.Census(self._module)
            if cause.kind == "pattern":
                self.applied.append(cause)
            elif cause.kind == "fold":
                ops = folded(before.compare(self._census))
                self.applied += [Cause("fold", cause.pass_name, op=op) for op in ops]
        if isinstance(event, AttemptBegan | UserPatternBegan) and event.pattern:
            self.tried.add(event.pattern.name)
            # Our own matcher takes the name of the first of the patterns that share it.
            is_shared = isinstance(event, AttemptBegan) and self._is_users(event.pattern.name)
            return is_shared or event.pattern.name not in self._skipped
        return True

    def _is_users(self, name: str) -> bool:
        return self._causes.in_driver and any(getattr(each, "name", None) == name for each in self.given)

    def _hear_in_conversion(self, event: Action) -> None:
        """A pattern that only replaces or erases its op changes nothing before the commit, and is missed."""
        if isinstance(event, AttemptBegan | AttemptEnded) and self._has_changed() and self._open:
            cause, place = self._open[-1]
            if len(self.applied) == place:
                self.applied.append(cause)
        match event:
            case AttemptBegan(pattern, op):
                self._open.append((Cause("pattern", self._causes.pass_name, pattern, op), len(self.applied)))
            case UserPatternBegan(pattern) if self._open:
                cause, place = self._open[-1]
                self._open[-1] = Cause("pattern", cause.pass_name, pattern, cause.op), place
            case AttemptEnded():
                self._open.pop()

    def _has_changed(self) -> bool:
        before, self._digest = self._digest, _lathe.digest(self._module, locations=False)[0]
        return before != self._digest
