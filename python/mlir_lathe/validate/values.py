"""The numbers that inputs are made of."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..execute.evaluation import cast
from ..execute.signature import Array, Element

STYLES = [
    *("small", "fine", "loud", "unit", "edges", "special", "mixed", "positive"),
    *("special", "signed", "offset", "special", "edges", "random", "vast", "faint"),
]
"""How the contents of one input are drawn. Tame ones come first, so that a fault shows on a readable one."""
EXTREME = STYLES[-2:]
TAME = ["small", "fine", "loud", "unit", "positive", "signed", "offset"]

_INTEGER_RANGES = {
    "small": (0, 4),
    "unit": (-1, 2),
    "signed": (-9, 10),
    "positive": (1, 100),
    "fine": (-100, 101),
    "offset": (1000, 1010),
    "loud": (-1000, 1001),
}


def float_info(dtype: np.dtype[Any]) -> Any:
    if dtype.type.__module__ == "numpy":
        return np.finfo(dtype)
    import ml_dtypes  # It is slow to import.

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


class Values:
    """The interesting values of one element type."""

    def __init__(self, element: Element, constants: Sequence[float], bound: int | None, finite: bool) -> None:
        self.element, self._bound, self._finite = element, bound, finite
        self._real = (
            np.dtype(f"f{element.dtype.itemsize // 2}") if element.kind == "complex" else element.dtype
        )
        if element.kind == "integer":
            self.edges, near = _integers(element, constants)
        else:
            self.edges, near = _floats(self._real, constants)
            # What is near the end of the range would give an infinity at the first product.
            bound = max(int(float(float_info(self._real).max) ** 0.3), 1024) if finite else None
        if bound is not None:
            self.edges, near = ([n for n in numbers if abs(n) <= bound] for numbers in (self.edges, near))
        self.special = list({repr(number): number for number in self.edges + near}.values())
        self._tables = {"edges": self.as_array(self.edges), "special": self.as_array(self.special)}

    @property
    def count(self) -> int:
        """How many there are in all."""
        return 1 << self.element.bits

    def nth(self, numbers: Array) -> Array:
        """Each has a number below `count`."""
        element = self.element
        array = element.loaded(numbers.astype(f"u{element.dtype.itemsize}").view(element.dtype))
        return np.where(np.isfinite(array), array, np.zeros_like(array)) if self._finite else array

    def as_array(self, numbers: Sequence[float]) -> Array:
        if self.element.kind == "integer":
            return self.nth(np.array([int(number) % self.count for number in numbers], np.uint64))
        return np.array(numbers, float).astype(self._real)

    def integer(self, style: str, rng: random.Random) -> int:
        """Like one element of `array`, which is slow to begin. It may not have wrapped yet."""
        if style in self._tables:
            return int(rng.choice(self._tables[style]))
        widest = min(self._bound or self.count, self.count // 2)
        number = rng.randrange(*_INTEGER_RANGES.get(style, (-widest, widest)))
        return number >> rng.randrange(widest.bit_length()) if style in EXTREME else number

    def array(self, shape: tuple[int, ...], style: str, rng: np.random.Generator) -> Array:
        element = self.element
        if element.kind != "complex":
            return self._real_array(math.prod(shape), style, rng).reshape(shape)
        return self._real_array(2 * math.prod(shape), style, rng).view(element.dtype).reshape(shape)

    def _real_array(self, count: int, style: str, rng: np.random.Generator) -> Array:
        if style in self._tables:
            return self._tables[style][rng.integers(len(self._tables[style]), size=count)]
        if style == "mixed":
            # Few enough that one NaN does not drown every sum.
            rare = rng.random(count) < max(1 / (count + 1), 0.01)
            return np.where(
                rare, self._real_array(count, "special", rng), self._real_array(count, "signed", rng)
            )
        if self.element.kind != "integer":
            return np.asarray(self._floats(count, style, rng)).astype(self._real)
        widest = min(self._bound or self.count, self.count // 2)
        numbers = rng.integers(*_INTEGER_RANGES.get(style, (-widest, widest)), count)
        if style in EXTREME:  # Of each magnitude
            numbers >>= rng.integers(widest.bit_length(), size=count)
        return self.nth(numbers)

    def _floats(self, count: int, style: str, rng: np.random.Generator) -> Any:
        if style in ("small", "unit", "signed"):  # Sums and products of these are exact.
            low, high, unit = {"small": (1, 8, 1), "unit": (-1, 2, 1), "signed": (-12, 13, 0.5)}[style]
            return rng.integers(low, high, count, np.int8) * np.float32(unit)
        if style == "positive":
            return rng.random(count)
        normal = rng.standard_normal(count, np.float64 if self._real.itemsize == 8 else np.float32)
        if style == "fine":
            return normal
        info = float_info(self._real)
        largest = float(info.max)
        if style == "offset":  # Half of the digits are the same in all.
            return normal + float(info.eps) ** -0.5
        if style == "loud":  # An exponential overflows on some.
            return normal * min(math.log(largest) * 0.7, 500)
        if style in EXTREME and not self._finite:  # A square overflows, or vanishes.
            return normal * (2 * math.sqrt(largest)) ** (1 if style == "vast" else -1.2)
        return normal * 10 ** rng.uniform(-3, min(4, math.log10(largest) / 3))


class Choices:
    """In place of `Values`: only the numbers that the user calls valid."""

    def __init__(self, element: Element, numbers: Sequence[float]) -> None:
        self.element, self._numbers = element, numbers
        # A `range` may be too long for `len`.
        self.count = numbers.index(numbers[-1]) + 1 if isinstance(numbers, range) else len(numbers)

    def nth(self, numbers: Array) -> Array:
        chosen = [self._numbers[index] for index in numbers.tolist()]
        return cast(np.array(chosen, object if self.element.kind == "integer" else None), self.element)

    def array(self, shape: tuple[int, ...], style: str, rng: np.random.Generator) -> Array:
        size, last = math.prod(shape), self.count - 1
        if style in ("edges", "special"):
            ends = np.array([0, min(1, last), last // 2, (last + 1) // 2, max(last - 1, 0), last], np.uint64)
            return self.nth(rng.choice(ends, size)).reshape(shape)
        top = min(last, 7) if style == "small" else last
        return self.nth(rng.integers(0, top, size, np.uint64, endpoint=True)).reshape(shape)


class Numbers:
    """The values of each element type, for the constants of one function."""

    def __init__(self, constants: Sequence[float], index_bound: int | None, finite: bool) -> None:
        self._constants, self.index_bound, self._finite = constants, index_bound, finite
        self._values: dict[tuple[Element, int | None], Values] = {}

    def of(self, element: Element, is_bounded: bool = True) -> Values:
        bound = self.index_bound if is_bounded and element.name == "index" else None
        if (element, bound) not in self._values:
            self._values[element, bound] = Values(element, self._constants, bound, self._finite)
        return self._values[element, bound]


def _integers(element: Element, constants: Sequence[float]) -> tuple[list[float], list[float]]:
    top = 1 << element.bits - 1
    near = [2, -2, 3, top - 2, 1 - top, top // 2]
    for bits in (8, 16, 32, 64):
        if bits <= element.bits:
            near += [bits - 1, bits, bits + 1, (1 << bits - 1) - 1, 1 << bits - 1, (1 << bits) - 1, 1 << bits]
    near += [(1 << 24) + 1, (1 << 53) + 1]  # The first that floats cannot hold
    for constant in map(int, constants):
        near += [constant - 1, constant, constant + 1, -constant]
        if abs(constant) > 1:
            near += [top - constant, top - 1 - constant]  # Where a sum with it begins to overflow.
    wrapped = [(number + top) % (2 * top) - top for number in near]
    return [0, 1, -1, top - 1, -top], [*wrapped]


def _floats(dtype: np.dtype[Any], constants: Sequence[float]) -> tuple[list[float], list[float]]:
    info = float_info(dtype)
    largest, epsilon = float(info.max), float(info.eps)
    near = [largest, float(info.tiny), float(info.smallest_subnormal), epsilon, 1 + epsilon]
    near += [0.5, 1.5, 2.0, 2.5, 0.1]
    below, above = 1 - epsilon / 2, 1 + epsilon  # The factors that give a number's neighbours
    near += [0.5 * below, 1 / epsilon + 1]  # To add a half to these rounds up.
    # Just past a tie of bf16, f16 and f32, where rounding in two steps goes the other way
    near += [(1 + half) * above for half in (2.0**-8, 2.0**-11, 2.0**-24) if half > epsilon]
    for constant in constants:
        near += [constant, constant + 1, constant - 0.5, constant * above, constant * below]
    near = [sign * float(number) for number in near for sign in (1, -1) if abs(number) <= largest]
    return [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan], near
