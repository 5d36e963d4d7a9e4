"""Assertions for what MLIR takes for granted when it simplifies `affine` ops.

Breaking one is harmless by itself. So only the original gets them, and they choose the inputs that count.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

from mlir import ir
from mlir.dialects import affine, arith

from .. import _lathe
from ..execute.assertions import Predicate, require
from ..execute.building import is_named
from ..execute.memrefs import mixed
from ..support.walking import Value, ops_under

_MAPPING = ("affine.apply", "affine.min", "affine.max", "affine.if", "affine.for", "affine.parallel")
_FOLLOWING = (*_MAPPING, "arith.constant", "scf.for", "scf.forall", "scf.parallel")
"""The indices that these give need no guard: they are fixed, or follow from those that have one."""
_AFFINE = "lathe.affine"
"""Names the location of the arithmetic that an affine map is lowered to."""
_SEMI_AFFINE = ("arith.muli", "arith.divsi", "arith.ceildivsi", "arith.remsi")
_LARGEST_FACTOR = 1 << 26


def guard_affine_ops(module: ir.Operation, bound: int) -> None:
    """Maps are simplified as if nothing overflowed, so their indices must be within `bound`."""
    for op in ops_under(module):
        if not op.name.startswith("affine."):
            continue
        with ir.InsertionPoint(op), op.location:
            if op.name in ("affine.linearize_index", "affine.delinearize_index"):
                _guard_basis(op.opview)
                continue
            if op.name in _MAPPING:
                _guard_indices(op, bound)
        op.location = ir.Location.name(_AFFINE, op.location)


def guard_lowered_maps(module: ir.Operation) -> None:
    """Where a symbol is a divisor, it must be positive. Where two are multiplied, both must be small."""
    for op in ops_under(module):
        if op.name not in _SEMI_AFFINE or not is_named(op, _AFFINE) or _is_constant(op.operands[1]):
            continue
        with ir.InsertionPoint(op), op.location:
            if op.name != "arith.muli":
                require(Predicate.sgt, op.operands[1], 0, "a divisor in an affine map is not positive")
            elif not _is_constant(op.operands[0]):
                for factor in op.operands:
                    _require_within(factor, _LARGEST_FACTOR)


def _guard_indices(op: ir.Operation, bound: int) -> None:
    carried = len(op.results) if op.name == "affine.for" else 0
    for index in dict.fromkeys(list(op.operands)[: len(op.operands) - carried]):
        source = index.owner.owner if isinstance(index.owner, ir.Block) else index.owner
        if source.operation.name not in _FOLLOWING:
            _require_within(index, bound)


def _require_within(index: Value, bound: int) -> None:
    require(Predicate.sle, index, bound, "an index may overflow an affine map")
    require(Predicate.sge, index, -bound, "an index may overflow an affine map")


def _is_constant(value: Value) -> bool:
    return not isinstance(value.owner, ir.Block) and value.owner.name == "arith.constant"


def _guard_basis(op: Any) -> None:
    basis = mixed(op.static_basis, op.dynamic_basis)
    for size in basis:
        require(Predicate.sgt, size, 0, "a basis is not positive")
    if isinstance(op, affine.AffineDelinearizeIndexOp):
        require(Predicate.sge, op.linear_index, 0, "an index is negative")
        if len(basis) == len(op.results):
            total = reduce(arith.muli, basis)
            require(Predicate.slt, op.linear_index, total, "an index is beyond its basis")
    elif _is_disjoint(op):
        for value in op.multi_index:
            require(Predicate.sge, value, 0, "an index is negative")
        for value, size in zip(reversed(list(op.multi_index)), reversed(basis), strict=False):
            require(Predicate.slt, value, size, "an index is beyond its basis")


def _is_disjoint(op: ir.OpView) -> bool:
    properties: Any = _lathe.properties_of(op)
    return "disjoint" in properties and properties["disjoint"] != ir.BoolAttr.get(False)
