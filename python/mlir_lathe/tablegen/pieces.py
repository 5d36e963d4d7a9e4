"""What an imported class knows of its source, and what it lacks of it."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from ..dialect.fields import Field


@dataclass(frozen=True)
class OpaquePiece:
    """A part of a definition that only C++ has."""

    subject: str
    """The op, the `!type`, the `#attribute` or the dialect."""
    piece: str
    consequence: str
    """What happens without it."""
    location: str
    """The file and the line of the definition."""

    def __str__(self) -> str:
        return f"{self.location}: {self.subject}: {self.piece}: {self.consequence}"


@dataclass
class Source:
    """What a class was imported from. It is defined from this again whenever it is extended."""

    name: str
    location: str
    fields: tuple[Field, ...] = ()
    format: str | None = None
    obstacle: str | None = None
    """Why the syntax cannot be had, whichever directives are added."""
    own_format: str | None = None
    """The format that an extension has given."""
    lacking_syntax: str | None = None
    """Why the class, as it is now, does not have its syntax."""
    lacks: list[tuple[str, str, str]] = dataclasses.field(default_factory=list)
    """The other pieces, each with its consequence and the method or the trait that makes up for it."""

    def lack(self, piece: str, consequence: str, remedy: str = "") -> None:
        if (piece, consequence, remedy) not in self.lacks:
            self.lacks.append((piece, consequence, remedy))
