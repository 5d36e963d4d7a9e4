"""Works out what the traits of a class amount to together, and refuses those that contradict each other."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..support.errors import UsageError
from .fields import Field, Kind, blame, count_flexible, has_segments, of_kind
from .mixins import is_interface
from .traits import AttributeMarker, Trait, TraitSet, TypeMarker


def _instances(traits: Iterable[Any]) -> Iterable[Trait]:
    for trait in traits:
        if is_interface(trait):
            raise UsageError(f"{trait.__name__} is an interface of your own: list it among the bases")
        if isinstance(trait, type) and issubclass(trait, Trait):
            try:
                trait = trait()
            except TypeError:
                raise UsageError(f"{trait.__name__} needs arguments") from None
        if not isinstance(trait, Trait):
            raise UsageError(f"{trait!r} is not a trait. Traits are objects such as lathe.Pure")
        yield trait


def combine_parametric_traits(traits: Iterable[Any], *, is_type: bool) -> TraitSet:
    combined = TraitSet()
    for trait in _instances(traits):
        if not isinstance(trait, TypeMarker if is_type else AttributeMarker):
            raise UsageError(f"{trait!r} is not for {'types' if is_type else 'attributes'}")
        trait.add_to(combined, ())
    return combined


def shape_fields(traits: Iterable[Any], fields: tuple[Field, ...]) -> tuple[Field, ...]:
    for trait in _instances(traits):
        with blame(repr(trait)):
            fields = trait.shape_fields(fields)
    return fields


def combine_traits(traits: Iterable[Any], fields: Sequence[Field]) -> TraitSet:
    combined = TraitSet(inherent=[field.key for field in of_kind(fields, Kind.ATTRIBUTE)])
    for trait in _instances(traits):
        if isinstance(trait, (TypeMarker, AttributeMarker)):
            raise UsageError(f"{trait!r} is not for ops")
        with blame(repr(trait)):
            trait.add_to(combined, fields)

    names = combined.names
    for variable in dict.fromkeys(field.type_variable for field in fields if field.type_variable):
        combined.require_same_type(field for field in fields if field.type_variable is variable)
    if "SameOperandsAndResultType" in names:
        combined.require_same_type(of_kind(fields, Kind.OPERAND, Kind.RESULT), "shapes")
    if "SameTypeOperands" in names:
        combined.require_same_type(of_kind(fields, Kind.OPERAND))

    _check_consistency(combined, fields)
    has_destinations = {"DestinationStyleOpInterface", "RecursiveMemoryEffects"} <= {*names}
    if combined.effects or "NoMemoryEffect" in names or has_destinations:
        names.append("MemoryEffectOpInterface")
    if "AlwaysSpeculatable" in names or "RecursivelySpeculatable" in names:
        names.append("ConditionallySpeculatable")
    if "ConstantLike" in names:
        combined.constant_value = _constant_value(fields).key
    if "Symbol" in names:
        combined.inherent.append("sym_visibility")
    for kind in (Kind.OPERAND, Kind.RESULT):
        if has_segments(fields, kind):
            names.append(f"AttrSized{str(kind).title()}Segments")
            combined.inherent.append(f"{kind}SegmentSizes")
    results = of_kind(fields, Kind.RESULT)
    has_sizes = count_flexible(fields, Kind.RESULT) > 1 or has_segments(fields, Kind.RESULT)
    if results and not has_sizes and all(map(combined.type_source, results)):
        names.append("InferTypeOpInterface")
    combined.inherent = list(dict.fromkeys(combined.inherent))
    return combined


def _check_consistency(traits: TraitSet, fields: Sequence[Field]) -> None:
    names = set(traits.names)
    regions = of_kind(fields, Kind.REGION)
    if "NoMemoryEffect" in names and (traits.effects or "RecursiveMemoryEffects" in names):
        raise UsageError("Pure and NoMemoryEffect say that the op has no effects, but it declares some")
    if {"AlwaysSpeculatable", "RecursivelySpeculatable"} <= names:
        raise UsageError("Pure and AlwaysSpeculatable contradict RecursivelySpeculatable")
    if of_kind(fields, Kind.SUCCESSOR) and "Terminator" not in names:
        raise UsageError("an op with successors needs the trait Terminator")
    if "RegionBranchTerminatorOpInterface" in names and (
        "Terminator" not in names or of_kind(fields, Kind.RESULT, Kind.SUCCESSOR)
    ):
        raise UsageError("an op that ends a region needs the trait Terminator, and no results or successors")
    if {"CallOpInterface", "CallableOpInterface"} <= names:
        raise UsageError("an op cannot be both a call and callable")
    if "NoTerminator" in names and of_kind(traits.roles.get("signature", ()), Kind.RESULT):
        raise UsageError("a callable that is a value needs a terminator: MLIR may inline it into any call")
    if {"NoTerminator", "SingleBlockImplicitTerminator"} <= names:
        raise UsageError("NoTerminator contradicts SingleBlockImplicitTerminator")
    if "CastOpInterface" in names and not of_kind(fields, Kind.RESULT):
        raise UsageError("a cast needs a result")
    if "SymbolTable" in names and [region.is_single for region in regions] != [True]:
        raise UsageError("SymbolTable needs exactly one region")
    if "Symbol" in names:
        if not any(f.name == "sym_name" and f.is_single for f in of_kind(fields, Kind.ATTRIBUTE)):
            raise UsageError("Symbol needs the field 'sym_name: str'")
        if of_kind(fields, Kind.RESULT):
            raise UsageError("a Symbol cannot have results")


def _constant_value(fields: Sequence[Field]) -> Field:
    required = [field for field in fields if not (field.kind is Kind.ATTRIBUTE and field.may_be_omitted)]
    attributes = of_kind(required, Kind.ATTRIBUTE) or [
        field for field in of_kind(fields, Kind.ATTRIBUTE) if field.is_single
    ]
    others = [(field.kind, field.is_single) for field in required if field not in attributes]
    if len(attributes) != 1 or others != [(Kind.RESULT, True)]:
        raise UsageError("a ConstantLike op has one required attribute, one result and no operands")
    return attributes[0]
