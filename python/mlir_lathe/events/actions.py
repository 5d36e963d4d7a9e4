"""The events that frame the work: passes, drivers, iterations, conversions and attempts.

They come from MLIR's actions in this process, from our own drivers, or from another program's action log.
Each `...Began` has its `...Ended`, properly nested, unless the run was cut short.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from .records import Op, PatternId


class PassBegan(NamedTuple):
    name: str
    """Empty for what runs nested pipelines."""
    text: str
    """The name with the options, if those are known."""
    op: Op


class PassEnded(NamedTuple):
    pass


class TransformBegan(NamedTuple):
    """An op of a script in the transform dialect."""

    op: Op


class TransformEnded(NamedTuple):
    pass


class Claimed(NamedTuple):
    """An interface in Python has told MLIR something that MLIR cannot check."""

    claim: str


class DriverBegan(NamedTuple):
    """One of ours. It has no end if it raises anything but `RewriteError`."""


class DriverEnded(NamedTuple):
    pass


class IterationBegan(NamedTuple):
    """One scan by the greedy driver."""

    number: int
    """They count from 1."""


class IterationEnded(NamedTuple):
    pass


class ConversionBegan(NamedTuple):
    pass


class ConversionEnded(NamedTuple):
    pass


class AttemptBegan(NamedTuple):
    """A pattern is offered an op. In a conversion, the attempts on the ops that it makes are inside."""

    pattern: PatternId | None
    """None for a fold, which only our own conversions tell of."""
    op: Op
    address: int = 0
    """Tells the op from the others that are alive, or is 0."""


class AttemptEnded(NamedTuple):
    result: Literal["applied", "declined", "rolled-back", "left-root", "unknown"] = "unknown"
    """An action does not say."""
    reason: str = ""
    """What the pattern gave as its reason for declining, if anything."""
    step: int | None = None
    made: tuple[str, ...] = ()
    """If it was rolled back, the names of all the ops that it made."""


class UserPatternBegan(NamedTuple):
    """Inside an attempt, which may stand for several of the user's patterns and knows no source."""

    pattern: PatternId


class UserPatternEnded(NamedTuple):
    pass


Began: TypeAlias = (
    PassBegan | TransformBegan | IterationBegan | ConversionBegan | AttemptBegan | UserPatternBegan
)
Ended: TypeAlias = (
    PassEnded | TransformEnded | IterationEnded | ConversionEnded | AttemptEnded | UserPatternEnded
)
Action: TypeAlias = Began | Ended | DriverBegan | DriverEnded | Claimed
