"""Calls an op's `evaluate` on NumPy values, and holds what it returns to the op's types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from mlir import ir

from .. import _lathe
from ..analysis.ops import effects
from ..dialect.accessors import make_picker
from ..dialect.fields import Kind, of_kind
from ..dialect.spelling import takes
from ..findings.finding import plural
from ..support.errors import UsageError
from ..support.walking import Value, captured_by, place_of
from .signature import Array, Element, Parameter

LOWERED_DIALECTS = tuple(
    f"{name}."
    for names in (
        "affine arith bufferization builtin cf complex func index",
        "linalg llvm math memref scf tensor tosa ub vector",
    )
    for name in names.split()
)
"""How the names of the ops begin that the default lowering knows."""


class Scope:
    """What the regions of an op that is being evaluated can see."""

    def __init__(self, values: Mapping[Value, Array], prepared: dict[Any, Any]) -> None:
        self.values = values
        self.prepared = prepared
        """What has been made to run a region or an op. It lives as long as the IR is sure to stay."""

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _scope.set(self)
        try:
            yield
        finally:
            _scope.reset(token)

    @staticmethod
    def current() -> Scope:
        return _scope.get() or Scope(MappingProxyType({}), {})


_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)


def can_evaluate(op: ir.Operation) -> bool:
    return not op.name.startswith(LOWERED_DIALECTS) and callable(getattr(type(op.opview), "evaluate", None))


class Evaluable:
    """An op that has `evaluate`."""

    def __init__(self, op: ir.Operation) -> None:
        self.op, self._view = op, op.opview
        self.label = f"'{op.name}'{place_of(op)}"
        self.values = [*op.operands, *captured_by(list(op.regions))]
        """Its operands, and then what its regions use from above."""
        try:
            self.inputs = [Parameter.of(value.type) for value in self.values]
            self.results = [Parameter.of(value.type) for value in op.results]
        except UsageError as error:
            raise UsageError(f"cannot evaluate {self.label}: {error}") from None

        fields = getattr(type(self._view), "_fields", None)
        places = range(len(op.operands))
        if fields is None:
            names, self._places = [f"operand{index}" for index in places], list(places)
            self._may_return_list = len(self.results) != 1
        else:
            names = [field.name for field in of_kind(fields, Kind.OPERAND)]
            self._places = [make_picker(field, fields)(places, op) for field in of_kind(fields, Kind.OPERAND)]
            self._may_return_list = [field.is_single for field in of_kind(fields, Kind.RESULT)] != [True]
        self._evaluate = self._view.evaluate  # type: ignore[attr-defined]
        if not takes(self._evaluate, tuple(names)):
            raise UsageError(
                f"the evaluate of '{op.name}' must be a method that takes ({', '.join(['self', *names])})"
            )

    def __call__(
        self, arrays: Sequence[Array], prepared: dict[Any, Any], batch: tuple[int, ...] | None = None
    ) -> list[Array]:
        """Takes an array for each of `values`, which it may change, and returns one for each result.

        With `batch`, arrays of that shape stand for scalars.
        """
        given = [
            array[()] if parameter.form == "scalar" else array
            for parameter, array in zip(self.inputs, arrays, strict=True)
        ]
        arguments = [
            [given[each] for each in place]
            if isinstance(place, list)
            else None
            if place is None
            else given[place]
            for place in self._places
        ]
        count = len(self.op.operands)
        scope = Scope(dict(zip(self.values[count:], arrays[count:], strict=True)), prepared)
        with scope.entered(), np.errstate(all="ignore"), self.op.context, self.op.location:
            returned = self._evaluate(*arguments)
            is_several = isinstance(returned, tuple) or (isinstance(returned, list) and self._may_return_list)
            values = list(returned) if is_several else [] if returned is None else [returned]
            if self.results or not values:
                return self._results(values, arrays, batch)
            self._store(values, arrays)
        return []

    def _results(
        self, values: list[Any], given: Sequence[Array], batch: tuple[int, ...] | None
    ) -> list[Array]:
        if len(values) != len(self.results):
            raise self._slip(f"{plural(len(values), 'value')} for {plural(len(self.results), 'result')}")
        results = [
            self._cast(value, parameter) for value, parameter in zip(values, self.results, strict=True)
        ]
        if batch is not None:
            return [np.broadcast_to(array, batch) for array in results]
        buffers = [array for each, array in zip(self.inputs, given, strict=True) if each.form == "memref"]
        for array, value, parameter in zip(results, values, self.results, strict=True):
            if not parameter.admits(array.shape):
                raise self._slip(f"the shape {array.shape} for {parameter.name}")
            if parameter.form == "memref" and any(np.may_share_memory(value, each) for each in buffers):
                raise self._slip("a view of a memref, which only a lowering can make")
        return results

    def _store(self, values: list[Any], arrays: Sequence[Array]) -> None:
        """The buffer form of a destination-style op writes what the tensor form returns."""
        if len(values) != len(self._written):
            raise self._slip(
                f"{plural(len(values), 'value')}, but the op has no results, "
                f"and its effects say that it writes {plural(len(self._written), 'memref')}"
            )
        results = [
            self._cast(value, self.inputs[at]) for value, at in zip(values, self._written, strict=True)
        ]
        for result, at in zip(results, self._written, strict=True):
            if result.shape != arrays[at].shape:
                raise self._slip(f"the shape {result.shape} for a memref of the shape {arrays[at].shape}")
            arrays[at][...] = result

    @cached_property
    def _written(self) -> list[int]:
        """The places of the operands that the op writes."""
        if destinations := _lathe.destination_numbers(self.op):
            return destinations
        written = [effect.value for effect in effects(self.op) or () if effect.kind == "write"]
        places = {value: at for at, value in enumerate(self.op.operands) if value in written}
        return sorted(places.values())

    def _cast(self, value: object, parameter: Parameter) -> Array:
        try:
            return cast(value, parameter.element)
        except UsageError as error:
            raise self._slip(f"{error} for {parameter.name}") from None

    def _slip(self, returned: str) -> UsageError:
        return UsageError(f"the evaluate of {self.label} returned {returned}")


def cast(value: object, element: Element) -> Array:
    """A new array of the element's dtype. Integers wrap and floats round, but no float becomes an integer."""
    array = np.asarray(value)
    if array.dtype == object and all(isinstance(each, int | np.integer) for each in array.flat):
        # Python's integers may be too large for any dtype.
        if element.kind == "integer":
            array = np.array([int(each) % (1 << 64) for each in array.flat], np.uint64).reshape(array.shape)
        else:
            array = array.astype(float)
    if array.dtype.kind in "OSU":
        raise UsageError(repr(value))
    allowed = {"integer": array.dtype.kind in "biu", "float": array.dtype.kind != "c", "complex": True}
    if array.size and not allowed[element.kind]:
        raise UsageError(f"numbers of the dtype {array.dtype}")
    return element.loaded(array.astype(np.uint8 if element.bits == 1 else element.dtype, copy=False))
