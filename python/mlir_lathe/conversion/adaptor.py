"""The converted operands of an op, under the op's own names."""

from __future__ import annotations

import inspect
from functools import lru_cache
from typing import Any

from mlir import ir

from ..support.errors import UsageError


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
        if name not in ("attributes", "context", "regions", "results", "successors"):
            raise AttributeError(f"this {type(self).__name__} has no field '{name}'")
        return getattr(self._op.operation, name)


@lru_cache(maxsize=1024)
def adaptor_class(view: type[ir.OpView]) -> type[Adaptor]:
    """Borrows the accessors of an op's class, which reach the operands through `self.operation`."""
    fields = {
        name: property(accessor.fget)
        for name, accessor in inspect.getmembers(view, lambda member: isinstance(member, property))
        if not hasattr(Adaptor, name) and accessor is not getattr(ir.OpView, name, None)
    }
    members = {**fields, "operation": property(lambda self: self), "__slots__": ()}
    return type(f"{view.__name__}Adaptor", (Adaptor,), members)
