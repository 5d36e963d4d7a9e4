"""The ops of CHLO that JAX often leaves in its text. Written by hand, as a partial dialect."""

import math
import types

import numpy as np
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

from .arrays import in_total_order, is_integer, widened
from .dialect import StableHLO

FUNCTIONS = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "cosh": np.cosh,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "sinh": np.sinh,
    "square": np.square,
}


class CHLO(lathe.Dialect, name="chlo", partial=True): ...


class Function(
    CHLO.Operation,
    traits=[lathe.Pure, lathe.Elementwise, lathe.SameOperandsAndResultType],
    assembly_format="$operand attr-dict `:` type($operand) `->` type($result)",
):
    operand: Operand[ir.RankedTensorType]
    result: Result[ir.RankedTensorType]
    is_elementwise = True

    def evaluate(self, operand):
        return FUNCTIONS[self.OPERATION_NAME.removeprefix("chlo.")](widened(operand))


for name in FUNCTIONS:
    title = f"{name.title()}Op"
    setattr(CHLO, title, types.new_class(title, (Function,), {"name": name}))


class NextAfterOp(
    CHLO.Operation,
    name="next_after",
    traits=[lathe.Pure, lathe.Elementwise, lathe.SameOperandsAndResultType],
    assembly_format="$x `,` $y attr-dict `:` type($x) `,` type($y) `->` type($result)",
):
    x: Operand[ir.RankedTensorType]
    y: Operand[ir.RankedTensorType]
    result: Result[ir.RankedTensorType]
    is_elementwise = True

    def evaluate(self, x, y):
        return np.nextafter(x, y)


class TopKOp(
    CHLO.Operation,
    name="top_k",
    traits=[lathe.Pure],
    assembly_format="`(` $operand `,` `k` `=` $k `)` attr-dict `:` type($operand) `->` "
    "`(` type($values) `,` type($indices) `)`",
):
    operand: Operand[ir.RankedTensorType]
    k: int
    values: Result[ir.RankedTensorType]
    indices: Result[ir.RankedTensorType]

    def get_asm_result_names(self):
        return ["values", "indices"]

    def evaluate(self, operand):
        keys = operand if is_integer(operand) else in_total_order(operand)
        order = np.argsort(~keys, kind="stable")[..., : self.k]
        return np.take_along_axis(operand, order, -1), order


CHLO.NextAfterOp, CHLO.TopKOp = NextAfterOp, TopKOp


@lathe.extend(StableHLO)
class WithCHLO:
    @classmethod
    def load(cls, context=None):
        CHLO.load(context)
        super(StableHLO, cls).load(context)
