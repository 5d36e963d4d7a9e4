"""Compiles a slice with instrumentation, and runs it. Only a child process may do so."""

import ctypes
from typing import Any

import numpy as np
from mlir import ir

from ..execute.buffers import Buffer, unranked
from ..execute.callouts import CALLOUT
from ..execute.engine import Engine, external_symbols
from ..execute.entry import add_entry
from ..execute.lowering import lower_to_llvm, run_passes
from ..execute.program import locate
from ..execute.runtime import Runtime
from ..execute.signature import Array, Element, Parameter
from ..support.errors import UsageError
from ..support.walking import has_body, ops_under, symbols_of
from .arena import Arena, OutOfReach, marks_of
from .emitter import Site
from .evaluated import MarkingEvaluator
from .guards import guard_buffers, guard_source
from .instrument import BUILT_IN, LIBM, Instrumenter
from .monitor import MARKS, POISON, READABLE, WRITABLE, Fault, Monitor, table_of
from .outcome import Case, Conditions, Observed, Outcome
from .slices import Slice

_PROBLEMS = {
    Fault.OUT_OF_STEPS: "does not end",
    Fault.OUT_OF_MEMORY: "runs out of memory",
    Fault.POISON_USED: "takes a branch, an address or a divisor from poison",
    Fault.BAD_ACCESS: "touches memory that is out of bounds, freed or constant",
    Fault.TOO_DEEP: "nests its calls too deeply",
}
_STEPS_PER_CALLBACK = 3000


class Machine:
    def __init__(self, piece: Slice, monitor: Monitor, arena: Arena, is_original: bool) -> None:
        """Raises `UsageError` if the function cannot run."""
        self._slice, self._monitor, self._arena = piece, monitor, arena
        self._variables = {
            name: monitor.variable(name)
            for name in ("depth", "fuel", "rounding", "steering", "fault", "site", "entry")
        }
        self._run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(monitor.addresses["run"])
        self._recorder = _Recorder(monitor, arena)
        self._evaluator = MarkingEvaluator(piece.callouts, arena)
        self._sites: list[Site] = []
        with monitor.context, ir.Location.unknown():
            self._compile(ir.Module.parse(piece.bytecode), is_original)

    def _compile(self, module: ir.Module, is_original: bool) -> None:
        root = module.operation
        for name, op in symbols_of(root):
            if (
                op.name == "memref.global"
                and name in self._slice.globals
                and "initial_value" not in op.attributes
            ):
                op.attributes["initial_value"] = ir.UnitAttr.get()
            elif op.name == "func.func" and not has_body(op):
                self._external(name)  # Its name says more than whatever the lowering would stumble over.
            elif has_body(op) and "llvm.emit_c_interface" in op.attributes:
                del op.attributes["llvm.emit_c_interface"]
        symbols: dict[str, Any] = {**self._monitor.declare_in(module), **self._evaluator.symbols()}
        guard_source(root, is_original)
        lower_to_llvm(root, lambda op: guard_buffers(op, self._sites))
        for name in external_symbols(root):
            if name not in symbols and (function := self._external(name)) is not None:
                symbols[name] = function

        entry = add_entry(dict(symbols_of(root))[self._slice.symbol], self._slice.signature)
        run_passes(root, "llvm-legalize-for-export")  # No two edges then lead from one block to the same.
        instrumenter = Instrumenter(root, self._monitor, self._sites)
        instrumenter.run()
        self._blocks = instrumenter.blocks
        for op in instrumenter.globals.values():
            op.attributes["addr_space"] = ir.Attribute.parse("0 : i32")
        types = [
            (name, ir.TypeAttr(op.attributes["global_type"]).value)
            for name, op in instrumenter.globals.items()
        ]
        table = table_of(module, [*types]) if types else None
        for op in ops_under(root):
            if op.name == "llvm.func" and has_body(op):
                op.attributes["optimize_none"] = op.attributes["no_inline"] = ir.UnitAttr.get()

        self._engine = Engine(module, symbols, opt_level=0)
        self._entry = self._engine.address(entry)
        places = (ctypes.c_int64 * (2 * len(types)))()
        if table:
            self._engine.entry(table)(ctypes.addressof(places))
        self._globals = [
            (name, places[2 * index], places[2 * index + 1], "constant" in op.attributes)
            for index, (name, op) in enumerate(instrumenter.globals.items())
        ]

    def _external(self, name: str) -> Any:
        """The function to link for a name, or None if it needs none. Nothing else may be called."""
        if name in LIBM or name in BUILT_IN or name.startswith(CALLOUT):
            return None
        if (function := self._recorder.lookup(name) or self._recorder.lookup(f"_mlir_ciface_{name}")) is None:
            raise UsageError(f"it uses @{name.removeprefix('_mlir_ciface_')}, which has no body")
        return function

    def run(self, case: Case, fuel: int, conditions: Conditions) -> Outcome:
        arena, variables, signature = self._arena, self._variables, self._slice.signature
        arena.reset(conditions)
        self._recorder.reset()
        try:
            buffers = self._place_globals(case)
            parts = [
                self._pass(f"argument {index}", parameter, array, case.gap, buffers)
                for index, (parameter, array) in enumerate(
                    zip(signature.arguments, case.arguments, strict=True)
                )
            ]
        except MemoryError:
            return Outcome(
                0, {}, fault=Fault.OUT_OF_MEMORY, problem="needs too much memory for its arguments"
            )
        data = b"".join(parts)
        frame = arena.put(data, sum(parameter.size for parameter in signature.results))

        variables["depth"].value = variables["steering"].value = variables["fault"].value = 0
        variables["fuel"].value, variables["entry"].value = fuel, self._entry
        variables["rounding"].value = conditions.rounding
        reached = self._monitor.scratch("reached")
        ctypes.memset(reached, 0, self._blocks)
        ctypes.memset(self._monitor.scratch("calls"), 0, 1)
        self._run(frame)

        steps = fuel - max(variables["fuel"].value, 0)
        if self._recorder.problem:
            return Outcome(
                self._recorder.steps_at(fuel), {}, fault=Fault.BAD_ACCESS, problem=self._recorder.problem
            )
        blocks = ctypes.string_at(reached, self._blocks)
        if variables["fault"].value:
            fault, site = Fault(variables["fault"].value), variables["site"].value
            problem = _PROBLEMS.get(fault, self._sites[site].problem) + self._sites[site].place
            if (error := self._evaluator.take_error()) is not None:
                problem = f"raises {error!r} in an evaluate{self._sites[site].place}"
            return Outcome(steps, {}, fault=fault, problem=problem, reached=blocks, site=site)
        try:
            observed = self._observe(frame + len(data), buffers) | self._recorder.observed
        except OutOfReach:
            return Outcome(
                steps, {}, fault=Fault.BAD_ACCESS, problem="returns a buffer that is out of bounds"
            )
        text, steering = "".join(self._recorder.text), variables["steering"].value
        return Outcome(steps, observed, text, steering, reached=blocks)

    def _place_globals(self, case: Case) -> dict[str, tuple[Element, Buffer, Array]]:
        buffers = {}
        for index, (name, initial, size, is_constant) in enumerate(self._globals):
            address = self._arena.allocate(size, READABLE if is_constant else READABLE | WRITABLE)
            ctypes.memmove(address, initial, size)
            ctypes.c_int64.from_address(self._monitor.scratch("globals", 8 * index)).value = address
            if known := self._slice.globals.get(name):
                parameter = known.parameter
                buffer = locate(Parameter("", "vector", parameter.element, parameter.shape), address)
                view = buffer.view(parameter.element.dtype)
                if name in case.globals:
                    view[...] = parameter.element.stored(case.globals[name])
                if known.is_mutable:
                    buffers[f"the global @{name}"] = parameter.element, buffer, parameter.element.loaded(view)
        return buffers

    def _pass(
        self,
        label: str,
        parameter: Parameter,
        array: Array,
        gap: int,
        buffers: dict[str, tuple[Element, Buffer, Array]],
    ) -> bytes:
        """Returns an argument's part of the frame, and notes a memref among `buffers`."""
        element, arena = parameter.element, self._arena
        if not parameter.is_buffer:
            return element.stored(array).tobytes()
        offset = gap if parameter.offset is None else parameter.offset
        buffer = Buffer(0, 0, offset, array.shape, parameter.strides_for(array.shape, gap))
        start, stop = min(buffer.span.start, 0), max(buffer.span.stop, 0)
        # What lies between the elements belongs to someone else.
        base = arena.allocate((stop - start) * array.itemsize, shadow=0, freeable=True)
        buffer = buffer._replace(allocated=base, aligned=base - start * array.itemsize)
        values, shadow = arena.views(buffer, element.dtype)
        values[...], shadow[...] = element.stored(array), READABLE | WRITABLE
        if parameter.form == "memref":
            buffers[label] = element, buffer, array
        return (
            bytes(buffer) if parameter.shape is not None else unranked(array.ndim, arena.put(bytes(buffer)))
        )

    def _observe(
        self, address: int, buffers: dict[str, tuple[Element, Buffer, Array]]
    ) -> dict[str, Observed]:
        observed: dict[str, Observed] = {}
        results = self._slice.signature.results
        for index, parameter in enumerate(results):
            label, element = "the result" if len(results) == 1 else f"result {index}", parameter.element
            if parameter.is_buffer and not self._is_descriptor(parameter, address):
                observed[label] = Observed(np.zeros((), element.dtype), np.array(POISON, np.uint8))
            else:
                values, shadow = self._arena.views(locate(parameter, address), element.dtype)
                observed |= _split(label, element.loaded(values), shadow)
            address += parameter.size
        for label, (element, buffer, given) in buffers.items():
            values, shadow = self._arena.views(buffer, element.dtype)
            values = element.loaded(values)
            observed |= _split(label, values, shadow, values.tobytes() != element.loaded(given).tobytes())
        return observed

    def _is_descriptor(self, parameter: Parameter, address: int) -> bool:
        words, shadow = self._arena.views(
            Buffer(0, address, 0, (parameter.size // 8,), (1,)), np.dtype(np.int64)
        )
        if (shadow & POISON).any():
            return False
        if parameter.shape is None:
            self._arena.check(int(words[1]), 8 * (3 + 2 * int(words[0])) if 0 <= words[0] < 64 else -1)
        return True


def _split(label: str, values: Array, shadow: Array, is_news: bool = True) -> dict[str, Observed]:
    if values.dtype.kind != "c":
        return {label: Observed(values, marks_of(shadow), is_news)}
    half = values.itemsize // 2
    return {
        f"the real part of {label}": Observed(values.real.copy(), marks_of(shadow[..., :half]), is_news),
        f"the imaginary part of {label}": Observed(values.imag.copy(), marks_of(shadow[..., half:]), is_news),
    }


class _Recorder(Runtime):
    """Keeps what is printed as values, so that it is compared in full and not as six digits."""

    def __init__(self, monitor: Monitor, arena: Arena) -> None:
        self._arena, self._fuel = arena, monitor.variable("fuel")
        self._first_argument = ctypes.c_uint8.from_address(monitor.scratch("calls"))
        self.reset()

    def reset(self) -> None:
        self.text: list[str] = []
        self.observed: dict[str, Observed] = {}
        self.problem = ""
        self._printed = self._ticks = self._fuel_left = 0

    def steps_at(self, fuel: int) -> int:
        return fuel - self._fuel_left

    def lookup(self, symbol: str) -> Any:
        if symbol == "puts":  # MLIR's own lowering of an assertion calls it.
            return ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lambda text: self.print_text(f"{text!r}\n"))
        return super().lookup(symbol)

    def print_text(self, text: str) -> None:
        self._fuel.value -= _STEPS_PER_CALLBACK
        self.text.append(text)

    def _next_label(self) -> str:
        self._printed += 1
        self.print_text("_")
        return f"printed value {self._printed}"

    def print_number(self, value: Array) -> None:
        marks = np.array(self._first_argument.value & MARKS, np.uint8)
        self.observed[self._next_label()] = Observed(value, marks)

    def print_buffer(self, buffer: Buffer, *, dtype: np.dtype[Any], ranked: bool, shape_only: bool) -> None:
        # Its address, offset and strides are the compiler's to choose.
        self.print_text(f"memref{list(buffer.shape)}")
        if not shape_only and (views := self._reach(buffer, dtype, READABLE, "prints")):
            self.observed |= _split(self._next_label(), views[0].copy(), views[1])

    def print_flops(self, flops: float) -> None:
        pass

    def clock(self) -> float:
        self._ticks += 1
        return float(self._ticks)

    def copy(self, size: int, source: Buffer, target: Buffer) -> None:
        dtype, target = np.dtype(f"V{size}"), target._replace(shape=source.shape)
        origin, goal = (
            self._reach(source, dtype, READABLE, "copies"),
            self._reach(target, dtype, WRITABLE, "copies to"),
        )
        if origin and goal:
            goal[0][...], goal[1][...] = origin[0], origin[1] | WRITABLE

    def _reach(
        self, buffer: Buffer, dtype: np.dtype[Any], access: int, verb: str
    ) -> tuple[Array, Array] | None:
        """Returns None if the access is bad, and has the run end at its next block."""
        try:
            values, shadow = self._arena.views(buffer, dtype)
            if (shadow & access).all():
                self._fuel.value -= 5 * _STEPS_PER_CALLBACK + shadow.size
                return values, shadow
        except OutOfReach:
            pass
        if not self.problem:
            self.problem = f"{verb} memory that is out of bounds, freed or constant"
            self._fuel_left, self._fuel.value = self._fuel.value, -1
        return None
