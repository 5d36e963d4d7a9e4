"""What a step did to the IR, as a listener heard it or as two censuses show it.

Ops, values and blocks are named by their addresses, which new IR may take over once they are gone.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from .records import Op, Step


class Matched(NamedTuple):
    """The step begins at this op. Only steps that have this event have `OpState`s."""

    address: int


class Inserted(NamedTuple):
    address: int


class Moved(NamedTuple):
    address: int


class Modified(NamedTuple):
    address: int


class Rewired(NamedTuple):
    """The op only follows a value that was replaced, or was changed without notice."""

    address: int


class Replaced(NamedTuple):
    address: int
    op: Op
    values: tuple[int, ...]
    """Empty if they are not known."""


class Erased(NamedTuple):
    address: int
    next: int
    """The op that followed it, or 0."""


class BlockMade(NamedTuple):
    address: int
    arguments: tuple[int, ...]


class SymbolChanged(NamedTuple):
    """A symbol or one of its users has changed in what must agree between them."""

    address: int
    old_name: str | None
    new_name: str | None


class OpState(NamedTuple):
    """What the op was like for the changes to it since its last state."""

    address: int
    op: Op
    look: int
    """A hash of its name, attributes and result types."""
    operands: tuple[int, ...]
    results: tuple[int, ...]
    successors: tuple[int, ...]
    place: int
    """The `key` of the next op. It is 0 for a constant, which the driver moves at will."""
    weight: int
    """The sum of the magnitudes of its integer attributes."""

    @property
    def key(self) -> int:
        return self.results[0] if self.results else self.address


class StepEnded(NamedTuple):
    step: Step


class RolledBack(NamedTuple):
    """A conversion takes back the steps from this one on."""

    first_step: int


class Surroundings(NamedTuple):
    """Of an op that does not verify."""

    address: int
    symbols: tuple[str, ...]
    """The names that it defines or refers to."""
    producers: tuple[int, ...]
    children: tuple[int, ...]
    ancestors: tuple[int, ...]


class Bridge(NamedTuple):
    """After a failed conversion: a cast of the driver's, or an op that a materialization built for one."""

    address: int
    is_cast: bool


Change: TypeAlias = (
    Matched
    | Inserted
    | Moved
    | Modified
    | Rewired
    | Replaced
    | Erased
    | BlockMade
    | SymbolChanged
    | Surroundings
    | Bridge
)
ChangeLog: TypeAlias = Iterable[Change | OpState | StepEnded | RolledBack]


@dataclass
class Rewrite:
    """A step with its changes."""

    step: Step | None = None
    """None for what came after the last step, such as the commit of a conversion."""
    changes: list[Change] = field(default_factory=list)
    states: dict[int, OpState] = field(default_factory=dict)
    """By index in `changes`."""

    def addresses(self, *kinds: type[Change]) -> list[int]:
        return [change.address for change in self.changes if isinstance(change, kinds)]


def rewrites(log: ChangeLog) -> list[Rewrite]:
    """The steps that still stand, and last what came after them."""
    done: list[Rewrite] = []
    current = Rewrite()
    waiting: dict[int, list[int]] = {}
    for event in log:
        if isinstance(event, OpState):
            current.states.update(dict.fromkeys(waiting.pop(event.address, ()), event))
        elif isinstance(event, StepEnded):
            current.step = event.step
            done.append(current)
            current, waiting = Rewrite(), {}
        elif isinstance(event, RolledBack):
            while done and (step := done[-1].step) and step.number >= event.first_step:
                done.pop()
        else:
            waiting.setdefault(event.address, []).append(len(current.changes))
            current.changes.append(event)
    return [*done, current]


def folded(log: ChangeLog) -> list[Op]:
    """The ops that were replaced or updated between two censuses, but for constants that gave way."""
    (rewrite,) = rewrites(log)
    return [
        state.op
        for index, state in sorted(rewrite.states.items())
        if isinstance(rewrite.changes[index], Modified | Replaced) and state.operands
    ]
