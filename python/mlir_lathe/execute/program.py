"""A compiled module."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from typing import Any, Literal

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.files import write_file
from ..support.walking import has_body, symbols_of
from .arguments import as_arrays
from .bfloat16 import round_exactly
from .buffers import Buffer
from .callouts import Callouts, Evaluator
from .engine import Engine, external_symbols, load_support_libraries
from .entry import add_entry
from .escape import JUMP_BYTES, Escape
from .heap import Heap
from .lowering import lower_to_llvm
from .machine_code import compile_for_host
from .memory import Uses, manage_memory
from .passing import Access, Argument, pass_arrays
from .runtime import Runtime, StdioRuntime
from .signature import Array, Parameter, Signature, types_of
from .temporaries import free_on_return

FUNCTIONS = ("func.func", "llvm.func")

_LIBC = ctypes.CDLL(None)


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

        With `as_runner` it behaves as under `mlir-runner`: no guards, no freeing, and C buffers its output.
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

        callouts = callouts or Callouts(module.operation)
        self._unlowered, self._opt_level, self._callouts = (
            _lathe.copy_module(module.operation),
            opt_level,
            callouts,
        )
        self._escape, self._evaluator, self._heap = Escape(), Evaluator(callouts), Heap()
        self._accesses = {name: [Access()] * len(each.arguments) for name, each in self._signatures.items()}
        if as_runner and not callouts.ops:
            lower_to_llvm(module.operation)
        else:
            lower_to_llvm(module.operation, self._on_buffers)
            self._escape.guard_divisions(module.operation)
        entries, lowered = {}, dict(symbols_of(module.operation))
        with module.context:
            for name, signature in list(self._signatures.items()):
                try:
                    entries[name] = add_entry(lowered[name], signature, catches=bool(self._escape.problems))
                except UsageError as error:
                    self._refusals[name] = str(error)
                    del self._signatures[name]

        symbols = self._escape.symbols() | self._evaluator.symbols()
        wanted = [name for name in external_symbols(module.operation) if name not in symbols]
        symbols |= _resolve(wanted, shared_libs, StdioRuntime() if as_runner else Runtime())
        if not as_runner:
            with module.context:
                symbols |= self._heap.hook(module.operation, has_libraries=bool(shared_libs))
        self._engine = Engine(module, symbols, opt_level, shared_libs)
        self._entries = {name: self._engine.entry(entry) for name, entry in entries.items()}

    def _on_buffers(self, module: ir.Operation) -> None:
        for name, function in symbols_of(module):
            if name in self._signatures and function.name == "func.func":
                for index, parameter in enumerate(self._signatures[name].arguments):
                    if parameter.is_buffer:
                        uses = Uses.of(function.regions[0].blocks[0].arguments[index])
                        self._accesses[name][index] = Access(uses.is_written, uses.alignment)
        self._escape.guard_buffers(module)
        manage_memory(module)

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
        passed = pass_arrays(name, signature.arguments, self._accesses[name], arrays)
        data = b"".join(argument.place() for argument in passed)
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
                results.append(self._result(parameter, locate(parameter, address), passed))
                address += parameter.size
        finally:
            self._heap.release()
        return results

    def _result(self, parameter: Parameter, buffer: Buffer, passed: Sequence[Argument]) -> Array:
        """An array of its own. It is copied only if something else can reach its memory."""
        element = parameter.element
        if parameter.is_buffer and not element.is_padded and element.bits > 1:
            owners: list[Argument | Heap] = [*passed, self._heap]
            for owner in owners:
                if (array := owner.hand_over(buffer, element.dtype)) is not None:
                    return array
        return element.loaded(buffer.view(element.dtype))

    def assembly(self) -> str:
        """The assembly of the object file that `write_object` writes."""
        return self._standalone("assembly").decode()

    def write_object(self, path: str | os.PathLike[str]) -> None:
        """Writes an object file for this CPU, which needs neither Python nor MLIR.

        Each public function `f` can be called from C as `_mlir_ciface_f`. The guards of `call` are left out.

        Raises:
            UsageError: An op has only its `evaluate`.
        """
        if self._callouts.ops:
            raise UsageError(
                f"an object file cannot evaluate {self._callouts.ops[0].label}; give it a lowering"
            )
        write_file(path, self._standalone("object"))

    def _standalone(self, form: Literal["assembly", "object"]) -> bytes:
        module = _lathe.copy_module(self._unlowered.operation)
        result_types = {}
        with module.context:
            for name, function in symbols_of(module.operation):
                if function.name == "func.func" and has_body(function):
                    _export(function.opview)
                    result_types[name] = types_of(function)[1]
        lower_to_llvm(module.operation, manage_memory)
        free_on_return(module.operation, result_types)
        round_exactly(module)
        return compile_for_host(module.operation, self._opt_level, form)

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


def _export(function: Any) -> None:
    if function.sym_visibility is not None and function.sym_visibility.value != "public":
        function.attributes["llvm.linkage"] = ir.Attribute.parse("#llvm.linkage<internal>")
        return
    function.attributes["llvm.emit_c_interface"] = ir.UnitAttr.get()
    # Nobody copies a tensor for a caller in C, so the function must leave it alone.
    types = [argument.type for argument in function.regions[0].blocks[0].arguments]
    given = function.attributes["arg_attrs"] if "arg_attrs" in function.attributes else [()] * len(types)
    attributes = [{each.name: each.attr for each in own} for own in given]
    for own, type in zip(attributes, types, strict=True):
        if isinstance(type, ir.RankedTensorType):
            own.setdefault("bufferization.writable", ir.BoolAttr.get(False))
    function.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(own) for own in attributes])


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
