"""Compiles a slice, guarded or for native speed. Only a child process may do so."""

from __future__ import annotations

import ctypes
import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

from mlir import ir

from ..execute.bfloat16 import computes_bf16
from ..execute.callouts import CALLOUT
from ..execute.engine import Engine, external_symbols
from ..execute.entry import add_entry
from ..execute.lowering import lower_to_llvm, run_passes
from ..execute.machine_code import optimize_machine_code
from ..execute.memory import manage_memory
from ..execute.signature import Signature
from ..support.errors import UsageError
from ..support.walking import has_body, ops_under, symbols_of
from .affine_guards import guard_affine_ops, guard_lowered_maps
from .allocation import BUILT_IN, Allocation
from .arena import Arena
from .emitter import Emitter, Site, attribute, callee_of
from .evaluated import MarkingEvaluator
from .externals import OBSERVE, Libraries, Observers
from .guards import guard_buffers, guard_source
from .instrument import LIBM, Instrumenter
from .monitor import NATIVE_SPEED, PREFIX, get_monitor, table_of
from .native import make_native, watch_rounds
from .probes import add_probes, announce_rounds, blur_approximations, tag_comparisons
from .recording import Recorder
from .slices import Slice
from .values import Numbers

_NUMBER = ir.IntegerType | ir.FloatType
_C_INTERFACE = "_mlir_ciface_"


class Mode(enum.Enum):
    GUARDED = enum.auto()
    NATIVE = enum.auto()
    FRUGAL = enum.auto()
    """Native too, but it frees and reuses what the program leaves allocated, as `jit` does."""


class World(NamedTuple):
    """What the two versions of a function have around them."""

    arena: Arena
    libraries: Libraries
    externals: Mapping[str, Signature | None]
    """The functions without a body that the original has."""
    numbers: Numbers
    """For those to draw from."""


class PlacedGlobal(NamedTuple):
    name: str
    initial: int
    """The address of its initial contents."""
    size: int
    is_constant: bool


class Build:
    def __init__(self, piece: Slice, world: World, is_original: bool, mode: Mode) -> None:
        """Raises `UsageError` if the function cannot run."""
        self._slice, self._world, self._monitor = piece, world, get_monitor()
        self._is_original, self.mode, self.is_native = is_original, mode, mode is not Mode.GUARDED
        self.has_stack = mode is Mode.GUARDED or (
            mode is Mode.NATIVE and piece.facts.has("memref.alloca", "llvm.alloca")
        )
        """Whether its use of the stack is measured."""
        self.is_parallel = False
        self.recorder = Recorder(self._monitor, world.arena, NATIVE_SPEED if self.is_native else 1)
        self.observers = Observers(self.recorder, world.arena, world.numbers)
        self.evaluator = MarkingEvaluator(piece.callouts, world.arena)
        self.sites: list[Site] = []
        self.blocks = self.comparisons = self.grain = 0
        with self._monitor.context, ir.Location.unknown():
            self._compile(ir.Module.parse(piece.bytecode))

    def _compile(self, module: ir.Module) -> None:
        root, monitor = module.operation, self._monitor
        self._prepare_symbols(root)
        symbols: dict[str, Any] = {}
        if not self.is_native:
            tag_comparisons(root)
        if self._is_original and (bound := self._world.numbers.index_bound) is not None:
            guard_affine_ops(root, bound)
        guard_source(root, self._is_original)
        lower_to_llvm(root, self._on_buffers)
        callbacks = self._link(root, symbols)
        entry = add_entry(dict(symbols_of(root))[self._slice.symbol], self._slice.signature)
        run_passes(root, "llvm-legalize-for-export")  # No two edges then lead from one block to the same.
        blur_approximations(root)
        has_bf16 = computes_bf16(root)

        # Python can look only into the arena, and only that has stamps.
        has_own_stack = not (self.has_stack or callbacks or self.is_parallel)
        allocation = Allocation(root, monitor, self.sites, moves_stack=not has_own_stack)
        self.stack_weight = allocation.stack_weight
        if self.is_native:
            functions = [
                op
                for name, op in symbols_of(root)
                if op.name == "llvm.func" and has_body(op) and name != entry
            ]
            make_native(module, entry, self.sites, callbacks, has_own_stack)
            if self.is_parallel:
                self.grain = watch_rounds(module, functions, self.sites)
        else:
            self.comparisons = add_probes(root, monitor, self.sites, self._explains)
            instrumenter = Instrumenter(root, monitor, self.sites)
            instrumenter.run()
            self.blocks = instrumenter.blocks
            for name, op in instrumenter.functions.items():
                op.attributes["optimize_none"] = op.attributes["no_inline"] = ir.UnitAttr.get()
                if name != entry:  # The engine would compile a wrapper for it.
                    op.attributes["linkage"] = attribute("#llvm.linkage<internal>")

        types = []
        for name, op in allocation.globals.items():
            op.attributes["addr_space"] = ir.Attribute.parse("0 : i32")
            types.append((name, ir.TypeAttr(op.attributes["global_type"]).value))
        table = table_of(module, [*types]) if types else None
        symbols |= monitor.declare_in(root)
        optimize_machine_code(self.is_native)
        self._engine = Engine(module, symbols, opt_level=2 if self.is_native else 0, may_have_bf16=has_bf16)
        self.entry = self._engine.address(entry)
        places = (ctypes.c_int64 * (2 * len(types)))()
        if table:
            self._engine.entry(table)(ctypes.addressof(places))
        self.globals = [
            PlacedGlobal(name, places[2 * index], places[2 * index + 1], "constant" in op.attributes)
            for index, (name, op) in enumerate(allocation.globals.items())
        ]

    @property
    def _explains(self) -> bool:
        """Whether the search has sizes to fit, by what the assertions say."""
        return self._is_original and self._slice.has_sizes and not self.is_native

    def _prepare_symbols(self, root: ir.Operation) -> None:
        for name, op in symbols_of(root):
            if op.name == "memref.global":
                if name in self._slice.globals and "initial_value" not in op.attributes:
                    op.attributes["initial_value"] = ir.UnitAttr.get()
            elif "llvm.emit_c_interface" in op.attributes and (
                has_body(op) or not self._find(_C_INTERFACE + name)
            ):
                del op.attributes["llvm.emit_c_interface"]

    def _on_buffers(self, root: ir.Operation) -> None:
        if self._is_original and self._world.numbers.index_bound is not None:
            guard_lowered_maps(root)
        guard_buffers(root, self.sites, self._is_original, one_by_one=self._explains)
        self.is_parallel = announce_rounds(root, self.sites)
        if self.is_parallel:
            self._world.arena.keep_stamps()
        self._monitor.declare_in(root)
        if self.is_native:
            may_hoist = not self.has_stack and not self.is_parallel
            manage_memory(root, only_temporaries=self.mode is Mode.NATIVE, may_hoist=may_hoist)

    def _find(self, name: str) -> Any:
        return self.recorder.lookup(name) or self._world.libraries.lookup(name)

    def _link(self, root: ir.Operation, symbols: dict[str, Any]) -> set[str]:
        """Finds each function that the module declares. Returns the names of those that Python answers."""
        callbacks: dict[str, Any] = {**self.evaluator.symbols()}
        observed, foreign = {}, set()
        for name in external_symbols(root):
            if name in LIBM or name in BUILT_IN or name.startswith((CALLOUT, PREFIX)):
                continue
            if function := self.recorder.lookup(name):
                callbacks[name] = function
            elif function := self._world.libraries.lookup(name):
                symbols[name] = function
                foreign.add(name)
            elif name in self._world.externals:
                observed[name] = self._world.externals[name]
            else:
                shown = name.removeprefix(_C_INTERFACE)
                raise UsageError(
                    f"it uses @{shown}, which has no body; shared_libs may name a library with it"
                )
        if observed:
            self.observers.install(root, observed)
            callbacks[OBSERVE] = self.observers.function
        if foreign and not self.is_native:
            symbols[f"{PREFIX}trust"] = self._world.libraries.trust
            self._trust_after_calls(root, foreign)
        symbols |= callbacks
        return set(callbacks)

    def _trust_after_calls(self, root: ir.Operation, names: set[str]) -> None:
        root.regions[0].blocks[0].append(ir.Operation.parse(f"llvm.func @{PREFIX}trust()"))
        for op in ops_under(root):
            if callee_of(op) in names and not all(isinstance(each.type, _NUMBER) for each in op.operands):
                emit = Emitter(op.block, self.sites)
                emit.point = ir.InsertionPoint.after(op)
                emit.call("trust")
