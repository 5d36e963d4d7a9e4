"""`lathe.check_results` and `lathe.compare_results`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlir import ir

from ..support.errors import UsageError
from ..support.walking import checked_module
from .options import Inputs, Libraries, Options, Reference, ValidValues, library_paths

if TYPE_CHECKING:
    from ..support.pipelines import Transform
    from .report import ResultReport


def check_results(
    module: ir.Module | ir.Operation | ir.OpView,
    transform: Transform,
    *,
    lowering: Transform | None = None,
    reference: Reference = None,
    inputs: Inputs = None,
    valid_values: ValidValues = None,
    finite_inputs: bool = False,
    seed: int = 0,
    tolerance: float | None = None,
    prove: bool = False,
    shared_libs: Libraries = (),
    allow_unchecked: bool = False,
    time_limit: float = 60,
) -> ResultReport:
    """Runs each function before and after a transform, and names the step that changes what one computes.

    `module` is left as it was.

    Args:
        module: A `builtin.module`.
        transform: A pipeline, with or without its anchor, or a function that changes a module. It may be run
            more than once, and must do the same each time.
        lowering: A pipeline or a function that takes your dialects down to MLIR's.
        reference: By the name of a function, a Python function to call in place of the original.
        inputs: How many to generate for each function, by default 300. Or your own: a list with a tuple of
            arguments for each call, a function that makes one such tuple from a `numpy.random.Generator`, or
            a dict from the names of functions to either.
        valid_values: Gets the element type of each argument as `module` has it, and returns the numbers that
            it may hold, such as a `range`, or None for any.
        finite_inputs: Generate no NaN, no infinity, and no float near the end of its range.
        seed: Chooses the generated inputs.
        tolerance: The relative error, or for values below 1 the absolute one, that counts as rounding. By
            default it is 4 units in the last place. With 0, results must be the same to the last bit.
        prove: Ask the solver first, and run only what it cannot decide.
        shared_libs: Libraries that define the functions that the module only declares.
        allow_unchecked: Accept a function that was changed and could not be compared.
        time_limit: Seconds of CPU time for the transform, and for each function.

    Raises:
        RewriteError: With the finding `miscompile` if a function changed its meaning, and `unchecked` if one
            was changed and not compared.
        UsageError: No function was changed, and none could be compared.
    """
    # Most programs never check, and that takes NumPy and LLVM's dialect.
    from .checking import check

    root = checked_module(module, "check_results")
    if not isinstance(transform, str) and not callable(transform):
        raise UsageError(
            "check_results takes a pipeline or a function that changes a module, "
            f"not {type(transform).__name__}; compare_results takes two modules"
        )
    options = Options(
        lowering=lowering,
        reference=reference,
        inputs=inputs,
        valid_values=valid_values,
        finite_inputs=finite_inputs,
        seed=seed,
        tolerance=tolerance,
        prove=prove,
        shared_libs=library_paths(shared_libs),
        allow_unchecked=allow_unchecked,
        time_limit=time_limit,
    )
    return check(root, transform, options)


def compare_results(
    before: ir.Module | ir.Operation | ir.OpView,
    after: ir.Module | ir.Operation | ir.OpView,
    *,
    lowering: Transform | None = None,
    reference: Reference = None,
    inputs: Inputs = None,
    valid_values: ValidValues = None,
    finite_inputs: bool = False,
    seed: int = 0,
    tolerance: float | None = None,
    prove: bool = False,
    shared_libs: Libraries = (),
    allow_unchecked: bool = False,
    time_limit: float = 60,
) -> ResultReport:
    """Whether each function of `after` may replace its namesake in `before`. See `check_results`."""
    from .checking import check

    options = Options(
        lowering=lowering,
        reference=reference,
        inputs=inputs,
        valid_values=valid_values,
        finite_inputs=finite_inputs,
        seed=seed,
        tolerance=tolerance,
        prove=prove,
        shared_libs=library_paths(shared_libs),
        allow_unchecked=allow_unchecked,
        time_limit=time_limit,
    )
    return check(checked_module(before, "compare_results"), checked_module(after, "compare_results"), options)
