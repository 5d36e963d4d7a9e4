"""What follows tiling, for a pattern: single steps of a schedule, made through its rewriter.

Each raises `UsageError`, and changes nothing, if it cannot be done.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

from mlir import ir

from ..report.report import RewriteError
from ..rewrite.rewriter import Rewriter
from ..support.errors import UsageError
from ..support.walking import AnyOp
from .apart import Apart, cannot, live_operation
from .driver import apply_schedule

_SCRIPT = """!op = !transform.any_op
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%op: !op {{transform.consumed}}) {{
    {}
    transform.yield
  }}
}}"""


class Peeled(NamedTuple):
    main: ir.OpView
    """The loop whose steps are all whole."""
    rest: ir.OpView


def _step(verb: str, rewriter: Rewriter, target: AnyOp, step: str, results: int = 0) -> list[ir.OpView]:
    """`step` transforms `%op`, and names its results `%0` and so on. Returns the op of each."""
    op = live_operation(rewriter, target)
    marks = [f"lathe.result{number}" for number in range(results)]
    marking = (f'transform.annotate %{number} "{mark}" : !op' for number, mark in enumerate(marks))
    apart = Apart([op])
    try:
        apply_schedule(apart.copies[0], _SCRIPT.format("\n".join([step, *marking])))
    except RewriteError as error:
        finding = error.report.findings[0]
        raise cannot(verb, op, (finding.notes or [finding.summary])[0]) from None
    return apart.put_back(rewriter, op, [apart.take_marked(mark) for mark in marks])


def _numbers(given: Any, what: str, least: int) -> list[int]:
    numbers: list[Any] = list(given) if isinstance(given, Iterable) else [None]
    if not all(hasattr(each, "__index__") and least <= each < 2**31 for each in numbers):
        raise UsageError(f"{what} must be whole numbers from {least} on, not {given!r}")
    return list(map(operator.index, numbers))


def vectorize(rewriter: Rewriter, op: AnyOp, vector_sizes: Iterable[int] | None = None) -> None:
    """Replaces a linalg op, a pack or a pad with ops on vectors.

    For dynamic shapes, `vector_sizes` gives an upper bound on each loop, and masks cover the rest.
    """
    sizes = "" if vector_sizes is None else f"vector_sizes {_numbers(vector_sizes, 'vector sizes', 1)}"
    _step("vectorize", rewriter, op, f"transform.structured.vectorize %op {sizes} : !op")


def unroll(rewriter: Rewriter, loop: AnyOp, factor: int) -> None:
    """Replaces an `scf.for` or `affine.for` with a loop over `factor` of its steps, and one for the rest."""
    (factor,) = _numbers([factor], "factors", 1)
    _step("unroll", rewriter, loop, f"transform.loop.unroll %op {{factor = {factor}}} : !op")


def peel(rewriter: Rewriter, loop: AnyOp) -> Peeled:
    """Replaces an `scf.for` with one over the whole steps, and one for what is left of its range."""
    step = """%loop = transform.cast %op : !op to !transform.op<"scf.for">
    %0, %1 = transform.loop.peel %loop : (!transform.op<"scf.for">) -> (!op, !op)"""
    return Peeled(*_step("peel", rewriter, loop, step, results=2))


def pack(rewriter: Rewriter, op: AnyOp, sizes: Iterable[int]) -> ir.OpView:
    """Replaces a linalg op on tensors with one on operands that are laid out in tiles, and returns that.

    `sizes` has a number for each loop, with 0 for one that is not to be packed.
    """
    sizes = _numbers(sizes, "packed sizes", 0)
    step = f"%0 = transform.structured.pack %op packed_sizes = {sizes} : (!op) -> !op"
    return _step("pack", rewriter, op, step, results=1)[0]
