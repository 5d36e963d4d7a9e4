"""Transform ops and pattern descriptors in Python, under the names of upstream's newer bindings."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mlir import ir

from ..dialect.effects import MemoryEffectsOpInterface
from ..dialect.fields import Field, Kind, blame, find_field
from ..dialect.models import Attachment, Method, Model, as_list
from ..dialect.traits import Effect, MemoryEffect, Resource, TraitSet
from ..rewrite.pattern_set import PatternSet
from ..rewrite.rewriter import Rewriter
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value

_CLASSES: dict[str, Any] = {"ops": ir.OpView | ir.Operation, "values": ir.Value, "params": ir.Attribute}


class DiagnosedSilenceableFailure(enum.Enum):
    """How a transform op has ended."""

    Success = 0
    SilenceableFailure = 1
    """It does not apply, and has changed nothing. A script may go on to try something else."""
    DefiniteFailure = 2
    """The payload may be spoilt, so the script ends."""


def _on_handles(handles: Any, *kinds: Effect) -> list[MemoryEffect]:
    return [MemoryEffect.on(each, kind, Resource.HANDLE) for each in as_list(handles) for kind in kinds]


def only_reads_handle(handles: Value | Iterable[Value]) -> list[MemoryEffect]:
    """The effects of using these operands and leaving them valid. Add such lists up in `get_effects`."""
    return _on_handles(handles, Effect.READ)


def consumes_handle(handles: Value | Iterable[Value]) -> list[MemoryEffect]:
    """The effects of making these operands stale, and with them each handle to the same or nested IR."""
    return _on_handles(handles, Effect.READ, Effect.FREE)


def produces_handle(handles: Value | Iterable[Value]) -> list[MemoryEffect]:
    """The effects of setting these results."""
    return _on_handles(handles, Effect.ALLOCATE, Effect.WRITE)


def only_reads_payload() -> list[MemoryEffect]:
    """The effects of looking at the payload."""
    return [MemoryEffect.on(None, Effect.READ, Resource.PAYLOAD)]


def modifies_payload() -> list[MemoryEffect]:
    """The effects of changing the payload."""
    return [*only_reads_payload(), MemoryEffect.on(None, Effect.WRITE, Resource.PAYLOAD)]


def _check_noun(handle: Value, noun: str, wanted: str) -> None:
    if noun != wanted:
        raise UsageError(f"a handle of type {handle.type} stands for {noun or 'nothing'}, not for {wanted}")


class TransformState:
    """What the operands of a transform op stood for when it began."""

    def __init__(self, op: ir.OpView, payload: Sequence[tuple[str, list[list[Any]]]]) -> None:
        self._payload = dict(zip(op.operation.operands, payload, strict=True))

    def _get(self, handle: Value, wanted: str) -> list[Any]:
        if not isinstance(handle, ir.Value) or handle not in self._payload:
            raise UsageError(f"expected an operand of the transform op, not {handle!r}")
        noun, things = self._payload[handle]
        _check_noun(handle, noun, wanted)
        return list(things[0])

    def get_payload_ops(self, handle: Value) -> list[ir.OpView]:
        return self._get(handle, "ops")

    def get_payload_values(self, handle: Value) -> list[Value]:
        return self._get(handle, "values")

    def get_params(self, handle: Value) -> list[ir.Attribute]:
        return self._get(handle, "params")


class TransformResults:
    """Takes what the results of a transform op are to stand for."""

    def __init__(self, op: ir.OpView, nouns: Sequence[str]) -> None:
        self._nouns: dict[Value, str] = dict(zip(op.operation.results, nouns, strict=True))
        self._payload: dict[Value, list[Any]] = {}

    def _set(self, result: Value, wanted: str, things: Iterable[Any]) -> None:
        if not isinstance(result, ir.Value) or result not in self._nouns:
            raise UsageError(f"expected a result of the transform op, not {result!r}")
        _check_noun(result, self._nouns[result], wanted)
        listed = list(things) if isinstance(things, Iterable) else [None]
        if not all(isinstance(each, _CLASSES[wanted]) for each in listed):
            raise UsageError(f"set_{wanted}() takes a list of {wanted}, not {things!r}")
        self._payload[result] = listed

    def set_ops(self, result: Value, ops: Iterable[AnyOp]) -> None:
        self._set(result, "ops", ops)

    def set_values(self, result: Value, values: Iterable[Value]) -> None:
        self._set(result, "values", values)

    def set_params(self, result: Value, params: Iterable[ir.Attribute]) -> None:
        self._set(result, "params", params)

    def _collect(self, needs_all: bool) -> list[list[Any]]:
        for number, (result, noun) in enumerate(self._nouns.items()):
            if not noun:
                raise UsageError(f"result {number} is of type {result.type}, which is no handle")
            if needs_all and result not in self._payload:
                raise UsageError(f"it has not set result {number}: call results.set_{noun}()")
        return [self._payload.get(result, []) for result in self._nouns]


class TransformOpInterface(Model):
    """The op is a step of a schedule, which `apply(self, rewriter, results, state)` carries out.

    That returns a `DiagnosedSilenceableFailure`, or None for success, or a string that says why it does not
    apply. The operands named in `consumes` are stale afterwards. `get_effects(self)` may say that instead.
    """

    native_names = ("TransformOpInterface",)
    DIALECTS = ("transform",)
    METHODS = {  # noqa: RUF012
        "apply": ("rewriter", "results", "state"),
        "allow_repeated_handle_operands": (),
        "get_effects": (),
    }

    def __init__(self, *, consumes: str | Sequence[str] = (), modifies_payload: bool = True) -> None:
        self._consumed, self._modifies = as_list(consumes), modifies_payload

    def check_class(self, methods: Mapping[str, Method], fields: Sequence[Field], traits: TraitSet) -> None:
        if "MemoryEffectOpInterface" in traits.names:
            raise UsageError("its effects are on handles and the payload: remove Pure and those on memory")
        for name in self._consumed:
            find_field(fields, name, Kind.OPERAND)

    def _effects(self, op: ir.OpView) -> list[MemoryEffect]:
        return [
            *only_reads_handle(op.operation.operands),
            *consumes_handle(self._consumed),
            *produces_handle(op.operation.results),
            *(modifies_payload() if self._modifies else only_reads_payload()),
        ]

    def attachments(self, op_class: type | None, methods: Mapping[str, Method]) -> list[Attachment]:
        effects = MemoryEffectsOpInterface().attachments(op_class, {"get_effects": self._effects, **methods})
        return [*super().attachments(op_class, methods), *effects]

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        method, repeats = self.required(methods, "apply"), methods.get("allow_repeated_handle_operands")

        def apply(rewriter: Rewriter, op: ir.OpView, payload: list[Any], nouns: list[str]) -> object:
            with blame(f"the transform op '{op.operation.name}'"):
                results = TransformResults(op, nouns)
                outcome = method(op, rewriter, results, TransformState(op, payload))
                if outcome is DiagnosedSilenceableFailure.DefiniteFailure:
                    op.location.emit_error(f"'{op.operation.name}' failed")
                    return None
                if outcome is None or outcome is DiagnosedSilenceableFailure.Success:
                    return results._collect(needs_all=True), None
                if outcome is DiagnosedSilenceableFailure.SilenceableFailure:
                    outcome = "it does not apply"
                if not isinstance(outcome, str) or not outcome:
                    raise UsageError(
                        f"apply() must return None, a str or a DiagnosedSilenceableFailure, not {outcome!r}"
                    )
                return results._collect(needs_all=False), outcome

        return {"apply": apply, "allow_repeated_handle_operands": lambda op: bool(repeats and repeats(op))}


class PatternDescriptorOpInterface(Model):
    """The op stands for patterns in a `transform.apply_patterns`.

    `populate_patterns(self, patterns)` adds them to a `PatternSet`. If they depend on what its operands
    stand for, define `populate_patterns_with_state(self, patterns, state)` instead.
    """

    native_names = ("PatternDescriptorOpInterface",)
    DIALECTS = ("transform",)
    METHODS = {  # noqa: RUF012
        "populate_patterns": ("patterns",),
        "populate_patterns_with_state": ("patterns", "state"),
    }

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        if "populate_patterns_with_state" not in methods:
            self.required(methods, "populate_patterns")

        def populate(op: ir.OpView, payload: list[Any] | None = None) -> PatternSet:
            patterns = PatternSet()
            if payload is not None and (name := "populate_patterns_with_state") in methods:
                answer = methods[name](op, patterns, TransformState(op, payload))
            else:
                answer = self.required(methods, name := "populate_patterns")(op, patterns)
            if answer is not None:
                raise UsageError(f"{name}() must call patterns.add(), not return {answer!r}")
            return patterns

        return {"populate_patterns": populate}
