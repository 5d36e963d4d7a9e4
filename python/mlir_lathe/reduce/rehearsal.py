"""Tries a predicate in another process before the caller's, where a crash would end the interpreter."""

import os
from collections.abc import Callable
from contextlib import suppress

from mlir import ir

from ..support.isolation import Channel, Child, Died, single_threaded
from ..support.parsing import parse_unverified


class Rehearsal:
    """One child serves until it dies. What the predicate changes or prints there is lost."""

    def __init__(self, call: Callable[[ir.Module], object]) -> None:
        self._call = call
        self._child: Child | None = None

    def death_on(self, module: ir.Module) -> Died | None:
        if self._child is None:
            with single_threaded(module.context):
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

    def _serve(self, parent: Channel, context: ir.Context) -> None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A debugger is for the run that the user sees.
        while True:
            text = parent.receive()
            with suppress(BaseException):  # The caller meets the same, with its traceback.
                self._call(parse_unverified(text, context=context))
            parent.send(None)
