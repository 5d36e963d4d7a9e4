"""Runs a program without a shell, under limits of time and memory."""

from __future__ import annotations

import contextlib
import math
import os
import resource
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

from ..support.errors import UsageError
from ..support.isolation import call_isolated
from ..support.programs import CRASHES, can_wait, lifeline

_LARGEST_FILE = 2 << 30
_KEPT_ERRORS = 64 << 20
# The limit is on CPU time, which does not depend on how busy the machine is. This ends a program that sleeps.
_WALL_FACTOR, _WALL_SECONDS = 5, 10


class Limits(NamedTuple):
    seconds: float
    """Of CPU time."""
    memory: int | None
    """In bytes."""


class Ending(NamedTuple):
    status: int
    """Negative for a signal, also if a wrapper script passed it on as a status."""
    output: str
    errors: str
    timed_out: bool

    @property
    def crashed(self) -> bool:
        # A sanitizer exits with 1, and so may a wrapper script.
        last_words = "\nStack dump" in self.errors or "Sanitizer: " in self.errors
        return not self.timed_out and (self.status < 0 or (self.status > 0 and last_words))

    @property
    def how(self) -> str:
        return f"crashed with {signal.Signals(-self.status).name}" if self.status < 0 else "crashed"


def run_program(
    command: Sequence[str],
    text: str,
    limits: Limits,
    *,
    folder: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> Ending:
    """Gives `text` to the program's standard input. Nothing that the program started is left."""
    if not can_wait():
        return call_isolated(
            lambda: run_program(command, text, limits, folder=folder, environment=environment)
        )
    # A stack dump with symbols takes seconds, and nobody reads this one.
    variables = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", **(environment or {})}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                cwd=folder,
                env=variables,
                start_new_session=True,
            )
        except OSError as error:
            raise UsageError(f"cannot run '{command[0]}': {error.strerror}") from None
        overdue = threading.Event()

        def give_up() -> None:
            overdue.set()
            _kill_group(process.pid)

        timer = threading.Timer(limits.seconds * _WALL_FACTOR + _WALL_SECONDS, give_up)
        try:
            timer.start()
            _limit(process.pid, limits)  # It has no input yet, so it has done no work.
            with lifeline(process.pid):
                process.communicate(text.encode(errors="surrogateescape"))
        finally:
            timer.cancel()
            _kill_group(process.pid)
            process.wait()
            timer.join()
        status = _unwrapped(process.returncode)
        timed_out = overdue.is_set() or status == -signal.SIGXCPU
        return Ending(status, _read(output, _LARGEST_FILE), _read(errors, _KEPT_ERRORS), timed_out)


def _limit(pid: int, limits: Limits) -> None:
    seconds = math.ceil(limits.seconds)
    # LLVM survives the first SIGXCPU, to print its stack. Another comes each second.
    wanted = {
        resource.RLIMIT_CPU: (seconds, seconds + 5),
        resource.RLIMIT_CORE: (0, 0),
        resource.RLIMIT_FSIZE: (_LARGEST_FILE, _LARGEST_FILE),
    }
    if limits.memory is not None:
        wanted[resource.RLIMIT_DATA] = limits.memory, limits.memory
    for kind, values in wanted.items():
        hard = resource.getrlimit(kind)[1]
        if hard == resource.RLIM_INFINITY or values[1] <= hard:
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(pid, kind, values)


def _kill_group(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _unwrapped(status: int) -> int:
    """A shell reports a signal as 128 plus its number, and a Python script as 256 less it."""
    signals = (*CRASHES, signal.SIGKILL, signal.SIGXCPU, signal.SIGXFSZ)
    return next((-number for number in signals if status in (128 + number, 256 - number)), status)


def _read(file: IO[bytes], most: int) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - most, 0))
    return file.read().decode(errors="surrogateescape")
