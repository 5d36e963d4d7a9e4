"""Prepares the `vector` ops that MLIR lowers wrongly, or not at all."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from mlir import ir

from ..support.walking import text_of
from .building import (
    attributes_of,
    compare,
    compute,
    constant,
    convert,
    element_of,
    make,
    replace,
    select,
    shaped_like,
    transposed,
)

_CAST = "builtin.unrealized_conversion_cast"
_ONLY_FLAT = (
    *(f"math.{name}" for name in ("absi", "ctlz", "cttz", "isfinite", "isnan", "sincos")),
    *(f"arith.{name}_extended" for name in ("addui", "mulsi", "mului")),
)
_MASKED = ("maskedload", "maskedstore", "gather", "scatter", "expandload", "compressstore")
VECTOR_ACCESSES = tuple(
    f"vector.{name}" for name in ("load", "store", "transfer_read", "transfer_write", *_MASKED)
)


def expand_dynamic_rows(ops: Sequence[ir.Operation]) -> None:
    """Expands a `vector.extract` or `vector.insert` whose row is a value. LLVM can index only lanes so."""
    for op in ops:
        if op.name not in ("vector.extract", "vector.insert"):
            continue
        data = list(op.operands)
        static = list(ir.DenseI64ArrayAttr(op.attributes["static_position"]))
        position: list[Any] = []
        for number in reversed(static):
            position.insert(0, data.pop() if number == ir.ShapedType.get_dynamic_size() else number)
        if _dynamic_row(data, position) is not None:
            with ir.InsertionPoint(op), op.location:
                chosen = _select(op, data, position)
            replace(op, chosen)


def _dynamic_row(data: list[Any], position: list[Any]) -> int | None:
    rows = position[: data[-1].type.rank - 1]
    return next((axis for axis, index in enumerate(rows) if not isinstance(index, int)), None)


def _select(op: ir.Operation, data: list[Any], position: list[Any]) -> Any:
    """Chooses among the op's results for each row. Out of range, it is poison."""
    type = op.results[0].type
    if (axis := _dynamic_row(data, position)) is None:
        static = [each if isinstance(each, int) else ir.ShapedType.get_dynamic_size() for each in position]
        operands = data + [each for each in position if not isinstance(each, int)]
        return make(op.name, type, *operands, static_position=ir.DenseI64ArrayAttr.get(static))
    result = make("ub.poison", type, value=ir.Attribute.parse("#ub.poison"))
    for row in range(data[-1].type.shape[axis]):
        chosen = _select(op, data, [*position[:axis], row, *position[axis + 1 :]])
        result = select(compare("eq", position[axis], row), chosen, result)
    return result


def unroll_accesses(ops: Sequence[Any]) -> None:
    """Gives each row of a `vector.load` or `vector.store` an op of its own. MLIR lowers only those."""
    for op in ops:
        if op.name not in ("vector.load", "vector.store"):
            continue
        operands = list(op.operands)
        stored = [operands.pop(0)] if op.name == "vector.store" else []
        (base, *start), type = operands, (stored or op.results)[0].type
        if (
            not 1 < type.rank <= len(start)
            or type.scalable
            or isinstance(base.type.element_type, ir.VectorType)
        ):
            continue
        row = ir.VectorType.get(type.shape[-1:], type.element_type)
        with ir.InsertionPoint(op), op.location:
            loaded = [] if stored else [make("ub.poison", type, value=ir.Attribute.parse("#ub.poison"))]
            for position in itertools.product(*map(range, type.shape[:-1])):
                steps = [0] * (len(start) - type.rank) + [*position, 0]
                indices = [compute("arith.addi", *each) for each in zip(start, steps, strict=True)]
                at = ir.DenseI64ArrayAttr.get(position)
                if stored:
                    make(
                        op.name,
                        None,
                        make("vector.extract", row, *stored, static_position=at),
                        base,
                        *indices,
                    )
                else:
                    part = make(op.name, row, base, *indices)
                    loaded = [make("vector.insert", type, part, *loaded, static_position=at)]
        replace(op, *loaded)


def flatten_arithmetic(ops: Sequence[ir.Operation]) -> None:
    """Gives vectors of one dimension to the ops that MLIR can lower only for those."""
    for op in ops:
        if op.name not in _ONLY_FLAT or not isinstance(type := op.operands[0].type, ir.VectorType):
            continue
        if type.rank > 1 and not type.scalable:
            with ir.InsertionPoint(op), op.location:
                operands = [make("vector.shape_cast", _flat(each.type), each) for each in op.operands]
                types = [_flat(each.type) for each in op.results]
                flat = ir.Operation.create(op.name, types, operands, attributes_of(op)).results
                results = [
                    make("vector.shape_cast", old.type, new)
                    for old, new in zip(op.results, flat, strict=True)
                ]
            replace(op, *results)


def _flat(type: Any) -> ir.Type:
    return ir.VectorType.get([math.prod(type.shape)], type.element_type)


def unmask_extremes(ops: Sequence[ir.Operation]) -> None:
    """MLIR fills the lanes that are masked off with a finite number, which may then win."""
    losers = {"maximumf": -math.inf, "minimumf": math.inf}
    for op in [op for op in ops if op.name == "vector.reduction"]:
        if (mask := op.parent) is None or mask.name != "vector.mask":
            continue
        for kind, loser in losers.items():
            if op.attributes["kind"] == ir.Attribute.parse(f"#vector.kind<{kind}>"):
                vector, *start = op.operands
                with ir.InsertionPoint(mask), op.location:
                    filled = select(mask.operands[0], vector, constant(vector.type, loser))
                    result = make(op.name, op.results[0].type, filled, *start, **attributes_of(op))
                replace(mask, result)
                break


def order_masked_contractions(ops: Sequence[Any]) -> None:
    """Numbers the loops in the order of the result. Otherwise MLIR takes the mask the wrong way round."""
    for op in ops:
        if op.name != "vector.contract" or (mask := op.parent).name != "vector.mask":
            continue
        maps = [[each.position for each in map.value.results] for map in op.attributes["indexing_maps"]]
        kinds = list(op.attributes["iterator_types"])
        order = maps[-1] + [loop for loop in range(len(kinds)) if loop not in maps[-1]]
        if maps[-1] != sorted(maps[-1]):
            op.attributes["iterator_types"] = ir.ArrayAttr.get([kinds[loop] for loop in order])
            op.attributes["indexing_maps"] = ir.ArrayAttr.get([_renumbered(each, order) for each in maps])
            with ir.InsertionPoint(mask), op.location:
                mask.operands[0] = transposed(mask.operands[0], order)


def _renumbered(loops: list[int], order: list[int]) -> ir.Attribute:
    results: list[ir.AffineExpr] = [ir.AffineDimExpr.get(order.index(loop)) for loop in loops]
    return ir.AffineMapAttr.get(ir.AffineMap.get(len(order), 0, results))


def widen_accesses(ops: Sequence[ir.Operation]) -> None:
    """A memref gives an `i1` or an `f4E2M1FN` a byte of its own, but LLVM packs a vector of them."""
    for op in ops:
        if op.name not in VECTOR_ACCESSES:
            continue
        operands: list[Any] = list(op.operands)
        base = next((at for at, each in enumerate(operands) if isinstance(each.type, ir.MemRefType)), None)
        if base is None or not _is_packed(element := operands[base].type.element_type):
            continue
        narrow = ir.IntegerType.get_signless(element.width)
        wide = ir.IntegerType.get_signless(max(8, 1 << (narrow.width - 1).bit_length()))
        with ir.InsertionPoint(op), op.location:
            old = operands[base].type
            new = ir.MemRefType.get(old.shape, wide, old.layout, old.memory_space)
            operands[base] = make(_CAST, new, operands[base])
            if op.name != "vector.load":
                data = 0 if base else 1 + old.rank if op.name == "vector.transfer_read" else -1
                operands[data] = convert("arith.extui", _same_bits(operands[data], narrow), wide)
            type = shaped_like(op.results[0].type, wide) if len(op.results) else None
            loaded = make(op.name, type, *operands, **attributes_of(op))
            results = [] if type is None else [_same_bits(convert("arith.trunci", loaded, narrow), element)]
        replace(op, *results)


def _is_packed(element: Any) -> bool:
    if isinstance(element, ir.IntegerType):
        return element.width < 8 or element.width.bit_count() > 1
    return isinstance(element, ir.FloatType) and element.width < 8


def _same_bits(value: Any, element: ir.Type) -> Any:
    """To LLVM, an integer with a sign and a narrow float are just their bits."""
    return value if element_of(value.type) == element else convert(_CAST, value, element)


def expand_predicated_divisions(ops: Sequence[ir.Operation]) -> None:
    """Makes a plain division of each `llvm.intr.vp` one, so that what guards those sees them all."""
    for op in ops:
        if (name := _predicated_name(op)) not in ("sdiv", "udiv", "srem", "urem"):
            continue
        dividend, divisor, mask, length = op.operands
        type = dividend.type
        with ir.InsertionPoint(op), op.location:
            zero = constant(length.type, 0, "llvm.mlir.constant")
            within = make("llvm.intr.get.active.lane.mask", mask.type, zero, length)
            enabled = make("llvm.and", mask.type, mask, within)
            harmless = make("llvm.select", type, enabled, divisor, constant(type, 1, "llvm.mlir.constant"))
            quotient = make(f"llvm.{name}", type, dividend, harmless)
            result = make("llvm.select", type, enabled, quotient, make("llvm.mlir.poison", type))
        replace(op, result)


def _predicated_name(op: ir.Operation) -> str:
    if op.name == "llvm.call_intrinsic":
        return text_of(op, "intrin").removeprefix("llvm.vp.").partition(".")[0]
    return op.name.removeprefix("llvm.intr.vp.")
