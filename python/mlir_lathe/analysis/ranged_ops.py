"""Lets the analysis of integer ranges see through an op."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

from mlir import ir

from ..dialect.models import Method, Model, claiming
from ..support.errors import UsageError
from .dataflow import IntegerRange, range_width


def _wrapped(low: int, high: int, least: int, size: int) -> tuple[int, int]:
    """Bounds on the numbers from `low` to `high`, once each has wrapped into `size` numbers from `least`."""
    if (low - least) // size != (high - least) // size:
        return least, least + size - 1
    return (low - least) % size + least, (high - least) % size + least


def _bounds(answer: Any, width: int) -> list[str]:
    """The extension takes the bits of smin, smax, umin and umax, or nothing for any value."""
    if answer is None or not width:
        return []
    try:
        numbers = astuple(answer) if isinstance(answer, IntegerRange) else (*answer, *answer)
        smin, smax, umin, umax = map(operator.index, numbers)
    except (TypeError, ValueError):
        raise UsageError(f"a range is (low, high), an IntegerRange or None, not {answer!r}") from None
    if smin > smax or umin > umax:
        raise UsageError(f"the range {answer!r} is empty")
    size = 1 << width
    bounds = (*_wrapped(smin, smax, -size // 2, size), *_wrapped(umin, umax, 0, size))
    return [str(bound % size) for bound in bounds]


class InferIntRangeInterface(Model):
    """`infer_result_ranges(self, ranges)` bounds the op's integer results.

    It gets an `IntegerRange` for each operand, or None for one that is no integer. It returns a list with
    `(low, high)`, an `IntegerRange` or None for each result. Bounds beyond the result's type wrap round.
    """

    native_names = ("InferIntRangeInterface",)
    METHODS = {"infer_result_ranges": ("ranges",)}  # noqa: RUF012

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        method = self.required(methods, "infer_result_ranges")

        def infer(op: ir.OpView, given: list[list[str]]) -> list[list[str]]:
            answer = method(op, [IntegerRange(*map(int, each)) if each else None for each in given])
            results = list(op.operation.results)
            if not isinstance(answer, list) or len(answer) != len(results):
                raise UsageError(
                    f"infer_result_ranges() must return a list with a range for each result, not {answer!r}"
                )
            return [
                _bounds(each, range_width(result.type)) for each, result in zip(answer, results, strict=True)
            ]

        return {"infer_result_ranges": claiming(self.native_names[0], infer, lambda *_: "bounds its results")}
