"""Memref descriptors, and NumPy's view of the memory that they describe."""

from __future__ import annotations

import ctypes
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from mlir import runtime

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
            unranked = runtime.UnrankedMemRefDescriptor.from_address(address)
            return cls.at(unranked.descriptor, unranked.rank)
        fields = _descriptor(rank).from_address(address)
        aligned = ctypes.cast(fields.aligned, ctypes.c_void_p).value or 0
        return cls(fields.allocated, aligned, fields.offset, tuple(fields.shape), tuple(fields.strides))

    def __bytes__(self) -> bytes:
        aligned = ctypes.cast(self.aligned, ctypes.POINTER(ctypes.c_char))
        return bytes(
            _descriptor(len(self.shape))(self.allocated, aligned, self.offset, self.shape, self.strides)
        )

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
    return bytes(runtime.UnrankedMemRefDescriptor(rank, descriptor))


@cache
def _descriptor(rank: int) -> Any:
    return runtime.make_nd_memref_descriptor(rank, ctypes.c_char)  # type: ignore[no-untyped-call]
