"""Assertions for the undefined behaviour that is lost on the way to the `llvm` dialect.

An index that leaves its row, for one, may still be inside the buffer.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir
from mlir.dialects import affine, arith, memref, scf, vector

from ..execute.lowering import run_passes
from ..execute.walking import Value, ops_under, text_of
from .emitter import Emitter, Site

_GENERATED = "ERROR: Runtime op verification failed"
_Predicate = arith.CmpIPredicate


def guard_source(module: ir.Operation) -> None:
    """Guards the ops that the first steps of the lowering take apart."""
    for op in ops_under(module):
        if op.name in ("affine.linearize_index", "affine.delinearize_index"):
            with ir.InsertionPoint(op), op.location:
                _guard_basis(op.opview)


def guard_buffers(module: ir.Operation, sites: list[Site]) -> None:
    """Guards a module that has no tensors, and turns each assertion into a call of the monitor."""
    ops = ops_under(module)
    for op in ops:
        if op.name.startswith(("scf.for", "scf.parallel", "memref.", "vector.transfer_")):
            masked = op.parent is not None and op.parent.name == "vector.mask"
            with ir.InsertionPoint(op.parent if masked else op), op.location:
                _guard(op.opview, masked)
    if any(op.name.startswith(("memref.", "linalg.")) for op in ops):
        run_passes(module, "generate-runtime-verification{verbose-level=0}")
    for op in ops_under(module):
        if op.name == "cf.assert":
            emit = Emitter(op.block, sites)
            emit.move_before(op)
            emit.call("require", op.operands[0], emit.site(_problem(text_of(op, "msg"))))
            op.erase()


def _problem(message: str) -> str:
    if message.startswith(_GENERATED):
        return f"has undefined behaviour ({message.partition('^ ')[2].splitlines()[0]})"
    return f"fails the assertion '{message}'"


def _require(predicate: _Predicate, left: Value, right: Value | int, problem: str) -> None:
    bound = arith.constant(left.type, right) if isinstance(right, int) else right
    message = ir.StringAttr.get(f"{_GENERATED}\n^ {problem}")
    ir.Operation.create(
        "cf.assert", operands=[arith.cmpi(predicate, left, bound)], attributes={"msg": message}
    )


def _guard(op: ir.OpView, masked: bool) -> None:
    if isinstance(op, scf.ForOp):
        unsigned = "unsignedCmp" in op.attributes
        _require(_Predicate.ugt if unsigned else _Predicate.sgt, op.step, 0, "a step is not positive")
    elif isinstance(op, scf.ParallelOp | scf.ForallOp):
        for step in op.step if isinstance(op, scf.ParallelOp) else op.dynamicStep:
            _require(_Predicate.sgt, step, 0, "a step is not positive")
    elif isinstance(op, vector.TransferReadOp | vector.TransferWriteOp):
        _guard_transfer(op, masked or op.mask is not None)
    for size in _sizes(op):
        _require(_Predicate.sge, size, 0, "a size is negative")


def _sizes(op: ir.OpView) -> Sequence[Value]:
    if isinstance(op, memref.AllocOp | memref.AllocaOp):
        return list(op.dynamicSizes)
    if isinstance(op, memref.SubViewOp | memref.ReinterpretCastOp | memref.ViewOp):
        return list(op.sizes)
    return list(op.output_shape) if isinstance(op, memref.ExpandShapeOp) else []


def _guard_transfer(op: vector.TransferReadOp | vector.TransferWriteOp, masked: bool) -> None:
    value = op.vector if isinstance(op, vector.TransferReadOp) else op.valueToStore
    extents: dict[int, int | None] = dict.fromkeys(range(len(op.indices)), 1)
    for result, size, in_bounds in zip(
        op.permutation_map.value.results, value.type.shape, op.in_bounds, strict=False
    ):
        if isinstance(result, ir.AffineDimExpr):
            extents[result.position] = size if in_bounds.value else None
    for axis, index in enumerate(op.indices):
        if masked:
            continue
        _require(_Predicate.sge, index, 0, "an index is negative")
        if (extent := extents[axis]) is not None:
            size = memref.dim(op.base, arith.constant(index.type, axis))
            last = arith.subi(size, arith.constant(index.type, extent))
            _require(_Predicate.sle, index, last, "out-of-bounds transfer")


def _guard_basis(op: ir.OpView) -> None:
    dynamic, index = iter(op.dynamic_basis), ir.IndexType.get()
    basis = [
        next(dynamic) if size == ir.ShapedType.get_dynamic_size() else arith.constant(index, size)
        for size in op.static_basis
    ]
    for size in basis:
        _require(_Predicate.sgt, size, 0, "a basis is not positive")
    if isinstance(op, affine.AffineDelinearizeIndexOp):
        _require(_Predicate.sge, op.linear_index, 0, "an index is negative")
        if len(basis) == len(op.results):
            total = basis[0]
            for size in basis[1:]:
                total = arith.muli(total, size)
            _require(_Predicate.slt, op.linear_index, total, "an index is beyond its basis")
    elif "disjoint" in str(op.get_asm(use_local_scope=True)):  # It is a property, and no attribute.
        for value in op.multi_index:
            _require(_Predicate.sge, value, 0, "an index is negative")
        for value, size in zip(reversed(list(op.multi_index)), reversed(basis), strict=False):
            _require(_Predicate.slt, value, size, "an index is beyond its basis")
