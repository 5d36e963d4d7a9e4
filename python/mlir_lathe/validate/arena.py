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
_BYTE = np.dtype(np.uint8)
_SMALL = 1 << 12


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
            (ctypes.c_int64 * 3).from_address(address - 24)[:] = [1, 0, size]  # See `@heap_allocate`.
            ctypes.memset(address - 8 + ARENA_BYTES, _HEADER, 8)
        if self._edges is not None:
            self._edges.append(address + size)
            ctypes.memmove(address + size, _EDGE, len(_EDGE))
        return address

    def counted_size(self, address: int) -> int | None:
        """That of the heap block that begins there, if there is one and it is no temporary."""
        if not self._low + 24 <= address < self._heap.value:
            return None
        weight, _, size = (ctypes.c_int64 * 3).from_address(address - 24)
        return size if weight and ctypes.string_at(address - 1 + ARENA_BYTES, 1)[0] == _HEADER else None

    def are_edges_whole(self) -> bool:
        """Whether code without shadows has kept from writing just past what it was given."""
        return all(ctypes.string_at(edge, len(_EDGE)) == _EDGE for edge in self._edges or ())

    def allocate_buffer(self, parameter: Parameter, shape: tuple[int, ...], gap: int = 0) -> Buffer:
        if parameter.strides is None:  # All its memory is its own.
            base = self.allocate(math.prod(shape) * parameter.element.dtype.itemsize, freeable=True)
            return Buffer(base, base, 0, shape, parameter.strides_for(shape))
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
            self._shadow(buffer, dtype).fill(READABLE | WRITABLE)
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
        if buffer.shape and (min(buffer.shape) < 0 or math.prod(filter(None, buffer.shape)) > ARENA_BYTES):
            raise OutOfReach
        span, size = buffer.span, dtype.itemsize
        self.check(buffer.aligned + span.start * size, (span.stop - span.start) * size)
        return self.view(buffer, dtype), self._shadow(buffer, dtype)

    def view(self, buffer: Buffer, dtype: np.dtype[Any]) -> Array:
        """The elements of a buffer that is known to be in the arena."""
        return self._array(buffer, dtype.itemsize, 0, dtype)

    def _shadow(self, buffer: Buffer, dtype: np.dtype[Any]) -> Array:
        return self._array(buffer, dtype.itemsize, ARENA_BYTES, _BYTE, dtype.itemsize)

    def _array(self, buffer: Buffer, size: int, start: int, dtype: np.dtype[Any], *last: int) -> Array:
        """`size` is that of an element, and `last` that of a further axis within it."""
        if 0 in buffer.shape:
            return np.empty(buffer.shape + last, dtype)
        first = start + buffer.aligned - self._low + buffer.offset * size
        strides = [step * size for step in buffer.strides] + [1] * len(last)
        return np.ndarray(buffer.shape + last, dtype, self._memory, first, strides)


def _reserve(size: int) -> tuple[mmap.mmap, int]:
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    return memory, ctypes.addressof(ctypes.c_char.from_buffer(memory))


def marks_of(shadow: Array) -> Array:
    """The marks of each element. What has been freed counts as poison."""
    if shadow.size and _is_uniform(shadow):
        marks = np.empty(shadow.shape[:-1], np.uint8)
        marks.fill(_MARKS_BY_SHADOW[shadow.item(0)])
        return marks
    return np.asarray(np.bitwise_or.reduce(_MARKS_BY_SHADOW[shadow], axis=-1))


def _is_uniform(shadow: Array) -> bool:
    if shadow.size > _SMALL:
        return bool(shadow.min() == shadow.max())
    data = shadow.tobytes()  # NumPy takes long to get going.
    return data.count(data[0]) == len(data)


_MARKS_BY_SHADOW = np.array([byte & MARKS if byte & READABLE else POISON for byte in range(256)], np.uint8)
