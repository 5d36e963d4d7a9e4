"""The operands, results, attributes, regions and successors of an op, and the parameters of a type."""

from __future__ import annotations

import difflib
import enum
import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from mlir import ir

from ..support.errors import UsageError
from .constraints import Constraint

_T = TypeVar("_T")

# To a type checker the markers are what the accessors return.
if TYPE_CHECKING:

    class _Value(ir.Value[Any]):
        @property
        def type(self) -> Any: ...

    class _OpResult(ir.OpResult[Any]):
        @property
        def type(self) -> Any: ...

else:
    _Value = _OpResult = object


class Operand(Generic[_T], _Value):
    """Marks a field as an operand: `lhs: Operand[ir.IntegerType]`."""


class Result(Generic[_T], _OpResult):
    """Marks a field as a result: `sum: Result[ir.IntegerType]`."""


# The values of these enumerations are those of cpp/engine/dialect/Definition.h.
class Kind(enum.Enum):
    OPERAND = 0
    RESULT = 1
    ATTRIBUTE = 2
    REGION = 3
    SUCCESSOR = 4

    def __str__(self) -> str:
        return self.name.lower()


class Arity(enum.Enum):
    SINGLE = 0
    OPTIONAL = 1
    VARIADIC = 2


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    kind: Kind
    arity: Arity
    constraint: Constraint
    index: int = 0
    """The position among the fields of its kind."""
    type_variable: object = None
    """Fields that share one have the same type."""
    default: Any = None
    """A Python value, or a function that returns the attribute."""
    fallback: Any = None
    """What the accessor gives for an optional attribute that is absent."""
    ir_name: str | None = None
    """Its name in the IR, if that cannot be the name of its accessor."""
    shares_size: bool = False
    """Whether all the fields of its kind that are not single have the same size."""
    stores_size: bool = False
    """Whether the op has the sizes of the fields of its kind, even if it could do without."""
    group_sizes: str | None = None
    """For a list of lists of operands, the attribute with their sizes."""

    @property
    def key(self) -> str:
        return self.ir_name or self.name

    @property
    def is_single(self) -> bool:
        return self.arity is Arity.SINGLE

    @functools.cached_property
    def is_flag(self) -> bool:
        return self.constraint.only_class is ir.UnitAttr

    @property
    def may_be_omitted(self) -> bool:
        return self.arity is Arity.OPTIONAL or self.default is not None

    def to_attribute(self, value: Any, context: ir.Context, type: ir.Type | None = None) -> Any:
        """Returns the attribute for `value`, or None if the field is to be absent."""
        if value is None or (self.is_flag and not value):
            if self.default is not None:
                return self.default_attribute(context)
            if self.is_single:
                raise UsageError(f"'{self.name}' is required, but got None")
            return None
        try:
            return self.constraint.wrap(value, context, type)
        except (TypeError, ValueError):
            raise UsageError(f"'{self.name}' must be {self.constraint}, but got {value!r}") from None

    def default_attribute(self, context: ir.Context) -> Any:
        if self.default is None:
            return None
        with context, ir.Location.unknown():
            value = self.default() if callable(self.default) else self.default
            return value if self.is_flag else self.to_attribute(value, context)

    def from_attribute(self, attribute: ir.Attribute | None) -> Any:
        if self.is_flag:
            return attribute is not None and not isinstance(attribute, ir.BoolAttr)
        if attribute is None:
            return list(self.fallback) if isinstance(self.fallback, tuple) else self.fallback
        return self.constraint.unwrap(attribute)


def of_kind(fields: Iterable[Field], *kinds: Kind) -> list[Field]:
    return [field for field in fields if field.kind in kinds]


def count_flexible(fields: Iterable[Field], kind: Kind) -> int:
    return sum(not field.is_single for field in of_kind(fields, kind))


def has_segments(fields: Sequence[Field], kind: Kind) -> bool:
    """Whether an op stores the size of each field of `kind`."""
    peers = of_kind(fields, kind)
    if any(field.stores_size for field in peers):
        return True
    return count_flexible(peers, kind) > 1 and not any(field.shares_size for field in peers)


def find_field(fields: Sequence[Field], name: object, *kinds: Kind) -> Field:
    """Returns the field `name`, which must be of one of `kinds`."""
    candidates = {field.name: field for field in of_kind(fields, *kinds)}
    if isinstance(name, str) and name in candidates:
        return candidates[name]
    wanted = "field" if len(kinds) == len(Kind) else " or ".join(map(str, kinds))
    raise UsageError(f"there is no {wanted} named {name!r}{suggest(str(name), candidates)}")


def suggest(word: str, known: Iterable[str]) -> str:
    """Returns the end of a message about an unknown `word`."""
    known = list(known)
    if close := difflib.get_close_matches(word, known, n=1):
        return f". Did you mean '{close[0]}'?"
    return f". The choices are: {', '.join(known)}" if known else ""


@contextmanager
def blame(subject: str) -> Iterator[None]:
    """Puts `subject` before the message of a `UsageError`."""
    try:
        yield
    except UsageError as error:
        error.args = (f"{subject}: {error}",)
        raise
