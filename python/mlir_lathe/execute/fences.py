"""Keeps MLIR's lowering passes from folding the program that they lower.

Most of them fold as they go, and have no option against it. A wrong folder would then give its wrong answer
whether or not an earlier pass had applied it. So each operand goes through a cast of its own, which no
folder or pattern sees through.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from mlir import ir

from ..support.walking import ops_under

_CAST = "builtin.unrealized_conversion_cast"
_MARK = "lathe.fence"

# Their bodies have a prescribed form.
_CLOSED = ("linalg.", "vector.mask", "scf.forall.in_parallel")
_OPEN = ("linalg.generic", "linalg.map", "linalg.reduce")

# How many operands of a `tosa` op are data. The rest, such as zero points, must be visibly constant.
_TOSA_DATA = {
    **dict.fromkeys(["avg_pool2d", "negate", "pad", "rescale"], 1),
    **dict.fromkeys(["matmul", "mul"], 2),
    **dict.fromkeys(["conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d"], 3),
}


@contextmanager
def fenced(module: ir.Operation) -> Iterator[None]:
    """The module must have no `affine` ops, whose verifiers look at where operands come from."""
    for op in ops_under(module)[1:]:
        if not len(op.operands) or _must_see_operands(op):
            continue
        operands = list(op.operands)
        if op.name.startswith("tosa."):
            operands = operands[: _TOSA_DATA.get(op.name.removeprefix("tosa."))]
        for index, value in enumerate(operands):
            if isinstance(
                value.type, ir.ShapedType | ir.IntegerType | ir.IndexType | ir.FloatType | ir.ComplexType
            ):
                fence(op, index, before=op)
    yield
    remove_fences(module)


def fence(op: ir.Operation, index: int, before: ir.Operation) -> None:
    """Hides where one operand of `op` comes from."""
    value, mark = op.operands[index], {_MARK: ir.UnitAttr.get()}
    # A cast of one value to its own type would fold.
    cast = ir.Operation.create(
        _CAST, [value.type], [value, value], mark, loc=op.location, ip=ir.InsertionPoint(before)
    )
    op.operands[index] = cast.results[0]


def remove_fences(module: ir.Operation) -> None:
    for op in ops_under(module):
        if op.name == _CAST and _MARK in op.attributes:
            op.results[0].replace_all_uses_with(op.operands[0])
            op.erase()


def _must_see_operands(op: ir.Operation) -> bool:
    assert op.parent is not None
    parent = op.parent.name
    return (
        op.name == _CAST
        or op.name.startswith("llvm.")
        or (parent.startswith(_CLOSED) and parent not in _OPEN)
    )
