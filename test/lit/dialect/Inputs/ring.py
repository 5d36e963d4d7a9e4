from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

T = TypeVar("T", bound=ir.IntegerType)


class Ring(lathe.Dialect, name="ring"): ...


class Buffer(Ring.Type, name="buffer"):
    size: int
    element: ir.Type

    def verify_invariants(self):
        return None if self.size > 0 else "needs a positive size"


class New(
    Ring.Operation,
    name="new",
    traits=[lathe.MemAlloc("buffer")],
    assembly_format="attr-dict `:` type($buffer)",
):
    buffer: Result[Buffer]


class PureNew(
    Ring.Operation, name="pure_new", traits=[lathe.Pure], assembly_format="attr-dict `:` type($buffer)"
):
    buffer: Result[Buffer]


class Push(
    Ring.Operation,
    name="push",
    traits=[lathe.MemWrite("buffer")],
    assembly_format="$buffer `[` $values `]` (`when_full` $when_full^)? attr-dict `:` type(operands)",
):
    buffer: Operand[Buffer]
    values: Sequence[Operand]
    when_full: Literal["drop", "overwrite"] = "drop"

    def verify_invariants(self):
        element = self.buffer.type.element
        return None if all(value.type == element for value in self.values) else f"can only push {element}"


class Constant(
    Ring.Operation,
    name="constant",
    traits=[lathe.Pure, lathe.ConstantLike],
    assembly_format="attr-dict $value",
):
    value: Annotated[ir.IntegerAttr, T]
    result: Result[T]


class Wrap(
    Ring.Operation, name="wrap", traits=[lathe.Pure], assembly_format="$x `at` $size attr-dict `:` type($x)"
):
    x: Operand[T]
    size: int
    result: Result[T]

    def fold(self, adaptor):
        return None if adaptor.x is None else ir.IntegerAttr.get(self.x.type, adaptor.x.value % self.size)

    @staticmethod
    def get_canonicalization_patterns():
        return [wrap_once]


@lathe.pattern(Wrap)
def wrap_once(op, rewriter):
    inner = op.x.owner
    if isinstance(inner, Wrap) and inner.size % op.size == 0:
        rewriter.replace_op(op, Wrap(inner.x, op.size))
