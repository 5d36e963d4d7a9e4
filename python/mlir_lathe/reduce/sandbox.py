"""Tries every edit in another process, because ill-formed IR can abort a verifier, printer or pass.

A worker tries one edit after another, and a new one is forked when it has died. A fork among threads may
hang. So if the caller may start some, a server is forked when the reduction begins, and forks the workers.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from mlir import ir

from ..support.errors import UsageError
from ..support.isolation import Channel, Child, Died
from ..support.parsing import parse_unverified
from ..support.walking import nested_ops
from .step import Step, StepFailed

# An edit that takes longer than this, plus a millisecond for each op, is taken to hang.
EDIT_SECONDS = 60

Size = tuple[int, int]


class Edit(NamedTuple):
    """A step, by its index, and the range of its sites."""

    step: int
    start: int
    stop: int


class _Attempt(NamedTuple):
    edit: Edit | None
    generic: bool
    best: Size | None


class Printed(NamedTuple):
    """A module that is fit to be tested."""

    ops: int
    text: str
    is_generic: bool

    @property
    def size(self) -> Size:
        return self.ops, len(self.text)


class Unfit(NamedTuple):
    """Why there is nothing to test."""

    reason: str


class Raised(NamedTuple):
    """A step raised an exception. Run it again outside the sandbox to get it with its traceback."""


Outcome = Printed | Unfit | Raised


class Printer(NamedTuple):
    allow_invalid: bool = False
    debug_info: bool = False

    def print(self, module: ir.Module, generic: bool, best: Size | None = None) -> Printed | Unfit:
        """Returns text that parses back to the same ops, unless it is no smaller than `best` anyway."""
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
            printed = Printed(1 + len(names), text, generic)
            if best is not None and printed.size >= best:
                return printed
            parse = parse_unverified if self.allow_invalid else ir.Module.parse
            parsed = parse(text, context=module.context)
        except Exception as error:  # A verifier in Python may raise anything at ill-formed IR.
            return Unfit(str(error))
        # Some custom forms leave out a body, which their parser makes anew.
        if _op_names(parsed) != names:
            return Unfit("its text parses to other ops")
        return printed


def _op_names(module: ir.Module) -> list[str]:
    return [op.name for op in nested_ops(module.operation)]


def count_ops(module: ir.Module) -> int:
    return 1 + len(nested_ops(module.operation))


class Sandbox:
    """Its copy of the module changes only through `commit`."""

    def __init__(
        self, module: ir.Module, steps: Sequence[Step], printer: Printer, among_threads: bool
    ) -> None:
        self._printer = printer
        workers = _Workers(_Workbench(module, steps, printer))
        self._workers = _Server(workers) if among_threads else workers

    def attempt(self, edit: Edit | None, best: Printed | None) -> Outcome:
        """Returns what an edit, or none, makes of the module. That prints as `best`, if this is known."""
        size, may_be_generic = (None, True) if best is None else (best.size, best.is_generic)
        outcome = self._workers.attempt(_Attempt(edit, generic=False, best=size))
        if may_be_generic and isinstance(outcome, Unfit) and not self._printer.allow_invalid:
            # The fault may be in a custom printer or parser.
            return self._workers.attempt(_Attempt(edit, generic=True, best=size))
        return outcome

    def commit(self, edit: Edit) -> None:
        self._workers.commit(edit)

    def close(self) -> None:
        self._workers.close()


class _Workbench:
    """The best module, and the last candidate that was made of it."""

    def __init__(self, module: ir.Module, steps: Sequence[Step], printer: Printer) -> None:
        self._module, self._steps, self._printer = module, steps, printer
        self.seconds = EDIT_SECONDS + count_ops(module) // 1000
        self._candidate: dict[Edit, ir.Module] = {}

    def commit(self, edit: Edit) -> None:
        self._module = self._candidate[edit] if edit in self._candidate else self._run(edit)
        self._candidate = {}

    def attempt(self, request: _Attempt) -> Outcome:
        edit, generic, best = request
        if edit is None:
            return self._printer.print(self._module, generic)
        self._candidate = {}
        try:
            self._candidate[edit] = self._run(edit)
        except StepFailed:
            return Unfit("the step failed")
        except Exception:
            return Raised()
        return self._printer.print(self._candidate[edit], generic, best)

    def _run(self, edit: Edit) -> ir.Module:
        return self._steps[edit.step].run(self._module, edit.start, edit.stop)


class _Workers:
    """Passes requests on to a worker. Its own workbench only catches up when a new worker needs it."""

    def __init__(self, workbench: _Workbench) -> None:
        self._workbench = workbench
        self._commits: list[Edit] = []
        self._worker: Child | None = None

    def commit(self, edit: Edit) -> None:
        self._commits.append(edit)
        if self._worker is not None:
            self._worker.send(edit)

    def attempt(self, request: _Attempt) -> Outcome:
        is_fresh = self._worker is None
        worker = self._worker = self._worker or self._start_worker()
        try:
            worker.send(request)
            outcome: Outcome = worker.receive(self._workbench.seconds)
        except Died as death:
            self._worker = None
            if is_fresh or death.timed_out:
                return Unfit("MLIR crashed or hung while it verified, printed or parsed the module")
            return self.attempt(request)  # An earlier edit may have done the harm.
        return outcome

    def _start_worker(self) -> Child:
        for edit in self._commits:
            self._workbench.commit(edit)
        self._commits.clear()
        return Child(partial(_serve, self._workbench))

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()


class _Server:
    """Stands for `_Workers` that are in another process."""

    def __init__(self, workers: _Workers) -> None:
        self._child = Child(partial(_serve, workers))

    def commit(self, edit: Edit) -> None:
        self._child.send(edit)

    def attempt(self, request: _Attempt) -> Outcome:
        try:
            self._child.send(request)
            outcome: Outcome = self._child.receive()
        except Died:
            raise UsageError(
                "the process that checks candidates has ended: it was killed, or a pass or pattern "
                "does not do the same each time it is given the same IR"
            ) from None
        return outcome

    def close(self) -> None:
        self._child.close()


def _serve(target: _Workbench | _Workers, caller: Channel) -> None:
    while True:
        if isinstance(request := caller.receive(), Edit):
            target.commit(request)
        else:
            caller.send(target.attempt(request))
