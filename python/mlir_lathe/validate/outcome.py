"""What goes into one run of a function, and what comes out, as plain data."""

from typing import NamedTuple

from ..execute.signature import Array
from .monitor import Fault


class Case(NamedTuple):
    """One input."""

    arguments: list[Array]
    globals: dict[str, Array]
    """Contents in place of the initial ones."""
    gap: int = 0
    """How far a dynamic offset or stride departs from that of a contiguous buffer."""


class Conditions(NamedTuple):
    """What a program should not depend on, or only in its rounding."""

    rounding: int = 1
    """As for `llvm.set.rounding`: toward zero, to nearest, up or down."""
    filler: int | None = None
    """The byte that new memory holds. By default it holds poison."""
    shift: int = 0
    """How far the heap is moved."""


USUAL = Conditions()
TOWARD_ZERO = Conditions(rounding=0)
ROUNDED = (TOWARD_ZERO, Conditions(rounding=2), Conditions(rounding=3))
FILLED = (Conditions(filler=0), Conditions(filler=0xFF), Conditions(filler=0x5A))
MOVED = Conditions(shift=0x12300)


class Observed(NamedTuple):
    """A result, a buffer, or something that was printed."""

    values: Array
    marks: Array
    is_news: bool = True
    """False for a buffer that holds what it was given."""


class Outcome(NamedTuple):
    steps: int
    observed: dict[str, Observed]
    text: str = ""
    """What was printed, with a placeholder for each number and buffer. Those are among `observed`."""
    steering: int = 0
    """The marks of the values that chose a branch or an address."""
    fault: Fault | None = None
    problem: str = ""
    """What the function did in place of returning, as in "divides by zero at model.mlir:3:8"."""
    reached: bytes = b""
    """Which blocks ran."""
    site: int = 0
    """Which check failed. The assertions of a function are numbered in order."""
