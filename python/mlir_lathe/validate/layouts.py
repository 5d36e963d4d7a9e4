"""Makes buffers contiguous whose layout has no strides, such as a tiled one. MLIR cannot lower those.

No op can tell where such a layout puts an element, unless it puts two in one place.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from mlir import ir

from ..execute.memrefs import is_strided

_MOST_ELEMENTS = 1 << 22
_OPERATORS: dict[type, Any] = {
    ir.AffineAddExpr: operator.add,
    ir.AffineMulExpr: operator.mul,
    ir.AffineModExpr: operator.mod,
    ir.AffineFloorDivExpr: operator.floordiv,
    ir.AffineCeilDivExpr: lambda left, right: -(-left // right),
}


def lacks_strides(type: ir.Type) -> bool:
    return isinstance(type, ir.MemRefType) and not is_strided(type)


def made_contiguous(type: Any) -> Any:
    if not lacks_strides(type) or not _keeps_elements_apart(type):
        return type
    return ir.MemRefType.get(type.shape, type.element_type, memory_space=type.memory_space)


def _keeps_elements_apart(type: Any) -> bool:
    if not type.has_static_shape or type.affine_map.n_symbols or math.prod(type.shape) > _MOST_ELEMENTS:
        return False
    indices = np.indices(type.shape).reshape(type.rank, -1)
    with np.errstate(all="ignore"):
        places = np.array([_evaluate(each, indices) for each in type.affine_map.results])
    return bool(np.diff(places[:, np.lexsort(places)]).any(axis=0).all())


def _evaluate(expression: Any, indices: Any) -> Any:
    if isinstance(expression, ir.AffineConstantExpr):
        return np.full_like(indices[0], expression.value)
    if isinstance(expression, ir.AffineDimExpr):
        return indices[expression.position]
    return _OPERATORS[type(expression)](
        _evaluate(expression.lhs, indices), _evaluate(expression.rhs, indices)
    )
