"""Gives scalable vectors the lengths that they have on one machine, so that any CPU can run them."""

from __future__ import annotations

from functools import partial
from typing import Any

from mlir import ir

from ..execute.building import constant, element_of, make, replace
from ..execute.retyping import retype
from ..support.errors import UsageError
from ..support.walking import nested_ops, why_invalid

VSCALES = (2, 1, 4)
"""Those that are tried. With 1, a rewrite that forgets `vscale` is right, so that is not the first."""
VSCALE_OPS = ("vector.vscale", "llvm.intr.vscale")

_PARTS = ("vector.scalable.insert", "vector.scalable.extract")


def is_scalable(type: ir.Type) -> bool:
    return any(isinstance(each, ir.VectorType) and each.scalable for each in (type, element_of(type)))


def fix_vscale(module: ir.Operation, vscale: int) -> None:
    """Raises `UsageError` if an op has no twin for vectors of a fixed length."""
    with module.context, module.location:
        for op in nested_ops(module):
            with ir.InsertionPoint(op), op.location:
                _fix_op(op, vscale)
        retype(module, partial(_fixed, vscale))
    if problem := why_invalid(module):
        raise UsageError(f"cannot lower its scalable vectors to fixed ones: {problem}")


def _fixed(vscale: int, type: Any) -> Any:
    if not is_scalable(type):
        return type
    if isinstance(type, ir.VectorType):
        return ir.VectorType.get(_scaled(type.shape, type, vscale), type.element_type)
    if isinstance(type, ir.MemRefType):
        return ir.MemRefType.get(
            type.shape, _fixed(vscale, type.element_type), type.layout, type.memory_space
        )
    raise UsageError(f"cannot lower the scalable vectors in {type}")


def _scaled(sizes: list[int], type: Any, vscale: int) -> list[int]:
    return [
        size * vscale if scales else size for size, scales in zip(sizes, type.scalable_dims, strict=False)
    ]


def _fix_op(op: Any, vscale: int) -> None:
    """Changes what the op says about lengths, while its types still show which of them scale."""
    type = op.results[0].type if len(op.results) == 1 else None
    if op.name in VSCALE_OPS:
        replace(op, constant(op.results[0].type, vscale))
    elif op.name in _PARTS:
        replace(op, _as_strided_slice(op, vscale))
    elif type is None or not is_scalable(type):
        return
    elif op.name in ("arith.constant", "llvm.mlir.constant"):
        value = op.attributes["value"]
        if isinstance(value, ir.DenseElementsAttr) and value.is_splat:
            op.attributes["value"] = ir.DenseElementsAttr.get_splat(
                _fixed(vscale, type), value.get_splat_value()
            )
    elif op.name == "vector.constant_mask":
        sizes = _scaled(list(op.attributes["mask_dim_sizes"]), type, vscale)
        op.attributes["mask_dim_sizes"] = ir.DenseI64ArrayAttr.get(sizes)
    elif op.name == "vector.extract_strided_slice":
        op.attributes["sizes"] = _integers(
            *_scaled([each.value for each in op.attributes["sizes"]], type, vscale)
        )


def _as_strided_slice(op: Any, vscale: int) -> Any:
    """The position of a scalable part scales too. A part that does not fit gives poison."""
    result, inserts = op.results[0].type, op.name.endswith("insert")
    part, whole = op.operands[0].type if inserts else result, list(op.operands)[-1].type
    (start,) = _scaled([op.attributes["pos"].value], part, vscale)
    (size,), (room,) = (_scaled(each.shape, each, vscale) for each in (part, whole))
    if start + size > room:
        return make("ub.poison", result, value=ir.Attribute.parse("#ub.poison"))
    place = {"offsets": _integers(start), "strides": _integers(1)}
    if inserts:
        return make("vector.insert_strided_slice", result, *op.operands, **place)
    return make("vector.extract_strided_slice", result, *op.operands, sizes=_integers(size), **place)


def _integers(*numbers: int) -> ir.Attribute:
    return ir.ArrayAttr.get([ir.IntegerAttr.get(ir.IntegerType.get_signless(64), each) for each in numbers])
