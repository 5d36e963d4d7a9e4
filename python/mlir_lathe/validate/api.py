"""`lathe.check_results` and `lathe.compare_results`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from mlir import ir

from ..support.errors import UsageError
from ..support.walking import checked_module

if TYPE_CHECKING:
    from ..support.pipelines import Transform
    from .report import ResultReport

Inputs: TypeAlias = int | Sequence[Sequence[object]] | Mapping[str, Sequence[Sequence[object]]] | None


def check_results(
    module: ir.Module | ir.Operation | ir.OpView,
    transform: Transform,
    *,
    lowering: Transform | None = None,
    inputs: Inputs = None,
    seed: int = 0,
    tolerance: float | None = None,
    prove: bool = False,
    time_limit: float = 60,
) -> ResultReport:
    """Runs each function before and after a transform, and names the step that changes what one computes.

    `module` is left as it was.

    Args:
        module: A `builtin.module`.
        transform: A pipeline, with or without its anchor, or a function that changes a module. It may be run
            more than once, and must do the same each time.
        lowering: A pipeline or a function that takes your dialects down to MLIR's.
        inputs: How many to generate for each function, by default 300. Or your own: a list with a tuple of
            arguments for each call, or a dict from the names of functions to such lists.
        seed: Chooses the generated inputs.
        tolerance: The relative error, or for values below 1 the absolute one, that counts as rounding. By
            default it is 4 units in the last place. With 0, results must be the same to the last bit.
        prove: Ask the solver first, and run only what it cannot decide.
        time_limit: Seconds of CPU time for each function.

    Raises:
        RewriteError: A function changed its meaning. The finding is `miscompile`.
        UsageError: No function could be compared.
    """
    # Most programs never check, and that takes NumPy and LLVM's dialect.
    from .checking import check

    root = checked_module(module, "check_results")
    if not isinstance(transform, str) and not callable(transform):
        raise UsageError(
            "check_results takes a pipeline or a function that changes a module, "
            f"not {type(transform).__name__}; compare_results takes two modules"
        )
    return check(
        root, transform, lowering, inputs, prove, seed=seed, tolerance=tolerance, time_limit=time_limit
    )


def compare_results(
    before: ir.Module | ir.Operation | ir.OpView,
    after: ir.Module | ir.Operation | ir.OpView,
    *,
    lowering: Transform | None = None,
    inputs: Inputs = None,
    seed: int = 0,
    tolerance: float | None = None,
    prove: bool = False,
    time_limit: float = 60,
) -> ResultReport:
    """Whether each function of `after` may replace its namesake in `before`. See `check_results`."""
    from .checking import check

    old, new = checked_module(before, "compare_results"), checked_module(after, "compare_results")
    return check(old, new, lowering, inputs, prove, seed=seed, tolerance=tolerance, time_limit=time_limit)
