"""Runs the user's lowering, also on a module that a conversion has left halfway."""

from __future__ import annotations

from mlir import ir

from ..conversion.casts import leaving_casts
from ..conversion.drivers import reconcile_unrealized_casts
from ..report.report import RewriteError
from ..support.pipelines import Transform
from ..support.walking import ops_under
from .guarding import transformed_safely

_CAST = "builtin.unrealized_conversion_cast"


def lowered_safely(lowering: Transform, seconds: float, module: ir.Module) -> ir.Module:
    """Returns a lowered copy of `module`, and outlives a lowering that aborts or hangs.

    To a conversion, a cast that the module had before is a use like any other. So it would fail over its own
    cast, which cancels that one.
    """
    try:
        return transformed_safely(module.operation, lowering, seconds)
    except RewriteError as error:
        is_about_casts = error.report.findings[0].code == "leftover-cast"
        if not is_about_casts or all(op.name != _CAST for op in ops_under(module.operation)):
            raise
        with leaving_casts():
            lowered = transformed_safely(module.operation, lowering, seconds)
        if reconcile_unrealized_casts(lowered):
            raise
        return lowered
