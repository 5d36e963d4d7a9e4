"""Chooses the inputs of a function, and learns from each run which sizes and integers suit it."""

import itertools
import math
import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np
from numpy.random import default_rng

from ..execute.signature import Array, Element, Parameter
from .monitor import Fault
from .outcome import Case, Outcome
from .slices import Slice

_NUMBER = re.compile(r"(?<![\w%#^.])-?\d+(?:\.\d*(?:[eE][-+]?\d+)?)?(?![\w.])")
_STATIC_SIZE = re.compile(r"(?<=[<x])\d+(?=x)")
_MOST_CONSTANTS = 48
_MOST_ELEMENTS = 1 << 19

# How the contents of one input are drawn. Tame ones come first, so that a fault shows on a readable input.
_STYLES = ["small", "signed", "edges", "special", "mixed", "special", "fine", "special", "edges", "random"]
_TAME = ["small", "signed", "fine"]


class _Plan(NamedTuple):
    """The part of an input that decides whether a kernel stays in bounds."""

    sizes: tuple[int, ...]
    """Each dynamic size of each argument."""
    integers: tuple[int, ...]
    """Each scalar argument that is an integer."""
    style: str


class _Values:
    """The interesting values of one element type."""

    def __init__(
        self, element: Element, constants: Sequence[float], bound: int | None, rng: random.Random
    ) -> None:
        self._element, self._rng, self._bound = element, rng, bound
        self.edges, near = (
            _integers(element, constants) if element.kind == "integer" else _floats(element, constants)
        )
        if bound is not None:
            self.edges, near = ([n for n in numbers if abs(n) <= bound] for numbers in (self.edges, near))
        self.special = list({repr(number): number for number in self.edges + near}.values())
        self._sweep = self._shuffled_rounds()
        self._tables = {"edges": self.as_array(self.edges), "special": self.as_array(self.special)}

    def _shuffled_rounds(self) -> Iterator[float]:
        while True:
            yield from self._rng.sample(self.special, len(self.special))

    def as_array(self, numbers: Sequence[float]) -> Array:
        element = self._element
        if element.kind == "integer":
            bits = [int(number) % (1 << element.bits) for number in numbers]
            return element.loaded(np.array(bits, f"u{element.dtype.itemsize}").view(element.dtype))
        return np.array(numbers, float).astype(_real(element))

    def integer(self, style: str) -> int:
        rng = self._rng
        style = rng.choice(["small", "signed", "edges", "special", "random"]) if style == "mixed" else style
        if style in ("edges", "special"):
            return int(rng.choice(self.edges) if style == "edges" else next(self._sweep))
        if style == "random":
            bits = min(
                rng.choice([self._element.bits, rng.randint(1, self._element.bits)]),
                (self._bound or 1 << 64).bit_length() - 1,
            )
            return rng.getrandbits(bits) * rng.choice([1, -1])
        return rng.randint(*{"small": (0, 7), "signed": (-9, 9), "fine": (-100, 100)}[style])

    def array(self, shape: tuple[int, ...], style: str, rng: np.random.Generator) -> Array:
        element = self._element
        if element.kind != "complex":
            return self._real_array(math.prod(shape), style, rng).reshape(shape)
        return self._real_array(2 * math.prod(shape), style, rng).view(element.dtype).reshape(shape)

    def _real_array(self, count: int, style: str, rng: np.random.Generator) -> Array:
        element = self._element
        if count == 1 and style == "special":
            return self.as_array([next(self._sweep)])
        if style in self._tables:
            return self._tables[style][rng.integers(len(self._tables[style]), size=count)]
        if style == "mixed":
            # Few enough that one NaN does not drown every sum.
            rare = rng.random(count) < max(1 / (count + 1), 0.01)
            return np.where(
                rare, self._real_array(count, "special", rng), self._real_array(count, "signed", rng)
            )
        if element.kind == "integer":
            widest = self._bound or 1 << element.bits - 1
            low, high = {"small": (0, 4), "signed": (-9, 10), "fine": (-100, 101)}.get(
                style, (-widest, widest)
            )
            return element.loaded(
                rng.integers(low, high, count).astype(f"i{element.dtype.itemsize}").view(element.dtype)
            )
        if style in ("small", "signed"):  # Sums and products of these are exact.
            numbers = rng.integers(1, 8, count) if style == "small" else rng.integers(-12, 13, count) / 2
        else:
            numbers = rng.standard_normal(count) * (1 if style == "fine" else 10 ** rng.uniform(-3, 4))
        return np.asarray(numbers).astype(_real(element))


def _real(element: Element) -> np.dtype[np.generic]:
    return np.dtype(f"f{element.dtype.itemsize // 2}") if element.kind == "complex" else element.dtype


def _integers(element: Element, constants: Sequence[float]) -> tuple[list[float], list[float]]:
    top = 1 << element.bits - 1
    near = [2, -2, 3, top - 2, 1 - top, top // 2]
    for bits in (8, 16, 32, 64):
        if bits <= element.bits:
            near += [bits - 1, bits, bits + 1, (1 << bits - 1) - 1, 1 << bits - 1, (1 << bits) - 1, 1 << bits]
    for constant in map(int, constants):
        near += [constant - 1, constant, constant + 1, -constant]
        if abs(constant) > 1:
            near += [top - constant, top - 1 - constant]  # Where a sum with it begins to overflow.
    wrapped = [(number + top) % (2 * top) - top for number in near]
    return [0, 1, -1, top - 1, -top], [*wrapped]


def _floats(element: Element, constants: Sequence[float]) -> tuple[list[float], list[float]]:
    info = ml_dtypes.finfo(_real(element))  # type: ignore[no-untyped-call]
    largest, epsilon = float(info.max), float(info.eps)
    near = [
        largest,
        float(info.tiny),
        float(info.smallest_subnormal),
        epsilon,
        1 + epsilon,
        0.5,
        1.5,
        2.0,
        2.5,
        0.1,
    ]
    for constant in constants:
        near += [constant, constant + 1, constant - 0.5, constant * (1 + epsilon), constant * (1 - epsilon)]
    near = [sign * float(number) for number in near for sign in (1, -1) if abs(number) <= largest]
    return [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan], near


def _constants(before: str, after: str) -> list[float]:
    """The numbers in the two texts, beginning with those that only one has."""
    old, new = ([*dict.fromkeys(_NUMBER.findall(text))] for text in (before, after))
    ordered = sorted(dict.fromkeys(old + new), key=(set(old) & set(new)).__contains__)[:_MOST_CONSTANTS]
    return [float(text) if "." in text else int(text) for text in ordered if len(text) < 40]


class Inputs:
    """The same seed and the same outcomes give the same inputs."""

    def __init__(self, before: Slice, after: Slice, seed: int) -> None:
        self._rng, self._bulk = random.Random(seed), default_rng(abs(seed))
        self._arguments, self._globals = before.signature.arguments, before.globals
        self._constants = _constants(before.text, after.text)
        # Affine maps are simplified as if no index overflowed, and a symbol that divides must be positive.
        text = before.text + after.text
        self._index_bound = 1 << 15 if "affine." in text else None
        self._positive = bool(re.search(r"(mod|floordiv|ceildiv) [s(%]", text))
        self._values: dict[Element, _Values] = {}

        self._integers = [each.element for each in self._arguments if _is_integer(each)]
        self._dynamic = sum(
            (each.shape if each.shape is not None else (None,) * 3).count(None) for each in self._arguments
        )
        sizes = [*map(int, _STATIC_SIZE.findall(text)), *(int(each) for each in self._constants)]
        self._static = sorted({size for size in sizes if 1 < size <= 4096})
        self._has_buffers = "memref<" in text or "tensor<" in text
        self._corners = itertools.count()
        self._styles = itertools.cycle(_STYLES)

        self._good: list[_Plan] = []
        self._best: tuple[tuple[int, int], _Plan] | None = None
        self._coverage: set[bytes] = set()
        self._drawn = self._refused = 0
        self.tame = False
        """Whether to draw only small values."""

    @property
    def has_choice(self) -> bool:
        return bool(self._arguments) or any(
            each.is_public or not each.is_known for each in self._globals.values()
        )

    @property
    def has_sizes(self) -> bool:
        """Whether the input is likely to decide how long a run takes."""
        return bool(self._dynamic or self._integers)

    def draw(self) -> Case:
        rng = self._rng
        style = _TAME[self._drawn % len(_TAME)] if self.tame else next(self._styles)
        self._drawn += 1
        known = self._good or ([self._best[1]] if self._best else [])
        if known and rng.random() < 0.1 + 0.7 * self._refused / self._drawn:
            plan = self._varied(rng.choice(known), style)
        else:
            plan = self._fresh(style)
        self._plan = plan
        return self._fill(plan)

    def learn(self, outcome: Outcome, counted: bool) -> None:
        """Takes what the original did with the last input."""
        if not counted:
            self._refused += 1
            # Until something works, work on from the input that got furthest.
            progress = sum(outcome.reached), outcome.site if outcome.fault == Fault.UNDEFINED else 0
            is_wrong = outcome.fault in (Fault.UNDEFINED, Fault.BAD_ACCESS)
            if is_wrong and (not self._best or progress >= self._best[0]):
                self._best = progress, self._plan
        elif outcome.reached not in self._coverage:
            self._coverage.add(outcome.reached)
            self._good += [self._plan] * 4
        elif self._plan not in self._good:
            self._good.append(self._plan)

    def _values_of(self, element: Element) -> _Values:
        if element not in self._values:
            bound = self._index_bound if element.name == "index" else None
            self._values[element] = _Values(element, self._constants, bound, self._rng)
        return self._values[element]

    def _size(self) -> int:
        rng = self._rng
        if self._static and rng.random() < 0.45:
            size = rng.choice(self._static)
            size = min(size, rng.choice(self._static)) if size > 64 else size  # Large runs are costly.
            return rng.choice([size, size, size, size + 1, 2 * size, 2 * size + 3])
        return rng.choice([1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 16, 33, 0])

    def _index(self, sizes: Sequence[int]) -> int:
        """An integer that may serve as an index, a bound or a step."""
        size = self._rng.choice(sizes) if sizes and self._rng.random() < 0.7 else self._size()
        return self._rng.choice([0, 0, 1, 1, 2, 3, size, size, max(size - 1, 0), size // 2])

    def _fresh(self, style: str) -> _Plan:
        rng = self._rng
        common, other = (3, 2) if self._drawn == 1 else (self._size(), self._size())
        choices = rng.choice([[common], [common], [common, other], [common, 1]])
        sizes = tuple(rng.choice(choices) for _ in range(self._dynamic))
        if self._has_buffers and (self.tame or rng.random() < 0.6):
            few = [self._index(sizes) for _ in range(rng.randint(1, 4))]
            integers = [rng.choice(few) for _ in self._integers]
        elif style == "edges":  # Every combination in turn
            corner, integers = next(self._corners), []
            for element in self._integers:
                edges = self._values_of(element).edges
                corner, digit = divmod(corner, len(edges))
                integers.append(int(edges[digit] if len(integers) < 2 else rng.choice(edges)))
        else:
            integers = [self._values_of(element).integer(style) for element in self._integers]
            if len(integers) > 1 and rng.random() < 0.25:
                first, second = rng.sample(range(len(integers)), 2)
                integers[first] = integers[second] + rng.choice([0, 0, 1, -1])
        return _Plan(sizes, tuple(integers), style)

    def _varied(self, plan: _Plan, style: str) -> _Plan:
        """Gives a new value to one of the numbers, or to some of those that are equal and may have to be."""
        rng, count = self._rng, len(plan.sizes)
        numbers = [*plan.sizes, *plan.integers]
        if numbers and rng.random() < 0.85:
            chosen = rng.randrange(len(numbers))
            equal = [index for index, number in enumerate(numbers) if number == numbers[chosen]]
            group = [chosen, *rng.sample(equal, min(len(equal), rng.choice([0, 0, 1, 1, 2, len(equal)])))]
            if min(group) < count:
                new = rng.choice([self._size(), self._size(), numbers[chosen] + 1, 2 * numbers[chosen]])
            elif self._has_buffers and (self.tame or rng.random() < 0.6):
                new = self._index(plan.sizes)
            else:
                new = self._values_of(self._integers[chosen - count]).integer(style)
            for index in group:
                numbers[index] = new
        # The contents of a buffer may be indices too.
        return _Plan(tuple(numbers[:count]), tuple(numbers[count:]), rng.choice([style, style, plan.style]))

    def _fill(self, plan: _Plan) -> Case:
        sizes, integers, arguments = iter(plan.sizes), iter(plan.integers), []
        for parameter in self._arguments:
            values = self._values_of(parameter.element)
            if _is_integer(parameter):
                number = next(integers)
                number = abs(number) if self._positive and parameter.element.name == "index" else number
                arguments.append(values.as_array([number]).reshape(()))
            else:
                arguments.append(values.array(self._shape(parameter, sizes), plan.style, self._bulk))
        globals = {
            name: self._values_of(each.parameter.element).array(
                self._shape(each.parameter, sizes), plan.style, self._bulk
            )
            for name, each in self._globals.items()
            if not each.is_known or (each.is_public and self._drawn % 2 == 0)
        }
        return Case(arguments, globals, gap=self._rng.choice([0, 0, 1, 3]))

    def _shape(self, parameter: Parameter, sizes: Iterator[int]) -> tuple[int, ...]:
        wanted = (None,) * 3 if parameter.shape is None else parameter.shape
        shape = [next(sizes) if size is None else size for size in wanted]
        if parameter.shape is None:
            return tuple(min(size, 16) for size in shape[: self._rng.choice([1, 1, 2, 2, 3, 0])])
        dynamic = [axis for axis, size in enumerate(wanted) if size is None]
        # Rows must not overlap under static strides.
        strides = [abs(step or 0) for step in parameter.strides or ()]
        for axis in dynamic if strides else []:
            own = strides[axis]
            outer = [step for step in strides if 0 < own < step]
            shape[axis] = min([shape[axis], *(step // own for step in outer)])
        while dynamic and math.prod(shape) > _MOST_ELEMENTS and max(shape[axis] for axis in dynamic) > 1:
            shape[max(dynamic, key=shape.__getitem__)] //= 2
        return tuple(shape)


def _is_integer(parameter: Parameter) -> bool:
    return parameter.form == "scalar" and parameter.element.kind == "integer"
