"""The random choices behind one program, on a tape that can be played again with small changes."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import TypeVar

_T = TypeVar("_T")

_SPARE = 256
_HEAD = 14


class Choices:
    """Reads bytes from `tape`, and then from `rng`.

    A changed tape gives a similar program that is as well formed as any other. Editing the program itself
    could not promise that: nothing would keep two iterations of a parallel loop apart.
    """

    def __init__(self, rng: random.Random, tape: bytes = b"") -> None:
        self._rng, self._tape, self._at = rng, tape, 0

    @property
    def tape(self) -> bytes:
        """What has been read."""
        return self._tape[: self._at]

    def _byte(self) -> int:
        if self._at == len(self._tape):
            self._tape += self._rng.randbytes(_SPARE)
        self._at += 1
        return self._tape[self._at - 1]

    def below(self, count: int) -> int:
        if count <= 32:
            return self._byte() * count >> 8
        return (self._byte() << 8 | self._byte()) * count >> 16

    def between(self, low: int, high: int) -> int:
        """Both are included."""
        return low + self.below(high - low + 1)

    def chance(self, probability: float) -> bool:
        return self._byte() < probability * 256

    def pick(self, options: Sequence[_T]) -> _T:
        return options[self.below(len(options))]

    def late(self, options: Sequence[_T]) -> _T:
        """Picks the last option half of the time, and often the one before."""
        roll = self._byte()
        back = 0 if roll < 128 else 1 if roll < 176 else roll
        return options[-1 - back % len(options)]

    def shuffled(self, options: Sequence[_T]) -> list[_T]:
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in options]

    def some(self, options: Sequence[_T], count: int) -> list[_T]:
        """Up to `count` of the options, in their order."""
        left = list(options)
        while len(left) > count:
            del left[self.below(len(left))]
        return left


def varied(tape: bytes, rng: random.Random) -> bytes:
    """Changes a few choices, or forgets all but the first ones. Those say what the program is about."""
    if len(tape) > _HEAD and rng.random() < 0.5:
        return tape[: _HEAD + int((len(tape) - _HEAD) * rng.random() ** 2)]
    changed = bytearray(tape)
    for _ in range(rng.randint(1, 2 + len(changed) // 16) if changed else 0):
        changed[rng.randrange(len(changed))] = rng.randrange(256)
    return bytes(changed)
