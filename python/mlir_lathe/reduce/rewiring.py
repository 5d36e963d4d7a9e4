"""Finds or makes values to stand in for those that a step removes."""

import enum
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice, takewhile

from mlir import ir

from ..support.walking import Value, nested_ops
from . import functions
from .editing import ancestors, create_before, is_used, referenced_symbols, symbol_name

# How many ops at the start of a block are searched for a value. It keeps a step linear.
_SEARCH_WINDOW = 32


class Prefer(enum.Enum):
    """The first choice for a stand-in. Each falls back on those after it."""

    EXISTING_VALUES = "existing values"
    ARGUMENTS = "new arguments"
    CONSTANTS = "constants"


class Rewirer:
    """Rewires uses during one edit of one module."""

    def __init__(self, root: ir.Operation, prefer: Prefer = Prefer.EXISTING_VALUES) -> None:
        self._root = root
        self._prefer = prefer

    def rewire(
        self,
        values: Iterable[Value],
        before: ir.Operation,
        hints: Iterable[Value] = (),
    ) -> None:
        """Moves all uses of `values` to other values that are defined before the op `before`."""
        doomed = list(values)
        for value in doomed:
            if is_used(value):
                value.replace_all_uses_with(self.value(value.type, before, hints, avoid=doomed))

    def value(
        self,
        type: ir.Type,
        before: ir.Operation,
        hints: Iterable[Value] = (),
        avoid: Collection[Value] = (),
    ) -> Value:
        """Returns a value of `type` that the op `before` can use. `hints` are the first to be tried."""
        if self._prefer is Prefer.EXISTING_VALUES:
            for value in chain(hints, visible_values(before)):
                if value.type == type and value not in avoid:
                    return value
        if self._prefer is not Prefer.CONSTANTS:
            scope = next(filter(_is_scope, ancestors(before)))
            if functions.signature(scope) is not None and symbol_name(scope) not in self._called:
                return functions.add_argument(scope, type)
        return _constant(type, before)

    @cached_property
    def _called(self) -> set[str]:
        return {name for op in nested_ops(self._root) for name in referenced_symbols(op)}


def visible_values(op: ir.Operation) -> Iterator[Value]:
    """Yields some values that dominate `op`: arguments from the outside in, then results."""
    path = [op, *takewhile(lambda parent: not _is_scope(parent), ancestors(op))][::-1]
    for inner in path:
        block = inner.block
        entry = block.region.blocks[0]
        yield from entry.arguments
        if block != entry:
            yield from block.arguments
    for inner in path:
        for view in islice(inner.block.operations, _SEARCH_WINDOW):
            if view.operation == inner:
                break
            yield from view.operation.results


def _is_scope(op: ir.Operation) -> bool:
    """Guesses whether `op` is isolated from above. The verifier rejects a candidate if that is wrong."""
    return op.name == "builtin.module" or "sym_name" in op.attributes or "function_type" in op.attributes


def _constant(type: ir.Type, before: ir.Operation) -> Value:
    """Makes a one, which is harmless as a divisor or a step, or an opaque value if the type has none."""
    is_dense = isinstance(type, ir.VectorType | ir.RankedTensorType) and type.has_static_shape
    element = ir.ShapedType(type).element_type if is_dense else type
    one: ir.Attribute
    if isinstance(element, ir.IndexType) or (isinstance(element, ir.IntegerType) and element.is_signless):
        one = ir.IntegerAttr.get(element, 1)
    elif isinstance(element, ir.FloatType):
        one = ir.FloatAttr.get(element, 1.0)
    else:
        return create_before(before, "builtin.unrealized_conversion_cast", results=[type]).result
    if is_dense:
        one = ir.DenseElementsAttr.get_splat(type, one)
    return create_before(before, "arith.constant", results=[type], attributes={"value": one}).result
