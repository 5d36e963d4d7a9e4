"""Elementwise ops that JAX prints, and that a checkout of StableHLO may be too old to have."""

import types

import numpy as np
from mlir import ir

import mlir_lathe as lathe

from .arrays import widened
from .dialect import StableHLO

# Each has the names of its operands, and what it computes.
OPS = {
    "Exp2Op": ("x", np.exp2),
    "FmaOp": ("abc", lambda a, b, c: a * b + c),
    "Log2Op": ("x", np.log2),
}


class Meaning:
    is_elementwise = True

    def evaluate(self, *operands):
        return OPS[type(self).__name__][1](*map(widened, operands))


def declare(title, operands):
    fields = dict.fromkeys(operands, lathe.Operand[ir.RankedTensorType])
    fields["result"] = lathe.Result[ir.RankedTensorType]
    keywords = {
        "name": title.removesuffix("Op").lower(),
        "traits": [lathe.Pure, lathe.Elementwise, lathe.SameOperandsAndResultType],
        "assembly_format": " `,` ".join(f"${name}" for name in operands) + " attr-dict `:` type($result)",
    }
    bases = Meaning, StableHLO.Operation
    return types.new_class(title, bases, keywords, lambda body: body.update(__annotations__=fields))


for title, (operands, _) in OPS.items():
    if hasattr(StableHLO, title):
        lathe.extend(getattr(StableHLO, title))(Meaning)
    else:
        setattr(StableHLO, title, declare(title, operands))
