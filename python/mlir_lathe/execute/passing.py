"""Puts arrays where compiled code can use them, and copies only those that it must."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..support.errors import UsageError
from .buffers import Buffer, differs, unranked
from .signature import Array, Parameter

_CACHE_LINE = 64


class Access(NamedTuple):
    """What a function may do with the memory of an argument."""

    writes: bool = True
    alignment: int = 1


class Argument:
    """An array in the form that its parameter asks for: in place, if its layout and its use allow."""

    def __init__(self, label: str, parameter: Parameter, access: Access, array: Array) -> None:
        self.label, self.parameter, self.given = label, parameter, array
        self.is_written = access.writes and parameter.form == "memref"
        """Whether the caller's array may change."""
        self._alignment = access.alignment
        # Bufferization lets a function write to its tensor arguments.
        is_private = access.writes and (parameter.form == "tensor" or not array.flags.writeable)
        self.is_in_place = parameter.is_buffer and not is_private and self._fits()
        self.twin: Argument | None = None
        """An earlier argument whose copy it shares."""
        self.copy: Array | None = None
        self._buffer = Buffer(0, 0, 0, (), ())

    def _fits(self) -> bool:
        array, parameter = self.given, self.parameter
        if parameter.element.is_padded or not array.flags.aligned or array.ctypes.data % self._alignment:
            return False
        if parameter.strides is None:
            return bool(array.flags.c_contiguous)
        steps = [step / array.itemsize for step in array.strides]
        return all(
            step.is_integer() and wanted in (None, step)
            for wanted, step in zip(parameter.strides, steps, strict=True)
        )

    def place(self) -> bytes:
        """Returns its part of the frame."""
        parameter, array = self.parameter, self.given
        if not parameter.is_buffer:
            return parameter.element.stored(array).tobytes()
        size, offset = array.itemsize, parameter.offset or 0
        if self.twin is not None:
            self._buffer = self.twin._buffer
        elif self.is_in_place:
            own = tuple(step // size for step in array.strides)
            strides = own if parameter.strides is not None else parameter.strides_for(array.shape)
            self._buffer = Buffer(0, array.ctypes.data - offset * size, offset, array.shape, strides)
        else:
            self._make_copy(Buffer(0, 0, offset, array.shape, parameter.strides_for(array.shape)))
        if parameter.shape is not None:
            return bytes(self._buffer)
        self._descriptor = ctypes.create_string_buffer(bytes(self._buffer))
        return unranked(array.ndim, ctypes.addressof(self._descriptor))

    def _make_copy(self, layout: Buffer) -> None:
        array, alignment = self.given, max(self._alignment, _CACHE_LINE)
        size, span = array.itemsize, layout.span
        memory = np.empty(len(span) * size + alignment, np.uint8)
        start = -memory.ctypes.data % alignment
        self._buffer = layout._replace(aligned=memory.ctypes.data + start - span.start * size)
        first, steps = start + (layout.offset - span.start) * size, [step * size for step in layout.strides]
        self.copy = np.ndarray(array.shape, array.dtype, memory, first, steps)
        self.copy[...] = stored = self.parameter.element.stored(array)
        if self.parameter.strides is not None and differs(self.copy, stored).any():
            raise UsageError(
                f"{self.label} is {self.parameter.name}, in whose layout the elements of an array of the "
                f"shape {array.shape} lie on top of each other"
            )

    def hand_over(self, buffer: Buffer, dtype: np.dtype[Any]) -> Array | None:
        """Its copy, if that is the buffer and has not been given away."""
        copy = self.copy
        if copy is None or buffer != self._buffer or copy.dtype != dtype or not copy.flags.c_contiguous:
            return None
        self.copy = None
        return copy

    def copy_back(self) -> None:
        if self.copy is None or not self.is_written:
            return
        written = self.parameter.element.loaded(self.copy)
        if self.given.flags.writeable:
            self.given[...] = written
        elif differs(written, self.given).any():
            raise UsageError(f"{self.label} was written to, but the array is read-only; give a copy")


def pass_arrays(
    name: str, parameters: Sequence[Parameter], accesses: Sequence[Access], arrays: Sequence[Array]
) -> list[Argument]:
    """Decides which to copy. Memrefs that share memory in Python share it in the function too."""
    arguments = [
        Argument(f"argument {index} of @{name}", *each)
        for index, each in enumerate(zip(parameters, accesses, arrays, strict=True))
    ]
    if not any(each.is_written for each in arguments):
        return arguments
    for first, second in combinations([each for each in arguments if each.parameter.is_buffer], 2):
        if not (first.is_written or second.is_written) or not _overlap(first.given, second.given):
            continue
        if tensors := [each for each in (first, second) if each.parameter.form == "tensor"]:
            tensors[0].is_in_place = False  # A tensor keeps the value that it had at the call.
        elif not (first.is_in_place and second.is_in_place):
            _share_copy(first, second)
    return arguments


def _overlap(first: Array, second: Array) -> bool:
    work: Any = 1 << 16  # Older stubs of NumPy allow no such bound.
    return bool(np.may_share_memory(first, second, max_work=work))


def _share_copy(first: Argument, second: Argument) -> None:
    views = [
        (each.given.ctypes.data, each.given.strides, each.given.shape, each.parameter.element.name)
        for each in (first, second)
    ]
    layouts = [
        (each.parameter.strides_for(each.given.shape), each.parameter.offset or 0) for each in (first, second)
    ]
    if views[0] != views[1] or layouts[0] != layouts[1]:
        misfit = second if first.is_in_place else first
        raise UsageError(
            f"{first.label} shares memory with {second.label.partition(' of ')[0]}, and one of them "
            f"would have to be copied to fit {misfit.parameter.name}; "
            "give arrays of that layout, or separate ones"
        )
    second.twin = owner = first.twin or first
    owner.is_in_place, owner.is_written = False, True
