"""A rule's conditions and computed constants, as solver terms.

An expression is worked out as a list of cases, each with the condition under which it is the one. Where none
is, the expression is undefined, and the rule does not apply.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from mlir import ir

from ..rewrite.expressions import OPERATORS, TYPED, Expr
from ..rewrite.trees import Var
from .element import Number, bits_of, from_bits
from .execution import Inputs
from .floats import Float
from .operators import Declines, Typed, apply, cast, condition, with_type
from .program import OutOfReach, Sort
from .reader import read_elements
from .settings import CMPF, CMPI, EXACT, FASTMATH, INDEX_CMP, OVERFLOW, ROUNDING, WIDTH, Setting
from .sketch import Slot, element_type, parse, with_element_type
from .terms import Term

_INTEGERS = {CMPI: "i64", CMPF: "i64", ROUNDING: "i32"}
"""The settings whose attribute is an integer, with its type."""
_KINDS = {
    "is_integer": ir.IntegerType,
    "is_index": ir.IndexType,
    "is_float": ir.FloatType,
}
_CONTAINERS = {
    "is_vector": ir.VectorType,
    "is_tensor": ir.RankedTensorType | ir.UnrankedTensorType,
    "is_memref": ir.MemRefType | ir.UnrankedMemRefType,
}


@dataclass(frozen=True, eq=False)
class Named:
    """What a variable for a value stands for."""

    slot: Slot
    type: ir.Type


@dataclass(frozen=True, eq=False)
class Flags:
    setting: Setting
    bits: Term


class Case(NamedTuple):
    when: Term
    value: Any


def setting_value(setting: Setting, bits: Term) -> Flags | Typed:
    """A setting, as an expression sees it."""
    if setting not in _INTEGERS:
        return Flags(setting, bits)
    type = ir.Type.parse(_INTEGERS[setting])
    return Typed(bits.resize(Sort.of(type).width), type)


def _sizes(type: ir.Type) -> tuple[int | None, ...]:
    """None for each that is dynamic or scalable."""
    if isinstance(type, ir.VectorType):
        return tuple(
            None if scalable else size for size, scalable in zip(type.shape, type.scalable_dims, strict=True)
        )
    if isinstance(type, ir.ShapedType):
        return tuple(size if size >= 0 else None for size in type.shape) if type.has_rank else (None,)
    return ()


def _is_true(value: object) -> Term:
    if not (isinstance(value, Typed) and value.sort.width == 1):
        raise Declines
    return bits_of(value.number).eq(1)


class Evaluator:
    """What it works out is assumed to be defined."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._terms = inputs, inputs.terms
        self.bound: dict[str, object] = {}
        self.identities: dict[frozenset[Slot], Term] = {}
        """Whether two values are one, for each pair that was asked about."""

    def require(self, expression: object) -> None:
        self._inputs.assumption &= self._terms.any(when & _is_true(v) for when, v in self._cases(expression))

    def type(self, expression: object) -> ir.Type:
        types: set[ir.Type] = {value for _, value in self._defined(self._types(expression))}
        if len(types) > 1:
            raise OutOfReach(f"the type `{expression}` depends on a constant")
        return types.pop()

    def number(self, expression: object, usual: ir.Type) -> tuple[Number, ir.Type]:
        """The number and its type, which for a plain one is `usual`."""
        cases = []
        for when, value in self._cases(expression):
            if not isinstance(value, Typed | int | float):
                raise OutOfReach(f"the constant `{expression}` is no number")
            with suppress(Declines):
                cases.append(
                    Case(when, value if isinstance(value, Typed) else with_type(self._terms, value, usual))
                )
        (_, first), *others = self._defined(cases)
        number = first.number
        for when, value in others:
            if value.sort != first.sort:
                raise OutOfReach(f"the type of `{expression}` depends on a constant")
            is_float = isinstance(number, Float)
            number = value.number.where(when, number) if is_float else when.choose(value.number, number)
        return number, first.type

    def setting(self, expression: object, setting: Setting) -> Term:
        cases = []
        for when, value in self._cases(expression):
            if isinstance(value, Flags) and value.setting is setting:
                cases.append(Case(when, value.bits))
            elif isinstance(value, Typed) and value.sort.element == _INTEGERS.get(setting):
                bits = bits_of(value.number)
                cases.append(Case(when & bits.ult(setting.count), bits.resize(WIDTH)))
            elif isinstance(value, int) and _INTEGERS.get(setting) == "i64" and 0 <= value < setting.count:
                cases.append(Case(when, self._terms.number(value, WIDTH)))
        (_, result), *others = self._defined(cases)
        for when, bits in others:
            result = when.choose(bits, result)
        return result  # type: ignore[no-any-return]

    def _defined(self, cases: list[Case]) -> list[Case]:
        cases = [case for case in cases if not case.when.never]
        if not cases:
            raise Declines
        self._inputs.assumption &= self._terms.any(case.when for case in cases)
        return cases

    def _types(self, expression: object) -> list[Case]:
        if isinstance(expression, str):
            return [Case(self._terms.true, parse(ir.Type, expression))]
        cases = self._cases(expression)
        if any(not isinstance(value, ir.Type | Named | Typed) for _, value in cases):
            raise OutOfReach(f"`{expression}` has no type")
        return [Case(when, value if isinstance(value, ir.Type) else value.type) for when, value in cases]

    def _literal(self, literal: object) -> object:
        if isinstance(literal, int | float):
            return condition(self._terms.truth(literal)) if isinstance(literal, bool) else literal
        attribute = parse(ir.Attribute, literal)
        if isinstance(attribute, ir.TypeAttr):
            return attribute.value
        for setting in (OVERFLOW, FASTMATH, INDEX_CMP, EXACT):
            if setting.has_kind_of(attribute):
                return Flags(setting, self._terms.number(setting.read(attribute), WIDTH))
        sort = Sort.of(attribute.type)
        elements = read_elements(attribute, sort)
        if elements is None or len(elements) != 1:
            raise OutOfReach(f"the attribute {attribute} has no meaning here")
        return Typed(from_bits(sort, self._terms.number(elements[0], sort.width)), attribute.type)

    def _cases(self, expression: object) -> list[Case]:
        """Their conditions exclude each other."""
        if isinstance(expression, Var):
            if expression.name not in self.bound:
                raise OutOfReach(f"the variable '{expression.name}' has no meaning here")
            return [Case(~self._is_poison(expression), self.bound[expression.name])]
        if not isinstance(expression, Expr):
            return [Case(self._terms.true, self._literal(expression))]
        if expression.operator not in OPERATORS or expression.operator in ("at", "is_identity"):
            raise OutOfReach(f"`{expression.operator}` has no meaning here")
        return [case for case in self._expression(expression) if not case.when.never]

    def _is_poison(self, operand: object) -> Term:
        false = self._terms.false
        return self._inputs.poisons.get(operand.name, false) if isinstance(operand, Var) else false

    def _expression(self, expression: Expr) -> Iterator[Case]:
        name, operands = expression.operator, expression.operands
        if name == "select":
            for when, value in self._cases(operands[0]):
                for taken, arm in ((_is_true(value), operands[1]), (~_is_true(value), operands[2])):
                    if not taken.never:
                        yield from (Case(when & taken & inner, result) for inner, result in self._cases(arm))
            return
        if name in ("eq", "ne") and not any(isinstance(operand, Expr | int | float) for operand in operands):
            # Poison is no number, but it is an attribute, and can be compared as one.
            left, right = map(self._is_poison, operands)
            yield Case(left | right, condition((left & right) if name == "eq" else ~(left & right)))
        roles = OPERATORS[name].operands
        first = self._types(operands[0]) if roles[0] == TYPED else self._cases(operands[0])
        if name in ("and", "or") and all(isinstance(v, Typed) and v.sort.width == 1 for _, v in first):
            yield self._lazily(name == "or", first, operands[1])
            return
        rest = [
            self._types(operand) if role == TYPED else self._cases(operand)
            for role, operand in zip(roles[1:], operands[1:], strict=True)
        ]
        for cases in product(first, *rest):
            with suppress(Declines):
                defined, value = self._operator(name, [value for _, value in cases])
                yield Case(self._terms.all(when for when, _ in cases) & defined, self._settle(value))

    def _lazily(self, decisive: bool, first: list[Case], second: object) -> Case:
        """`&` or `|` of conditions, whose second need not be defined if the first is `decisive`."""
        terms = self._terms
        decided = terms.any(when & (_is_true(v) if decisive else ~_is_true(v)) for when, v in first)
        if decided.always:
            return Case(decided, condition(terms.truth(decisive)))
        cases = []
        for when, value in self._cases(second):
            with suppress(Declines):
                typed = with_type(terms, value, first[0].value.type) if isinstance(value, int) else value
                cases.append(Case(when, _is_true(typed)))
        defined = decided | (terms.any(when for when, _ in first) & terms.any(when for when, _ in cases))
        holds = terms.any(when & value for when, value in cases)
        return Case(defined, condition((decided | holds) if decisive else (~decided & holds)))

    def _settle(self, value: object) -> object:
        """Gives a computed NaN bits, of which nothing is assumed."""
        if not (isinstance(value, Typed) and isinstance(value.number, Float)):
            return value
        self._inputs.hidden.append(bits := self._terms.unknown(value.sort.width))
        return replace(value, number=value.number.settled(lambda: bits))

    def _operator(self, name: str, values: list[Any]) -> tuple[Term, object]:
        terms, first = self._terms, values[0]
        roles = OPERATORS[name].operands
        if roles[0] == TYPED:
            return terms.true, self._of_type(name, *values)
        if roles[-1] == TYPED:
            return cast(terms, name, first, element_type(values[1]))
        if all(isinstance(value, Typed | int | float) for value in values):
            return apply(terms, name, values)
        if name in ("eq", "ne"):
            same = self._same(*values)
            return terms.true, condition(same if name == "eq" else ~same)
        if name in ("and", "or") and all(isinstance(v, Flags) and v.setting is first.setting for v in values):
            second = values[1].bits
            return terms.true, Flags(
                first.setting, first.bits & second if name == "and" else first.bits | second
            )
        raise OutOfReach(f"`{name}` has no meaning here for what it is given")

    def _same(self, a: object, b: object) -> Term:
        if isinstance(a, Flags) and isinstance(b, Flags):
            return a.bits.eq(b.bits) & self._terms.truth(a.setting is b.setting)
        if isinstance(a, ir.Type) and isinstance(b, ir.Type):
            return self._terms.truth(a == b)
        if not (isinstance(a, Named) and isinstance(b, Named)):
            raise OutOfReach("it compares things of different kinds")
        if a.slot is b.slot or a.type != b.type:
            return self._terms.truth(a.slot is b.slot)
        pair = frozenset((a.slot, b.slot))
        if pair not in self.identities:
            self.identities[pair] = self._terms.unknown()
            self._inputs.hidden.append(self.identities[pair])
        return self.identities[pair]

    def _of_type(self, name: str, type: ir.Type, other: Any = None) -> object:
        element, sort = element_type(type), Sort.of(element_type(type))
        if name in _KINDS or name in _CONTAINERS:
            holds = (
                isinstance(element, _KINDS[name]) if name in _KINDS else isinstance(type, _CONTAINERS[name])
            )
            return condition(self._terms.truth(holds))
        if name in ("type_of", "element_type"):
            return type if name == "type_of" else element
        if name == "with_element_type":
            return with_element_type(type, element_type(other))
        if Sort.of(type).is_opaque:
            raise OutOfReach(f"`{name}` has no meaning here for {type}")
        shape = _sizes(type)
        if name in ("bit_width", "rank"):
            return sort.width if name == "bit_width" else len(shape)
        if name in ("signed_min", "signed_max") and not sort.format:
            half = 1 << sort.width - 1
            return with_type(self._terms, -half if name == "signed_min" else half - 1, type)
        if name == "has_static_shape":
            return condition(self._terms.truth(None not in shape))
        if name == "has_shape_of" and None not in (*shape, *_sizes(other)):
            return condition(self._terms.truth(shape == _sizes(other)))
        if name == "num_elements" and None not in shape:
            return math.prod(size or 0 for size in shape)
        if name == "dim" and other in range(-len(shape), len(shape)) and shape[other] is not None:
            return shape[other]
        raise Declines
