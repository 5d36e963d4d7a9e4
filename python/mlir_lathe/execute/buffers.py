"""Memref descriptors, and NumPy's view of the memory that they describe."""

from __future__ import annotations

import ctypes
import struct
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .signature import Array


class Buffer(NamedTuple):
    """A descriptor. The offset and the strides count elements."""

    allocated: int
    aligned: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def at(cls, address: int, rank: int | None) -> Buffer:
        """Reads a descriptor, which is an unranked one if `rank` is None."""
        if rank is None:
            rank, address = struct.unpack("qQ", ctypes.string_at(address, 16))
        return cls.of(struct.unpack(f"QQ{1 + 2 * rank}q", ctypes.string_at(address, 8 * (3 + 2 * rank))))

    @classmethod
    def of(cls, fields: tuple[int, ...]) -> Buffer:
        """From the words of a descriptor."""
        middle = (len(fields) + 3) // 2
        return cls(fields[0], fields[1], fields[2], fields[3:middle], fields[middle:])

    def __bytes__(self) -> bytes:
        words = self.allocated, self.aligned, self.offset, *self.shape, *self.strides
        return struct.pack(f"QQ{len(words) - 2}q", *words)

    @property
    def span(self) -> range:
        """The elements from the lowest that it has to the highest, counted from `aligned`."""
        return _span(self.offset, self.shape, self.strides)

    def view(self, dtype: np.dtype[Any]) -> Array:
        """The memory itself, as an array."""
        span, size = self.span, dtype.itemsize
        if not span:
            return np.empty(self.shape, dtype)
        memory: Any = (ctypes.c_char * (len(span) * size)).from_address(self.aligned + span.start * size)
        strides = [step * size for step in self.strides]
        return np.ndarray(self.shape, dtype, memory, (self.offset - span.start) * size, strides)


@lru_cache(maxsize=256)
def _span(offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> range:
    if 0 in shape:
        return range(offset, offset)
    reaches = [(size - 1) * step for size, step in zip(shape, strides, strict=True)]
    low, high = sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches)
    return range(offset + low, offset + high + 1)


def differs(first: Array, second: Array) -> Array:
    """For each element, whether its bits differ."""
    bits = np.dtype(f"{'u' if first.itemsize <= 8 else 'V'}{first.itemsize}")
    return np.asarray(first.view(bits) != second.view(bits))


def unranked(rank: int, descriptor: int) -> bytes:
    return struct.pack("qQ", rank, descriptor)
