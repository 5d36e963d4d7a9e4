"""Runs the test, here or on an executor, once for each distinct candidate."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from mlir import ir

from .command import Cancellation, CommandTest, Verdict, run_command
from .parse import parse_unverified

Test = Callable[[ir.Module], object]


class Judge:
    def __init__(self, test: Test, executor: Executor | None = None, jobs: int = 1) -> None:
        self.jobs = jobs
        self.runs = 0
        self._test = test
        self._own_executor = ThreadPoolExecutor(jobs) if executor is None and jobs > 1 else None
        self._executor = executor or self._own_executor
        self._cancellation = Cancellation()
        self._verdicts: dict[bytes, Future[Verdict]] = {}

    def submit(self, text: str, build: Callable[[], ir.Module]) -> Future[Verdict]:
        """Tests the module that prints as `text`, unless that was done. `build` makes a copy to give away."""
        key = hashlib.sha256(text.encode()).digest()
        if key not in self._verdicts or self._verdicts[key].cancelled():
            self._verdicts[key] = self.run(text, build)
        return self._verdicts[key]

    def run(self, text: str, build: Callable[[], ir.Module]) -> Future[Verdict]:
        """Like `submit`, but always runs the test."""
        task: Callable[[], Verdict]
        if isinstance(self._test, CommandTest):
            task = partial(run_command, self._test, text, self._cancellation)
        else:
            task = _PredicateCall(self._test, build())
        self.runs += 1
        if self._executor is not None:
            return self._executor.submit(task)
        done: Future[Verdict] = Future()
        done.set_result(task())
        return done

    def withdraw(self, verdict: Future[Verdict]) -> None:
        """Saves a run if it has not begun."""
        if not verdict.cancelled() and verdict.cancel():
            self.runs -= 1

    def close(self) -> None:
        for verdict in self._verdicts.values():
            self.withdraw(verdict)
        self._cancellation.cancel()
        if self._own_executor is not None:
            self._own_executor.shutdown(cancel_futures=True)


class _PredicateCall:
    """A predicate and its argument. A thread gets the module itself, another process its text."""

    def __init__(self, predicate: Test, module: ir.Module) -> None:
        self._predicate, self._module = predicate, module

    def __call__(self) -> Verdict:
        with self._module.context, ir.Location.unknown():
            answer = self._predicate(self._module)
        return Verdict(bool(answer), f"the test returned {answer!r:.200}")

    def __reduce__(self) -> tuple[Any, ...]:
        context = self._module.context
        text = self._module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
        settings = (context.allow_unregistered_dialects, _python_dialects(context))
        return partial, (_call_in_new_context, self._predicate, text, *settings)


def _python_dialects(context: ir.Context) -> list[Any]:
    return []


def _call_in_new_context(
    predicate: Test, text: str, allow_unregistered: bool, dialects: list[Any]
) -> Verdict:
    context = ir.Context()
    with context:
        context.allow_unregistered_dialects = allow_unregistered
        for dialect in dialects:
            dialect.load(context)
        return _PredicateCall(predicate, parse_unverified(text))()
