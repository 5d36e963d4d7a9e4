"""A compiled module."""

import ctypes
import os
import threading
from collections.abc import Sequence
from ctypes import CFUNCTYPE, c_size_t, c_void_p
from typing import Any

import numpy as np
from mlir import ir

from ..support.errors import UsageError
from ..support.walking import has_body, symbols_of
from .arguments import as_arrays
from .buffers import Buffer, unranked
from .callouts import Callouts, Evaluator
from .engine import Engine, external_symbols, load_support_libraries
from .entry import add_entry
from .escape import JUMP_BYTES, Escape
from .lowering import lower_to_llvm
from .runtime import Runtime, StdioRuntime
from .signature import Array, Parameter, Signature

FUNCTIONS = ("func.func", "llvm.func")

_LIBC = ctypes.CDLL(None)
_MALLOC = CFUNCTYPE(c_void_p, c_size_t)
_FREE = CFUNCTYPE(None, c_void_p)
_malloc, _free = _MALLOC(("malloc", _LIBC)), _FREE(("free", _LIBC))


class Program:
    """Machine code for the functions of a module. `lathe.jit` makes it."""

    def __init__(
        self,
        module: ir.Module,
        source: ir.Operation,
        opt_level: int,
        shared_libs: Sequence[str],
        as_runner: bool = False,
        callouts: Callouts | None = None,
    ) -> None:
        """Uses up `module`, which is `source` after the user's lowering.

        With `as_runner` it behaves as under `mlir-runner`: it has no guards, and C buffers its output.
        `callouts` are those of a module whose ops with `evaluate` have been replaced already.
        """
        sources = dict(symbols_of(source))
        self._signatures: dict[str, Signature] = {}
        self._refusals: dict[str, str] = {}
        for name, op in symbols_of(module.operation):
            if op.name in FUNCTIONS and has_body(op):
                try:
                    self._signatures[name] = Signature.of(op, sources.get(name))
                except UsageError as error:
                    self._refusals[name] = str(error)

        self._escape = Escape()
        callouts = callouts or Callouts(module.operation)
        self._evaluator = Evaluator(callouts)
        lower_to_llvm(module.operation, None if as_runner and not callouts.ops else self._escape.guard)
        entries, lowered = {}, dict(symbols_of(module.operation))
        with module.context:
            for name, signature in list(self._signatures.items()):
                try:
                    entries[name] = add_entry(lowered[name], signature, catches=bool(self._escape.problems))
                except UsageError as error:
                    self._refusals[name] = str(error)
                    del self._signatures[name]

        self._heap = _Heap()
        external = external_symbols(module.operation)
        symbols = self._escape.symbols() | self._evaluator.symbols()
        wanted = [name for name in external if name not in symbols]
        symbols |= _resolve(wanted, shared_libs, StdioRuntime() if as_runner else Runtime())
        if not shared_libs and not any(map(_may_hold_pointer, lowered.values())):
            symbols |= {name: hook for name, hook in self._heap.functions().items() if name in external}
        self._engine = Engine(module, symbols, opt_level, shared_libs)
        self._entries = {name: self._engine.entry(entry) for name, entry in entries.items()}

    def call(self, name: str, *arguments: object) -> Any:
        """Calls a function, and returns None, its one result, or a tuple of its results.

        A scalar is a Python number. A vector, tensor or memref is a NumPy array, and may be given as nested
        lists. What the function writes to a memref argument shows in the array.

        Raises:
            UsageError: There is no such function, the arguments do not fit it, or it fails an assertion.
        """
        signature = self._signature(name)
        arrays = self.run(name, as_arrays(name, signature, arguments))
        results = [
            array.item() if parameter.form == "scalar" else array
            for parameter, array in zip(signature.results, arrays, strict=True)
        ]
        return tuple(results) if len(results) > 1 else results[0] if results else None

    def run(self, name: str, arrays: Sequence[Array]) -> list[Array]:
        """Like `call`, on arrays that are known to fit. Each result is an array."""
        signature = self._signature(name)
        passed = [
            _Argument(parameter, array) for parameter, array in zip(signature.arguments, arrays, strict=True)
        ]
        data = b"".join(argument.data for argument in passed)
        spare = sum(each.size for each in signature.results)
        memory = ctypes.create_string_buffer(bytes(JUMP_BYTES) + data + bytes(spare))
        frame = ctypes.addressof(memory) + JUMP_BYTES
        try:
            self._escape.begin(frame)
            self._entries[name](frame)
            if (error := self._evaluator.take_error()) is not None:
                raise error
            if self._escape.problem:
                raise UsageError(f"on these arguments, @{name} {self._escape.problem}")
            for argument in passed:
                argument.copy_back()
            results, address = [], frame + len(data)
            for parameter in signature.results:
                results.append(
                    parameter.element.loaded(locate(parameter, address).view(parameter.element.dtype))
                )
                address += parameter.size
        finally:
            self._heap.release()
        return results

    def _signature(self, name: str) -> Signature:
        if name not in self._signatures:
            known = ", ".join(f"@{each}" for each in self._signatures) or "none"
            raise UsageError(
                self._refusals.get(name, f"the module defines no function @{name}; it has {known}")
            )
        return self._signatures[name]

    def __repr__(self) -> str:
        return f"<Program {' '.join(f'@{name}' for name in self._signatures)}>"


def locate(parameter: Parameter, address: int) -> Buffer:
    """Where the elements are of a value that is at `address` in a frame."""
    if parameter.is_buffer:
        return Buffer.at(address, None if parameter.shape is None else len(parameter.shape))
    shape = tuple(size or 0 for size in parameter.shape or ())
    return Buffer(0, address, 0, shape, parameter.strides_for(shape))


class _Argument:
    """An array in the form that its parameter asks for: a memref in place, if its layout allows."""

    def __init__(self, parameter: Parameter, array: Array) -> None:
        self._element, self._given, self._copy = parameter.element, array, None
        if not parameter.is_buffer:
            self.data = self._element.stored(array).tobytes()
            return
        size, offset = array.itemsize, parameter.offset or 0
        if self._fits(parameter):
            own = tuple(step // size for step in array.strides)
            strides = own if parameter.strides is not None else parameter.strides_for(array.shape)
            buffer = Buffer(0, array.ctypes.data - offset * size, offset, array.shape, strides)
        else:
            buffer = Buffer(0, 0, offset, array.shape, parameter.strides_for(array.shape))
            self._memory = np.empty(len(buffer.span), array.dtype)
            buffer = buffer._replace(aligned=self._memory.ctypes.data - buffer.span.start * size)
            copy = buffer.view(array.dtype)
            copy[...] = self._element.stored(array)
            self._copy = copy if parameter.form == "memref" and array.flags.writeable else None
        self.data = bytes(buffer)
        if parameter.shape is None:
            self._descriptor = ctypes.create_string_buffer(self.data)
            self.data = unranked(array.ndim, ctypes.addressof(self._descriptor))

    def _fits(self, parameter: Parameter) -> bool:
        array = self._given
        # Bufferization lets a function write to its tensor arguments.
        if parameter.form == "tensor" or self._element.is_padded or not array.flags.behaved:
            return False
        if parameter.strides is None:
            return bool(array.flags.c_contiguous)
        steps = [step / array.itemsize for step in array.strides]
        return all(
            step.is_integer() and step >= 0 and wanted in (None, step)
            for wanted, step in zip(parameter.strides, steps, strict=True)
        )

    def copy_back(self) -> None:
        if self._copy is not None:
            self._given[...] = self._element.loaded(self._copy)


class _Heap(threading.local):
    """What a call has allocated and not freed. Nothing else can reach that once the results are copied."""

    def __init__(self) -> None:
        self._live: set[int] = set()

    def functions(self) -> dict[str, Any]:
        return {"malloc": _MALLOC(self._allocate), "free": _FREE(self._deallocate)}

    def _allocate(self, size: int) -> int:
        address: int = _malloc(size)
        self._live.add(address)
        return address

    def _deallocate(self, address: int) -> None:
        self._live.discard(address)
        _free(address)

    def release(self) -> None:
        while self._live:
            _free(self._live.pop())


def _may_hold_pointer(op: ir.Operation) -> bool:
    return op.name == "llvm.mlir.global" and "ptr" in str(op.attributes["global_type"])


def _resolve(names: Sequence[str], shared_libs: Sequence[str], runtime: Runtime) -> dict[str, Any]:
    """Returns the runner's functions among `names`, and checks that something has the rest."""
    load_support_libraries()
    try:
        libraries = [ctypes.CDLL(os.path.abspath(path)) for path in shared_libs]
    except OSError as error:
        raise UsageError(f"cannot load a shared library: {error}") from None
    symbols = {}
    for name in names:
        if any(hasattr(library, name) for library in libraries):
            continue
        if (function := runtime.lookup(name)) is not None:
            symbols[name] = function
        elif not hasattr(_LIBC, name):
            raise UsageError(
                f"the module uses @{name.removeprefix('_mlir_ciface_')}, but nothing defines the symbol "
                f"'{name}'; give it a body, or name a shared library that has it"
            )
    return symbols
