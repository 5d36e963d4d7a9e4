"""What programs have reached so far, and which of them are worth varying."""

from __future__ import annotations

import itertools
import math
import random
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..prove.meanings import MEANINGS
from .records import Program
from .running import Run

_SLOTS = 1 << 16
_KEPT_FOR_EACH_STEP, _KEPT_AT_LEAST = 4, 64
_MOST_STEPS = 600
_FIXED_COST = 500
_SITE_WEIGHT = 0.3
_ARITHMETIC = frozenset([*MEANINGS, "builtin.module", "func.func", "func.return", "arith.constant"])

_OP = re.compile(r'^\s*(?:%.*? = )?"?([a-z_]\w*\.[\w.]+)', re.MULTILINE)
# What a pattern may forget to look at.
_TRAIT = re.compile(
    r"(?<![%\w])(?:[if]\d+|bf16|index|nsw|nuw|exact|fastmath|strided|vector<|tensor<)|\?x|[<x]1x| -\d"
)


class Reach(NamedTuple):
    """What one program reached. The numbers are slots of a table, so that a campaign's memory is fixed."""

    steps: tuple[str, ...]
    sites: dict[int, str]
    """Steps on ops whose operands came about in some way, each with its step."""
    details: set[int]
    """Pairs of steps, and steps on programs with some trait."""
    cost: int
    """Roughly what it takes to run it."""
    is_for_solver: bool
    """Whether it is all arithmetic, before and after. A proof then costs a fraction of a run."""

    @property
    def slots(self) -> list[int]:
        return [*map(_slot, self.steps), *self.sites, *self.details]

    @classmethod
    def of(cls, label: str, text: str, run: Run) -> Reach:
        old, new = Counter(_OP.findall(text)), Counter(_OP.findall(run.after or ""))
        names, traits, places = dict.fromkeys(run.steps), set(_TRAIT.findall(text)), set(run.sites)
        if not names:  # Many passes have no patterns, and another program does not tell which applied.
            names, traits = {label: None}, traits | old.keys()
            # A greedy driver also erases whatever is dead.
            places = set() if run.is_greedy else {(label, name) for name in old - new}
        details = itertools.chain(itertools.pairwise(names), itertools.product(names, traits))
        slots = {_slot(" ".join(pair)) for pair in details}
        sites = {_slot(f"{step} at {site}"): step for step, site in places}
        is_for_solver = _ARITHMETIC.issuperset(old + new) and "tensor<" not in text
        return cls(tuple(names), sites, slots, _FIXED_COST + len(text), is_for_solver)


def _slot(feature: str) -> int:
    return zlib.crc32(feature.encode()) % _SLOTS


def no_hits() -> array[int]:
    return array("H", bytes(2 * _SLOTS))


def add_hits(hits: array[int], slots: Iterable[int]) -> None:
    for slot in slots:
        hits[slot] = min(hits[slot] + 1, 0xFFFF)


class Guide(NamedTuple):
    """A check costs as much as dozens of runs, so it goes to what has had the fewest."""

    hits: array[int]
    """For each slot, how many of the programs that were chosen for a check reached it."""
    own: frozenset[str]
    """The user's patterns and folds. If there are any, MLIR's matter less."""
    guilty: frozenset[str]
    fold_weight: float

    def need(self, step: str) -> float:
        return self._weight(step) / (1 + self.hits[_slot(step)])

    def _weight(self, step: str) -> float:
        if step in self.guilty:
            return 1e-4
        if self.own:
            return 1 if step in self.own else 0.02
        return self.fold_weight if step.startswith("fold ") else 1

    def worth(self, reach: Reach) -> float:
        needs = {step: self.need(step) for step in reach.steps}
        for slot, step in reach.sites.items():
            needs[step] = max(needs[step], _SITE_WEIGHT * self._weight(step) / (1 + self.hits[slot]))
        rarest = min((self.hits[slot] for slot in reach.details), default=_SLOTS)
        return math.hypot(*needs.values()) * (1 + 1 / (1 + rarest)) / reach.cost

    def is_new(self, reach: Reach) -> bool:
        return not all(self.hits[slot] for slot in reach.slots)


@dataclass
class Corpus:
    """The latest programs that reached something new, each filed under the step that needed it most."""

    programs: dict[str, list[Program]] = field(default_factory=dict)

    def add(self, step: str, program: Program) -> None:
        if step in self.programs or len(self.programs) < _MOST_STEPS:
            kept = program if program.tape is None else program._replace(text="")
            most = max(_KEPT_FOR_EACH_STEP, _KEPT_AT_LEAST // (len(self.programs) or 1))
            self.programs[step] = [*self.programs.get(step, ()), kept][-most:]

    @property
    def fold_weight(self) -> float:
        """Most passes fold as they go. The many folds must not take the checks from their few patterns."""
        folds = sum(step.startswith("fold ") for step in self.programs)
        return min((len(self.programs) - folds + 1) / (folds + 30), 1) ** 2

    def sample(self, count: int, guide: Guide, rng: random.Random) -> list[Program]:
        steps = list(self.programs)
        chosen = rng.choices(steps, [guide.need(step) for step in steps], k=count) if steps else []
        return [rng.choice(self.programs[step]) for step in chosen]
