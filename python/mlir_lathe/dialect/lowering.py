"""Works out what the engine needs to know about an op, a type or an attribute in one context.

Each tuple here has the members of the struct in cpp/engine/dialect/Definition.h, in the same order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from mlir import ir

from ..support.errors import UsageError
from ..support.lending import LentClass
from .annotations import checked_default
from .constraints import ArrayOf, Constraint, Enumeration, Keywords, Lowered, OfClass, Refined
from .elements import SIGNATURE_FIELDS, AttrSyntax, Element, Piece, Syntax, own_definition, walk
from .fields import Arity, Field, Kind, blame, has_segments, of_kind
from .traits import TraitSet
from .values import parse_type

Ref = tuple[Kind, int]

_SHAPES = (AttrSyntax.DIMENSIONS, AttrSyntax.DIMENSIONS_AND_X)
_SUFFIXES = {Arity.SINGLE: "", Arity.OPTIONAL: "?", Arity.VARIADIC: "..."}
_DICTIONARIES = Refined(OfClass(ir.ArrayAttr), "an array of dictionaries")
_OF_TRAITS: dict[str, Constraint] = {"arg_attrs": _DICTIONARIES, "res_attrs": _DICTIONARIES}


class Member(Protocol):
    """What is read here of the definition of an op, a type or an attribute."""

    cls: type
    noun: str
    name: str
    fields: tuple[Field, ...]
    syntax: Syntax
    hooks: dict[str, Callable[..., Any]]
    traits: TraitSet
    serial_number: int


class _Field(NamedTuple):
    name: str
    arity: Arity
    constraint: Lowered
    summary: str
    exact_type: ir.Type | None = None
    peers: Sequence[Ref] = ()
    undeduced: str = ""
    onward: Sequence[Ref] = ()
    referents: Sequence[str] = ()
    default: ir.Attribute | None = None
    syntax: AttrSyntax = AttrSyntax.PLAIN
    keywords: Sequence[str] = ()
    choices: Sequence[ir.Attribute] = ()
    takes_quotes: bool = False
    unwritten: ir.Attribute | None = None
    element: Sequence[_Field] = ()
    parametric: Member | None = None


class _FormatElement(NamedTuple):
    kind: Piece
    text: str
    field: Ref | None
    children: Sequence[_FormatElement]
    others: Sequence[_FormatElement] = ()
    expected: str = ""
    elided: Sequence[str] = ()


class _Definition(NamedTuple):
    name: str
    fields_by_kind: list[list[_Field]]
    format: list[_FormatElement] | None
    traits: dict[str, int]
    origin: LentClass


class _OpDefinition(NamedTuple):
    shared: _Definition
    segment_names: list[str | None]
    wrong_counts: list[str]
    roles: dict[str, list[Ref]]
    parents: Sequence[str]
    implicit_terminator: str | None
    default_dialect: str | None
    constant_value: Ref | None
    effects: list[tuple[Any, Ref | None]]
    type_groups: list[tuple[list[Ref], str, bool]]
    relations: list[tuple[Ref, Ref, str]]


class _ParametricDefinition(NamedTuple):
    shared: _Definition
    is_type: bool
    identities: list[int]


def lower_parametric(member: Member, context: ir.Context) -> _ParametricDefinition:
    identities = [member.serial_number, *map(id, member.cls.__mro__)]
    return _ParametricDefinition(
        _shared(member, dict.fromkeys(member.traits.names, 0), context), member.noun == "type", identities
    )


def lower_op(member: Member, context: ir.Context) -> _OpDefinition:
    fields, traits = member.fields, member.traits
    slots = _take_slots(member)
    names = {*traits.names, *_derived_traits(member)}
    if "InferTypeOpInterface" not in slots:
        # Builders, parsers and rules infer without the interface too.
        names.discard("InferTypeOpInterface")
    segments = {kind: _segment_name(fields, kind) for kind in Kind}
    constant = [field for field in of_kind(fields, Kind.ATTRIBUTE) if field.key == traits.constant_value]
    return _OpDefinition(
        _shared(member, dict.fromkeys(names, 0) | slots, context),
        list(segments.values()),
        [_wrong_count(fields, kind, name) for kind, name in segments.items()],
        {role: _refs(group) for role, group in traits.roles.items()},
        traits.parents,
        traits.implicit_terminator,
        traits.default_dialect,
        _ref(constant[0]) if constant else None,
        [(effect, _ref(field) if field else None) for effect, field in traits.effects],
        [
            (_refs(group.fields), group.leniency, group.may_differ and member.syntax.omits_types)
            for group in traits.type_groups
        ],
        [(_ref(each.source), _ref(each.target), each.transform) for each in traits.relations],
    )


def _ref(field: Field) -> Ref:
    return field.kind, field.index


def _refs(fields: Iterable[Field]) -> list[Ref]:
    return [_ref(field) for field in fields]


def _shared(member: Member, traits: dict[str, int], context: ir.Context) -> _Definition:
    by_kind = [[_field(member, field, context) for field in of_kind(member.fields, kind)] for kind in Kind]
    attributes = by_kind[Kind.ATTRIBUTE.value]
    for name in member.traits.inherent[len(attributes) :]:
        constraint = _OF_TRAITS.get(name, OfClass(ir.Attribute))
        attributes.append(_Field(name, Arity.OPTIONAL, constraint.lower(context), str(constraint)))
    elements = None if member.syntax.elements is None else _elements(member, member.syntax.elements)
    return _Definition(member.name, by_kind, elements, traits, LentClass(member.cls, member.hooks))


# Fields


def _field(member: Member, field: Field, context: ir.Context) -> _Field:
    with blame(f"field '{field.name}'"):
        if field.kind is Kind.ATTRIBUTE:
            return _attribute(member, field, context)
        constraint, peers = field.constraint, member.traits.with_type_of(field)
        with_types = (each for each in peers if each.is_single and each.kind is not Kind.ATTRIBUTE)
        exact_type = next(filter(None, (each.constraint.exact_type for each in (field, *with_types))), None)
        return _Field(
            field.key,
            field.arity,
            constraint.lower(context),
            str(constraint),
            exact_type=parse_type(exact_type, context) if exact_type else None,
            peers=_refs(peers),
            undeduced=_undeduced(member, field, peers),
            onward=_refs(member.traits.onward.get(field, ())),
            parametric=own_definition(constraint) if field.is_single else None,
        )


def _attribute(member: Member, field: Field, context: ir.Context) -> _Field:
    constraint, syntax = field.constraint, member.syntax
    form = syntax.attributes.get(field, AttrSyntax.PLAIN)
    implied_type, item = syntax.implied_types.get(field), syntax.items.get(field)
    lowered = constraint.lower(context)
    choices = constraint.choices(context) if isinstance(constraint, (Keywords, Enumeration)) else {}
    is_flags = form in (AttrSyntax.FLAGS, AttrSyntax.QUOTED_FLAGS)
    unwritten: ir.Attribute | None = None
    if form in (AttrSyntax.LIST, AttrSyntax.DIMENSIONS):
        array_class: Any = ir.ArrayAttr if isinstance(constraint, ArrayOf) else ir.DenseI64ArrayAttr
        unwritten = array_class.get([], context)
    return _Field(
        field.key,
        field.arity,
        ("all_of", lowered, ("shape",)) if form in _SHAPES else lowered,
        _summary(member, field),
        exact_type=parse_type(implied_type, context) if implied_type else None,
        referents=member.traits.referents.get(field, ()),
        default=checked_default(field, context),
        syntax=form,
        keywords=list(choices),
        choices=list(choices.values()),
        takes_quotes=is_flags or not all(word.isidentifier() and word.isascii() for word in choices),
        unwritten=unwritten,
        element=[_attribute(member, item, context)] if item else (),
        parametric=own_definition(constraint),
    )


def _summary(member: Member, field: Field) -> str:
    return f"{field.constraint}{', with no negative size' * (member.syntax.attributes.get(field) in _SHAPES)}"


def _undeduced(member: Member, field: Field, peers: Sequence[Field]) -> str:
    for peer in of_kind(peers, Kind.ATTRIBUTE):
        return f"cannot take the type of '{field.key}' from '{peer.key}', which has none"
    message = f"cannot deduce the type of '{field.key}'"
    for relation in member.traits.relations:
        if relation.target is field:
            return f"{message}: '{relation.source.key}' must be {relation.source.constraint}"
    return message


def _segment_name(fields: Sequence[Field], kind: Kind) -> str | None:
    return (
        f"{kind}SegmentSizes" if kind in (Kind.OPERAND, Kind.RESULT) and has_segments(fields, kind) else None
    )


def _wrong_count(fields: Sequence[Field], kind: Kind, segment_name: str | None) -> str:
    listed = ", ".join(field.key + _SUFFIXES[field.arity] for field in of_kind(fields, kind))
    if segment_name:
        return f"requires an '{segment_name}' array<i32> that shares its {{0}} {kind}s among ({listed})"
    return f"requires the {kind}s ({listed}), but has {{0}}"


# Formats


def _elements(member: Member, elements: Iterable[Element]) -> list[_FormatElement]:
    return [_element(member, element) for element in elements]


def _element(member: Member, element: Element) -> _FormatElement:
    if element.kind is Piece.STRUCT:
        groups = [_struct_member(member, child) for child in element.children]
        return _FormatElement(Piece.ANY_ORDER, ",", None, groups, expected=_expected(member, element))
    children, others = element.children, element.otherwise
    if element.kind is Piece.CUSTOM:
        others = tuple(child.children[0] for child in children if child.kind is Piece.REFERENCE)
        children = tuple(child for child in children if child.kind is not Piece.REFERENCE)
    return _FormatElement(
        element.kind,
        element.text,
        _ref(element.field) if element.field else None,
        _elements(member, children),
        _elements(member, others),
        _expected(member, element),
        _elided(member, element.kind) if element.kind in (Piece.ATTR_DICT, Piece.PROP_DICT) else (),
    )


def _struct_member(member: Member, variable: Element) -> _FormatElement:
    """The group `name = value`."""
    field, position = variable.field, variable.position
    assert field
    parts = (Element(Piece.KEYWORD, position, field.key), Element(Piece.PUNCTUATION, position, "="), variable)
    expected = "" if field.may_be_omitted else _expected(member, variable)
    return _FormatElement(Piece.GROUP, "", _ref(field), _elements(member, parts), expected=expected)


def _expected(member: Member, element: Element) -> str:
    field = None if element.kind is Piece.GROUP else element.field
    if element.is_literal:
        return f"expected '{element.text}'"
    if element.kind is Piece.STRUCT:
        names = ", ".join(f"'{child.field.key}'" for child in element.children if child.field)
        return f"expected each of {names} at most once, and nothing else"
    if field and field.kind is Kind.ATTRIBUTE:
        return f"expected attribute '{field.key}', which is {_summary(member, field)}"
    if field and field.is_single:
        return f"expected {'the type of ' * (element.kind is Piece.TYPES)}{field.kind} '{field.key}'"
    return ""


def _elided(member: Member, dictionary: Piece) -> list[str]:
    """The attributes that have another place in the format."""
    names = [name for kind in Kind if (name := _segment_name(member.fields, kind))]
    for element in walk(member.syntax.elements or ()):
        if element.field and element.field.kind is Kind.ATTRIBUTE:
            names.append(element.field.key)
        elif element.kind is Piece.SIGNATURE:
            names += SIGNATURE_FIELDS
        elif element.kind is Piece.PROP_DICT and dictionary is Piece.ATTR_DICT:
            names += member.traits.inherent
    return names


# Traits


def _derived_traits(member: Member) -> Iterable[str]:
    traits = member.traits
    if "NoTerminator" in traits.names and {"SingleBlock", "SymbolTable"} & {*traits.names}:
        yield "ImpliesBlock"
    has_exact_types = all(field.constraint.exact_type for field in of_kind(member.fields, Kind.RESULT))
    if "infer_return_types" in member.hooks or traits.same_types or traits.relations or has_exact_types:
        yield "MayInferResults"


class _Slots:
    """Numbers names for all the contexts of the process: see cpp/engine/dialect/StaticInterfaces.cpp."""

    def __init__(self, size: int, limit: str | None = None) -> None:
        self._size, self._limit = size, limit
        self._taken: dict[str, int] = {}

    def take(self, name: str) -> int | None:
        if name in self._taken or len(self._taken) < self._size:
            return self._taken.setdefault(name, len(self._taken))
        if self._limit:
            raise UsageError(f"a process can have {self._size} {self._limit}, and no more")
        return None


_SLOTS = {
    "CastOpInterface": _Slots(256, "differently named ops with CastOpInterface"),
    "InferTypeOpInterface": _Slots(1024),
    "OpAsmOpInterface": _Slots(256, "different default dialects"),
}


def _take_slots(member: Member) -> dict[str, int]:
    taken = {}
    for interface, slots in _SLOTS.items():
        name = member.traits.default_dialect if interface == "OpAsmOpInterface" else member.name
        if name and interface in member.traits.names and (slot := slots.take(name)) is not None:
            taken[interface] = slot
    return taken
