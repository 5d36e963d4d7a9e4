"""Runs work in a forked child, which may crash, hang or use up its memory without harm to the caller."""

import contextlib
import faulthandler
import gc
import os
import pickle
import resource
import select
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from typing import TypeVar

from mlir import ir

from .errors import UsageError

_Result = TypeVar("_Result")


class Died(Exception):
    """A child ended without an answer. Its text says how, as in "crashed with SIGSEGV"."""

    def __init__(self, how: str, timed_out: bool = False) -> None:
        super().__init__(how)
        self.timed_out = timed_out


def fork(work: Callable[[], object], *, quiet: bool = True) -> int:
    """Runs `work` in a child, and returns its id. A quiet child makes no noise, not even if it crashes."""
    if not quiet:
        _flush()
    if child := os.fork():
        return child
    status = 1
    try:
        gc.freeze()  # Collecting one of the parent's contexts would wait for threads that the child lacks.
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in signal.SIGABRT, signal.SIGALRM, signal.SIGILL, signal.SIGSEGV, signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)
        if quiet:
            sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
            for descriptor in 1, 2:
                os.dup2(sys.stdout.fileno(), descriptor)
        work()
        status = 0
    finally:
        os._exit(status)


def call_isolated(
    work: Callable[[], _Result],
    *,
    seconds: float | None = None,
    cpu_seconds: float | None = None,
    memory: int | None = None,
    quiet: bool = True,
) -> _Result:
    """Returns what `work` returns in a child, or raises what it raises. Both must be picklable.

    The child has none of this process's threads: see `single_threaded`.

    Args:
        seconds: How long to wait for it.
        cpu_seconds: How long it may compute, which does not depend on how busy the machine is.
        memory: How many bytes it may map beyond what this process has.
        quiet: Whether to drop what it prints.

    Raises:
        Died: It crashed, exited or ran out of time.
    """
    reader, writer = os.pipe()
    with open(reader, "rb") as answers, tempfile.TemporaryFile() as errors:

        def answer() -> None:
            if quiet:
                os.dup2(errors.fileno(), 2)
            if memory is not None:
                _limit_memory(memory)
            if seconds is not None:
                signal.alarm(int(seconds) + 5)  # In case that nobody is left to end it.
            if cpu_seconds is not None:
                signal.signal(signal.SIGPROF, signal.SIG_DFL)
                signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            data = _outcome_of(work)
            _flush()
            with open(writer, "wb") as pipe:
                pipe.write(data)

        try:
            child = fork(answer, quiet=quiet)
        finally:
            os.close(writer)
        try:
            waiting = select.poll()
            waiting.register(answers)
            if not waiting.poll(None if seconds is None else seconds * 1000):
                raise Died(f"did not end within {seconds:g} s", timed_out=True)
            data = answers.read()
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            _, status = os.waitpid(child, 0)
        if cpu_seconds is not None and os.waitstatus_to_exitcode(status) == -signal.SIGPROF:
            raise Died(f"did not end within {cpu_seconds:g} s", timed_out=True)
        if status or not data:
            errors.seek(0)
            raise Died(_describe_end(status, errors.read().decode(errors="replace")))
    error, result = pickle.loads(data)
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]


def _outcome_of(work: Callable[[], object]) -> bytes:
    try:
        return pickle.dumps((None, work()))
    except BaseException as error:
        origin = RuntimeError(f"in a child process:\n{traceback.format_exc()}")
        try:
            error.__notes__ = [*getattr(error, "__notes__", []), str(origin)]
            data = pickle.dumps((error, None))
            pickle.loads(data)
        except Exception:
            return pickle.dumps((origin, None))
        return data


def _describe_end(status: int, errors: str) -> str:
    code = os.waitstatus_to_exitcode(status)
    how = f"crashed with {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
    last = errors.strip().rpartition("\n")[2]
    return f"{how} ({last[-200:]})" if last else how


def _limit_memory(more: int) -> None:
    with open("/proc/self/statm") as sizes:
        limit = int(sizes.read().split()[0]) * resource.getpagesize() + more
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY or limit < soft:
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


@contextlib.contextmanager
def single_threaded(context: ir.Context, task: str = "reduce") -> Iterator[None]:
    """Stops the context's threads, for a child would wait for them for ever."""
    # MLIR aborts if the setting is touched while a pass runs, and has no way to ask whether one does.
    _, status = os.waitpid(fork(lambda: context.enable_multithreading(True)), 0)
    if status:
        raise UsageError(f"cannot {task} while a pass runs in the same context; call {task} after the pass")
    was_threaded = context.get_num_threads() > 1
    context.enable_multithreading(False)
    try:
        yield
    finally:
        context.enable_multithreading(was_threaded)
