"""What running a test command and running an opt tool have in common."""

import contextlib
import signal
import subprocess

CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP)

# Its input closes even if this process is killed.
_WATCHDOG = 'while read line; do group=$line; done; [ -z "$group" ] || kill -s KILL -- "-$group"'


class Watchdog:
    """A process that kills one process group, should this process end without doing that."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            0,
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def watch(self, group: int | None) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(f"{group or ''}\n".encode())

    def close(self) -> None:
        with self._process:
            self._process.kill()


def can_wait() -> bool:
    """Whether we would get a program's exit status. It may go to nobody, or to a handler of the user's."""
    return signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
