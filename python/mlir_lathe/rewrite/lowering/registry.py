"""What holds for every op of a name. What ODS keeps in the verifier alone is learnt from drafts."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

from mlir import ir

from ... import _lathe
from ...dialect.fields import Arity, Field, Kind, has_segments, of_kind
from ...support.parsing import parse_unverified
from ...support.walking import ops_under

Count: TypeAlias = "tuple[int, int | None]"
"""The least and the most."""

_SCALARS = {"integers": ("i32", "i1", "i8", "i16", "i64", "index"), "floats": ("f32", "f16", "bf16", "f64")}
_DOMAINS: dict[str, str | None] = {}
"""For MLIR's own ops, whose verifiers take a while to ask."""


class Registered(NamedTuple):
    """The counts come from traits, which an op that is defined in Python does not have."""

    operands: Count
    results: Count
    regions: Count
    successors: Count
    attributes: list[str]
    infers_types: bool
    has_implicit_body: bool
    is_elementwise: bool
    """Whether it also has one result, of the type of its operands."""
    cls: Any


@cache
def _required_parameters(cls: type) -> set[str]:
    """Only the builder that ODS generated tells which attributes of one of MLIR's ops have no default."""
    generated = next(base for base in reversed(cls.__mro__) if "OPERATION_NAME" in vars(base))
    parameters = inspect.signature(vars(generated)["__init__"]).parameters.values()
    return {parameter.name for parameter in parameters if parameter.default is parameter.empty}


class OpFacts:
    """Raises `UsageError` if `context` could not hold an op of this name."""

    def __init__(self, name: str, context: ir.Context) -> None:
        self._name, self._context = name, context
        self.registered = Registered(*_lathe.describe_op(name, context))
        self.is_registered = context.is_registered_operation(name)
        is_ours = _lathe.loaded_op(context, name) is not None
        self._fields: Sequence[Field] | None = self.registered.cls._op_definition.fields if is_ours else None

    def _draft(self, operands: int = 0, type: str = "i32", regions: str = "") -> ir.Operation:
        """An op whose operands and result are all of `type`."""
        values, types = ", ".join(["%0"] * operands), ", ".join([type] * operands)
        text = f"""
            %0 = "builtin.unrealized_conversion_cast"() : () -> {type}
            %1 = "{self._name}"({values}) {regions} : ({types}) -> {type}"""
        module = parse_unverified(text, context=self._context)
        return ops_under(module.operation)[-1]

    @cached_property
    def _blank(self) -> ir.Operation:
        return self._draft()

    def count(self, kind: Kind) -> Count:
        if self._fields is None:
            count: Count = getattr(self.registered, f"{kind}s")
            return count
        arities = [field.arity for field in of_kind(self._fields, kind)]
        return arities.count(Arity.SINGLE), None if Arity.VARIADIC in arities else len(arities)

    def count_segments(self, kind: Kind) -> int:
        """Of operands or results. They have none unless an attribute holds the sizes."""
        if self._fields is not None:
            return len(of_kind(self._fields, kind)) if has_segments(self._fields, kind) else 0
        key = f"{kind}SegmentSizes"
        if key not in self.registered.attributes:
            return 0
        return len(ir.DenseI32ArrayAttr(self._blank.attributes[key]))

    def requires(self, attribute: str) -> bool:
        if self._fields is not None:
            return any(field.key == attribute and not field.may_be_omitted for field in self._attributes())
        return self.registered.cls is not None and attribute in _required_parameters(self.registered.cls)

    def _attributes(self) -> list[Field]:
        return of_kind(self._fields or (), Kind.ATTRIBUTE)

    def why_not(self, key: str, value: ir.Attribute) -> str | None:
        """Why it cannot have `value` as its attribute `key`, if so."""
        for field in self._attributes():
            if field.key == key and not _lathe.satisfies(value, field.constraint.lower(self._context)):
                return f"it must be {field.constraint}"
        return _lathe.verify_attribute(self._blank, key, value)

    def has_body_for(self, operands: int) -> bool:
        """For an op with an implicit body that needs no attribute: whether there is one for that many."""
        drafts = (self._draft(operands, type, "({})") for type in ("f32", "i32", "i1"))
        return any(_lathe.build_implicit_body(draft) is None for draft in drafts)

    def domain(self) -> str | None:
        """Returns "integers" or "floats", if its operands and its result can only be that."""
        least, most = self.registered.operands
        if self._fields is not None or not self.registered.is_elementwise:
            return None
        if least != most or self.registered.regions != (0, 0):
            return None
        if self._name not in _DOMAINS:
            # What an elementwise op takes, it takes as a scalar.
            taken = [
                domain
                for domain, types in _SCALARS.items()
                if any(_lathe.verify_alone(self._draft(least, type)) is None for type in types)
            ]
            _DOMAINS[self._name] = taken[0] if len(taken) == 1 else None
        return _DOMAINS[self._name]
