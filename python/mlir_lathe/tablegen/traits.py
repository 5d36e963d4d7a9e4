"""Finds our traits for those of an op in ODS. What C++ would have to compute is left out, and noted."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..dialect import interfaces, traits
from ..dialect.combining import combine_traits, shape_fields
from ..dialect.fields import Field, Kind
from ..dialect.traits import Trait, TraitSet
from ..support.errors import UsageError
from .fields import Argument
from .pieces import Source
from .records import Record

# By their names in the namespace mlir::OpTrait.
_NATIVE: dict[str, Any] = {
    "AlwaysSpeculatableImplTrait": traits.AlwaysSpeculatable,
    "HasRecursiveMemoryEffects": traits.RecursiveMemoryEffects,
    "IsCommutative": traits.Commutative,
    "IsIsolatedFromAbove": traits.IsolatedFromAbove,
    "IsTerminator": traits.Terminator,
    "RecursivelySpeculatableImplTrait": traits.RecursivelySpeculatable,
    "ReturnLike": interfaces.ReturnLike,
    "Tensorizable": traits.ElementwiseMappable,
    **{
        name: getattr(traits, name)
        for name in (
            *("AffineScope", "AutomaticAllocationScope", "ConstantLike", "Elementwise", "HasOnlyGraphRegion"),
            *("NoRegionArguments", "NoTerminator", "SingleBlock", "SymbolTable", "SameTypeOperands"),
            *("SameOperandsAndResultElementType", "SameOperandsAndResultShape", "SameOperandsAndResultType"),
            *(
                "SameOperandsElementType",
                "SameOperandsShape",
                "SameVariadicOperandSize",
                "SameVariadicResultSize",
            ),
        )
    },
}
# Interfaces whose methods the fields determine.
_INTERFACES: dict[str, Callable[[], Trait]] = {
    "CastOpInterface": lambda: traits.CastOpInterface,
    "FunctionOpInterface": lambda: interfaces.FunctionOpInterface(exact_types=False),
    "CallOpInterface": lambda: interfaces.CallOpInterface(exact_types=False),
    "SymbolOpInterface": lambda: traits.Symbol,
}
# The methods that stand for an interface.
_METHODS = {
    "ConditionallySpeculatable": ("the op is never hoisted", "is_speculatable"),
    "InferTypeOpInterface": ("its builder takes the result types", "InferTypeOpInterface"),
    "OpAsmOpInterface": ("values have numbers for names", "OpAsmOpInterface"),
}
_EFFECTS = {
    "Read": traits.MemRead,
    "Write": traits.MemWrite,
    "Allocate": traits.MemAlloc,
    "Free": traits.MemFree,
}
_COVERED_BY_OTHERS = ("Scalarizable", "Vectorizable", "InferTensorType", "InferTypeOpAdaptor")
_ELEMENT_TYPE = r"(\S*cast<\S+>\(\$_self\)\.getElementType\(\)|\S*getElementTypeOrSelf\(\$_self\))"


class _OneBlock(Trait):
    """The regions of these fields are `SizedRegion<1>`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.give("one_block", *(field for field in fields if field.name in self._names))


class _StoredSizes(Trait):
    """ODS stores the sizes of the fields when it is told to, also if just one can vary."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def shape_fields(self, fields: tuple[Field, ...]) -> tuple[Field, ...]:
        return tuple(dataclasses.replace(f, stores_size=True) if f.kind is self._kind else f for f in fields)


def flattened(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if record.is_a("TraitList"):
            yield from flattened(record["traits"])
        else:
            yield record


def op_traits(
    op: Record, arguments: Sequence[Argument], source: Source, find_op: Callable[[str], str | None]
) -> list[Trait]:
    """`find_op` gives the name of the op that has a name in C++."""
    records = list(dict.fromkeys(flattened(op["traits"])))
    names = {argument.ods_name: argument.field.name for argument in arguments}
    code = f"{op['extraClassDeclaration'] or ''} {op['extraClassDefinition'] or ''}"
    found: dict[Any, str] = {}
    for record in records:
        name = _name_of(record)
        trait = _trait(record, name, names, find_op)
        if trait is not None:
            found[trait] = name
        elif record.is_a("PredOpTrait"):
            source.lack(f"the condition that {record['summary']}", "it accepts", "verify_invariants")
        elif name in _METHODS:
            source.lack(name, *_METHODS[name])
        elif not (
            record.is_a("SideEffectsTraitBase") or name in (*_COVERED_BY_OTHERS, "MemoryEffectOpInterface")
        ):
            source.lack(name, "the op does not have it", name)

    if re.search(r"\bgetSpeculatability\b", code):
        found = {trait: name for trait, name in found.items() if "Speculatable" not in name}
    elif {traits.AlwaysSpeculatable, traits.RecursivelySpeculatable} & found.keys():
        source.lacks = [each for each in source.lacks if each[0] != "ConditionallySpeculatable"]
    if any(_name_of(record) == "MemoryEffectOpInterface" for record in records) or re.search(
        r"\bgetEffects\b", code
    ):
        source.lack("its effects", "the op may have any", "MemoryEffectOpInterface")
        found.pop(traits.RecursiveMemoryEffects, None)
    else:
        effects = _effects(records, arguments, is_recursive=traits.RecursiveMemoryEffects in found)
        found |= dict.fromkeys(effects, "its effects")
    found |= dict(_of_arguments(arguments, names, source))
    return _fitting(found, tuple(argument.field for argument in arguments), source)


def _name_of(record: Record) -> str:
    """MLIR's traits and interfaces go by their bare names, and others have their namespace."""
    namespace = (record["cppNamespace"] or "").removeprefix("::")
    name = record["cppInterfaceName"] or (record["trait"] or record.name).removeprefix("::mlir::OpTrait::")
    name = name.removesuffix("::Trait").removesuffix("::Impl")
    if record.is_a("SideEffectsTraitBase"):
        return "effects"
    return name if namespace in ("", "mlir", "mlir::OpTrait") else f"{namespace}::{name}"


def _trait(record: Record, name: str, names: dict[str, str], find_op: Callable[[str], str | None]) -> Any:
    if record.is_a("AllTypesMatch"):
        return traits.AllTypesMatch(*(names.get(each, each) for each in record["values"]))
    if record.is_a("TypesMatchWith"):
        transformer, comparison = record["transformer"].strip(), record["predicate"]["predExpr"]
        is_element = re.fullmatch(_ELEMENT_TYPE, transformer)
        if (transformer == "$_self" or is_element) and re.search(
            r"std::equal_to<>|llvm::equal\(", comparison
        ):
            lhs, rhs = (names.get(record[end], record[end]) for end in ("lhs", "rhs"))
            return traits.TypesMatchWith(lhs, rhs, "element_type" if is_element else None)
    if found := re.fullmatch(r"(HasParent|SingleBlockImplicitTerminator)<(.*)>", name):
        ops = [find_op(each.strip()) for each in found[2].split(",")]
        return None if None in ops else getattr(traits, found[1])(*ops)
    if found := re.fullmatch(r"AttrSized(Operand|Result)Segments", name):
        return _StoredSizes(Kind[found[1].upper()])
    if name in _INTERFACES and not record["alwaysOverriddenMethods"]:
        return _INTERFACES[name]()
    return _NATIVE.get(name)


def _effects(records: Sequence[Record], arguments: Sequence[Argument], *, is_recursive: bool) -> list[Trait]:
    """An effect on a resource or on a symbol is taken to be one on any memory."""
    declared = [record for record in records if record.is_a("MemoryEffects")]
    effects: list[tuple[Record, list[str]]] = [
        (each, []) for record in declared for each in record["effects"]
    ]
    for argument in arguments:
        target = [argument.field.name] * (argument.field.kind in (Kind.OPERAND, Kind.RESULT))
        effects += [(each, target) for each in argument.decorators if each.is_a("MemoryEffect")]
    if not effects:
        return [traits.NoMemoryEffect] if declared and not is_recursive else []
    return [
        _EFFECTS.get(each["effect"].rpartition("::")[2], traits.MemWrite)(*target) for each, target in effects
    ]


def _of_arguments(
    arguments: Sequence[Argument], names: dict[str, str], source: Source
) -> Iterator[tuple[Trait, str]]:
    one_block = []
    for argument in arguments:
        record, name = argument.record, argument.field.name
        if record and record.is_a("VariadicOfVariadic"):
            yield (
                traits.VariadicOfVariadic(name, names.get(record["segmentAttrName"], "")),
                "VariadicOfVariadic",
            )
        if record and argument.field.kind is Kind.REGION:
            condition = re.sub(r"\s", "", record["predicate"]["predExpr"] or "?")
            if condition == "(::llvm::hasNItems($_self,1))":
                one_block.append(name)
            elif condition != "(true)":
                source.lack(f"a constraint on '{name}'", "it accepts")
    if one_block:
        yield _OneBlock(one_block), "SizedRegion"


def _fitting(found: dict[Any, str], fields: tuple[Field, ...], source: Source) -> list[Trait]:
    """Leaves out the traits that need other fields than the op has, or that contradict the rest."""

    def objection(chosen: list[Any]) -> UsageError | None:
        try:
            combine_traits(chosen, shape_fields(chosen, fields))
        except UsageError as error:
            return error
        return None

    if not objection(list(found)):
        return list(found)
    # The others rely on these.
    chosen: list[Trait] = [trait for trait in found if trait is traits.Terminator]
    for trait, name in found.items():
        if trait not in chosen and (error := objection([*chosen, trait])):
            source.lack(name, f"the op does not have it ({error})", name)
        elif trait not in chosen:
            chosen.append(trait)
    return chosen
