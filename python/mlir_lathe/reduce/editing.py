"""Queries and edits that `mlir.ir` lacks.

They deal in `ir.Operation`, because a view may give `name` or `operands` another meaning. A handle
outlives the op that it points to, so callers edit from the last op to the first, and inside out.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, pairwise

from mlir import ir

from .. import _lathe
from ..support.walking import Value

OPERAND_SEGMENTS = "operandSegmentSizes"
RESULT_SEGMENTS = "resultSegmentSizes"


def ops_in(block: ir.Block) -> list[ir.Operation]:
    return [view.operation for view in block.operations]


def blocks_of(op: ir.Operation) -> list[ir.Block]:
    return [block for region in op.regions for block in region.blocks]


def ancestors(op: ir.Operation) -> Iterator[ir.Operation]:
    while (parent := op.parent) is not None:
        yield (op := parent)


def first_op(block: ir.Block) -> ir.Operation:
    return block.operations[0].operation


def is_used(value: Value) -> bool:
    return any(True for _ in value.uses)


def terminator(block: ir.Block) -> ir.Operation | None:
    """Returns the op that ends `block`, if it is a terminator or is unregistered and so may be one."""
    ops = block.operations
    if not len(ops):
        return None
    last = ops[-1].operation
    if not last.context.is_registered_operation(last.name):
        return None if block.owner.operation.name == "builtin.module" else last
    return last if _lathe.has_trait(last, "Terminator") else None


def exits(region: ir.Region) -> list[ir.Operation]:
    """Lists the terminators that leave `region`."""
    ends = map(terminator, region.blocks)
    return [end for end in ends if end is not None and not len(end.successors)]


def create_before(
    anchor: ir.Operation,
    name: str,
    *,
    results: Sequence[ir.Type] = (),
    operands: Sequence[Value] = (),
    attributes: dict[str, ir.Attribute] | None = None,
    successors: Sequence[ir.Block] = (),
    regions: int = 0,
) -> ir.Operation:
    point = ir.InsertionPoint(anchor)
    return ir.Operation.create(
        name, results, operands, attributes, successors, regions, anchor.location, point
    ).operation


def segments(op: ir.Operation, name: str) -> list[range]:
    """Returns the positions in each group of operands or results, if the op records them."""
    sizes = op.attributes.get(name)
    if not isinstance(sizes, ir.DenseI32ArrayAttr):
        return []
    return [range(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def remove_from(op: ir.Operation, *, operands: Collection[int] = (), results: Collection[int] = ()) -> None:
    """Replaces `op` by one without the operands and the unused results at the given positions."""
    attributes = dict(op.attributes.items())
    for name, removed in (OPERAND_SEGMENTS, operands), (RESULT_SEGMENTS, results):
        if groups := segments(op, name):
            sizes = [sum(index not in removed for index in group) for group in groups]
            attributes[name] = ir.DenseI32ArrayAttr.get(sizes)
    kept = [result for index, result in enumerate(op.results) if index not in results]
    new = create_before(
        op,
        op.name,
        results=[result.type for result in kept],
        operands=[operand for index, operand in enumerate(op.operands) if index not in operands],
        attributes=attributes,
        successors=list(op.successors),
        regions=len(op.regions),
    )
    for source, target in zip(op.regions, new.regions, strict=True):
        for block in list(source.blocks):
            block.append_to(target)
    for old, result in zip(kept, new.results, strict=True):
        old.replace_all_uses_with(result)
    op.erase()


def symbol_name(op: ir.Operation) -> str | None:
    name = op.attributes.get("sym_name")
    return str(name) if isinstance(name, ir.StringAttr) else None


def referenced_symbols(op: ir.Operation) -> Iterator[str]:
    """Yields the names that the op's attributes refer to, spelled as `symbol_name` spells them."""
    pending = op.attributes.values()
    while pending:
        attribute = pending.pop()
        if isinstance(attribute, ir.FlatSymbolRefAttr | ir.SymbolRefAttr):
            yield from (str(ir.StringAttr.get(name)) for name in ir.SymbolRefAttr(attribute).value)
        elif isinstance(attribute, ir.ArrayAttr):
            pending += attribute
        elif isinstance(attribute, ir.DictAttr):
            pending += (attribute[index].attr for index in range(len(attribute)))
