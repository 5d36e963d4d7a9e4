"""The options of a check. `check_results` documents them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from mlir import ir

from ..support.errors import UsageError

if TYPE_CHECKING:
    from ..support.pipelines import Transform

Calls: TypeAlias = "Sequence[Sequence[object]] | Callable[[Any], Sequence[object]]"
"""The arguments of each call, or a function that makes those of one from a `numpy.random.Generator`."""
Inputs: TypeAlias = "int | Calls | Mapping[str, Calls] | None"
Reference: TypeAlias = "Mapping[str, Callable[..., object]] | None"
ValidValues: TypeAlias = "Callable[[ir.Type], Sequence[float] | None] | None"
Libraries: TypeAlias = "Iterable[str | os.PathLike[str]]"

_USUAL_COUNT = 300


@dataclass(frozen=True)
class Options:
    lowering: Transform | None = None
    reference: Reference = None
    inputs: Inputs = None
    valid_values: ValidValues = None
    finite_inputs: bool = False
    seed: int = 0
    tolerance: float | None = None
    prove: bool = False
    shared_libs: Sequence[str] = ()
    allow_unchecked: bool = False
    time_limit: float = 60

    def __post_init__(self) -> None:
        if type(self.seed) is not int:
            raise UsageError(f"seed must be an integer, not {self.seed!r}")
        if not (self.tolerance is None or (isinstance(self.tolerance, int | float) and self.tolerance >= 0)):
            raise UsageError(f"tolerance must be a number that is not negative, not {self.tolerance!r}")
        if not (isinstance(self.time_limit, int | float) and 0 < self.time_limit <= 86400):
            raise UsageError(
                f"time_limit must be a number of seconds from above 0 to a day, not {self.time_limit!r}"
            )
        reference = {} if self.reference is None else self.reference
        if not isinstance(reference, Mapping) or not all(map(callable, reference.values())):
            raise UsageError(f"reference must be a dict from names to Python functions, not {reference!r}")
        if not (self.valid_values is None or callable(self.valid_values)):
            raise UsageError(f"valid_values must be a function of a type, not {self.valid_values!r}")
        inputs = self.inputs
        if isinstance(inputs, Mapping):
            for name, calls in inputs.items():
                if not _are_calls(calls):
                    raise UsageError(f"the inputs of @{name} must be {_CALLS}, not {calls!r}")
        elif not (inputs is None or (type(inputs) is int and inputs > 0) or _are_calls(inputs)):
            raise UsageError(
                f"inputs must be a count above 0, {_CALLS}, "
                f"or a dict from the names of functions to such lists or functions, not {inputs!r}"
            )

    @property
    def count(self) -> int:
        """How many inputs to generate for a function."""
        return self.inputs if isinstance(self.inputs, int) else _USUAL_COUNT

    def calls_of(self, name: str, is_helper: bool) -> Calls | None:
        """What the user gives as the inputs of a function. Helpers have signatures of their own."""
        if isinstance(self.inputs, Mapping):
            return self.inputs.get(name)
        return None if is_helper or isinstance(self.inputs, int) else self.inputs

    def check_names(self, names: Sequence[str]) -> None:
        """Refuses what is given for a function that the module does not have."""
        for option, given in ("inputs", self.inputs), ("reference", self.reference):
            for name in given if isinstance(given, Mapping) else ():
                if name not in names:
                    known = ", ".join(names) or "none"
                    raise UsageError(f"{option} names the function {name!r}, but the module has {known}")


_CALLS = "a list with a tuple of arguments for each call, or a function that makes one such tuple"


def _are_calls(calls: object) -> bool:
    return callable(calls) or (
        isinstance(calls, list | tuple) and all(isinstance(call, list | tuple) for call in calls)
    )


def library_paths(libraries: Libraries) -> list[str]:
    paths = [libraries] if isinstance(libraries, str | os.PathLike) else libraries
    found = [os.path.abspath(path) for path in paths]
    for path in found:
        if not os.path.isfile(path):
            raise UsageError(f"shared_libs names {path}, which is no file")
    return found
