"""Solver terms that can be written with Python's operators, and a solver with a limit on CPU time."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import bitwuzla

Operand: TypeAlias = "Term | int"


def _operator(kind: str) -> Callable[[Term, Operand], Term]:
    return lambda self, other: self.apply(kind, self.like(other))


class Term:
    """A truth value, a vector of bits or a float. A Python number beside it takes its width."""

    __slots__ = ("raw", "terms")

    def __init__(self, terms: Terms, raw: Any) -> None:
        self.terms, self.raw = terms, raw

    def __bool__(self) -> bool:
        raise TypeError("only the solver can tell whether a term is true")

    @property
    def id(self) -> int:
        """Equal for terms that are written alike."""
        return int(self.raw.id())

    @property
    def width(self) -> int:
        return int(self.raw.sort().bv_size())

    @property
    def is_truth(self) -> bool:
        return bool(self.raw.sort().is_bool())

    @property
    def never(self) -> bool:
        """Whether it is false on the face of it."""
        return bool(self.raw.is_false())

    @property
    def always(self) -> bool:
        return bool(self.raw.is_true())

    def like(self, other: Operand) -> Term:
        return other if isinstance(other, Term) else self.terms.number(other, self.width)

    def apply(self, kind: str, *others: Term, indices: Sequence[int] = ()) -> Term:
        """The solver's operator of that name, with this term as its first operand."""
        operands = [self.raw, *(other.raw for other in others)]
        return Term(self.terms, self.terms.manager.mk_term(bitwuzla.Kind[kind], operands, list(indices)))

    __add__, __sub__ = _operator("BV_ADD"), _operator("BV_SUB")
    __lshift__, lshr, ashr = _operator("BV_SHL"), _operator("BV_SHR"), _operator("BV_ASHR")
    udiv, urem = _operator("BV_UDIV"), _operator("BV_UREM")
    sdiv, srem = _operator("BV_SDIV"), _operator("BV_SREM")
    ult, ule, ugt, uge = _operator("BV_ULT"), _operator("BV_ULE"), _operator("BV_UGT"), _operator("BV_UGE")
    slt, sle, sgt, sge = _operator("BV_SLT"), _operator("BV_SLE"), _operator("BV_SGT"), _operator("BV_SGE")

    def __mul__(self, other: Term) -> Term:
        """Gathers a rule's constants, as the rule is likely to. The solver cannot regroup a product."""
        constants = self.terms.constants
        for product, factor in ((self, other), (other, self)):
            if factor.id in constants and (parts := product.operands_of("BV_MUL")):
                rest, inner = sorted(parts, key=lambda part: part.id in constants)
                if inner.id in constants and rest.id not in constants:
                    return rest * (inner * factor)
        first, second = sorted((self, other), key=lambda term: term.id)
        return first.apply("BV_MUL", second)

    def operands_of(self, kind: str) -> list[Term]:
        """Its operands, if it was made by that operator."""
        made = self.raw.kind() == bitwuzla.Kind[kind]
        return [Term(self.terms, child) for child in self.raw.children()] if made else []

    def eq(self, other: Operand) -> Term:
        other = self.like(other)
        if self.id == other.id or (self.raw.is_value() and other.raw.is_value()):
            return self.terms.truth(self.id == other.id)
        return self.apply("EQUAL", other)

    def ne(self, other: Operand) -> Term:
        return ~self.eq(other)

    # Truth values are folded as they are built, so that a flag which is not set leaves nothing behind.

    def __and__(self, other: Operand) -> Term:
        other = self.like(other)
        if not self.is_truth:
            return self.apply("BV_AND", other)
        if self.never or other.always:
            return self
        return other if other.never or self.always else self.apply("AND", other)

    def __or__(self, other: Operand) -> Term:
        other = self.like(other)
        if not self.is_truth:
            return self.apply("BV_OR", other)
        if self.always or other.never:
            return self
        return other if other.always or self.never else self.apply("OR", other)

    def __xor__(self, other: Operand) -> Term:
        return self.apply("XOR" if self.is_truth else "BV_XOR", self.like(other))

    def __invert__(self) -> Term:
        if self.always or self.never:
            return self.terms.truth(self.never)
        return self.apply("NOT" if self.is_truth else "BV_NOT")

    def __neg__(self) -> Term:
        return self.apply("BV_NEG")

    def choose(self, then: Term, otherwise: Term) -> Term:
        if self.always or then.id == otherwise.id:
            return then
        return otherwise if self.never else self.apply("ITE", then, otherwise)

    def to_bit(self) -> Term:
        return self.choose(self.terms.number(1, 1), self.terms.number(0, 1))

    def bits(self, high: int, low: int) -> Term:
        return self.apply("BV_EXTRACT", indices=(high, low))

    def bit(self, index: int) -> Term:
        """Whether that bit is set. The highest is -1."""
        index %= self.width
        if self.raw.is_value():
            return self.terms.truth(self.raw.value(2)[-1 - index] == "1")
        return self.bits(index, index).eq(1)

    def concat(self, *lower: Term) -> Term:
        return self.apply("BV_CONCAT", *lower)

    def resize(self, width: int, signed: bool = False) -> Term:
        if width <= self.width:
            return self if width == self.width else self.bits(width - 1, 0)
        return self.apply("BV_SIGN_EXTEND" if signed else "BV_ZERO_EXTEND", indices=[width - self.width])

    def magnitude(self) -> Term:
        return self.bit(-1).choose(-self, self)


class Circuit(NamedTuple):
    """A division, or a piece of float arithmetic."""

    kind: str
    operands: tuple[Term, ...]
    result: Term


class Terms:
    """Makes the terms of one question."""

    def __init__(self) -> None:
        self.manager = bitwuzla.TermManager()
        self.true, self.false = Term(self, self.manager.mk_true()), Term(self, self.manager.mk_false())
        self.definitions: list[Term] = []
        """What ties auxiliary unknowns to the terms that they stand for. It rules out no input."""
        self.circuits: dict[int, Circuit] = {}
        self.constants: set[int] = set()
        """The ids of the unknowns that stand for a rule's constants."""
        self._functions: dict[object, Term] = {}

    def truth(self, value: bool) -> Term:
        return self.true if value else self.false

    def number(self, value: int, width: int) -> Term:
        sort = self.manager.mk_bv_sort(width)
        return Term(self, self.manager.mk_bv_value(sort, f"{value % (1 << width):b}", 2))

    def rounding(self, mode: str) -> Term:
        return Term(self, self.manager.mk_rm_value(bitwuzla.RoundingMode[mode]))

    def unknown(self, width: int | None = None) -> Term:
        """A new vector of bits or, without a width, a new truth value."""
        sort = self.manager.mk_bool_sort() if width is None else self.manager.mk_bv_sort(width)
        return Term(self, self.manager.mk_const(sort))

    def function(self, key: object, arguments: Sequence[Term], width: int) -> Term:
        """The result of a function of which nothing is known. Equal keys give the same function."""
        domain = [argument.raw.sort() for argument in arguments]
        key = (key, width, *(sort.id() for sort in domain))
        if key not in self._functions:
            sort = self.manager.mk_bv_sort(width)
            sort = self.manager.mk_fun_sort(domain, sort) if domain else sort
            self._functions[key] = Term(self, self.manager.mk_const(sort))
        return self._functions[key].apply("APPLY", *arguments) if domain else self._functions[key]

    def add_circuit(self, kind: str, operands: Sequence[Term], result: Term) -> None:
        self.circuits[result.id] = Circuit(kind, tuple(operands), result)

    def any(self, conditions: Iterable[Term]) -> Term:
        return reduce(Term.__or__, conditions, self.false)

    def all(self, conditions: Iterable[Term]) -> Term:
        return reduce(Term.__and__, conditions, self.true)


class OutOfTime(Exception):
    """The solver reached its deadline."""


class Deadline:
    """A limit on the CPU time of this thread, so that a busy machine gives the same answers."""

    def __init__(self, seconds: float) -> None:
        self._end = time.thread_time() + seconds

    def __call__(self) -> bool:
        return time.thread_time() > self._end

    def share(self, fraction: float, most: float = float("inf")) -> Deadline:
        """An earlier one, for that part of the time that is left."""
        return Deadline(min(most, fraction * (self._end - time.thread_time())))


def _watch(deadline: Deadline, interrupts: list[BaseException]) -> Iterator[bool]:
    """Tells the solver when to stop, and keeps Ctrl-C, which the solver would swallow.

    A function could be interrupted on entry. A generator resumes inside its `try`.
    """
    try:
        while True:
            yield deadline()
    except GeneratorExit:
        raise
    except BaseException as error:
        interrupts.append(error)
    while True:
        yield True


class Solver:
    """Looks for values of the unknowns under which all that it was told holds."""

    def __init__(self, terms: Terms, *facts: Term) -> None:
        options = bitwuzla.Options()
        options.set(bitwuzla.Option.PRODUCE_MODELS, True)
        self._terms = terms
        self._solver = bitwuzla.Bitwuzla(terms.manager, options)
        self._defined = 0
        self.add(*facts)

    def add(self, *facts: Term) -> None:
        for fact in facts:
            self._solver.assert_formula(fact.raw)

    def satisfiable(self, deadline: Deadline, *assumptions: Term) -> bool:
        self.add(*self._terms.definitions[self._defined :])
        self._defined = len(self._terms.definitions)
        if deadline():
            raise OutOfTime
        interrupts: list[BaseException] = []
        watch = _watch(deadline, interrupts)
        next(watch)
        self._solver.configure_terminator(watch.__next__)
        result = self._solver.check_sat(*(assumption.raw for assumption in assumptions))
        if interrupts:
            raise interrupts[0]
        if result == bitwuzla.Result.UNKNOWN:
            raise OutOfTime
        return bool(result == bitwuzla.Result.SAT)

    def value(self, term: Term) -> Term:
        """What `term` is in the solution that was just found."""
        return Term(self._terms, self._solver.get_value(term.raw))

    def number(self, term: Term) -> int:
        """The same, as the unsigned number that its bits spell."""
        value = self._solver.get_value(term.raw).value(2)
        return int(value) if isinstance(value, bool) else int("".join(value), 2)
