"""Tries a predicate in another process before the caller's, where a crash would end the interpreter."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from mlir import ir

from ..support.isolation import Channel, Child, Died, call_isolated
from ..support.parsing import parse_unverified

# A child that is forked among running threads may wait for a lock that one of them held.
_SECONDS_AMONG_THREADS = 60


def death_in(task: Callable[[], object]) -> Died | None:
    """For a task on an executor, which cannot keep a child from one task to the next."""
    try:
        call_isolated(lambda: _try(task), seconds=_SECONDS_AMONG_THREADS)
    except Died as death:
        return None if death.timed_out else death
    return None


def _try(task: Callable[[], object]) -> None:
    with suppress(BaseException):  # The caller meets the same, with its traceback.
        task()


class Rehearsal:
    """One child serves until it dies. What the predicate changes or prints there is lost."""

    def __init__(self, call: Callable[[ir.Module], object]) -> None:
        self._call = call
        self._child: Child | None = None

    def death_on(self, module: ir.Module) -> Died | None:
        if self._child is None:
            self._child = Child(lambda parent: self._serve(parent, module.context))
        self._child.send(
            module.operation.get_asm(binary=True, enable_debug_info=True, print_generic_op_form=True)
        )
        try:
            self._child.receive()
        except Died as death:
            self._child = None
            return death
        return None

    def close(self) -> None:
        if self._child is not None:
            self._child.close()

    def _call_on(self, text: bytes, context: ir.Context) -> None:
        self._call(parse_unverified(text, context=context))

    def _serve(self, parent: Channel, context: ir.Context) -> None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A debugger is for the run that the user sees.
        while True:
            _try(partial(self._call_on, parent.receive(), context))
            parent.send(None)
