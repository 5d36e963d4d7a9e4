"""Checks what a folder, or a hook that makes an op, gives to MLIR, which would take it on trust."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import is_available

Method = Callable[..., Any]


def _contents(op: Any) -> list[object]:
    """What a folder may change in place."""
    return [*op.operation.operands, *op.operation.attributes.items()]


def folder(method: Method) -> Method:
    def fold(op: Any, constants: list[ir.Attribute | None]) -> list[Any] | None:
        before = None if op.operation.results else _contents(op)
        answer = method(op, constants)
        if answer is None:
            return None
        is_list = isinstance(answer, (list, tuple, ir.OpOperandList, ir.OpResultList))
        replacements = list(answer) if is_list else [answer]
        for replacement in replacements:
            if not isinstance(replacement, (ir.Value, ir.Attribute)):
                raise UsageError(
                    f"fold() of '{op.OPERATION_NAME}' must return an ir.Attribute or an existing ir.Value "
                    f"for each result, or None, not {type(replacement).__name__}"
                )
        if not replacements and before is not None and before == _contents(op):
            raise UsageError(
                f"fold() of '{op.OPERATION_NAME}' returned no replacements and changed nothing. A folder "
                "cannot erase an op without results: do that in a canonicalization pattern, and return None"
            )
        results = op.operation.results[:]
        # In C++ this is how a folder says that it changed the op in place.
        if len(replacements) == len(results) and all(new == results[i] for i, new in enumerate(replacements)):
            return None
        if fault := _fault_of(op.operation, replacements):
            raise UsageError(f"fold() of '{op.OPERATION_NAME}' returned {fault}")
        return replacements

    return fold


def _fault_of(op: ir.Operation, replacements: list[Any]) -> str | None:
    types = op.results.types
    if len(replacements) != len(types):
        return f"{len(replacements)} replacements for {len(types)} results"
    for replacement, type in zip(replacements, types, strict=True):
        if replacement.context is not op.context:
            return "something from another context"
        if isinstance(replacement, ir.Attribute):
            if not _lathe.can_materialize(op, replacement, type):
                return (
                    f"'{replacement}' for a result of type '{type}', and no constant op can hold that. "
                    "Return an attribute of that type, or give the dialect a ConstantLike op or "
                    "materialize_constant()"
                )
        elif replacement.type != type:
            return f"a value of type '{replacement.type}' for a result of type '{type}'"
        elif not _is_available(replacement, op):
            return (
                "a value that is not defined above the op. A folder cannot build ops: return an attribute, "
                "or use a pattern"
            )
    return None


def _is_available(value: ir.Value[Any], op: ir.Operation) -> bool:
    if value.owner == op:
        return False
    # The usual answers need no dominator tree.
    for operand in op.operands:
        source = operand.owner
        if operand == value or (not isinstance(source, ir.Block) and value in source.operation.operands):
            return True
    return is_available(value, op)


def constant_maker(method: Method) -> Method:
    def materialize(value: ir.Attribute, type: ir.Type, insert_copy: Method) -> None:
        made = method(value, type)
        if made is None:
            return
        if isinstance(made, (ir.OpView, ir.Operation)) and len(made.operation.results) == 1:
            made = made.operation.results[0]
        if not isinstance(made, ir.Value):
            raise UsageError(f"materialize_constant(): expected an ir.Value or an op with one, got {made!r}")
        op = None if isinstance(made.owner, ir.Block) else made.owner.operation
        if op is None or not _lathe.has_trait(op, "ConstantLike") or op.operands or len(op.results) != 1:
            found = "a block argument" if op is None else f"'{op.name}'"
            raise UsageError(f"materialize_constant() must return a ConstantLike op, not {found}")
        if made.type != type:
            raise UsageError(
                f"materialize_constant() was asked for type '{type}', but returned a constant of type "
                f"'{made.type}'"
            )
        insert_copy(op)

    return materialize


def cast_maker(method: Method) -> Method:
    def materialize(value: Any, type: ir.Type, insert_copy: Method) -> None:
        made = method(value, type)
        if made is None:
            return
        if not isinstance(made, (ir.OpView, ir.Operation, ir.OpResult)):
            raise UsageError(f"materialize_call_conversion() must return an op or None, not {made!r}")
        op = (made.owner if isinstance(made, ir.OpResult) else made).operation
        if op.attached or list(op.operands) != [value] or op.results.types != [type]:
            raise UsageError(
                "materialize_call_conversion() must return None, or a new op that takes just that value and "
                "gives just that type"
            )
        insert_copy(op)

    return materialize
