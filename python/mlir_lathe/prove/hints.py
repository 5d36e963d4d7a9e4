"""Ways to bring a proof within the solver's reach. None of them changes what is true."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from .terms import Deadline, OutOfTime, Solver, Term, Terms

_MAX_PAIRS = 100
_MAX_CASES = 600
"""Enough for each power of two of an f32, with either sign."""


def congruences(terms: Terms) -> Iterator[Term]:
    """That division and float arithmetic give equal results for equal operands.

    The solver sees two circuits of gates, and cannot show even that two adders agree.
    """
    pairs = combinations(terms.circuits.values(), 2)
    alike = ((a, b) for a, b in pairs if a.kind == b.kind and a.result.raw.sort() == b.result.raw.sort())
    for a, b in islice(alike, _MAX_PAIRS):
        orders = [b.operands]
        if a.kind in ("FP_ADD", "FP_MUL", "FP_FMA"):
            orders.append((*b.operands[1::-1], *b.operands[2:]))
        for operands in orders:
            yield ~terms.all(map(Term.eq, a.operands, operands)) | a.result.eq(b.result)


def _values(constant: Term, possible: Term, deadline: Deadline) -> list[Term] | None:
    """All that it can be, if they are few."""
    solver = Solver(constant.terms, possible)
    values: list[Term] = []
    try:
        while solver.satisfiable(deadline):
            if len(values) > (_MAX_CASES if constant.width <= 32 else 2 * constant.width):
                return None
            values.append(solver.value(constant))
            solver.add(constant.ne(values[-1]))
    except OutOfTime:
        return None
    return values


def holds_by_cases(fails: Term, possible: Term, constants: Sequence[Term], deadline: Deadline) -> bool:
    """Whether `fails` can be ruled out for each value of some constant in turn. It implies `possible`.

    A shift amount or a power of two has few values, and each turns a hard circuit into a few wires.
    """
    for constant in constants:
        if (values := _values(constant, possible, deadline.share(0.1, most=1.0))) is not None:
            return not any(Solver(fails.terms, constant.eq(v), fails).satisfiable(deadline) for v in values)
    return False
