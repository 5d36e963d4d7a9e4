"""The default lowering as a pass."""

from mlir import ir

from ..passes.diagnostics import PassError
from ..passes.registry import register_pass
from ..support.errors import UsageError


@register_pass("lathe-lower-to-llvm", op="builtin.module")
def lower(module: ir.OpView) -> None:
    """Lower MLIR's usual dialects to the LLVM dialect, as lathe.jit does"""
    from .lowering import lower_to_llvm

    try:
        lower_to_llvm(module.operation)
    except UsageError as error:
        raise PassError(str(error)) from None
