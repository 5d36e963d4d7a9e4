"""Traits, under their names in ODS."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ..errors import UsageError
from .fields import Arity, Field, Kind, blame, find_field, of_kind


class Effect(enum.Enum):
    READ = 0
    WRITE = 1
    ALLOCATE = 2
    FREE = 3


@dataclass
class TraitSet:
    """What the traits of one op add up to."""

    names: list[str] = dataclasses.field(default_factory=list)
    effects: list[tuple[Effect, Field | None]] | None = None
    """None if they are unknown."""
    same_types: list[list[Field]] = dataclasses.field(default_factory=list)
    """Disjoint groups."""
    parents: list[str] = dataclasses.field(default_factory=list)
    forwarded: dict[Field, Field] = dataclasses.field(default_factory=dict)
    """The operands that each successor is given."""
    constant_value: str | None = None

    def require_same_type(self, fields: Iterable[Field]) -> None:
        group = dict.fromkeys(fields)
        for other in [other for other in self.same_types if group.keys() & other]:
            self.same_types.remove(other)
            group = dict.fromkeys(other) | group
        self.same_types.append(list(group))

    def with_type_of(self, field: Field) -> list[Field]:
        """Returns the other fields that must have the type of `field`."""
        return [peer for group in self.same_types if field in group for peer in group if peer is not field]


class Trait:
    def apply(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        raise NotImplementedError

    def __repr__(self) -> str:
        return type(self).__name__


class _Marker(Trait):
    """A trait without arguments. It stands for the native traits that it names, by default its own."""

    def __init__(self, name: str, *parts: str) -> None:
        self._name, self._parts = name, parts or (name,)

    def __repr__(self) -> str:
        return self._name

    def apply(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names += self._parts


AlwaysSpeculatable = _Marker("AlwaysSpeculatable")
Commutative = _Marker("Commutative")
ConstantLike = _Marker("ConstantLike")
HasOnlyGraphRegion = _Marker("HasOnlyGraphRegion")
IsolatedFromAbove = _Marker("IsolatedFromAbove")
NoMemoryEffect = _Marker("NoMemoryEffect")
NoTerminator = _Marker("NoTerminator")
Pure = _Marker("Pure", "NoMemoryEffect", "AlwaysSpeculatable")
RecursiveMemoryEffects = _Marker("RecursiveMemoryEffects")
RecursivelySpeculatable = _Marker("RecursivelySpeculatable")
SameOperandsAndResultType = _Marker("SameOperandsAndResultType")
SameTypeOperands = _Marker("SameTypeOperands")
SingleBlock = _Marker("SingleBlock")
Symbol = _Marker("Symbol")
SymbolTable = _Marker("SymbolTable")
Terminator = _Marker("Terminator")


class _MemoryEffect(Trait):
    _effect: ClassVar[Effect]

    def __init__(self, *fields: str) -> None:
        self._fields = fields

    def apply(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        targets = [find_field(fields, name, Kind.OPERAND, Kind.RESULT) for name in self._fields]
        traits.effects = traits.effects or []
        traits.effects += [(self._effect, target) for target in targets] or [(self._effect, None)]


class MemRead(_MemoryEffect):
    """The op reads the named operands or results, or if none is named any memory."""

    _effect = Effect.READ


class MemWrite(_MemoryEffect):
    """The op writes to the named operands or results, or if none is named to any memory."""

    _effect = Effect.WRITE


class MemAlloc(_MemoryEffect):
    """The op allocates the named results. It is erased if they are unused, but never merged with another."""

    _effect = Effect.ALLOCATE


class MemFree(_MemoryEffect):
    """The op frees the named operands."""

    _effect = Effect.FREE


class AllTypesMatch(Trait):
    """The named operands, results and attributes have one type."""

    def __init__(self, *fields: str) -> None:
        self._fields = fields

    def apply(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        if len(self._fields) < 2:
            raise UsageError('name two or more fields: AllTypesMatch("lhs", "result")')
        kinds = (Kind.OPERAND, Kind.RESULT, Kind.ATTRIBUTE)
        traits.require_same_type(find_field(fields, name, *kinds) for name in self._fields)


class HasParent(Trait):
    """The op is directly inside one of these ops, given by class or by name."""

    def __init__(self, *parents: type | str) -> None:
        self._parents = parents

    def apply(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        names = [getattr(parent, "OPERATION_NAME", parent) for parent in self._parents]
        if not names or not all(isinstance(name, str) and "." in name for name in names):
            raise UsageError(f"expected op classes or names such as 'func.func', got {self._parents}")
        traits.names.append("HasParent")
        traits.parents = [str(name) for name in names]


class BranchOpInterface(Trait):
    """Says which operands become the arguments of each successor: `BranchOpInterface(dest="arguments")`."""

    def __init__(self, **operands_by_successor: str) -> None:
        self._forwarded = operands_by_successor

    def apply(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names.append("BranchOpInterface")
        for successor_name, operands_name in self._forwarded.items():
            successor = find_field(fields, successor_name, Kind.SUCCESSOR)
            operands = find_field(fields, operands_name, Kind.OPERAND)
            if not successor.is_single:
                raise UsageError(f"'{successor.name}' must be exactly one block")
            if operands.arity is not Arity.VARIADIC or operands in traits.forwarded.values():
                raise UsageError(
                    f"'{operands.name}' must be a Sequence that only '{successor.name}' is given, "
                    "since MLIR adds and removes block arguments"
                )
            traits.forwarded[successor] = operands


def combine_traits(traits: Iterable[Any], fields: Sequence[Field]) -> TraitSet:
    combined = TraitSet()
    for trait in traits:
        if isinstance(trait, type) and issubclass(trait, Trait):
            trait = trait()
        if not isinstance(trait, Trait):
            raise UsageError(f"{trait!r} is not a trait. Traits are objects such as lathe.Pure")
        with blame(repr(trait)):
            trait.apply(combined, fields)

    for variable in dict.fromkeys(field.type_variable for field in fields if field.type_variable):
        combined.require_same_type(field for field in fields if field.type_variable is variable)
    if "SameOperandsAndResultType" in combined.names:
        combined.require_same_type(of_kind(fields, Kind.OPERAND, Kind.RESULT))
    if "SameTypeOperands" in combined.names:
        combined.require_same_type(of_kind(fields, Kind.OPERAND))

    _check_consistency(combined, fields)
    if "NoMemoryEffect" in combined.names:
        combined.effects = []
    if "ConstantLike" in combined.names:
        combined.constant_value = _constant_value(fields).name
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
