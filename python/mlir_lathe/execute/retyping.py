"""Changes a type wherever a module has it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

from mlir import ir

from ..support.walking import Value, ops_under

_TYPE_ATTRIBUTES = ("function_type", "type")


def values_under(module: ir.Operation) -> Iterator[Value]:
    for op in ops_under(module):
        yield from op.results
        yield from (value for region in op.regions for block in region for value in block.arguments)


def retype(module: ir.Operation, change: Callable[[ir.Type], ir.Type]) -> None:
    """Changes the types of values, functions and globals. Constants are left to the caller."""

    @cache
    def changed(type: ir.Type) -> ir.Type:
        if isinstance(type, ir.FunctionType):
            return ir.FunctionType.get([*map(changed, type.inputs)], [*map(changed, type.results)])
        return change(type)

    for value in values_under(module):
        value.set_type(changed(value.type))
    for op in ops_under(module):
        for name in _TYPE_ATTRIBUTES:
            if name in op.attributes and isinstance(given := op.attributes[name], ir.TypeAttr):
                op.attributes[name] = ir.TypeAttr.get(changed(given.value))
