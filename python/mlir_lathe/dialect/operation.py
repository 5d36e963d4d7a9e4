"""The base of op classes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .accessors import make_accessor
from .annotations import read_fields
from .builder import make_builder, segment_spec
from .combining import combine_traits, shape_fields
from .custom import syntax_hooks
from .definitions import DialectDefinition, MemberDefinition
from .fields import Arity, Field, Kind, blame, count_flexible, of_kind
from .hooks import OP_HOOKS, op_hooks
from .mixins import check_abstract_methods, inherit_traits
from .syntax import op_syntax
from .traits import Trait

_MOST_PROPERTIES = 254


class Operation(ir.OpView):
    """The builder and the typed view of an op. A class without a name is a base for others."""

    OPERATION_NAME: ClassVar[str]
    _dialect: ClassVar[DialectDefinition]
    _fields: ClassVar[tuple[Field, ...]] = ()
    _traits: ClassVar[tuple[Any, ...]] = ()
    _assembly_format: ClassVar[str | None] = None
    _op_definition: ClassVar[MemberDefinition]
    _build: ClassVar[Callable[..., None] | None] = None

    if TYPE_CHECKING:
        # A field may take the name of one of these properties.
        name: Any
        operands: Any
        regions: Any
        result: Any
        results: Any
        successors: Any

    def __init_subclass__(
        cls,
        *,
        name: str | None = None,
        traits: Iterable[Trait | type[Trait]] = (),
        assembly_format: str | None = None,
        **unknown: Any,
    ) -> None:
        super().__init_subclass__()
        with blame(cls.__name__):
            if unknown:
                raise UsageError(f"unknown keyword '{min(unknown)}': use name, traits or assembly_format")
            cls._traits = inherit_traits(cls, traits)
            cls._fields = read_fields(cls, are_parameters=False)
            if assembly_format is not None:
                cls._assembly_format = assembly_format
            if name is not None:
                define_op(cls, cls._dialect.qualify(name))
            elif cls._build and (traits or assembly_format or vars(cls).get("__annotations__")):
                raise UsageError(f"to differ from '{cls.OPERATION_NAME}', the class needs a name= of its own")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        build: Any = self._build
        if build is None:
            raise UsageError(f"{type(self).__name__} defines no op: give the class a name=")
        try:
            build(*args, **kwargs)
        except UsageError as error:
            raise UsageError(f"{type(self).__name__}(): {error}").with_traceback(
                error.__traceback__
            ) from None


_lathe.allow_mixins(Operation)


def define_op(cls: Any, name: str) -> None:
    """Makes `cls` the op `name`, from its `_fields`, `_traits`, `_assembly_format` and methods."""
    fields = cls._fields = shape_fields(cls._traits, cls._fields)
    _check_fields(fields)
    check_abstract_methods(cls, (field.name for field in fields))
    traits = combine_traits(cls._traits, fields)
    if len(traits.inherent) > _MOST_PROPERTIES:
        raise UsageError(f"MLIR has room for {_MOST_PROPERTIES} properties in an op, and no more")
    hooks = op_hooks(cls, fields, traits)
    syntax = op_syntax(
        cls, cls._assembly_format, fields, traits, infers_results="infer_return_types" in hooks
    )
    hooks |= syntax_hooks(cls, syntax)
    definition = MemberDefinition(cls, cls._dialect, "op", name, fields, syntax, hooks, traits)
    build, signature = make_builder(definition)
    cls._dialect.add(definition)

    regions = of_kind(fields, Kind.REGION)
    cls.OPERATION_NAME = name
    cls._ODS_REGIONS = (sum(region.is_single for region in regions), not count_flexible(fields, Kind.REGION))
    cls._ODS_OPERAND_SEGMENTS = segment_spec(fields, Kind.OPERAND)
    cls._ODS_RESULT_SEGMENTS = segment_spec(fields, Kind.RESULT)
    cls._op_definition = definition
    cls._build = build
    cls.__signature__ = signature if cls.__init__ is Operation.__init__ else None
    for field in fields:
        setattr(cls, field.name, make_accessor(field, fields))


def _check_fields(fields: Sequence[Field]) -> None:
    for kind in (Kind.REGION, Kind.SUCCESSOR):
        if count_flexible(fields, kind) > 1:
            raise UsageError(f"only one {kind} field can be optional or variadic")
    for field in fields:
        if is_reserved(field, fields):
            raise UsageError(f"field '{field.name}': every op uses that name already, so choose another")


def is_reserved(field: Field, fields: Sequence[Field]) -> bool:
    is_alone = of_kind(fields, field.kind) == [field]
    means_the_same = is_alone and field.name == f"{field.kind}s" and field.arity is Arity.VARIADIC
    # Upstream's own classes hide these two as well.
    if means_the_same or field.name in ("name", "result"):
        return False
    return hasattr(Operation, field.name) or field.name in (
        *OP_HOOKS,
        "operandSegmentSizes",
        "resultSegmentSizes",
    )
