"""The memory of instrumented code, and its shadow, as Python sees them."""

import ctypes
import math
import mmap
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..execute.buffers import Buffer
from ..execute.signature import Array, Parameter
from .monitor import MARKS, POISON, READABLE, WRITABLE, Monitor
from .outcome import Case, Conditions

ARENA_BYTES = 1 << 30
ADDRESS_SPACE = 14 * ARENA_BYTES
"""What a child may map: the arena, its shadow and its stamps, which are mostly never touched, and more."""
_ALIGNMENT = 256
_GAP = 4096
_HEADER = 0x20
_EDGE = b"\xfe" * _ALIGNMENT
_MAP_NORESERVE = 0x4000


class OutOfReach(Exception):
    """A descriptor leads to memory that the program does not have."""


class Arena:
    """It takes over the monitor, so make it in a child."""

    def __init__(self, monitor: Monitor) -> None:
        self._memory, self._low = _reserve(2 * ARENA_BYTES)
        self._high = self._low + ARENA_BYTES
        self._state = state = monitor.state
        self._heap, self._stack = state["heap"], state["stack"]
        state["low"].value, state["size"].value = self._low, ARENA_BYTES
        self._heap.value, self._stack.value = self._low, self._high
        self._stamps: mmap.mmap | None = None
        self._edges: list[int] | None = None

    def keep_stamps(self) -> None:
        """Makes room for what tells which round of a parallel loop has touched a byte."""
        if self._stamps is None:
            self._stamps, self._state["stamps"].value = _reserve(8 * ARENA_BYTES)

    def reset(self, conditions: Conditions, watches_edges: bool) -> None:
        ctypes.memset(self._high, 0, self._heap.value - self._low)
        ctypes.memset(self._stack.value + ARENA_BYTES, 0, self._high - self._stack.value)
        self._heap.value, self._stack.value = self._low + conditions.shift, self._high - _ALIGNMENT
        self._state["fresh"].value = READABLE | WRITABLE | (POISON if conditions.filler is None else 0)
        self._state["filler"].value = conditions.filler or 0
        self._edges = [] if watches_edges else None

    def allocate(self, size: int, shadow: int = READABLE | WRITABLE, freeable: bool = False) -> int:
        address = self._heap.value + _GAP
        end = address + -(-size // _ALIGNMENT) * _ALIGNMENT + _ALIGNMENT
        if end > self._stack.value:
            raise MemoryError
        self._heap.value = end
        ctypes.memset(address + ARENA_BYTES, shadow, size)
        if freeable:
            ctypes.c_int64.from_address(address - 8).value = size
            ctypes.memset(address - 8 + ARENA_BYTES, _HEADER, 8)
        if self._edges is not None:
            self._edges.append(address + size)
            ctypes.memmove(address + size, _EDGE, len(_EDGE))
        return address

    def are_edges_whole(self) -> bool:
        """Whether code without shadows has kept from writing just past what it was given."""
        return all(ctypes.string_at(edge, len(_EDGE)) == _EDGE for edge in self._edges or ())

    def allocate_buffer(self, parameter: Parameter, shape: tuple[int, ...], gap: int = 0) -> Buffer:
        offset = gap if parameter.offset is None else parameter.offset
        buffer = Buffer(0, 0, offset, shape, parameter.strides_for(shape, gap))
        return self._place([(buffer, offset)], parameter.element.dtype)[0]

    def allocate_shared(self, parameters: Sequence[Parameter], case: Case) -> dict[int, Buffer]:
        """The buffers of the arguments that overlap."""
        placed: dict[int, Buffer] = {}
        for host in {share.host for share in case.shares.values()}:
            group = {index: share for index, share in case.shares.items() if share.host == host}
            buffers = [
                (Buffer(0, 0, parameters[index].offset or 0, case.arguments[index].shape, strides), shift)
                for index, (_, shift, strides) in group.items()
            ]
            placed |= zip(group, self._place(buffers, parameters[host].element.dtype), strict=True)
        return placed

    def _place(self, buffers: Sequence[tuple[Buffer, int]], dtype: np.dtype[Any]) -> list[Buffer]:
        """Puts buffers into one block. Each comes with where its first element is to be, among the others."""
        start = min(min(buffer.span.start, 0) + at - buffer.offset for buffer, at in buffers)
        stop = max(max(buffer.span.stop, 0) + at - buffer.offset for buffer, at in buffers)
        # What lies between the elements belongs to someone else.
        base = self.allocate((stop - start) * dtype.itemsize, shadow=0, freeable=True)
        placed = [
            buffer._replace(allocated=base, aligned=base + (at - buffer.offset - start) * dtype.itemsize)
            for buffer, at in buffers
        ]
        for buffer in placed:
            self._shadow(buffer, dtype)[...] = READABLE | WRITABLE
        return placed

    def clear_marks(self, marks: int) -> None:
        for start, stop in (self._low, self._heap.value), (self._stack.value, self._high):
            shadow = np.frombuffer(self._memory, np.uint8, stop - start, start - self._low + ARENA_BYTES)
            shadow &= 0xFF ^ marks

    def room_at(self, address: int, most: int) -> int:
        self.check(address, 1)
        return min(most, self._high - address)

    def put(self, data: bytes, spare: int = 0) -> int:
        address = self.allocate(len(data) + spare)
        ctypes.memmove(address, data, len(data))
        return address

    def check(self, address: int, size: int) -> None:
        if size and not (self._low <= address and 0 < size <= self._high - address):
            raise OutOfReach

    def views(self, buffer: Buffer, dtype: np.dtype[Any]) -> tuple[Array, Array]:
        """The elements of a buffer, and their shadows, which have one more axis, for the bytes."""
        if min(buffer.shape, default=0) < 0 or math.prod(size or 1 for size in buffer.shape) > ARENA_BYTES:
            raise OutOfReach
        span, size = buffer.span, dtype.itemsize
        self.check(buffer.aligned + span.start * size, (span.stop - span.start) * size)
        return buffer.view(dtype), self._shadow(buffer, dtype)

    def _shadow(self, buffer: Buffer, dtype: np.dtype[Any]) -> Array:
        size = dtype.itemsize
        strides = (*(step * size for step in buffer.strides), 1)
        shadow = Buffer(0, buffer.aligned + ARENA_BYTES, buffer.offset * size, (*buffer.shape, size), strides)
        return shadow.view(np.dtype(np.uint8))


def _reserve(size: int) -> tuple[mmap.mmap, int]:
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    return memory, ctypes.addressof(ctypes.c_char.from_buffer(memory))


def marks_of(shadow: Array) -> Array:
    """The marks of each element. What has been freed counts as poison."""
    if shadow.size and (lowest := shadow.min()) == shadow.max():
        return np.full(shadow.shape[:-1], _MARKS_BY_SHADOW[lowest])
    return np.asarray(np.bitwise_or.reduce(_MARKS_BY_SHADOW[shadow], axis=-1))


_MARKS_BY_SHADOW = np.array([byte & MARKS if byte & READABLE else POISON for byte in range(256)], np.uint8)
