"""Changes the signature of any op that is laid out like `func.func`."""

from collections.abc import Collection
from typing import TypeVar

from mlir import ir

from ..support.walking import Value, nested_ops
from .editing import ancestors, referenced_symbols, remove_from, symbol_name

T = TypeVar("T")


def signature(op: ir.Operation) -> ir.FunctionType | None:
    attribute = op.attributes.get("function_type")
    if isinstance(attribute, ir.TypeAttr) and isinstance(attribute.value, ir.FunctionType):
        return attribute.value if len(op.regions) else None
    return None


def add_argument(function: ir.Operation, type: ir.Type) -> Value:
    old = signature(function)
    assert old is not None
    _set_signature(function, [*old.inputs, type], list(old.results))
    if isinstance(attributes := function.attributes.get("arg_attrs"), ir.ArrayAttr):
        function.attributes["arg_attrs"] = ir.ArrayAttr.get([*attributes, ir.DictAttr.get({})])
    return function.regions[0].blocks[0].add_argument(type, function.location)


def remove_inputs(function: ir.Operation, positions: Collection[int]) -> None:
    """Removes inputs from the type and from the calls. The entry block is left to the caller."""
    old = signature(function)
    assert old is not None
    _set_signature(function, _without(list(old.inputs), positions), list(old.results))
    _remove_attributes(function, "arg_attrs", positions)
    for call in reversed(calls(function)):
        if len(call.operands) == len(old.inputs):
            _remove_attributes(call, "arg_attrs", positions)
            remove_from(call, operands=positions)


def remove_outputs(function: ir.Operation, positions: Collection[int]) -> None:
    """Removes results from the type alone."""
    old = signature(function)
    assert old is not None
    _set_signature(function, list(old.inputs), _without(list(old.results), positions))
    _remove_attributes(function, "res_attrs", positions)


def calls(function: ir.Operation) -> list[ir.Operation]:
    """Lists the ops that name `function` and look like calls."""
    *_, root = ancestors(function)
    name = symbol_name(function)
    return [op for op in nested_ops(root) if not len(op.regions) and name in set(referenced_symbols(op))]


def _set_signature(function: ir.Operation, inputs: list[ir.Type], results: list[ir.Type]) -> None:
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, results))


def _remove_attributes(op: ir.Operation, name: str, positions: Collection[int]) -> None:
    if isinstance(attributes := op.attributes.get(name), ir.ArrayAttr):
        op.attributes[name] = ir.ArrayAttr.get(_without(list(attributes), positions))


def _without(items: list[T], positions: Collection[int]) -> list[T]:
    return [item for index, item in enumerate(items) if index not in positions]
