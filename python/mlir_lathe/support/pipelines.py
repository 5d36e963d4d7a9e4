"""Reads and runs pipelines, and carries the exceptions of Python passes to their caller.

Importing this module replaces `PassManager.run`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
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


def anchored(pipeline: str) -> str:
    """The pipeline, on a module unless it says what it runs on."""
    pipeline = pipeline.strip()
    return pipeline if pipeline.startswith(("builtin.module(", "any(")) else f"builtin.module({pipeline})"


def parse_pipeline(text: str, context: ir.Context) -> PassManager:
    text = text.strip()
    try:
        return PassManager.parse(anchored(text), context)
    except ValueError as error:
        raise UsageError(f"cannot read the pipeline '{text}': {str(error).strip()}") from None


python_passes: set[str] = set()
"""The names of the passes that are written in Python."""


def may_call_python(pipeline: str) -> bool:
    """Whether it names a Python pass, if only in an option, or runs a transform script, which may."""
    return any(name in pipeline for name in ("transform-interpreter", *python_passes))


_raised: ContextVar[list[BaseException]] = ContextVar("raised")
"""What has left the Python passes of the innermost `PassManager.run`."""


_running: list[PassManager] = []


def is_pipeline_running() -> bool:
    """On any thread."""
    return bool(_running)


def is_pipeline_stopped() -> bool:
    """Whether something like `KeyboardInterrupt` has asked for the pipeline to end."""
    raised = _raised.get([])
    return bool(raised) and not isinstance(raised[-1], Exception)


def keep_for_caller(error: BaseException) -> None:
    """Notes what left a pass. Where C++ runs the pipeline, as in `lathe-opt`, nobody would raise it."""
    raised = _raised.get([])
    if not raised or not isinstance(error, Exception):
        raised.append(error)


def _run(self: PassManager, operation: ir.Operation | ir.OpView | ir.Module) -> None:
    """Run the pass manager on the provided operation, raising an MLIRError on failure."""
    raised: list[BaseException] = []
    token = _raised.set(raised)
    _running.append(self)
    try:
        try:
            _lathe.run_pipeline(self._CAPIPtr, operation, not may_call_python(str(self)))
        except ir.MLIRError as failure:
            if not is_pipeline_stopped():
                raise failure from (raised[0] if raised else None)
        if is_pipeline_stopped():
            raise raised[-1]
    finally:
        _raised.reset(token)
        _running.remove(self)


PassManager.run = _run  # type: ignore[method-assign]
