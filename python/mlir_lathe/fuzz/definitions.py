"""Guesses how an op of a Python dialect may look, from the constraints of its fields."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from mlir import ir

from .. import _lathe
from ..dialect.constraints import Constraint
from ..dialect.definitions import MemberDefinition
from ..dialect.dialect import Dialect
from ..dialect.fields import Arity, Field, Kind, has_segments, of_kind
from .choices import Choices
from .generate.forms import Form
from .generate.literals import Literals
from .generate.types import Type, listed

_T = TypeVar("_T", ir.Type, ir.Attribute)

_GUESSES = 400
_GUESSES_IN_ALL, _FEWEST_GUESSES = 3000, 20
"""The ops of a large dialect share the guesses, or learning them would outlast the campaign."""
_SCALARS = ("i32", "f32", "i8", "i64", "f64", "i1", "index", "i16", "f16")
_TYPES = [
    *_SCALARS * 3,
    *(
        f"tensor<{shape}{element}>"
        for shape in ("4x", "2x2x", "2x3x", "3x2x", "")
        for element in _SCALARS[:2]
    ),
    *("tensor<4xi1>", "tensor<2x2xf64>", "vector<4xi32>", "vector<4xf32>", "memref<4xi32>", "memref<4xf32>"),
    "complex<f32>",
]


class _NoFit(Exception):
    pass


class Guesser:
    def __init__(self, dialects: Sequence[type[Dialect]]) -> None:
        rng = self._rng = random.Random(0)
        self._literals = Literals(Choices(rng))
        # By the identity of a constraint, since a large one is slow to hash.
        self._lowered: dict[int, tuple[object, ...]] = {}
        self._fits: dict[int, dict[object, bool]] = {}
        self._types = [ir.Type.parse(text) for text in _TYPES]
        self._own_attributes: list[ir.Attribute] = []
        members = [member for each in dialects for member in each._definition.members if member.noun != "op"]
        ops = sum(len(each._definition.members) for each in dialects) - len(members)
        self._guesses = min(max(_GUESSES_IN_ALL // max(ops, 1), _FEWEST_GUESSES), _GUESSES)
        for member in members * 6:
            with suppress(Exception):  # Its verifier may raise anything.
                base = rng.choice(self._types)
                made = member.cls.get(*(self._attribute(field, base) for field in member.fields))  # type: ignore[attr-defined]
                (self._types if member.is_type else self._own_attributes).append(made)

    def forms(self, op: MemberDefinition) -> Iterator[Form]:
        """Each satisfies the constraints of its fields one by one. The verifier has the last word."""
        self._rng.seed(op.name)
        for _ in range(0 if of_kind(op.fields, Kind.REGION, Kind.SUCCESSOR) else self._guesses):
            with suppress(_NoFit):
                yield self._form(op)

    def _form(self, op: MemberDefinition) -> Form:
        rng = self._rng
        values = of_kind(op.fields, Kind.OPERAND, Kind.RESULT)
        base = self._type(rng.choice(values).constraint, None) if values else rng.choice(self._types)
        attributes, types = {}, {}
        for kind in Kind.OPERAND, Kind.RESULT:
            groups = [
                [str(self._type(field.constraint, base)) for _ in range(self._count(field))]
                for field in of_kind(op.fields, kind)
            ]
            types[kind] = tuple(type for group in groups for type in group)
            if has_segments(op.fields, kind):
                attributes[f"{kind}SegmentSizes"] = f"array<i32: {listed(map(len, groups))}>"
        for field in of_kind(op.fields, Kind.ATTRIBUTE):
            if not (field.may_be_omitted and rng.random() < 0.3):
                attributes[field.key] = str(self._attribute(field, base))
        return Form(op.name, types[Kind.OPERAND], types[Kind.RESULT], tuple(attributes.items()))

    def _count(self, field: Field) -> int:
        return self._rng.choice(
            {Arity.SINGLE: [1], Arity.OPTIONAL: [0, 1], Arity.VARIADIC: [1, 2, 2, 3]}[field.arity]
        )

    def _type(self, constraint: Constraint, base: ir.Type | None) -> ir.Type:
        """Most ops want one type throughout, or its element type."""
        related = [base, getattr(base, "element_type", base)] if base and self._rng.random() < 0.85 else []
        exact = [ir.Type.parse(constraint.exact_type)] if constraint.exact_type else []
        return self._first_fit(
            constraint, [*related, *exact, *self._rng.sample(self._types, len(self._types))]
        )

    def _attribute(self, field: Field, base: ir.Type) -> ir.Attribute:
        rng, literals, constraint = self._rng, self._literals, field.constraint
        if choices := list(getattr(constraint, "cases", None) or getattr(constraint, "words", ())):
            return constraint.wrap(rng.choice(choices), base.context)
        own = Type.read(str(base))
        elements = [
            each for each in (own.element, *_SCALARS) if Type(each).kind in ("integer", "index", "float")
        ]
        numbers = [f"{literals.scalar(each)} : {each}" for each in elements if each != "i1"]
        numbers += [f"{rng.randrange(8)} : {each}" for each in ("i64", "i32", "index")]
        dense = (
            [own]
            if own.form in ("tensor", "vector")
            else [Type(each, "tensor", (4,)) for each in _SCALARS[:2]]
        )
        order = listed(rng.sample(range(count := own.rank or rng.randint(1, 3)), count))
        others = [f"{literals.dense(each)} : {each}" for each in dense]
        others += [
            f"array<i64: {order}>",
            f"array<i32: {order}>",
            f"[{order}]",
            rng.choice(["true", "false"]),
        ]
        texts = [*(numbers if rng.random() < 0.6 else numbers[::-1]), *others, "unit", '"a"', str(base)]
        attributes = [*rng.sample(self._own_attributes, len(self._own_attributes))]
        for text in texts[len(numbers) :] + texts if own.form else texts:
            with suppress(ir.MLIRError):
                attributes.append(ir.Attribute.parse(text))
        return self._first_fit(constraint, attributes)

    def _first_fit(self, constraint: Constraint, candidates: Sequence[_T]) -> _T:
        known = self._fits.setdefault(id(constraint), {})
        for candidate in candidates:
            if candidate not in known:
                known[candidate] = self._satisfies(candidate, constraint)
            if known[candidate]:
                return candidate
        raise _NoFit

    def _satisfies(self, candidate: ir.Type | ir.Attribute, constraint: Constraint) -> bool:
        if id(constraint) not in self._lowered:
            self._lowered[id(constraint)] = constraint.lower(candidate.context)
        return _lathe.satisfies(candidate, self._lowered[id(constraint)])
