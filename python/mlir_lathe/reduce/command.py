"""Tests that run a program on the candidate."""

import contextlib
import errno
import math
import os
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import NamedTuple

from mlir import ir

from ..support.errors import UsageError
from ..support.isolation import call_isolated, kill_session
from ..support.programs import CRASHES, can_wait, lifeline

DEFAULT_TIMEOUT = 60.0

_QUOTED_LINES = 10
_KEPT_BYTES = 64 << 10
# No pipe holds more.
_READ_BYTES = 1 << 20
_POLL_MILLISECONDS = 20


def check_timeout(seconds: object) -> None:
    if not isinstance(seconds, Real) or not 0 < float(seconds) < math.inf:
        raise UsageError(f"the time limit must be a positive number of seconds, not {seconds!r}")


class Verdict(NamedTuple):
    interesting: bool
    account: str
    """What the test did."""
    advice: str = ""
    """What to check if that is a surprise."""

    def explain(self) -> str:
        return f"{self.account}\nhelp: {self.advice}" if self.advice else self.account


class Cancellation:
    """Ends a run from another thread. A copy that is sent to another process ends nothing."""

    def __init__(self) -> None:
        self.requested = False
        self._lock = threading.Lock()
        self._session: int | None = None

    def __reduce__(self) -> tuple[type["Cancellation"], tuple[()]]:
        return Cancellation, ()

    def request(self) -> None:
        with self._lock:
            self.requested = True
            if self._session is not None:
                kill_session(self._session)

    def aim_at(self, session: int | None) -> None:
        with self._lock:
            self._session = session
        if self.requested:
            self.request()


class CommandTest:
    """A test for `reduce` that runs a program. With no condition, exit status 0 means interesting.

    Args:
        command: The program and its arguments. The candidate's path replaces `{}`, or else comes last.
        fails: Interesting only if the exit status is not 0, as in `mlir-reduce`.
        crashes: Interesting only if the program aborts or faults.
        hangs: Interesting only if the program outlasts `timeout`.
        prints: Interesting only if this text is in the program's output or error output.
        timeout: Seconds after which the program and its children are killed.
    """

    def __init__(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        fails: bool = False,
        crashes: bool = False,
        hangs: bool = False,
        prints: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        if isinstance(command, str | os.PathLike) or not command:
            raise UsageError(f"a test command is a list of a program and its arguments, not {command!r}")
        check_timeout(timeout)
        if prints == "":
            raise UsageError("the text to look for is empty")
        if hangs and (crashes or fails):
            raise UsageError("a program that hangs has no exit status, so it cannot also crash or fail")
        self.command, self.timeout = command, timeout
        self.fails, self.crashes, self.hangs, self.prints = fails, crashes, hangs, prints

    def __repr__(self) -> str:
        return f"CommandTest({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def __call__(self, module: ir.Module) -> bool:
        return run_command(self, str(module), Cancellation()).interesting


class _Output:
    """What is kept of all that a program prints: its end, and whether `wanted` was anywhere in it."""

    def __init__(self, wanted: str | None) -> None:
        self._wanted = os.fsencode(wanted or "")
        self._end = b""
        self.has_wanted = wanted is None

    def read(self, pipe: int) -> bool:
        """Takes what has come, without waiting. Returns whether more can come."""
        try:
            data = os.read(pipe, _READ_BYTES)
        except BlockingIOError:
            return True
        recent = self._end + data
        self.has_wanted = self.has_wanted or self._wanted in recent
        self._end = recent[-max(_KEPT_BYTES, len(self._wanted)) :]
        return bool(data)

    def quote(self) -> str:
        lines = self._end.decode(errors="replace").splitlines()[-_QUOTED_LINES:]
        return "".join(f"\n  | {line[:200]}" for line in lines)


def run_command(test: CommandTest, text: str, cancellation: Cancellation) -> Verdict:
    output = _Output(test.prints)
    with tempfile.TemporaryDirectory(prefix="lathe-reduce-") as folder:
        candidate = Path(folder, "candidate.mlir")
        candidate.write_text(text, encoding="utf-8")
        words = [os.fspath(word) for word in test.command]
        arguments = words if "{}" in words else [*words, "{}"]
        arguments = [str(candidate) if word == "{}" else word for word in arguments]
        status = _run(arguments, output, test.timeout, cancellation)

    name = f"`{shlex.join(words)}`"
    if status is None:
        late = f"{name} did not finish in {test.timeout:g} s"
        if not test.hangs:
            return Verdict(False, late, "raise its time limit, or test for a hang")
        return Verdict(
            output.has_wanted, late if output.has_wanted else f"{late}, but did not print {test.prints!r}"
        )
    ending = f"exited with status {status}" if status >= 0 else f"died of '{signal.strsignal(-status)}'"
    quoted = output.quote()
    if test.hangs:
        return Verdict(False, f"{name} {ending} within {test.timeout:g} s, which is not a hang{quoted}")
    # A shell reports a signal as 128 plus its number.
    if test.crashes and -status not in CRASHES and status - 128 not in CRASHES:
        return Verdict(False, f"{name} {ending}, which is not a crash{quoted}")
    if not output.has_wanted:
        return Verdict(False, f"{name} {ending} and did not print {test.prints!r}{quoted}")
    if not test.fails and (test.crashes or test.prints is not None):
        return Verdict(True, f"{name} {ending}{quoted}")
    return Verdict(
        (status != 0) == test.fails,
        f"{name} {ending}{quoted}",
        "there are two conventions for the exit status. With --test, 0 means interesting. With "
        "-reduction-tree and -opt-reduction-pass, as in mlir-reduce, a non-zero status does",
    )


def _run(arguments: list[str], output: _Output, timeout: float, cancellation: Cancellation) -> int | None:
    """Returns the exit status, or None if time ran out. Nothing that the program started is left."""
    if not can_wait():
        status, after = call_isolated(lambda: (_run(arguments, output, timeout, Cancellation()), output))
        vars(output).update(vars(after))
        return status
    try:
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise UsageError(f"cannot run the test '{arguments[0]}': {_why(arguments[0], error)}") from None
    assert process.stdout

    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(process.stdout)
        cleanup.callback(process.wait)
        cleanup.callback(kill_session, process.pid)
        cleanup.enter_context(lifeline(process.pid))
        cleanup.callback(cancellation.aim_at, None)
        cancellation.aim_at(process.pid)
        has_ended = _read_until_exit(process.pid, process.stdout.fileno(), output, time.monotonic() + timeout)
    return process.returncode if has_ended else None


def _read_until_exit(pid: int, pipe: int, output: _Output, deadline: float) -> bool:
    """Returns whether it ended in time. The end of the pipe may never come: a child may hold that open."""
    os.set_blocking(pipe, False)
    is_open, pause = True, 0.0002
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    # Until it is reaped, no other process can get its id, so its session stays safe to kill.
    while not (ended := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG)):
        if time.monotonic() > deadline:
            break
        if is_open:
            is_open = not poller.poll(_POLL_MILLISECONDS) or output.read(pipe)
        else:
            time.sleep(pause := min(2 * pause, _POLL_MILLISECONDS / 1000))
    output.read(pipe)
    return ended is not None


def _why(program: str, error: OSError) -> str:
    path = Path(shutil.which(program) or program)
    if path.is_dir():
        return "it is a folder"
    if not path.exists():
        return "there is no such file" if os.sep in program else "there is no such program on PATH"
    if os.sep not in program and not shutil.which(program):
        return f"it is not on PATH; write ./{program} for the file in this folder"
    if error.errno == errno.EACCES:
        return f"it is not executable; run `chmod +x {shlex.quote(str(path))}`"
    if error.errno == errno.ENOEXEC:
        return "it has no shebang line; begin it with one such as `#!/bin/sh`"
    if error.errno == errno.ENOENT:
        return "the interpreter that its shebang line names does not exist"
    return str(error)
