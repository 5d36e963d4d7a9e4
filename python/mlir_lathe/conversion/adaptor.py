"""The converted operands of an op, under the op's own names."""

from __future__ import annotations

from typing import Any

from mlir import ir

from ..errors import UsageError


class _StandIn:
    """Looks to the accessors of an op's class like the op, but with other operands."""

    def __init__(self, op: ir.OpView, operands: list[Any]) -> None:
        self._op, self.operands = op, operands

    @property
    def operation(self) -> _StandIn:
        return self

    def __getattr__(self, name: str) -> Any:
        accessor = getattr(type(self._op), name, None)
        if isinstance(accessor, property) and accessor.fget and not hasattr(ir.OpView, name):
            return accessor.fget(self)
        return getattr(self._op.operation, name)


class Adaptor:
    """What a conversion pattern must build from. It is valid until the pattern returns.

    It has the fields of the op's class, such as `adaptor.lhs`. An operand whose type became one type is a
    value. One that became several, or none, is a list.
    """

    __slots__ = ("_op", "_operands")

    def __init__(self, op: ir.OpView, operands: list[Any]) -> None:
        self._op = op
        self._operands: list[Any] | None = operands

    @property
    def operands(self) -> list[Any]:
        """One entry for each operand of the op."""
        if self._operands is None:
            raise UsageError(
                "this adaptor's pattern has returned; an adaptor is only valid during the call that it "
                "was given to"
            )
        return self._operands

    @property
    def flat_operands(self) -> list[ir.Value[Any]]:
        """All converted values in one list."""
        return [value for entry in self.operands for value in (entry if isinstance(entry, list) else [entry])]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        stand_in = _StandIn(self._op, self.operands)
        if not hasattr(type(self._op), name):
            raise AttributeError(f"the adaptor of {type(self._op).__name__} has no field '{name}'")
        return getattr(stand_in, name)
