"""What goes into one run of a function, and what comes out, as plain data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ..execute.buffers import Buffer
from ..execute.signature import Array
from .monitor import ANY_SIGN, Fault


class Share(NamedTuple):
    """Where a buffer argument lies in memory that it shares with others."""

    host: int
    """The first argument in that memory."""
    shift: int
    """The elements from the first of the host to its own first."""
    strides: tuple[int, ...]


class Case(NamedTuple):
    """One input."""

    arguments: list[Array]
    globals: dict[str, Array] = {}  # noqa: RUF012  # Nothing changes a case.
    """Contents in place of the initial ones."""
    gaps: tuple[int, ...] = ()
    """For each argument, how far a dynamic offset or stride departs from that of a contiguous buffer."""
    shares: dict[int, Share] = {}  # noqa: RUF012
    seed: int = 0
    style: str = "signed"
    """With the seed, it decides what functions without a body give."""

    def in_shared_memory(self) -> list[Array]:
        """The arguments. Those that overlap are views of one new array, of which the last has the say."""
        arrays = list(self.arguments)
        for host in {share.host for share in self.shares.values()}:
            buffers = {
                index: Buffer(0, 0, share.shift, arrays[index].shape, share.strides)
                for index, share in sorted(self.shares.items())
                if share.host == host
            }
            start = min(buffer.span.start for buffer in buffers.values())
            memory = np.zeros(
                max(buffer.span.stop for buffer in buffers.values()) - start, arrays[host].dtype
            )
            for index, buffer in buffers.items():
                steps = [step * memory.itemsize for step in buffer.strides]
                first = (buffer.offset - start) * memory.itemsize
                view = np.ndarray(buffer.shape, memory.dtype, memory.view(np.uint8), first, steps)
                view[...], arrays[index] = arrays[index], view
        return arrays


class Conditions(NamedTuple):
    """What a program should not depend on, or only in its rounding."""

    rounding: int = 1
    """As for `llvm.set.rounding`: toward zero, to nearest, up or down."""
    filler: int | None = None
    """The byte that new memory holds. By default it holds poison."""
    shift: int = 0
    """How far the heap is moved."""
    disturbance: int = 0
    """What is done to the floats of the input: see `rounding.disturbed`."""


USUAL = Conditions()
TOWARD_ZERO = Conditions(rounding=0)
ROUNDED = (Conditions(rounding=2), Conditions(rounding=3), TOWARD_ZERO)
FILLED = (Conditions(filler=0), Conditions(filler=0xFF), Conditions(filler=0x5A))
MOVED = Conditions(shift=0x12300)


class Observed(NamedTuple):
    """A result, a buffer, or something that was printed or passed to a function without a body."""

    values: Array
    marks: Array
    is_news: bool = True
    """False for a buffer that holds what it was given."""

    def with_open_zeros(self) -> Observed:
        """Each zero among its floats may have either sign."""
        if self.values.dtype.kind in "biu":
            return self
        return self._replace(marks=self.marks | (self.values == 0) * np.uint8(ANY_SIGN))


class Effects(NamedTuple):
    """What a run does beside computing values."""

    race: str | None = None
    """Where two rounds of a parallel loop first conflict, as in " at model.mlir:3:8"."""
    heap_blocks: int = 0
    """How many more it allocated than it freed."""
    heap_bytes: int = 0
    stack_bytes: int = 0
    """The most that it had at once."""
    stack_is_bounded: bool = True
    """False if the input or the rounds of a loop add to its stack."""
    aliases: tuple[tuple[str, str], ...] = ()
    """Each result that is a memref, with what else reaches its memory, or an empty string."""
    returned: tuple[int, ...] = ()
    """The sizes of those among `heap_blocks` that are its results."""
    is_partial: bool = False
    """Whether it kept so many blocks that its heap and its stack were measured only so far."""


class Outcome(NamedTuple):
    steps: int
    observed: Mapping[str, Observed]
    text: str | None = ""
    """What was printed and called, with a placeholder for each value. None if that is left open."""
    steering: int = 0
    """The marks of the values that chose a branch or an address. In a native run, those of all values."""
    fault: Fault | None = None
    problem: str = ""
    """What the function did in place of returning, as in "divides by zero at model.mlir:3:8"."""
    reached: bytes = b""
    """Which blocks ran."""
    site: int = 0
    """Which check failed. The assertions of a function are numbered in order."""
    operands: tuple[int, int] = (0, 0)
    """What that check compared."""
    gaps: tuple[float, ...] = ()
    """For each comparison in the code, the difference of its operands when they were closest."""
    effects: Effects = Effects()
    is_native: bool = False
    """Whether it ran at full speed, without shadows."""


class Runs(dict[Conditions, Outcome]):
    """What one version of a function does with one input. It is run under further conditions on demand."""

    def __init__(self, case: Case, run: Callable[[Conditions], Outcome]) -> None:
        self.case, self._run = case, run

    def __missing__(self, conditions: Conditions) -> Outcome:
        self[conditions] = self._run(conditions)
        return self[conditions]
