"""Checks that an assembly format is complete, and works out what it leaves implicit."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from ..errors import UsageError
from .ambiguity import AFTER_OP, AFTER_TERMINATOR, check_ambiguity
from .constraints import Keywords, OfClass
from .fields import Field, Kind, count_flexible, of_kind
from .format_parser import ALL, AttrSyntax, Element, FormatParser, FormatText, Piece, Syntax, walk
from .traits import TraitSet

_DENSE_ARRAYS: dict[object, str] = {ir.DenseI32ArrayAttr: "i32", ir.DenseI64ArrayAttr: "i64"}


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

    check_ambiguity(source, syntax, AFTER_TERMINATOR if "Terminator" in traits.names else AFTER_OP)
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
    check_ambiguity(source, syntax, set())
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
