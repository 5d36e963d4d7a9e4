"""Turns the methods that a class may define into the functions that the extension calls."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from mlir import ir

from ..errors import UsageError
from .accessors import make_picker, read_attribute
from .definitions import Hooks
from .fields import Field, Kind, blame, count_flexible, find_field, of_kind
from .traits import TraitSet

# The arguments that each hook is called with, once it has been looked up on the class.
_ARGUMENTS = {
    "verify_invariants": ("self",),
    "verify_regions": ("self",),
    "is_speculatable": ("self",),
    "fold": ("self", "adaptor"),
    "get_canonicalization_patterns": (),
    "materialize_constant": ("value", "type"),
}
HOOK_NAMES = (*_ARGUMENTS, "infer_return_types")


def find_hooks(cls: type, *names: str) -> Hooks:
    if "verify" in vars(cls) and "verify_invariants" in names:
        raise UsageError("name the verifier verify_invariants(): verify() is MLIR's, and runs all the checks")
    hooks = {name: getattr(cls, name) for name in names if getattr(cls, name, None) is not None}
    for name, hook in hooks.items():
        arguments = _ARGUMENTS[name]
        try:
            inspect.signature(hook).bind(*arguments)
        except TypeError:
            form = "method" if arguments[:1] == ("self",) else "staticmethod"
            raise UsageError(f"{name} must be a {form} that takes ({', '.join(arguments)})") from None
        if name.startswith("verify"):
            hooks[name] = _verifier(name, hook)
    return hooks


def op_hooks(cls: type, fields: Sequence[Field], traits: TraitSet) -> Hooks:
    hooks = find_hooks(
        cls, "verify_invariants", "verify_regions", "is_speculatable", "fold", "get_canonicalization_patterns"
    )
    if "is_speculatable" in hooks and "AlwaysSpeculatable" in traits.names:
        raise UsageError("is_speculatable() contradicts Pure and AlwaysSpeculatable: use NoMemoryEffect")
    if "fold" in hooks:
        if traits.constant_value:
            raise UsageError("a ConstantLike op folds to its attribute by itself: remove fold()")
        hooks["fold"] = _folder(hooks["fold"], fields)
    if function := getattr(cls, "infer_return_types", None):
        with blame("infer_return_types"):
            hooks["infer_return_types"] = ResultInference(function, fields)
    return hooks


def _verifier(name: str, method: Callable[[Any], object]) -> Callable[[Any], str]:
    def verify(subject: Any) -> str:
        message = method(subject)
        if message is None:
            return ""
        if not isinstance(message, str) or not message:
            raise UsageError(f"{name}() must return None or what is wrong, as a string, not {message!r}")
        return message

    return verify


def _folder(method: Callable[[Any, Any], Any], fields: Sequence[Field]) -> Callable[[Any, Any], Any]:
    pickers = {field.name: make_picker(field, fields) for field in of_kind(fields, Kind.OPERAND)}

    def fold(op: Any, constants: list[ir.Attribute | None]) -> list[Any] | None:
        named = {name: pick(constants, op) for name, pick in pickers.items()}
        answer = method(op, SimpleNamespace(**{"operands": constants, **named}))
        if answer is None:
            return None
        is_list = isinstance(answer, (list, tuple, ir.OpOperandList, ir.OpResultList))
        replacements = list(answer) if is_list else [answer]
        for replacement in replacements:
            if not isinstance(replacement, (ir.Value, ir.Attribute)):
                raise UsageError(
                    f"fold() of '{op.OPERATION_NAME}' must return an ir.Attribute or an existing ir.Value "
                    f"for each result, or None, not {type(replacement).__name__}"
                )
        # In C++ this is how a folder says that it changed the op in place.
        return None if replacements == list(op.operation.results) else replacements

    return fold


class ResultInference:
    """Calls `infer_return_types` with the operand types and the attributes that its parameters name."""

    def __init__(self, function: Callable[..., Any], fields: Sequence[Field]) -> None:
        if count_flexible(fields, Kind.RESULT) > 1:
            raise UsageError("the op can have only one result that is optional or variadic")
        names = inspect.signature(function).parameters
        if "self" in names:
            raise UsageError("it is called before there is an op: make it a staticmethod")
        self._function = function
        self._results = of_kind(fields, Kind.RESULT)
        self.fields = [find_field(fields, name, Kind.OPERAND, Kind.ATTRIBUTE) for name in names]
        self._pickers = {field: make_picker(field, fields) for field in of_kind(self.fields, Kind.OPERAND)}

    def __call__(self, operand_types: Sequence[ir.Type], attributes: ir.DictAttr) -> list[ir.Type]:
        op = SimpleNamespace(attributes=attributes)
        named = {field: pick(operand_types, op) for field, pick in self._pickers.items()}
        return self.infer(named, attributes, attributes.context)

    def infer(
        self, operand_types: Mapping[Field, Any], attributes: Any, context: ir.Context
    ) -> list[ir.Type]:
        answer = self._function(
            **{
                field.name: operand_types[field]
                if field.kind is Kind.OPERAND
                else read_attribute(field, attributes)
                for field in self.fields
            }
        )
        types = list(answer) if isinstance(answer, (list, tuple)) else [answer]
        if not all(isinstance(type, ir.Type) and type.context is context for type in types):
            raise UsageError(f"infer_return_types() must return types of the op's context, not {answer!r}")
        if len(types) != len(self._results) and all(result.is_single for result in self._results):
            raise UsageError(
                f"infer_return_types() returned {len(types)} types for {len(self._results)} results"
            )
        return types
