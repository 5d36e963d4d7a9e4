"""Stands in for the functions that a module only declares.

Such a function observes its arguments, with the contents of its buffers. What it returns, and what it leaves
in its memrefs, is drawn from the seed of the input. So the two versions must make the same calls.
"""

from __future__ import annotations

import ctypes
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from mlir import ir

from ..execute.buffers import Buffer, unranked
from ..execute.entry import add_exit, lanes_of, leaves_of
from ..execute.program import locate
from ..execute.signature import Array, Element, Parameter, Signature, types_of
from ..support.errors import UsageError
from ..support.files import scratch_descriptor
from ..support.walking import ops_under, symbols_of
from .arena import Arena, OutOfReach
from .emitter import callee_of
from .monitor import POISON, READABLE, WRITABLE
from .outcome import Case
from .recording import Recorder, observe
from .values import Numbers

OBSERVE = "lathe_observe"
_BYTE = np.dtype(np.uint8)
_POINTER = Parameter("ptr", "scalar", Element("ptr", "integer", np.dtype(np.int64), 64))
_MOST_BYTES = 1 << 16
_CONVERSION = re.compile(r"%[-+ #0]*[\d*]*(?:\.[\d*]*)?[hlLjzt]*[a-zA-Z%]")
_LIBC = ctypes.CDLL(None)


class _Callee(NamedTuple):
    name: str
    signature: Signature


class Observers:
    def __init__(self, recorder: Recorder, arena: Arena, numbers: Numbers) -> None:
        self._recorder, self._arena, self._numbers = recorder, arena, numbers
        self._callees: list[_Callee] = []
        self.function = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)(self._on_call)
        """What to link as `OBSERVE`."""

    def install(self, module: ir.Operation, signatures: Mapping[str, Signature | None]) -> None:
        """Gives a body to each of these declarations, in the `llvm` dialect."""
        declarations = dict(symbols_of(module))
        for op in ops_under(module):
            # Each call of a variadic function has types of its own.
            if (name := callee_of(op) or "") in signatures and "var_callee_type" in op.attributes:
                types = [value.type for value in op.operands], [value.type for value in op.results]
                symbol = f"{OBSERVE}.{len(self._callees)}"
                self._define(module, symbol, name, None, *types)
                op.attributes["callee"] = ir.FlatSymbolRefAttr.get(symbol)
                del op.attributes["var_callee_type"]
        for name, signature in signatures.items():
            if name in declarations:
                types = types_of(declarations[name])
                declarations[name].erase()
                self._define(module, name, name, signature, *types)

    def _define(
        self,
        module: ir.Operation,
        symbol: str,
        name: str,
        signature: Signature | None,
        arguments: Sequence[ir.Type],
        results: Sequence[ir.Type],
    ) -> None:
        try:
            signature = signature or Signature(_plain(arguments), _plain(results))
            if _POINTER in signature.results:
                raise UsageError("it returns a pointer")
            add_exit(module, symbol, (arguments, results), signature, OBSERVE, len(self._callees))
        except UsageError as error:
            raise UsageError(
                f"it uses @{name}, which has no body, and nothing can stand in: {error}"
            ) from None
        self._callees.append(_Callee(name, signature))

    def reset(self, case: Case) -> None:
        self._case, self._calls = case, Counter[str]()

    def _on_call(self, number: int, frame: int) -> None:
        name, signature = self._callees[number]
        self._calls[name] += 1
        places = []
        for parameter in signature.arguments:
            places.append((parameter, frame))
            frame += parameter.size
        try:
            if name == "printf" and places and places[0][0] is _POINTER:
                self._print(iter(places))
                rng = None
            else:
                rng = np.random.default_rng([self._case.seed, zlib.crc32(name.encode()), self._calls[name]])
                self._recorder.print_text(f"a call of @{name}\n")
                for index, (parameter, address) in enumerate(places):
                    self._take(f"argument {index} of call {self._calls[name]} of @{name}", parameter, address)
                # Half of the inputs show what the code itself has left in its buffers.
                for parameter, address in places if self._case.seed % 2 else ():
                    if parameter.form == "memref" and not self._recorder.problem:
                        self._overwrite(parameter, locate(parameter, address), rng)
            for parameter in signature.results:
                self._give(parameter, frame, rng)
                frame += parameter.size
        except OutOfReach:
            self._recorder.fail(f"hands @{name} memory that is out of bounds or freed")
        except MemoryError:
            self._recorder.charge(1 << 40)

    def _take(self, label: str, parameter: Parameter, address: int) -> None:
        element = parameter.element
        if parameter is _POINTER:
            self._recorder.observed |= observe(f"the memory behind {label}", *self._behind(address))
        elif views := self._recorder.reach(locate(parameter, address), element.dtype, READABLE, "hands on"):
            self._recorder.observed |= observe(label, element.loaded(views[0]), views[1])

    def _behind(self, address: int) -> tuple[Array, Array]:
        """The bytes from where the pointer at `address` points to the end of that allocation."""
        start = ctypes.c_int64.from_address(address).value
        if not start:
            return np.zeros(0, _BYTE), np.zeros((0, 1), _BYTE)
        values, shadow = self._arena.views(
            Buffer(0, start, 0, (self._arena.room_at(start, _MOST_BYTES),), (1,)), _BYTE
        )
        end = int(np.append(shadow[:, 0] & READABLE, 0).argmin())
        return values[:end].copy(), shadow[:end]

    def _string(self, address: int) -> str:
        return self._behind(address)[0].tobytes().partition(b"\0")[0].decode(errors="replace")

    def _print(self, places: Iterator[tuple[Parameter, int]]) -> None:
        text, end = self._string(next(places)[1]), 0
        for match in _CONVERSION.finditer(text):
            self._recorder.print_text(text[end : match.start()])
            end, conversion = match.end(), match[0]
            # The manner in which a value is printed is part of the output.
            self._recorder.print_text("" if conversion == "%s" else conversion)
            for _, (parameter, address) in zip(
                range(conversion.count("*") + (conversion != "%%")), places, strict=False
            ):
                if parameter is not _POINTER:
                    self._take(self._recorder.next_label(), parameter, address)
                elif conversion.endswith("s"):
                    self._recorder.print_text(self._string(address))
        self._recorder.print_text(text[end:])

    def _draw(self, element: Element, shape: tuple[int, ...], rng: np.random.Generator | None) -> Array:
        if rng is None:
            return np.zeros(shape, element.dtype)
        return element.stored(self._numbers.of(element).array(shape, self._case.style, rng))

    def _overwrite(self, parameter: Parameter, buffer: Buffer, rng: np.random.Generator | None) -> None:
        values, shadow = self._arena.views(buffer, parameter.element.dtype)
        if (shadow & WRITABLE).all():
            values[...], shadow[...] = self._draw(parameter.element, buffer.shape, rng), READABLE | WRITABLE

    def _give(self, parameter: Parameter, address: int, rng: np.random.Generator | None) -> None:
        if parameter.is_buffer:
            common = 1 + self._case.seed // 2 % 8
            shape = (common,) if parameter.shape is None else parameter.shape
            sizes = tuple(common if size is None else size for size in shape)
            buffer = self._arena.allocate_buffer(parameter, sizes)
            self._overwrite(parameter, buffer, rng)
            data = (
                bytes(buffer) if parameter.shape is not None else unranked(1, self._arena.put(bytes(buffer)))
            )
            values, shadow = self._arena.views(Buffer(0, address, 0, (len(data),), (1,)), _BYTE)
            values[...], shadow[...] = np.frombuffer(data, _BYTE), READABLE | WRITABLE
        else:
            self._overwrite(parameter, locate(parameter, address), rng)


def _plain(types: Sequence[ir.Type]) -> tuple[Parameter, ...]:
    """A parameter for each number, vector and pointer in some types of the `llvm` dialect."""
    leaves = [leaf for type in types for _, leaf in leaves_of(type)]
    is_number = [isinstance(lanes_of(leaf)[1], ir.IntegerType | ir.FloatType) for leaf in leaves]
    return tuple(
        Parameter.of(leaf) if number else _POINTER for leaf, number in zip(leaves, is_number, strict=True)
    )


class Libraries:
    """The user's shared libraries. Their code is not guarded, so whatever it is given counts as written."""

    def __init__(self, paths: Sequence[str], arena: Arena) -> None:
        try:
            self._libraries = [ctypes.CDLL(path) for path in paths]
        except OSError as error:
            raise UsageError(f"cannot load a shared library: {error}") from None
        self.trust = ctypes.CFUNCTYPE(None)(lambda: arena.clear_marks(POISON))
        """To call after one of their functions that takes a pointer."""
        self._output = scratch_descriptor() if paths else None

    def lookup(self, name: str) -> Any:
        """None for a function that they lack, or have only from the C library."""
        standard = _address(getattr(_LIBC, name, None))
        functions = (getattr(library, name, None) for library in self._libraries)
        return next((each for each in functions if each is not None and _address(each) != standard), None)

    def listen(self) -> None:
        if self._output is not None:
            os.ftruncate(self._output, 0)
            os.lseek(self._output, 0, os.SEEK_SET)
            os.dup2(self._output, 1)

    def printed(self) -> str:
        if self._output is None:
            return ""
        _LIBC.fflush(None)
        return os.pread(self._output, os.fstat(self._output).st_size, 0).decode(errors="replace")


def _address(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value
