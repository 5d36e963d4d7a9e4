"""The default lowering as a pass."""

from mlir import ir

from ..passes.diagnostics import PassError
from ..passes.registry import PythonPass, add_pass
from ..support.errors import UsageError
from ..support.redefinition import Origin


def lower(module: ir.OpView) -> None:
    from .lowering import lower_to_llvm

    try:
        lower_to_llvm(module.operation)
    except UsageError as error:
        raise PassError(str(error)) from None


add_pass(
    PythonPass("lathe-lower-to-llvm", "builtin.module", lower, (), Origin.of(lower)),
    "Lower MLIR's usual dialects to the LLVM dialect, as lathe.jit does",
)
