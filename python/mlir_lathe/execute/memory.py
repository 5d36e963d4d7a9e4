"""Finds out what becomes of each buffer, and makes temporaries and copies cheap.

Bufferization allocates wherever a tensor was made, in the innermost loop too, and never frees.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from .. import _lathe
from ..analysis.calls import callee
from ..analysis.ops import effects
from ..support.walking import Value, has_body, ops_under, symbols_of, text_of
from .assertions import extent_of, index_constant
from .building import TEMPORARY, attributes_of, element_of, is_named, make, replace
from .callouts import CALLOUT
from .memrefs import is_contiguous

SCOPED = "lathe.scoped"
"""Names the location of an allocation in a loop, and of the op that is sure to free it in the same round."""
FREED = "lathe.freed"
"""The same outside of loops."""

_LARGEST_ON_STACK = 64 << 10
_STACK_FOR_FUNCTION = 512 << 10
_LONGEST_ROW = 256
_LOOPS = ("scf.for", "scf.forall", "scf.parallel", "scf.while")
_CHOICES = ("scf.if", "scf.index_switch", "scf.execute_region")
_VIEWS = (
    *(f"memref.{name}" for name in ("subview", "view", "transpose", "expand_shape", "collapse_shape")),
    *(
        f"memref.{name}"
        for name in ("cast", "reinterpret_cast", "assume_alignment", "extract_strided_metadata")
    ),
    *("arith.select", "vector.type_cast"),
)


@dataclass
class Uses:
    """What is done with a buffer, and with whatever may be a view of it."""

    ops: list[ir.Operation] = field(default_factory=list)
    is_written: bool = False
    escapes: bool = False
    """Whether it may outlive the block that defines it."""
    alignment: int = 1
    """What the code assumes."""

    @classmethod
    def of(cls, buffer: Any) -> Uses:
        uses, views = cls(), [buffer]
        seen = {buffer}
        home = buffer.owner if isinstance(buffer.owner, ir.Block) else buffer.owner.operation.block
        for view in views:
            for use in view.uses:
                op = use.owner.operation
                uses.ops.append(op)
                for alias in uses._note(op, use.operand_number, view, home):
                    if alias not in seen and isinstance(alias.type, ir.MemRefType | ir.UnrankedMemRefType):
                        seen.add(alias)
                        views.append(alias)
        return uses

    def _note(self, op: Any, position: int, view: Value, home: ir.Block) -> list[Any]:
        """Returns the values that the use makes views of the buffer."""
        name = op.name
        if name in _VIEWS:
            if name == "memref.assume_alignment":
                self.alignment = max(self.alignment, op.attributes["alignment"].value)
            return list(op.results)
        if name == "scf.for":
            return [op.results[position - 3], op.regions[0].blocks[0].arguments[position - 2]]
        if name == "scf.yield" and op.parent.name in ("scf.for", *_CHOICES):
            self.escapes |= op.block.region == home.region
            carried = [op.block.arguments[position + 1]] if op.parent.name == "scf.for" else []
            return [op.parent.results[position], *carried]
        if name == "func.return":
            self.escapes = True
        elif name == "func.call" and text_of(op, "callee").startswith(CALLOUT):
            self.is_written = True
            if text_of(op, "callee").startswith(f"{CALLOUT}operand"):
                self.ops.append(_evaluation_after(op))
        elif name.startswith("linalg.") and len(op.regions):
            # Its body sees only the elements, whatever else it does.
            self.is_written |= position in _lathe.destination_numbers(op)
        elif name not in ("memref.dim", "memref.rank"):
            kinds = {effect.kind for effect in effects(op) or () if effect.value == view}
            is_stored = name == "memref.store" and position == 0
            gives_buffer = any(isinstance(result.type, ir.MemRefType) for result in op.results)
            if kinds and name.startswith(("vector.", "memref.")) and not is_stored and not gives_buffer:
                self.is_written |= bool(kinds - {"read"})
            else:
                self.is_written = self.escapes = True
        return []


def _evaluation_after(op: Any) -> ir.Operation:
    """One call hands each operand to Python, and only a later one reads them."""
    while op.name != "func.call" or text_of(op, "callee") != f"{CALLOUT}op":
        op = ir.InsertionPoint.after(op).ref_operation
    found: ir.Operation = op.operation
    return found


def manage_memory(module: ir.Operation, only_temporaries: bool = False, may_hoist: bool = True) -> None:
    """Takes a module without tensors. It changes no result of code whose behaviour is defined.

    Args:
        only_temporaries: Leave what the program itself allocates as it is.
        may_hoist: Let the rounds of a loop share a slot on the stack.
    """
    for _, function in symbols_of(module):
        if function.name != "func.func" or not has_body(function):
            continue
        ops = ops_under(function)
        # A function that calls others may be on the stack many times.
        calls = any(op.name == "func.call" and _has_callee_with_body(op) for op in ops)
        frame = _Frame(function, _STACK_FOR_FUNCTION if may_hoist and not calls else 0)
        for name, op in [(op.name, op) for op in ops]:
            if only_temporaries and not is_named(op, TEMPORARY):
                continue
            if name == "memref.alloc":
                _place(op, frame)
            elif name == "memref.alloca" and may_hoist and _is_for_one_round(op):
                frame.hoist(op)
        for op in ops_under(function):
            if op.name == "memref.copy":
                _expand_copy(op)


def _has_callee_with_body(call: ir.Operation) -> bool:
    return (function := callee(call)) is not None and has_body(function.operation)


class _Frame:
    def __init__(self, function: ir.Operation, room: int) -> None:
        self._entry, self.room = function.regions[0].blocks[0], room

    def hoist(self, allocation: ir.Operation) -> None:
        with ir.InsertionPoint.at_block_begin(self._entry), allocation.location:
            slot = make("memref.alloca", allocation.results[0].type, **attributes_of(allocation))
        replace(allocation, slot)


def _is_in_loop(op: ir.Operation) -> bool:
    parent = op.parent
    while parent is not None and parent.name not in _LOOPS:
        parent = parent.parent
    return parent is not None


def _is_for_one_round(allocation: ir.Operation) -> bool:
    """MLIR's loops release a slot on the stack after each round, but their lowering does not."""
    slot = allocation.results[0]
    return _is_in_loop(allocation) and _bytes(slot.type) is not None and not Uses.of(slot).escapes


def _bytes(type: Any) -> int | None:
    """At least the size of a memref, or None if that is not known."""
    if not type.has_static_shape or not is_contiguous(type):
        return None
    element = type.element_type
    lanes = math.prod(element.shape) if isinstance(element, ir.VectorType) else 1
    return math.prod([*type.shape, lanes, -(-getattr(element_of(element), "width", 128) // 8)])


def _place(allocation: ir.Operation, frame: _Frame) -> None:
    """Moves a small temporary of a loop to the stack, and frees another after its last use."""
    buffer, block = allocation.results[0], allocation.block
    uses = Uses.of(buffer)
    anchors = [_ancestor_in(block, op) for op in uses.ops]
    frees = [op for op in uses.ops if op.name == "memref.dealloc"]
    if uses.escapes or None in anchors or any(op.operands[0] != buffer or op.block != block for op in frees):
        return
    size, is_in_loop = _bytes(buffer.type), _is_in_loop(allocation)
    if is_in_loop and size is not None and size <= min(_LARGEST_ON_STACK, frame.room):
        frame.room -= size
        for op in frees:
            op.erase()
        frame.hoist(allocation)
        return
    if not frees:
        last = allocation
        for anchor in anchors:
            last = anchor if last.is_before_in_block(anchor) else last
        point = ir.InsertionPoint.after(last)
        frees = [
            ir.Operation.create("memref.dealloc", [], [buffer], loc=allocation.location, ip=point).operation
        ]
    for op in allocation, *frees:
        op.location = ir.Location.name(SCOPED if is_in_loop else FREED, op.location)


def _ancestor_in(block: ir.Block, op: Any) -> Any:
    while op.name != "func.func" and op.block != block:
        op = op.parent
    return None if op.name == "func.func" else op


def _expand_copy(op: Any) -> None:
    """MLIR leaves a copy between strided buffers to its runner's library, which here is Python."""
    source, target = op.operands
    types = source.type, target.type
    if not all(isinstance(type, ir.MemRefType) for type in types) or all(map(is_contiguous, types)):
        return
    row = _row_type(*types)
    indices: list[Value] = []
    with op.location:
        point = ir.InsertionPoint(op)
        for axis in range(source.type.rank - (row is not None)):
            with point:
                bounds = [index_constant(0), extent_of(source, axis), index_constant(1)]
                body = (
                    ir.Operation.create("scf.for", [], bounds, regions=1)
                    .regions[0]
                    .blocks.append(bounds[0].type)
                )
            indices.append(body.arguments[0])
            point = ir.InsertionPoint(ir.Operation.create("scf.yield", ip=ir.InsertionPoint(body)))
        with point:
            dialect, rest = ("memref", []) if row is None else ("vector", [index_constant(0)])
            part = make(f"{dialect}.load", row or source.type.element_type, source, *indices, *rest)
            make(f"{dialect}.store", None, part, target, *indices, *rest)
    op.erase()


def _row_type(*types: Any) -> ir.Type | None:
    """A vector that moves a whole row of these memrefs, if their rows are short and have no gaps."""
    first = types[0]
    if not first.rank or not 0 < first.shape[-1] <= _LONGEST_ROW:
        return None
    if not isinstance(first.element_type, ir.IntegerType | ir.FloatType) or any(
        not is_contiguous(type) and getattr(type.layout, "strides", [0])[-1] != 1 for type in types
    ):
        return None
    return ir.VectorType.get(first.shape[-1:], first.element_type)
