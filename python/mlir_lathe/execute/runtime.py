"""The functions of MLIR's runner libraries, which the engine's wheels lack."""

import ctypes
import math
import os
import re
import sys
import time
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_char_p, c_double, c_float, c_int64, c_size_t, c_uint16, c_uint64, c_void_p
from functools import partial
from typing import Any

import numpy as np

from ..analysis.weights import named_dtype
from .buffers import Buffer
from .signature import Array

_DTYPES = {
    "I8": "int8",
    "I16": "int16",
    "I32": "int32",
    "I64": "int64",
    "U64": "uint64",
    "Ind": "uint64",
    "F16": "float16",
    "BF16": "bfloat16",
    "F32": "float32",
    "F64": "float64",
    "C32": "complex64",
    "C64": "complex128",
}
_SCALARS: dict[str, Any] = {
    "I64": c_int64,
    "U64": c_uint64,
    "F16": c_uint16,
    "BF16": c_uint16,
    "F32": c_float,
    "F64": c_double,
}
_PUNCTUATION = {"printOpen": "( ", "printClose": " )", "printComma": ", ", "printNewline": "\n"}
_PRINT_MEMREF = re.compile(rf"(_mlir_ciface_)?printMemref(Shape)?(?:(\d)d)?({'|'.join(_DTYPES)})")
_LIBC = ctypes.CDLL(None)
_PIPE_BUFFER = 4096


class Runtime:
    """Prints as the runner libraries do. A subclass can take the values instead."""

    def lookup(self, symbol: str) -> Any:
        """Returns a C function, or None if the libraries have no such symbol."""
        if match := _PRINT_MEMREF.fullmatch(symbol):
            by_pointer, shape_only, rank, element = match.groups()
            show = partial(
                self.print_buffer, dtype=named_dtype(_DTYPES[element]), shape_only=bool(shape_only)
            )
            if by_pointer:
                known = int(rank) if rank else None
                return CFUNCTYPE(None, c_void_p)(lambda at: show(Buffer.at(at, known), ranked=bool(rank)))
            if rank:
                return None
            return CFUNCTYPE(None, c_int64, c_void_p)(
                lambda rank, at: show(Buffer.at(at, rank), ranked=False)
            )

        name = symbol.removeprefix("_mlir_ciface_")
        if name in _PUNCTUATION:
            return CFUNCTYPE(None)(lambda: self.print_text(_PUNCTUATION[name]))
        if name.startswith("print") and (element := name.removeprefix("print")) in _SCALARS:
            scalar, dtype = _SCALARS[element], named_dtype(_DTYPES[element])
            return CFUNCTYPE(None, scalar)(
                lambda value: self.print_number(np.array(scalar(value)).view(dtype))
            )
        others: dict[str, tuple[Any, Callable[..., object]]] = {
            "printString": (
                CFUNCTYPE(None, c_char_p),
                lambda text: self.print_text(text.decode(errors="replace")),
            ),
            "printFlops": (CFUNCTYPE(None, c_double), self.print_flops),
            "rtclock": (CFUNCTYPE(c_double), self.clock),
            "nanoTime": (CFUNCTYPE(c_int64), lambda: int(self.clock() * 1e9)),
            "memrefCopy": (
                CFUNCTYPE(None, c_int64, c_void_p, c_void_p),
                lambda size, source, target: self.copy(
                    size, Buffer.at(source, None), Buffer.at(target, None)
                ),
            ),
        }
        if name not in others:
            return None
        prototype, function = others[name]
        return prototype(function)

    def print_text(self, text: str) -> None:
        _LIBC.fflush(None)  # The program may also call `printf`.
        sys.stdout.write(text)
        sys.stdout.flush()

    def print_number(self, value: Array) -> None:
        self.print_text(_format(value.item()))

    def print_buffer(self, buffer: Buffer, *, dtype: np.dtype[Any], ranked: bool, shape_only: bool) -> None:
        head = (
            f"{'' if ranked else 'Unranked '}Memref base@ = {hex(buffer.aligned) if buffer.aligned else 0} "
            f"rank = {len(buffer.shape)} offset = {buffer.offset} sizes = {list(buffer.shape)} "
            f"strides = {list(buffer.strides)}"
        )
        if shape_only:
            self.print_text(f"{head}\n")
            return
        show = self.character if dtype == np.int8 else _format
        data = np.atleast_1d(buffer.view(dtype))
        self.print_text(f"{head} data = \n{_format_rows(data.tolist(), 1, show)}\n")

    def character(self, byte: int) -> str:
        """C++ streams take an 8-bit integer for a character."""
        return chr(byte & 0xFF)

    def print_flops(self, flops: float) -> None:
        print(f"{flops / 1e9:f} GFLOPS", file=sys.stderr)

    def clock(self) -> float:
        return time.time()

    def copy(self, size: int, source: Buffer, target: Buffer) -> None:
        dtype = np.dtype(f"V{size}")
        target._replace(shape=source.shape).view(dtype)[...] = source.view(dtype)


class StdioRuntime(Runtime):
    """Also buffers as the libraries do, for `lathe-run`.

    Through a pipe, `mlir-runner`'s result overtakes all that was printed since the last memref, and the
    `CHECK` lines of existing tests are in that order.
    """

    def __init__(self) -> None:
        if not os.isatty(1):  # PYTHONUNBUFFERED turns C's buffer off too.
            _LIBC.malloc.restype = c_void_p
            _LIBC.setvbuf(
                c_void_p.in_dll(_LIBC, "stdout"), c_void_p(_LIBC.malloc(_PIPE_BUFFER)), 0, _PIPE_BUFFER
            )

    def print_text(self, text: str) -> None:
        data = text.encode(errors="surrogateescape")
        _LIBC.fwrite(data, c_size_t(1), c_size_t(len(data)), c_void_p.in_dll(_LIBC, "stdout"))

    def character(self, byte: int) -> str:
        return bytes([byte & 0xFF]).decode(errors="surrogateescape")

    def print_buffer(self, buffer: Buffer, *, dtype: np.dtype[Any], ranked: bool, shape_only: bool) -> None:
        super().print_buffer(buffer, dtype=dtype, ranked=ranked, shape_only=shape_only)
        _LIBC.fflush(None)


def _format(value: complex) -> str:
    if isinstance(value, int):
        return str(value)
    if isinstance(value, complex):
        return f"({_format(value.real)},{_format(value.imag)})"
    return "-nan" if math.isnan(value) and math.copysign(1, value) < 0 else f"{value:g}"


def _format_rows(rows: list[Any], depth: int, show: Callable[[Any], str]) -> str:
    if rows and isinstance(rows[0], list):
        parts, comma = [_format_rows(row, depth + 1, show) for row in rows], ", \n"
    else:
        parts, comma = [show(value) for value in rows], ", "
    return f"[{(comma + ' ' * depth).join(parts)}]"
