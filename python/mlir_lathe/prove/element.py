"""One op at work on one element: its poison, its undefined behaviour and its flags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .floats import Float, Format
from .program import Node, Sort
from .settings import FASTMATH, Setting
from .terms import Term, Terms

Number: TypeAlias = "Term | Float"

LICENCES = ("reassoc", "arcp", "contract", "afn")
"""The fastmath flags that allow another result, without saying which."""


class Lane(NamedTuple):
    """A scalar, or an element of a vector or tensor."""

    number: Number
    poison: Term

    @property
    def term(self) -> Term:
        return term_of(self.number)


class Cause(NamedTuple):
    condition: Term
    text: str


class Drift(NamedTuple):
    """A result that the flags in `licences` let differ from the exact one."""

    exact: Float
    licences: Sequence[Term]
    result: Float
    shaped: bool


def term_of(number: Number) -> Term:
    return number.value if isinstance(number, Float) else number


def bits_of(number: Number) -> Term:
    return number.bits if isinstance(number, Float) else number


def from_bits(sort: Sort, bits: Term) -> Number:
    return Float.from_bits(sort.format, bits) if sort.format else bits


@dataclass
class Choices:
    """What one side of a proof is free to choose, such as the sign of a zero under `nsz`.

    The new program may choose as it likes, so its choices are unknowns. The old one then has to match them.
    """

    terms: Terms
    rival: Choices | None = None
    """For the old program: the choices of the new one."""
    decide: Callable[[int, Term], Term] = lambda index, guess: guess
    """For the old program: gives each choice, from its number and a good guess."""
    shaped: bool = False
    """Whether the op that now chooses works on a vector or tensor."""
    made: list[Term] = field(default_factory=list)
    scalar: set[int] = field(default_factory=set)
    """The numbers of the choices that were made for scalars."""
    by_key: dict[object, list[Term]] = field(default_factory=dict)
    drifts: list[Drift] = field(default_factory=list)
    _uses: Counter[object] = field(default_factory=Counter)

    def make(self, key: object, width: int | None = None, usual: bool = False) -> Term:
        key = (key, self.shaped)
        if not self.shaped:
            self.scalar.add(len(self.made))
        if self.rival is None:
            choice = self.terms.unknown(width)
            self.by_key.setdefault(key, []).append(choice)
        else:
            # Choosing as the rival did in the same place makes equal code into equal terms.
            same = self.rival.by_key.get(key)
            plain = self.terms.truth(usual) if width is None else self.terms.number(0, width)
            choice = self.decide(len(self.made), same[min(self._uses[key], len(same) - 1)] if same else plain)
            self._uses[key] += 1
        self.made.append(choice)
        return choice

    def settle(self, number: Number) -> Number:
        if not isinstance(number, Float):
            return number
        return number.settled(lambda: self.make(("NaN", number.value.id), number.format.width))


class Op:
    """What a function of the table is given."""

    def __init__(
        self, node: Node, settings: Mapping[Setting, Term], operands: Sequence[Lane], choices: Choices
    ) -> None:
        self._node, self._settings, self._operands, self._choices = node, settings, operands, choices
        self.terms = choices.terms
        self.sort = node.results[0].sort
        self.width = self.sort.width
        self.poisons = [operand.poison for operand in operands]
        self.inherited = self.terms.any(self.poisons)
        """When the operands make the result poison."""
        self.poison: list[Cause] = []
        self.undefined: list[Cause] = []
        self.vague: list[Cause] = []
        """When the result is not known exactly, so that no counterexample may rest on it."""

    @property
    def format(self) -> Format:
        assert self.sort.format
        return self.sort.format

    def has(self, flag: str) -> Term:
        for setting, term in self._settings.items():
            if setting.is_flags and flag in setting.names:
                return term.bit(setting.names.index(flag))
        return self.terms.false

    def switch(self, setting: Setting, case: Callable[[str], Term]) -> Term:
        """The `case` for the name that the setting has."""
        result = case(setting.names[0])
        for number, name in enumerate(setting.names[1:], 1):
            result = self._settings[setting].eq(number).choose(case(name), result)
        return result

    def poison_if(self, condition: Term, why: str) -> None:
        self.poison.append(Cause(condition, why))

    def undefined_if(self, condition: Term, why: str) -> None:
        self.undefined.append(Cause(condition, why))

    def choice(self, what: str, *about: Float) -> Term:
        """A truth value that the compiler may pick."""
        return self._choices.make((what, *(number.value.id for number in about)))

    def opaque(self, *operands: Number, unless: Term | None = None, why: str = "is opaque") -> Float:
        """A float that depends on the operands in a way that is not known."""
        self.vague.append(Cause(self.terms.true if unless is None else ~unless, why))
        key = (self._node.name, *(register.sort.element for register in self._node.operands), self.format)
        bits = self.terms.function(key, [term_of(operand) for operand in operands], self.width)
        return Float.from_bits(self.format, bits).computed()

    def run(self, compute: Callable[..., Any]) -> list[Lane]:
        self._choices.shaped = self.sort.shape is not None
        operands = [self._restrict(operand.number, "an operand") for operand in self._operands]
        computed = compute(self, *operands)
        results = [
            self._restrict(self._choices.settle(self._loosen(result)), "the result")
            for result in (computed if isinstance(computed, tuple) else [computed])
        ]
        poison = self.inherited | self.terms.any(cause.condition for cause in self.poison)
        return [Lane(result, poison) for result in results]

    def _restrict(self, number: Number, what: str) -> Number:
        """Applies `nnan`, `ninf` and `nsz`."""
        if not isinstance(number, Float) or FASTMATH not in self._settings:
            return number
        self.poison_if(self.has("nnan") & number.is_nan, f"{what} is NaN, against 'nnan'")
        self.poison_if(self.has("ninf") & number.is_inf, f"{what} is infinite, against 'ninf'")
        if self.has("nsz").never:
            return number
        flipped = self.has("nsz") & self.choice("sign", number) & number.is_zero
        return number if flipped.never else (-number).where(flipped, number)

    def _loosen(self, exact: Number) -> Number:
        """Applies the licences.

        With one, a result of the new program may be anything. The old program can follow it there only with
        an op that has the same exact result and at least the same licences.
        """
        licences = [self.has(flag) for flag in LICENCES]
        if not isinstance(exact, Float) or self.terms.any(licences).never:
            return exact
        for flag, given in zip(LICENCES, licences, strict=True):
            self.vague.append(Cause(given, f"has '{flag}', which allows other results"))
        choices = self._choices
        if choices.rival is None:
            loose = Float.from_bits(exact.format, choices.make("drift", self.width))
            result = loose.where(self.terms.any(licences), exact)
            choices.drifts.append(Drift(exact, licences, loose, choices.shaped))
            return result
        result = exact
        drifts = [
            d for d in choices.rival.drifts if (d.exact.format, d.shaped) == (exact.format, choices.shaped)
        ]
        twins = [drift for drift in drifts if drift.exact.value.id == exact.value.id]
        for drift in drifts:
            # The guess is to follow the ops that are written alike or, failing those, any.
            wanted = choices.make("follow", usual=not twins or any(drift is twin for twin in twins))
            allowed = self.terms.all(
                mine | ~theirs
                for mine, theirs in zip(licences, drift.licences, strict=True)
                if mine.id != theirs.id
            )
            follows = wanted & allowed & exact.value.eq(drift.exact.value) & self.terms.any(drift.licences)
            result = drift.result.where(follows, result)
        return result
