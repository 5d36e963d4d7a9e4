"""The IR as a tree of lines, for traces. Each op, region and block is a node with an id that is not 0."""

from __future__ import annotations

from typing import NamedTuple

from .records import Op, PatternId, Step


class Drawn(NamedTuple):
    node: int
    text: str


class Located(NamedTuple):
    node: int
    file: str
    line: int
    column: int


class Listed(NamedTuple):
    """All the children of a node. Those that are new are drawn afterwards."""

    node: int
    children: tuple[int, ...]


class Placed(NamedTuple):
    node: int
    parent: int
    before: int
    """The next sibling, or 0."""


class Dropped(NamedTuple):
    node: int


class Retired(NamedTuple):
    """A conversion has erased the op, which stays in the IR until the commit."""

    node: int


class Superseded(NamedTuple):
    node: int
    values: str


class InputTraced(NamedTuple):
    function: str | None
    """The one that the run is confined to."""


class StepTraced(NamedTuple):
    step: Step
    node: int


class Compared(NamedTuple):
    """What came since the last step was found by comparing."""

    kind: str


class Declined(NamedTuple):
    pattern: PatternId
    op: Op
    node: int
    reason: str


class TraceCut(NamedTuple):
    """How much was only counted."""

    steps: int
    declines: int
