"""`lathe.jit`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.pipelines import as_transform
from ..support.walking import MLIRError, first_error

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


def checked_module(module: object, caller: str) -> ir.Operation:
    root = module.operation if isinstance(module, ir.Module | ir.Operation | ir.OpView) else None
    if root is None or root.name != "builtin.module":
        found = f"a {type(module).__name__}" if root is None else f"'{root.name}'"
        raise UsageError(f"{caller} takes a 'builtin.module', not {found}")
    try:
        root.verify()
    except MLIRError as error:
        raise UsageError(f"{caller} was given invalid IR: {first_error(error)}") from None
    return root


def transformed(module: ir.Operation, transform: str | Callable[[ir.Module], object] | None) -> ir.Module:
    """Returns what a pipeline or a function makes of a copy of the module."""
    with module.context, module.location:
        copy = _lathe.copy_module(module)
        return copy if transform is None else as_transform(transform, module.context)(copy)
