"""Runs two versions of one function on the same inputs, in a child process."""

import ctypes
import importlib
import mmap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from ..support.errors import UsageError
from ..support.isolation import Died, call_isolated
from .arena import ARENA_BYTES, Arena
from .comparison import Inconclusive, Runs, Tolerance, compare
from .inputs import Inputs
from .machine import Machine
from .monitor import POISON, Fault, get_monitor
from .options import Options
from .outcome import MOVED, ROUNDED, USUAL, Case, Conditions, Outcome
from .slices import Slice
from .verdict import Difference as Shown
from .verdict import Evidence, Verdict
from .wording import describe_evidence

_Result = TypeVar("_Result")

# Work is measured in steps, about one for each op, so that a seed gives the same inputs on any machine.
_STEPS_PER_SECOND = 20_000_000
"""The longest run, for each second of the time limit. It leaves time for a few runs on a slow machine."""
_QUICK_RUN = 2_000_000
_ENOUGH_STEPS = 40_000_000
_STEPS_PER_BYTE = 6
_FEWEST_INPUTS = 3
_ATTEMPTS_PER_INPUT = 5
_MOST_CRASHES = 5


def run_trial(before: Slice, after: Slice, settings: Options, given: Sequence[Case] | None) -> Verdict:
    # Upstream imports a dialect when it first meets one of its ops, which each child would do anew.
    for dialect in "linalg", "tensor", "tosa":
        if f"{dialect}." in before.text or (dialect != "tosa" and "tensor<" in before.text):
            importlib.import_module(f"mlir.dialects.{dialect}")
    try:
        return _in_child(lambda bench: _Trial(bench, before, after, settings).run(given), settings)
    except UsageError as error:
        return Verdict(reason=str(error))


def replay(piece: Slice, evidence: Evidence, settings: Options) -> Shown | None:
    """Runs another version of the function on the input of `evidence`. It compiles only that version.

    Raises:
        UsageError: It cannot be told.
    """

    def work(bench: _Bench) -> Shown | None:
        after = bench.runs(bench.compile(piece), evidence.case, _patience(evidence.original[USUAL]))
        try:
            found = compare(evidence.original, after, Tolerance(settings.tolerance, "bf16" in piece.text))
        except Inconclusive as error:
            raise UsageError(str(error)) from None
        return None if found is None or found.is_rounding else Shown(str(found))

    return _in_child(work, settings)


def _patience(original: Outcome) -> int:
    """After how many steps a rewritten function is taken to hang."""
    return 50 * original.steps + _ENOUGH_STEPS


class _Bench:
    """Compiles and runs in the child, and lets the parent see which run is under way."""

    def __init__(self, running: ctypes.c_int64, crashes: dict[int, str]) -> None:
        self._running, self._crashes, self._count = running, crashes, 0
        self._arena = Arena(get_monitor())

    def compile(self, piece: Slice, is_original: bool = False) -> Machine:
        return Machine(piece, get_monitor(), self._arena, is_original)

    def runs(self, machine: Machine, case: Case, fuel: int) -> Runs:
        return Runs(partial(self._run, machine, case, fuel))

    def _run(self, machine: Machine, case: Case, fuel: int, conditions: Conditions) -> Outcome:
        self._count += 1
        if self._count in self._crashes:
            return Outcome(0, {}, fault=Fault.CRASH, problem=self._crashes[self._count])
        self._running.value = self._count
        outcome = machine.run(case, fuel, conditions)
        self._running.value = 0
        return outcome


def _in_child(work: Callable[[_Bench], _Result], settings: Options) -> _Result:
    """If a run crashes, a new child does all the same again, and takes that run as crashed."""
    get_monitor()
    running = ctypes.c_int64.from_buffer(mmap.mmap(-1, 8))
    crashes: dict[int, str] = {}
    limit = settings.time_limit

    def quietly() -> _Result:
        with np.errstate(all="ignore"):
            return work(_Bench(running, crashes))

    while True:
        running.value = 0
        try:
            return call_isolated(quietly, seconds=60 + 20 * limit, cpu_seconds=limit, memory=6 * ARENA_BYTES)
        except MemoryError:
            raise UsageError("it needs more memory than the check allows") from None
        except Died as death:
            if death.timed_out:
                raise UsageError(f"its check {death}") from None
            if not running.value:
                raise UsageError(f"MLIR or LLVM {death} while compiling it") from None
            if len(crashes) == _MOST_CRASHES:
                raise UsageError(f"it {death} on several inputs") from None
            crashes[running.value] = str(death).replace("crashed", "crashes", 1)


class _Trial:
    def __init__(self, bench: _Bench, before: Slice, after: Slice, settings: Options) -> None:
        self._bench, self._settings = bench, settings
        self._inputs = Inputs(before, after, settings.seed)
        self._tolerance = Tolerance(settings.tolerance, "bf16" in before.text or "bf16" in after.text)
        self._before = bench.compile(before, is_original=True)
        try:
            self._after = None if after.text == before.text else bench.compile(after)
        except UsageError as error:
            raise UsageError(f"after the change, {error}") from None
        self._longest = int(settings.time_limit * _STEPS_PER_SECOND)
        self._fuel = self._longest
        self._counted = self._idle = self._spent = 0
        self._refusals: Counter[str] = Counter()
        self._last = Outcome(0, {})

    def run(self, given: Sequence[Case] | None) -> Verdict:
        rounding = None
        for case in self._search() if given is None else given:
            found = self._try(case)
            if found and found.difference.kind != "rounding":
                return Verdict(self._counted + self._idle, describe_evidence(found), found)
            rounding = rounding or found
        # A kernel that was in bounds only when its loops were empty has not been checked.
        if self._counted or (self._idle and not self._refusals):
            return Verdict(self._counted + self._idle, remarks=[rounding] if rounding else [])
        if not self._refusals:
            return Verdict(reason="it was given no input")
        idle = ", or does nothing" if self._idle else ""
        return Verdict(reason=f"on each input that was tried, {self._refusals.most_common(1)[0][0]}{idle}")

    def _search(self) -> Iterator[Case]:
        inputs = self._inputs
        # Where the two are the same text, it is enough to know that it runs.
        wanted = self._settings.count if inputs.has_choice and self._after else 1
        attempts = max(self._settings.count * _ATTEMPTS_PER_INPUT, 1000) if inputs.has_choice else 1
        self._fuel, slow = _QUICK_RUN if inputs.has_sizes else self._longest, 0
        for _ in range(attempts):
            counted = self._counted
            yield inputs.draw()
            inputs.learn(self._last, self._counted > counted)
            if self._counted >= wanted or (
                self._idle >= max(wanted, 100) and not self._refusals and not self._counted
            ):
                return
            if self._last.fault == Fault.OUT_OF_STEPS and not self._counted:
                if self._fuel == self._longest:
                    return
                if (slow := slow + 1) == 20:
                    self._fuel, inputs.tame = self._longest, True
            # Large inputs are fewer, and so are the attempts to find one.
            most = 10 * _ENOUGH_STEPS if self._fuel == _QUICK_RUN else 2 * self._longest
            if self._spent > (_ENOUGH_STEPS if self._counted >= _FEWEST_INPUTS else most):
                return

    def _try(self, case: Case) -> Evidence | None:
        before = self._bench.runs(self._before, case, self._fuel)
        old = self._last = before[USUAL]
        self._spent += old.steps + _STEPS_PER_BYTE * sum(array.nbytes for array in case.arguments)
        if old.fault:
            problem = "takes too many steps" if old.fault == Fault.OUT_OF_STEPS else old.problem
            self._refusals[f"the original {problem}"] += 1
            return None
        poison = [(each.marks & POISON).astype(bool) for each in old.observed.values()]
        tells = any(
            each.is_news and not lost.all() for each, lost in zip(old.observed.values(), poison, strict=True)
        )
        if not tells and any(lost.any() for lost in poison):
            self._refusals["the original gives only poison or uninitialized values"] += 1
            return None

        found = None
        if self._after:
            try:
                found = compare(before, self._bench.runs(self._after, case, _patience(old)), self._tolerance)
            except Inconclusive as error:
                self._refusals[str(error)] += 1
                return None
        if tells or old.text:
            self._counted += 1
        else:
            self._idle += 1
        if found is None:
            return None
        needed = () if found.is_rounding else (USUAL, MOVED, *ROUNDED)
        return Evidence(
            case,
            Shown(str(found), "rounding" if found.is_rounding else "miscompile"),
            {conditions: before[conditions] for conditions in needed},
        )
