"""Measures what repeated calls leave behind."""

import ctypes
import gc
import sys


class _Heap(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "f", "g", "used", "i", "j")
    )


def _after(call, count):
    for _ in range(count):
        call()
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _Heap
    heap = mallinfo()
    return heap.used + heap.mapped, sys.getallocatedblocks()


def growth(call):
    """The bytes and objects that 2,000 calls add. A leak is at least 32 bytes or one object a call."""
    before, after = _after(call, 200), _after(call, 2000)
    return after[0] - before[0], after[1] - before[1]
