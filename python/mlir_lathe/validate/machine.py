"""Runs a compiled slice on one input, and reads what it did. Only a child process may do so."""

from __future__ import annotations

import ctypes
from typing import NamedTuple

import numpy as np

from ..execute.buffers import Buffer, unranked
from ..execute.program import locate
from ..execute.signature import Array, Element, Parameter
from .arena import OutOfReach
from .build import Build, Mode, World
from .monitor import ANY_SIGN, POISON, READABLE, WRITABLE, Fault, get_monitor
from .outcome import USUAL, Case, Conditions, Effects, Observed, Outcome
from .recording import observe
from .slices import Slice

_PROBLEMS = {
    Fault.OUT_OF_STEPS: "does not end",
    Fault.OUT_OF_MEMORY: "runs out of memory",
    Fault.POISON_USED: "takes a branch, an address or a divisor from poison",
    Fault.BAD_ACCESS: "touches memory that is out of bounds, freed or constant",
    Fault.TOO_DEEP: "nests its calls too deeply",
}
_NATIVE_FILLER = 0xFF
"""Without shadows, unwritten memory at least holds NaNs."""
_MOST_NATIVE_BLOCKS = 1 << 17
"""A run that keeps more is better made frugally."""


class _Given(NamedTuple):
    """A buffer that the caller can still see afterwards."""

    element: Element
    buffer: Buffer
    contents: Array


class Machine:
    def __init__(self, piece: Slice, world: World, is_original: bool, mode: Mode = Mode.GUARDED) -> None:
        """Raises `UsageError` if the function cannot run."""
        self._slice, self._arena, self._libraries = piece, world.arena, world.libraries
        self._monitor = get_monitor()
        self._build = Build(piece, world, is_original, mode)
        self._result_bytes = sum(parameter.size for parameter in piece.signature.results)
        self._gaps = (ctypes.c_double * self._build.comparisons).from_address(self._monitor.scratch("gaps"))
        self._races: dict[object, str | None] = {}

    def run(self, case: Case, fuel: int, conditions: Conditions) -> Outcome:
        build, monitor, state = self._build, self._monitor, self._monitor.state
        if build.is_native and conditions.filler is None:
            conditions = conditions._replace(filler=_NATIVE_FILLER)
        self._begin(conditions)
        build.observers.reset(case)
        try:
            given = self._place_globals(case)
            data = b"".join(self._place_arguments(case, given))
        except MemoryError:
            return Outcome(
                0, {}, fault=Fault.OUT_OF_MEMORY, problem="needs too much memory for its arguments"
            )
        frame = self._arena.put(data, self._result_bytes)
        state["fuel"].value = fuel
        # At native speed, to watch the rounds is most of the work. Once for each shape of the loops will do.
        loops = _loop_bounds(case) if build.is_native and build.is_parallel else None
        state["watches"].value = loops not in self._races
        monitor.run(frame)

        site = state["race"].value
        race = build.sites[site - 1].place if site else self._races.get(loops)
        if loops is not None and not state["fault"].value:
            self._races[loops] = race
        outcome = Outcome(
            steps=fuel - max(state["fuel"].value, 0),
            observed={},
            reached=ctypes.string_at(monitor.scratch("reached"), build.blocks),
            gaps=tuple(self._gaps[:]),
            effects=self._effects(race),
            is_native=build.is_native,
        )
        if problem := build.recorder.problem:
            return outcome._replace(
                steps=build.recorder.steps_at(fuel), fault=Fault.BAD_ACCESS, problem=problem
            )
        if state["fault"].value:
            return self._failed(outcome)
        if build.is_native and not self._arena.are_edges_whole():
            return outcome._replace(fault=Fault.BAD_ACCESS, problem="writes past the end of a buffer")
        try:
            return self._returned(outcome, frame + len(data), given)
        except OutOfReach:
            return outcome._replace(fault=Fault.BAD_ACCESS, problem="returns a buffer that is out of bounds")

    def _effects(self, race: str | None) -> Effects:
        build, state = self._build, self._monitor.state
        heap = state["heap_blocks"].value, state["heap_bytes"].value
        if not build.has_stack:
            return Effects(race, *heap)
        is_bounded = state["stack_weight"].value <= build.stack_weight
        return Effects(race, *heap, state["stack_bytes"].value, is_bounded)

    def run_many(self, columns: list[Array], fuel: int) -> tuple[Array, list[Observed]]:
        """Runs a function that touches no memory on each row. Returns the faults, and the results."""
        signature, count = self._slice.signature, len(columns[0])
        self._begin(USUAL)
        stride = sum(parameter.size for parameter in (*signature.arguments, *signature.results))
        first = self._arena.allocate(count * stride)
        frames, shadows = self._arena.views(
            Buffer(0, first, 0, (count, stride), (stride, 1)), np.dtype(np.uint8)
        )
        start = 0
        for parameter, column in zip(signature.arguments, columns, strict=True):
            stored = np.ascontiguousarray(parameter.element.stored(column))
            frames[:, start : start + parameter.size] = stored.reshape(count, -1).view(np.uint8)
            start += parameter.size
        faults = np.zeros(count, np.uint8)
        self._monitor.run_many(first, stride, count, fuel, faults.ctypes.data)
        results: dict[str, Observed] = {}
        for index, parameter in enumerate(signature.results):
            place, element = slice(start, start + parameter.size), parameter.element
            values = element.loaded(frames[:, place].copy().view(element.dtype))
            results |= observe(str(index), values, shadows[:, place].reshape(*values.shape, -1))
            start += parameter.size
        return faults, list(results.values())

    def _begin(self, conditions: Conditions) -> None:
        build, monitor = self._build, self._monitor
        monitor.reset(build.entry, conditions.rounding, build.blocks)
        monitor.state["grain"].value = build.grain
        monitor.state["most_blocks"].value = _MOST_NATIVE_BLOCKS if build.mode is Mode.NATIVE else 1 << 62
        self._arena.reset(conditions, watches_edges=build.is_native)
        build.recorder.reset()
        self._libraries.listen()
        self._gaps[:] = [np.inf] * build.comparisons

    def _failed(self, outcome: Outcome) -> Outcome:
        state = self._monitor.state
        fault, number = Fault(state["fault"].value), state["site"].value
        site = self._build.sites[number]
        problem = _PROBLEMS.get(fault, site.problem)
        if (error := self._build.evaluator.take_error()) is not None:
            problem = f"raises {error!r} in an evaluate"
        operands = state["left"].value, state["right"].value
        return outcome._replace(fault=fault, problem=problem + site.place, site=number, operands=operands)

    def _returned(self, outcome: Outcome, address: int, given: dict[str, _Given]) -> Outcome:
        build, state = self._build, self._monitor.state
        observed: dict[str, Observed] = {}
        results = self._slice.signature.results
        reachable = {label: (each.element, each.buffer) for label, each in given.items()}
        aliases, returned = [], {}
        for index, parameter in enumerate(results):
            label, element = "the result" if len(results) == 1 else f"result {index}", parameter.element
            if parameter.is_buffer and not self._is_descriptor(parameter, address):
                observed[label] = Observed(np.zeros((), element.dtype), np.array(POISON, np.uint8))
            else:
                buffer = locate(parameter, address)
                values, shadow = self._arena.views(buffer, element.dtype)
                observed |= observe(label, element.loaded(values), shadow)
                # All that the caller gave lies before the frame.
                if parameter.is_buffer and buffer.allocated > address:
                    returned[buffer.allocated] = self._arena.counted_size(buffer.allocated)
                if parameter.form == "memref" and values.size:
                    aliases.append((label, self._alias_of(values, shadow, reachable)))
                    reachable[label] = element, buffer
            address += parameter.size
        for label, (element, buffer, contents) in given.items():
            values, shadow = self._arena.views(buffer, element.dtype)
            values = element.loaded(values)
            observed |= observe(label, values, shadow, values.tobytes() != element.loaded(contents).tobytes())
        observed |= build.recorder.observed

        steering = state["steering"].value
        if build.is_native and steering & ANY_SIGN:
            steering &= ~ANY_SIGN
            observed = {label: each.with_open_zeros() for label, each in observed.items()}
        effects = outcome.effects
        if aliases or returned:
            sizes = tuple(size for size in returned.values() if size is not None)
            effects = effects._replace(aliases=tuple(aliases), returned=sizes)
        text = "".join(build.recorder.text) + self._libraries.printed()
        return outcome._replace(observed=observed, text=text, steering=steering, effects=effects)

    def _alias_of(self, values: Array, shadow: Array, others: dict[str, tuple[Element, Buffer]]) -> str:
        if not shadow.flat[0] & WRITABLE:
            return "a constant"
        for label, (element, buffer) in others.items():
            if np.may_share_memory(values, buffer.view(element.dtype)):
                return label
        return ""

    def _place_globals(self, case: Case) -> dict[str, _Given]:
        given = {}
        for index, (name, initial, size, is_constant) in enumerate(self._build.globals):
            address = self._arena.allocate(size, READABLE if is_constant else READABLE | WRITABLE)
            ctypes.memmove(address, initial, size)
            ctypes.c_int64.from_address(self._monitor.scratch("globals", 8 * index)).value = address
            if known := self._slice.globals.get(name):
                element = known.parameter.element
                buffer = locate(Parameter("", "vector", element, known.parameter.shape), address)
                view = buffer.view(element.dtype)
                if name in case.globals:
                    view[...] = element.stored(case.globals[name])
                if known.is_mutable and known.is_observed:
                    given[f"the global @{name}"] = _Given(element, buffer, element.loaded(view))
        return given

    def _place_arguments(self, case: Case, given: dict[str, _Given]) -> list[bytes]:
        """Returns each argument's part of the frame, and notes each memref among `given`."""
        arena, parameters, parts = self._arena, self._slice.signature.arguments, []
        shared = arena.allocate_shared(parameters, case) if case.shares else {}
        for index, (parameter, array) in enumerate(zip(parameters, case.arguments, strict=True)):
            element = parameter.element
            if not parameter.is_buffer:
                parts.append(element.stored(array).tobytes())
                continue
            gap = case.gaps[index] if case.gaps else 0
            buffer = shared.get(index) or arena.allocate_buffer(parameter, array.shape, gap)
            arena.view(buffer, element.dtype)[...] = element.stored(array)
            if parameter.form == "memref":
                given[f"argument {index}"] = _Given(element, buffer, array)
            data = bytes(buffer)
            parts.append(data if parameter.shape is not None else unranked(array.ndim, arena.put(data)))
        return parts

    def _is_descriptor(self, parameter: Parameter, address: int) -> bool:
        words, shadow = self._arena.views(
            Buffer(0, address, 0, (parameter.size // 8,), (1,)), np.dtype(np.int64)
        )
        if (shadow & POISON).any():
            return False
        if parameter.shape is None:
            self._arena.check(int(words[1]), 8 * (3 + 2 * int(words[0])) if 0 <= words[0] < 64 else -1)
        return True


def _loop_bounds(case: Case) -> object:
    """What of an input may decide which rounds there are and what they touch, floats aside."""
    shapes = [(each.shape, each.tobytes() if each.dtype.kind in "biu" else b"") for each in case.arguments]
    return hash((*shapes, case.gaps, *case.shares.items()))
