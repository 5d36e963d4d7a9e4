"""Cuts a module into one small module for each function, so that what cannot run holds up nothing else."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from mlir import ir

from .. import _lathe
from ..execute.callouts import Callouts
from ..execute.program import FUNCTIONS
from ..execute.retyping import retype
from ..execute.signature import Parameter, Signature
from ..support.errors import UsageError
from ..support.walking import has_body, ops_under, symbols_of, text_of
from .facts import Facts, accesses_to_globals, telling_attributes
from .layouts import made_contiguous
from .scalable import fix_vscale

_MOST_LANES = 4096
_LAYOUT = "dlti.dl_spec"


@dataclass(frozen=True)
class Global:
    parameter: Parameter
    is_mutable: bool
    is_known: bool
    """Whether it has an initial value."""
    is_public: bool
    is_observed: bool = True
    """Whether anything can read what a call leaves in it."""


@dataclass(frozen=True)
class Slice:
    """A function with all that it refers to, as data that belongs to no context."""

    symbol: str
    signature: Signature
    globals: dict[str, Global]
    """Those that can change, or that are defined elsewhere."""
    externals: dict[str, Signature | None]
    """The functions without a body. One has no signature if only the `llvm` dialect says what it takes."""
    facts: Facts
    digest: object
    bytecode: bytes
    callouts: Callouts
    """Its ops that have `evaluate`, which are calls in the bytecode."""

    @property
    def has_sizes(self) -> bool:
        """Whether the input may decide which shapes agree, and which accesses are in bounds."""
        return any(
            each.shape is None or None in each.shape or (is_integer(each) and self.facts.has_buffers)
            for each in self.signature.arguments
        )


def is_integer(parameter: Parameter) -> bool:
    return parameter.form == "scalar" and parameter.element.kind == "integer"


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

    @property
    def symbols(self) -> list[ir.Operation]:
        """The function and all that it refers to."""
        return [self._scope.symbols[name] for name in self._scope.closure([self.symbol])]

    @cached_property
    def digest(self) -> object:
        return [_lathe.digest(op, locations=False) for op in self.symbols]

    def globals_used(self) -> list[str]:
        symbols = self._scope.symbols
        return [name for name in self._scope.closure([self.symbol]) if _is_variable(symbols[name])]

    def reads(self, name: str) -> bool:
        """Whether it may read a global, or call something that does."""
        accesses = self._scope.accesses
        return any(
            name in accesses[each][0] for each in self._scope.closure([self.symbol]) if each in accesses
        )

    def is_read_here(self, name: str) -> bool:
        """Whether any function of its module may read a global."""
        return any(name in read for read, _ in self._scope.accesses.values())

    def has_symbol(self, name: str) -> bool:
        return name in self._scope.symbols

    def writers_of(self, names: Collection[str]) -> list["Function"]:
        """The functions of its module that may write one of these globals, and that can be called first."""
        scope = self._scope
        writing = {name for name, (_, written) in scope.accesses.items() if not written.isdisjoint(names)}
        found = [
            Function(scope.symbols[name], scope)
            for name in scope.accesses
            if not writing.isdisjoint(scope.closure([name]))
        ]
        return [function for function in found if not (function.is_private and function.is_called)]

    def slice(self, original: "Function", vscale: int, extra: Iterable[str] = ()) -> Slice:
        """`original` is the function before any lowering, and `extra` are globals to have even if unused."""
        if self.op.name not in FUNCTIONS:
            raise UsageError(f"it is a '{self.op.name}', and no lowering made it a 'func.func'")
        module = ir.Module.create(self.op.location)
        if self.op.parent and _LAYOUT in self.op.parent.attributes:
            module.operation.attributes[_LAYOUT] = self.op.parent.attributes[_LAYOUT]
        symbols = {
            name: self._scope.symbols[name].clone(ir.InsertionPoint(module.body)).operation
            for name in self._scope.closure([self.symbol, *extra])
        }
        function = symbols[self.symbol]
        facts = Facts.of(function, [*symbols.values()])
        if facts.lacks_strides:
            with module.context, self.op.location:
                retype(module.operation, made_contiguous)
        if facts.is_scalable:
            fix_vscale(module.operation, vscale)
            facts = replace(Facts.of(function, [*symbols.values()]), is_scalable=True)
        signature = Signature.of(function, original.op)
        globals = {name: _describe(op) for name, op in symbols.items() if _is_variable(op)}
        externals = {
            name: _signature_of(op)
            for name, op in symbols.items()
            if op.name in FUNCTIONS and not has_body(op)
        }
        if facts.most_lanes > _MOST_LANES:
            raise UsageError(
                f"its vectors of {facts.most_lanes:,} elements would take LLVM too long to compile"
            )
        callouts = Callouts(module.operation)
        bytecode = io.BytesIO()
        module.operation.write_bytecode(bytecode)
        return Slice(
            self.symbol, signature, globals, externals, facts, self.digest, bytecode.getvalue(), callouts
        )


class _Scope:
    def __init__(self, module: ir.Operation) -> None:
        self.symbols = dict(symbols_of(module))
        self._references: dict[str, list[str]] = {}

    @cached_property
    def accesses(self) -> dict[str, tuple[set[str], set[str]]]:
        """For each function, the globals that it may read itself, and those that it may write."""
        functions = {name: op for name, op in self.symbols.items() if "function_type" in op.attributes}
        return {name: accesses_to_globals(op) for name, op in functions.items() if has_body(op)}

    def references(self, name: str) -> list[str]:
        if name not in self._references:
            self._references[name] = [
                ir.SymbolRefAttr(reference).value[0]
                for op in ops_under(self.symbols[name])
                for attribute in telling_attributes(op)
                for reference in _lathe.symbols_in(attribute)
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


def _signature_of(declaration: ir.Operation) -> Signature | None:
    try:
        return Signature.of(declaration) if declaration.name == "func.func" else None
    except UsageError:
        return None


def _is_private(op: ir.Operation) -> bool:
    return "sym_visibility" in op.attributes and text_of(op, "sym_visibility") != "public"


def _is_variable(op: ir.Operation) -> bool:
    if op.name == "llvm.mlir.global":
        return "constant" not in op.attributes
    return op.name == "memref.global" and ("constant" not in op.attributes or not _is_known(op))


def _is_known(op: ir.Operation) -> bool:
    if op.name == "llvm.mlir.global":
        return "value" in op.attributes or has_body(op)
    if "initial_value" not in op.attributes:
        return False
    element = ir.ShapedType(ir.TypeAttr(op.attributes["type"]).value).element_type
    # Upstream's bindings cannot wrap complex elements.
    return isinstance(element, ir.ComplexType) or not isinstance(op.attributes["initial_value"], ir.UnitAttr)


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
