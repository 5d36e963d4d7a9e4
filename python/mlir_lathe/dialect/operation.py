"""The base of op classes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from mlir import ir

from ..errors import UsageError
from .accessors import make_accessor
from .annotations import read_fields
from .builder import Builder, segment_spec
from .definitions import DialectDefinition, MemberDefinition
from .fields import Arity, Field, Kind, blame, count_flexible, of_kind
from .hooks import HOOK_NAMES, op_hooks
from .syntax import op_syntax
from .traits import Trait, combine_traits


class Operation(ir.OpView):
    """The builder and the typed view of an op. A class without a name is a base for others."""

    OPERATION_NAME: ClassVar[str]
    _dialect: ClassVar[DialectDefinition]
    _fields: ClassVar[tuple[Field, ...]] = ()
    _traits: ClassVar[tuple[Any, ...]] = ()
    _assembly_format: ClassVar[str | None] = None
    _builder: ClassVar[Builder | None] = None

    def __init_subclass__(
        cls,
        *,
        name: str | None = None,
        traits: Iterable[Trait | type[Trait]] = (),
        assembly_format: str | None = None,
        **unknown: Any,
    ) -> None:
        with blame(cls.__name__):
            if unknown:
                raise UsageError(f"unknown keyword '{min(unknown)}': use name, traits or assembly_format")
            if isinstance(traits, str) or not isinstance(traits, Iterable):
                raise UsageError("traits must be a list, such as [lathe.Pure]")
            cls._fields = read_fields(cls, cls._fields, are_parameters=False)
            cls._traits += tuple(traits)
            if assembly_format is not None:
                cls._assembly_format = assembly_format
            if name is not None:
                _define(cls, cls._dialect.qualify(name))
            elif cls._builder and (traits or assembly_format or vars(cls).get("__annotations__")):
                raise UsageError(f"to differ from '{cls.OPERATION_NAME}', the class needs a name= of its own")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if self._builder is None:
            raise UsageError(f"{type(self).__name__} defines no op: give the class a name=")
        try:
            self._builder.build(self, args, kwargs)
        except UsageError as error:
            raise UsageError(f"{type(self).__name__}(): {error}").with_traceback(
                error.__traceback__
            ) from None


def _define(cls: Any, name: str) -> None:
    fields = cls._fields
    _check_fields(fields)
    traits = combine_traits(cls._traits, fields)
    hooks = op_hooks(cls, fields, traits)
    syntax = op_syntax(cls._assembly_format, fields, traits, infers_results="infer_return_types" in hooks)
    definition = MemberDefinition(cls, cls._dialect, "op", name, fields, syntax, hooks, traits)
    builder = Builder(definition)
    cls._dialect.add(definition)

    regions = of_kind(fields, Kind.REGION)
    cls.OPERATION_NAME = name
    cls._ODS_REGIONS = (sum(region.is_single for region in regions), not count_flexible(fields, Kind.REGION))
    cls._ODS_OPERAND_SEGMENTS = segment_spec(fields, Kind.OPERAND)
    cls._ODS_RESULT_SEGMENTS = segment_spec(fields, Kind.RESULT)
    cls._builder = builder
    cls.__signature__ = builder.signature if cls.__init__ is Operation.__init__ else None
    for field in fields:
        setattr(cls, field.name, make_accessor(field, fields))


def _check_fields(fields: Sequence[Field]) -> None:
    for kind in (Kind.REGION, Kind.SUCCESSOR):
        if count_flexible(fields, kind) > 1:
            raise UsageError(f"only one {kind} field can be optional or variadic")
    for field in fields:
        is_alone = of_kind(fields, field.kind) == [field]
        means_the_same = is_alone and field.name == f"{field.kind}s" and field.arity is Arity.VARIADIC
        # Upstream's own classes hide these two as well.
        if means_the_same or field.name in ("name", "result"):
            continue
        if hasattr(Operation, field.name) or field.name in (
            *HOOK_NAMES,
            "operandSegmentSizes",
            "resultSegmentSizes",
        ):
            raise UsageError(f"field '{field.name}': every op uses that name already, so choose another")
