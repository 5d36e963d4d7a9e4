"""Questions about IR, answered by MLIR's own analyses.

All can be asked inside a pattern. Each answer is about the IR as it is at the time of the call.
"""

from ..dialect.traits import has_trait
from .calls import call_order, callee, callees, callers, lookup_symbol, symbol_uses
from .dataflow import IntegerRange, SparseForwardAnalysis, integer_range
from .ops import Effect, constant_value, effects, is_pure, is_speculatable, is_trivially_dead, may_alias
from .order import (
    backward_slice,
    dominates,
    forward_slice,
    is_dead_after,
    live_in,
    live_out,
    post_dominates,
    properly_dominates,
    properly_post_dominates,
)

__all__ = [
    "Effect",
    "IntegerRange",
    "SparseForwardAnalysis",
    "backward_slice",
    "call_order",
    "callee",
    "callees",
    "callers",
    "constant_value",
    "dominates",
    "effects",
    "forward_slice",
    "has_trait",
    "integer_range",
    "is_dead_after",
    "is_pure",
    "is_speculatable",
    "is_trivially_dead",
    "live_in",
    "live_out",
    "lookup_symbol",
    "may_alias",
    "post_dominates",
    "properly_dominates",
    "properly_post_dominates",
    "symbol_uses",
]
