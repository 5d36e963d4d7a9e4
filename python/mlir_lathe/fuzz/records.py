"""What the campaign and its workers tell each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["miscompile", "crash", "hang", "invalid-ir"]


class Program(NamedTuple):
    text: str
    tape: bytes | None = None
    """The choices that generated it. A seed or a mutant has none."""
    aim: str = ""
    """The pattern or op that it was generated for."""


class Cause(NamedTuple):
    """What tells one fault from another."""

    kind: Kind
    culprit: str
    """A pattern's name, `fold` and an op's name, or failing both `pass` and a name."""
    symptom: str = ""
    """Of a crash: the failed assertion, the signal or the class of the exception."""

    @property
    def pattern(self) -> str | None:
        return None if not self.culprit or self.culprit.startswith(("fold ", "pass ")) else self.culprit


@dataclass
class Sighting:
    """A program that shows a fault."""

    cause: Cause
    text: str
    summary: str
    pass_name: str | None = None
    source: str = ""
    """The Python file and line of the pattern."""
    notes: tuple[str, ...] = ()
    skipped: tuple[tuple[str, bool], ...] = ()
    """The patterns that were switched off, each with whether it is the user's."""
    before: str = ""
    """The module just before the guilty step."""
    tool_text: str = ""
    """`text` in the syntax of the other program whose passes were run."""
