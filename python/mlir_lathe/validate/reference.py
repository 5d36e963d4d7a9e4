"""Runs a Python function in place of the original."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..execute.evaluation import cast
from ..execute.signature import Array, Parameter, Signature
from ..findings.finding import plural
from ..support.errors import UsageError
from .monitor import READABLE, Fault, get_monitor
from .outcome import USUAL, Case, Conditions, Observed, Outcome
from .recording import observe

_REFUSALS = (ArithmeticError, AssertionError, LookupError, ValueError)
"""What says that the function is not meant for an input."""


class Reference:
    def __init__(self, name: str, function: Callable[..., object], signature: Signature) -> None:
        self._name, self._function, self._signature = name, function, signature

    def run(self, case: Case, fuel: int, conditions: Conditions) -> Outcome:
        get_monitor().set_rounding(conditions.rounding)
        try:
            return self._call(case)
        finally:
            get_monitor().set_rounding(USUAL.rounding)

    def _call(self, case: Case) -> Outcome:
        arrays = [
            array if index in case.shares else array.copy()
            for index, array in enumerate(case.in_shared_memory())
        ]
        parameters = self._signature.arguments
        arguments = [
            array[()] if each.form == "scalar" else array
            for each, array in zip(parameters, arrays, strict=True)
        ]
        try:
            returned = self._function(*arguments)
        except _REFUSALS as error:
            return Outcome(0, {}, fault=Fault.UNDEFINED, problem=f"raises {error!r}")

        wanted = self._signature.results
        results = [returned] if len(wanted) == 1 else [] if returned is None else returned
        if not isinstance(results, list | tuple) or len(results) != len(wanted):
            count = plural(len(wanted), "result")
            raise UsageError(f"the reference of @{self._name} must return {count}, not {returned!r}")
        observed: dict[str, Observed] = {}
        for index, (parameter, result) in enumerate(zip(wanted, results, strict=True)):
            label = "the result" if len(wanted) == 1 else f"result {index}"
            observed |= _observe(label, self._read(label, parameter, result), True)
        for index, (parameter, array) in enumerate(zip(parameters, arrays, strict=True)):
            if parameter.form == "memref":
                observed |= _observe(
                    f"argument {index}", array, array.tobytes() != case.arguments[index].tobytes()
                )
        return Outcome(0, observed, text=None)

    def _read(self, label: str, parameter: Parameter, result: object) -> Array:
        try:
            array = cast(result, parameter.element)
            if not parameter.admits(array.shape):
                raise UsageError(f"an array of the shape {array.shape}")
        except UsageError as error:
            raise UsageError(
                f"the reference of @{self._name} gives {error} for {label}, which is {parameter.name}"
            ) from None
        return array


def _observe(label: str, values: Array, is_news: bool) -> dict[str, Observed]:
    shadow = np.broadcast_to(np.uint8(READABLE), (*values.shape, values.itemsize))
    # Which zero NumPy gives is an accident of how it sums.
    return {name: each.with_open_zeros() for name, each in observe(label, values, shadow, is_news).items()}
