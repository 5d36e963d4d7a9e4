"""Runs the tasks of a campaign: in child processes of this one, or on an executor."""

from __future__ import annotations

import importlib
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeAlias

from mlir import ir

from ..prove.api import prove_refinement
from ..support.errors import UsageError
from ..support.isolation import Channel, Child, Died, call_isolated, wait_for
from ..validate.api import compare_results
from .target import World

Task: TypeAlias = Callable[[], Any]

_DIALECTS = "affine arith cf complex func index linalg math memref scf tensor ub vector"
_warming = threading.Lock()
_is_warm = False


class Workers(Protocol):
    def __len__(self) -> int:
        """How many tasks are under way."""

    def start(self, key: Hashable, world: World, task: Task) -> None: ...

    def finished(self, seconds: float) -> Iterator[tuple[Hashable, Any]]:
        """Waits for a task. The result of one that failed is the exception."""

    def close(self) -> None: ...


def _warm_up() -> None:
    """Does once what each child would do anew: imports, and setting up the checker and the solver."""
    global _is_warm
    with _warming:
        if not _is_warm:
            for dialect in _DIALECTS.split():
                importlib.import_module(f"mlir.dialects.{dialect}")
            with World().get_context():
                module = ir.Module.parse("func.func @f(%x: i1) -> i1 { return %x : i1 }")
                compare_results(module, module)
                prove_refinement(module, module)
            _is_warm = True


def _in_world(world: World, task: Task) -> Any:
    try:
        world.enter()
        return task()
    except UsageError as error:
        return error


def _run_remotely(world: World, task: Task) -> Any:
    """A new process for each task keeps the worker alive and its memory flat, whatever the task does."""
    _warm_up()
    try:
        return call_isolated(partial(_in_world, world, task))
    except Died as death:
        return RuntimeError(str(death))


class Children:
    """Nothing is pickled on the way to them, so a transform may be any function."""

    def __init__(self) -> None:
        self._running: dict[Child, Hashable] = {}
        _warm_up()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, key: Hashable, world: World, task: Task) -> None:
        def work(parent: Channel) -> None:
            parent.send(_in_world(world, task))

        self._running[Child(work)] = key

    def finished(self, seconds: float) -> Iterator[tuple[Hashable, Any]]:
        for child in wait_for(list(self._running), seconds):
            with child:
                try:
                    result = child.receive()
                except Died as death:
                    result = RuntimeError(f"{death}\n{death.errors}")
            yield self._running.pop(child), result

    def close(self) -> None:
        while self._running:
            self._running.popitem()[0].close()


class Futures:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._running: dict[Future[Any], Hashable] = {}

    def __len__(self) -> int:
        return len(self._running)

    def start(self, key: Hashable, world: World, task: Task) -> None:
        try:
            future = self._executor.submit(_run_remotely, world, task)
        except Exception as error:
            future = Future()
            future.set_exception(error)
        self._running[future] = key

    def finished(self, seconds: float) -> Iterator[tuple[Hashable, Any]]:
        for future in wait(self._running, seconds, FIRST_COMPLETED).done:
            try:
                result = future.result()
            except Exception as error:
                result = error
            yield self._running.pop(future), result

    def close(self) -> None:
        while self._running:
            with suppress(Exception):
                self._running.popitem()[0].cancel()
