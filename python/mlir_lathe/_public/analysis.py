from .. import analysis
from ..rewrite.builtin_sets import rewrite_pattern_names, rewrite_patterns
from ..rewrite.tiling import iteration_domain, tile
from ..weights import from_numpy, to_numpy

__all__ = [
    "analysis",
    "from_numpy",
    "iteration_domain",
    "rewrite_pattern_names",
    "rewrite_patterns",
    "tile",
    "to_numpy",
]
