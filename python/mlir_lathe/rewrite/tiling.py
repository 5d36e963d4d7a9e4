"""Tiling and fusion from a pattern, for ops with MLIR's `TilingInterface`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value
from .rewriter import Rewriter


@dataclass(frozen=True)
class DomainLoop:
    """One dimension of what an op iterates over."""

    size: int | None
    """None if it is only known at run time."""
    is_reduction: bool


@dataclass(frozen=True)
class TilingResult:
    loops: list[ir.OpView]
    """The outermost first."""
    tiled_ops: list[ir.OpView]
    """What computes one tile of the op, and then what does so for each producer that was fused."""


def iteration_domain(op: AnyOp) -> list[DomainLoop]:
    """The loops of `op`, in the order in which `tile` takes their sizes."""
    return [DomainLoop(*loop) for loop in _lathe.iteration_domain(op)]


def _size(size: Any) -> int | Value:
    if isinstance(size, ir.Value | ir.OpView):
        return size.result if isinstance(size, ir.OpView) else size
    if isinstance(size, bool) or not hasattr(size, "__index__") or not 0 <= size < 2**63:
        raise UsageError(f"a tile size must be a value or a whole number, with 0 for no tiling, not {size!r}")
    return operator.index(size)


def _producers(op: AnyOp, fuse: Callable[[ir.OpView], object]) -> list[ir.OpView]:
    """Asks about the producers of `op`, and then about those of each that is wanted."""
    asked, wanted = set(), []
    operands = list(op.operation.operands)
    for operand in operands:
        if not isinstance(operand, ir.OpResult) or not _lathe.is_tileable(producer := operand.owner):
            continue
        if (first := producer.operation.results[0]) not in asked and fuse(producer):
            wanted.append(producer)
            operands += producer.operation.operands
        asked.add(first)
    return wanted


def tile(
    rewriter: Rewriter,
    op: AnyOp,
    sizes: Iterable[int | Value],
    *,
    interchange: Sequence[int] | None = None,
    parallel: bool = False,
    fuse: Callable[[ir.OpView], object] | None = None,
) -> TilingResult | None:
    """Replaces `op` with loops over its tiles. If no loop is to be tiled, changes nothing and returns None.

    `sizes` has a number or an index value for each loop of the `iteration_domain`. A size of 0, or a missing
    one, leaves that loop whole. `interchange` lists the loops from the outermost in. `parallel` makes one
    `scf.forall` in place of a nest of `scf.for`. Each producer that `fuse` accepts is computed tile by tile
    inside the loops, where that gives the same result.
    """
    if not isinstance(rewriter, Rewriter):
        raise UsageError(f"expected the pattern's rewriter first, not {type(rewriter).__name__}")
    if not isinstance(sizes, Iterable):
        raise UsageError(f"expected a list of tile sizes, not {sizes!r}")
    if fuse is not None and not callable(fuse):
        raise UsageError(f"fuse must be a function that is given each producer, not {fuse!r}")
    count, padded = len(iteration_domain(op)), [_size(size) for size in sizes]
    if len(padded) > count:
        raise UsageError(f"'{op.operation.name}' has {count} loops, but got {len(padded)} tile sizes")
    padded += [0] * (count - len(padded))
    order = list(range(count))
    if interchange is not None and not (
        isinstance(interchange, Sequence) and len(interchange) == count and set(interchange) == set(order)
    ):
        raise UsageError(f"interchange must be a permutation of {order}, not {interchange!r}")

    if all(isinstance(size, int) and size == 0 for size in padded):
        return None
    producers = _producers(op, fuse) if fuse else []
    return TilingResult(
        *_lathe.tile(rewriter, op, padded, list(interchange or ()), bool(parallel), producers)
    )
