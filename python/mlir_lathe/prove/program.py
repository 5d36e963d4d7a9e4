"""Reads a function into plain data, which holds no handle to the IR."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from ..analysis import is_pure
from .floats import FORMATS, Format
from .meanings import MEANINGS
from .settings import Setting

INDEX_WIDTH = 64
MAX_LANES = 64
"""A constant with more elements, unless they are all equal, is opaque."""

_CONSTANTS = ("arith.constant", "index.constant", "index.bool.constant")
_TERMINATORS = ("func.return", "scf.yield", "cf.br", "cf.cond_br")
_CONTROL = (*_TERMINATORS, "scf.if", "ub.poison")
_NOT_FUNCTIONS = ("llvm.freeze", "llvm.mlir.undef", "tensor.empty")
"""Pure, and yet two of them with equal operands may differ."""


class OutOfReach(Exception):
    """There is something that has no meaning here. The text names it."""


@dataclass(frozen=True)
class Sort:
    """A type, as the solver sees it."""

    text: str
    element: str
    shape: tuple[int | None, ...] | None
    """None for a scalar, and None for a size that is dynamic."""
    width: int
    """Of an element. One of an opaque type is a token of 64 bits."""
    format: Format | None = None
    is_opaque: bool = False

    @staticmethod
    def of(type: ir.Type) -> Sort:
        element, shape = type, None
        if isinstance(type, ir.VectorType | ir.RankedTensorType):
            element, shape = type.element_type, tuple(size if size >= 0 else None for size in type.shape)
        name = str(element)
        if format := FORMATS.get(name):
            return Sort(str(type), name, shape, format.width, format)
        if isinstance(element, ir.IndexType):
            return Sort(str(type), name, shape, INDEX_WIDTH)
        if isinstance(element, ir.IntegerType) and element.width:
            return Sort(str(type), name, shape, element.width)
        return Sort(str(type), str(type), None, 64, is_opaque=True)


@dataclass(eq=False)
class Register:
    """An SSA value."""

    name: str
    sort: Sort


@dataclass(eq=False)
class Node:
    """An op."""

    name: str
    operands: list[Register]
    results: list[Register]
    settings: dict[Setting, int | str] = field(default_factory=dict)
    """A string names one that a rule leaves open."""
    elements: list[int] | None = None
    """The bits of a constant's elements. One stands for all."""
    symbol: str | None = None
    """For a constant that a rule leaves open or computes: its name."""
    opaque: str | None = None
    """For an op without a meaning: all that tells it from other ops."""
    regions: list[list[Block]] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)
    callee: Program | None = None


@dataclass(eq=False)
class Block:
    arguments: list[Register]
    nodes: list[Node]


@dataclass(eq=False)
class Program:
    name: str
    blocks: list[Block]
    """Each comes after all that branch to it."""
    results: list[Sort]
    varied: set[tuple[int | None, ...] | None]
    """The shapes of its constants whose elements differ."""
    has_shapes: bool

    @property
    def arguments(self) -> list[Register]:
        return self.blocks[0].arguments


def read_elements(attribute: ir.Attribute, sort: Sort) -> list[int] | None:
    """The bits of a constant. They come from its text: the bindings lose wide integers and NaN payloads."""
    count = math.prod(size or 0 for size in sort.shape or ())
    if isinstance(attribute, ir.DenseElementsAttr):
        if not attribute.is_splat and not 0 < count <= MAX_LANES:
            return None
    elif not isinstance(attribute, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
        return None
    if sort.is_opaque:
        return None

    def read(word: str) -> int:
        if sort.format and not word.startswith("0x"):
            number = ir.FloatAttr(ir.Attribute.parse(f"{word} : {sort.element}", attribute.context))
            return sort.format.encode(number.value)
        return int({"true": "1", "false": "0"}.get(word, word), 0)

    text = str(attribute).partition(" : ")[0].removeprefix("dense")
    return [read(word) for word in re.findall(r"[-+.\w]+", text)]


def symbol_name(op: ir.OpView | ir.Operation) -> str:
    return str(ir.StringAttr(op.attributes["sym_name"]).value)


def _in_order(entry: ir.Block) -> list[ir.Block]:
    """The blocks that can be reached, each after its predecessors."""
    done: list[ir.Block] = []

    def visit(block: ir.Block, path: list[ir.Block]) -> None:
        if block in path:
            raise OutOfReach("its branches form a loop")
        if block not in done:
            for successor in block.operations[len(block.operations) - 1].successors:
                visit(successor, [*path, block])
            done.append(block)

    visit(entry, [])
    return done[::-1]


class Reader:
    """Reads functions, and those that they call.

    A call of a function that is named in `stand_ins` is read as the node given there, on the call's values.
    """

    def __init__(self, stand_ins: Mapping[str, Node] | None = None) -> None:
        self._stand_ins = stand_ins or {}
        self._programs: dict[ir.Operation, Program | None] = {}
        self._registers: dict[ir.Value[Any], Register] = {}
        self._varied: set[tuple[int | None, ...] | None] = set()

    def read(self, function: ir.Operation) -> Program:
        name = f"@{symbol_name(function)}"
        if function not in self._programs:
            if function.name != "func.func":
                raise OutOfReach(f"{name} is a '{function.name}', which has no meaning here")
            if not len(function.regions[0].blocks):
                raise OutOfReach(f"{name} has no body")
            self._programs[function] = None
            blocks = self._region(function.regions[0], ir.AsmState(function, use_local_scope=True))
            type = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
            shaped = any(register.sort.shape is not None for register in self._registers.values())
            self._programs[function] = Program(
                name, blocks, [*map(Sort.of, type.results)], self._varied, shaped
            )
        program = self._programs[function]
        if program is None:
            raise OutOfReach(f"{name} calls itself")
        return program

    def _define(self, value: ir.Value[Any], names: ir.AsmState) -> Register:
        register = self._registers[value] = Register(value.get_name(names), Sort.of(value.type))
        return register

    def _region(self, region: ir.Region, names: ir.AsmState) -> list[Block]:
        order = _in_order(region.blocks[0]) if len(region.blocks) else []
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

    def _node(self, op: ir.Operation, order: list[ir.Block], names: ir.AsmState) -> Node:
        operands = [self._registers[operand] for operand in op.operands]
        node = Node(op.name, operands, [self._define(result, names) for result in op.results])
        if op.name in _CONTROL:
            node.regions = [self._region(region, names) for region in op.regions]
            node.successors = [order.index(block) for block in op.successors]
        elif op.name == "func.call":
            self._call(op, node)
        elif op.name in _CONSTANTS:
            node.elements = read_elements(op.attributes["value"], node.results[0].sort)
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


def identity(op: ir.Operation) -> str:
    """The name, properties, attributes and types of an op that is a function of its operands."""
    text = str(op.get_asm(print_generic_op_form=True, use_local_scope=True)) if not op.regions else ""
    details = text.partition('"')[2].partition(")")[2]
    if not text or op.successors or not is_pure(op) or op.name in _NOT_FUNCTIONS or "@" in details:
        raise OutOfReach(f"'{op.name}' has no meaning here, and is not just a function of its operands")
    return op.name + details
