"""Runs a program on solver terms, along all of its paths at once.

Ops work on each element alike, so one lane stands for all the elements of a vector or tensor. Only where a
constant tells the elements of a shape apart does each get its own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .element import Cause, Choices, Lane, Number, Op, bits_of, from_bits, term_of
from .floats import Float
from .meanings import MEANINGS
from .program import Block, Node, Program, Register, Sort
from .settings import WIDTH, Setting
from .terms import Term, Terms

_SIZE_WIDTH = 64


class Value(NamedTuple):
    lanes: tuple[Lane, ...]
    sizes: tuple[Term, ...] = ()
    """The dynamic ones."""

    def is_identical(self, other: Value, terms: Terms) -> Term:
        def parts(value: Value) -> list[Term]:
            return [*value.sizes, *(part for n, poison in value.lanes for part in (bits_of(n), poison))]

        return terms.all(a.eq(b) for a, b in zip(parts(self), parts(other), strict=True))


class Symbol(NamedTuple):
    """A constant or a setting that a rule leaves open or computes."""

    number: Number
    kind: Sort | Setting
    is_free: bool

    @property
    def bits(self) -> Term:
        return bits_of(self.number)


class Inputs:
    """The unknowns that both sides of a proof share, and what is assumed of them."""

    def __init__(self, tolerance: float = 0) -> None:
        self.terms = Terms()
        self.tolerance = tolerance
        """The relative error, or for floats below 1 the absolute one, that a result may gain."""
        self.assumption = self.terms.true
        self.symbols: dict[str, Symbol] = {}
        self.poisons: dict[str, Term] = {}
        """For each constant that a rule leaves open: whether it is `ub.poison`, which counts as one."""
        self.hidden: list[Term] = []
        """Other unknowns of a rule, which a counterexample does not show."""
        self.arguments: dict[Register, Value] = {}
        self.varied: set[tuple[int | None, ...] | None] = set()

    def add_arguments(self, before: Program, after: Program) -> None:
        terms = self.terms
        self.varied = before.varied | after.varied
        for register in before.arguments:
            sort = register.sort
            lanes = [
                Lane(from_bits(sort, terms.unknown(sort.width)), terms.unknown())
                for _ in range(self.count_lanes(sort))
            ]
            sizes = [terms.unknown(_SIZE_WIDTH) for size in sort.shape or () if size is None]
            self.arguments[register] = Value(tuple(lanes), tuple(sizes))

    def assume_finite(self) -> None:
        for value in self.arguments.values():
            for number, _ in value.lanes:
                if isinstance(number, Float):
                    self.assumption &= number.is_finite

    def count_lanes(self, sort: Sort) -> int:
        count = math.prod(1 if size is None else size for size in sort.shape or ())
        return count if sort.shape in self.varied else min(count, 1)

    def splat(self, sort: Sort, number: Number | int, poison: Term | None = None) -> Value:
        if isinstance(number, int):
            number = from_bits(sort, self.terms.number(number, sort.width))
        return Value((Lane(number, self.terms.false if poison is None else poison),) * self.count_lanes(sort))


@dataclass
class Step:
    """What one op did."""

    node: Node
    reached: Term
    settings: dict[Setting, Term]
    results: list[Value] = field(default_factory=list)
    poison: list[Cause] = field(default_factory=list)
    """How the op makes poison of operands that are none."""
    undefined: list[Cause] = field(default_factory=list)
    vague: list[Cause] = field(default_factory=list)


Arrival = tuple[Term, list[Value]]
"""When a path is taken, and the values that it brings."""


def _merge(arrivals: Sequence[Arrival]) -> list[Value]:
    def lane(taken: Term, a: Lane, b: Lane) -> Lane:
        poison = taken.choose(a.poison, b.poison)
        if isinstance(a.number, Float) and isinstance(b.number, Float):
            return Lane(a.number.where(taken, b.number), poison)
        return Lane(taken.choose(a.term, b.term), poison)

    merged = arrivals[-1][1]
    for taken, values in arrivals[:-1]:
        merged = [
            Value(
                tuple(lane(taken, x, y) for x, y in zip(a.lanes, b.lanes, strict=True)),
                tuple(taken.choose(x, y) for x, y in zip(a.sizes, b.sizes, strict=True)),
            )
            for a, b in zip(values, merged, strict=True)
        ]
    return merged


class Execution:
    """The results of a program, and each step on the way."""

    def __init__(self, program: Program, inputs: Inputs, choices: Choices) -> None:
        self._inputs, self._terms, self.choices = inputs, inputs.terms, choices
        self.program = program
        self.steps: list[Step] = []
        self.results = self._region(program.blocks, [*inputs.arguments.values()], self._terms.true, {})
        any = self._terms.any
        self.undefined = any(s.reached & any(cause.condition for cause in s.undefined) for s in self.steps)
        self.vague = any(s.reached & any(cause.condition for cause in s.vague) for s in self.steps)

    def _region(
        self, blocks: list[Block], arguments: list[Value], reached: Term, values: dict[Register, Value]
    ) -> list[Value]:
        arrivals: list[list[Arrival]] = [[(reached, arguments)], *([] for _ in blocks[1:])]
        exits: list[Arrival] = []
        for block, incoming in zip(blocks, arrivals, strict=True):
            here = self._terms.any(taken for taken, _ in incoming)
            values.update(zip(block.arguments, _merge(incoming), strict=True))
            *body, last = block.nodes
            for node in body:
                values.update(zip(node.results, self._node(node, here, values), strict=True))
            passed = [values[operand] for operand in last.operands]
            if last.name == "cf.cond_br":
                taken = self._branch(last, here, passed[0])
                first, second = last.successors
                split = 1 + len(blocks[first].arguments)
                arrivals[first].append((here & taken, passed[1:split]))
                arrivals[second].append((here & ~taken, passed[split:]))
            else:
                (arrivals[last.successors[0]] if last.successors else exits).append((here, passed))
        return _merge(exits)

    def _step(self, node: Node, reached: Term) -> Step:
        settings = {
            setting: self._inputs.symbols[n].bits if isinstance(n, str) else self._terms.number(n, WIDTH)
            for setting, n in node.settings.items()
        }
        self.steps.append(Step(node, reached, settings))
        return self.steps[-1]

    def _branch(self, node: Node, reached: Term, condition: Value) -> Term:
        (lane,) = condition.lanes
        self._step(node, reached).undefined.append(Cause(lane.poison, "it branches on poison"))
        return lane.term.eq(1)

    def _node(self, node: Node, reached: Term, values: dict[Register, Value]) -> list[Value]:
        operands = [values[operand] for operand in node.operands]
        if node.name == "scf.if":
            taken = self._branch(node, reached, operands[0])
            step = self.steps[-1]
            paths = [(p, blocks) for p, blocks in zip((taken, ~taken), node.regions, strict=True) if blocks]
            step.results = _merge([(p, self._region(blocks, [], reached & p, values)) for p, blocks in paths])
            return step.results
        step = self._step(node, reached)
        if node.callee:
            step.results = self._region(node.callee.blocks, operands, reached, {})
        elif node.opaque:
            step.results = self._opaque(step, operands)
        elif node.name == "ub.poison":
            sort = node.results[0].sort
            step.poison.append(Cause(self._terms.true, "that is what it is for"))
            step.results = [self._inputs.splat(sort, 0, self._terms.true)]
            if None in (sort.shape or ()):
                step.results = [step.results[0]._replace(sizes=self._opaque(step, [])[0].sizes)]
        elif node.symbol:
            number, poison = self._inputs.symbols[node.symbol].number, self._inputs.poisons.get(node.symbol)
            step.results = [self._inputs.splat(node.results[0].sort, number, poison)]
        elif node.elements is not None:
            sort = node.results[0].sort
            splats = [self._inputs.splat(sort, n) for n in node.elements]
            step.results = [Value(tuple(v.lanes[0] for v in splats)) if len(splats) > 1 else splats[0]]
        else:
            step.results = self._elementwise(step, operands)
        return step.results

    def _elementwise(self, step: Step, operands: list[Value]) -> list[Value]:
        node, terms = step.node, self._terms
        sized = [operand.sizes for operand in operands if operand.sizes]
        sizes = sized[0] if sized else ()
        if sized and not operands[0].sizes:
            # A `select` on one condition. Its operands need not agree in size, and poison has none.
            (condition,) = operands[0].lanes
            sizes = tuple(condition.term.eq(1).choose(a, b) for a, b in zip(*sized, strict=True))
            sized = []
            step.vague.append(Cause(condition.poison, "chooses among sizes by poison"))
        differ = terms.any(a.ne(b) for other in sized for a, b in zip(sizes, other, strict=True))
        step.undefined.append(Cause(differ, "its operands differ in size"))
        filled = terms.all(size.ne(0) for size in sizes)
        rows = []
        for index in range(self._inputs.count_lanes(node.results[0].sort)):
            op = Op(node, step.settings, [v.lanes[index % len(v.lanes)] for v in operands], self.choices)
            rows.append(op.run(MEANINGS[node.name].compute))
            step.poison += [Cause(~op.inherited & condition, why) for condition, why in op.poison]
            step.undefined += [Cause(filled & condition, why) for condition, why in op.undefined]
            step.vague += op.vague
        return [Value(tuple(row[i] for row in rows), sizes) for i in range(len(node.results))]

    def _opaque(self, step: Step, operands: list[Value]) -> list[Value]:
        """The results, their poison and the op's undefined behaviour, as functions of the operands."""
        node, terms = step.node, self._terms
        key: list[object] = [node.opaque or node.results[0].sort]
        arguments: list[Term] = []
        for register, value in zip(node.operands, operands, strict=True):
            if register.sort.shape is None:
                ((number, poison),) = value.lanes
                nothing = from_bits(register.sort, terms.number(0, register.sort.width))
                arguments += [poison.to_bit(), poison.choose(term_of(nothing), term_of(number))]
            else:
                # One equal lane does not make two tensors equal. Being written alike does.
                key += [(lane.term.id, lane.poison.id) for lane in value.lanes] + [s.id for s in value.sizes]

        def unknown(width: int, *what: object) -> Term:
            return terms.function((*key, *what), arguments, width)

        step.vague.append(Cause(terms.true, "is opaque"))
        if node.opaque and operands:
            step.undefined.append(Cause(unknown(1, "undefined").eq(1), "it is opaque"))
        results = []
        for index, register in enumerate(node.results):
            sort = register.sort
            lanes = (
                Lane(from_bits(sort, unknown(sort.width, index, i)), unknown(1, "poison", index, i).eq(1))
                for i in range(self._inputs.count_lanes(sort))
            )
            dynamic = [i for i, size in enumerate(sort.shape or ()) if size is None]
            results.append(
                Value(tuple(lanes), tuple(unknown(_SIZE_WIDTH, "size", index, i) for i in dynamic))
            )
        return results


def refines(terms: Terms, old: Value, new: Value, tolerance: float = 0) -> Term:
    """Whether `new` may take the place of `old`: it is the same wherever `old` is not poison.

    With an infinite `tolerance`, all finite floats count as the same.
    """

    def same(a: Lane, b: Lane) -> Term:
        if tolerance and isinstance(a.number, Float) and isinstance(b.number, Float):
            return a.term.eq(b.term) | a.number.is_near(b.number, tolerance)
        return a.term.eq(b.term)

    same_size = terms.all(a.eq(b) for a, b in zip(old.sizes, new.sizes, strict=True))
    empty = terms.any(size.eq(0) for size in old.sizes)
    lanes = terms.all(
        same(a, b) | a.poison if a.poison.id == b.poison.id else a.poison | (~b.poison & same(a, b))
        for a, b in zip(old.lanes, new.lanes, strict=True)
    )
    return same_size & (empty | lanes)
