"""Checks that an assembly format is complete, and works out what it leaves implicit."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence

from mlir import ir

from ..support.errors import UsageError
from .ambiguity import AFTER_OP, AFTER_TERMINATOR, check_ambiguity
from .constraints import ArrayOf, Enumeration, Keywords, OfClass
from .elements import ALL, SIGNATURE_FIELDS, WHOLE, AttrSyntax, Element, Piece, Syntax, is_bracketed, walk
from .fields import Arity, Field, Kind, has_segments, of_kind
from .format_parser import FormatParser, FormatText
from .traits import TraitSet

_DENSE_ARRAYS: dict[object, str] = {ir.DenseI32ArrayAttr: "i32", ir.DenseI64ArrayAttr: "i64"}
_ONLY_FOR_OPS = (Piece.ATTR_DICT, Piece.PROP_DICT, Piece.SIGNATURE, Piece.TYPES)


class ProvenFormat(str):
    """A format that a C++ dialect uses. Where it is ambiguous, it is read as that dialect reads it."""


def op_syntax(
    cls: type, text: object, fields: Sequence[Field], traits: TraitSet, *, infers_results: bool
) -> Syntax:
    if _has_hooks(cls, text):
        return _by_hooks(fields)
    is_function = "FunctionOpInterface" in traits.names
    if text is None and is_function and not of_kind(fields, Kind.OPERAND):
        text = f"function-signature attr-dict-with-keyword (${traits.roles['callable'][0].name}^)?"
    if text is None:
        return Syntax()
    text = _with_groups(text, fields) if isinstance(text, str) else text
    source, syntax = _parse(text, fields, is_op=True, is_symbol="Symbol" in traits.names)
    elements = syntax.elements or ()
    dictionaries = [element for element in elements if element.kind is Piece.ATTR_DICT]
    if len(dictionaries) != 1:
        position = dictionaries[1].position if dictionaries else None
        source.fail(position, "the format needs 'attr-dict', once, for the attributes that it does not name")

    written = _mentioned(source, elements, fields, Piece.VARIABLE)
    for missing in of_kind(fields, Kind.OPERAND, Kind.REGION, Kind.SUCCESSOR):
        if missing not in written:
            source.fail(None, f"the {missing.kind} ${missing.name} is missing")
    _check_headers(source, elements, traits.roles["callable"][0] if is_function else None)

    typed = _mentioned(source, elements, fields, Piece.TYPES)
    for untyped in of_kind(fields, Kind.OPERAND, Kind.RESULT):
        if untyped in typed:
            continue
        syntax.omits_types = True
        is_inferred = infers_results and untyped.kind is Kind.RESULT and untyped.is_single
        if not (_deduce_type(untyped, typed, traits, syntax) or is_inferred):
            source.fail(None, f"the type of '{untyped.name}' cannot be deduced: add type(${untyped.name})")

    if not isinstance(text, ProvenFormat):
        check_ambiguity(source, syntax, AFTER_TERMINATOR if "Terminator" in traits.names else AFTER_OP)
    return syntax


def parametric_syntax(cls: type, text: object, fields: Sequence[Field]) -> Syntax:
    if _has_hooks(cls, text):
        return _by_hooks(fields)
    source, syntax = _parse(_default_format(fields) if text is None else text, fields, is_op=False)
    elements = syntax.elements or ()
    for element in walk(elements):
        if element.kind in _ONLY_FOR_OPS or element.field in ALL.values():
            source.fail(element.position, "this directive is only for ops")
    written = _mentioned(source, elements, fields, Piece.VARIABLE)
    for missing in fields:
        if missing not in written:
            source.fail(None, f"the parameter ${missing.name} is missing")
    if not isinstance(text, ProvenFormat):
        check_ambiguity(source, syntax, set())
    return syntax


def _with_groups(text: str, fields: Sequence[Field]) -> str:
    """Has directives write each list of lists as `(a, b), (c)`."""
    rewritten = text
    for field in fields:
        if sizes := next((each.name for each in fields if each.key == field.group_sizes), None):
            rewritten = re.sub(
                rf"(type\(\s*\${field.name}\s*\))|\${field.name}\b",
                lambda found, sizes=sizes: (  # type: ignore[misc]
                    f"custom<TypeGroups>({found[0]})" if found[1] else f"custom<Groups>({found[0]}, ${sizes})"
                ),
                rewritten,
            )
    return type(text)(rewritten)


def _has_hooks(cls: type, text: object) -> bool:
    has_hooks = hasattr(cls, f"parse_{WHOLE}") or hasattr(cls, f"print_{WHOLE}")
    if has_hooks and text is not None:
        raise UsageError(
            "it has both an assembly_format and hooks for its syntax: use custom<...> in the format"
        )
    return has_hooks


def _by_hooks(fields: Sequence[Field]) -> Syntax:
    arguments = [Element(Piece.VARIABLE, 0, field=field) for field in fields if field.kind is not Kind.RESULT]
    arguments += [Element(Piece.TYPES, 0, field=f) for f in of_kind(fields, Kind.OPERAND, Kind.RESULT)]
    whole = Element(Piece.CUSTOM, 0, WHOLE, children=tuple(arguments))
    return Syntax((Element(Piece.WHITESPACE, 0), whole), omits_types=True)


def _check_headers(source: FormatText, elements: Sequence[Element], function_body: Field | None) -> None:
    """Checks the directives that declare the entry arguments of a region."""
    for header in walk(elements):
        if header.kind not in (Piece.ARGUMENTS, Piece.SIGNATURE):
            continue
        region = header.field or function_body
        if region is None:
            source.fail(header.position, "this needs the trait FunctionOpInterface")
        is_late = False
        for other in walk(elements):
            name = other.field.name if other.field else ""
            if header.kind is Piece.SIGNATURE and name in SIGNATURE_FIELDS:
                source.fail(other.position, f"'{name}' is already in function-signature")
            if other.kind in (Piece.ARGUMENTS, Piece.SIGNATURE) and other is not header:
                if (other.field or function_body) is region:
                    source.fail(other.position, f"the arguments of '{region.name}' are in the format twice")
            elif other.kind is Piece.CUSTOM and any(child.field is region for child in other.children):
                source.fail(other.position, f"this cannot parse '{region.name}' without its arguments")
            is_late |= (
                other.kind is Piece.VARIABLE and other.field is region and other.position > header.position
            )
        if not is_late:
            source.fail(header.position, f"${region.name} must come after its arguments")


def _default_format(fields: Sequence[Field]) -> str:
    required = " `,` ".join(f"${field.name}" for field in fields if not field.may_be_omitted)
    clauses = " | ".join(
        f"`{field.name}` {'' if field.is_flag else '`=`'} ${field.name}"
        for field in fields
        if field.may_be_omitted
    )
    return f"`<` {required} {f'oilist({clauses})' if clauses else ''} `>`" if fields else ""


def _parse(
    text: object, fields: Sequence[Field], *, is_op: bool, is_symbol: bool = False
) -> tuple[FormatText, Syntax]:
    if not isinstance(text, str):
        raise UsageError(f"assembly_format must be a string, not {type(text).__name__}")
    parser = FormatParser(text, fields, is_op=is_op)
    elements = _find_times(parser.parse(), parser.forms, in_group=False)
    for element in elements:
        field = element.field if element.kind is Piece.VARIABLE else None
        if field and field.kind is Kind.ATTRIBUTE and not field.is_single:
            advice = f"put it in a group: (`{field.name}` ${field.name}^)?"
            parser.fail(element.position, f"'{field.name}' is optional, so {advice}")

    _check_references(parser, elements)

    syntax = Syntax(elements)
    for attribute in of_kind(fields, Kind.ATTRIBUTE):
        is_name = is_symbol and attribute.name == "sym_name"
        is_stripped = attribute in parser.stripped or (
            isinstance(attribute.constraint, OfClass) and is_bracketed(attribute)
        )
        _choose_form(
            attribute, syntax, is_op, is_name, strips=is_stripped and attribute not in parser.qualified
        )
        if form := parser.forms.get(attribute):
            syntax.attributes[attribute] = form
        if form is AttrSyntax.LIST and isinstance(attribute.constraint, ArrayOf):
            item = Field(attribute.name, Kind.ATTRIBUTE, Arity.SINGLE, attribute.constraint.element)
            syntax.items[attribute] = item
            _choose_form(item, syntax, is_op, False, strips=attribute in parser.stripped)
    return parser, syntax


def _choose_form(attribute: Field, syntax: Syntax, is_op: bool, is_name: bool, *, strips: bool) -> None:
    constraint = attribute.constraint
    cls = constraint.only_class
    implied_type = constraint.exact_type
    form = AttrSyntax.PLAIN
    if isinstance(constraint, Keywords):
        form = AttrSyntax.KEYWORD
    elif isinstance(constraint, Enumeration):
        is_bare = not is_op and all(word.isidentifier() and word.isascii() for word in constraint.cases)
        flags = AttrSyntax.FLAGS if is_bare else AttrSyntax.QUOTED_FLAGS
        form = flags if constraint.is_flags else AttrSyntax.KEYWORD
    elif cls is ir.StringAttr:
        form = AttrSyntax.SYMBOL_NAME if is_name else form
        implied_type = "none"
    elif cls in _DENSE_ARRAYS:
        form, implied_type = AttrSyntax.DENSE_ARRAY, _DENSE_ARRAYS[cls]
    elif strips:
        form = AttrSyntax.STRIPPED
    syntax.attributes[attribute] = form
    if implied_type:
        syntax.implied_types[attribute] = implied_type


def _find_times(
    elements: Sequence[Element], forms: dict[Field, AttrSyntax], *, in_group: bool
) -> tuple[Element, ...]:
    """Marks each `x` that touches its neighbours, since the lexer reads `0xf32` and `x8` as one token."""
    marked = []
    for index, element in enumerate(elements):
        if element.kind in (Piece.GROUP, Piece.ANY_ORDER):
            children = _find_times(element.children, forms, in_group=element.kind is Piece.GROUP)
            element = dataclasses.replace(element, children=children)
        if element.kind is Piece.KEYWORD and element.text[0] == "x":
            field = elements[index - 2].field if index > 1 and elements[index - 1].is_glue else None
            if field and elements[index - 2].kind is Piece.VARIABLE and _is_number(field):
                forms[field] = AttrSyntax.DECIMAL
            is_first = in_group and all(each.kind is Piece.WHITESPACE for each in elements[:index])
            if element.text == "x" and not is_first and any(e.is_glue for e in elements[index + 1 :][:1]):
                element = dataclasses.replace(element, kind=Piece.TIMES)
        marked.append(element)
    return tuple(marked)


def _is_number(field: Field) -> bool:
    constraint = field.constraint
    is_integer = constraint.only_class is ir.IntegerAttr and not isinstance(constraint, Enumeration)
    return is_integer and constraint.exact_type not in (None, "i1")


def _check_references(source: FormatText, elements: Sequence[Element]) -> None:
    parsed: set[tuple[Piece, Field | None]] = set()
    for element in walk(elements):
        for child in element.children:
            target = child.children[0] if child.kind is Piece.REFERENCE else None
            if target and (target.kind, target.field) not in parsed:
                source.fail(child.position, "ref() needs this to come earlier in the format")
        parsed.add((Piece.VARIABLE if element.text == "flag" else element.kind, element.field))


def _mentioned(
    source: FormatText, elements: Sequence[Element], fields: Sequence[Field], piece: Piece
) -> set[Field]:
    """Returns the fields whose values, or whose types, the format has. It may have each only once."""
    seen: set[Field] = set()
    for element in walk(elements):
        field = element.field
        is_flag = element.kind is Piece.GROUP and element.text == "flag"
        if field is None or (Piece.VARIABLE if is_flag else element.kind) is not piece:
            continue
        meant = [field]
        if field in ALL.values():
            meant += of_kind(fields, field.kind)
            needs_sizes = piece is Piece.VARIABLE or field.kind is Kind.RESULT
            if needs_sizes and has_segments(fields, field.kind):
                source.fail(element.position, f"this cannot tell the {field.name} apart: name each of them")
        for twice in seen.intersection(meant):
            what = "" if piece is Piece.VARIABLE else "the type of "
            source.fail(element.position, f"{what}'{twice.name}' is already in the format")
        seen.update(meant)
    return seen


def _deduce_type(field: Field, typed: set[Field], traits: TraitSet, syntax: Syntax) -> bool:
    """Follows `deduceTypes` in cpp/engine/dialect/OpFields.cpp."""
    if field.kind is Kind.RESULT and field.arity is Arity.OPTIONAL:
        return False
    if (field.kind is Kind.OPERAND or field.is_single) and _has_one_type(field, typed, traits, syntax):
        return True
    for relation in traits.relations:
        source = relation.source
        is_there = source.arity is not Arity.OPTIONAL
        if relation.target is field and is_there and (source in typed or source.kind is Kind.ATTRIBUTE):
            return True
        if relation.target is field and source.is_single and _has_one_type(source, typed, traits, syntax):
            return True
    return False


def _has_one_type(field: Field, typed: set[Field], traits: TraitSet, syntax: Syntax) -> bool:
    peers = [peer for peer in traits.with_type_of(field) if peer.is_single]
    if any(each.constraint.exact_type for each in (field, *peers)):
        return True
    sources = [peer for peer in peers if peer in typed or peer.kind is Kind.ATTRIBUTE]
    syntax.type_sources.update(sources[:1])
    return bool(sources)
