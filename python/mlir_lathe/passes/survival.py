"""Tries a transform in a child process first, so that one that aborts or never ends gives a finding."""

from __future__ import annotations

import mmap
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from mlir import ir

from .. import _lathe
from ..events.records import Op, PatternId
from ..report.actions import ActionListener, Around, listening
from ..support.isolation import Died, call_isolated
from ..support.pipelines import Transform, as_transform
from ..support.programs import last_words
from .crashes import Crash, Whereabouts, explain_crash, failure, parse_location

_MEMORY = 8 << 30
# Importing a dialect's Python classes can take a second or two.
_LEAST_SECONDS = 3
# The limit is on CPU time, which does not depend on how busy the machine is. This ends what sleeps.
_WALL_FACTOR, _WALL_SECONDS = 5, 10
_SECOND_LOOK_SECONDS = 5


class _Mark(NamedTuple):
    pass_name: str | None = None
    function: str = ""
    pattern: tuple[str, str] | None = None
    op: str = ""
    location: str = ""
    script_op: tuple[str, str] | None = None


class Trail(ActionListener):
    """Keeps what is running in memory that a forked child shares with its parent."""

    _SIZE = 1 << 16
    _LONGEST_LOCATION = _SIZE // 8

    def __init__(self) -> None:
        # Two slots, so that the child can be ended while it writes one. The first byte says which is whole.
        self._memory = mmap.mmap(-1, 1 + 2 * self._SIZE)
        self.clear()

    def clear(self) -> None:
        """For a child that goes on to another transform."""
        self._mark, self._attempts = _Mark(), 0
        self._leave(self._mark)

    def whereabouts(self, context: ir.Context) -> Whereabouts:
        start = 1 + self._memory[0] * self._SIZE
        mark = _Mark(*pickle.loads(self._memory[start : start + self._SIZE]))
        return Whereabouts(
            mark.pass_name,
            mark.function,
            mark.pattern and PatternId(*mark.pattern),
            Op(mark.op, parse_location(mark.location, context)) if mark.op else None,
            mark.script_op and Op(mark.script_op[0], parse_location(mark.script_op[1], context)),
        )

    def around_pass(self, name: str, text: str, op: ir.Operation) -> Around:
        return self._around(self._at(op)._replace(pass_name=name or self._mark.pass_name, pattern=None))

    def around_transform(self, op: ir.Operation) -> Around:
        return self._around(self._mark._replace(script_op=(op.name, self._location_of(op))))

    def around_iteration(self, number: int) -> Around:
        outer, self._attempts = self._attempts, 0
        yield from self._around(self._mark)
        self._attempts = outer

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        self._attempts += 1
        return self._around(self._at(op)._replace(pattern=(pattern.name, pattern.source)))

    def around_user_pattern(self, pattern: PatternId) -> Around:
        return self._around(self._mark._replace(pattern=(pattern.name, pattern.source)))

    def _at(self, op: ir.Operation) -> _Mark:
        return self._mark._replace(
            function=_lathe.function_around(op), op=op.name, location=self._location_of(op)
        )

    def _location_of(self, op: ir.Operation) -> str:
        text = str(op.location)
        return text if len(text) <= self._LONGEST_LOCATION else ""

    def _around(self, mark: _Mark) -> Around:
        outer, self._mark = self._mark, mark
        self._leave(mark)
        yield True
        self._mark = outer
        # A driver that goes round for ever spends much of its time between attempts.
        if self._attempts < 1000 or not mark.pattern:
            self._leave(outer)

    def _leave(self, mark: _Mark) -> None:
        data, slot = pickle.dumps(tuple(mark)), 1 - self._memory[0]
        if len(data) <= self._SIZE:
            start = 1 + slot * self._SIZE
            self._memory[start : start + len(data)] = data
            self._memory[0] = slot


def find_crash(context: ir.Context, work: Callable[[], object], seconds: float) -> Crash | None:
    """Does `work` in a child. What it changes, prints or raises is lost, so do it again afterwards."""
    seconds = max(seconds, _LEAST_SECONDS)
    first = _attempt(context, work, seconds, only_passes=True)
    if first is None:
        return None
    death, where = first
    # To follow each pattern is slow, so it waits until there is something to find.
    limit = min(seconds, _SECOND_LOOK_SECONDS) if death.timed_out else _WALL_FACTOR * seconds
    second = _attempt(context, work, limit, only_passes=False)
    if second and (second[0].timed_out, second[1].pass_name) == (death.timed_out, where.pass_name):
        where = second[1] if where.function in ("", second[1].function) else where
    return explain_crash(
        where,
        f"did not end within {seconds:g} s" if death.timed_out else str(death).partition(" (")[0],
        is_hang=death.timed_out,
        assertion=last_words(death.errors),
        fallback=ir.Location.unknown(context),
        help="raise the time limit if it is only slow" if death.timed_out else "this is a fault of that code",
    )


def survive(module: ir.Module | ir.Operation, transform: Transform, seconds: float) -> None:
    """Raises `RewriteError` with a `Crash` if `transform` would abort on `module`, or outlast `seconds`."""
    apply = as_transform(transform, module.context)

    def work() -> None:
        with module.context, module.operation.location:
            apply(_lathe.copy_module(module))

    if crash := find_crash(module.context, work, seconds):
        raise failure(crash)


def _attempt(
    context: ir.Context, work: Callable[[], object], seconds: float, only_passes: bool
) -> tuple[Died, Whereabouts] | None:
    def in_child() -> None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A debugger is for the run that the user sees.
        with suppress(BaseException):
            work()

    trail = Trail()
    with listening(context, trail) as scope:
        if context.get_num_threads() > 1:
            return None  # A pass is running, so its threads stay. A child would wait for them for ever.
        scope.only_passes = only_passes
        try:
            call_isolated(
                in_child, cpu_seconds=seconds, seconds=seconds * _WALL_FACTOR + _WALL_SECONDS, memory=_MEMORY
            )
        except Died as death:
            return death, trail.whereabouts(context)
        except KeyboardInterrupt:
            where = trail.whereabouts(context)
            raise KeyboardInterrupt(f"{where} was running{where.on}") from None
    return None
