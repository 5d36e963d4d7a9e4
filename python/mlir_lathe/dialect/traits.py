"""Traits, under their names in ODS."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .accessors import make_picker
from .fields import Arity, Field, Kind, find_field, of_kind
from .mixins import is_interface


class Effect(enum.Enum):
    READ = 0
    WRITE = 1
    ALLOCATE = 2
    FREE = 3


class Resource(enum.Enum):
    """What an effect is on. The last two are the transform dialect's."""

    MEMORY = 0
    HANDLE = 1
    PAYLOAD = 2


@dataclass(frozen=True)
class Relation:
    """The types of `target` follow from those of `source`."""

    source: Field
    target: Field
    transform: str
    """Empty if they are the same, "element_type", or the name of a hook."""
    function: Callable[[list[ir.Type]], list[ir.Type]]


@dataclass(frozen=True)
class TypeGroup:
    """Fields that must have one type."""

    fields: list[Field]
    leniency: str = ""
    """What else will do: equal "lists" of types, compatible "shapes", or what the hook so named accepts."""
    function: Callable[[list[ir.Type]], bool] | None = None

    @property
    def may_differ(self) -> bool:
        return self.leniency not in ("", "lists")


@dataclass
class TraitSet:
    """What the traits of one class add up to."""

    names: list[str] = dataclasses.field(default_factory=list)
    """The keys of the native table, in cpp/engine/dialect/OpTraits.cpp."""
    roles: dict[str, list[Field]] = dataclasses.field(default_factory=dict)
    """What the native models read, under keys that each model shares with its trait."""
    onward: dict[Field, list[Field]] = dataclasses.field(default_factory=dict)
    """The operands that a successor gets, or where control goes from a region."""
    referents: dict[Field, list[str]] = dataclasses.field(default_factory=dict)
    """The ops that a symbol may refer to."""
    parents: Sequence[str] = ()
    implicit_terminator: str | None = None
    default_dialect: str | None = None
    inherent: list[str] = dataclasses.field(default_factory=list)
    """The names of the attributes that belong to the op."""
    effects: list[tuple[Effect, Field | None]] = dataclasses.field(default_factory=list)
    same_types: list[list[Field]] = dataclasses.field(default_factory=list)
    """Disjoint groups, in which a type that is not given is that of the others."""
    type_groups: list[TypeGroup] = dataclasses.field(default_factory=list)
    relations: list[Relation] = dataclasses.field(default_factory=list)
    constant_value: str | None = None
    models: list[Any] = dataclasses.field(default_factory=list)
    attachments: list[Any] = dataclasses.field(default_factory=list)
    """Each `Model` among the traits, and the `Attachment`s that they make of the class's methods."""
    verifiers: list[Callable[[Any], str | None]] = dataclasses.field(default_factory=list)

    def give(self, role: str, *fields: Field) -> None:
        """Operands that share a role must be next to each other."""
        if self.roles.setdefault(role, list(fields)) != list(fields):
            raise UsageError(f"another trait has named other fields as the op's {role}")
        indices = [field.index for field in of_kind(fields, Kind.OPERAND)]
        if indices and indices != list(range(indices[0], indices[0] + len(indices))):
            raise UsageError(f"the operands {', '.join(f.name for f in fields)} must follow one another")

    def share_type(self, fields: Iterable[Field]) -> list[Field]:
        given = list(fields)
        group = dict.fromkeys(given)
        for other in [other for other in self.same_types if group.keys() & other]:
            self.same_types.remove(other)
            group = dict.fromkeys(other) | group
        self.same_types.append(list(group))
        return given

    def require_same_type(self, fields: Iterable[Field], leniency: str = "") -> None:
        self.type_groups.append(TypeGroup(self.share_type(fields), leniency))

    def with_type_of(self, field: Field) -> list[Field]:
        """Returns the other fields that must have the type of `field`."""
        return [peer for group in self.same_types if field in group for peer in group if peer is not field]

    def type_source(self, result: Field) -> Field | Relation | str | None:
        """Returns the type of `result`, the operand or attribute that has it, or how it follows from one."""
        if result.is_single:
            peers = [peer for peer in self.with_type_of(result) if peer.is_single]
            for field in (result, *peers):
                if field.constraint.exact_type:
                    return field.constraint.exact_type
            for peer in of_kind(peers, Kind.OPERAND) + of_kind(peers, Kind.ATTRIBUTE):
                return peer
        for relation in self.relations:
            arities = (relation.source.arity, result.arity)
            if relation.target is result and relation.source.kind is not Kind.RESULT:
                return None if Arity.OPTIONAL in arities else relation
        return None


class Trait:
    native_names: tuple[str, ...] = ()
    """What MLIR calls the traits and interfaces that this stands for."""

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names += self.native_names

    @classmethod
    def is_on(cls, op: ir.OpView | ir.Operation, names: Sequence[str]) -> bool:
        """Whether `op` has all that the `native_names` of such a trait stand for."""
        return all(_lathe.has_trait(op, name) for name in names)

    def shape_fields(self, fields: tuple[Field, ...]) -> tuple[Field, ...]:
        """Returns the op's fields as this trait changes them, before any trait is added."""
        return fields

    def __repr__(self) -> str:
        return type(self).__name__


class _Marker(Trait):
    """A trait without arguments. It stands for the native traits that it names, by default its own."""

    def __init__(self, name: str, *parts: str) -> None:
        self._name, self.native_names = name, parts or (name,)

    def __repr__(self) -> str:
        return self._name


class TypeMarker(_Marker):
    """An interface of types."""


class AttributeMarker(_Marker):
    """An interface of attributes."""


class _SameSize(_Marker):
    """The optional and variadic fields of a kind have one size, so the op need not store their sizes."""

    def __init__(self, name: str, kind: Kind) -> None:
        super().__init__(name)
        self._kind, self.native_names = kind, ()

    def shape_fields(self, fields: tuple[Field, ...]) -> tuple[Field, ...]:
        return tuple(dataclasses.replace(f, shares_size=True) if f.kind is self._kind else f for f in fields)


TypedAttr = AttributeMarker("TypedAttr")
MemRefElementTypeInterface = TypeMarker("MemRefElementTypeInterface")
VectorElementTypeInterface = TypeMarker("VectorElementTypeInterface")

AffineScope = _Marker("AffineScope")
AlwaysSpeculatable = _Marker("AlwaysSpeculatable")
AutomaticAllocationScope = _Marker("AutomaticAllocationScope")
CastOpInterface = _Marker("CastOpInterface")
Commutative = _Marker("Commutative")
ConstantLike = _Marker("ConstantLike")
Elementwise = _Marker("Elementwise")
ElementwiseMappable = _Marker(
    "ElementwiseMappable", "Elementwise", "Scalarizable", "Vectorizable", "Tensorizable"
)
HasOnlyGraphRegion = _Marker("HasOnlyGraphRegion")
IsolatedFromAbove = _Marker("IsolatedFromAbove")
NoMemoryEffect = _Marker("NoMemoryEffect")
NoRegionArguments = _Marker("NoRegionArguments")
NoTerminator = _Marker("NoTerminator")
Pure = _Marker("Pure", "NoMemoryEffect", "AlwaysSpeculatable")
RecursiveMemoryEffects = _Marker("RecursiveMemoryEffects")
RecursivelySpeculatable = _Marker("RecursivelySpeculatable")
SameOperandsAndResultElementType = _Marker("SameOperandsAndResultElementType")
SameOperandsAndResultShape = _Marker("SameOperandsAndResultShape")
SameOperandsAndResultType = _Marker("SameOperandsAndResultType")
SameOperandsElementType = _Marker("SameOperandsElementType")
SameOperandsShape = _Marker("SameOperandsShape")
SameTypeOperands = _Marker("SameTypeOperands")
SameVariadicOperandSize = _SameSize("SameVariadicOperandSize", Kind.OPERAND)
SameVariadicResultSize = _SameSize("SameVariadicResultSize", Kind.RESULT)
ShapePolymorphic = _Marker("ShapePolymorphic", "ShapePolymorphic", "VerifiedBySignature")
SingleBlock = _Marker("SingleBlock")
Symbol = _Marker("Symbol")
SymbolTable = _Marker("SymbolTable")
Terminator = _Marker("Terminator")
VerifiedBySignature = _Marker("VerifiedBySignature")


class VariadicOfVariadic(Trait):
    """The variadic `operands` are a list of lists, whose sizes are in the `ir.DenseI32ArrayAttr` `sizes`."""

    def __init__(self, operands: str, sizes: str) -> None:
        self._operands, self._sizes = operands, sizes

    def shape_fields(self, fields: tuple[Field, ...]) -> tuple[Field, ...]:
        operands = find_field(fields, self._operands, Kind.OPERAND)
        sizes = find_field(fields, self._sizes, Kind.ATTRIBUTE)
        if operands.arity is not Arity.VARIADIC:
            raise UsageError(f"'{operands.name}' must be a Sequence")
        if not sizes.is_single or sizes.constraint.only_class is not ir.DenseI32ArrayAttr:
            raise UsageError(f"'{sizes.name}' must be an ir.DenseI32ArrayAttr")
        return tuple(dataclasses.replace(f, group_sizes=sizes.key) if f is operands else f for f in fields)

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        operands = find_field(fields, self._operands, Kind.OPERAND)
        pick = make_picker(dataclasses.replace(operands, group_sizes=None), fields)

        def verify(op: Any) -> str | None:
            count, sizes = len(pick(op.operation.operands, op)), list(getattr(op, self._sizes))
            if sum(sizes) != count or min(sizes, default=0) < 0:
                return f"needs '{self._sizes}' to share the {count} operands of '{self._operands}'"
            return None

        traits.verifiers.append(verify)


class MemoryEffect(Trait):
    """As a trait it names fields. Where `get_effects` returns it, values will do too."""

    kind: Effect
    resource = Resource.MEMORY

    def __init__(self, *targets: str | ir.Value[Any] | Sequence[ir.Value[Any]]) -> None:
        self.targets = targets

    @staticmethod
    def on(target: str | ir.Value[Any] | None, kind: Effect, resource: Resource) -> MemoryEffect:
        effect = MemoryEffect() if target is None else MemoryEffect(target)
        effect.kind, effect.resource = kind, resource
        return effect

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        targets = [find_field(fields, name, Kind.OPERAND, Kind.RESULT) for name in self.targets]
        traits.effects += [(self.kind, target) for target in targets] or [(self.kind, None)]


class MemRead(MemoryEffect):
    """The op reads the named operands or results, or if none is named any memory."""

    kind = Effect.READ


class MemWrite(MemoryEffect):
    """The op writes to the named operands or results, or if none is named to any memory."""

    kind = Effect.WRITE


class MemAlloc(MemoryEffect):
    """The op allocates the named results. It is erased if they are unused, but never merged with another."""

    kind = Effect.ALLOCATE


class MemFree(MemoryEffect):
    """The op frees the named operands."""

    kind = Effect.FREE


class AllTypesMatch(Trait):
    """The named operands, results and attributes have one type.

    If they differ, `compatible` gets a list of their types, and says whether those will do all the same.
    """

    def __init__(self, *fields: str, compatible: Callable[[list[Any]], object] | None = None) -> None:
        self._fields, self._compatible = fields, compatible

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        if len(self._fields) < 2:
            raise UsageError('name two or more fields: AllTypesMatch("lhs", "result")')
        kinds = (Kind.OPERAND, Kind.RESULT, Kind.ATTRIBUTE)
        group = traits.share_type(find_field(fields, name, *kinds) for name in self._fields)
        if (compatible := self._compatible) is None:
            are_lists = all(field.arity is Arity.VARIADIC for field in group)
            traits.type_groups.append(TypeGroup(group, "lists" * are_lists))
        elif callable(compatible):
            hook = f"AllTypesMatch {len(traits.type_groups)}"
            traits.type_groups.append(TypeGroup(group, hook, lambda types: bool(compatible(types))))
        else:
            raise UsageError(f"compatible must be a function, not {compatible!r}")


class TypesMatchWith(Trait):
    """The types of `target` are those of `source`, or their element types, or what a function makes of them.

    The function takes and returns a type, or a list for a variadic field.
    """

    def __init__(
        self,
        source: str,
        target: str,
        transform: Callable[[Any], Any] | Literal["element_type"] | None = None,
    ) -> None:
        self._source, self._target, self._transform = source, target, transform

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        source = find_field(fields, self._source, Kind.OPERAND, Kind.RESULT, Kind.ATTRIBUTE)
        target = find_field(fields, self._target, Kind.OPERAND, Kind.RESULT)
        transform = self._transform

        def ask(types: list[ir.Type]) -> list[ir.Type]:
            assert callable(transform)
            answer = transform(types if source.arity is Arity.VARIADIC else types[0])
            answers = list(answer) if isinstance(answer, (list, tuple)) else [answer]
            is_counted = len(answers) == 1 or target.arity is Arity.VARIADIC
            if not is_counted or not all(isinstance(each, ir.Type) for each in answers):
                raise UsageError(f"TypesMatchWith: {answer!r} cannot be the type of '{target.name}'")
            return answers

        if callable(transform):
            relation = Relation(source, target, f"TypesMatchWith {len(traits.relations)}", ask)
        elif transform not in (None, "element_type"):
            raise UsageError(f'the transform must be a function or "element_type", not {transform!r}')
        elif (source.arity is Arity.VARIADIC) != (target.arity is Arity.VARIADIC):
            raise UsageError("without a function, either both fields are a Sequence or neither is")
        else:
            relation = Relation(source, target, transform or "", _element_types if transform else list)
        traits.relations.append(relation)


def _element_types(types: list[ir.Type]) -> list[ir.Type]:
    return [type.element_type if isinstance(type, ir.ShapedType) else type for type in types]


def op_names(ops: Iterable[Any]) -> list[str]:
    names = [getattr(op, "OPERATION_NAME", op) for op in ops]
    if not names or not all(isinstance(name, str) and "." in name for name in names):
        raise UsageError(f"expected op classes or names such as 'func.func', got {tuple(ops)}")
    return names


class HasParent(Trait):
    """The op is directly inside one of these ops, given by class or by name."""

    def __init__(self, *parents: type | str) -> None:
        self._parents = parents

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names.append("HasParent")
        traits.parents = op_names(self._parents)


class SingleBlockImplicitTerminator(Trait):
    """Each region has at most one block, which ends in this op. The text leaves it out if it is bare."""

    def __init__(self, terminator: type | str) -> None:
        self._terminator = terminator

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names += ["SingleBlock", "SingleBlockImplicitTerminator"]
        (traits.implicit_terminator,) = op_names([self._terminator])


class DefaultDialect(Trait):
    """The ops of this dialect, given by class or by name, need no prefix directly inside the op."""

    def __init__(self, dialect: type | str) -> None:
        self._dialect = dialect

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        name = getattr(self._dialect, "DIALECT_NAMESPACE", self._dialect)
        if not isinstance(name, str) or not name.isidentifier():
            raise UsageError(f"expected a dialect's class or name, got {self._dialect!r}")
        traits.names.append("OpAsmOpInterface")
        traits.default_dialect = name


def has_trait(op: ir.OpView | ir.Operation, trait: object) -> bool:
    """Whether `op` has a trait or an interface: one of MLIR's, whoever defines the op, or one of your own."""
    if isinstance(trait, type) and is_interface(trait):
        return isinstance(op.opview, trait)
    if not isinstance(trait, Trait) and not (isinstance(trait, type) and issubclass(trait, Trait)):
        raise UsageError(f"{trait!r} is not a trait. Traits are objects such as lathe.Pure")
    if not trait.native_names or isinstance(trait, (TypeMarker, AttributeMarker)):
        name = trait.__name__ if isinstance(trait, type) else trait
        raise UsageError(f"MLIR cannot be asked whether an op has {name}")
    return trait.is_on(op, trait.native_names)
