"""Which ops differ between two states of a module."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

from mlir import ir

from ..support.walking import ops_under

# Comparing orders takes quadratic time at worst.
_MOST_REORDERED = 5_000


def _looks(ops: Sequence[ir.Operation]) -> list[Hashable]:
    """What each op, its parent and its operands are like. Unlike its text, that has no numbers of values."""
    own: dict[object, Hashable] = {}
    for op in ops:
        attributes = op.attributes
        blocks = [block for region in op.regions for block in region]
        own[op] = hash(
            (
                op.name,
                str(op.location),
                *((attributes[index].name, attributes[index].attr) for index in range(len(attributes))),
                *(result.type for result in op.results),
                *(tuple(argument.type for argument in block.arguments) for block in blocks),
            )
        )
        values = [*op.results, *(argument for block in blocks for argument in block.arguments)]
        # A change to an op's attributes is no change to its users.
        own.update({value: (op.name, str(op.location), index) for index, value in enumerate(values)})
    return [(own[op], op.parent and str(op.parent.location), *map(own.get, op.operands)) for op in ops]


def differing_ops(before: ir.Module, after: ir.Module) -> tuple[list[ir.Operation], list[ir.Operation]]:
    """The ops that only `before` has, and those that only `after` has."""
    old, new = ops_under(before.operation), ops_under(after.operation)
    old_looks, new_looks = _looks(old), _looks(new)
    # Of several ops that look the same, it is the one at the change that differs.
    start = next((i for i, (a, b) in enumerate(zip(old_looks, new_looks, strict=False)) if a != b), 0)

    def lacking(ops: list[ir.Operation], own: list[Hashable], other: list[Hashable]) -> list[ir.Operation]:
        surplus = Counter(own[start:]) - Counter(other[start:])
        found = []
        for op, look in zip(ops[start:], own[start:], strict=True):
            if surplus[look] > 0:
                surplus[look] -= 1
                found.append(op)
        return found

    return lacking(old, old_looks, new_looks), lacking(new, new_looks, old_looks)


def moved_ops(before: ir.Module, after: ir.Module) -> list[ir.Operation]:
    """The fewest ops of `before` whose moving within their blocks explains the order in `after`."""
    old, new = ops_under(before.operation), ops_under(after.operation)
    if len(old) > _MOST_REORDERED:
        return []
    old_looks, new_looks = _looks(old), _looks(new)
    blocks = SequenceMatcher(None, old_looks, new_looks, autojunk=False).get_matching_blocks()
    stayed = {index for start, _, size in blocks for index in range(start, start + size)}
    remaining = set(new_looks)
    return [op for index, op in enumerate(old) if index not in stayed and old_looks[index] in remaining]
