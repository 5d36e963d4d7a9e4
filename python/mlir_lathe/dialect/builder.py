"""Builds an op from the arguments that its class is called with."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from ..errors import UsageError
from .constraints import OfClass, parse_type
from .definitions import MemberDefinition
from .fields import Arity, Field, Kind, count_flexible, of_kind
from .hooks import ResultInference


def make_binder(
    name: str, positional: Sequence[str], keywords: Sequence[str]
) -> Callable[..., dict[str, Any]]:
    """Returns a function with these parameters that returns its arguments. `Signature.bind` is slow."""
    parameters = ", ".join([*positional, "*", *(f"{keyword}=None" for keyword in keywords)])
    arguments = ", ".join(f"{parameter!r}: {parameter}" for parameter in (*positional, *keywords))
    binder: Callable[..., dict[str, Any]] = eval(f"lambda {parameters}: {{{arguments}}}")
    binder.__qualname__ = name
    return binder


def segment_spec(fields: Sequence[Field], kind: Kind) -> list[int] | None:
    """Returns `_ODS_OPERAND_SEGMENTS` or `_ODS_RESULT_SEGMENTS`."""
    codes = {Arity.SINGLE: 1, Arity.OPTIONAL: 0, Arity.VARIADIC: -1}
    return (
        [codes[field.arity] for field in of_kind(fields, kind)] if count_flexible(fields, kind) > 1 else None
    )


class Builder:
    """Has the parameters that upstream would generate for the op."""

    def __init__(self, definition: MemberDefinition) -> None:
        fields = definition.fields
        self._definition = definition
        self._operands, self._results, self._attributes, self._regions, self._successors = (
            of_kind(fields, kind) for kind in Kind
        )
        inference = definition.hooks.get("infer_return_types")
        self._inference = inference if isinstance(inference, ResultInference) else None
        self._sources = [self._type_source(result) for result in self._results]
        self._infers = bool(self._results) and bool(self._inference or all(self._sources))

        given = [*([] if self._infers else self._results), *of_kind(fields, Kind.OPERAND, Kind.ATTRIBUTE)]
        given += self._successors
        positional = [field.name for field in given if not field.may_be_omitted]
        keywords = [field.name for field in given if field.may_be_omitted]
        for region in self._regions:
            if not region.is_single:
                (keywords if region.may_be_omitted else positional).append(f"num_{region.name}")
        keywords += ["results"] * self._infers + ["loc", "ip"]
        names = positional + keywords
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise UsageError(f"the builder needs the name '{twice}' for itself: rename the field")
        self._bind = make_binder(definition.cls.__name__, positional, keywords)
        self.signature = inspect.signature(self._bind)

    def _type_source(self, result: Field) -> Field | str | None:
        """Returns the type of `result`, or the argument that has it."""
        if not result.is_single:
            return None
        peers = [peer for peer in self._definition.traits.with_type_of(result) if peer.is_single]
        for field in (result, *peers):
            if field.constraint.exact_type:
                return field.constraint.exact_type
        return next(iter(of_kind(peers, Kind.OPERAND) + of_kind(peers, Kind.ATTRIBUTE)), None)

    def build(self, view: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = self._bind(*args, **kwargs)
        loc = given["loc"]
        if loc is not None and not isinstance(loc, ir.Location):
            raise UsageError(f"loc must be an ir.Location, not {type(loc).__name__}")
        context = self._definition.require_loaded(loc.context if loc else ir.Context.current)

        operands = {f: _gather(f, given[f.name], ir.Value, context) for f in self._operands}
        results = given["results"] if self._infers else None
        attributes = {}
        for field in self._attributes:
            number_type = self._number_type(field, operands, results)
            if (attribute := field.to_attribute(given[field.name], context, number_type)) is not None:
                attributes[field.name] = attribute

        if not self._infers:
            types = [_gather(field, given[field.name], ir.Type, context) for field in self._results]
            results = _arrange(self._results, types, view._ODS_RESULT_SEGMENTS)
        elif results is None:
            results = self._infer(operands, attributes, context)
        else:
            results = _gather(_GIVEN_RESULTS, results, ir.Type, context)
        successors = [_gather(field, given[field.name], ir.Block, context) for field in self._successors]

        ir.OpView.__init__(
            view,
            view.OPERATION_NAME,
            view._ODS_REGIONS,
            view._ODS_OPERAND_SEGMENTS,
            view._ODS_RESULT_SEGMENTS,
            results,
            _arrange(self._operands, list(operands.values()), view._ODS_OPERAND_SEGMENTS),
            attributes,
            _arrange(self._successors, successors, None),
            sum(1 if region.is_single else _count(region, given) for region in self._regions),
            loc,
            given["ip"],
        )

    def _number_type(self, field: Field, operands: dict[Field, Any], results: Any) -> Any:
        """Returns the type that the other arguments require of the attribute, if they do."""
        for peer in self._definition.traits.with_type_of(field):
            if peer.is_single and peer.kind is Kind.OPERAND:
                return operands[peer].type
            if peer.kind is Kind.RESULT and isinstance(results, (list, tuple)) and peer.index < len(results):
                return results[peer.index]
        return None

    def _infer(
        self, operands: dict[Field, Any], attributes: dict[str, Any], context: ir.Context
    ) -> list[Any]:
        if self._inference:
            types = {field: _types_of(value) for field, value in operands.items()}
            return self._inference.infer(types, attributes, context)
        results = []
        for source in self._sources:
            if not isinstance(source, Field):
                results.append(parse_type(str(source), context))
            elif source.kind is Kind.OPERAND:
                results.append(operands[source].type)
            else:
                attribute = attributes[source.name].maybe_downcast()
                results.append(attribute.value if isinstance(attribute, ir.TypeAttr) else attribute.type)
        return results


_GIVEN_RESULTS = Field("results", Kind.RESULT, Arity.VARIADIC, OfClass(ir.Type))


def _types_of(values: Any) -> Any:
    if isinstance(values, list):
        return [value.type for value in values]
    return None if values is None else values.type


def _gather(field: Field, given: Any, cls: type, context: ir.Context) -> Any:
    """Returns an instance of `cls`, None or a list, according to the field's arity."""
    if field.arity is not Arity.VARIADIC:
        return None if given is None and not field.is_single else _check(field, given, cls, context)
    if cls is ir.Value and isinstance(given, (ir.OpView, ir.Operation)):
        given = given.operation.results
    try:
        items = list(() if given is None else given)
    except TypeError:
        raise UsageError(f"'{field.name}' takes a sequence, but got {type(given).__name__}") from None
    return [_check(field, item, cls, context) for item in items]


def _check(field: Field, item: Any, cls: type, context: ir.Context) -> Any:
    if not isinstance(item, cls):
        if cls is not ir.Value or not isinstance(item, (ir.OpView, ir.Operation, ir.OpResultList)):
            raise UsageError(f"'{field.name}' must be an ir.{cls.__name__}, but got {type(item).__name__}")
        results = item if isinstance(item, ir.OpResultList) else item.operation.results
        if len(results) != 1:
            raise UsageError(f"'{field.name}' must be one value, but got an op with {len(results)} results")
        item = results[0]
    if (item.owner if cls is ir.Block else item).context is not context:
        raise UsageError(f"'{field.name}' belongs to another context")
    return item


def _count(region: Field, given: dict[str, Any]) -> int:
    count = given[f"num_{region.name}"] or 0
    if not isinstance(count, int) or count < 0 or (region.arity is Arity.OPTIONAL and count > 1):
        raise UsageError(f"'{region.name}' cannot be {count!r} regions")
    return count


def _arrange(fields: Sequence[Field], groups: list[Any], segments: list[int] | None) -> list[Any]:
    """Upstream takes one entry for each field if the op has segments, and otherwise a flat list."""
    if segments:
        return groups
    flat = []
    for field, group in zip(fields, groups, strict=True):
        if field.arity is Arity.VARIADIC:
            flat += group
        elif group is not None:
            flat.append(group)
    return flat
