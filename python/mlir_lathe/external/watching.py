"""Runs a tool with its action log on."""

from __future__ import annotations

import contextlib
import os
import threading
import tty
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from mlir import ir

from ..events.records import Op, PatternId
from ..passes.crashes import Whereabouts, function_at, parse_location
from . import generic
from .action_log import ATTEMPT, PASS, USER_PATTERN, Action, Dump, read_dumps, read_log
from .process import Ending

Run: TypeAlias = Callable[[str, Sequence[str]], Ending]

_LARGEST_LOG = 64 << 20
_BRIEF = ("--mlir-elide-elementsattrs-if-larger=8", *generic.PRINTING_FLAGS, generic.LOCAL_SCOPE)


class Watched(NamedTuple):
    ending: Ending
    log: Action
    """Holds no actions if the tool ignores the flag."""
    dumps: list[Dump]
    is_whole: bool
    """Whether the log was short enough to be kept."""


def watch(run: Run, flags: Sequence[str], text: str) -> Watched:
    with _terminal() as (path, chunks):
        ending = run(text, [*flags, *_BRIEF, "--mlir-print-ir-before-all", f"--log-actions-to={path}"])
    log = b"".join(chunks)
    dumps = read_dumps(ending.errors)
    return Watched(ending, read_log(log.decode(errors="replace"), dumps), dumps, len(log) < _LARGEST_LOG)


@contextlib.contextmanager
def _terminal() -> Iterator[tuple[str, list[bytes]]]:
    """LLVM buffers what it writes to anything else, and the end of the log would be lost in a crash."""
    reader, writer = os.openpty()
    chunks: list[bytes] = []

    def drain() -> None:
        size = 0
        with contextlib.suppress(OSError):  # That is how a terminal ends.
            while chunk := os.read(reader, 1 << 16):
                if size < _LARGEST_LOG:
                    chunks.append(chunk)
                    size += len(chunk)

    thread = threading.Thread(target=drain, name="mlir-lathe action log")
    thread.start()
    try:
        tty.setraw(writer)
        yield os.ttyname(writer), chunks
    finally:
        os.close(writer)
        thread.join()
        os.close(reader)


def op_of(action: Action, context: ir.Context) -> Op:
    return Op(action.op, parse_location(action.location, context))


def pattern_of(attempt: Action, tool: str) -> PatternId:
    """In `lathe-opt`, an attempt may try several Python patterns, of which only the last can apply."""
    names = [action.name for action in attempt.inner if action.tag == USER_PATTERN] or [attempt.name]
    return PatternId(PatternId.read((names[-1], "", attempt.op)).name, tool)


def whereabouts(run: Run, tool: str, flags: Sequence[str], text: str, module: ir.Operation) -> Whereabouts:
    """Runs again what has crashed or hung on `module`, which prints as `text`, and sees how far it gets."""
    watched = watch(run, flags, text)
    if not (watched.ending.crashed or watched.ending.timed_out):
        return Whereabouts()
    running = watched.log.unfinished()
    passes = [action for action in running if action.tag == PASS and action.name]
    if not passes:
        if ended := [action for action in watched.log.walk() if action.tag == PASS and action.name]:
            return Whereabouts(ended[-1].name, is_after_pass=True)
        return Whereabouts(watched.dumps[-1].pass_name if watched.dumps and not watched.log.inner else None)
    attempts = [action for action in running if action.tag == ATTEMPT]
    if watched.ending.timed_out and not attempts:
        # The driver has been going round, and is between two attempts.
        recent = [action for action in running[-1].inner if action.tag == ATTEMPT]
        attempts = recent[-1:] if len(recent) > 1000 else []
    op = op_of((attempts or passes)[-1], module.context)
    function = passes[-1].symbol if passes[-1].op != "builtin.module" else function_at(module, op.location)
    return Whereabouts(passes[-1].name, function, pattern_of(attempts[-1], tool) if attempts else None, op)
