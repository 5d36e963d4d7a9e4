"""`lathe.jit` and `lathe.evaluate_region`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from mlir import ir

from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.pipelines import transformed
from ..support.walking import checked_module, has_body, ops_under, text_of

if TYPE_CHECKING:
    from .program import Program


def jit(
    module: ir.Module | ir.Operation | ir.OpView,
    *,
    lowering: str | Callable[[ir.Module], object] | None = None,
    schedule: bool = True,
    opt_level: int = 2,
    shared_libs: Iterable[str | os.PathLike[str]] = (),
) -> Program:
    """Compiles the functions of a module, to run in this process. `module` is left as it was.

    Args:
        module: A `builtin.module`.
        lowering: A pipeline, or a function of a module, that takes your dialects down to MLIR's.
        schedule: Whether to apply the module's own `@__transform_main`, if it has one, before `lowering`.
        opt_level: LLVM's level of optimization, from 0 to 3.
        shared_libs: Libraries that define the functions that the module only declares.

    Raises:
        UsageError: An op cannot be lowered, a cast is left, or a symbol is missing.
    """
    # Most programs run no code, and need not import LLVM's dialect.
    from .program import Program

    source = checked_module(module, "jit")
    if opt_level not in range(4):
        raise UsageError(f"opt_level must be 0, 1, 2 or 3, not {opt_level!r}")
    paths = [shared_libs] if isinstance(shared_libs, str | os.PathLike) else shared_libs
    runs_it = isinstance(lowering, str) and "transform-interpreter" in lowering
    scheduled = _scheduled(source) if schedule and not runs_it else None
    lowered = transformed(source if scheduled is None else scheduled.operation, lowering)
    return Program(lowered, source, opt_level, [os.fspath(path) for path in paths])


def _scheduled(source: ir.Operation) -> ir.Module | None:
    """A copy of the module to which its own schedule has been applied, if it has one that applies."""
    if not _schedules_in(source):
        return None
    from ..schedule.driver import apply_schedule

    copy = transformed(source, None)
    try:
        apply_schedule(copy)
    except RewriteError as error:
        warnings.warn(
            f"jit compiles the module without its schedule, which fails: {error.report.findings[0].summary}; "
            "if it has been applied already, say schedule=False",
            stacklevel=3,
        )
        return None
    # A lowering may run it too, and must then find nothing left to do.
    for sequence in _schedules_in(copy.operation):
        *steps, end = sequence.regions[0].blocks[0]
        for step in reversed(steps) if not len(end.operands) else ():
            step.operation.erase()
    return copy


def _schedules_in(module: ir.Operation) -> list[ir.Operation]:
    return [
        op
        for op in ops_under(module)
        if op.name == "transform.named_sequence"
        and text_of(op, "sym_name") == "__transform_main"
        and has_body(op)
    ]


def evaluate_region(region: ir.Region, *arguments: object) -> tuple[Any, ...]:
    """Runs a region for the `evaluate` of its op, and returns the operands of its terminator.

    A region that takes only scalars, or tensors of rank 0, may be given whole arrays. It is then applied to
    each of their elements.

    Raises:
        UsageError: The arguments do not fit the region, or an op in it can be neither evaluated nor lowered.
    """
    from .regions import run_region

    return run_region(region, arguments)
