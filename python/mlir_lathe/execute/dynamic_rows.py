"""Expands a `vector.extract` or `vector.insert` whose row is a value, since LLVM can index only lanes so."""

from __future__ import annotations

from typing import Any

from mlir import ir
from mlir.dialects import arith

from ..support.walking import Value, ops_under
from .assertions import Predicate, index_constant


def expand_dynamic_rows(module: ir.Operation) -> None:
    for op in ops_under(module):
        if op.name not in ("vector.extract", "vector.insert"):
            continue
        data = list(op.operands)
        static = list(ir.DenseI64ArrayAttr(op.attributes["static_position"]))
        position: list[Any] = []
        for number in reversed(static):
            position.insert(0, data.pop() if number == ir.ShapedType.get_dynamic_size() else number)
        if _dynamic_row(data, position) is not None:
            with ir.InsertionPoint(op), op.location:
                op.results[0].replace_all_uses_with(_select(op, data, position))
            op.erase()


def _dynamic_row(data: list[Any], position: list[Any]) -> int | None:
    rows = position[: data[-1].type.rank - 1]
    return next((axis for axis, index in enumerate(rows) if not isinstance(index, int)), None)


def _select(op: ir.Operation, data: list[Any], position: list[Any]) -> Value:
    """Chooses among the op's results for each row. Out of range, it is poison."""
    type = op.results[0].type
    if (axis := _dynamic_row(data, position)) is None:
        static = [each if isinstance(each, int) else ir.ShapedType.get_dynamic_size() for each in position]
        operands = data + [each for each in position if not isinstance(each, int)]
        attributes: dict[str, ir.Attribute] = {"static_position": ir.DenseI64ArrayAttr.get(static)}
        return ir.Operation.create(op.name, [type], operands, attributes).results[0]
    result = ir.Operation.create(
        "ub.poison", [type], [], {"value": ir.Attribute.parse("#ub.poison")}
    ).results[0]
    for row in range(data[-1].type.shape[axis]):
        chosen = _select(op, data, [*position[:axis], row, *position[axis + 1 :]])
        result = arith.select(arith.cmpi(Predicate.eq, position[axis], index_constant(row)), chosen, result)
    return result
