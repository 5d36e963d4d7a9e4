"""What starting a child, a test command and an opt tool have in common."""

import contextlib
import fcntl
import os
import re
import signal
import warnings
from collections.abc import Iterator

CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP)

_LAST_WORDS = r"Assertion .* failed|LLVM ERROR|UNREACHABLE|what\(\):|ERROR: \w+Sanitizer"


def fork() -> int:
    """Python warns of a fork among threads, such as MLIR's. A child of ours waits for none of them."""
    warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning, __name__)
    return os.fork()


@contextlib.contextmanager
def lifeline(group: int) -> Iterator[None]:
    """Has the kernel kill a process group when the block ends, even if this process is killed in it.

    Each end of a pipe is set to send SIGKILL when the other closes.
    """
    with contextlib.ExitStack() as cleanup:
        for end in map(spare, os.pipe()):
            cleanup.callback(os.close, end)
            with contextlib.suppress(ProcessLookupError):
                fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        yield


def spare(descriptor: int) -> int:
    """Moves a descriptor off the numbers of the standard streams, which are free if those are closed."""
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(descriptor)


def can_wait() -> bool:
    """Whether we would get a program's exit status. It may go to nobody, or to a handler of the user's."""
    return signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL


def last_words(errors: str) -> str:
    """The line with which a program gave up, among all that it printed."""
    lines = [line.strip() for line in errors.splitlines() if re.search(_LAST_WORDS, line)]
    if not lines:
        return ""
    # The C library puts the program, the path and a whole signature before an assertion.
    found = re.search(r"([^/\s]+:\d+): .*?(Assertion .* failed)", lines[-1])
    return (f"{found[2]} ({found[1]})" if found else lines[-1])[:500]
