"""What is known about one function once its two versions have been judged, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..execute.signature import Array
from .outcome import Case, Conditions, Outcome


class Incomparable(Exception):
    """The two versions cannot be compared. The text says why."""


class Difference(NamedTuple):
    text: str
    """As in "the result at [2] was 1, and is now 2"."""
    kind: str = "miscompile"
    """The code of its finding: `miscompile`, `rounding`, `leak` or `stack-growth`."""
    size: float = 0
    """Of two differences of one kind, the larger is shown."""


class Evidence(NamedTuple):
    """An input on which the two differ."""

    case: Case
    difference: Difference
    original: dict[Conditions, Outcome]
    vscale: int | None = None

    @property
    def arguments(self) -> list[Array]:
        """As `inputs=` takes them."""
        return self.case.in_shared_memory()


class Verdict(NamedTuple):
    """Different if it has `notes`, unchecked if it has a `reason`, and otherwise the same."""

    inputs: int = 0
    """How many counted."""
    notes: Sequence[str] = ()
    """What differs."""
    evidence: Evidence | None = None
    """Unless the solver found the difference, or no run was needed."""
    reason: str = ""
    is_proved: bool = False
    remarks: Sequence[Evidence] = ()
    """Differences that change no meaning, one of each kind."""
    shortfall: str = ""
    """Why there were fewer inputs than were asked for."""
    missed_edges: bool = False
    """Whether a comparison in the code never had equal operands."""
