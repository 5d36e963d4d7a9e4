"""Runs an op's `evaluate` for instrumented code, and finds out which of its results are poison.

Python knows no poison. So the op is evaluated with other numbers in its place, and what changes is poison.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..execute.buffers import Buffer, differs
from ..execute.callouts import Callouts, Evaluator
from ..execute.evaluation import Evaluable, cast
from ..execute.signature import Array, Element, Parameter
from .arena import Arena, marks_of
from .monitor import POISON, READABLE, WRITABLE


class _Marked(NamedTuple):
    values: Array
    marks: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)


class MarkingEvaluator(Evaluator):
    def __init__(self, callouts: Callouts, arena: Arena) -> None:
        super().__init__(callouts)
        self._arena = arena

    def evaluate(self, op: Evaluable, operands: Sequence[Buffer]) -> list[Any]:
        elements = [parameter.element for parameter in op.inputs]
        views = [
            self._arena.views(buffer, each.dtype) for each, buffer in zip(elements, operands, strict=True)
        ]
        marks = [marks_of(shadow) for _, shadow in views]
        poison = [each & POISON != 0 for each in marks]
        # The other marks only loosen the comparison, so all that the op makes gets them.
        loose = reduce(int.__or__, (int(np.bitwise_or.reduce(each, None)) for each in marks), 0) & ~POISON

        memrefs = [at for at, parameter in enumerate(op.inputs) if parameter.form == "memref"]
        written = {at: np.zeros(operands[at].shape, bool) for at in memrefs}
        runs = []
        for nth in range(3 if any(each.any() for each in poison) else 1):
            arrays = [element.loaded(values) for element, (values, _) in zip(elements, views, strict=True)]
            for array, element, where in zip(arrays, elements, poison, strict=True):
                array[where] = _filler(element, nth)
            before = {at: arrays[at].copy() for at in memrefs}
            results = op(arrays, self._prepared)
            runs.append([*results, *(arrays[at] for at in memrefs)])
            for at in memrefs:
                written[at] |= differs(arrays[at], before[at])

        made = [
            _Marked(each[0], _unsteady(each) * np.uint8(POISON) | loose) for each in zip(*runs, strict=True)
        ]
        for at, new in zip(memrefs, made[len(op.results) :], strict=True):
            if not (views[at][1][written[at]] & WRITABLE).all():
                raise ValueError("it writes memory that is out of bounds, freed or constant")
            _write(new, elements[at], *views[at], written[at])
        return made[: len(op.results)]

    def store(self, result: _Marked, parameter: Parameter, buffer: Buffer) -> None:
        _write(result, parameter.element, *self._arena.views(buffer, parameter.element.dtype), np.array(True))


def _filler(element: Element, nth: int) -> Array:
    return cast((0, 1, -1)[nth] if element.kind == "integer" else (0.0, 1.0, np.nan)[nth], element)


def _unsteady(arrays: Sequence[Array]) -> Array:
    if any(array.shape != arrays[0].shape for array in arrays):
        raise ValueError("the shape of its result depends on poison")
    return reduce(
        np.logical_or, (differs(arrays[0], other) for other in arrays[1:]), np.zeros(arrays[0].shape, bool)
    )


def _write(new: _Marked, element: Element, values: Array, shadow: Array, where: Array) -> None:
    np.copyto(values, element.stored(new.values), where=where)
    marks = np.asarray(new.marks | (READABLE | WRITABLE), np.uint8)
    np.copyto(shadow, marks[..., None], where=where[..., None])
