"""The hooks that are given an op's types and attributes by name, and not the op."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, cast

from mlir import ir

from ..support.errors import UsageError
from .accessors import make_picker, read_attribute
from .fields import Field, Kind, count_flexible, find_field, has_segments, of_kind
from .values import parse_type, scratch_context

Method = Callable[..., Any]
_SIGNATURE = {Kind.OPERAND: "operands", Kind.RESULT: "results", Kind.ATTRIBUTE: "attributes"}
"""The lists that the extension gives: the types of the first two, and each inherent attribute or None."""


class ByFields:
    """`call` gives a static method the types and the attributes of the fields that its parameters name."""

    def __init__(
        self, function: Method, fields: Sequence[Field], inherent: Sequence[str], *kinds: Kind
    ) -> None:
        names = inspect.signature(function).parameters
        if "self" in names:
            raise UsageError("it is called without an op: make it a staticmethod")
        self._function = function
        self.fields = [find_field(fields, name, *kinds) for name in names]
        scope: dict[str, Any] = {
            "function": function,
            "as_op": lambda values: SimpleNamespace(attributes=dict(zip(inherent, values, strict=True))),
        }
        # This runs for each op that is verified, and a loop over the fields would double what it costs.
        arguments = ", ".join(f"{field.name}={_argument(field, fields, scope)}" for field in self.fields)
        self.call: Method = eval(f"lambda {', '.join(_SIGNATURE.values())}: function({arguments})", scope)


def _argument(field: Field, fields: Sequence[Field], scope: dict[str, Any]) -> str:
    """Returns the expression for `field`, and adds the function that it calls to `scope`."""
    given, helper = _SIGNATURE[field.kind], f"get_{field.name}"
    if field.kind is Kind.ATTRIBUTE:
        scope[helper] = field.from_attribute
        return f"{helper}({given}[{field.index}])"
    if all(peer.is_single for peer in of_kind(fields, field.kind)[: field.index + 1]):
        return f"{given}[{field.index}]"
    scope[helper] = make_picker(field, fields)
    has_sizes = has_segments(fields, field.kind) or field.group_sizes
    return f"{helper}({given}, {'as_op(attributes)' if has_sizes else None})"


class ResultInference(ByFields):
    """Calls `infer_return_types`."""

    def __init__(self, function: Method, fields: Sequence[Field], inherent: Sequence[str]) -> None:
        if count_flexible(fields, Kind.RESULT) > 1:
            raise UsageError("the op can have only one result that is optional or variadic")
        super().__init__(function, fields, inherent, Kind.OPERAND, Kind.ATTRIBUTE)
        self._results = of_kind(fields, Kind.RESULT)

    def __call__(self, *signature: list[Any]) -> list[ir.Type] | None:
        """For a parser or a rule, which go on as after any other error."""
        if isinstance(answer := self.call(*signature), str):
            cast(ir.Location, ir.Location.current).emit_error(_objection(answer))
            return None
        return self.checked(answer, ir.Context.current)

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
        if isinstance(answer := self._function(**named), str):
            raise UsageError(f"the op {_objection(answer)}")
        return self.checked(answer, context)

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


def _objection(answer: str) -> str:
    """What `infer_return_types` has found wrong, unless that is a type which it should have parsed."""
    try:
        parse_type(answer, scratch_context())
    except UsageError:
        return complaint("infer_return_types", answer)
    raise UsageError(f"infer_return_types() must return types, not the text {answer!r}")


def type_verifier(
    verifiers: Sequence[ByFields], inference: ResultInference | None, is_compatible: Method | None
) -> Method:
    """Runs each `verify_types`, and then compares the result types with those that are inferred."""

    def verify_types(operands: list[ir.Type], actual: list[ir.Type], attributes: list[Any]) -> str:
        for verifier in verifiers:
            if (answer := verifier.call(operands, actual, attributes)) is not None:
                return complaint("verify_types", answer)
        if inference is None:
            return ""
        if isinstance(answer := inference.call(operands, actual, attributes), str):
            return _objection(answer)
        inferred = inference.checked(answer, ir.Context.current)
        if inferred == actual or (is_compatible and is_compatible(inferred, actual)):
            return ""
        return f"has the result types ({_listed(actual)}), but ({_listed(inferred)}) are inferred"

    return verify_types


def _listed(types: Sequence[ir.Type]) -> str:
    return ", ".join(f"'{type}'" for type in types)
