"""Stands between the extension and the functions of a type converter, and checks what those return."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mlir import ir

from ..support.errors import UsageError
from ..support.walking import Value


def _kind(thing: object) -> str:
    return "None" if thing is None else type(thing).__name__


def _spell(types: Sequence[ir.Type]) -> str:
    return str(types[0]) if len(types) == 1 else f"({', '.join(map(str, types))})"


def types_of(converted: object, context: ir.Context) -> list[ir.Type]:
    """Takes a type or a list of them, which must belong to `context`."""
    types: list[Any] = list(converted) if isinstance(converted, list | tuple) else [converted]
    for type in types:
        if not isinstance(type, ir.Type):
            raise UsageError(f"expected an ir.Type or a list of them, got {_kind(type)}")
        if type.context is not context:
            raise UsageError(f"the type {type} belongs to another context")
    return types


def convert(function: Callable[..., object], subject: ir.Type | Value) -> list[ir.Type] | None:
    converted = function(subject)
    return None if converted is None else types_of(converted, subject.context)


def convert_attribute(function: Callable[..., object], type: ir.Type, attribute: ir.Attribute) -> object:
    converted = function(type, attribute)
    if isinstance(converted, ir.Attribute) and converted.context is not type.context:
        raise UsageError("the converted attribute belongs to another context")
    return converted


def _values_of(built: Any) -> list[Value]:
    if isinstance(built, ir.Value):
        return [built]
    if isinstance(built, ir.OpView | ir.Operation):
        return list(built.results)
    if isinstance(built, str) or not (isinstance(built, Iterable) or hasattr(built, "__getitem__")):
        raise UsageError(f"a materialization: expected a value, an op or a list of them, got {_kind(built)}")
    return [value for element in built for value in _values_of(element)]


def materialize(
    function: Callable[..., object],
    takes_original: bool,
    types: list[ir.Type],
    inputs: list[Value],
    original: ir.Type | None,
) -> list[Value] | None:
    wanted = types[0] if len(types) == 1 else types
    built = function(wanted, inputs, original_type=original) if takes_original else function(wanted, inputs)
    if built is None:
        return None
    values = _values_of(built)
    if (found := [value.type for value in values]) != types:
        raise UsageError(f"a materialization: it must return {_spell(types)}, not {_spell(found)}")
    return values
