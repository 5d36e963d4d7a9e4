"""Checks that an assembly format can read back what it prints, and works out what it leaves implicit."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlir import ir

from ..errors import UsageError
from .constraints import Keywords, OfClass
from .fields import Arity, Field, Kind, count_flexible, of_kind
from .format_parser import ALL, Element, FormatParser, FormatText, Piece, walk, without_whitespace
from .traits import TraitSet


class AttrSyntax(enum.Enum):
    """The values are those of cpp/engine/dialect/Definition.h."""

    PLAIN = 0
    KEYWORD = 1
    SYMBOL_NAME = 2
    DENSE_ARRAY = 3
    STRIPPED = 4


@dataclass
class Syntax:
    elements: tuple[Element, ...] | None = None
    """None for an op that has the generic form only."""
    attributes: dict[Field, AttrSyntax] = dataclasses.field(default_factory=dict)
    implied_types: dict[Field, str] = dataclasses.field(default_factory=dict)
    type_sources: dict[Field, Field] = dataclasses.field(default_factory=dict)


_DENSE_ARRAYS: dict[object, str] = {ir.DenseI32ArrayAttr: "i32", ir.DenseI64ArrayAttr: "i64"}
_NEVER_TYPED = (ir.ArrayAttr, ir.BoolAttr, ir.DictAttr, ir.FlatSymbolRefAttr, ir.SymbolRefAttr, ir.TypeAttr)


def op_syntax(text: object, fields: Sequence[Field], traits: TraitSet, *, infers_results: bool) -> Syntax:
    if text is None:
        return Syntax()
    source, syntax = _parse(text, fields, is_symbol="Symbol" in traits.names)
    elements = syntax.elements or ()
    dictionaries = [element for element in elements if element.kind is Piece.ATTR_DICT]
    if len(dictionaries) != 1:
        position = dictionaries[1].position if dictionaries else None
        source.fail(position, "the format needs 'attr-dict', once, for the attributes that it does not name")

    written = _mentioned(source, elements, fields, Piece.VARIABLE)
    for missing in of_kind(fields, Kind.OPERAND, Kind.REGION, Kind.SUCCESSOR):
        if missing not in written:
            source.fail(None, f"the {missing.kind} ${missing.name} is missing")

    typed = _mentioned(source, elements, fields, Piece.TYPES)
    for untyped in of_kind(fields, Kind.OPERAND, Kind.RESULT):
        if untyped not in typed and not _deduce_type(untyped, typed, traits, syntax, infers_results):
            source.fail(None, f"the type of '{untyped.name}' cannot be deduced: add type(${untyped.name})")

    # What comes after any other op may be the next one's results.
    _check_ambiguity(source, syntax, elements, set() if "Terminator" in traits.names else {"%"})
    return syntax


def parametric_syntax(text: object, fields: Sequence[Field]) -> Syntax:
    source, syntax = _parse(_default_format(fields) if text is None else text, fields, is_symbol=False)
    elements = syntax.elements or ()
    for element in walk(elements):
        if element.kind in (Piece.ATTR_DICT, Piece.TYPES) or element.field in ALL.values():
            source.fail(element.position, "this directive is only for ops")
    written = _mentioned(source, elements, fields, Piece.VARIABLE)
    for missing in fields:
        if missing not in written:
            source.fail(None, f"the parameter ${missing.name} is missing")
    _check_ambiguity(source, syntax, elements, set())
    return syntax


def _default_format(fields: Sequence[Field]) -> str:
    required = " `,` ".join(f"${field.name}" for field in fields if not field.may_be_omitted)
    clauses = " | ".join(
        f"`{field.name}` {'' if field.is_flag else '`=`'} ${field.name}"
        for field in fields
        if field.may_be_omitted
    )
    return f"`<` {required} {f'oilist({clauses})' if clauses else ''} `>`" if fields else ""


def _parse(text: object, fields: Sequence[Field], *, is_symbol: bool) -> tuple[FormatText, Syntax]:
    if not isinstance(text, str):
        raise UsageError(f"assembly_format must be a string, not {type(text).__name__}")
    parser = FormatParser(text, fields)
    elements = parser.parse()
    for element in elements:
        field = element.field if element.kind is Piece.VARIABLE else None
        if field and field.kind is Kind.ATTRIBUTE and not field.is_single:
            advice = f"put it in a group: (`{field.name}` ${field.name}^)?"
            parser.fail(element.position, f"'{field.name}' is optional, so {advice}")

    syntax = Syntax(elements)
    for attribute in of_kind(fields, Kind.ATTRIBUTE):
        constraint = attribute.constraint
        cls = constraint.only_class
        implied_type = constraint.exact_type
        form = AttrSyntax.PLAIN
        if isinstance(constraint, Keywords):
            form = AttrSyntax.KEYWORD
        elif cls is ir.StringAttr:
            form = AttrSyntax.SYMBOL_NAME if is_symbol and attribute.name == "sym_name" else form
            implied_type = "none"
        elif cls in _DENSE_ARRAYS:
            form, implied_type = AttrSyntax.DENSE_ARRAY, _DENSE_ARRAYS[cls]
        elif isinstance(constraint, OfClass) and constraint.definition and attribute not in parser.qualified:
            own_format = constraint.definition.format
            form = AttrSyntax.STRIPPED if own_format and own_format[0].text == "<" else form
        syntax.attributes[attribute] = form
        if implied_type:
            syntax.implied_types[attribute] = implied_type
    return parser, syntax


def _mentioned(
    source: FormatText, elements: Sequence[Element], fields: Sequence[Field], piece: Piece
) -> set[Field]:
    """Returns the fields whose values, or whose types, the format has. It may have each only once."""
    seen: set[Field] = set()
    for element in walk(elements):
        field = element.field
        is_flag = element.kind is Piece.GROUP and field and field.is_flag
        if field is None or (Piece.VARIABLE if is_flag else element.kind) is not piece:
            continue
        meant = [field]
        if field in ALL.values():
            meant += of_kind(fields, field.kind)
            needs_sizes = piece is Piece.VARIABLE or field.kind is Kind.RESULT
            if needs_sizes and count_flexible(fields, field.kind) > 1:
                source.fail(element.position, f"this cannot tell the {field.name} apart: name each of them")
        for twice in seen.intersection(meant):
            what = "" if piece is Piece.VARIABLE else "the type of "
            source.fail(element.position, f"{what}'{twice.name}' is already in the format")
        seen.update(meant)
    return seen


def _deduce_type(field: Field, typed: set[Field], traits: TraitSet, syntax: Syntax, has_hook: bool) -> bool:
    if field.kind is Kind.RESULT and not field.is_single:
        return False
    peers = traits.with_type_of(field)
    for peer in (field, *peers):
        if peer.constraint.exact_type and (peer.is_single or peer is field):
            syntax.implied_types[field] = peer.constraint.exact_type
            return True
    for peer in peers:
        if peer.is_single and (peer in typed or peer.kind is Kind.ATTRIBUTE):
            syntax.type_sources[field] = peer
            return True
    return has_hook and field.kind is Kind.RESULT


# The parser never backs up, so whatever is optional must not start with a token that may also come after it.
_TOKENS = {Kind.OPERAND: "%", Kind.REGION: "{", Kind.SUCCESSOR: "^"}
_TYPE = "a type"


def _first(syntax: Syntax, elements: Sequence[Element], after: set[str]) -> set[str]:
    """Returns the tokens that `elements` may start with, when one of `after` follows them."""
    if not elements:
        return after
    element, rest = elements[0], elements[1:]
    own = _own_first(syntax, element)
    if element.kind is Piece.GROUP:
        return own | _first(syntax, element.otherwise + tuple(rest), after)
    if element.kind is Piece.WHITESPACE or _may_be_empty(element):
        return own | _first(syntax, rest, after)
    return own


def _own_first(syntax: Syntax, element: Element) -> set[str]:
    field = element.field
    if element.is_literal:
        return {element.text}
    if element.kind is Piece.GROUP:
        return _own_first(syntax, without_whitespace(element.children)[0])
    if element.kind is Piece.ANY_ORDER:
        return {token for clause in element.children for token in _own_first(syntax, clause)}
    if element.kind is Piece.ATTR_DICT:
        return {element.text or "{"}
    if element.kind is Piece.FUNCTIONAL_TYPE:
        return {"("}
    if field is None:
        return set()
    if element.kind is Piece.TYPES:
        return {_TYPE, "("}
    if field.kind in _TOKENS:
        return {_TOKENS[field.kind]}
    if isinstance(field.constraint, Keywords):
        return set(field.constraint.words)
    own_tokens = {AttrSyntax.SYMBOL_NAME: "@", AttrSyntax.DENSE_ARRAY: "[", AttrSyntax.STRIPPED: "<"}
    if token := own_tokens.get(syntax.attributes[field]):
        return {token}
    by_class: dict[object, set[str]] = {ir.ArrayAttr: {"["}, ir.DictAttr: {"{"}, ir.TypeAttr: {_TYPE, "("}}
    return {"an attribute", *by_class.get(field.constraint.only_class, ())}


def _may_be_empty(element: Element) -> bool:
    if element.kind in (Piece.VARIABLE, Piece.TYPES) and element.field:
        return not element.field.is_single and element.field.kind is not Kind.ATTRIBUTE
    return element.kind in (Piece.ATTR_DICT, Piece.GROUP, Piece.ANY_ORDER)


def _hazards(syntax: Syntax, element: Element, is_in_group: bool) -> Iterator[tuple[set[str], str]]:
    """Yields the tokens that must not follow `element`, each with the way out."""
    field = element.field
    if element.kind is Piece.ATTR_DICT:
        yield _own_first(syntax, element), "use attr-dict-with-keyword, or move attr-dict"
    elif _may_be_empty(element) and not is_in_group and not without_whitespace(element.otherwise):
        tokens = _own_first(syntax, element)
        if "an attribute" in tokens:
            tokens |= {"[", "{", "(", "@", "-", _TYPE}
        yield tokens, "start it with a keyword of its own, or put it between brackets"
    if field is None or element.kind is Piece.GROUP:
        return
    if field.arity is Arity.VARIADIC:
        yield {","}, "put the list between brackets, or last"
    is_plain = syntax.attributes.get(field) is AttrSyntax.PLAIN and field not in syntax.implied_types
    if is_plain and field.constraint.only_class not in _NEVER_TYPED:
        yield {":"}, 'use other punctuation, or fix its type: Annotated[ir.IntegerAttr, Literal["i32"]]'


def _check_ambiguity(
    source: FormatText, syntax: Syntax, elements: Sequence[Element], after: set[str], in_group: bool = False
) -> None:
    for index, element in enumerate(elements):
        following = _first(syntax, elements[index + 1 :], after)
        for tokens, advice in _hazards(syntax, element, in_group):
            if clash := tokens & following:
                token = min(clash).replace("%", "%value")
                source.fail(element.position, f"a '{token}' after this would be read as part of it: {advice}")
        if _own_first(syntax, element) & _first(syntax, element.otherwise, set()):
            source.fail(element.position, "the two parts of this group start alike")
        if element.kind in (Piece.GROUP, Piece.ANY_ORDER):
            _check_ambiguity(source, syntax, element.children, following, element.kind is Piece.GROUP)
