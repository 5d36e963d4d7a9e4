"""Learns a transform's patterns, and how the ops of those, of seeds and of Python dialects may look."""

from __future__ import annotations

import functools
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from mlir import ir

from ..report.actions import listening
from ..report.activity import Activity
from ..rewrite.patterns import Pattern
from ..rewrite.trees import FASTMATH_FLAGS, OVERFLOW_FLAGS, Constant, OpTree, ResultOf, Var, op_name
from ..support.isolation import Died
from ..support.pipelines import as_transform
from ..support.walking import ops_under
from .choices import Choices
from .definitions import Guesser
from .generate.builder import RECIPES
from .generate.forms import Form, Leaf, Node, Sketch, Vocabulary
from .generate.program import generate
from .generate.types import listed
from .helper import each_isolated, isolated
from .target import Target

_MOST_FORMS = 24
_MOST_TREES = 16
_LONGEST_FORM = 1500
_SECONDS = 20
_PROBE = "func.func @probe(%x: i32) -> i32 {\n  %y = arith.addi %x, %x : i32\n  return %y : i32\n}"


def learn(target: Target, seeds: Sequence[str]) -> Vocabulary:
    """Each step has a child of its own: a verifier or a transform may crash on what we guess."""
    found = isolated(lambda: _patterns_of(target, [_PROBE, *seeds[:2]]), _SECONDS)
    vocabulary = Vocabulary(aims={} if isinstance(found, Died) else found)
    names = dict.fromkeys(name for trees in vocabulary.aims.values() for tree in trees for name in tree.names)
    dialects = target.world.all_dialects()
    ops = [member for each in dialects for member in each._definition.members if member.noun == "op"]
    guesser = functools.cache(lambda: Guesser(dialects))  # It is made in the child.
    for forms in (
        *each_isolated(
            seeds, lambda text: [each for each in _forms_in([text]) if each.name not in RECIPES], _SECONDS
        ),
        *each_isolated([name for name in names if name in RECIPES], _forms_from_recipe, _SECONDS),
        *each_isolated(ops, lambda op: _valid(guesser().forms(op)), _SECONDS),
    ):
        for form in [] if isinstance(forms, Died) else forms:
            known = vocabulary.forms.setdefault(form.name, [])
            if len(known) < _MOST_FORMS and form not in known:
                known.append(form)
    vocabulary.aims |= {f"op {name}": [Node(name)] for name in vocabulary.forms if name not in RECIPES}
    return vocabulary


def _patterns_of(target: Target, programs: Iterable[str]) -> dict[str, list[Node]]:
    """The user's patterns that the transform gives to our drivers. Some have no tree."""
    found: dict[str, list[Node]] = {}
    for text in () if target.is_external else programs:
        activity = Activity(module := ir.Module.parse(text))
        with suppress(Exception), listening(module.context, activity):
            as_transform(target.transform, module.context)(module)
        for source in activity.given:
            variants = source._variants[:_MOST_TREES] if isinstance(source, Pattern) else []
            for name in source._names() if hasattr(source, "_names") else ():
                found[name] = [_node(variant.match) for variant in variants if variant.match]
    return found


def _node(tree: OpTree, result: int = 0) -> Node:
    attributes = {
        name: str(value) for name, value in tree.attributes.items() if isinstance(value, str | ir.Attribute)
    }
    for name, syntax, flags in (
        ("fastmath", "fastmath", FASTMATH_FLAGS),
        ("overflowFlags", "overflow", OVERFLOW_FLAGS),
    ):
        if chosen := [flag for flag in flags if flag in tree.flags]:
            attributes[name] = f"#arith.{syntax}<{listed(chosen)}>"
    if "exact" in tree.flags:
        attributes["isExact"] = "unit"
    return Node(op_name(tree.name), tuple(map(_sketch, tree.operands)), tuple(attributes.items()), result)


def _sketch(tree: object) -> Sketch:
    if isinstance(tree, OpTree):
        return _node(tree)
    if isinstance(tree, ResultOf):
        return _node(tree.op, tree.index)
    assert isinstance(tree, Var | Constant)
    type = str(tree.type) if isinstance(tree.type, str | ir.Type) else ""
    if isinstance(tree, Var):
        return Leaf(tree.name, type)
    variable = tree.value.name if isinstance(tree.value, Var) else ""
    return Leaf(variable, type, True, tree.value if isinstance(tree.value, int | float) else None)


def _forms_from_recipe(name: str) -> list[Form]:
    programs = (generate(Choices(random.Random(seed)), [(name, RECIPES[name])] * 4) for seed in range(24))
    return _forms_in(programs, name)


def _forms_in(programs: Iterable[str], name: str | None = None) -> list[Form]:
    forms: dict[Form, None] = {}
    for text in programs:
        with suppress(ir.MLIRError):
            module = ir.Module.parse(text)
            ops = ops_under(module.operation)
            # A terminator that we do not know would pass for an op without results.
            forms |= {_form_of(op): None for op in ops if name in (None, op.name) and len(op.results)}
    return _valid(iter(forms), most=len(forms))


def _form_of(op: ir.Operation) -> Form:
    attributes = tuple((name, str(op.attributes[name])) for name in op.attributes)
    text = str(op.get_asm(print_generic_op_form=True, use_local_scope=True)) if len(op.regions) else ""
    regions = re.search(r"\(\{\n.*\n\s*\}\)", text, re.DOTALL)
    operands, results = (tuple(str(value.type) for value in values) for values in (op.operands, op.results))
    return Form(op.name, operands, results, attributes, regions[0] if regions else "")


def _valid(forms: Iterator[Form], most: int = _MOST_FORMS) -> list[Form]:
    """Those that verify alone in a function. One that uses a symbol or a value from around it does not."""
    found: dict[Form, None] = {}
    for form in forms:
        names = [f"%v{at}" for at in range(len(form.operands))]
        arguments = listed(f"{name}: {type}" for name, type in zip(names, form.operands, strict=True))
        op = form.written(listed(names), listed(form.operands))
        if len(op) < _LONGEST_FORM and form not in found:
            with suppress(ir.MLIRError):
                ir.Module.parse(f"func.func @f({arguments}) {{\n{op}\nreturn\n}}")
                found[form] = None
        if len(found) == most:
            break
    return list(found)
