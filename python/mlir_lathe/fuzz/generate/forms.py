"""Writes ops that have no recipe, and the trees that rules match, from examples of how an op may look."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

from .builder import RECIPES, Builder, Recipe
from .types import Type, Value, kind_of, listed, types_of


class Form(NamedTuple):
    """An op that verifies, without its operands."""

    name: str
    operands: tuple[str, ...]
    results: tuple[str, ...]
    attributes: tuple[tuple[str, str], ...] = ()
    regions: str = ""

    def written(self, operands: str, operand_types: str) -> str:
        attributes = listed(f'"{name}" = {value}' for name, value in self.attributes)
        types = f"({operand_types}) -> ({listed(self.results)})"
        return f'"{self.name}"({operands}) {self.regions} {{{attributes}}} : {types}'

    def retyped(self, old: str, new: str) -> Form:
        def change(text: str) -> str:
            return re.sub(rf"(?<![a-wyz_.]){re.escape(old)}(?!\w)", lambda _: new, text)

        attributes = tuple((name, change(value)) for name, value in self.attributes)
        operands, results = tuple(map(change, self.operands)), tuple(map(change, self.results))
        return Form(self.name, operands, results, attributes, change(self.regions))


class Leaf(NamedTuple):
    variable: str = ""
    type: str = ""
    is_constant: bool = False
    number: float | None = None


class Node(NamedTuple):
    """A tree that a pattern matches, as plain data."""

    name: str
    operands: tuple[Sketch, ...] = ()
    attributes: tuple[tuple[str, str], ...] = ()
    result: int = 0
    """Which of its results the op above it uses."""

    @property
    def names(self) -> list[str]:
        return [self.name, *(name for each in self.operands if isinstance(each, Node) for name in each.names)]


Sketch: TypeAlias = Leaf | Node


@dataclass
class Vocabulary:
    forms: dict[str, list[Form]] = field(default_factory=dict)
    aims: dict[str, list[Node]] = field(default_factory=dict)
    """For a pattern, the trees that it matches. For an op without a recipe, that op."""

    def menu(self, aim: str) -> list[tuple[str, Recipe]]:
        """`aim` may also be an op that has a recipe."""
        trees = [Node(aim)] if aim in RECIPES else self.aims.get(aim, [])
        if not trees:
            return []
        names = dict.fromkeys(name for tree in trees for name in tree.names)
        menu = [(name, RECIPES[name]) for name in names if name in RECIPES]
        # A bare root says nothing that its recipe does not do better.
        wanted = [tree for tree in trees if tree.name in self.forms and not _has_recipe(tree)]
        if wanted:
            menu += [(wanted[0].name, Recipe(partial(self._write_any, wanted), False))] * max(len(menu), 1)
        dialects = {name.partition(".")[0] for name in names if name not in RECIPES}
        kin = [
            Node(name) for name in self.forms if name.partition(".")[0] in dialects and name not in RECIPES
        ]
        return [*menu, (kin[0].name, Recipe(partial(self._write_kin, kin), False))] if kin else menu

    def _write_any(self, trees: Sequence[Node], b: Builder, name: str) -> None:
        self._write(b, b.draw.pick(trees), None, {})

    def _write_kin(self, kin: Sequence[Node], b: Builder, name: str) -> None:
        """Each program has few of them, so that they meet."""
        self._write_any(b.remembered.setdefault("kin", [b.draw.pick(kin) for _ in range(2)]), b, name)

    def _write(self, b: Builder, tree: Node, wanted: Type | None, bound: dict[str, Value]) -> Value | None:
        forms = [
            form
            for form in self.forms.get(tree.name, ())
            if len(form.operands) >= len(tree.operands) and (not wanted or len(form.results) > tree.result)
        ]
        if not forms:
            return None
        form = _fitted(b, forms, tree, wanted)
        operands = [
            self._operand(b, tree.operands[at] if at < len(tree.operands) else Leaf(), Type.read(type), bound)
            for at, type in enumerate(form.operands)
        ]
        attributes = {name: _varied(b, value) for name, value in form.attributes} | dict(tree.attributes)
        results = [b.new(Type.read(type)) for type in form.results]
        form = form._replace(attributes=tuple(attributes.items()))
        b.define(form.written(listed(operands), types_of(operands)), results)
        return results[tree.result] if len(results) > tree.result else None

    def _operand(self, b: Builder, sketch: Sketch, type: Type, bound: dict[str, Value]) -> Value:
        if isinstance(sketch, Node):
            return self._write(b, sketch, type, bound) or b.value(type)
        if (known := bound.get(sketch.variable)) and known.type == type:
            return known
        if sketch.is_constant and type.kind != "other" and type.form != "memref":
            number = sketch.number
            value = b.constant(
                type, number if number is None else f"{number:e}" if type.kind == "float" else int(number)
            )
        elif type.kind == "other" and b.draw.chance(0.3) and (makers := self._makers(type)):
            value = self._write(b, Node(b.draw.pick(makers)), type, bound) or b.value(type)
        else:
            value = b.value(type, 0.6)
        if sketch.variable:
            bound[sketch.variable] = value
        return value

    def _makers(self, type: Type) -> list[str]:
        """The ops that make the type from nothing, as constants do."""
        wanted = ((), (str(type),))
        return [name for name, forms in self.forms.items() if any(form[1:3] == wanted for form in forms)]


def _has_recipe(tree: Node) -> bool:
    return tree.name in RECIPES and not tree.operands and not tree.attributes


def _fitted(b: Builder, forms: Sequence[Form], tree: Node, wanted: Type | None) -> Form:
    """One of the forms, with the result that is wanted, or else with operands that there are."""
    if wanted:
        if fitting := [form for form in forms if form.results[tree.result] == str(wanted)]:
            return b.draw.pick(fitting)
        form = b.draw.pick(forms)
        return form.retyped(form.results[tree.result], str(wanted))
    types = [(at, each.type) for at, each in enumerate(tree.operands) if isinstance(each, Leaf) and each.type]
    if types:
        at, type = types[0]
        form = b.draw.pick([form for form in forms if form.operands[at] == type] or forms)
        return form.retyped(form.operands[at], type)
    present = {str(value.type) for value in b.visible(lambda value: True)[-3:]}
    fitting = [form for form in forms if present.intersection(form.operands)]
    return b.draw.pick(fitting if fitting and b.draw.chance(0.8) else forms)


def _varied(b: Builder, attribute: str) -> str:
    """Another number, unless it is an `i64`. Those are mostly axes and the members of enumerations."""
    found = re.fullmatch(r"\S+ : (\w+)", attribute)
    if found and found[1] not in ("i1", "i64") and kind_of(found[1]) != "other" and b.draw.chance(0.3):
        return f"{b.theme.literals.scalar(found[1])} : {found[1]}"
    return attribute
