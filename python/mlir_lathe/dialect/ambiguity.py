"""Checks that an assembly format can read back what it prints.

MLIR's parser never backs up, so whatever is optional must not start with a token that may also follow it.
A token here is a literal, or a phrase that stands for a class of tokens.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from mlir import ir

from .constraints import AnyOf, Constraint, DerivedFrom, Enumeration, Keywords
from .elements import AttrSyntax, Element, Piece, Syntax, without_whitespace
from .fields import Arity, Field, Kind
from .format_parser import FormatText

_VALUE, _BLOCK, _SYMBOL, _STRING, _NUMBER = "a %value", "a ^block", "a @symbol", "a string", "a number"
_TYPE, _ATTRIBUTE = "a type", "an attribute"
_ANY_TYPE = {_TYPE, "("}
_ANY_ATTRIBUTE = {_ATTRIBUTE, _NUMBER, _STRING, _SYMBOL, "[", "{", "-", *_ANY_TYPE}

# Any op may be followed by its location, which is an attribute.
AFTER_OP = {_ATTRIBUTE, _VALUE, _STRING}
AFTER_TERMINATOR = {_ATTRIBUTE, _BLOCK}

_BY_KIND = {Kind.OPERAND: _VALUE, Kind.REGION: "{", Kind.SUCCESSOR: _BLOCK}
_BY_SYNTAX = {AttrSyntax.SYMBOL_NAME: _SYMBOL, AttrSyntax.DENSE_ARRAY: "[", AttrSyntax.STRIPPED: "<"}
_MAY_BE_EMPTY = (AttrSyntax.LIST, AttrSyntax.DIMENSIONS, AttrSyntax.DIMENSIONS_AND_X)
_BY_PIECE = {
    Piece.ARGUMENTS: {_VALUE},
    Piece.CUSTOM: set(),
    Piece.FUNCTIONAL_TYPE: {"("},
    Piece.PROP_DICT: {"<"},
    Piece.SIGNATURE: {_SYMBOL, "nested", "private", "public"},
}
_BY_CLASS: dict[object, set[str]] = {
    ir.AffineMapAttr: {_ATTRIBUTE},
    ir.ArrayAttr: {"["},
    ir.BoolAttr: {_ATTRIBUTE},
    ir.DictAttr: {"{"},
    ir.FlatSymbolRefAttr: {_SYMBOL},
    ir.FloatAttr: {_NUMBER, "-"},
    ir.IntegerAttr: {_NUMBER, "-", _ATTRIBUTE},
    ir.StringAttr: {_STRING},
    ir.SymbolRefAttr: {_SYMBOL},
    ir.TypeAttr: _ANY_TYPE,
}
_NEVER_TYPED = _BY_CLASS.keys() - {ir.FloatAttr, ir.IntegerAttr, ir.StringAttr}

_RESERVED = {
    _TYPE: r"[su]?i\d+|[bt]?f\d+(E.*)?|index|none|complex|tuple|vector|tensor|memref",
    _ATTRIBUTE: r"affine_(map|set)|array|dense(_resource)?|distinct|false|loc|sparse|strided|true|unit",
}


def check_ambiguity(source: FormatText, syntax: Syntax, after: set[str]) -> None:
    """`after` has the tokens that may follow the whole format."""
    _Checker(source, syntax).check(syntax.elements or (), after)


def _word(text: str) -> set[str]:
    return {text, *(token for token, pattern in _RESERVED.items() if re.fullmatch(pattern, text))}


def _attribute_starts(constraint: Constraint) -> set[str]:
    if isinstance(constraint, AnyOf):
        return {token for choice in constraint.choices for token in _attribute_starts(choice)}
    if isinstance(constraint, DerivedFrom):
        return {_ATTRIBUTE}
    if constraint.only_class in (None, ir.Attribute):
        return _ANY_ATTRIBUTE
    return _BY_CLASS.get(constraint.only_class, {_ATTRIBUTE})


def _is_word(token: str) -> bool:
    return token in (_NUMBER, _TYPE) or token.isidentifier()


class _Checker:
    def __init__(self, source: FormatText, syntax: Syntax) -> None:
        self._source, self._syntax = source, syntax

    def _may_be_empty(self, element: Element) -> bool:
        if element.kind in (Piece.VARIABLE, Piece.TYPES) and element.field:
            if element.field.kind is Kind.ATTRIBUTE:
                return self._syntax.attributes[element.field] in _MAY_BE_EMPTY
            return not element.field.is_single
        if element.kind is Piece.STRUCT:
            return all(member.field and member.field.may_be_omitted for member in element.children)
        return element.kind in (
            *(Piece.ANY_ORDER, Piece.ARGUMENTS, Piece.ATTR_DICT),
            *(Piece.GROUP, Piece.PROP_DICT, Piece.WHITESPACE),
        )

    def _check_glue(self, left: Element, right: Element) -> None:
        """The lexer would take a keyword and the word that touches it for one token."""
        classes = list(right.field.constraint.classes()) if right.field else []
        is_own = any(hasattr(cls, "_definition") for cls in classes)
        starts = set() if right.kind is Piece.ATTR_DICT else self._starts(right)
        if left.kind is Piece.KEYWORD and not is_own and any(map(_is_word, starts)):
            self._source.fail(
                left.position, "this would be read as one word with what follows: keep the space"
            )

    def check(self, elements: Sequence[Element], after: set[str], anchor: Field | None = None) -> None:
        """The `anchor` of the group that `elements` are in is known to be there."""
        for index, element in enumerate(elements):
            following = self._first(elements[index + 1 :], after)
            if element.is_glue and 0 < index < len(elements) - 1:
                self._check_glue(elements[index - 1], elements[index + 1])
            for tokens, advice in self._hazards(element, anchor is not None and element.field is anchor):
                if clash := tokens & following:
                    token = min(clash) if " " in min(clash) else f"a '{min(clash)}'"
                    self._source.fail(
                        element.position, f"{token} after this would be read as part of it: {advice}"
                    )
            if element.kind is Piece.GROUP:
                if self._consumed(element) & self._first(element.otherwise, set()):
                    self._source.fail(element.position, "the two parts of this group start alike")
                self.check(element.children, following, element.field)
            elif element.kind is Piece.ANY_ORDER:
                self.check(element.children, following)
            elif element.kind is Piece.STRUCT:
                for member in element.children:
                    self.check(
                        [member],
                        following | {","} if len(element.children) > 1 else following,
                    )

    def _hazards(self, element: Element, is_anchor: bool) -> Iterator[tuple[set[str], str]]:
        """Yields the tokens that must not follow `element`, each with the way out."""
        field = element.field
        if element.kind is Piece.ATTR_DICT:
            yield self._starts(element), "use attr-dict-with-keyword, or move attr-dict"
        elif self._may_be_empty(element) and not is_anchor and not without_whitespace(element.otherwise):
            yield self._consumed(element), "start it with a keyword of its own, or put it between brackets"
        form = self._syntax.attributes.get(field) if field and element.kind is Piece.VARIABLE else None
        is_list = form is AttrSyntax.LIST or element.kind in (Piece.ARGUMENTS, Piece.STRUCT)
        if is_list or (field and field.arity is Arity.VARIADIC and element.kind is not Piece.GROUP):
            yield {","}, "put the list between brackets, or last"
        if form in (AttrSyntax.FLAGS, AttrSyntax.QUOTED_FLAGS):
            yield {"|"}, "use other punctuation"
        if element.kind is Piece.SIGNATURE:
            yield {"->"}, "use other punctuation"
        if field is None or element.kind is Piece.GROUP:
            return
        field = self._syntax.items.get(field, field)
        is_untyped = self._is_plain(field) and field not in self._syntax.implied_types
        if is_untyped and field.constraint.only_class not in _NEVER_TYPED:
            yield {":"}, 'use other punctuation, or fix its type: Annotated[ir.IntegerAttr, Literal["i32"]]'

    def _is_plain(self, field: Field) -> bool:
        return self._syntax.attributes.get(field) is AttrSyntax.PLAIN

    def _consumed(self, element: Element) -> set[str]:
        """Returns the tokens that make the parser take `element` to be there."""
        first = without_whitespace(element.children)[0] if element.kind is Piece.GROUP else element
        field = first.field and self._syntax.items.get(first.field, first.field)
        if not (first.kind is Piece.VARIABLE and field and self._is_plain(field)):
            return self._starts(element)
        cls = field.constraint.only_class
        if field is not first.field and cls in (None, ir.Attribute):
            return _ANY_ATTRIBUTE
        if cls not in _BY_CLASS and not hasattr(cls, "_definition"):
            self._source.fail(first.position, "MLIR cannot tell whether this is there: start with a keyword")
        return _ANY_ATTRIBUTE

    def _first(self, elements: Sequence[Element], after: set[str]) -> set[str]:
        """Returns the tokens that `elements` may start with, when one of `after` follows them."""
        if not elements:
            return after
        head, *rest = elements
        return self._starts(head) | (
            self._first((*head.otherwise, *rest), after) if self._may_be_empty(head) else set()
        )

    def _starts(self, element: Element) -> set[str]:
        field = element.field
        if element.is_literal:
            return _word(element.text)
        if element.kind is Piece.GROUP:
            return self._starts(without_whitespace(element.children)[0])
        if element.kind is Piece.ANY_ORDER:
            return {token for clause in element.children for token in self._starts(clause)}
        if element.kind is Piece.ATTR_DICT:
            return {element.text or "{"}
        if element.kind in _BY_PIECE:
            return _BY_PIECE[element.kind]
        if element.kind is Piece.STRUCT:
            return {member.field.name for member in element.children if member.field}
        if field is None:
            return set()
        if element.kind is Piece.TYPES:
            return _ANY_TYPE | {"<"} if element.text else _ANY_TYPE
        if field.kind in _BY_KIND:
            return {_BY_KIND[field.kind]}
        if self._syntax.attributes[field] in (AttrSyntax.DIMENSIONS, AttrSyntax.DIMENSIONS_AND_X):
            return {_NUMBER, "?"}
        field = self._syntax.items.get(field, field)
        if isinstance(field.constraint, Enumeration) and field.constraint.is_flags:
            return {_STRING}.union(*map(_word, field.constraint.cases))
        if isinstance(field.constraint, (Keywords, Enumeration)):
            words = (
                field.constraint.words if isinstance(field.constraint, Keywords) else field.constraint.cases
            )
            quoted = {_STRING for word in words if not (word.isidentifier() and word.isascii())}
            return quoted.union(*map(_word, words))
        if token := _BY_SYNTAX.get(self._syntax.attributes[field]):
            return {token}
        is_typed = field.type_variable or field in self._syntax.type_sources
        return _attribute_starts(field.constraint) - ({"{", "["} if is_typed else set())
