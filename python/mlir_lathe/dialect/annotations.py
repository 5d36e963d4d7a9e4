"""Reads the annotations of a class as fields."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import keyword
import re
import sys
import types
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, ForwardRef, Literal, TypeVar, Union, get_args, get_origin

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .constraints import (
    AnyOf,
    ArrayOf,
    Constraint,
    DerivedFrom,
    Enumeration,
    ExactType,
    Keywords,
    OfClass,
    PlainValue,
    WithInnerType,
)
from .fields import Arity, Field, Kind, Operand, Result, blame, of_kind
from .mixins import is_interface, is_view
from .values import PLAIN_CLASSES, parse_type, scratch_context

_ANY_TYPE = OfClass(ir.Type)
_PLAIN_VALUES = {
    bool: (_ANY_TYPE, "a boolean"),
    int: (ExactType("i64"), "a 64-bit integer"),
    float: (ExactType("f64"), "a 64-bit float"),
    str: (_ANY_TYPE, "a string"),
}


def read_fields(cls: type, *, are_parameters: bool) -> tuple[Field, ...]:
    """Returns the fields of `cls`, which is being defined or is a mixin. Those of its bases come first."""
    fields: dict[str, Field] = {}
    for base in cls.__bases__:
        inherited = (
            getattr(base, "_fields", ())
            if is_view(base)
            else read_fields(base, are_parameters=are_parameters)
        )
        for field in inherited:
            fields.setdefault(field.name, field)
    annotations = {name: value for name, value in inspect.get_annotations(cls).items() if name[0] != "_"}
    scope = {name: value for name, value in vars(cls).items() if name not in annotations}
    for name, value in scope.items():
        if name[0].islower() and name not in fields and _is_field_marker(value):
            raise UsageError(
                f"'{name} = ...' declares no field: write a colon, as in '{name}: {_show(value)}'. "
                "If it is no field, annotate it with ClassVar"
            )
    if any(isinstance(annotation, str) for annotation in annotations.values()):
        # A mixin may come from another module.
        home = {} if is_view(cls) else getattr(sys.modules.get(cls.__module__), "__dict__", {})
        scope = _defining_scope() | home | scope
    for name, annotation in annotations.items():
        with blame(f"field '{name}'"):
            if not name.isidentifier() or keyword.iskeyword(name):
                raise UsageError("the name is not an identifier")
            annotation = _evaluate(annotation, scope)
            if annotation is not ClassVar and get_origin(annotation) is not ClassVar:
                fields[name] = _read_field(name, annotation, are_parameters)

    numbered: list[Field] = []
    for field in fields.values():
        default = vars(cls).get(field.name, field.default)
        field = dataclasses.replace(field, index=len(of_kind(numbered, field.kind)), default=default)
        with blame(f"field '{field.name}'"):
            numbered.append(_check_default(field))
    return tuple(numbered)


def _is_field_marker(value: Any) -> bool:
    """Whether `value` is something that the annotation of a field would be."""
    if inner := get_args(value):
        return get_origin(value) in (Operand, Result, Literal) or any(map(_is_field_marker, inner))
    markers = (Operand, Result, ir.Region, ir.Block, ir.Attribute, ir.Type)
    return isinstance(value, type) and (issubclass(value, markers) or value in _PLAIN_VALUES)


def _defining_scope() -> dict[str, Any]:
    """Returns the names that the class statement being run can see."""
    frame: Any = sys._getframe()
    while frame.f_globals.get("__package__") == __package__ or frame.f_code.co_name == "__init_subclass__":
        frame = frame.f_back
    scope, globals_, code = dict(frame.f_locals), frame.f_globals, frame.f_code
    # A name that only a postponed annotation uses is in no closure, so look in the enclosing functions.
    while frame := frame.f_back:
        if any(constant is code for constant in frame.f_code.co_consts):
            scope, code = {**frame.f_locals, **scope}, frame.f_code
    return {**globals_, **scope}


def _evaluate(annotation: Any, scope: dict[str, Any]) -> Any:
    if not isinstance(annotation, str):
        return annotation
    try:
        return _evaluate(eval(annotation, scope), scope)
    except Exception as error:
        advice = ". It must be defined before this class" if isinstance(error, NameError) else ""
        raise UsageError(f"cannot evaluate '{annotation}': {error}{advice}") from None


def _choices(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, types.UnionType) else (annotation,)


def _any_of(choices: Sequence[Constraint]) -> Constraint:
    return choices[0] if len(choices) == 1 else AnyOf(tuple(choices))


def _element(annotation: Any) -> Any:
    """Returns X for `Sequence[X]`, and otherwise None."""
    arguments = get_args(annotation)
    return arguments[0] if get_origin(annotation) in (Sequence, list) and arguments else None


def _is_subclass(annotation: Any, base: type) -> bool:
    return get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, base)


def _read_field(name: str, annotation: Any, is_parameter: bool) -> Field:
    choices = [choice for choice in _choices(annotation) if choice is not type(None)]
    arity = Arity.SINGLE if len(choices) == len(_choices(annotation)) else Arity.OPTIONAL
    item = _element(choices[0]) or choices[0]
    kinds = {Operand: Kind.OPERAND, Result: Kind.RESULT, ir.Region: Kind.REGION, ir.Block: Kind.SUCCESSOR}
    kind = next((kind for marker, kind in kinds.items() if (get_origin(item) or item) is marker), None)

    if kind is None:
        constraint = _any_of([_attribute_constraint(choice, is_parameter) for choice in choices])
        variables = {get_args(c)[1] if get_origin(c) is Annotated else None for c in choices}
        variable = variables.pop() if len(variables) == 1 else None
        arity = Arity.OPTIONAL if constraint.only_class is ir.UnitAttr else arity
        return Field(name, Kind.ATTRIBUTE, arity, constraint, type_variable=_if_variable(variable))

    if is_parameter:
        raise UsageError(f"only an op can have a field that is a{'n' * (kind is Kind.OPERAND)} {kind}")
    if len(choices) > 1:
        raise UsageError("put the alternatives inside the brackets: Operand[A | B]")
    if item is not choices[0]:
        if arity is Arity.OPTIONAL:
            raise UsageError("a Sequence may be empty already: remove '| None'")
        arity = Arity.VARIADIC
    (argument,) = get_args(item) or (ir.Type,)
    constraint = _type_constraint(argument, may_be_variable=True)
    return Field(name, kind, arity, constraint, type_variable=_if_variable(argument))


def _if_variable(annotation: Any) -> object:
    return annotation if isinstance(annotation, TypeVar) else None


def _type_constraint(annotation: Any, *, may_be_variable: bool = False) -> Constraint:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeVar):
        if not may_be_variable:
            raise UsageError(f"{annotation} must stand for the whole type of an op's field")
        bounds = annotation.__constraints__ or [annotation.__bound__ or ir.Type]
        return _any_of([_type_constraint(bound) for bound in bounds])
    if len(_choices(annotation)) > 1:
        return _any_of([_type_constraint(choice) for choice in arguments])
    if origin is Literal:
        for text in arguments:
            parse_type(str(text), scratch_context())
        return _any_of([ExactType(text) for text in arguments])
    if origin is Annotated and len(arguments) == 2:
        return WithInnerType(_type_constraint(arguments[0]), _type_constraint(arguments[1]))
    if annotation is Any:
        return _ANY_TYPE
    if is_interface(annotation):
        return DerivedFrom(annotation)
    if _is_subclass(annotation, ir.Type):
        return _of_class(annotation)
    if isinstance(annotation, (ir.Type, str, ForwardRef)):
        text = getattr(annotation, "__forward_arg__", annotation)
        raise UsageError(f'to require one type, in whichever context, write Literal["{text}"]')
    if annotation is type(None):
        raise UsageError("to make it optional, put '| None' outside the brackets")
    raise UsageError(f"expected a type class such as ir.IntegerType, got {_show(annotation)}")


def _attribute_constraint(annotation: Any, is_parameter: bool, *, is_nested: bool = False) -> Constraint:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if len(_choices(annotation)) > 1:
        return _any_of([_attribute_constraint(choice, is_parameter, is_nested=True) for choice in arguments])
    if element := _element(annotation):
        return ArrayOf(_attribute_constraint(element, is_parameter, is_nested=True))
    if origin is Literal and all(isinstance(word, str) for word in arguments):
        return Keywords(arguments)
    if _is_subclass(arguments[0] if origin is Annotated else annotation, enum.Enum):
        return _enumeration(*(arguments if origin is Annotated else [annotation]))
    if is_interface(annotation):
        derived = DerivedFrom(annotation)
        as_type = PlainValue(OfClass(ir.TypeAttr), derived, f"a type that is {derived}")
        return AnyOf((derived, as_type)) if is_parameter else derived
    if _is_subclass(arguments[0] if origin is Annotated else annotation, ir.Type):
        if not is_parameter:
            raise UsageError(
                f"a type alone does not say what the field is. Write Operand[{_show(annotation)}], "
                f"Result[{_show(annotation)}] or Annotated[ir.TypeAttr, {_show(annotation)}]"
            )
        inner = _type_constraint(annotation)
        return PlainValue(OfClass(ir.TypeAttr), inner, str(inner))
    if origin is Annotated and len(arguments) == 2:
        outer = _attribute_constraint(arguments[0], is_parameter, is_nested=True)
        if isinstance(outer, PlainValue):
            raise UsageError("to choose the type, use the attribute's class: Annotated[ir.IntegerAttr, ...]")
        inner = _type_constraint(arguments[1], may_be_variable=not (is_parameter or is_nested))
        return WithInnerType(outer, inner)
    if isinstance(annotation, type) and annotation in _PLAIN_VALUES:
        return PlainValue(OfClass(PLAIN_CLASSES[annotation]), *_PLAIN_VALUES[annotation])
    if _is_subclass(annotation, ir.Attribute):
        return _of_class(annotation)
    expected = "a type class" if is_parameter else "Operand[...], Result[...], ir.Region, ir.Block"
    raise UsageError(
        f"expected {expected}, an attribute class, int, float, str or bool, got {_show(annotation)}"
    )


def _of_class(cls: type) -> Constraint:
    is_base = hasattr(cls, "_dialect") and not hasattr(cls, "_definition")
    return DerivedFrom(cls) if is_base else OfClass(cls)


def _enumeration(cls: Any, storage: Any = None, *_: Any) -> Constraint:
    if not issubclass(cls, (enum.IntEnum, enum.IntFlag)):
        raise UsageError(f"{cls.__name__} must be an enum.IntEnum or an enum.IntFlag")
    if storage is None:
        return Enumeration(cls, 64 if any(member >> 32 for member in cls.__members__.values()) else 32)
    text = _type_constraint(storage).exact_type or ""
    if not re.fullmatch("i(8|16|32|64)", text):
        raise UsageError('an enum is stored as Literal["i8"], "i16", "i32" or "i64"')
    return Enumeration(cls, int(text[1:]))


def _show(annotation: Any) -> str:
    if isinstance(annotation, type) and get_origin(annotation) is None:
        name = annotation.__name__
        return f"ir.{name}" if getattr(ir, name, None) is annotation else name
    return re.sub(r"mlir(?:_lathe\.dialect\.fields|\._mlir_libs\._mlir)\.|typing\.", "", repr(annotation))


def _check_default(field: Field) -> Field:
    if field.default is None or (field.is_flag and field.default is False):
        return dataclasses.replace(field, default=None)
    if field.kind is not Kind.ATTRIBUTE:
        raise UsageError("only an attribute can have a default")
    if not field.is_single:
        raise UsageError("an optional attribute is absent by default, and cannot have another")
    if isinstance(field.default, (ir.Attribute, ir.Type)):
        raise UsageError(
            "this default belongs to one context. Give a Python value, or a lambda that makes it"
        )
    # Loading checks the others, which need a context with their dialects.
    if not callable(field.default) and not any(hasattr(c, "_definition") for c in field.constraint.classes()):
        checked_default(field, scratch_context())
    return field


def checked_default(field: Field, context: ir.Context) -> ir.Attribute | None:
    attribute: ir.Attribute | None = field.default_attribute(context)
    if attribute is not None and not _lathe.satisfies(attribute, field.constraint.lower(context)):
        raise UsageError(f"the default must be {field.constraint}, but is {attribute}")
    return attribute
