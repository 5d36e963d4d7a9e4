"""Cuts a module into one small module for each function, so that what cannot run holds up nothing else."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from mlir import ir

from .. import _lathe
from ..execute.callouts import Callouts
from ..execute.program import FUNCTIONS
from ..execute.signature import Parameter, Signature
from ..support.errors import UsageError
from ..support.walking import has_body, ops_under, symbols_of, text_of

_MOST_LANES = 4096


@dataclass(frozen=True)
class Global:
    parameter: Parameter
    is_mutable: bool
    is_known: bool
    """Whether it has an initial value."""
    is_public: bool


@dataclass(frozen=True)
class Slice:
    """A function with all that it refers to, as data that belongs to no context."""

    symbol: str
    signature: Signature
    globals: dict[str, Global]
    """Those that can change, or that are defined elsewhere."""
    bytecode: bytes
    text: str
    callouts: Callouts
    """Its ops that have `evaluate`, which are calls in the bytecode."""


class Function:
    def __init__(self, op: ir.Operation, neighbours: "_Scope") -> None:
        self.op, self._scope = op, neighbours
        self.symbol = text_of(op, "sym_name")

    @property
    def is_private(self) -> bool:
        return _is_private(self.op)

    @property
    def is_called(self) -> bool:
        scope = self._scope
        return any(self.symbol in scope.references(name) for name in scope.symbols if name != self.symbol)

    @cached_property
    def digest(self) -> object:
        """Of the function and all that it refers to."""
        scope = self._scope
        return [_lathe.digest(scope.symbols[name], locations=False) for name in scope.closure([self.symbol])]

    def globals_used(self) -> list[str]:
        symbols = self._scope.symbols
        return [name for name in self._scope.closure([self.symbol]) if _is_variable(symbols[name])]

    def slice(self, original: "Function", extra: Iterable[str] = ()) -> Slice:
        """`original` is the function before any lowering, and `extra` are globals to have even if unused."""
        if self.op.name not in FUNCTIONS:
            raise UsageError(f"it is a '{self.op.name}', and no lowering made it a 'func.func'")
        signature = Signature.of(self.op, original.op)
        symbols = self._scope.symbols
        names = self._scope.closure([self.symbol, *extra])
        module = ir.Module.create(self.op.location)
        for name in names:
            symbols[name].clone(ir.InsertionPoint(module.body))
        globals = {name: _describe(symbols[name]) for name in names if _is_variable(symbols[name])}
        text = str(module.operation.get_asm(assume_verified=True))
        callouts = Callouts(module.operation)
        bytecode = io.BytesIO()
        module.operation.write_bytecode(bytecode)
        for shape in set(re.findall(r"vector<([\dx]+)x", text)):
            if math.prod(map(int, shape.split("x"))) > _MOST_LANES:
                raise UsageError(f"its vectors of {shape} would take LLVM too long to compile")
        return Slice(self.symbol, signature, globals, bytecode.getvalue(), text, callouts)


class _Scope:
    def __init__(self, module: ir.Operation) -> None:
        self.symbols = dict(symbols_of(module))
        self._references: dict[str, list[str]] = {}

    def references(self, name: str) -> list[str]:
        if name not in self._references:
            self._references[name] = [
                ir.SymbolRefAttr(reference).value[0]
                for op in ops_under(self.symbols[name])
                for index in range(len(op.attributes))
                for reference in _lathe.symbols_in(op.attributes[index].attr)
            ]
        return self._references[name]

    def closure(self, roots: Iterable[str]) -> list[str]:
        found, pending = set(), list(roots)
        while pending:
            if (name := pending.pop()) in self.symbols and name not in found:
                found.add(name)
                pending += self.references(name)
        return sorted(found)


def functions_of(module: ir.Operation) -> dict[str, Function]:
    """The functions that have a body. One in a nested module with a name is `module::function`."""
    found: dict[str, Function] = {}
    for name, function in _functions_in(module, ""):
        twins = (
            sum(bool(re.fullmatch(rf"{re.escape(name)}(#\d+)?", other)) for other in found)
            if name in found
            else 0
        )
        found[f"{name}#{twins + 1}" if twins else name] = function
    return found


def _functions_in(module: ir.Operation, prefix: str) -> Iterator[tuple[str, Function]]:
    scope = _Scope(module)
    for view in module.regions[0].blocks[0]:
        op = view.operation
        name = text_of(op, "sym_name") if "sym_name" in op.attributes else ""
        if op.name in ("builtin.module", "gpu.module"):
            yield from _functions_in(op, f"{prefix}{name}::" if name else prefix)
        elif (
            name
            and "function_type" in op.attributes
            and has_body(op)
            and not op.name.startswith("transform.")
        ):
            yield prefix + name, Function(op, scope)


def _is_private(op: ir.Operation) -> bool:
    return "sym_visibility" in op.attributes and text_of(op, "sym_visibility") != "public"


def _is_variable(op: ir.Operation) -> bool:
    if op.name == "llvm.mlir.global":
        return "constant" not in op.attributes
    return op.name == "memref.global" and ("constant" not in op.attributes or not _is_known(op))


def _is_known(op: ir.Operation) -> bool:
    if op.name == "llvm.mlir.global":
        return "value" in op.attributes or has_body(op)
    return "initial_value" in op.attributes and not isinstance(op.attributes["initial_value"], ir.UnitAttr)


def _describe(op: ir.Operation) -> Global:
    type = ir.TypeAttr(op.attributes["type" if op.name == "memref.global" else "global_type"]).value
    if op.name == "llvm.mlir.global":
        # An array is compared as the buffer that it would be the lowering of.
        element = re.sub(r"(!llvm\.)?array<\d+ x |>+$", "", str(type)) if "array" in str(type) else str(type)
        shape = "".join(f"{size}x" for size in re.findall(r"array<(\d+) x ", str(type)))
        type = ir.Type.parse(f"memref<{shape}{element}>", op.context) if element.isalnum() else type
    try:
        parameter = Parameter.of(type)
    except UsageError as error:
        raise UsageError(f"cannot compare the global @{text_of(op, 'sym_name')}: {error}") from None
    return Global(parameter, "constant" not in op.attributes, _is_known(op), not _is_private(op))
