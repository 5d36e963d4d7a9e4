"""Runs the test, here or on an executor, once for each distinct candidate."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from ..support.isolation import Died, call_isolated
from ..support.parsing import parse_unverified
from .command import Cancellation, CommandTest, Verdict, run_command
from .rehearsal import Rehearsal, death_in

if TYPE_CHECKING:
    from ..dialect.dialect import Dialect

Test = Callable[[ir.Module], object]


class Run(NamedTuple):
    verdict: Future[Verdict]
    cancellation: Cancellation


class Judge:
    def __init__(
        self,
        test: Test,
        executor: Executor | None = None,
        jobs: int = 1,
        timeout: float | None = None,
        rehearse: bool = False,
    ) -> None:
        """`timeout` limits a predicate."""
        self.jobs = jobs
        self.runs = 0
        self._test, self._timeout = test, timeout
        self._rehearsal = Rehearsal(partial(_call, test)) if rehearse and timeout is None else None
        needs_threads = executor is None and jobs > 1
        self._own_executor = concurrent.futures.ThreadPoolExecutor(jobs) if needs_threads else None
        self._executor = executor or self._own_executor
        self.may_use_threads = self._executor is not None or not isinstance(test, CommandTest)
        self._cache: dict[int, Run] = {}
        self._unfinished: list[Run] = []

    def submit(self, text: str, build: Callable[[], ir.Module]) -> Future[Verdict]:
        """Tests the module that prints as `text`, unless that was done. `build` makes a copy to give away."""
        key = hash(text)  # It has 64 bits, and the result is tested again in any case.
        if key not in self._cache or self._cache[key].cancellation.requested:
            self._cache[key] = self._start(text, build)
        return self._cache[key].verdict

    def retest(self, text: str, build: Callable[[], ir.Module]) -> Verdict:
        """Like `submit`, but always runs the test, and waits for it."""
        return self._start(text, build).verdict.result()

    def cancel(self) -> None:
        """Gives up on the runs that have not finished."""
        for verdict, cancellation in self._unfinished:
            if not verdict.done():
                cancellation.request()
                self.runs -= verdict.cancel()
        self._unfinished.clear()

    def close(self) -> None:
        self.cancel()
        if self._rehearsal is not None:
            self._rehearsal.close()
        if self._own_executor is not None:
            self._own_executor.shutdown()

    def _start(self, text: str, build: Callable[[], ir.Module]) -> Run:
        cancellation = Cancellation()
        task: Callable[[], Verdict]
        if isinstance(self._test, CommandTest):
            task = partial(run_command, self._test, text, cancellation)
        elif self._executor is None:
            task = partial(self._call_here, build())
        else:
            from ..dialect.dialect import loaded_dialects  # `lathe-reduce` starts faster without it.

            module = build()
            source = str(module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True))
            settings = (
                module.context.allow_unregistered_dialects,
                loaded_dialects(module.context),
            )
            task = partial(_call_in_new_context, self._test, source, *settings)
            if self._rehearsal is not None:
                task = partial(_call_rehearsed, task)
        if self._timeout is not None and not isinstance(self._test, CommandTest):
            task = partial(_call_limited, task, self._timeout)

        self.runs += 1
        if self._executor is None:
            run = Run(Future(), cancellation)
            run.verdict.set_result(task())
        else:
            run = Run(self._executor.submit(task), cancellation)
            self._unfinished.append(run)
        return run

    def _call_here(self, module: ir.Module) -> Verdict:
        if self._rehearsal is not None and (death := self._rehearsal.death_on(module)):
            return Verdict(False, f"the test {death}")
        return _call(self._test, module)


def _call(predicate: Test, module: ir.Module) -> Verdict:
    with module.context, ir.Location.unknown():
        answer = predicate(module)
    return Verdict(bool(answer), f"the test returned {answer!r:.200}")


def _call_rehearsed(task: Callable[[], Verdict]) -> Verdict:
    death = death_in(task)
    return task() if death is None else Verdict(False, f"the test {death}")


def _call_limited(task: Callable[[], Verdict], seconds: float) -> Verdict:
    """Only a process can be stopped while it is in MLIR's code."""
    try:
        return call_isolated(task, seconds=seconds, quiet=False)
    except Died as death:
        return Verdict(False, f"the test {death}", "raise its time limit" if death.timed_out else "")


def _call_in_new_context(
    predicate: Test, source: str, allow_unregistered: bool, dialects: list[type[Dialect]]
) -> Verdict:
    """Even threads cannot share a context: its diagnostic handlers and its registry are common to all."""
    context = ir.Context()
    context.allow_unregistered_dialects = allow_unregistered
    for dialect in dialects:
        dialect.load(context)
    return _call(predicate, parse_unverified(source, context=context))
