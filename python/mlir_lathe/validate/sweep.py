"""Tries many inputs at once on a function of numbers alone, and picks those that deserve a closer look."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ..execute.signature import Array
from .inputs import Inputs
from .machine import Machine
from .monitor import POISON
from .outcome import Case
from .pair import Pair
from .rounding import distance, usual_error
from .values import EXTREME, STYLES

_MOST_SUSPECTS = 48


def domain_of(inputs: Inputs) -> float:
    """How many inputs there are in all."""
    shapes = [parameter.shape for parameter in inputs.parameters]
    if inputs.has_surroundings or any(shape is None or None in shape for shape in shapes):
        return math.inf
    counts = [math.prod(size or 0 for size in shape or ()) for shape in shapes]
    bits = sum(count * math.log2(values.count) for count, values in zip(counts, inputs.values, strict=True))
    return round(2**bits) if bits < 63 else math.inf


def whole_domain(inputs: Inputs) -> list[Array]:
    """A column for each argument, with a row for each input."""
    numbers, columns = np.arange(domain_of(inputs), dtype=np.uint64), []
    rows = len(numbers)
    for parameter, values in zip(inputs.parameters, inputs.values, strict=True):
        shape = tuple(size or 0 for size in parameter.shape or ())
        digits = np.zeros((rows, math.prod(shape)), np.uint64)
        for element in range(digits.shape[1]):
            numbers, digits[:, element] = np.divmod(numbers, np.uint64(values.count))
        columns.append(values.nth(digits.ravel()).reshape(rows, *shape))
    return columns


def samples(inputs: Inputs, rows: int) -> list[Array]:
    """Like `whole_domain`. In half of the rows the arguments have one style, and in the rest any."""
    each = max(rows // 2 // len(STYLES), 1)
    columns = []
    for parameter, values in zip(inputs.parameters, inputs.values, strict=True):
        shape = (each, *(size or 0 for size in parameter.shape or ()))
        alike = np.concatenate([values.array(shape, style, inputs.bulk) for style in STYLES])
        # What is extreme goes only with its like, as in the inputs that are drawn one by one.
        columns.append(np.concatenate([alike, inputs.bulk.permutation(alike[: -each * len(EXTREME)])]))
    return columns


def row_of(columns: list[Array], row: int) -> Case:
    return Case([np.array(column[row]) for column in columns])


def can_sweep(pair: Pair) -> bool:
    touches_memory = pair.has("llvm.alloca", "llvm.mlir.global", "vector.print", "vector.transfer")
    return (
        pair.reference is None
        and not touches_memory
        and bool(pair.before.signature.arguments)
        and not any(
            piece.facts.has_buffers or piece.externals or piece.callouts.ops
            for piece in (pair.before, pair.after)
        )
    )


def sweep(before: Machine, after: Machine, columns: list[Array], fuel: int) -> tuple[int, Iterator[Case]]:
    """Returns on how many inputs the original returned a value, and those on which the two may differ."""
    (old_faults, old), (new_faults, new) = before.run_many(columns, fuel), after.run_many(columns, 50 * fuel)
    tells, urgency = np.full(len(old_faults), not old), np.where(new_faults != 0, np.inf, 0)
    for was, now in zip(old, new, strict=True):
        counts = was.marks & POISON == 0
        if was.values.dtype.kind in "biu":
            errors = np.where(was.values != now.values, np.inf, 0)
        else:
            first, second = was.values.astype(float), now.values.astype(float)
            errors = np.nan_to_num(
                distance(first, second) / usual_error(was.values.dtype, first, second), nan=np.inf
            )
            errors[(first == second) & (np.signbit(first) != np.signbit(second))] = np.inf
        errors[now.marks & POISON != 0] = np.inf
        urgency = np.maximum(urgency, np.where(counts, errors, 0).max(axis=1))
        tells |= counts.any(axis=1)
    urgency[old_faults != 0] = 0
    rows = np.flatnonzero(urgency)
    # The worst may all have one excuse, such as an overflow, so others are taken from all over the range.
    rows = rows[np.argsort(-urgency[rows], kind="stable")]
    rest = rows[_MOST_SUSPECTS // 4 :]
    chosen = [*rows[: _MOST_SUSPECTS // 4], *rest[:: max(len(rest) // _MOST_SUSPECTS, 1)]]
    return int(np.count_nonzero(tells & (old_faults == 0))), (row_of(columns, row) for row in chosen)
