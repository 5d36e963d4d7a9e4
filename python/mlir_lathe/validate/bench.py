"""Compiles and runs the versions of a function in a child process, and outlives their crashes."""

from __future__ import annotations

import ctypes
import importlib
import mmap
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import TypeVar

import numpy as np
import numpy.random  # Or else each child would import it anew.

from ..support.errors import UsageError
from ..support.isolation import Channel, Child, Died, call_isolated, limit_cpu
from .arena import ADDRESS_SPACE, Arena
from .build import Mode, World
from .externals import Libraries
from .machine import Machine
from .monitor import Fault, get_monitor
from .outcome import USUAL, Case, Conditions, Outcome, Runs
from .pair import Pair
from .reference import Reference
from .rounding import disturbed
from .slices import Slice
from .verdict import Incomparable

_Result = TypeVar("_Result")

_MOST_CRASHES = 5


class Bench:
    """It lets the parent see which run is under way."""

    def __init__(self, arena: Arena, running: ctypes.c_int64, crashes: dict[int, str]) -> None:
        self._running, self._crashes, self._count = running, crashes, 0
        self.arena = arena
        self.steps = self.native_steps = self.bytes = 0
        """The work of all runs so far."""

    def run(self, machine: Machine | Reference, case: Case, fuel: int, conditions: Conditions) -> Outcome:
        self._count += 1
        if self._count in self._crashes:
            return Outcome(0, {}, fault=Fault.CRASH, problem=self._crashes[self._count])
        self._running.value = self._count
        outcome = machine.run(disturbed(case, conditions.disturbance), fuel, conditions)
        self._running.value = 0
        self.steps += 0 if outcome.is_native else outcome.steps
        self.native_steps += outcome.steps if outcome.is_native else 0
        self.bytes += sum(array.nbytes for array in case.arguments)
        return outcome

    def world(self, pair: Pair, original: Slice) -> World:
        return World(
            self.arena, Libraries(pair.options.shared_libs, self.arena), original.externals, pair.numbers
        )


class Side:
    """One version of a function. Each of its builds is compiled when it is first needed."""

    def __init__(self, bench: Bench, piece: Slice, world: World, is_original: bool) -> None:
        self._bench, self._piece, self._world, self._is_original = bench, piece, world, is_original
        self._machines: dict[Mode, Machine] = {}

    def machine(self, mode: Mode = Mode.GUARDED) -> Machine:
        if mode not in self._machines:
            try:
                self._machines[mode] = Machine(self._piece, self._world, self._is_original, mode)
            except UsageError as error:
                when = "" if self._is_original else "after the change, "
                raise Incomparable(f"{when}{error}") from None
        return self._machines[mode]

    def runs(self, case: Case, guarded: int, native: int) -> Runs:
        """Runs guarded for that many steps. If they are not enough, it runs again at native speed."""
        if guarded:
            runs = self._runs(Mode.GUARDED, case, guarded)
            if not native or runs[USUAL].fault != Fault.OUT_OF_STEPS:
                return runs
        runs = self._runs(Mode.NATIVE, case, native)
        if runs[USUAL].fault == Fault.OUT_OF_MEMORY and self._piece.facts.has("memref.alloc"):
            so_far, runs = runs[USUAL].effects, self._runs(Mode.FRUGAL, case, native)
            whole = runs[USUAL].effects
            effects = so_far._replace(race=whole.race, aliases=whole.aliases, is_partial=True)
            runs[USUAL] = runs[USUAL]._replace(effects=effects)
        return runs

    def _runs(self, mode: Mode, case: Case, fuel: int) -> Runs:
        return Runs(case, partial(self._bench.run, self.machine(mode), case, fuel))


def in_child(work: Callable[[Bench], _Result], pieces: Iterable[Slice], seconds: float) -> _Result:
    """If a run crashes, a new child does all the same again, and takes that run as crashed.

    Raises:
        Incomparable: The child does not get through.
    """
    _prepare(pieces)
    running = ctypes.c_int64.from_buffer(mmap.mmap(-1, 8))
    crashes: dict[int, str] = {}

    def quietly() -> _Result:
        with np.errstate(all="ignore"):
            return work(Bench(Arena(get_monitor()), running, crashes))

    while True:
        running.value = 0
        try:
            return call_isolated(
                quietly, seconds=60 + 20 * seconds, cpu_seconds=seconds, memory=ADDRESS_SPACE
            )
        except MemoryError:
            raise Incomparable("it needs more memory than the check allows") from None
        except Died as death:
            if death.timed_out:
                raise Incomparable(f"its check {death}, the time_limit") from None
            if not running.value:
                raise Incomparable(f"MLIR or LLVM {death} while compiling it") from None
            if len(crashes) == _MOST_CRASHES:
                raise Incomparable(f"it {death} on several inputs") from None
            crashes[running.value] = str(death).replace("crashed", "crashes", 1)


def in_one_child(
    works: Sequence[Callable[[Bench], _Result]], pieces: Iterable[Slice], seconds: float
) -> list[_Result | None]:
    """Saves a child for each work. One that meets any trouble has no result, and is left to `in_child`."""
    _prepare(pieces)
    results: list[_Result | None] = []

    def serve(parent: Channel) -> None:
        arena = Arena(get_monitor())
        for work in works[len(results) :]:
            limit_cpu(seconds)
            with np.errstate(all="ignore"):
                result = work(bench := Bench(arena, ctypes.c_int64(), {}))
            # Code without guards may have written anywhere.
            parent.send((result, is_spoiled := bench.native_steps > 0))
            if is_spoiled:
                return

    while len(results) < len(works):
        with Child(serve, memory=ADDRESS_SPACE) as child:
            try:
                is_spoiled = False
                while len(results) < len(works) and not is_spoiled:
                    result, is_spoiled = child.receive(60 + 20 * seconds)
                    results.append(result)
            except Died:
                results.append(None)
    return results


def _prepare(pieces: Iterable[Slice]) -> None:
    get_monitor()
    for piece in pieces:
        _import_dialects(piece.facts.has("linalg."), piece.facts.tensors > 0, piece.facts.has("tosa."))


@cache
def _import_dialects(has_linalg: bool, has_tensors: bool, has_tosa: bool) -> None:
    """Upstream imports a dialect when it first meets one of its ops, which each child would do anew."""
    for dialect, is_needed in (
        ("linalg", has_linalg or has_tensors),
        ("tensor", has_tensors),
        ("tosa", has_tosa),
    ):
        if is_needed:
            importlib.import_module(f"mlir.dialects.{dialect}")
