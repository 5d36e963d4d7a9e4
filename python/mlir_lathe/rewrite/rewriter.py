"""The rewriter that a pattern is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value

_T = TypeVar("_T")


def _expect(thing: object, kind: type[_T]) -> _T:
    if not isinstance(thing, kind):
        raise UsageError(f"expected an ir.{kind.__name__}, got {type(thing).__name__}")
    return thing


def _operation(op: AnyOp) -> ir.Operation:
    _lathe.context_of(op)  # Raises for anything but a live op.
    return op.operation


def _block_position(where: ir.Block | ir.Region) -> tuple[ir.Region, ir.Block | None]:
    """The place before a block, or at the end of a region."""
    return (where, None) if isinstance(where, ir.Region) else (_expect(where, ir.Block).region, where)


class Rewriter(_lathe.RewriterBase):
    """Changes the IR and tells the driver. It is valid until its pattern returns.

    A call that would corrupt the IR raises `UsageError` and changes nothing. Upstream's builders insert
    through it. The methods that patterns call most are in the base class.
    """

    __slots__ = ()

    def insert_before(self, op: AnyOp) -> ir.InsertionPoint:
        """For `with`: new ops go before `op`."""
        self._check()
        return ir.InsertionPoint(_operation(op))

    def insert_after(self, op: AnyOp) -> ir.InsertionPoint:
        """For `with`: new ops go after `op`, in the order in which they are made."""
        self._check()
        return ir.InsertionPoint.after(_operation(op))

    def insert_at_start(self, block: ir.Block) -> ir.InsertionPoint:
        """For `with`: new ops go before all that is now in `block`."""
        self._check()
        return ir.InsertionPoint.at_block_begin(_expect(block, ir.Block))

    def insert_at_end(self, block: ir.Block) -> ir.InsertionPoint:
        """For `with`: new ops go at the end of `block`. It must have no terminator yet."""
        self._check()
        return ir.InsertionPoint(_expect(block, ir.Block))

    @contextmanager
    def modify_in_place(self, op: AnyOp) -> Iterator[None]:
        """For `with`: announces changes to the operands, attributes, types or block arguments of `op`."""
        self._start_modification(op)
        try:
            yield
        finally:
            self._finish_modification(op)

    def replace_all_uses_with(self, old: Value, new: Value) -> None:
        self._replace_uses(old, new, None)

    def replace_all_op_uses_with(self, op: AnyOp, values: AnyOp | Sequence[Value]) -> None:
        """Like `replace_op`, but leaves `op` where it is."""
        results = list(_operation(op).results)
        new = list(values.results if isinstance(values, ir.OpView | ir.Operation) else values)
        if len(new) != len(results):
            raise UsageError(f"'{op.operation.name}' has {len(results)} results, but got {len(new)} values")
        for result, value in zip(results, new, strict=True):
            self.replace_all_uses_with(result, value)

    def replace_uses_with_if(
        self, old: Value, new: Value, predicate: Callable[[ir.OpOperand], object]
    ) -> None:
        self._replace_uses(old, new, [use for use in _expect(old, ir.Value).uses if predicate(use)])

    def replace_all_uses_except(self, old: Value, new: Value, users: AnyOp | Iterable[AnyOp]) -> None:
        spared = {_operation(user) for user in (users if isinstance(users, Iterable) else [users])}
        self.replace_uses_with_if(old, new, lambda use: use.owner.operation not in spared)

    def move_op_before(self, op: AnyOp, other: AnyOp) -> None:
        self._move_op(op, _operation(other).block, other)

    def move_op_after(self, op: AnyOp, other: AnyOp) -> None:
        point = self.insert_after(other)
        self._move_op(op, point.block, point.ref_operation)

    def move_op_to_end(self, op: AnyOp, block: ir.Block) -> None:
        self._move_op(op, block, None)

    def create_block(self, where: ir.Block | ir.Region, arg_types: Sequence[ir.Type] = ()) -> ir.Block:
        """Makes a block before the block `where`, or at the end of the region. The insertion point stays."""
        self._check()
        region, before = _block_position(where)
        types = [_expect(type, ir.Type) for type in arg_types]
        return region.blocks.append(*types) if before is None else before.create_before(*types)

    def split_block(self, block: ir.Block, before: AnyOp | None) -> ir.Block:
        """Moves `before` and all after it to a new block after `block`, and returns that."""
        return self._split_block(block, before)

    def merge_blocks(self, source: ir.Block, destination: ir.Block, arguments: Sequence[Value] = ()) -> None:
        """Appends the ops of `source`, given `arguments`, to `destination`, and erases `source`."""
        self._inline_block(source, destination, None, arguments)

    def inline_block_before(self, source: ir.Block, op: AnyOp, arguments: Sequence[Value] = ()) -> None:
        """Like `merge_blocks`, but the ops go before `op`."""
        self._inline_block(source, _operation(op).block, op, arguments)

    def move_block_before(self, block: ir.Block, where: ir.Block | ir.Region) -> None:
        """Moves `block` before the block `where`, or to the end of the region."""
        self._move_block(block, *_block_position(where))

    def inline_region_before(self, region: ir.Region, where: ir.Block | ir.Region) -> None:
        """Moves the blocks of `region` before the block `where`, or to the end of the region."""
        self._inline_region(region, *_block_position(where))

    def clone_region_before(
        self, region: ir.Region, where: ir.Block | ir.Region, mapping: dict[Value, Value] | None = None
    ) -> None:
        """Like `inline_region_before`, with copies. `mapping` is as for `clone`."""
        self._clone_region(region, *_block_position(where), mapping)
