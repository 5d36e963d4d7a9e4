"""StableHLO as JAX prints it, from StableHLO's own .td files under $STABLEHLO_ROOT.

The files give the ops, their fields and most of their syntax. These modules add what StableHLO has in C++.
"""

from . import attributes, elementwise, linear_algebra, movement, op_syntax, recent, regions, shapes  # noqa: F401
from .chlo import CHLO
from .dialect import StableHLO

__all__ = ["CHLO", "StableHLO"]
