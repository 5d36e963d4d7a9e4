"""`lathe.jit` and `lathe.evaluate_region`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from mlir import ir

from ..support.errors import UsageError
from ..support.pipelines import transformed
from ..support.walking import checked_module

if TYPE_CHECKING:
    from .program import Program


def jit(
    module: ir.Module | ir.Operation | ir.OpView,
    *,
    lowering: str | Callable[[ir.Module], object] | None = None,
    opt_level: int = 2,
    shared_libs: Iterable[str | os.PathLike[str]] = (),
) -> Program:
    """Compiles the functions of a module, to run in this process. `module` is left as it was.

    Args:
        module: A `builtin.module`.
        lowering: A pipeline, or a function of a module, that takes your dialects down to MLIR's.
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
    return Program(transformed(source, lowering), source, opt_level, [os.fspath(path) for path in paths])


def evaluate_region(region: ir.Region, *arguments: object) -> tuple[Any, ...]:
    """Runs a region for the `evaluate` of its op, and returns the operands of its terminator.

    A region that takes only scalars, or tensors of rank 0, may be given whole arrays. It is then applied to
    each of their elements.

    Raises:
        UsageError: The arguments do not fit the region, or an op in it can be neither evaluated nor lowered.
    """
    from .regions import run_region

    return run_region(region, arguments)
