"""The bases of type and attribute classes."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar, cast

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .annotations import read_fields
from .builder import make_binder
from .combining import combine_parametric_traits
from .custom import syntax_hooks
from .definitions import DialectDefinition, MemberDefinition
from .elements import Syntax
from .fields import Field, blame
from .hooks import PARAMETRIC_HOOKS, find_hooks
from .mixins import check_abstract_methods, inherit_traits
from .syntax import parametric_syntax

_T = TypeVar("_T")


def _define(
    cls: Any, *, name: str | None = None, traits: Any = (), assembly_format: str | None = None, **unknown: Any
) -> None:
    with blame(cls.__name__):
        if unknown:
            raise UsageError(f"unknown keyword '{min(unknown)}': use name, traits or assembly_format")
        cls._traits = inherit_traits(cls, traits)
        cls._fields = read_fields(cls, are_parameters=True)
        if name is not None:
            define_parametric(cls, cls._dialect.qualify(name), assembly_format)
        elif assembly_format is not None:
            raise UsageError("a class with an assembly_format needs a name=")


def is_reserved(name: str, cls: type) -> bool:
    """Whether `name` cannot be that of a parameter of `cls`."""
    base = ir.Type if issubclass(cls, ir.Type) else ir.Attribute
    return name in ("get", *PARAMETRIC_HOOKS) or (hasattr(base, name) and name != "type")


def define_parametric(cls: Any, name: str, assembly_format: str | None, *, is_text: bool = False) -> None:
    """Makes `cls` the type or attribute `name`, from its `_fields`, `_traits` and methods.

    With `is_text` it has no format, and its first field holds whatever follows the name.
    """
    base, noun = (ir.Type, "type") if issubclass(cls, ir.Type) else (ir.Attribute, "attribute")
    fields = written = cls._fields
    for field in fields:
        if is_reserved(field.name, cls):
            raise UsageError(f"field '{field.name}': every {noun} uses that name already, so choose another")
    check_abstract_methods(cls, (field.name for field in fields))
    combined = combine_parametric_traits(cls._traits, is_type=base is ir.Type)
    if is_text:
        combined.names += ["Text"] if base is ir.Type else ["Text", "TypedAttr"]
    if "TypedAttr" in combined.names:
        *written, last = fields or [None]
        if not (
            last and last.name == "type" and last.is_single and last.constraint.only_class is ir.TypeAttr
        ):
            raise UsageError("TypedAttr needs 'type: ir.Type' as the last field")
    hooks = find_hooks(cls, PARAMETRIC_HOOKS)
    if verify := hooks.get("verify_invariants"):
        hooks["verify_invariants"] = lambda instance: (fault := verify(instance)) and f"'{name}' {fault}"
    syntax = Syntax(()) if is_text else parametric_syntax(cls, assembly_format, written)
    hooks |= syntax_hooks(cls, syntax)
    definition = MemberDefinition(cls, cls._dialect, noun, name, fields, syntax, hooks, combined)
    cls._dialect.add(definition)

    cls._definition = definition
    setattr(cls, "type_name" if base is ir.Type else "attr_name", definition.name)
    cls._bind = staticmethod(
        make_binder(
            f"{cls.__name__}.get",
            [field.name for field in fields if not field.may_be_omitted],
            [*(field.name for field in fields if field.may_be_omitted), "context"],
        )
    )
    for field in fields:
        setattr(cls, field.name, _make_accessor(field))


def _make_accessor(field: Field) -> property:
    return property(lambda self: field.from_attribute(_lathe.parameter(self, field.index)))


def _instantiate(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not hasattr(cls, "_definition"):
        raise UsageError(f"{cls.__name__} defines nothing: give the class a name=")
    given = cls._bind(*args, **kwargs)
    of_arguments = (value.context for value in given.values() if isinstance(value, (ir.Type, ir.Attribute)))
    definition = cls._definition
    context = definition.require_loaded(given["context"] or next(of_arguments, None) or ir.Context.current)
    parameters = [field.to_attribute(given[field.name], context) for field in definition.fields]
    return _lathe.get_parametric(context, definition, parameters)


def _checked_cast(view: Any, base: Any, given: list[Any]) -> Any:
    """Returns the one argument that the class of `view` was called with, if it can be cast."""
    name, definition = type(view).__name__, getattr(view, "_definition", None)
    advice = f"To make one from its parameters, call {name}.get(...)"
    if len(given) != 1 or not isinstance(given[0], base):
        raise TypeError(f"{name}(...) only casts an ir.{base.__name__}. {advice}")
    if definition is None or _lathe.parametric_class(given[0]) is not definition.cls:
        raise ValueError(f"Cannot cast {given[0]!r} to {name}. {advice}")
    return given[0]


def _describe(view: Any) -> str:
    return f"{type(view).__name__}({view})"


class Type(ir.Type):
    """A type with parameters. Make one with `get`."""

    type_name: ClassVar[str]
    _dialect: ClassVar[DialectDefinition]
    _fields: ClassVar[tuple[Field, ...]] = ()

    __repr__ = _describe

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__()
        _define(cls, **keywords)

    @classmethod
    def get(cls: type[_T], /, *args: Any, **kwargs: Any) -> _T:
        """Returns the instance with these parameters, in `context=` or else the current context."""
        return cast(_T, _instantiate(cls, args, kwargs))

    def __init__(self, *cast_from: ir.Type, **named: ir.Type) -> None:
        super().__init__(_checked_cast(self, ir.Type, [*cast_from, *named.values()]))


class Attribute(ir.Attribute):
    """An attribute with parameters. Make one with `get`."""

    attr_name: ClassVar[str]
    _dialect: ClassVar[DialectDefinition]
    _fields: ClassVar[tuple[Field, ...]] = ()

    __repr__ = _describe

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__()
        _define(cls, **keywords)

    @classmethod
    def get(cls: type[_T], /, *args: Any, **kwargs: Any) -> _T:
        """Returns the instance with these parameters, in `context=` or else the current context."""
        return cast(_T, _instantiate(cls, args, kwargs))

    def __init__(self, *cast_from: ir.Attribute, **named: ir.Attribute) -> None:
        super().__init__(_checked_cast(self, ir.Attribute, [*cast_from, *named.values()]))


_lathe.allow_mixins(Type)
_lathe.allow_mixins(Attribute)
