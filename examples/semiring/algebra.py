"""What "add" and "multiply" mean in each semiring, at compile time and at run time."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np
from mlir import ir
from mlir.dialects import arith


@dataclass(frozen=True)
class Operator:
    evaluate: np.ufunc
    build: Callable[[ir.Value, ir.Value], ir.Value]


PLUS = Operator(np.add, arith.addf)
TIMES = Operator(np.multiply, arith.mulf)
MIN = Operator(np.minimum, arith.minimumf)
MAX = Operator(np.maximum, arith.maximumf)


@dataclass(frozen=True)
class Semiring:
    add: Operator
    multiply: Operator
    zero: float
    """Adding it changes nothing."""

    def matmul(self, lhs: np.ndarray, rhs: np.ndarray) -> np.ndarray:
        return self.add.evaluate.reduce(self.multiply.evaluate(lhs[:, :, None], rhs), axis=1)


SEMIRINGS = {
    "plus_times": Semiring(PLUS, TIMES, zero=0.0),  # linear algebra
    "min_plus": Semiring(MIN, PLUS, zero=inf),  # shortest paths
    "max_min": Semiring(MAX, MIN, zero=-inf),  # widest paths
}
