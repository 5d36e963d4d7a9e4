"""Effects that depend on the op, and views."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mlir import ir

from ..support.errors import UsageError
from .fields import Field, Kind, find_field, of_kind
from .models import Method, Model, as_list
from .traits import MemoryEffect, TraitSet


def _targets(op: ir.OpView, effect: MemoryEffect) -> Iterator[Any]:
    """The results and the numbers of the operands that `effect` is on, or None for any memory."""
    if not effect.targets:
        yield None
    operands, results = list(op.operation.operands), list(op.operation.results)
    for target in effect.targets:
        values = getattr(op, target, target) if isinstance(target, str) else target
        for value in [] if values is None else as_list(values):
            if not isinstance(value, ir.Value) or value not in (*operands, *results):
                raise UsageError(
                    f"get_effects(): {target!r} is no operand or result of '{op.operation.name}'"
                )
            yield from [value] if value in results else (i for i, v in enumerate(operands) if v == value)


class MemoryEffectsOpInterface(Model):
    """`get_effects(self)` lists the effects of each op, such as `MemRead("input")` or `MemWrite(value)`.

    A class that defines the method has the interface without listing it.
    """

    native_names = ("MemoryEffectOpInterface",)
    METHODS = {"get_effects": ()}  # noqa: RUF012

    def check_class(self, methods: Mapping[str, Method], fields: Sequence[Field], traits: TraitSet) -> None:
        if traits.effects or "NoMemoryEffect" in traits.names:
            raise UsageError("get_effects() gives all the effects: remove those among the traits, and Pure")

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        method = self.required(methods, "get_effects")

        def get_effects(op: ir.OpView) -> list[tuple[int, int, Any]]:
            answer = method(op)
            effects = [each() if isinstance(each, type) else each for each in as_list(answer)]
            if not all(isinstance(effect, MemoryEffect) for effect in effects):
                raise UsageError(
                    f"get_effects() must return a list such as [lathe.MemRead()], not {answer!r}"
                )
            return [
                (effect.kind.value, effect.resource.value, target)
                for effect in effects
                for target in _targets(op, effect)
            ]

        return {"get_effects": get_effects}


class ViewLikeOpInterface(Model):
    """The op's first result is a view of the operand `source`, by default its first.

    MLIR then knows that the two are the same memory. `get_view_source(self)` may return the operand instead.
    """

    native_names = ("ViewLikeOpInterface",)
    METHODS = {"get_view_source": ()}  # noqa: RUF012

    def __init__(self, source: str | None = None) -> None:
        self._source = source

    def check_class(self, methods: Mapping[str, Method], fields: Sequence[Field], traits: TraitSet) -> None:
        sources = of_kind(fields, Kind.OPERAND)
        if self._source is not None:
            sources = [find_field(fields, self._source, Kind.OPERAND)]
        for group in sources, of_kind(fields, Kind.RESULT):
            if not group or not group[0].is_single:
                raise UsageError("a view is exactly one result, of exactly one operand")

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        def get_view_source(op: ir.OpView) -> Any:
            if method := methods.get("get_view_source"):
                source = method(op)
            else:
                source = op.operation.operands[0] if self._source is None else getattr(op, self._source)
            if not isinstance(source, ir.Value):
                raise UsageError(f"the source of a view must be an ir.Value, not {source!r}")
            return source

        return {"get_view_source": get_view_source}
