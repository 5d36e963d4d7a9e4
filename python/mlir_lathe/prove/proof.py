"""What the prover answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Status = Literal["proved", "refuted", "unknown"]


@dataclass(frozen=True)
class Counterexample:
    """An input on which the new code does what the old code cannot."""

    types: tuple[str, ...]
    inputs: Mapping[str, object]
    """By name: a number, `"poison"`, a list of those, or the text of a flag or predicate."""
    summary: str
    """How the two sides differ, in one line."""
    notes: tuple[str, ...]
    """The inputs, and what each op gives on either side."""
    is_numeric: bool = False
    """Whether only finite floats differ, so that it may be a matter of rounding."""

    def __str__(self) -> str:
        return "\n".join([self.summary, *self.notes])


@dataclass(frozen=True, repr=False)
class Proof:
    """The answer for a rule or a pair of programs. It is true only if its status is `"proved"`."""

    subject: str
    status: Status
    proved: tuple[str, ...] = ()
    """The types for which a rule was proved, or the names of the functions that were."""
    counterexample: Counterexample | None = None
    reason: str | None = None
    """Why the status is `"unknown"`."""
    notes: tuple[str, ...] = ()
    uncovered: tuple[str, ...] = ()
    """The kinds of types that a proved rule may match, and of which the proof says nothing."""

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        proved = ", ".join(self.proved)
        if self:
            gaps = [f"not covered: {', '.join(self.uncovered)}"] if self.uncovered else []
            return "\n  ".join([f"proved: {self.subject}, for {proved}", *gaps, *self.notes])
        example = self.counterexample
        lines = [f"{self.status}: {self.subject}: {example.summary if example else self.reason}"]
        lines += example.notes if example else ()
        lines += [f"it was proved for {proved}"] if proved else []
        return "\n  ".join([*lines, *self.notes])

    __repr__ = __str__
