"""What one op does, and what one value is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from mlir import ir

from .. import _lathe
from ..support.walking import AnyOp, Value


@dataclass(frozen=True)
class Effect:
    """Something that an op does to memory."""

    kind: Literal["read", "write", "allocate", "free"]
    value: Value | None
    """The memory. If neither this nor `symbol` is set, it may be any."""
    symbol: ir.Attribute | None = None
    """A reference to the global that is the memory."""


def effects(op: AnyOp) -> list[Effect] | None:
    """The memory effects of `op` and of the ops that it runs, or None if they are not all known."""
    found = _lathe.effects(op)
    return None if found is None else [Effect(*effect) for effect in found]


def is_pure(op: AnyOp) -> bool:
    """Whether `op` has no memory effects and is speculatable, so that it can go wherever its operands are."""
    return _lathe.is_pure(op)


def is_speculatable(op: AnyOp) -> bool:
    """Whether `op` ends and has no undefined behaviour, even where the program would not have run it."""
    return _lathe.is_speculatable(op)


def is_trivially_dead(op: AnyOp) -> bool:
    """Whether `op` has no uses and no effect that keeps it, so that the greedy driver would erase it."""
    return _lathe.is_trivially_dead(op)


def constant_value(value: Value) -> ir.Attribute | None:
    """The attribute of the constant op, of any dialect, that defines `value`, or None."""
    return _lathe.constant_value(value)


def may_alias(a: Value, b: Value) -> bool:
    """False if `a` and `b` are known to be different memory. Views of one buffer always may alias."""
    return _lathe.may_alias(a, b)
