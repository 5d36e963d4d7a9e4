"""Assertions that what an op takes for granted holds at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir
from mlir.dialects import arith

from ..schedule.slices import size_of
from ..support.walking import Value
from .building import constant

Predicate = arith.CmpIPredicate

LARGEST_SIZE = 1 << 40
"""No memory is that large, and sums of sizes below it do not wrap."""

_GENERATED = "ERROR: Runtime op verification failed"
"""How the messages of `generate-runtime-verification` begin, and so ours."""


def problem_of(message: str) -> str:
    if message.startswith(_GENERATED):
        return f"has undefined behaviour ({message.partition('^ ')[2].splitlines()[0]})"
    return f"fails the assertion '{message}'"


def require(predicate: Predicate, left: Value, right: Value | int, problem: str) -> None:
    bound = constant(left.type, right) if isinstance(right, int) else right
    message = ir.StringAttr.get(f"{_GENERATED}\n^ {problem}")
    ir.Operation.create(
        "cf.assert", operands=[arith.cmpi(predicate, left, bound)], attributes={"msg": message}
    )


def index_constant(number: int) -> Value:
    value: Value = constant(ir.IndexType.get(), number)
    return value


def extent_of(shaped: Any, axis: int) -> Value:
    size = size_of(shaped, axis)
    return index_constant(size) if isinstance(size, int) else size


def require_equal(sizes: Sequence[tuple[Any, int]]) -> None:
    """Each is a value and one of its axes."""
    if any(shaped.type.is_dynamic_dim(axis) for shaped, axis in sizes):
        for other in sizes[1:]:
            require(Predicate.eq, extent_of(*sizes[0]), extent_of(*other), "sizes that must be equal differ")


def guard_loops(op: ir.Operation) -> None:
    """MLIR's own checks let any sizes pass if one loop is empty, but its rewrites rely on them even then."""
    from mlir.dialects import linalg

    maps = linalg.get_indexing_maps(op) or ()  # type: ignore[attr-defined]
    sizes: dict[int, list[tuple[Value, int]]] = {}
    for operand, indexing in zip(op.operands, maps, strict=False):
        for axis, result in enumerate(
            indexing.value.results if isinstance(operand.type, ir.MemRefType) else ()
        ):
            if isinstance(result, ir.AffineDimExpr):
                sizes.setdefault(result.position, []).append((operand, axis))
    for equal in sizes.values():
        require_equal(equal)
