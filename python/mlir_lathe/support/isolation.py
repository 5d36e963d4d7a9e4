"""Runs work in a forked child, which may crash, hang or use up its memory without harm to the caller.

A child has the caller's contexts, dialects and patterns, and none of its threads. It ends with its `with`
block, or with the thread that started it, and takes the programs that it has started along.
"""

import codecs
import contextlib
import ctypes
import faulthandler
import gc
import math
import mmap
import os
import pickle
import resource
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn, TextIO, TypeVar

from mlir import ir

from .errors import UsageError
from .programs import fork, last_words, lifeline, spare

_Result = TypeVar("_Result")

_libc = ctypes.CDLL(None)
_PR_SET_PDEATHSIG = 1
_KEPT_CHARACTERS = 64 << 10
# No pipe holds more.
_READ_BYTES = 1 << 20
# A child's own children may keep its channel open after it has died.
_LOOK_SECONDS = 0.1

_is_child = False
_parents_streams: list[object] = []


class Died(Exception):
    """A child ended without an answer. Its text says how, as in "crashed with SIGSEGV"."""

    def __init__(
        self, how: str, timed_out: bool = False, errors: str = "", status: int | None = None
    ) -> None:
        super().__init__(how)
        self.timed_out = timed_out
        self.errors = errors
        """The end of what it wrote to standard error."""
        self.status = status
        """Its exit status, or minus the signal that ended it. None if it ran out of time."""


class Channel:
    """One end of the line between a child and its parent. It carries whatever can be pickled."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        _flush()
        self._socket.sendall(len(data).to_bytes(8, "little") + data, socket.MSG_NOSIGNAL)

    def receive(self) -> Any:
        """Raises `EOFError` if the other end has gone."""
        return pickle.loads(self._read(int.from_bytes(self._read(8), "little")))

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        with contextlib.suppress(ConnectionError):
            while len(data) < size and (more := self._socket.recv(size - len(data))):
                data += more
        if len(data) < size:
            raise EOFError
        return data


class _Output:
    """The parent's end of a child's standard output or error."""

    def __init__(self, pipe: int, echo: TextIO | None) -> None:
        os.set_blocking(pipe, False)
        self.pipe, self._echo = pipe, echo
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self.end = ""

    def read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            text = self._decode(os.read(self.pipe, _READ_BYTES))
            self.end = (self.end + text)[-_KEPT_CHARACTERS:]
            if text and self._echo is not None and not self._echo.closed:
                self._echo.write(text)
                self._echo.flush()


class Child:
    """A process that runs `work`, which is given its end of a channel to the parent.

    Args:
        memory: How many bytes it may map beyond what this process has.
        quiet: Whether to drop what it prints. If not, that goes to `sys.stdout` and `sys.stderr` while the
            parent waits for it.
    """

    def __init__(
        self, work: Callable[[Channel], object], *, memory: int | None = None, quiet: bool = True
    ) -> None:
        self._status: int | None = None
        # With SIGCHLD ignored or handled, the status goes to nobody or to the handler. A keeper in between
        # then leaves it here.
        self._kept_status = ctypes.c_int.from_buffer(mmap.mmap(-1, ctypes.sizeof(ctypes.c_int)))
        self._kept_status.value = -signal.SIGKILL
        self._has_keeper = signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL

        _flush()
        with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as forking:
            # A handler that raised before the child is set up would have it run the parent's code.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            forking.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            ours, theirs = (Channel(spare(end.detach())) for end in socket.socketpair())
            cleanup.callback(ours.close)
            forking.callback(theirs.close)
            self._channel, self._outputs, writers = ours, [], []
            for stream in sys.stdout, sys.stderr:
                reader, writer = map(spare, os.pipe())
                # The parent keeps a writer too, so that a pipe is ready only when it has something.
                cleanup.callback(os.close, reader)
                cleanup.callback(os.close, writer)
                self._outputs.append(_Output(reader, None if quiet else stream))
                writers.append(writer)

            def run() -> None:
                ours.close()
                _redirect_output(writers)
                _reset_signals(mask)
                if memory is not None:
                    _limit_memory(memory)
                work(theirs)

            parent = os.getpid()
            self.pid = fork()
            if not self.pid:
                self._live(parent, run)
            cleanup.callback(self._end)
            cleanup.enter_context(lifeline(self.pid))
            forking.close()
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends it, and all that it has started."""
        self._cleanup.close()

    @property
    def errors(self) -> str:
        """The end of what it has written to standard error."""
        return self._outputs[1].end

    def send(self, message: object) -> None:
        """Does nothing if the child has died, which the next `receive` reports."""
        with contextlib.suppress(ConnectionError):
            self._channel.send(message)

    def receive(self, seconds: float | None = None) -> Any:
        """Returns its next message.

        Raises:
            Died: It has ended, or sent nothing in time. It is then closed.
        """
        if not wait_for([self], seconds):
            self.close()
            raise Died(f"did not end within {seconds:g} s", True, self.errors)
        if _poll([self._channel.fileno()], 0):
            with contextlib.suppress(EOFError):
                return self._channel.receive()
        # Its descriptors close just before it ends, unless it has closed them itself.
        deadline = time.monotonic() + 5
        while not self._has_ended() and time.monotonic() < deadline:
            time.sleep(0.001)
        self.close()
        assert self._status is not None
        if self._status == -signal.SIGPROF:
            raise Died("did not end within its time", True, self.errors)
        raise Died(_describe_end(self._status, self.errors), False, self.errors, self._status)

    def _live(self, parent: int, run: Callable[[], None]) -> NoReturn:
        global _is_child
        status = 1
        try:
            gc.freeze()  # What the parent has left to collect is the parent's to finalize.
            _end_with(parent)
            # Children of children stay in the session, so that the first parent finds them all.
            if _is_child:
                os.setpgid(0, 0)
            else:
                os.setsid()
            _is_child = True
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            keeper = os.getpid()
            if self._has_keeper:
                if worker := os.fork():
                    self._kept_status.value = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
                    os._exit(0)
                _end_with(keeper)
            run()
            status = 0
        except BaseException:
            if sys.stderr is not None:
                traceback.print_exc()
        finally:
            _flush()
            os._exit(status)

    def _has_ended(self, options: int = os.WNOHANG) -> bool:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, options)
            except ChildProcessError:
                self._status = self._kept_status.value
            else:
                if pid:
                    code = os.waitstatus_to_exitcode(status)
                    self._status = self._kept_status.value if self._has_keeper else code
        return self._status is not None

    def _end(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            if not self._has_ended():
                os.kill(self.pid, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._has_ended(0)
        if not _is_child:
            kill_session(self.pid)
        for output in self._outputs:
            output.read()


def wait_for(children: Sequence[Child], seconds: float | None = None) -> list[Child]:
    """Returns those whose `receive` would not wait, as soon as there is one. None, if time runs out."""
    deadline = math.inf if seconds is None else time.monotonic() + seconds
    outputs = [output for child in children for output in child._outputs]
    descriptors = [child._channel.fileno() for child in children] + [output.pipe for output in outputs]
    while True:
        active = _poll(descriptors, min(_LOOK_SECONDS, max(0, deadline - time.monotonic())))
        for output in outputs:
            if output.pipe in active:
                output.read()
        ready = [child for child in children if child._channel.fileno() in active or child._has_ended()]
        if ready or time.monotonic() >= deadline:
            return ready


def call_isolated(
    work: Callable[[], _Result],
    *,
    seconds: float | None = None,
    cpu_seconds: float | None = None,
    memory: int | None = None,
    quiet: bool = True,
) -> _Result:
    """Returns what `work` returns in a `Child`, or raises what it raises. Both must be picklable.

    Args:
        seconds: How long to wait for it.
        cpu_seconds: How long it may compute, which does not depend on how busy the machine is.

    Raises:
        Died: It crashed, exited or ran out of time.
    """

    def answer(parent: Channel) -> None:
        limit_cpu(cpu_seconds)
        parent.send(_outcome_of(work))

    with Child(answer, memory=memory, quiet=quiet) as child:
        try:
            error, result = pickle.loads(child.receive(seconds))
        except Died as death:
            if cpu_seconds is not None and child._status == -signal.SIGPROF:
                death.args = (f"did not end within {cpu_seconds:g} s",)
            raise
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]


def limit_cpu(seconds: float | None) -> None:
    """In a child, ends it once it has computed for so much longer. None lifts the limit."""
    signal.setitimer(signal.ITIMER_PROF, seconds or 0)


def kill_session(session: int) -> None:
    """Kills the whole session, because programs such as `timeout` leave the process group."""
    killed: set[int] = set()
    # Its leader is mostly all there is. With that gone first, one search will do.
    pids: Iterable[int] = [session]
    while (found := {pid for pid in pids if _session_of(pid) == session} - killed) or not killed:
        for pid in found:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        killed |= {session, *found}
        pids = map(int, filter(str.isdigit, os.listdir("/proc")))


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except (ProcessLookupError, PermissionError):
        return None


def _poll(descriptors: list[int], seconds: float) -> set[int]:
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return {descriptor for descriptor, _ in poller.poll(seconds * 1000)}


def _end_with(parent: int) -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def _redirect_output(pipes: list[int]) -> None:
    """The parent's streams are left alone: a thread that the child lacks may hold their locks."""
    _parents_streams.extend([sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__])
    for descriptor, pipe in enumerate(pipes, 1):
        os.dup2(pipe, descriptor)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
    sys.__stdout__, sys.__stderr__ = sys.stdout, sys.stderr  # type: ignore[misc]


def _reset_signals(mask: set[int | signal.Signals]) -> None:
    """Lets a fault end the child at once, whatever the parent would do about one of its own."""
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.set_wakeup_fd(-1)
    faults = signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP
    fatal = {*faults, signal.SIGALRM, signal.SIGPROF, signal.SIGTERM}
    for number in fatal:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask - fatal)


def _limit_memory(more: int) -> None:
    with open("/proc/self/statm") as sizes:
        limit = int(sizes.read().split()[0]) * resource.getpagesize() + more
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    if soft == resource.RLIM_INFINITY or limit < soft:
        resource.setrlimit(resource.RLIMIT_AS, (limit, hard))


def _flush() -> None:
    """What is in a buffer at a fork would be written twice, and at the end of a child never."""
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()  # type: ignore[union-attr]
    _libc.fflush(None)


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
    names = {-number: number.name for number in signal.Signals}
    how = f"crashed with {names.get(status, -status)}" if status < 0 else f"exited with status {status}"
    last = last_words(errors) or errors.strip().rpartition("\n")[2][-200:]
    return f"{how} ({last})" if last else how


@contextlib.contextmanager
def single_threaded(context: ir.Context, task: str = "reduce") -> Iterator[None]:
    """Stops the context's threads, which each child would otherwise start anew."""
    # MLIR aborts if the setting is touched while a pass runs, and has no way to ask whether one does.
    try:
        call_isolated(lambda: context.enable_multithreading(True))
    except Died:
        raise UsageError(
            f"cannot {task} while a pass runs in the same context; call {task} after the pass"
        ) from None
    was_threaded = context.get_num_threads() > 1
    context.enable_multithreading(False)
    try:
        yield
    finally:
        context.enable_multithreading(was_threaded)
