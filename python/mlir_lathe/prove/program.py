"""A function as plain data, which holds no handle to an op."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from mlir import ir

from .floats import FORMATS, Format
from .settings import Setting


class OutOfReach(Exception):
    """There is something that has no meaning here. The text names it."""


@dataclass(frozen=True)
class Sort:
    """A type, as the solver sees it."""

    text: str
    element: str
    shape: tuple[int | None, ...] | None
    """None for a scalar, and None for a size that is dynamic. A scalable size is taken at its least."""
    width: int
    """Of an element. One of an opaque type is a token of 64 bits."""
    format: Format | None = None
    is_opaque: bool = False

    @staticmethod
    def of(type: ir.Type, index_width: int = 64) -> Sort:
        element, shape = type, None
        if isinstance(type, ir.VectorType | ir.RankedTensorType):
            element, shape = type.element_type, tuple(size if size >= 0 else None for size in type.shape)
        name = str(element)
        if format := FORMATS.get(name):
            return Sort(str(type), name, shape, format.width, format)
        if isinstance(element, ir.IndexType):
            return Sort(str(type), name, shape, index_width)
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
    opaque: Hashable | None = None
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
