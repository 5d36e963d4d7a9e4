"""Looks for an input on which one program does not refine another, and makes it small."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from .element import Choices, bits_of
from .execution import Execution, Inputs, refines
from .floats import Format
from .hints import congruences, holds_by_cases
from .program import Program, Sort
from .proof import Counterexample
from .terms import Deadline, OutOfTime, Solver, Term
from .wording import describe

_PLAIN_FLOATS = (0.0, 1.0, -0.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, float("inf"), float("-inf"), float("nan"))


class Verdict(NamedTuple):
    """With neither a counterexample nor a reason, it is a proof."""

    counterexample: Counterexample | None = None
    reason: str | None = None
    timed_out: bool = False

    @staticmethod
    def out_of_time(seconds: float) -> Verdict:
        return Verdict(reason=f"the solver reached the time limit of {seconds:g} s", timed_out=True)


class _Undecided(Exception):
    """The old program can match an input, and the search cannot learn from how it did."""


class _Search:
    """An input counts only if the old program cannot match the new one, however it chooses.

    So the search asks for one that defeats the ways of choosing that it knows, and learns another way when
    that is not enough. With `exactly`, the input may not rest on what is not known exactly.
    """

    def __init__(self, before: Program, new: Execution, inputs: Inputs, exactly: bool) -> None:
        self._before, self.new, self._inputs, self._exactly = before, new, inputs, exactly
        self._terms = inputs.terms
        self.old = self._run(lambda index, guess: guess)
        self._tried = {tuple(choice.id for choice in self.old.choices.made)}
        self._question = self._terms.all(
            [inputs.assumption, self._fails(self.old), *congruences(self._terms)]
        )
        self.solver = Solver(self._terms, self._question)
        self.unknowns = [*_unknowns(inputs), *new.choices.made]

    def _run(self, decide: Callable[[int, Term], Term]) -> Execution:
        return Execution(self._before, self._inputs, Choices(self._terms, self.new.choices, decide))

    def _fails(self, old: Execution) -> Term:
        pairs = zip(old.results, self.new.results, strict=True)
        same = self._terms.all(refines(self._terms, a, b, self._inputs.tolerance) for a, b in pairs)
        added = self._terms.false if old.undefined.id == self.new.undefined.id else self.new.undefined
        fails = ~old.undefined & (added | ~same)
        return fails & ~old.vague & ~self.new.vague if self._exactly else fails

    def find(self, deadline: Deadline, *assumptions: Term) -> bool:
        """Whether there is such an input. If so, the solver holds it."""
        while self.solver.satisfiable(deadline, *assumptions):
            if not self.old.choices.made:
                return True
            free = self._run(lambda _, guess: self._terms.unknown(None if guess.is_truth else guess.width))
            fixed = [unknown.eq(self.solver.value(unknown)) for unknown in self.unknowns]
            matcher = Solver(self._terms, *fixed, ~self._fails(free))
            if not matcher.satisfiable(deadline):
                return True
            self._learn(free, matcher)
        return False

    def find_first(self, deadline: Deadline) -> bool:
        """The same. If the answer does not come at once, tries a rule's constants case by case."""
        constants = [s.bits for s in self._inputs.symbols.values() if s.is_free and isinstance(s.kind, Sort)]
        if constants:
            with suppress(OutOfTime):
                return self.find(deadline.share(0.1, most=0.1))
            lanes = [lane for result in self.old.results for lane in result.lanes]
            shows = self.new.undefined | self._terms.any(~lane.poison for lane in lanes)
            possible = self._inputs.assumption & (self._terms.true if self._before.has_shapes else shows)
            with suppress(OutOfTime):
                if holds_by_cases(self._question, possible, constants, deadline.share(0.7)):
                    return False
        return self.find(deadline)

    def _learn(self, free: Execution, matcher: Solver) -> None:
        # The bits of a NaN are too many to learn one by one, so an unknown that has them stands for them.
        holders = {matcher.value(term).id: term for term in self.unknowns if not term.is_truth}
        # One lane stands for all, and a scalar cannot be chosen anew for each.
        kept = free.choices.scalar if self._before.has_shapes else set()
        values = [matcher.value(choice) for choice in free.choices.made]
        old = self._run(lambda i, guess: guess if i in kept else holders.get(values[i].id, values[i]))
        way = tuple(choice.id for choice in old.choices.made)
        if way in self._tried:
            raise _Undecided
        self._tried.add(way)
        self.solver.add(self._fails(old), *congruences(self._terms))

    def shrink(self, deadline: Deadline, report: Callable[[], None]) -> None:
        """Makes each measure as small as the earlier ones allow, and reports each better input."""
        measures = list(_measures(self._inputs))
        sizes = [self.solver.number(measure) for measure in measures]
        for index, measure in enumerate(measures):
            least = 0
            while least < sizes[index]:
                # Most end up tiny, so the bound first doubles and only then halves.
                bound = min(2 * least, (least + sizes[index] - 1) // 2)
                if self.find(deadline, measure.ule(bound)):
                    sizes = [self.solver.number(each) for each in measures]
                    report()
                else:
                    least = bound + 1
            self.solver.add(measure.eq(sizes[index]))


def _numbers(inputs: Inputs) -> Iterator[tuple[Term, Sort]]:
    for register, value in inputs.arguments.items():
        for number, _ in value.lanes:
            yield bits_of(number), register.sort
    for symbol in inputs.symbols.values():
        if symbol.is_free and isinstance(symbol.kind, Sort):
            yield symbol.bits, symbol.kind


def _unknowns(inputs: Inputs) -> Iterator[Term]:
    yield from (*inputs.hidden, *inputs.poisons.values())
    yield from (bits for bits, _ in _numbers(inputs))
    yield from (s.bits for s in inputs.symbols.values() if s.is_free and not isinstance(s.kind, Sort))
    for value in inputs.arguments.values():
        yield from (*value.sizes, *(lane.poison for lane in value.lanes))


def _measures(inputs: Inputs) -> Iterator[Term]:
    """What makes an input hard to read, the worst first, as unsigned numbers."""
    values = inputs.arguments.values()
    yield from (poison.to_bit() for poison in inputs.poisons.values())
    yield from (lane.poison.to_bit() for value in values for lane in value.lanes)
    yield from (s.bits for s in inputs.symbols.values() if s.is_free and not isinstance(s.kind, Sort))
    yield from (size - 1 for value in values for size in value.sizes)
    if places := [_zigzag(bits) for bits, sort in _numbers(inputs) if not sort.format]:
        widest = max(place.width for place in places)
        yield reduce(lambda a, b: a.ult(b).choose(b, a), (place.resize(widest) for place in places))
    for bits, sort in _numbers(inputs):
        yield from _float_measures(bits, sort.format) if sort.format else [_zigzag(bits)]


def _zigzag(number: Term) -> Term:
    """The place of a signed number in 0, 1, -1, 2, -2 and so on."""
    wide = number.resize(number.width + 1, signed=True)
    return wide.sgt(0).choose((wide << 1) - 1, -wide << 1)


def _float_measures(bits: Term, format: Format) -> Iterator[Term]:
    place = bits.like(len(_PLAIN_FLOATS))
    for index, number in enumerate(_PLAIN_FLOATS):
        place = bits.eq(format.encode(number)).choose(bits.like(index), place)
    yield place
    digits = bits.like(0)
    for index in range(format.fraction):
        digits = bits.bits(format.fraction - 1 - index, 0).ne(0).choose(bits.like(index + 1), digits)
    yield digits
    yield _zigzag(bits.bits(format.width - 2, format.fraction).resize(format.width) - format.bias)
    yield bits


def _vagueness(search: _Search) -> str:
    steps = [*search.new.steps, *search.old.steps]
    causes = [(step, cause) for step in steps for cause in step.vague if not cause.condition.never]
    held = [(step, cause) for step, cause in causes if search.solver.number(cause.condition)]
    if not causes:
        return "the old code has too many ways to choose the sign of a zero or the bits of a NaN"
    step, cause = (held or causes)[0]
    return f"'{step.node.name}' {cause.text}"


def decide(before: Program, after: Program, inputs: Inputs, time_limit: float, shrink: bool) -> Verdict:
    """Whether `after` refines `before`. A counterexample gets as much time again to become small."""
    deadline = Deadline(time_limit)
    new = Execution(after, inputs, Choices(inputs.terms))
    search = _Search(before, new, inputs, exactly=False)
    is_vague = not (search.old.vague | new.vague).never
    is_exact = not is_vague and not any(sort.is_opaque for sort in before.results)
    try:
        try:
            if not search.find_first(deadline):
                return Verdict()
        except _Undecided:
            is_exact = False
        if not is_exact:
            reason = _vagueness(search)
            if opaque := [sort.text for sort in before.results if sort.is_opaque]:
                return Verdict(reason=reason if is_vague else f"the type {opaque[0]} is opaque")
            search = _Search(before, new, inputs, exactly=True)
            with suppress(_Undecided):
                is_exact = search.find(deadline)
            if not is_exact:
                return Verdict(reason=reason)
    except OutOfTime:
        return Verdict.out_of_time(time_limit)

    found: list[Counterexample] = []

    def report() -> None:
        found.append(describe(search.solver, inputs, search.old, new))

    report()
    if shrink:
        with suppress(OutOfTime, _Undecided):
            search.shrink(Deadline(time_limit), report)
    return Verdict(found[-1])
