"""Reads a function from the IR. Nothing is read from print, which flags can shorten or respell."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Hashable, Mapping
from typing import Any

from mlir import ir

from .. import _lathe
from ..analysis import is_pure
from ..execute.building import all_attributes
from ..support.walking import reachable_from
from .meanings import MEANINGS
from .program import Block, Node, OutOfReach, Program, Register, Sort

MAX_LANES = 64
"""A constant with more elements, unless they are all equal, is opaque."""

_CONSTANTS = ("arith.constant", "index.constant", "index.bool.constant")
_TERMINATORS = ("func.return", "scf.yield", "cf.br", "cf.cond_br")
_CONTROL = (*_TERMINATORS, "scf.if", "ub.poison")
_NOT_FUNCTIONS = ("llvm.freeze", "llvm.mlir.undef", "tensor.empty")
"""Pure, and yet two of them with equal operands may differ."""


def read_elements(attribute: ir.Attribute, sort: Sort) -> list[int] | None:
    """The bits of a constant, from MLIR's storage: the bindings lose wide integers and NaN payloads."""
    if sort.is_opaque:
        return None
    if isinstance(attribute, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
        with ir.Location.unknown(attribute.context):
            attribute = ir.DenseElementsAttr.get_splat(ir.RankedTensorType.get([], attribute.type), attribute)
    if not isinstance(attribute, ir.DenseElementsAttr):
        return None
    count = 1 if attribute.is_splat else math.prod(size or 0 for size in sort.shape or ())
    if not 0 < count <= MAX_LANES:
        return None
    data = _lathe.storage_of(attribute)[0].tobytes()
    # Bits are packed, and every other element takes whole bytes.
    stride = 1 if sort.width == 1 else 8 * len(data) // count
    whole = int.from_bytes(data, "little")
    return [whole >> index * stride & (1 << sort.width) - 1 for index in range(count)]


def symbol_name(op: ir.OpView | ir.Operation) -> str:
    return str(ir.StringAttr(op.attributes["sym_name"]).value)


def _in_order(entry: ir.Block) -> list[ir.Block]:
    """The blocks that can be reached, each after its predecessors."""
    order: graphlib.TopologicalSorter[ir.Block] = graphlib.TopologicalSorter({entry: ()})
    for block in reachable_from(entry):
        for successor in block.successors:
            order.add(successor, block)
    try:
        return list(order.static_order())
    except graphlib.CycleError:
        raise OutOfReach("its branches form a loop") from None


class Reader:
    """Reads functions, and those that they call.

    A call of a function that is named in `stand_ins` is read as the node given there, on the call's values.
    """

    def __init__(self, stand_ins: Mapping[str, Node] | None = None) -> None:
        self._stand_ins = stand_ins or {}
        self._programs: dict[ir.Operation, Program | None] = {}
        self._registers: dict[ir.Value[Any], Register] = {}
        self._varied: set[tuple[int | None, ...] | None] = set()
        self._index_width = 64

    def read(self, function: ir.Operation) -> Program:
        name = f"@{symbol_name(function)}"
        if function not in self._programs:
            if function.name != "func.func":
                raise OutOfReach(f"{name} is a '{function.name}', which has no meaning here")
            if not len(function.regions[0].blocks):
                raise OutOfReach(f"{name} has no body")
            self._programs[function] = None
            self._index_width = _lathe.index_width(function)
            blocks = self._region(function.regions[0], ir.AsmState(function, use_local_scope=True))
            type = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
            shaped = any(register.sort.shape is not None for register in self._registers.values())
            self._programs[function] = Program(
                name,
                blocks,
                [Sort.of(each, self._index_width) for each in type.results],
                self._varied,
                shaped,
            )
        program = self._programs[function]
        if program is None:
            raise OutOfReach(f"{name} calls itself")
        return program

    def _define(self, value: ir.Value[Any], names: ir.AsmState) -> Register:
        register = self._registers[value] = Register(
            value.get_name(names), Sort.of(value.type, self._index_width)
        )
        return register

    def _region(self, region: ir.Region, names: ir.AsmState) -> list[Block]:
        blocks = _in_order(region.blocks[0]) if len(region.blocks) else []
        order = {block: place for place, block in enumerate(blocks)}
        for block in order:
            if (last := block.operations[len(block.operations) - 1].operation.name) not in _TERMINATORS:
                raise OutOfReach(f"'{last}' has no meaning here")
        return [
            Block(
                [self._define(argument, names) for argument in block.arguments],
                [self._node(op.operation, order, names) for op in block.operations],
            )
            for block in order
        ]

    def _node(self, op: ir.Operation, order: dict[ir.Block, int], names: ir.AsmState) -> Node:
        operands = [self._registers[operand] for operand in op.operands]
        node = Node(op.name, operands, [self._define(result, names) for result in op.results])
        if op.name in _CONTROL:
            node.regions = [self._region(region, names) for region in op.regions]
            node.successors = [order[block] for block in op.successors]
        elif op.name == "func.call":
            self._call(op, node)
        elif op.name in _CONSTANTS:
            sort = node.results[0].sort
            node.elements = None if sort.is_opaque else read_elements(op.attributes["value"], sort)
            if node.elements is None:
                node.opaque = identity(op)
            elif len(node.elements) > 1:
                self._varied.add(node.results[0].sort.shape)
        elif has_meaning(node):
            for setting in MEANINGS[op.name].settings:
                given = setting.attribute in op.attributes
                node.settings[setting] = setting.read(op.attributes[setting.attribute] if given else None)
        else:
            node.opaque = identity(op)
        return node

    def _call(self, op: ir.Operation, node: Node) -> None:
        name = ir.FlatSymbolRefAttr(op.attributes["callee"]).value
        if stand_in := self._stand_ins.get(name):
            node.name, node.settings, node.symbol = stand_in.name, stand_in.settings, stand_in.symbol
            if node.symbol and node.symbol.isidentifier():
                node.results[0].name = f"%{node.symbol}"
            if not node.symbol and not has_meaning(node):
                types = ", ".join(dict.fromkeys(r.sort.text for r in (*node.operands, *node.results)))
                raise OutOfReach(f"'{node.name}' has no meaning for {types}")
            return
        table = op.parent
        while table is not None and table.name != "func.func":
            table = table.parent
        if table is None or table.parent is None:
            raise OutOfReach(f"it calls @{name}, and is in no module")
        node.callee = self.read(ir.SymbolTable(table.parent)[name].operation)


def has_meaning(node: Node) -> bool:
    """Whether the table knows the op, and at these types."""
    sorts = [register.sort for register in (*node.operands, *node.results)]
    if node.name == "arith.select":
        return not sorts[0].is_opaque and (sorts[0].shape is None or not sorts[1].is_opaque)
    return node.name in MEANINGS and all(
        not sort.is_opaque and sort.shape == sorts[0].shape for sort in sorts
    )


def identity(op: ir.Operation) -> Hashable:
    """The name, properties, attributes and types of an op that is a function of its operands.

    They can be compared only within one context.
    """
    attributes = all_attributes(op)
    if (
        op.regions
        or op.successors
        or not is_pure(op)
        or op.name in _NOT_FUNCTIONS
        or _lathe.symbols_in(attributes)
    ):
        raise OutOfReach(f"'{op.name}' has no meaning here, and is not just a function of its operands")
    types = (tuple(value.type for value in values) for values in (op.operands, op.results))
    return op.name, attributes, *types
