"""The memory of instrumented code, and its shadow, as Python sees them."""

import ctypes
import math
import mmap
from typing import Any

import numpy as np

from ..execute.buffers import Buffer
from ..execute.signature import Array
from .monitor import MARKS, POISON, READABLE, WRITABLE, Monitor
from .outcome import Conditions

ARENA_BYTES = 1 << 30
_ALIGNMENT = 256
_GAP = 4096
_HEADER = 0x20


class OutOfReach(Exception):
    """A descriptor leads to memory that the program does not have."""


class Arena:
    """It takes over the monitor, so make it in a child."""

    def __init__(self, monitor: Monitor) -> None:
        self._memory = mmap.mmap(-1, 2 * ARENA_BYTES, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        self._low = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self._high = self._low + ARENA_BYTES
        self._heap, self._stack, self._fresh, self._filler = map(
            monitor.variable, ("heap", "stack", "fresh", "filler")
        )
        monitor.variable("low").value, monitor.variable("size").value = self._low, ARENA_BYTES
        self._heap.value, self._stack.value = self._low, self._high

    def reset(self, conditions: Conditions) -> None:
        ctypes.memset(self._high, 0, self._heap.value - self._low)
        ctypes.memset(self._stack.value + ARENA_BYTES, 0, self._high - self._stack.value)
        self._heap.value, self._stack.value = self._low + conditions.shift, self._high
        self._fresh.value = READABLE | WRITABLE | (POISON if conditions.filler is None else 0)
        self._filler.value = conditions.filler or 0

    def allocate(self, size: int, shadow: int = READABLE | WRITABLE, freeable: bool = False) -> int:
        address = self._heap.value + _GAP
        end = address + -(-size // _ALIGNMENT) * _ALIGNMENT + _ALIGNMENT
        if end > self._high:
            raise MemoryError
        self._heap.value = end
        ctypes.memset(address + ARENA_BYTES, shadow, size)
        if freeable:
            ctypes.c_int64.from_address(address - 8).value = size
            ctypes.memset(address - 8 + ARENA_BYTES, _HEADER, 8)
        return address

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
        shadow = Buffer(
            0,
            buffer.aligned + ARENA_BYTES,
            buffer.offset * size,
            (*buffer.shape, size),
            (*(step * size for step in buffer.strides), 1),
        )
        return buffer.view(dtype), shadow.view(np.dtype(np.uint8))


def marks_of(shadow: Array) -> Array:
    """The marks of each element. What has been freed counts as poison."""
    if shadow.size and (lowest := shadow.min()) == shadow.max():
        return np.full(shadow.shape[:-1], _MARKS_BY_SHADOW[lowest])
    return np.asarray(np.bitwise_or.reduce(_MARKS_BY_SHADOW[shadow], axis=-1))


_MARKS_BY_SHADOW = np.array([byte & MARKS if byte & READABLE else POISON for byte in range(256)], np.uint8)
