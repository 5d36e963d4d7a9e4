"""What running a test command and running an opt tool have in common."""

import signal
import subprocess

CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP)

# Ends a process group when its input closes, which happens even if this process is killed.
_WATCHDOG = 'read _; kill -s KILL -- "-$0"'


def guard_group(group: int) -> subprocess.Popen[bytes]:
    """Starts a process that kills a process group once this process has ended."""
    command = ["/bin/sh", "-c", _WATCHDOG, str(group)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)


def can_wait() -> bool:
    """Whether we would get a program's exit status. It may go to nobody, or to a handler of the user's."""
    return signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
