"""Parses an assembly format, in the language of ODS."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from typing import NoReturn

from mlir import ir

from ..support.errors import UsageError
from .constraints import ArrayOf, Constraint
from .elements import (
    ALL,
    KEYWORD,
    PUNCTUATION,
    WHOLE,
    AttrSyntax,
    Element,
    Piece,
    is_bracketed,
    own_definition,
    without_whitespace,
)
from .fields import Field, Kind, find_field, suggest

_ALL_BY_NAME = {field.name: field for field in ALL.values()}
_BARE_DIRECTIVES = {
    "attr-dict": (Piece.ATTR_DICT, ""),
    "attr-dict-with-keyword": (Piece.ATTR_DICT, "attributes"),
    "function-signature": (Piece.SIGNATURE, ""),
    "prop-dict": (Piece.PROP_DICT, ""),
}
_CALLED_DIRECTIVES = (
    *(
        "arguments",
        "dimensions",
        "functional-type",
        "list",
        "oilist",
        "qualified",
        "stripped",
        "struct",
        "type",
    ),
)
_DIRECTIVES = [*_BARE_DIRECTIVES, *_CALLED_DIRECTIVES, *_ALL_BY_NAME, "custom", "params"]

_TOKEN = re.compile(r"`[^`]*`|\$\w+|[\w-]+|\S")


class FormatError(UsageError):
    """A format that cannot be followed."""


class FormatText:
    """A format's source, which errors point into."""

    def __init__(self, text: str) -> None:
        self.text = text

    def fail(self, position: int | None, message: str) -> NoReturn:
        if position is None:
            raise FormatError(f"assembly_format: {message}\n    {self.text.strip()}")
        start = self.text.rfind("\n", 0, position) + 1
        line = self.text[start:].split("\n")[0]
        raise FormatError(f"assembly_format: {message}\n    {line}\n    {' ' * (position - start)}^")


class FormatParser(FormatText):
    def __init__(self, text: str, fields: Sequence[Field], *, is_op: bool) -> None:
        super().__init__(text)
        self._is_op = is_op
        self.qualified: set[Field] = set()
        """The attributes that are to be written with their dialect and name."""
        self.stripped: set[Field] = set()
        """Those that are to be written without, or whose elements are."""
        self.forms: dict[Field, AttrSyntax] = {}
        """The attributes that a directive, or what follows them, gives a syntax."""
        self._fields = fields
        self._tokens = [(match.group(), match.start()) for match in _TOKEN.finditer(text)]
        self._tokens.append(("", len(text.rstrip())))
        self._tokens.reverse()

    def parse(self) -> tuple[Element, ...]:
        elements, anchors = self._sequence(until=("",))
        if anchors:
            self.fail(anchors[0].position, "'^' is only for use inside an optional group: (...)?")
        return tuple(elements)

    def _accept(self, token: str) -> bool:
        found = self._tokens[-1][0] == token
        if found:
            self._tokens.pop()
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            self.fail(self._tokens[-1][1], f"expected '{token}'")

    def _sequence(self, until: tuple[str, ...]) -> tuple[list[Element], list[Element]]:
        """Returns the elements, and those of them that are marked as anchors."""
        elements, anchors = [], []
        while self._tokens[-1][0] not in (*until, ""):
            elements += self._elements()
            if self._accept("^"):
                anchors.append(elements[-1])
        return elements, anchors

    def _elements(self) -> list[Element]:
        """Reads one element, or a directive that stands for several."""
        position = self._tokens[-1][1]
        if self._accept("params"):
            comma = Element(Piece.PUNCTUATION, position, ",")
            return [each for variable in self._parameters(position) for each in (comma, variable)][1:]
        if self._tokens[-1][0] != "dimensions" or self._tokens[-2][0] != "(":
            return [self._element()]
        del self._tokens[-2:]
        shape = self._array(AttrSyntax.DIMENSIONS)
        assert shape.field
        rest = []
        if self._accept(","):
            self.forms[shape.field] = AttrSyntax.DIMENSIONS_AND_X
            rest = [Element(Piece.WHITESPACE, position), self._element()]
        self._expect(")")
        return [shape, *rest]

    def _parameters(self, position: int) -> list[Element]:
        fields = [field for field in self._fields if field.kind is Kind.ATTRIBUTE]
        return [Element(Piece.VARIABLE, position, field=field) for field in fields]

    def _attribute(self) -> Element:
        return Element(Piece.VARIABLE, self._tokens[-1][1], field=self._reference(Kind.ATTRIBUTE))

    def _array(self, form: AttrSyntax) -> Element:
        element = self._attribute()
        assert element.field
        constraint = element.field.constraint
        if form is AttrSyntax.LIST and not isinstance(constraint, ArrayOf):
            self.fail(element.position, f"'{element.field.name}' must be a Sequence")
        item = constraint.element if isinstance(constraint, ArrayOf) else Constraint()
        has_sizes = item.only_class is ir.IntegerAttr and item.exact_type == "i64"
        if (
            form is not AttrSyntax.LIST
            and not has_sizes
            and constraint.only_class is not ir.DenseI64ArrayAttr
        ):
            self.fail(
                element.position, f"'{element.field.name}' must be a Sequence[int] or an ir.DenseI64ArrayAttr"
            )
        self.forms[element.field] = form
        return element

    def _custom(self, position: int) -> Element:
        self._expect("<")
        name, where = self._tokens[-1]
        name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
        if not name.isidentifier() or name == WHOLE:
            self.fail(where, "expected the directive's name, as in custom<Name>($x)")
        self._tokens.pop()
        self._expect(">")
        self._expect("(")
        arguments: list[Element] = []
        while not self._accept(")"):
            if arguments:
                self._expect(",")
            arguments.append(self._custom_argument())
        # One name may be used twice.
        return Element(Piece.CUSTOM, position, f"{name}@{position}", children=tuple(arguments))

    def _custom_argument(self) -> Element:
        position = self._tokens[-1][1]
        if is_reference := self._accept("ref"):
            self._expect("(")
        argument = self._element()
        field = argument.field
        if argument.kind not in (Piece.VARIABLE, Piece.TYPES) or field is None or field in ALL.values():
            self.fail(argument.position, "expected $field, type($field) or ref(...)")
        if not is_reference:
            return argument
        if argument.kind is Piece.VARIABLE and field.kind is not Kind.ATTRIBUTE:
            self.fail(argument.position, "ref() takes an attribute or a type")
        self._expect(")")
        return Element(Piece.REFERENCE, position, children=(argument,))

    def _element(self) -> Element:
        token, position = self._tokens[-1]
        if token[:1] == "$" or token in _ALL_BY_NAME:
            field = self._reference(*Kind)
            if field.kind is Kind.RESULT:
                self.fail(position, f"a result has no syntax but its type: write type({token})")
            return Element(Piece.VARIABLE, position, field=field)
        if not token:
            self.fail(position, "the format ends too soon")
        self._tokens.pop()
        if token[0] == "`":
            return self._literal(token, position)
        if token == "(":
            return self._optional_group(position)
        if token in _BARE_DIRECTIVES:
            kind, text = _BARE_DIRECTIVES[token]
            return Element(kind, position, text)
        if token == "custom":
            return self._custom(position)
        is_field = any(field.name == token for field in self._fields)
        if token in _CALLED_DIRECTIVES and (self._tokens[-1][0] == "(" or not is_field):
            self._expect("(")
            element = self._directive(token, position)
            self._expect(")")
            return element
        if is_field:
            self.fail(position, f"write ${token} for the field, or `{token}` for a keyword")
        if token in PUNCTUATION:
            self.fail(position, "punctuation goes in backquotes, such as `,`")
        self.fail(position, f"unknown directive '{token}'{suggest(token, _DIRECTIVES)}")

    def _reference(self, *kinds: Kind) -> Field:
        token, position = self._tokens[-1]
        if token in _ALL_BY_NAME and _ALL_BY_NAME[token].kind in kinds:
            field = _ALL_BY_NAME[token]
        elif token[:1] != "$":
            self.fail(position, "expected a $variable, 'operands' or 'results'")
        else:
            try:
                field = find_field(self._fields, token[1:], *kinds)
            except UsageError as error:
                message = str(error)
            else:
                message = ""
            if message:
                self.fail(position, message)
        self._tokens.pop()
        return field

    def _literal(self, token: str, position: int) -> Element:
        if len(token) == 1:
            self.fail(position, "this backquote is not closed")
        text = token[1:-1].replace("\\n", "\n")
        if text in ("", " ", "\n"):
            return Element(Piece.WHITESPACE, position, text)
        if text in PUNCTUATION:
            return Element(Piece.PUNCTUATION, position, text)
        if not KEYWORD.fullmatch(text):
            self.fail(position, f"{token} is not one keyword or one punctuation mark")
        return Element(Piece.KEYWORD, position, text)

    def _types(self) -> Element:
        position = self._tokens[-1][1]
        return Element(Piece.TYPES, position, field=self._reference(Kind.OPERAND, Kind.RESULT))

    def _directive(self, name: str, position: int) -> Element:
        if name == "type":
            return self._types()
        if name == "stripped":
            return self._stripped(self._element())
        if name == "list":
            return self._array(AttrSyntax.LIST)
        if name == "dimensions":
            self.fail(position, "dimensions() cannot be inside another directive")
        if name == "arguments":
            region = self._reference(Kind.REGION)
            if not region.is_single:
                self.fail(position, f"'{region.name}' must be exactly one region")
            return Element(Piece.ARGUMENTS, position, field=region)
        if name == "struct":
            members = self._parameters(position) if self._accept("params") else [self._element()]
            while self._accept(","):
                members.append(self._element())
            for member in members:
                if (
                    member.kind is not Piece.VARIABLE
                    or not member.field
                    or member.field.kind is not Kind.ATTRIBUTE
                ):
                    self.fail(member.position, "struct() takes attributes or parameters")
            return Element(Piece.STRUCT, position, children=tuple(members))
        if name == "functional-type":
            inputs = self._types()
            self._expect(",")
            return Element(Piece.FUNCTIONAL_TYPE, position, children=(inputs, self._types()))
        if name == "qualified":
            element = self._element()
            if element.field:
                self.qualified.add(element.field)
            return element
        clauses = [self._clause()]
        while self._accept("|"):
            clauses.append(self._clause())
        return Element(Piece.ANY_ORDER, position, children=tuple(clauses))

    def _stripped(self, element: Element) -> Element:
        field = element.field
        if element.kind is Piece.VARIABLE and field and field.kind is Kind.ATTRIBUTE:
            is_list = self.forms.get(field) is AttrSyntax.LIST
            if not own_definition(field.constraint.parts()[0] if is_list else field.constraint):
                self.fail(element.position, f"stripped() needs '{field.name}' to be of one class of yours")
            self.stripped.add(field)
            return element
        if element.kind is not Piece.TYPES or not (field and field.is_single and is_bracketed(field)):
            self.fail(element.position, "stripped() takes type($x) of one value, of a type of yours in <...>")
        return dataclasses.replace(element, text="stripped")

    def _clause(self) -> Element:
        position = self._tokens[-1][1]
        elements, _ = self._sequence(until=("|", ")"))
        anchor = next((element for element in elements if _subjects(element)), None)
        if anchor is None or not elements[0].is_literal:
            self.fail(position, "a clause of oilist is a keyword followed by a variable")
        return self._group(position, elements, anchor, [])

    def _optional_group(self, position: int) -> Element:
        elements, anchors = self._sequence(until=(")",))
        self._expect(")")
        otherwise: list[Element] = []
        if self._accept(":"):
            self._expect("(")
            otherwise, _ = self._sequence(until=(")",))
            self._expect(")")
        if not self._accept("?"):
            self.fail(position, "an optional group ends in ')?', and literal parentheses go in backquotes")
        if len(anchors) != 1:
            self.fail(
                position, "mark one variable of the group with '^': it decides whether the group appears"
            )
        return self._group(position, elements, anchors[0], otherwise)

    def _may_join_group(self, element: Element) -> bool:
        """If this is there without the anchor, an op is printed in the generic form. A type has none."""
        field = element.field
        if not self._is_op or field is None or element.kind not in (Piece.VARIABLE, Piece.TYPES):
            return False
        return (
            not field.is_flag and field not in ALL.values() and (not field.is_single or field.may_be_omitted)
        )

    def _group(
        self, position: int, elements: list[Element], anchor: Element, otherwise: list[Element]
    ) -> Element:
        field = next(iter(_subjects(anchor)), None)
        if field is None or anchor.kind is Piece.GROUP or field in (ALL[Kind.REGION], ALL[Kind.SUCCESSOR]):
            self.fail(anchor.position, "the anchor must be a $variable or its type")
        if field.is_single and not field.may_be_omitted and field.kind is not Kind.REGION:
            self.fail(anchor.position, f"'{field.name}' is always there, so it cannot anchor a group")
        for element in without_whitespace(elements):
            is_own = set(_subjects(element)) == {field} and element.kind is not Piece.GROUP
            if not (element.is_literal or is_own or self._may_join_group(element)):
                self.fail(element.position, f"this would be lost whenever '{field.name}' is absent")
        for element in without_whitespace(otherwise):
            if not element.is_literal:
                self.fail(element.position, "the second part of a group can only have literals")

        first = without_whitespace(elements)[0]
        if first.kind in (Piece.CUSTOM, Piece.ARGUMENTS) or first.field not in (None, field):
            self.fail(first.position, "MLIR cannot tell whether this is there: start with a keyword")
        is_flag = field.is_flag and anchor.kind is Piece.VARIABLE
        if is_flag:
            if first is anchor:
                self.fail(
                    anchor.position, f"a unit attribute needs a keyword: (`{field.name}` ${field.name}^)?"
                )
            elements = [element for element in elements if element is not anchor]
        elif first is anchor:
            # Its parameters alone would not tell the parser whether it is there.
            self.qualified.add(field)
        return Element(Piece.GROUP, position, "flag" * is_flag, field, tuple(elements), tuple(otherwise))


def _subjects(element: Element) -> list[Field]:
    """Returns the fields that `element` is about."""
    parts = element.children if element.kind is Piece.CUSTOM else (element,)
    return [part.field for part in parts if part.field]
