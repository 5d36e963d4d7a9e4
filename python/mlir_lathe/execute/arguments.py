"""Checks what a caller gives for a function's arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..findings.finding import plural
from ..support.errors import UsageError
from .signature import Array, Element, Parameter, Signature


def as_arrays(name: str, signature: Signature, arguments: Sequence[object]) -> list[Array]:
    """Returns each argument as an array of the right dtype and shape. It copies none that is one."""
    if len(arguments) != len(signature.arguments):
        types = ", ".join(parameter.name for parameter in signature.arguments)
        raise UsageError(
            f"@{name} takes {plural(len(signature.arguments), 'argument')} ({types}), not {len(arguments)}"
        )
    arrays = []
    for index, (parameter, given) in enumerate(zip(signature.arguments, arguments, strict=True)):
        try:
            arrays.append(_as_array(parameter, given))
        except UsageError as error:
            raise UsageError(f"argument {index} of @{name} is {parameter.name}, {error}") from None
    return arrays


def _as_array(parameter: Parameter, given: Any) -> Array:
    element = parameter.element
    if parameter.form == "scalar" and isinstance(given, np.ndarray | np.generic) and not given.shape:
        given = given if given.dtype == element.dtype else given.item()
    array = _checked(np.asarray(given), element) if hasattr(given, "dtype") else _converted(given, element)
    if not parameter.admits(array.shape):
        raise UsageError(f"so it cannot have the shape {array.shape}")
    return array


def _checked(array: Array, element: Element) -> Array:
    # A signless integer is as much unsigned as signed.
    if element.name[0] == "i" and element.bits > 1 and array.dtype == np.dtype(f"u{element.dtype.itemsize}"):
        array = array.view(element.dtype)
    if array.dtype != element.dtype:
        raise UsageError(f"so its dtype must be {element.dtype}, not {array.dtype}")
    if element.is_padded and array.size:
        _converted([int(array.min()), int(array.max())], element)
    return array


def _converted(given: object, element: Element) -> Array:
    """Takes a Python number, or nested lists of them."""
    numbers = np.array(given, dtype=object)
    kinds: Any = (int, np.integer, np.bool_)
    kinds += {"integer": (), "float": (float, np.floating), "complex": (float, complex, np.number)}[
        element.kind
    ]
    for number in numbers.flat:
        if not isinstance(number, kinds):
            raise UsageError(f"so it cannot hold {number!r}")
        if element.kind == "integer":
            lowest = 0 if element.name[0] == "u" else -(1 << element.bits - 1)
            if not lowest <= int(number) < 1 << element.bits - (element.name[0] == "s"):
                raise UsageError(f"and {number} is out of its range")
    if element.kind != "integer":
        with np.errstate(over="ignore"):
            return numbers.astype(complex if element.kind == "complex" else float).astype(element.dtype)
    bits = [int(number) % (1 << element.bits) for number in numbers.flat]
    return np.array(bits, f"u{element.dtype.itemsize}").reshape(numbers.shape).view(element.dtype)
