"""The hooks that are given an op's types and attributes by name, and not the op."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from mlir import ir

from ..support.errors import UsageError
from .accessors import make_picker, read_attribute
from .fields import Field, Kind, count_flexible, find_field, has_segments, of_kind

Method = Callable[..., Any]
Signature = Sequence[list[Any]]
"""The operand types, the result types, and each inherent attribute or None: by the values of `Kind`."""


def _getter(field: Field, fields: Sequence[Field], inherent: Sequence[str]) -> Callable[[Signature], Any]:
    kind, index = field.kind.value, field.index
    if field.kind is Kind.ATTRIBUTE:
        return lambda signature: field.from_attribute(signature[kind][index])
    if all(peer.is_single for peer in of_kind(fields, field.kind)[: index + 1]):
        return lambda signature: signature[kind][index]
    pick = make_picker(field, fields)
    if not has_segments(fields, field.kind) and not field.group_sizes:
        return lambda signature: pick(signature[kind], None)

    def get(signature: Signature) -> Any:
        attributes = dict(zip(inherent, signature[Kind.ATTRIBUTE.value], strict=True))
        return pick(signature[kind], SimpleNamespace(attributes=attributes))

    return get


class ByFields:
    """Calls a static method with the types and the attributes of the fields that its parameters name."""

    def __init__(
        self, function: Method, fields: Sequence[Field], inherent: Sequence[str], *kinds: Kind
    ) -> None:
        names = inspect.signature(function).parameters
        if "self" in names:
            raise UsageError("it is called without an op: make it a staticmethod")
        self._function = function
        self.fields = [find_field(fields, name, *kinds) for name in names]
        self._getters = [(field.name, _getter(field, fields, inherent)) for field in self.fields]

    def call(self, signature: Signature) -> Any:
        return self._function(**{name: get(signature) for name, get in self._getters})


class ResultInference(ByFields):
    """Calls `infer_return_types`."""

    def __init__(self, function: Method, fields: Sequence[Field], inherent: Sequence[str]) -> None:
        if count_flexible(fields, Kind.RESULT) > 1:
            raise UsageError("the op can have only one result that is optional or variadic")
        super().__init__(function, fields, inherent, Kind.OPERAND, Kind.ATTRIBUTE)
        self._results = of_kind(fields, Kind.RESULT)

    def __call__(self, *signature: list[Any]) -> list[ir.Type]:
        return self.checked(self.call(signature), ir.Context.current)

    def infer(
        self, operand_types: Mapping[Field, Any], attributes: Any, context: ir.Context
    ) -> list[ir.Type]:
        """For a builder, which has its arguments by field."""
        named = {
            field.name: operand_types[field]
            if field.kind is Kind.OPERAND
            else read_attribute(field, attributes)
            for field in self.fields
        }
        return self.checked(self._function(**named), context)

    def checked(self, answer: Any, context: ir.Context | None) -> list[ir.Type]:
        types = list(answer) if isinstance(answer, (list, tuple)) else [answer]
        for type in types:
            if not isinstance(type, ir.Type) or type.context is not context:
                raise UsageError(
                    f"infer_return_types() must return types of the op's context, not {answer!r}"
                )
        if len(types) != len(self._results) and all(result.is_single for result in self._results):
            raise UsageError(
                f"infer_return_types() returned {len(types)} types for {len(self._results)} results"
            )
        return types


def complaint(hook: str, answer: object) -> str:
    """What a verifier has found wrong. The extension takes an empty string for nothing."""
    if answer is not None and not (isinstance(answer, str) and answer):
        raise UsageError(f"{hook}() must return None or what is wrong, as a string, not {answer!r}")
    return answer or ""


def type_verifier(
    verifiers: Sequence[ByFields], inference: ResultInference | None, is_compatible: Method | None
) -> Method:
    """Runs each `verify_types`, and then compares the result types with those that are inferred."""

    def verify_types(*signature: list[Any]) -> str:
        for verifier in verifiers:
            if (answer := verifier.call(signature)) is not None:
                return complaint("verify_types", answer)
        if inference is None:
            return ""
        inferred, actual = inference(*signature), signature[1]
        if is_compatible(inferred, actual) if is_compatible else inferred == actual:
            return ""
        return f"has the result types ({_listed(actual)}), but ({_listed(inferred)}) are inferred"

    return verify_types


def _listed(types: Sequence[ir.Type]) -> str:
    return ", ".join(f"'{type}'" for type in types)
