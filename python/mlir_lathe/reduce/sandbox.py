"""Tries every edit in a process of its own, because ill-formed IR can abort a verifier, printer or pass.

One server is forked when a reduction begins, so it has the caller's context, dialects and patterns, and
none of its threads. It keeps its own copy of the best module and forks again for each edit.
"""

import contextlib
import faulthandler
import importlib
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NamedTuple

from mlir import ir

from ..errors import UsageError
from .editing import nested_ops
from .parse import parse_unverified
from .step import Step, StepFailed

# An edit that takes longer than this, plus a millisecond for each op, is taken to hang.
EDIT_SECONDS = 60


class Edit(NamedTuple):
    """A step, by its index, and the range of its sites."""

    step: int
    start: int
    stop: int


class _Attempt(NamedTuple):
    edit: Edit | None
    generic: bool


class Printed(NamedTuple):
    """A module that is fit to be tested."""

    ops: int
    text: str
    is_generic: bool

    @property
    def size(self) -> tuple[int, int]:
        return self.ops, len(self.text)


class Unfit(NamedTuple):
    """Why there is nothing to test."""

    reason: str


class Raised(NamedTuple):
    """A step raised an exception. Run it again outside the sandbox to get it with its traceback."""


Outcome = Printed | Unfit | Raised


@dataclass(frozen=True)
class Printer:
    allow_invalid: bool = False
    debug_info: bool = False

    def print(self, module: ir.Module, generic: bool) -> Printed | Unfit:
        """Returns text that parses back to the same ops."""
        # Only the generic form is safe to print without running the verifier.
        generic = generic or self.allow_invalid
        op, names = module.operation, _op_names(module)
        try:
            if not self.allow_invalid:
                op.verify()
            text = op.get_asm(
                enable_debug_info=self.debug_info, print_generic_op_form=generic, assume_verified=True
            )
            assert isinstance(text, str)
            parse = parse_unverified if self.allow_invalid else ir.Module.parse
            parsed = parse(text, context=module.context)
        except Exception as error:  # A verifier in Python may raise anything at ill-formed IR.
            return Unfit(str(error))
        # Some custom forms leave out a body, which their parser makes anew.
        if _op_names(parsed) != names:
            return Unfit("its text parses to other ops")
        return Printed(1 + len(names), text, generic)


def _op_names(module: ir.Module) -> list[str]:
    return [op.name for op in nested_ops(module.operation)]


def count_ops(module: ir.Module) -> int:
    return 1 + len(nested_ops(module.operation))


class Sandbox:
    """The caller's end of the server. Its copy of the module changes only through `commit`."""

    def __init__(self, module: ir.Module, steps: Sequence[Step], printer: Printer) -> None:
        self._module, self._steps, self._printer = module, steps, printer
        self._seconds = EDIT_SECONDS + count_ops(module) // 1000
        self._connection, theirs = Pipe()
        with _single_threaded(module.context):
            self._server = _fork(lambda: self._serve(theirs))
        theirs.close()

    def attempt(self, edit: Edit | None, *, may_be_generic: bool) -> Outcome:
        """Returns what an edit, or none, makes of the module."""
        outcome = self._ask(_Attempt(edit, generic=False))
        if may_be_generic and isinstance(outcome, Unfit) and not self._printer.allow_invalid:
            return self._ask(_Attempt(edit, generic=True))  # The fault may be in a custom printer or parser.
        return outcome

    def _ask(self, request: _Attempt) -> Outcome:
        try:
            self._connection.send(request)
            outcome: Outcome = self._connection.recv()
        except (EOFError, ConnectionError):
            raise UsageError(
                "the process that checks candidates has ended: it was killed, or a pass or pattern "
                "does not do the same each time it is given the same IR"
            ) from None
        return outcome

    def commit(self, edit: Edit) -> None:
        with contextlib.suppress(ConnectionError):  # The next attempt reports it.
            self._connection.send(edit)

    def close(self) -> None:
        self._connection.close()
        # The server may not have made its group yet, and then has no child either.
        for kill in os.kill, os.killpg:
            with contextlib.suppress(ProcessLookupError):
                kill(self._server, signal.SIGKILL)
        os.waitpid(self._server, 0)

    def _serve(self, connection: Connection) -> None:
        self._connection.close()
        os.setpgid(0, 0)
        # Upstream imports these when a step first makes one of their ops. Once is enough.
        for dialect in "arith", "builtin", "cf":
            importlib.import_module(f"mlir.dialects.{dialect}")
        while True:
            request = connection.recv()
            if isinstance(request, Edit):
                self._run(request)
            else:
                connection.send(self._attempt_in_child(request))

    def _attempt_in_child(self, request: _Attempt) -> Outcome:
        reader, writer = Pipe(duplex=False)
        with reader:
            with writer:
                child = _fork(lambda: writer.send(self._attempt(*request)))
            try:
                outcome: Outcome = reader.recv()
            except (EOFError, OSError):
                outcome = Unfit("MLIR crashed or hung while it verified, printed or parsed the module")
        os.waitpid(child, 0)
        return outcome

    def _attempt(self, edit: Edit | None, generic: bool) -> Outcome:
        signal.alarm(self._seconds)
        try:
            if edit is not None:
                self._run(edit)
        except StepFailed:
            return Unfit("the step failed")
        except Exception:
            return Raised()
        return self._printer.print(self._module, generic)

    def _run(self, edit: Edit) -> None:
        self._module = self._steps[edit.step].run(self._module, edit.start, edit.stop)


def _fork(work: Callable[[], object]) -> int:
    """Runs `work` in a child that makes no noise, not even if it crashes. Returns the child's id."""
    if child := os.fork():
        return child
    status = 1
    try:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in signal.SIGABRT, signal.SIGALRM, signal.SIGILL, signal.SIGSEGV, signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)
        with open(os.devnull, "w") as sys.stdout:
            sys.stderr = sys.stdout
            for descriptor in 1, 2:
                os.dup2(sys.stdout.fileno(), descriptor)
            work()
        status = 0
    finally:
        os._exit(status)


@contextlib.contextmanager
def _single_threaded(context: ir.Context) -> Iterator[None]:
    """Stops the context's threads, for a child would wait for them for ever."""
    # MLIR aborts if the setting is touched while a pass runs, and has no way to ask whether one does.
    _, status = os.waitpid(_fork(lambda: context.enable_multithreading(True)), 0)
    if status:
        raise UsageError("cannot reduce while a pass runs in the same context; call reduce after the pass")
    was_threaded = context.get_num_threads() > 1
    context.enable_multithreading(False)
    try:
        yield
    finally:
        context.enable_multithreading(was_threaded)
