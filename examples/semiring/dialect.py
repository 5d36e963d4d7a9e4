"""The `semi` dialect: one type and five ops."""

from functools import partial
from typing import Annotated, Generic, Literal, TypeVar

import numpy as np
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

from .algebra import SEMIRINGS, Semiring


class Semi(lathe.Dialect, name="semi"):
    @staticmethod
    def materialize_constant(value, type):
        return Constant(type, value)


class Matrix(Semi.Type, name="matrix", assembly_format="`<` $rows `x` $columns `,` $over `>`"):
    rows: int
    columns: int
    over: Literal["plus_times", "min_plus", "max_min"]

    def verify_invariants(self):
        if min(self.shape) < 1:
            return "needs at least one row and one column"

    @property
    def shape(self) -> list[int]:
        return [self.rows, self.columns]

    @property
    def semiring(self) -> Semiring:
        return SEMIRINGS[self.over]


M = TypeVar("M", bound=Matrix)


def to_attribute(array: np.ndarray) -> ir.Attribute:
    return ir.DenseElementsAttr.get(np.ascontiguousarray(array))


class Constant(
    Semi.Operation,
    name="constant",
    traits=[lathe.Pure, lathe.ConstantLike],
    assembly_format="$value attr-dict `as` type($result)",
):
    value: Annotated[ir.DenseFPElementsAttr, Annotated[ir.RankedTensorType, ir.F64Type]]
    result: Result[Matrix]

    def verify_invariants(self):
        if self.value.type.shape != self.result.type.shape:
            return f"cannot fill {self.result.type} from {self.value.type}"


class Add(
    Semi.Operation,
    Generic[M],
    name="add",
    traits=[lathe.Pure, lathe.Commutative],
    assembly_format="$lhs `,` $rhs attr-dict `:` type($result)",
):
    lhs: Operand[M]
    rhs: Operand[M]
    result: Result[M]

    def fold(self, adaptor):
        if adaptor.rhs is None:  # `Commutative` moves a lone constant to the right.
            return None
        semiring, rhs = self.result.type.semiring, np.array(adaptor.rhs)
        if adaptor.lhs is not None:
            return to_attribute(semiring.add.evaluate(np.array(adaptor.lhs), rhs))
        return self.lhs if np.all(rhs == semiring.zero) else None


class Matmul(
    Semi.Operation,
    name="matmul",
    traits=[lathe.Pure],
    assembly_format="$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)",
):
    lhs: Operand[Matrix]
    rhs: Operand[Matrix]
    result: Result[Matrix]

    @staticmethod
    def infer_return_types(lhs, rhs):
        return Matrix.get(lhs.rows, rhs.columns, lhs.over)

    def verify_invariants(self):
        lhs, rhs = self.lhs.type, self.rhs.type
        if lhs.over != rhs.over:
            return f"cannot mix {lhs.over} and {rhs.over}"
        if lhs.columns != rhs.rows:
            return f"cannot multiply {lhs.columns} columns by {rhs.rows} rows"

    def fold(self, adaptor):
        if adaptor.lhs is not None and adaptor.rhs is not None:
            semiring = self.result.type.semiring
            return to_attribute(semiring.matmul(np.array(adaptor.lhs), np.array(adaptor.rhs)))


class Transpose(
    Semi.Operation,
    name="transpose",
    traits=[lathe.Pure],
    assembly_format="$input attr-dict `:` type($input)",
):
    input: Operand[Matrix]
    result: Result[Matrix]

    @staticmethod
    def infer_return_types(input):
        return Matrix.get(input.columns, input.rows, input.over)

    def fold(self, adaptor):
        if adaptor.input is not None:
            return to_attribute(np.array(adaptor.input).T)

    @staticmethod
    def get_canonicalization_patterns():
        a, b = lathe.var("a"), lathe.var("b")
        t, matmul = partial(lathe.op, Transpose), partial(lathe.op, Matmul)
        return [
            lathe.rule("transpose-twice", match=t(t(a)), replace=a),
            lathe.rule("transpose-both-factors", match=matmul(t(a), t(b)), replace=t(matmul(b, a))),
        ]


class Power(
    Semi.Operation,
    Generic[M],
    name="power",
    traits=[lathe.Pure],
    assembly_format="$base `,` $exponent attr-dict `:` type($base)",
):
    base: Operand[M]
    exponent: int
    result: Result[M]

    def verify_invariants(self):
        if self.base.type.rows != self.base.type.columns:
            return "needs a square matrix"
        if self.exponent < 1:
            return "needs a positive exponent"

    def fold(self, adaptor):
        return self.base if self.exponent == 1 else None
