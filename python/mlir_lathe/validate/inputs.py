"""Makes the inputs of a function."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..execute.arguments import as_arrays
from ..execute.signature import Array, Parameter
from ..support.errors import UsageError
from .outcome import Case, Share
from .pair import Pair
from .slices import is_integer
from .values import Choices, Values

State = dict[str, Array]
"""The contents of some globals."""

_USUAL_ELEMENTS = 1 << 19
_MOST_ELEMENTS = 1 << 24
_UNRANKED = (None,) * 5
"""The first of these sizes stands for the rank."""


class Plan(NamedTuple):
    """The part of an input that decides whether a kernel stays in bounds, and the style of the rest."""

    knobs: tuple[int, ...]
    """Each dynamic size of each argument, and then each scalar argument that is an integer."""
    style: str


class Inputs:
    """The same seed and the same requests give the same inputs."""

    def __init__(self, pair: Pair, states: Sequence[State] | None) -> None:
        """`states` are what earlier calls can leave in the private globals. None means anything."""
        seed, self._pair, self._states = pair.options.seed, pair, states
        self.rng, self.bulk = random.Random(seed), np.random.default_rng(abs(seed))
        self.parameters = pair.before.signature.arguments
        self.values: list[Values | Choices] = [
            pair.values_of(index) if valid is None else Choices(self.parameters[index].element, valid)
            for index, valid in enumerate(pair.valid or [None] * len(self.parameters))
        ]
        self._integers = {
            index: values
            for index, values in enumerate(self.values)
            if is_integer(self.parameters[index]) and isinstance(values, Values)
        }
        self.size_count = sum(_shape_of(each).count(None) for each in self.parameters)
        self.knob_count = self.size_count + len(self._integers)
        self._sizes = sorted({size for size in pair.constants if isinstance(size, int) and 1 < size <= 4096})
        self._has_buffers = pair.before.facts.has_buffers
        self._corners = itertools.count()
        self._specials = {
            values: self._rounds(values.special) for values in self.values if isinstance(values, Values)
        }
        self._partners = self._pairs_that_may_overlap()
        self._filled = 0
        self._largest_size = _MOST_ELEMENTS

    def _rounds(self, numbers: Sequence[float]) -> Iterator[float]:
        while True:
            yield from self.rng.sample(numbers, len(numbers))

    @property
    def has_choice(self) -> bool:
        return bool(self.parameters) or self.has_surroundings

    @property
    def has_surroundings(self) -> bool:
        """Whether more than its arguments can vary."""
        piece = self._pair.before
        is_open = any(each.is_public or not each.is_known for each in piece.globals.values())
        return is_open or self._states is None or bool(self._states) or bool(piece.externals)

    def size(self) -> int:
        rng = self.rng
        if self._sizes and rng.random() < 0.45:
            size = rng.choice(self._sizes)
            size = min(size, rng.choice(self._sizes)) if size > 64 else size  # Large runs are costly.
            size = rng.choice([size, size, size, size + 1, 2 * size, 2 * size + 3])
        else:
            size = rng.choice([1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 16, 33, 0])
        return size if size <= self._largest_size else rng.randint(1, self._largest_size)

    def note_costly(self, plan: Plan) -> None:
        """Makes the sizes that are drawn from now on smaller."""
        largest = max(plan.knobs[: self.size_count], default=self._largest_size)
        self._largest_size = max(min(self._largest_size, largest) * 2 // 3, 4)

    def _index(self, sizes: Sequence[int]) -> int:
        """An integer that may serve as an index, a bound or a step."""
        size = self.rng.choice(sizes) if sizes and self.rng.random() < 0.7 else self.size()
        return self.rng.choice([0, 0, 1, 1, 2, 3, size, size, max(size - 1, 0), size // 2])

    def _integer(self, values: Values, style: str) -> int:
        rng = self.rng
        style = rng.choice(["small", "signed", "edges", "special", "random"]) if style == "mixed" else style
        if style == "special":
            return int(next(self._specials[values]))
        return rng.randint(0, 7) if style == "small" else values.integer(style, rng)

    def distinct(self, style: str) -> Plan:
        """No two sizes are equal, so those that have to be can be told from the rest."""
        return Plan(
            (*range(2, 2 + self.size_count), *(self.rng.randint(1, 3) for _ in self._integers)), style
        )

    def fresh(self, style: str, is_tame: bool, model: Plan | None = None) -> Plan:
        """Sizes that are equal in `model` stay so."""
        rng = self.rng
        if model:
            new = {size: self.size() for size in model.knobs[: self.size_count]}
            sizes = [new[size] for size in model.knobs[: self.size_count]]
        else:
            common = self.size()
            choices = rng.choice([[common], [common], [common, self.size()], [common, 1]])
            sizes = [rng.choice(choices) for _ in range(self.size_count)]
        while self.elements(sizes) > _USUAL_ELEMENTS and (largest := max(sizes, default=0)) > 8:
            sizes = [size // 2 if size == largest else size for size in sizes]

        if self._has_buffers and (is_tame or rng.random() < 0.6):
            few = [self._index(sizes) for _ in range(rng.randint(1, 4))]
            integers = [rng.choice(few) for _ in self._integers]
        elif style == "edges":  # Every combination in turn
            corner, integers = next(self._corners), []
            for values in self._integers.values():
                corner, digit = divmod(corner, len(values.edges))
                integers.append(int(values.edges[digit] if len(integers) < 2 else rng.choice(values.edges)))
        else:
            integers = [
                self._integer(values, "small" if is_tame else style) for values in self._integers.values()
            ]
            if len(integers) > 1 and rng.random() < 0.25:
                first, second = rng.sample(range(len(integers)), 2)
                integers[first] = integers[second] + rng.choice([0, 0, 1, -1])
        return Plan((*sizes, *integers), style)

    def varied(self, plan: Plan, style: str, is_tame: bool) -> Plan:
        """Gives a new value to one of the knobs, or to some of those that are equal and may have to be."""
        rng, count, knobs = self.rng, self.size_count, list(plan.knobs)
        if knobs and rng.random() < 0.85:
            chosen = rng.randrange(len(knobs))
            equal = [index for index, number in enumerate(knobs) if number == knobs[chosen]]
            group = [
                chosen,
                *rng.sample(equal, min(len(equal), rng.choice([0, 1, 2, len(equal), len(equal)]))),
            ]
            if min(group) < count:
                new = rng.choice([self.size(), self.size(), knobs[chosen] + 1, abs(knobs[chosen] - 1)])
            elif self._has_buffers and (is_tame or rng.random() < 0.6):
                new = self._index(knobs[:count])
            else:
                new = self._integer([*self._integers.values()][chosen - count], style)
            for index in group:
                knobs[index] = new
        # The contents of a buffer may be indices too.
        return Plan(tuple(knobs), rng.choice([style, style, plan.style]))

    def elements(self, knobs: Sequence[int]) -> int:
        """Those of the arguments whose sizes are not static."""
        sizes = iter(knobs)
        return sum(math.prod(_sized(each, sizes)) for each in self.parameters if None in _shape_of(each))

    def is_possible(self, plan: Plan) -> bool:
        sizes = plan.knobs[: self.size_count]
        return all(0 <= size <= _MOST_ELEMENTS for size in sizes) and self.elements(sizes) <= _MOST_ELEMENTS

    def fill(self, plan: Plan, may_overlap: bool = True) -> Case:
        rng, style = self.rng, plan.style
        sizes, integers, arguments = iter(plan.knobs), iter(plan.knobs[self.size_count :]), []
        for index, (parameter, values) in enumerate(zip(self.parameters, self.values, strict=True)):
            if index in self._integers:
                arguments.append(self._integers[index].as_array([next(integers)]).reshape(()))
            elif (
                style == "special"
                and parameter.shape == ()
                and parameter.element.kind == "float"
                and isinstance(values, Values)
            ):
                arguments.append(values.as_array([next(self._specials[values])]).reshape(()))
            else:
                arguments.append(values.array(self._shape(parameter, sizes), style, self.bulk))
        self._filled += 1
        gaps = tuple(rng.choice([0, 0, 1, 2, 3]) if each.strides else 0 for each in self.parameters)
        case = Case(arguments, self._globals(style), gaps, seed=rng.getrandbits(32), style=style)
        return self._overlapped(case) if may_overlap and self._partners and rng.random() < 0.3 else case

    def _globals(self, style: str) -> State:
        state = dict(self.rng.choice(self._states)) if self._states and self._filled > 1 else {}
        for name, each in self._pair.before.globals.items():
            is_open = each.is_public or self._states is None
            if not each.is_known or (is_open and self._filled % 4 != 1):
                shape = tuple(size or 0 for size in each.parameter.shape or ())
                state[name] = self._pair.numbers.of(each.parameter.element).array(shape, style, self.bulk)
        return state

    def _shape(self, parameter: Parameter, sizes: Iterator[int]) -> tuple[int, ...]:
        shape = _sized(parameter, sizes)
        if parameter.shape is None:
            return tuple(shape)
        # Rows must not overlap under static strides.
        strides = [abs(step or 0) for step in parameter.strides or ()]
        for axis, own in enumerate(strides):
            if parameter.shape[axis] is None:
                shape[axis] = min([shape[axis], *(step // own for step in strides if 0 < own < step)])
        return tuple(shape)

    def _pairs_that_may_overlap(self) -> list[tuple[int, int]]:
        pair = self._pair
        old, new = pair.before.signature.arguments, pair.after.signature.arguments
        apart = [pair.before.facts.apart]
        if pair.after.facts.has("affine.load", "affine.store", "affine.vector_"):
            apart.append(pair.after.facts.apart)
        free = [
            index
            for index, parameter in enumerate(old)
            if parameter.form == "memref"
            and pair.reference is None
            and index not in pair.before.facts.alone
            and isinstance(self.values[index], Values)
            and (parameter.strides, parameter.offset) == (new[index].strides, new[index].offset)
        ]
        return [
            (first, second)
            for first, second in itertools.combinations(free, 2)
            if old[first].element == old[second].element
            and not any({first, second} <= each for each in apart)
        ]

    def _overlapped(self, case: Case) -> Case:
        host, guest = self.rng.choice(self._partners)
        sizes = [case.arguments[index].size for index in (host, guest)]
        if 0 in sizes:
            return case
        shift = self.rng.choice([0, 0, 0, 1, -1, 2, sizes[0] // 2, sizes[0] - 1, 1 - sizes[1]])
        shares = {
            index: Share(host, at, self.parameters[index].strides_for(case.arguments[index].shape))
            for index, at in ((host, 0), (guest, shift if -sizes[1] < shift < sizes[0] else 0))
        }
        case = case._replace(shares=shares)
        return case._replace(arguments=case.in_shared_memory())


def _shape_of(parameter: Parameter) -> tuple[int | None, ...]:
    return _UNRANKED if parameter.shape is None else parameter.shape


def _sized(parameter: Parameter, sizes: Iterator[int]) -> list[int]:
    shape = [next(sizes) if size is None else size for size in _shape_of(parameter)]
    return shape[1 : 1 + shape[0] % len(shape)] if parameter.shape is None else shape


def given_case(pair: Pair, arguments: object) -> Case:
    """Arrays that share memory do so in the call too, wherever `jit` would pass them in place."""
    if not isinstance(arguments, list | tuple):
        raise UsageError(f"an input of @{pair.name} must be a tuple of arguments, not {arguments!r}")
    parameters = pair.before.signature.arguments
    arrays = as_arrays(pair.name, pair.before.signature, arguments)
    strides = {
        index: steps
        for index, array in enumerate(arrays)
        if (steps := _strides_in_place(parameters[index], array)) is not None
    }
    hosts = {index: index for index in strides}
    for first, second in itertools.combinations(strides, 2):
        if arrays[first].dtype == arrays[second].dtype and np.may_share_memory(arrays[first], arrays[second]):
            joined = hosts[first], hosts[second]
            hosts = {index: min(joined) if host in joined else host for index, host in hosts.items()}
    shares = {
        index: Share(
            host,
            (arrays[index].ctypes.data - arrays[host].ctypes.data) // arrays[host].itemsize,
            strides[index],
        )
        for index, host in hosts.items()
        if [*hosts.values()].count(host) > 1
    }
    return Case(arrays, shares=shares, seed=abs(pair.options.seed))


def _strides_in_place(parameter: Parameter, array: Array) -> tuple[int, ...] | None:
    if parameter.form != "memref" or not array.size:
        return None
    if parameter.strides is None:
        return parameter.strides_for(array.shape) if array.flags.c_contiguous else None
    steps = tuple(step // array.itemsize for step in array.strides)
    fits = all(wanted in (None, step) for wanted, step in zip(parameter.strides, steps, strict=True))
    return steps if fits else None
