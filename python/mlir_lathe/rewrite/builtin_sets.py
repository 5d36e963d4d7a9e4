"""MLIR's sets of rewrite patterns, by name."""

from __future__ import annotations

import enum
import functools
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.spelling import nearest
from .patterns import PatternSource, check_function
from .trees import op_name

_PREFIX = "transform.apply_patterns."
# The sets that no transform op stands for, with their options. `RewriteSets.cpp` has their patterns.
_EXTRA_SETS: dict[str, list[str]] = {
    "linalg.elementwise_fusion": ["control"],
    "linalg.fold_reshape_by_collapsing": ["control"],
    "linalg.fold_reshape_by_expansion": ["control"],
    "linalg.generalize_named_ops": ["ops"],
    "math.algebraic_simplification": ["ops"],
    "math.expand_ops": ["ops"],
    "math.polynomial_approximation": ["ops"],
    "math.uplift_to_fma": [],
}


@functools.cache
def _options_by_set() -> dict[str, Sequence[str]]:
    described = _lathe.pattern_descriptors(ir.Context.current or ir.Context())
    options = {name.removeprefix(_PREFIX): names for name, names in described.items()}
    return dict(sorted((options | _EXTRA_SETS).items()))


def _first_error(error: Any) -> str:
    return str(error.error_diagnostics[0].message)


class _Set(PatternSource):
    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self._name, self._options = name, options

    def _add_to(self, library: _lathe.Library) -> object:
        try:
            with library.context, ir.Location.unknown():
                return self._populate(library)
        except UsageError as error:
            raise UsageError(f"{self}: {error}") from None

    def _populate(self, library: _lathe.Library) -> object:
        raise NotImplementedError

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self._options.items())
        return f"rewrite_patterns({self._name!r}{options})"


class _DescribedSet(_Set):
    """A set that a transform op stands for. The options are the attributes of that op."""

    def _populate(self, library: _lathe.Library) -> object:
        _lathe.pattern_descriptors(library.context)  # Loads the transform dialect.
        attributes = {key: self._attribute(key, value) for key, value in self._options.items()}
        descriptor = self._create({key: value for key, value in attributes.items() if value is not None})
        try:
            descriptor.verify()
        except ir.MLIRError as error:
            raise UsageError(_first_error(error)) from None
        _lathe.add_described_set(library, self._name, descriptor)
        return descriptor

    def _create(self, attributes: dict[str, ir.Attribute]) -> ir.Operation:
        return ir.Operation.create(_PREFIX + self._name, attributes=attributes, ip=False).operation

    def _takes(self, key: str, attribute: ir.Attribute) -> bool:
        """An op drops an attribute that is of the wrong class."""
        attributes = self._create({key: attribute}).attributes
        return key in attributes and attributes[key] == attribute

    def _attribute(self, key: str, value: object) -> ir.Attribute | None:
        attribute: ir.Attribute | None = None
        if self._takes(key, ir.UnitAttr.get()) and isinstance(value, bool):
            return ir.UnitAttr.get() if value else None
        if isinstance(value, str) and self._takes(key, ir.StringAttr.get(value)):
            return ir.StringAttr.get(value)
        if isinstance(value, str | enum.Enum):
            return self._enum_case(key, str(value))
        if isinstance(value, bool):
            attribute = ir.BoolAttr.get(value)
        elif isinstance(value, int) and value.bit_length() < 64:
            attribute = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
        if attribute is None or not self._takes(key, attribute):
            raise UsageError(f"the option '{key}' cannot be {value!r}")
        return attribute

    def _enum_case(self, key: str, case: str) -> ir.Attribute:
        """Only the op's parser knows the cases. It lists them when it meets another word."""
        word = case if case.isidentifier() else json.dumps(case)
        try:
            return ir.Operation.parse(f"{_PREFIX}{self._name} {key} = {word}").attributes[key]
        except ir.MLIRError as error:
            _, listed, cases = _first_error(error).rstrip("]").partition("[")
            advice = f", only one of {cases}{nearest(case, cases.split(', '))}" if listed else ""
            raise UsageError(f"the option '{key}' cannot be {case!r}{advice}") from None


class _ExtraSet(_Set):
    def _populate(self, library: _lathe.Library) -> object:
        control: Callable[[ir.OpOperand], object] | None = self._options.get("control")
        if control is not None:
            check_function(control)
            try:
                inspect.signature(control).bind("operand")
            except TypeError:
                raise UsageError("its control function must take one argument, an ir.OpOperand") from None
        ops = self._options.get("ops")
        if ops is not None and not isinstance(ops, list | tuple | set | frozenset):
            raise UsageError(f"ops must be a list of op classes or names, not {ops!r}")
        roots = None if ops is None else [op_name(op) for op in ops]
        _lathe.add_extra_set(library, self._name, control, roots)
        return control


def rewrite_pattern_names() -> list[str]:
    """The names that `rewrite_patterns` takes."""
    return list(_options_by_set())


def rewrite_patterns(name: str, /, **options: object) -> PatternSource:
    """One of MLIR's sets of rewrite patterns, for a driver's list. It belongs to no context.

    The name and the options are those of an op `transform.apply_patterns.<name>`. The manual lists the sets
    that have no such op, with their options `control` and `ops`. An option that is None keeps its default.
    """
    if not isinstance(name, str):
        raise UsageError(f"expected the name of a set of patterns, not {name!r}")
    name, known = name.removeprefix(_PREFIX), _options_by_set()
    if name not in known:
        advice = nearest(name, known) or "; lathe.rewrite_pattern_names() lists them"
        raise UsageError(f"there is no set of patterns named {name!r}{advice}")
    for key in options:
        if key not in known[name]:
            advice = nearest(key, known[name]) or f"; it takes {', '.join(known[name]) or 'none'}"
            raise UsageError(f"the set {name!r} has no option {key!r}{advice}")

    given = {key: value for key, value in options.items() if value is not None}
    patterns = (_ExtraSet if name in _EXTRA_SETS else _DescribedSet)(name, given)
    if given:
        # A wrong value is refused here, where it was written.
        patterns._add_to(_lathe.Library(ir.Context.current or ir.Context(), True))
    return patterns
