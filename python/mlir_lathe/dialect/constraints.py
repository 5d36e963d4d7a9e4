"""What a field accepts."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .values import CONVERTERS, PLAIN_CLASSES, SINGLETON_TYPES, Converter, parse_type, to_integer, type_getter

Lowered = tuple[Any, ...]

_OF_A_CONTEXT = (ir.Attribute, ir.Type)


class Constraint:
    """A condition on a type or on an attribute. It belongs to no context, and `str` describes it."""

    def lower(self, context: ir.Context) -> Lowered:
        """Returns the form that the extension reads."""
        raise NotImplementedError

    def parts(self) -> tuple[Constraint, ...]:
        return ()

    def classes(self) -> Iterator[type]:
        """Yields every class that this mentions."""
        for part in self.parts():
            yield from part.classes()

    @property
    def only_class(self) -> type | None:
        """The class of everything that this accepts, if there is one."""
        return None

    @property
    def exact_type(self) -> str | None:
        """The only type that this accepts, or that the attributes it accepts can have."""
        return None

    def wrap(self, value: Any, context: ir.Context, type: ir.Type | None = None) -> ir.Attribute:
        """Returns `value` as an attribute. A number gets `type` unless the constraint fixes another."""
        if isinstance(value, _OF_A_CONTEXT):
            if value.context is not context:
                raise UsageError(f"{value} belongs to another context")
            if isinstance(value, ir.Attribute):
                return value
        return self._convert(value, context, self._get_type(context) if self._get_type else type)

    @functools.cached_property
    def _get_type(self) -> Callable[[ir.Context], ir.Type] | None:
        return type_getter(self.exact_type) if self.exact_type else None

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        cls = self.only_class
        if cls is None or cls is ir.Attribute:
            cls = next((attr for plain, attr in PLAIN_CLASSES.items() if isinstance(value, plain)), None)
        if cls not in _CONVERTERS:
            raise TypeError
        return _CONVERTERS[cls](value, context, type)

    def unwrap(self, attribute: Any) -> Any:
        """Returns what the accessor gives for `attribute`."""
        return attribute


@dataclass(frozen=True)
class OfClass(Constraint):
    cls: Any

    def __post_init__(self) -> None:
        if not self.can_stand_for(self.cls):
            raise UsageError(
                f"{self.cls.__name__} does not stand for one kind of type or attribute. "
                'Use a class that has a name or a static_typeid, or spell a type out: Literal["i32"]'
            )

    @property
    def definition(self) -> Any:
        return getattr(self.cls, "_definition", None)

    @staticmethod
    def can_stand_for(cls: Any) -> bool:
        return hasattr(cls, "_definition") or _is_native(cls) or hasattr(cls, "static_typeid")

    def __str__(self) -> str:
        return str({ir.Type: "any type", ir.Attribute: "any attribute"}.get(self.cls, self.cls.__name__))

    def lower(self, context: ir.Context) -> Lowered:
        if self.definition:
            return ("defined", self.definition.serial_number)
        return ("class", self.cls.__name__) if _is_native(self.cls) else ("type_id", [self.cls.static_typeid])

    def classes(self) -> Iterator[type]:
        yield self.cls

    @property
    def only_class(self) -> Any:
        return self.cls

    @property
    def exact_type(self) -> str | None:
        if self.definition:
            is_singleton = (
                self.definition.is_type and not self.definition.fields and not self.definition.format
            )
            return f"!{self.definition.name}" if is_singleton else None
        return SINGLETON_TYPES.get(self.cls)


@dataclass(frozen=True)
class DerivedFrom(Constraint):
    """A type or an attribute whose class has this base."""

    base: type

    def __str__(self) -> str:
        return self.base.__name__

    def lower(self, context: ir.Context) -> Lowered:
        return ("defined", id(self.base))

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        raise TypeError


@dataclass(frozen=True)
class ExactType(Constraint):
    text: str

    def __str__(self) -> str:
        return self.text

    def lower(self, context: ir.Context) -> Lowered:
        return ("among", [parse_type(self.text, context)])

    @property
    def exact_type(self) -> str:
        return self.text


@dataclass(frozen=True)
class AnyOf(Constraint):
    choices: tuple[Constraint, ...]

    def __str__(self) -> str:
        return " or ".join(map(str, self.choices))

    def lower(self, context: ir.Context) -> Lowered:
        # ODS has dozens of choices for a tensor's elements, which are quicker to look up in a list.
        listed: dict[str, list[Any]] = {"type_id": [], "among": []}
        others = []
        for lowered in (choice.lower(context) for choice in self.choices):
            if lowered[0] in listed:
                listed[lowered[0]] += lowered[1]
            else:
                others.append(lowered)
        return ("any_of", *((kind, items) for kind, items in listed.items() if items), *others)

    def parts(self) -> tuple[Constraint, ...]:
        return self.choices

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        for choice in self.choices:
            try:
                return choice.wrap(value, context, type)
            except (TypeError, ValueError):
                continue
        raise TypeError

    def unwrap(self, attribute: Any) -> Any:
        context = attribute.context
        fitting = (choice for choice in self.choices if _lathe.satisfies(attribute, choice.lower(context)))
        return next(fitting, Constraint()).unwrap(attribute)


@dataclass(frozen=True)
class AllOf(Constraint):
    conditions: tuple[Constraint, ...]

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions)) or "anything"

    def lower(self, context: ir.Context) -> Lowered:
        return ("all_of", *(condition.lower(context) for condition in self.conditions))

    def parts(self) -> tuple[Constraint, ...]:
        return self.conditions

    @property
    def exact_type(self) -> str | None:
        return next(filter(None, (condition.exact_type for condition in self.conditions)), None)


@dataclass(frozen=True)
class Not(Constraint):
    condition: Constraint

    def __str__(self) -> str:
        return f"not {self.condition}"

    def lower(self, context: ir.Context) -> Lowered:
        return ("not", self.condition.lower(context))


@dataclass(frozen=True)
class InRange(Constraint):
    """Bounds a number that `measureOf` in cpp/engine/dialect/Constraint.cpp reads."""

    measure: str
    low: int = -(1 << 63)
    high: int = (1 << 63) - 1

    def __str__(self) -> str:
        return f"with {self.measure} from {self.low} to {self.high}"

    def lower(self, context: ir.Context) -> Lowered:
        return ("in_range", self.measure, self.low, self.high)


@dataclass(frozen=True)
class NativeClass(Constraint):
    """One of MLIR's classes that `mlir.ir` lacks."""

    name: str

    def __str__(self) -> str:
        return self.name

    def lower(self, context: ir.Context) -> Lowered:
        return ("class", self.name)


@dataclass(frozen=True)
class Refined(Constraint):
    """Converts values as `base` does and counts as its kind, but also requires `condition`."""

    base: Constraint
    description: str
    condition: Constraint | None = None

    def __str__(self) -> str:
        return self.description

    def lower(self, context: ir.Context) -> Lowered:
        return (AllOf((self.base, self.condition)) if self.condition else self.base).lower(context)

    def parts(self) -> tuple[Constraint, ...]:
        return (self.base,)

    def classes(self) -> Iterator[type]:
        return iter(self._classes)

    @functools.cached_property
    def _classes(self) -> tuple[type, ...]:
        return tuple(self.base.classes())

    @property
    def only_class(self) -> type | None:
        return self.base.only_class

    @property
    def exact_type(self) -> str | None:
        return self.base.exact_type

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        return self.base.wrap(value, context, type)

    def unwrap(self, attribute: Any) -> Any:
        return self.base.unwrap(attribute)


@dataclass(frozen=True)
class DenseList(OfClass):
    """A dense array that the accessor gives as a list."""

    def unwrap(self, attribute: Any) -> Any:
        return list(attribute) if (numbers := _lathe.integers(attribute)) is None else numbers


@dataclass(frozen=True)
class EnumAttribute(OfClass):
    """An attribute whose only parameter is an enum. The accessor gives the member."""

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        try:
            attribute: ir.Attribute = self.cls.get(value, context=context)
        except UsageError:
            raise ValueError from None
        return attribute

    def unwrap(self, attribute: Any) -> Any:
        return attribute.value


@dataclass(frozen=True)
class WithInnerType(Constraint):
    """Also constrains a container's element type, an attribute's type, or the type in a `TypeAttr`."""

    outer: Constraint
    inner: Constraint

    def __str__(self) -> str:
        return f"{self.outer} of {self.inner}"

    def lower(self, context: ir.Context) -> Lowered:
        return ("all_of", self.outer.lower(context), ("inner_type", self.inner.lower(context)))

    def parts(self) -> tuple[Constraint, ...]:
        return (self.outer, self.inner)

    @property
    def only_class(self) -> type | None:
        return self.outer.only_class

    @property
    def exact_type(self) -> str | None:
        cls = self.only_class
        has_type = cls and issubclass(cls, (ir.IntegerAttr, ir.FloatAttr, ir.DenseElementsAttr))
        return self.inner.exact_type if has_type else None

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        if convert := self._converter:
            return convert(value, context, type)
        return self.outer.wrap(value, context, type)

    @functools.cached_property
    def _converter(self) -> Callable[[Any, ir.Context, Any], ir.Attribute] | None:
        return _CONVERTERS.get(self.outer.cls) if isinstance(self.outer, OfClass) else None


@dataclass(frozen=True)
class PlainValue(WithInnerType):
    """An attribute that the accessor gives as its `value`: a number, a string or a type."""

    description: str

    def __str__(self) -> str:
        return self.description

    def lower(self, context: ir.Context) -> Lowered:
        return super().lower(context) if self.inner != OfClass(ir.Type) else self.outer.lower(context)

    def unwrap(self, attribute: Any) -> Any:
        return attribute.value


@dataclass(frozen=True)
class Keywords(Constraint):
    words: tuple[str, ...]

    def __str__(self) -> str:
        return " or ".join(f'"{word}"' for word in self.words)

    def lower(self, context: ir.Context) -> Lowered:
        return ("among", list(self.choices(context).values()))

    def choices(self, context: ir.Context) -> dict[str, ir.Attribute]:
        return {word: ir.StringAttr.get(word, context) for word in self.words}

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        if value not in self.words:
            raise ValueError
        return ir.StringAttr.get(value, context)

    def unwrap(self, attribute: Any) -> Any:
        return attribute.value


@dataclass(frozen=True)
class Enumeration(Constraint):
    """A member of an `IntEnum` or members of an `IntFlag`, stored as a signless integer."""

    cls: Any
    width: int

    def __post_init__(self) -> None:
        if not self.cases or not all(0 <= value < 1 << self.width for value in self.cases.values()):
            raise UsageError(
                f"{self.cls.__name__} needs members, with values that {self.width} bits can hold"
            )

    @property
    def is_flags(self) -> bool:
        return issubclass(self.cls, enum.IntFlag)

    @functools.cached_property
    def cases(self) -> dict[str, int]:
        """A member is written as its name, unless the class defines `__str__` as upstream's enums do."""
        has_str = getattr(self.cls.__str__, "__module__", "enum") != "enum"
        return {
            str(member) if has_str and not (self.is_flags and member.bit_count() > 1) else name: int(member)
            for name, member in self.cls.__members__.items()
        }

    def __str__(self) -> str:
        return f"{'any' if self.is_flags else 'one'} of {', '.join(self.cases)} (an i{self.width})"

    def lower(self, context: ir.Context) -> Lowered:
        if not self.is_flags:
            return ("among", list(self.choices(context).values()))
        signed = [bits - (bits >> 63 << 64) for bits in self.cases.values()]
        return ("flags", parse_type(self.exact_type, context), signed)

    def choices(self, context: ir.Context) -> dict[str, ir.Attribute]:
        type = parse_type(self.exact_type, context)
        return {word: to_integer(value, context, type) for word, value in self.cases.items()}

    @property
    def only_class(self) -> type:
        return ir.IntegerAttr

    @property
    def exact_type(self) -> str:
        return f"i{self.width}"

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        if isinstance(value, enum.Enum) and not isinstance(value, self.cls):
            raise TypeError
        number = operator.index(self.cases.get(value, value))
        if number not in self.cases.values():
            parts = (bits for bits in self.cases.values() if bits & number == bits)
            if not self.is_flags or functools.reduce(operator.or_, parts, 0) != number:
                raise ValueError
        return to_integer(number, context, type)

    def unwrap(self, attribute: Any) -> Any:
        return self.cls(int(attribute.value) % (1 << self.width))


@dataclass(frozen=True)
class ArrayOf(Constraint):
    element: Constraint

    def __str__(self) -> str:
        return f"an array of {self.element}"

    def lower(self, context: ir.Context) -> Lowered:
        return ("array_of", self.element.lower(context))

    def parts(self) -> tuple[Constraint, ...]:
        return (self.element,)

    @property
    def only_class(self) -> type:
        return ir.ArrayAttr

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        if isinstance(value, (str, bytes, dict)):
            raise TypeError
        return ir.ArrayAttr.get([self.element.wrap(item, context) for item in value], context)

    def unwrap(self, attribute: Any) -> Any:
        if self._holds_numbers and (numbers := _lathe.integers(attribute)) is not None:
            return numbers
        return [self.element.unwrap(item) for item in attribute]

    @functools.cached_property
    def _holds_numbers(self) -> bool:
        element = self.element.base if isinstance(self.element, Refined) else self.element
        return isinstance(element, PlainValue) and element.only_class is ir.IntegerAttr


def _is_native(cls: type) -> bool:
    return getattr(ir, cls.__name__, None) is cls and _lathe.is_native_class(cls.__name__)


# The elements of a container are converted as those of a field without a constraint are.
_CONVERTERS: dict[Any, Converter] = CONVERTERS | {
    ir.ArrayAttr: lambda value, context, _: ArrayOf(Constraint()).wrap(value, context),
    ir.DictAttr: lambda value, context, _: ir.DictAttr.get(
        {name: Constraint().wrap(item, context) for name, item in dict(value).items()}, context
    ),
}
