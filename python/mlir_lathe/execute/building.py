"""Builds ops by name, at the current insertion point. Upstream's builders are slow to import."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlir import ir

from .. import _lathe
from ..support.walking import Value

TEMPORARY = "lathe.temporary"
"""Names the location of an allocation that the lowering has added, and that the program knows nothing of."""

_PREDICATES = {
    "arith.cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "arith.cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}


def make(name: str, type: ir.Type | None, *operands: Value, **attributes: ir.Attribute) -> Any:
    """Returns the result of a new op, or None if `type` is."""
    op = ir.Operation.create(name, [] if type is None else [type], list(operands), attributes)
    return None if type is None else op.results[0]


def element_of(type: ir.Type) -> Any:
    return type.element_type if isinstance(type, ir.ShapedType) else type


def shaped_like(type: ir.Type, element: ir.Type) -> ir.Type:
    """`element`, or a vector of it if `type` is one."""
    if not isinstance(type, ir.VectorType):
        return element
    return ir.VectorType.get(type.shape, element, scalable=type.scalable_dims)


def constant(type: ir.Type, number: float, name: str = "arith.constant") -> Any:
    """A scalar, or a vector full of it. Integers may have any width."""
    element = element_of(type)
    if isinstance(element, ir.FloatType):
        value: ir.Attribute = ir.FloatAttr.get(element, number)
    else:
        value = ir.Attribute.parse(f"{number} : {element}")
    if isinstance(type, ir.VectorType):
        value = ir.DenseElementsAttr.get_splat(type, value)
    return make(name, type, value=value)


def compute(name: str, first: Value, *others: Value | float) -> Any:
    """An op whose result has the type of its first operand, as do the Python numbers among the others."""
    return make(name, first.type, first, *(_value(each, first.type) for each in others))


def compare(predicate: str, left: Value, right: Value | float) -> Any:
    name = "arith.cmpf" if isinstance(element_of(left.type), ir.FloatType) else "arith.cmpi"
    code = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), _PREDICATES[name].split().index(predicate))
    bits = shaped_like(left.type, ir.IntegerType.get_signless(1))
    return make(name, bits, left, _value(right, left.type), predicate=code)


def select(condition: Value, then: Value, otherwise: Value) -> Any:
    return make("arith.select", then.type, condition, then, otherwise)


def convert(name: str, value: Value, element: ir.Type) -> Any:
    """A cast that keeps the shape."""
    return make(name, shaped_like(value.type, element), value)


def part_of(type: Any, dimensions: Sequence[int | None]) -> ir.Type:
    """A vector with those dimensions of `type`, and a size of 1 for each None."""
    shape = [1 if at is None else type.shape[at] for at in dimensions]
    scalable = [at is not None and type.scalable_dims[at] for at in dimensions]
    return ir.VectorType.get(shape, type.element_type, scalable=scalable)


def transposed(vector: Any, order: list[int]) -> Any:
    permutation = ir.DenseI64ArrayAttr.get(order)
    return make("vector.transpose", part_of(vector.type, order), vector, permutation=permutation)


def replace(op: ir.Operation, *values: Value) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def is_named(op: ir.Operation, name: str) -> bool:
    """Whether the op's location has been given that name. The ops that it is lowered to inherit it."""
    location: Any = op.location
    while location.is_a_name():
        if location.name_str == name:
            return True
        location = location.child_loc
    return False


def attributes_of(op: ir.Operation) -> dict[str, ir.Attribute]:
    return {name: op.attributes[name] for name in op.attributes}


def all_attributes(op: ir.Operation) -> ir.Attribute:
    """One attribute with the op's properties and its other attributes.

    The properties stay in one piece, as the bindings refuse to give Python a complex constant.
    """
    properties = _lathe.properties_of(op)
    inherent = properties if isinstance(properties, ir.DictAttr) else ()
    others = ir.DictAttr.get(
        {name: op.attributes[name] for name in op.attributes if name not in inherent}, op.context
    )
    return ir.ArrayAttr.get([others] if properties is None else [others, properties], op.context)


def _value(given: Value | float, type: ir.Type) -> Any:
    return constant(type, given) if isinstance(given, int | float) else given
