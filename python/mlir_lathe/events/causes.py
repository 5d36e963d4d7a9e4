"""Who is to blame for a change, from the actions around it.

A *point* is a moment at which the IR is at rest: the start or end of a pass, a transform op, a driver, an
iteration or an attempt. A conversion has none inside, since it keeps old and new ops side by side until it
commits. Nor has a pattern: what it does is one step, even if it runs passes or drivers.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from .actions import (
    Action,
    AttemptBegan,
    AttemptEnded,
    Began,
    Claimed,
    ConversionBegan,
    ConversionEnded,
    DriverBegan,
    DriverEnded,
    Ended,
    IterationBegan,
    IterationEnded,
    PassBegan,
    PassEnded,
    TransformBegan,
    TransformEnded,
    UserPatternBegan,
    UserPatternEnded,
)
from .records import Op, PatternId


@dataclass(frozen=True)
class Cause:
    """Who made a change. `Culprit.kind` lists the kinds."""

    kind: str
    pass_name: str | None = None
    pattern: PatternId | None = None
    op: Op | None = None
    script_op: Op | None = None
    """The innermost transform op around the change."""
    claims: tuple[str, ...] = field(default=(), compare=False)
    """What interfaces in Python had told the pass, transform op or pattern."""


class Causes:
    """Is given the actions of a run in order."""

    def __init__(self) -> None:
        self.in_driver = self.in_iteration = self.in_conversion = False
        self.attempt: Cause | None = None
        """The outermost that is under way, outside a conversion."""
        self._passes: list[str | None] = [None]
        self._script_ops: list[Op | None] = [None]
        self._in_script = [False]
        """For each pass and transform op that is under way, which of the two it is."""
        self._claims: dict[str, None] = {}
        self._depth = 0
        """How much has begun inside that attempt or conversion, and not ended."""
        self._in_user_pattern = False

    @property
    def pass_name(self) -> str | None:
        return self._passes[-1]

    @property
    def is_busy(self) -> bool:
        return self.attempt is not None or self.in_conversion

    def advance(self, event: Action) -> Cause | None:
        """If `event` is a point, returns who has made whatever changed since the last."""
        if isinstance(event, Claimed):
            self._claims[event.claim] = None
            return None
        script_op, in_script = self._script_ops[-1], self._in_script[-1]
        cause = self._advance_busy(event) if self.is_busy else self._advance_at_rest(event)
        if cause is None or not (script_op or self._claims):
            return cause
        if in_script and cause.kind == "pass":
            cause = Cause("transform", cause.pass_name, op=script_op)
        claims = tuple(self._claims)
        if isinstance(event, PassEnded | TransformEnded | AttemptEnded):
            self._claims.clear()
        return replace(cause, script_op=script_op, claims=claims)

    def _unannounced(self) -> Cause:
        return Cause("fold" if self.in_iteration or self.in_driver else "pass", self.pass_name)

    def _advance_at_rest(self, event: Action) -> Cause | None:
        if isinstance(event, PassBegan | PassEnded | TransformBegan | TransformEnded):
            self.in_driver = False
        cause = self._unannounced()
        match event:
            case AttemptBegan():
                self.attempt = Cause("pattern", self.pass_name, event.pattern, event.op)
            case PassBegan():
                self._passes.append(event.name or self.pass_name)
                self._in_script.append(False)
            case PassEnded():
                self._passes.pop()
                self._in_script.pop()
            case TransformBegan():
                self._script_ops.append(event.op)
                self._in_script.append(True)
            case TransformEnded():
                self._script_ops.pop()
                self._in_script.pop()
            case DriverBegan():
                cause, self.in_driver = Cause("pass", self.pass_name), True
            case DriverEnded():
                self.in_driver = False
            case IterationBegan():
                # The driver gathers constants just before an iteration.
                cause = Cause("driver" if event.number > 1 or self.in_driver else "pass", self.pass_name)
                self.in_iteration = True
            case IterationEnded():
                self.in_iteration = False
            case ConversionBegan():
                cause, self.in_conversion = Cause("pass", self.pass_name), True
            case _:
                return None
        return cause

    def _advance_busy(self, event: Action) -> Cause | None:
        match event if not self._depth else None:
            case AttemptEnded():
                cause, self.attempt = self.attempt, None
                return cause
            case ConversionEnded():
                self.in_conversion = False
                return Cause("driver", self.pass_name)
            case UserPatternBegan(pattern) if self.attempt and not self._in_user_pattern:
                self.attempt, self._in_user_pattern = replace(self.attempt, pattern=pattern), True
                return None
            case UserPatternEnded():
                self._in_user_pattern = False
                return self.attempt
        self._depth += isinstance(event, Began) - isinstance(event, Ended)
        return None


def attempts(log: Iterable[Action]) -> Iterator[Cause]:
    """Each attempt of a pattern with its pass, in the order in which they began and MLIR counts them."""
    causes = Causes()
    for event in log:
        causes.advance(event)
        if isinstance(event, AttemptBegan):
            yield Cause("pattern", causes.pass_name, event.pattern, event.op)
