"""Runs pipelines, and carries exceptions and Ctrl-C between their caller and the threads of their passes.

Importing this module replaces `PassManager.run`.
"""

import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeAlias

from mlir import ir
from mlir.passmanager import PassManager

from .. import _lathe
from .errors import UsageError

Transform: TypeAlias = "str | Callable[[ir.Module], object]"


def as_transform(transform: Transform, context: ir.Context) -> Callable[[ir.Module], ir.Module]:
    """Takes a pipeline, with or without its anchor, or a function that changes a module or returns another.

    The function that it returns gives back the module that has the result.
    """
    if isinstance(transform, str):
        change: Callable[[ir.Module], object] = parse_pipeline(transform, context).run
    elif callable(transform):
        change = transform
    else:
        raise UsageError(
            f"expected the text of a pipeline or a function that changes a module, not {transform!r}"
        )

    def apply(module: ir.Module) -> ir.Module:
        with _keeping_transform_library(context):
            result = change(module)
        return result if isinstance(result, ir.Module) else module

    return apply


@contextmanager
def _keeping_transform_library(context: ir.Context) -> Iterator[None]:
    """`transform-preload-library` adds to a module of the context's, and so would fail if it ran again."""
    library = _lathe.transform_library(context)
    kept = [] if library is None else [op.clone(False) for op in library.regions[0].blocks[0]]
    try:
        yield
    finally:
        if (library := _lathe.transform_library(context)) is not None:
            body = library.regions[0].blocks[0]
            for op in list(body):
                op.erase()
            for copy in kept:
                body.append(copy)


def transformed(module: ir.Operation, transform: "Transform | None") -> ir.Module:
    """Returns what a pipeline or a function makes of a copy of the module."""
    with module.context, module.location:
        copy = _lathe.copy_module(module)
        return copy if transform is None else as_transform(transform, module.context)(copy)


def parse_pipeline(text: str, context: ir.Context) -> PassManager:
    text = text.strip()
    anchored = text.startswith(("builtin.module(", "any("))
    try:
        return PassManager.parse(text if anchored else f"builtin.module({text})", context)
    except ValueError as error:
        raise UsageError(f"cannot read the pipeline '{text}': {str(error).strip()}") from None


class PipelineRun:
    """What the Python passes of one call of `PassManager.run` share."""

    def __init__(self, root: ir.Operation | None) -> None:
        self.root = root
        self.error: BaseException | None = None
        self._lock = threading.RLock()
        self._thread_in_pass: int | None = None

    @property
    def stopped(self) -> bool:
        """Whether something like `KeyboardInterrupt` asks for the run to end."""
        return self.error is not None and not isinstance(self.error, Exception)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Lets one Python pass run at a time.

        The GIL would keep them from running faster anyway. Interleaved, they would race on their globals,
        and could deadlock over the GIL and the lock of MLIR's diagnostics.
        """
        with self._lock:
            outer, self._thread_in_pass = self._thread_in_pass, threading.get_ident()
            try:
                if self.error is not None and self.stopped:
                    raise self.error
                yield
            finally:
                self._thread_in_pass = outer

    def record(self, error: BaseException) -> bool:
        """Notes what left a pass. Returns whether it is news."""
        was_stopped = self.stopped
        if not was_stopped and (self.error is None or not isinstance(error, Exception)):
            self.error = error
        return not was_stopped

    def interrupt(self) -> None:
        self.record(KeyboardInterrupt())
        thread = self._thread_in_pass
        if thread is not None and thread != threading.main_thread().ident:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
            )


_runs: list[PipelineRun] = []


def is_pipeline_running() -> bool:
    return bool(_runs)


def run_around(op: ir.OpView) -> PipelineRun:
    """Returns the innermost run that has reached `op`."""
    runs = _runs[::-1]
    ancestor: ir.Operation | None = op.operation
    while runs and ancestor is not None:
        for run in runs:
            if run.root is not None and run.root == ancestor:
                return run
        ancestor = ancestor.parent
    return _foreign_run


# For pipelines that C++ runs, as in `lathe-opt`. Nobody there would raise an error, so none is kept.
class _ForeignRun(PipelineRun):
    def record(self, error: BaseException) -> bool:
        return True


_foreign_run = _ForeignRun(None)


def _run(self: PassManager, operation: ir.Operation | ir.OpView | ir.Module) -> None:
    """Run the pass manager on the provided operation, raising an MLIRError on failure."""
    run = PipelineRun(getattr(operation, "operation", None))
    _runs.append(run)
    try:
        with _relay_interrupts():
            _lathe.run_pipeline(self._CAPIPtr, operation)
    except ir.MLIRError as failure:  # type: ignore[attr-defined]
        if not run.stopped:
            raise failure from run.error
    finally:
        _runs.remove(run)
    if run.error is not None and run.stopped:
        raise run.error


@contextmanager
def _relay_interrupts() -> Iterator[None]:
    """Hands Ctrl-C to the passes. Python acts on it only in the main thread, which is waiting for them."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if (
        len(_runs) > 1
        or not in_main_thread
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return

    def relay() -> None:
        with open(reader, "rb", buffering=0) as pipe:
            while number := pipe.read(1):
                if previous != -1:
                    with suppress(OSError):
                        os.write(previous, number)
                if number[0] == signal.SIGINT:
                    for run in list(_runs):
                        run.interrupt()

    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    previous = signal.set_wakeup_fd(writer)
    thread = threading.Thread(target=relay, name="mlir-lathe interrupts", daemon=True)
    try:
        thread.start()
        yield
    finally:
        signal.set_wakeup_fd(previous)
        os.close(writer)
        thread.join()


PassManager.run = _run  # type: ignore[method-assign]
