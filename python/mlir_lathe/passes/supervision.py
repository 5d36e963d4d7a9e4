"""Runs a command in a child process, and says what was running if that crashes or is interrupted.

The child is the command: it keeps the terminal, the process group and the streams, and it exits in the usual
way. That is why it is no `isolation.Child`.
"""

from __future__ import annotations

import ctypes
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from mlir import ir

from .. import _lathe
from ..support.files import scratch_descriptor
from ..support.programs import CRASHES, fork, last_words
from .crashes import Whereabouts, explain_crash
from .survival import Trail

_PR_SET_PDEATHSIG = 1
_INTERRUPTIONS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


class Supervision:
    """Making one forks, and only the child returns.

    After a crash, a second child returns, whose output is dropped. That one follows each pattern, which would
    slow every run that goes well.
    """

    def __init__(self, help: str) -> None:
        self.is_repeat = False
        self._help = help
        self._trail = Trail()
        self._input = scratch_descriptor()
        self._ends = {number for number in _INTERRUPTIONS if signal.getsignal(number) != signal.SIG_IGN}
        self._on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *self._ends})

        if (status := self._run_child()) is None:
            return
        if -status not in CRASHES:
            self._exit(status)
        context = ir.Context()
        where, assertion = self._trail.whereabouts(context), ""
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            self.is_repeat, self._trail = True, Trail()
            if (again := self._run_child()) is None:
                nothing = os.open(os.devnull, os.O_RDWR)
                for descriptor, target in enumerate([nothing, nothing, errors.fileno()]):
                    os.dup2(target, descriptor)
                return
            if again == status and (closer := self._trail.whereabouts(context)).pass_name == where.pass_name:
                errors.seek(0)
                where, assertion = closer, last_words(errors.read())
        self._report_crash(where, signal.Signals(-status), assertion, context)
        self._exit(1)

    def take_input(self, path: str) -> None:
        """Call this before the input is read, so that a second child can read it too."""
        if path != "-":
            if self.is_repeat and not os.path.isfile(path):
                os._exit(0)
        elif not os.isatty(0):
            if not self.is_repeat:
                with open(0, "rb", closefd=False) as source, open(self._input, "wb", closefd=False) as copy:
                    shutil.copyfileobj(source, copy)
            os.lseek(self._input, 0, os.SEEK_SET)
            os.dup2(self._input, 0)

    @contextmanager
    def following(self, context: ir.Context) -> Iterator[None]:
        """Enter this last, so that it hears of a pass before a listener that stands in for the pass."""
        scope = _lathe.Listening(context, self._trail.dispatch)
        scope.only_passes = not self.is_repeat
        try:
            yield
        finally:
            scope.close()

    def _run_child(self) -> int | None:
        """Returns None in the child, and its exit status in the parent."""
        parent = os.getpid()
        if not (child := fork()):
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            if os.getppid() != parent:
                os._exit(1)
            signal.signal(signal.SIGCHLD, self._on_child)
            signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
            return None
        while True:
            number = signal.sigwait({signal.SIGCHLD, *self._ends})
            if number != signal.SIGCHLD:
                os.kill(child, number)
            elif (ended := os.waitpid(child, os.WNOHANG))[0]:
                status = os.waitstatus_to_exitcode(ended[1])
                if -status in self._ends:
                    self._report_interruption()
                    self._exit(status)
                return status

    def _report_interruption(self) -> None:
        where = self._trail.whereabouts(ir.Context())
        if where.pass_name:
            _say(f"{_place(where)}note: interrupted while {where} was running{where.on}")

    def _report_crash(
        self, where: Whereabouts, cause: signal.Signals, assertion: str, context: ir.Context
    ) -> None:
        how, nowhere = f"crashed with {cause.name}", ir.Location.unknown(context)
        if not where.pass_name:
            _say(f"error: MLIR {how} while no pass was running{assertion and ': '}{assertion}")
            return
        crash = explain_crash(
            where, how, is_hang=False, assertion=assertion, fallback=nowhere, help=self._help
        )
        place = _lathe.describe_location(crash.location)
        _say(f"{place}{place and ': '}error: [crash] " + crash.message.replace("\n", "\n  "))

    def _exit(self, status: int) -> NoReturn:
        sys.stderr.flush()
        if status < 0:
            if -status != signal.SIGKILL:
                signal.signal(-status, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
            signal.raise_signal(-status)
        os._exit(status)


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _place(where: Whereabouts) -> str:
    op = where.script_op or where.op
    place = _lathe.describe_location(op.location) if op else ""
    return place and f"{place}: "
