"""Builds an op from the arguments that its class is called with."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .constraints import OfClass
from .definitions import MemberDefinition
from .fields import Arity, Field, Kind, has_segments, of_kind
from .signatures import ResultInference
from .traits import Relation
from .values import type_getter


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
    return [codes[field.arity] for field in of_kind(fields, kind)] if has_segments(fields, kind) else None


def make_builder(definition: MemberDefinition) -> tuple[Callable[..., None], inspect.Signature]:
    """Returns the method that builds the op, and its parameters: those that upstream would generate."""
    source = _Source(definition)
    positional, keywords = source.parameters()

    def compile_and_build(view: Any, /, *args: Any, **kwargs: Any) -> None:
        """Most ops of a large dialect are never built, so the first call writes the builder."""
        parameters = ", ".join(["_view", "/", *positional, "*", *(f"{keyword}=None" for keyword in keywords)])
        exec("\n    ".join([f"def build({parameters}):", *source.statements()]), source.scope)
        cls: Any = definition.cls
        cls._build = source.scope["build"]
        cls._build.__qualname__ = cls.__name__
        cls._build(view, *args, **kwargs)

    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in positional]
    parameters += [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in keywords]
    return compile_and_build, inspect.Signature(parameters)


class _Source:
    """Writes a builder out as upstream's are, since a loop over the fields takes twice as long.

    No field's name starts with an underscore, so all other names do.
    """

    def __init__(self, definition: MemberDefinition) -> None:
        self._definition, self._fields = definition, definition.fields
        self._infers = "InferTypeOpInterface" in definition.traits.names and bool(self._of(Kind.RESULT))
        self.scope: dict[str, Any] = {"_ir": ir, "_init": ir.OpView.__init__, "_isinstance": isinstance}

    def _of(self, *kinds: Kind) -> list[Field]:
        """Leaves out the sizes of groups, which the builder counts."""
        counted = {field.group_sizes for field in self._fields}
        return [field for field in of_kind(self._fields, *kinds) if field.key not in counted]

    def _name(self, value: object) -> str:
        """Returns a name for `value` in the builder."""
        name = f"_{len(self.scope)}"
        self.scope[name] = value
        return name

    def parameters(self) -> tuple[list[str], list[str]]:
        given = [] if self._infers else self._of(Kind.RESULT)
        given += self._of(Kind.OPERAND, Kind.ATTRIBUTE) + self._of(Kind.SUCCESSOR)
        positional = [field.name for field in given if not field.may_be_omitted]
        keywords = [field.name for field in given if field.may_be_omitted]
        for region in self._of(Kind.REGION):
            if not region.is_single:
                (keywords if region.may_be_omitted else positional).append(f"num_{region.name}")
        keywords += ["results"] * self._infers + ["loc", "ip"]
        names = positional + keywords
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise UsageError(f"the builder needs the name '{twice}' for itself: rename the field")
        return positional, keywords

    def statements(self) -> Iterator[str]:
        definition, fields = self._definition, self._fields
        found = (
            f"{self._name(_lathe.context_with_op)}(loc, {definition.name!r}, {self._name(definition.cls)})"
        )
        yield f"_context = {found} or {self._name(_context_for)}({self._name(definition)}, loc)"
        yield "_attributes = {}"
        for field in self._of(Kind.OPERAND):
            if field.group_sizes:
                flat = f"{self._name(_flatten)}({self._name(field)}, {field.name}, _context)"
                yield f"{field.name}, _attributes[{field.group_sizes!r}] = {flat}"
            else:
                yield self._gathering(field, "_ir.Value")
        for field in self._of(Kind.ATTRIBUTE):
            made = f"{self._name(field.to_attribute)}({field.name}, _context, {self._number_type(field)})"
            needed = f"{field.name} is not None and " * (not field.is_single)
            yield f"if {needed}(_made := {made}) is not None: _attributes[{field.key!r}] = _made"
        if self._infers:
            given = f"{self._name(_gather)}({self._name(_GIVEN_RESULTS)}, results, _ir.Type, _context)"
            yield f"_results = {self._inferred()} if results is None else {given}"
        else:
            yield from (self._gathering(field, "_ir.Type") for field in self._of(Kind.RESULT))
            yield f"_results = {self._listed(Kind.RESULT)}"
        yield from (self._gathering(field, "_ir.Block") for field in self._of(Kind.SUCCESSOR))

        regions = self._of(Kind.REGION)
        fixed = sum(region.is_single for region in regions)
        counts = [f"{self._name(_count)}({self._name(r)}, num_{r.name})" for r in regions if not r.is_single]
        segments = [self._name(segment_spec(fields, kind)) for kind in (Kind.OPERAND, Kind.RESULT)]
        successors = self._listed(Kind.SUCCESSOR) if self._of(Kind.SUCCESSOR) else None
        count = " + ".join([str(fixed), *counts])
        yield (
            f"_init(_view, {definition.name!r}, {fixed, not counts}, {', '.join(segments)}, _results, "
            f"{self._listed(Kind.OPERAND)}, _attributes, {successors}, {count}, loc, ip)"
        )

    def _gathering(self, field: Field, cls: str) -> str:
        name = field.name
        gather = _one_value if field.is_single and field.kind is Kind.OPERAND else _gather
        statement = f"{name} = {self._name(gather)}({self._name(field)}, {name}, {cls}, _context)"
        if field.is_single and field.kind is not Kind.SUCCESSOR:
            return f"if not (_isinstance({name}, {cls}) and {name}.context is _context): {statement}"
        return statement

    def _listed(self, kind: Kind) -> str:
        """Upstream takes one entry for each field if the op has segments, and otherwise a flat list."""
        forms = {
            Arity.SINGLE: "{0}",
            Arity.OPTIONAL: "*(() if {0} is None else [{0}])",
            Arity.VARIADIC: "*{0}",
        }
        is_flat = not segment_spec(self._fields, kind)
        return f"[{', '.join((forms[f.arity] if is_flat else '{0}').format(f.name) for f in self._of(kind))}]"

    def _number_type(self, field: Field) -> str:
        """The type that the other arguments require of the attribute, if they do."""
        for peer in self._definition.traits.with_type_of(field):
            if peer.is_single and peer.kind is Kind.OPERAND:
                return f"{peer.name}.type"
        for peer in self._definition.traits.with_type_of(field):
            if peer.kind is Kind.RESULT and self._infers:
                return f"{self._name(_item)}(results, {peer.index})"
        return "None"

    def _inferred(self) -> str:
        inference = self._definition.hooks.get("infer_return_types")
        if isinstance(inference, ResultInference):
            operands = of_kind(inference.fields, Kind.OPERAND)
            types = ", ".join(f"{self._name(f)}: {self._name(_types_of)}({f.name})" for f in operands)
            return f"{self._name(inference.infer)}({{{types}}}, _attributes, _context)"
        sources = map(self._definition.traits.type_source, self._of(Kind.RESULT))
        return f"[{', '.join(map(self._type_from, sources))}]"

    def _type_from(self, source: Field | Relation | str | None) -> str:
        if isinstance(source, Relation):
            return f"*{self._name(source.function)}([{self._type_from(source.source)}])"
        if not isinstance(source, Field):
            return f"{self._name(type_getter(str(source)))}(_context)"
        if source.kind is Kind.ATTRIBUTE:
            return f"{self._name(_inner_type)}(_attributes[{source.key!r}])"
        return f"{source.name}.type" if source.is_single else f"*{self._name(_types_of)}({source.name})"


def _context_for(definition: MemberDefinition, loc: Any) -> ir.Context:
    if loc is not None and not isinstance(loc, ir.Location):
        raise UsageError(f"loc must be an ir.Location, not {type(loc).__name__}")
    return definition.require_loaded(loc.context if loc else ir.Context.current)


def _item(results: Any, index: int) -> Any:
    return results[index] if isinstance(results, (list, tuple)) and index < len(results) else None


def _inner_type(attribute: Any) -> Any:
    attribute = attribute.maybe_downcast()
    return attribute.value if isinstance(attribute, ir.TypeAttr) else attribute.type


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


def _flatten(field: Field, given: Any, context: ir.Context) -> tuple[list[Any], ir.Attribute]:
    """Returns the operands of all the groups, and the size of each."""
    if not isinstance(given, (list, tuple)):
        raise UsageError(f"'{field.name}' takes a list of sequences, but got {type(given).__name__}")
    groups = [_gather(field, group, ir.Value, context) for group in given]
    sizes = ir.DenseI32ArrayAttr.get([len(group) for group in groups], context=context)
    return [value for group in groups for value in group], sizes


def _one_value(field: Field, given: Any, cls: type, context: ir.Context) -> Any:
    """Does what `_check` does, but is quick for the op that a builder returns."""
    if isinstance(given, ir.OpView) and given.context is context:
        try:
            return given.operation.result
        except ValueError:
            pass
    return _check(field, given, cls, context)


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


def _count(region: Field, given: Any) -> int:
    count = given or 0
    if not isinstance(count, int) or count < 0 or (region.arity is Arity.OPTIONAL and count > 1):
        raise UsageError(f"'{region.name}' cannot be {count!r} regions")
    return count
