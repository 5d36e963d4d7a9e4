"""What the syntax of an op, a type or an attribute is made of."""

from __future__ import annotations

import dataclasses
import enum
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mlir import ir

from .constraints import Constraint, OfClass, PlainValue, Refined
from .fields import Arity, Field, Kind


class Piece(enum.Enum):
    """The values are those of FormatElement::Kind in cpp/engine/dialect/Definition.h."""

    KEYWORD = 0
    PUNCTUATION = 1
    WHITESPACE = 2
    VARIABLE = 3
    TYPES = 4
    FUNCTIONAL_TYPE = 5
    ATTR_DICT = 6
    GROUP = 7
    ANY_ORDER = 8
    TIMES = 9
    CUSTOM = 10
    SIGNATURE = 11
    ARGUMENTS = 12
    PROP_DICT = 13
    STRUCT = 14
    """To the engine, this is groups in any order."""
    REFERENCE = 15
    """The engine finds what it refers to among the `others` of its directive."""


@dataclass(frozen=True, eq=False)
class Element:
    kind: Piece
    position: int
    text: str = ""
    field: Field | None = None
    children: tuple[Element, ...] = ()
    otherwise: tuple[Element, ...] = ()

    @property
    def is_glue(self) -> bool:
        """Whether this joins its neighbours without a space."""
        return self.kind is Piece.WHITESPACE and not self.text

    @property
    def is_literal(self) -> bool:
        return self.kind in (Piece.KEYWORD, Piece.PUNCTUATION, Piece.TIMES)


class AttrSyntax(enum.Enum):
    """The values are those of cpp/engine/dialect/Definition.h."""

    PLAIN = 0
    KEYWORD = 1
    SYMBOL_NAME = 2
    DENSE_ARRAY = 3
    STRIPPED = 4
    FLAGS = 5
    QUOTED_FLAGS = 6
    DECIMAL = 7
    LIST = 8
    DIMENSIONS = 9
    DIMENSIONS_AND_X = 10


@dataclass
class Syntax:
    elements: tuple[Element, ...] | None = None
    """None for an op that has the generic form only."""
    attributes: dict[Field, AttrSyntax] = dataclasses.field(default_factory=dict)
    implied_types: dict[Field, str] = dataclasses.field(default_factory=dict)
    """The types that attributes are written without."""
    items: dict[Field, Field] = dataclasses.field(default_factory=dict)
    """What the elements of each list are written as."""
    type_sources: set[Field] = dataclasses.field(default_factory=set)
    """The fields whose type another takes."""
    omits_types: bool = False


def walk(elements: Sequence[Element]) -> Iterator[Element]:
    """Leaves out what a reference refers to."""
    for element in elements:
        yield element
        if element.kind is not Piece.REFERENCE:
            yield from walk(element.children + element.otherwise)


def without_whitespace(elements: Sequence[Element]) -> list[Element]:
    return [element for element in elements if element.kind is not Piece.WHITESPACE]


ALL = {
    kind: Field(f"{kind}s", kind, Arity.VARIADIC, Constraint(), index=-1)
    for kind in Kind
    if kind is not Kind.ATTRIBUTE
}
"""What the directives `operands`, `results`, `regions` and `successors` refer to."""


WHOLE = "assembly"
"""The text of the custom directive that stands for `parse_assembly` and `print_assembly`."""
SIGNATURE_FIELDS = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")
PUNCTUATION = {*",:()[]<>{}=?+-*/|", "->", "..."}
KEYWORD = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)


def own_definition(constraint: Constraint) -> Any:
    """Returns the definition of the one class of a Python dialect that `constraint` accepts, or None."""
    if isinstance(constraint, Refined):
        return own_definition(constraint.base)
    if isinstance(constraint, PlainValue) and constraint.only_class is ir.TypeAttr:
        return own_definition(constraint.inner)
    return constraint.definition if isinstance(constraint, OfClass) else None


def is_bracketed(field: Field) -> bool:
    """Whether the field's class is one of ours whose instances are written as `name<...>`."""
    definition = own_definition(field.constraint)
    return bool(definition and definition.format and definition.format[0].text == "<")
