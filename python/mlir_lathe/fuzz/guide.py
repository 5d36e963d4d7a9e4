"""What programs have reached so far, and which of them are worth varying."""

from __future__ import annotations

import itertools
import random
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .records import Program

_SLOTS = 1 << 16
_KEPT_FOR_EACH_STEP = 4
_MOST_STEPS = 600
_FIXED_COST = 500

_OP = re.compile(r'^\s*(?:%.*? = )?"?([a-z_]\w*\.[\w.]+)', re.MULTILINE)
# What a pattern may forget to look at.
_TRAIT = re.compile(
    r"(?<![%\w])(?:[if]\d+|bf16|index|nsw|nuw|exact|fastmath|strided|vector<|tensor<)|\?x|[<x]1x| -\d"
)


class Reach(NamedTuple):
    """What one program reached. The numbers are slots of a table, so that a campaign's memory is fixed."""

    steps: dict[int, str]
    details: set[int]
    """Pairs of steps, and steps on programs with some trait."""
    cost: int
    """Roughly what a check of it takes."""

    @classmethod
    def of(cls, label: str, text: str, steps: Sequence[str], after: str) -> Reach:
        if not steps:  # Many passes have no patterns, and another program does not tell which applied.
            old, new = Counter(_OP.findall(text)), Counter(_OP.findall(after))
            lost = sorted(old - new)
            steps = [f"{label} takes {name}" for name in lost] or [f"{label} on {name}" for name in old]
        names, traits = dict.fromkeys(steps), set(_TRAIT.findall(text))
        details = itertools.chain(itertools.pairwise(names), itertools.product(names, traits))
        slots = {_slot(" ".join(pair)) for pair in details}
        return cls({_slot(name): name for name in names}, slots, _FIXED_COST + len(text))


def _slot(feature: str) -> int:
    return zlib.crc32(feature.encode()) % _SLOTS


class Hits:
    """How many of the programs that were chosen for a check reached each slot."""

    def __init__(self, data: bytes = bytes(2 * _SLOTS)) -> None:
        self._counts = array("H", data)

    def __bytes__(self) -> bytes:
        return self._counts.tobytes()

    def rarity(self, step: str) -> float:
        return 1 / (1 + self._counts[_slot(step)])

    def worth(self, reach: Reach) -> float:
        """A check costs as much as dozens of runs, so it goes to what has had the fewest."""
        counts = self._counts
        rarest = min((counts[slot] for slot in reach.details), default=_SLOTS)
        need = sum(1 / (1 + counts[slot]) ** 2 for slot in reach.steps) ** 0.5
        return need * (1 + 1 / (1 + rarest)) / reach.cost

    def is_new(self, reach: Reach) -> bool:
        return not all(self._counts[slot] for slot in (*reach.steps, *reach.details))

    def rarest_step(self, reach: Reach) -> str:
        return reach.steps[min(reach.steps, key=self._counts.__getitem__)]

    def add(self, slots: Iterable[int]) -> None:
        for slot in slots:
            self._counts[slot] = min(self._counts[slot] + 1, 0xFFFF)


@dataclass
class Corpus:
    """The latest programs that reached something new, each filed under its rarest step."""

    programs: dict[str, list[Program]] = field(default_factory=dict)

    def add(self, step: str, program: Program) -> None:
        if step in self.programs or len(self.programs) < _MOST_STEPS:
            kept = program if program.tape is None else program._replace(text="")
            self.programs[step] = [*self.programs.get(step, ()), kept][-_KEPT_FOR_EACH_STEP:]

    def sample(self, count: int, hits: Hits, rng: random.Random) -> list[Program]:
        steps = list(self.programs)
        chosen = rng.choices(steps, [hits.rarity(step) for step in steps], k=count) if steps else []
        return [rng.choice(self.programs[step]) for step in chosen]
