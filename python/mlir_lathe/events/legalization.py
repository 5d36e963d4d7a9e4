"""How a conversion dealt with each op, as a tree."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from .actions import AttemptBegan, AttemptEnded, UserPatternBegan
from .records import Op, PatternId

Legality: TypeAlias = Literal["legal", "illegal", "dynamically-illegal", "unknown"]


class Asked(NamedTuple):
    """The driver has asked the target about an op. Only our own conversions tell of this."""

    op: Op
    legality: Legality
    parent: str | None
    """The name of the op around it."""
    is_terminator: bool


class LegalizationFailed(NamedTuple):
    """The last op of the input that was asked about has failed the conversion."""


@dataclass
class Attempt:
    """One try at legalizing an op."""

    pattern: PatternId | None
    """None for a fold. A fold that does nothing is not listed."""
    result: str = "unknown"
    """`rolled-back`: the last of `generated` could not be legalized. `left-root`: it changed other ops
    only, and was rolled back too. What applied below a rolled-back attempt was undone with it."""
    reason: str = ""
    step: int | None = None
    made: tuple[str, ...] = ()
    generated: list[Legalization] = field(default_factory=list)
    """The ops that it updated or made, as far as the driver got with them."""


@dataclass
class Legalization:
    """An op, and what the driver tried on it."""

    op: Op
    legality: Legality = "unknown"
    parent: str | None = None
    is_terminator: bool = False
    attempts: list[Attempt] = field(default_factory=list)
    is_fatal: bool = False
    """Whether it has failed the conversion."""

    @property
    def legalized(self) -> bool:
        return self.legality == "legal" or (bool(self.attempts) and self.attempts[-1].result == "applied")


class Legalizer:
    """Is given the events of a conversion in order, and passes over those of other kinds."""

    def __init__(self) -> None:
        self.trees: list[Legalization] = []
        """One for each op of the input that is known of."""
        self._open = [Attempt(None, generated=self.trees)]
        self._addresses: list[int | None] = [0]
        """For each of those, the op of the last attempt in it, or None if that op was just asked about."""

    def advance(self, event: object) -> None:
        nodes = self._open[-1].generated
        match event:
            case Asked():
                nodes.append(Legalization(*event))
                self._addresses[-1] = None
            case AttemptBegan(pattern, op, address):
                if not nodes or self._addresses[-1] not in (None, address):
                    nodes.append(Legalization(op))
                self._addresses[-1:] = address, 0
                self._open.append(Attempt(pattern))
                nodes[-1].attempts.append(self._open[-1])
            case UserPatternBegan(pattern):
                self._open[-1].pattern = pattern
            case AttemptEnded():
                attempt = self._open.pop()
                attempt.result, attempt.reason, attempt.step, attempt.made = event
                self._addresses.pop()
            case LegalizationFailed():
                nodes[-1].is_fatal = True


def legalizations(log: Iterable[object]) -> list[Legalization]:
    legalizer = Legalizer()
    for event in log:
        legalizer.advance(event)
    return legalizer.trees
