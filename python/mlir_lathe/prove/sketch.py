"""The ops and values of a rule's match, and the types that they can have."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mlir import ir

from .. import _lathe
from ..dialect.fields import Kind, of_kind
from ..rewrite.expressions import Symbolic
from ..rewrite.trees import Constant, OpTree, ResultOf, Var
from ..support.errors import UsageError
from ..support.walking import verifies
from .meanings import MEANINGS
from .program import OutOfReach, Sort

USUAL_TYPES = ("i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f64", "i1")
_MAX_TYPINGS = 1000


@dataclass(eq=False)
class Slot:
    """A value of the match: a variable, a constant or a result."""

    name: str = ""
    constant: Constant | None = None
    owner: Matched | None = None


@dataclass(eq=False)
class Matched:
    tree: OpTree
    operands: list[Slot]
    results: list[Slot]

    @property
    def name(self) -> str:
        return str(self.tree.name)


Typing = dict[Slot, ir.Type]


def parse(kind: Any, literal: object) -> Any:
    """A type or an attribute in the current context."""
    try:
        return kind.parse(str(literal))
    except ir.MLIRError as error:
        what = "a type" if kind is ir.Type else "an attribute"
        raise UsageError(f"{str(literal)!r} is not {what}: {error.error_diagnostics[0].message}") from None


def element_type(type: ir.Type) -> ir.Type:
    return type.element_type if isinstance(type, ir.ShapedType) else type


def with_element_type(type: ir.Type, element: ir.Type) -> ir.Type:
    if not isinstance(type, ir.ShapedType):
        return element
    start, _, end = str(type).partition(f"{type.element_type}")
    try:
        return ir.Type.parse(f"{start}{element}{end}")
    except ir.MLIRError:
        raise OutOfReach(f"{type} cannot have elements of {element}") from None


def fixed_attributes(tree: OpTree) -> dict[str, ir.Attribute]:
    """The attributes that a tree spells out. A setting that it leaves open gets a stand-in that verifies."""
    attributes = {
        name: parse(ir.Attribute, value)
        for name, value in tree.attributes.items()
        if value is not None and not isinstance(value, Symbolic)
    }
    for setting in MEANINGS[str(tree.name)].settings if tree.name in MEANINGS else ():
        if setting.required:
            attributes.setdefault(setting.attribute, setting.to_attribute(0))
    if tree.groups is not None:
        attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get(list(tree.groups))
    return attributes


def check_readable(tree: OpTree) -> None:
    name = str(tree.name)
    context = ir.Location.unknown().context
    with suppress(IndexError):
        context.dialects[name.partition(".")[0]]
    if not context.is_registered_operation(name):
        raise OutOfReach(f"the context has no op '{name}'; prove the rule in one that has its dialect loaded")
    if tree.regions:
        raise OutOfReach(f"it looks into the regions of '{name}'")
    if tree.flags and name not in MEANINGS:
        raise OutOfReach(f"the flags of '{name}' have no meaning here")


def _declared_attributes(op: ir.Operation) -> list[str]:
    """Those of its class. Upstream's classes give a setter to these alone."""
    with suppress(ImportError):
        importlib.import_module(f"mlir.dialects.{op.name.partition('.')[0]}")
    view = type(op.opview)
    if view is ir.OpView:
        raise OutOfReach(f"'{op.name}' has no Python class, so its attributes are not known")
    if (fields := getattr(view, "_fields", None)) is not None:
        return [field.key for field in of_kind(fields, Kind.ATTRIBUTE)]
    members = {
        name: member
        for base in view.__mro__[: view.__mro__.index(ir.OpView)]
        for name, member in vars(base).items()
    }
    return sorted(name for name, member in members.items() if isinstance(member, property) and member.fset)


class Sketch:
    """A match, with its values sorted into classes of equal type."""

    def __init__(self, tree: OpTree) -> None:
        self.ops: list[Matched] = []
        """Each after those that it uses."""
        self.slots: list[Slot] = []
        self.values: dict[str, Slot] = {}
        self.constants: dict[str, Slot] = {}
        self.types: dict[str, Slot] = {}
        self.parts: dict[int, Slot] = {}
        """By the `id` of each part of the tree, for the replacement to reuse."""
        self._bound: dict[str, Matched] = {}
        self._leaders: dict[Slot, Slot] = {}
        self._literals: list[tuple[Slot, ir.Type]] = []
        self._letters: list[tuple[Slot, str]] = []
        self.root = self._op(tree, 0)

    def _slot(self, name: str = "", constant: Constant | None = None, owner: Matched | None = None) -> Slot:
        self.slots.append(Slot(name, constant, owner))
        return self.slots[-1]

    def _leader(self, slot: Slot) -> Slot:
        while slot in self._leaders:
            slot = self._leaders[slot]
        return slot

    def _unite(self, a: Slot, b: Slot) -> None:
        first, second = sorted((self._leader(a), self._leader(b)), key=self.slots.index)
        if first is not second:
            self._leaders[second] = first

    def _type(self, slot: Slot, tree: object) -> None:
        if isinstance(tree, Var):
            self._unite(slot, self.types.setdefault(tree.name, slot))
        elif tree is not None:
            self._literals.append((slot, parse(ir.Type, tree)))

    def _constant(self, tree: Constant) -> Slot:
        if isinstance(tree.value, Var):
            name = tree.value.name
            slot = self.constants.get(name) or self.constants.setdefault(name, self._slot(name, tree))
        else:
            slot = self._slot("", tree)
            if isinstance(tree.value, str | ir.Attribute):
                self._type(slot, getattr(parse(ir.Attribute, tree.value), "type", None))
        self._type(slot, tree.type)
        return slot

    def _value(self, tree: object) -> Slot:
        if isinstance(tree, Var):
            slot = self.values.get(tree.name) or self.values.setdefault(tree.name, self._slot(tree.name))
            self._type(slot, tree.type)
        elif isinstance(tree, Constant):
            slot = self._constant(tree)
        elif isinstance(tree, OpTree) and tree.name == "arith.constant":
            slot = self._constant(Constant(tree.attributes.get("value"), (tree.results or [None])[0]))
            if tree.bind:
                self.values.setdefault(tree.bind.name, slot)
        else:
            assert isinstance(tree, OpTree | ResultOf)
            op, index = (tree, 0) if isinstance(tree, OpTree) else (tree.op, tree.index)
            results = self._op(op, index).results
            if index >= len(results):
                raise OutOfReach(f"'{op.name}' has no result {index}")
            slot = results[index]
            if op.bind:
                self.values.setdefault(op.bind.name, slot)
        self.parts.setdefault(id(tree), slot)
        return slot

    def _op(self, tree: OpTree, last_result: int) -> Matched:
        check_readable(tree)
        if tree.bind and tree.bind.name in self._bound:
            if tree.operands or tree.attributes or tree.flags or tree.results:
                raise OutOfReach(f"it describes the op '{tree.bind.name}' twice")
            return self._bound[tree.bind.name]
        operands = [self._value(operand) for operand in tree.operands]
        meaning = MEANINGS.get(str(tree.name))
        if meaning:
            takes, _, gives = meaning.signature.partition(">")
            while tree.more_operands and len(operands) < len(takes):
                operands.append(self._slot(f"operand{len(self.slots)}"))
        elif tree.more_operands:
            raise OutOfReach(f"it leaves the operands of '{tree.name}' open")
        count = len(tree.results) if tree.results is not None else len(gives) if meaning else last_result + 1
        matched = Matched(tree, operands, [])
        matched.results += [self._slot(owner=matched) for _ in range(count)]
        for slot, type in zip(matched.results, tree.results or (), strict=False):
            self._type(slot, type)
        if meaning:
            alike: dict[str, Slot] = {}
            for slot, letter in zip([*operands, *matched.results], takes + gives, strict=False):
                self._letters.append((slot, letter))
                if letter.isupper():
                    self._unite(slot, alike.setdefault(letter, slot))
        if tree.bind:
            self._bound[tree.bind.name] = matched
        self.ops.append(matched)
        return matched

    def _has(self, leader: Slot, letters: str) -> bool:
        return any(letter in letters and self._leader(slot) is leader for slot, letter in self._letters)

    def _candidates(self, leader: Slot, types: Sequence[ir.Type] | None) -> list[ir.Type]:
        if literals := {type for slot, type in self._literals if self._leader(slot) is leader}:
            return list(literals) if len(literals) == 1 else []
        given = [*(types or ()), *(type for _, type in self._literals)]
        shapes = [
            ir.IndexType.get(),
            *(t for t in given if isinstance(t, ir.VectorType | ir.RankedTensorType)),
        ]

        def in_each_shape(*names: str) -> list[ir.Type]:
            return [with_element_type(shape, ir.Type.parse(name)) for shape in shapes for name in names]

        if self._has(leader, "bi"):
            found = in_each_shape("i1" if self._has(leader, "b") else "index")
        elif types is None:
            found = in_each_shape(*USUAL_TYPES)
        else:
            found = [*types, *(in_each_shape("index") if self._has(leader, "XY") else ())]
        return list(dict.fromkeys(found))

    def typings(self, types: Sequence[ir.Type] | None) -> list[Typing]:
        """Those under which each op verifies. Narrow ones come first, but for `i1`, where much is odd."""
        leaders = [slot for slot in self.slots if slot not in self._leaders]
        candidates = [self._candidates(leader, types) for leader in leaders]
        place = {slot: leaders.index(self._leader(slot)) for slot in self.slots}
        scratch = ir.Module.create()
        known: dict[tuple[object, ...], bool] = {}

        def fits(op: Matched, chosen: list[ir.Type]) -> bool:
            takes, gives = ([chosen[place[slot]] for slot in slots] for slots in (op.operands, op.results))
            key = (op, *takes, *gives)
            if key not in known:
                with ir.InsertionPoint(scratch.body):
                    values = ir.Operation.create("builtin.unrealized_conversion_cast", takes).results
                    made = ir.Operation.create(op.name, gives, list(values), fixed_attributes(op.tree))
                if op.name not in MEANINGS:
                    _check_attributes(op.tree, made.operation)
                known[key] = verifies(made)
            return known[key]

        def extend(chosen: list[ir.Type]) -> Iterator[list[ir.Type]]:
            if len(chosen) == len(leaders):
                yield chosen
                return
            due = [
                op
                for op in self.ops
                if max(map(place.__getitem__, op.operands + op.results), default=0) == len(chosen)
            ]
            for type in candidates[len(chosen)]:
                if all(fits(op, [*chosen, type]) for op in due):
                    yield from extend([*chosen, type])

        found = []
        for chosen in extend([]):
            found.append({slot: chosen[place[slot]] for slot in self.slots})
            if len(found) > _MAX_TYPINGS:
                raise OutOfReach(f"over {_MAX_TYPINGS:,} choices of types fit it; give fewer as `types`")

        def size(typing: Typing) -> tuple[int, int]:
            widths = [Sort.of(type).width for type in self.chosen_types(typing)]
            return widths.count(1), sum(widths)

        return sorted(found, key=size)

    @property
    def has_open_type(self) -> bool:
        fixed = {self._leader(slot) for slot, _ in self._literals}
        return any(
            not self._has(slot, "bi")
            for slot in self.slots
            if slot not in self._leaders and slot not in fixed
        )

    def chosen_types(self, typing: Typing) -> list[ir.Type]:
        """One for each class, but for those that have to be `i1`."""
        leaders = [slot for slot in self.slots if slot not in self._leaders]
        return [typing[leader] for leader in [x for x in leaders if not self._has(x, "b")] or leaders]


def _check_attributes(tree: OpTree, op: ir.Operation) -> None:
    """An op without a meaning is known only together with all of its attributes."""
    for name in [*tree.attributes, *_declared_attributes(op)]:
        if name not in tree.attributes or isinstance(tree.attributes[name], Symbolic):
            raise OutOfReach(f"it leaves the attribute '{name}' of '{tree.name}' open")
    # A rule sees no property that is not an attribute, so it cannot say what such a one is.
    properties: Any = _lathe.properties_of(op)
    for each in properties or ():
        if each.name not in op.attributes:
            raise OutOfReach(f"it leaves the property '{each.name}' of '{tree.name}' open")
