"""MLIR's interfaces. Each gives roles to the op's fields, which the native model of the same name reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mlir import ir

from ..support.errors import UsageError
from .accessors import make_picker
from .effects import MemoryEffectsOpInterface
from .elements import ALL
from .fields import Arity, Field, Kind, count_flexible, find_field, of_kind
from .models import Attachment, Method, Model, as_list
from .traits import MemoryEffect, MemRead, MemWrite, Trait, TraitSet, op_names

_SYMBOL_REFERENCES = (ir.SymbolRefAttr, ir.FlatSymbolRefAttr)
OpNames = type | str | Sequence[type | str]


def _only(fields: Sequence[Field], name: str | None, kind: Kind, parameter: str) -> Field:
    """Returns the field `name`, or by default the only one of its kind."""
    candidates = of_kind(fields, kind)
    if name is None and len(candidates) != 1:
        raise UsageError(
            f'the op has {len(candidates)} {kind} fields: say which is meant, as {parameter}="..."'
        )
    return candidates[0] if name is None else find_field(fields, name, kind)


def _single(field: Field) -> Field:
    if not field.is_single:
        raise UsageError(f"'{field.name}' must be exactly one {field.kind}")
    return field


def _resizable(field: Field, fields: Sequence[Field]) -> Field:
    if field.arity is not Arity.VARIADIC:
        raise UsageError(f"'{field.name}' must be a Sequence, since MLIR adds and removes such values")
    if field.group_sizes or (field.shares_size and count_flexible(fields, field.kind) > 1):
        raise UsageError(f"'{field.name}' needs a size of its own, since MLIR adds and removes such values")
    return field


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _give_condition(traits: TraitSet, fields: Sequence[Field], name: str | None) -> None:
    if name is not None:
        traits.give("condition", _single(find_field(fields, name, Kind.OPERAND)))


class CallableOpInterface(Trait):
    """The op has a region that can be called. `type` names the attribute or the result with its signature."""

    native_names: tuple[str, ...] = ("ArgAndResultAttrsOpInterface", "CallableOpInterface")

    def __init__(
        self, body: str | None = None, type: str = "function_type", *, exact_types: bool = True
    ) -> None:
        self._body, self._type, self._exact_types = body, type, exact_types

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        signature = _single(find_field(fields, self._type, Kind.ATTRIBUTE, Kind.RESULT))
        classes = [ir.FunctionType] if signature.kind is Kind.RESULT else [ir.TypeAttr, ir.FunctionType]
        if list(signature.constraint.classes()) != classes:
            raise UsageError(
                f"'{signature.name}' must be Annotated[ir.TypeAttr, ir.FunctionType] "
                "or Result[ir.FunctionType]"
            )
        traits.names += [*self.native_names, *["ExactReturnTypes"] * self._exact_types]
        traits.inherent += ["arg_attrs", "res_attrs"]
        traits.give("callable", _single(_only(fields, self._body, Kind.REGION, "body")))
        traits.give("signature", signature)


class FunctionOpInterface(CallableOpInterface):
    """The op is a function: a symbol with the fields `sym_name` and `function_type`, and one region.

    Its `ReturnLike` ops must have its result types, or without `exact_types` only as many operands.
    """

    native_names = ("Symbol", *CallableOpInterface.native_names, "FunctionOpInterface")

    def __init__(self, *, exact_types: bool = True) -> None:
        super().__init__(exact_types=exact_types)

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        if len(of_kind(fields, Kind.REGION)) != 1:
            raise UsageError("a function has exactly one region, such as 'body: ir.Region'")
        if not any(field.name == "function_type" for field in of_kind(fields, Kind.ATTRIBUTE)):
            raise UsageError("a function needs 'function_type: Annotated[ir.TypeAttr, ir.FunctionType]'")
        super().add_to(traits, fields)


class CallOpInterface(Trait):
    """The op calls `callee`, a symbol or an operand, with `arguments`: by default its other operands.

    These and its results must have the callee's types, or without `exact_types` only be as many.
    """

    native_names = ("ArgAndResultAttrsOpInterface", "CallOpInterface")

    def __init__(
        self, callee: str = "callee", arguments: str | None = None, *, exact_types: bool = True
    ) -> None:
        self._callee, self._arguments, self._exact_types = callee, arguments, exact_types

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        callee = _single(find_field(fields, self._callee, Kind.ATTRIBUTE, Kind.OPERAND))
        if callee.kind is Kind.ATTRIBUTE:
            if callee.constraint.only_class not in _SYMBOL_REFERENCES:
                raise UsageError(f"'{callee.name}' must be an ir.FlatSymbolRefAttr or an ir.SymbolRefAttr")
            SymbolUserOpInterface(callee.name).add_to(traits, fields)
        others = [field for field in fields if field is not callee]
        traits.names += [*self.native_names, *["ExactCallTypes"] * self._exact_types]
        traits.inherent += ["arg_attrs", "res_attrs"]
        traits.give("callee", callee)
        traits.give(
            "arguments", _resizable(_only(others, self._arguments, Kind.OPERAND, "arguments"), fields)
        )


class SymbolUserOpInterface(Trait):
    """The named attributes refer to symbols that exist, and those given by keyword to ops of these kinds."""

    native_names = ("SymbolUserOpInterface",)

    def __init__(self, *fields: str, **kinds: OpNames) -> None:
        self._fields, self._kinds = fields, kinds

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        names = [*self._fields, *self._kinds] or [
            field.name for field in fields if set(field.constraint.classes()) & {*_SYMBOL_REFERENCES}
        ]
        traits.names += self.native_names
        symbols = traits.roles.setdefault("symbols", [])
        for field in (find_field(fields, name, Kind.ATTRIBUTE) for name in names):
            if not set(field.constraint.classes()) & {*_SYMBOL_REFERENCES}:
                raise UsageError(f"'{field.name}' must be an ir.FlatSymbolRefAttr or an ir.SymbolRefAttr")
            symbols += [field] * (field not in symbols)
        for name, kinds in self._kinds.items():
            listed = kinds if isinstance(kinds, (list, tuple)) else [kinds]
            traits.referents[find_field(fields, name, Kind.ATTRIBUTE)] = op_names(listed)


class BranchOpInterface(Trait):
    """Says which operands become the arguments of each successor: `BranchOpInterface(dest="arguments")`."""

    native_names = ("BranchOpInterface",)

    def __init__(self, **operands_by_successor: str) -> None:
        self._forwarded = operands_by_successor

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names += self.native_names
        for successor_name, operands_name in self._forwarded.items():
            successor = find_field(fields, successor_name, Kind.SUCCESSOR)
            operands = find_field(fields, operands_name, Kind.OPERAND)
            if operands.arity is not Arity.VARIADIC or [*self._forwarded.values()].count(operands_name) > 1:
                raise UsageError(
                    f"'{operands.name}' must be a Sequence that only '{successor.name}' is given, "
                    "since MLIR adds and removes block arguments"
                )
            traits.onward[successor] = [_resizable(operands, fields)]
        for successor in of_kind(fields, Kind.SUCCESSOR):
            if not successor.is_single:
                raise UsageError(f"'{successor.name}' must be exactly one block")
            if successor.name not in self._forwarded:
                raise UsageError(
                    f"MLIR gives '{successor.name}' arguments when it merges blocks, so it needs operands of "
                    f"its own: add '{successor.name}_values: Sequence[Operand]', and say "
                    f'{successor.name}="{successor.name}_values"'
                )


class LoopLikeOpInterface(Trait):
    """The op runs `body`, one region or several, any number of times.

    The last arguments of the body are the values that it carries, which start as the operands `inits`. With
    `bounds`, which names the lower bound, the upper bound and the step, the others are induction variables.
    """

    native_names = ("LoopLikeOpInterface",)

    def __init__(
        self,
        body: str | Sequence[str] | None = None,
        *,
        inits: str | None = None,
        bounds: tuple[str, str, str] | None = None,
    ) -> None:
        self._body, self._inits, self._bounds = body, inits, bounds

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names += self.native_names
        names = [None] if self._body is None else _listed(self._body)
        traits.give("loop", *(_only(fields, name, Kind.REGION, "body") for name in names))
        if self._inits is not None:
            traits.give("inits", find_field(fields, self._inits, Kind.OPERAND))
        if self._bounds is not None:
            if isinstance(self._bounds, str) or len(self._bounds) != 3:
                raise UsageError('bounds names three operands: ("lower", "upper", "step")')
            for role, name in zip(("lower_bound", "upper_bound", "step"), self._bounds, strict=True):
                traits.give(role, find_field(fields, name, Kind.OPERAND))


class RegionBranchOpInterface(Trait):
    """Says where control may go from each region and from "parent", which is the op itself.

    Going to "parent" or to an empty region ends the op. The operands `inits` go along with control when it
    enters. A known `condition` sends it to the first of two places if true, and else to the second.
    """

    native_names = ("RegionBranchOpInterface",)

    def __init__(
        self,
        successors: Mapping[str, str | Sequence[str]],
        *,
        inits: str | None = None,
        condition: str | None = None,
    ) -> None:
        self._successors, self._inits, self._condition = successors, inits, condition

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        regions = of_kind(fields, Kind.REGION)
        if not regions:
            raise UsageError("the op has no region")
        if not isinstance(self._successors, Mapping):
            raise UsageError('expected a dictionary, such as {"parent": "body", "body": "parent"}')
        for source, targets in self._successors.items():
            places = [
                ALL[Kind.RESULT] if name == "parent" else find_field(fields, name, Kind.REGION)
                for name in _listed(targets)
            ]
            if source == "parent":
                traits.give("entry", *places)
            else:
                traits.onward[find_field(fields, source, Kind.REGION)] = places
        for name in ("parent", *(region.name for region in regions)):
            if not self._successors.get(name):
                raise UsageError(f"say where control goes from '{name}'")
        if self._condition is not None and len(traits.roles["entry"]) != 2:
            raise UsageError("with a condition, control goes from 'parent' to one of exactly two places")
        traits.names += self.native_names
        _give_condition(traits, fields, self._condition)
        if self._inits is not None:
            traits.give("inits", find_field(fields, self._inits, Kind.OPERAND))


class RegionBranchTerminatorOpInterface(Trait):
    """The terminator passes the operands `forwarded` on, or by default all but its `condition`.

    If that is known, it chooses between the two places that control may go to from the region.
    """

    native_names = ("RegionBranchTerminatorOpInterface",)

    def __init__(self, forwarded: str | None = None, *, condition: str | None = None) -> None:
        self._forwarded, self._condition = forwarded, condition

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names += self.native_names
        _give_condition(traits, fields, self._condition)
        if self._forwarded is not None:
            forwarded = [find_field(fields, self._forwarded, Kind.OPERAND)]
        else:
            forwarded = [field for field in of_kind(fields, Kind.OPERAND) if field.name != self._condition]
        traits.give("forwarded", *forwarded)


class ReturnLike(Trait):
    """The terminator gives all its operands to the op around it, or to that function's caller."""

    native_names = ("ReturnLike",)

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.names += self.native_names
        RegionBranchTerminatorOpInterface().add_to(traits, fields)


class DestinationStyleOpInterface(Model):
    """The named operands are the destinations: each tensor among them has a result of its type.

    The op writes to a destination that is a memref, and reads each of its memrefs, even if it is `Pure`.
    To attach it to an op of C++, give the numbers of the operands.
    """

    native_names = ("DestinationStyleOpInterface",)

    def __init__(self, *inits: str | int) -> None:
        self._inits = inits

    def _require_inits(self) -> None:
        if not self._inits:
            raise UsageError('name the destinations: DestinationStyleOpInterface("outputs")')

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        self._require_inits()
        traits.names += self.native_names
        traits.give("destinations", *(find_field(fields, name, Kind.OPERAND) for name in self._inits))

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        self._require_inits()
        return {"get_dps_inits": self._numbers}

    def attachments(self, op_class: type | None, methods: Mapping[str, Method]) -> list[Attachment]:
        """The native model of effects knows of destinations, but an op may only have those of its regions."""
        attachments = super().attachments(op_class, methods)
        names = op_class._op_definition.traits.names if op_class else ()  # type: ignore[attr-defined]
        if "RecursiveMemoryEffects" in names and "MemoryEffectOpInterface" not in names:
            attachments += MemoryEffectsOpInterface().attachments(op_class, {"get_effects": self._effects})
        return attachments

    def _effects(self, op: ir.OpView) -> list[MemoryEffect]:
        operands = enumerate(op.operation.operands)
        buffers = {i: v for i, v in operands if isinstance(v.type, ir.MemRefType | ir.UnrankedMemRefType)}
        return [
            MemRead(list(buffers.values())),
            MemWrite([buffers[i] for i in self._numbers(op) if i in buffers]),
        ]

    def _numbers(self, op: ir.OpView) -> list[int]:
        every, fields = range(len(op.operation.operands)), getattr(op, "_fields", ())
        numbers = []
        for init in self._inits:
            if isinstance(init, int) and -len(every) <= init < len(every):
                numbers.append(every[init])
            elif isinstance(init, str) and fields:
                picked = make_picker(find_field(fields, init, Kind.OPERAND), fields)(every, op.operation)
                numbers += [] if picked is None else as_list(picked)
            else:
                raise UsageError(f"'{op.operation.name}' has no operand {init!r}: give the number of one")
        if numbers and numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            raise UsageError(f"the destinations of '{op.operation.name}' must follow one another")
        return numbers
