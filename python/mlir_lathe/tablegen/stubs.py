"""Writes out an imported dialect for editors and type checkers, which cannot run `load_tablegen`."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

from mlir import ir

from ..dialect.constraints import AnyOf, ArrayOf, Constraint, DenseList, PlainValue, Refined
from ..dialect.fields import Arity, Field, Kind
from ..dialect.stubs import constructor_stub
from ..dialect.values import PLAIN_CLASSES
from .api import imported_members, is_imported
from .values import dense_element, enum_class

_ITEMS = {
    Kind.OPERAND: "_ir.Value[_t.Any]",
    Kind.RESULT: "_ir.OpResult[_t.Any]",
    Kind.REGION: "_ir.Region",
    Kind.SUCCESSOR: "_ir.Block",
}
_PLAIN: dict[object, str] = {
    attribute: "_ir.Type" if plain is ir.Type else plain.__name__
    for plain, attribute in PLAIN_CLASSES.items()
}


def dialect_stub(name: str, dialect: Any) -> str | None:
    """Returns a class statement that stands for `dialect` under `name`, or None unless it is imported."""
    if not is_imported(dialect):
        return None
    classes = [*dialect._imported.enums.values(), *imported_members(dialect)]
    published = {cls: key for key, cls in vars(dialect).items() if any(cls is each for each in classes)}
    writer = _Writer({cls: f"{name}.{key}" for cls, key in published.items()})
    body = [*_docstring(dialect), *(writer.member(key, cls) for cls, key in published.items())]
    statement = _class(f"{name}(_lathe.Dialect, name={dialect.DIALECT_NAMESPACE!r})", body)
    return f"import enum as _enum\nimport mlir_lathe as _lathe\n{statement}"


def _class(header: str, body: list[str]) -> str:
    return f"class {header}:\n" + textwrap.indent("\n".join(body or ["..."]), "    ")


def _docstring(cls: type) -> list[str]:
    return [repr(cls.__doc__)] if cls.__doc__ else []


class _Writer:
    def __init__(self, names: dict[type, str]) -> None:
        self._names = names

    def member(self, name: str, cls: Any) -> str:
        if issubclass(cls, int):
            cases = [f"{key} = {int(member)}" for key, member in vars(cls)["_member_map_"].items()]
            return _class(f"{name}(_enum.{cls.__base__.__name__})", cases)
        return _class(f"{name}(_lathe.Dialect.{cls.__base__.__name__})", [*_docstring(cls), *self._body(cls)])

    def _body(self, cls: Any) -> Iterator[str]:
        for field in cls._fields:
            yield f"{field.name}: {self._field(field)}"
        if constructor := constructor_stub(cls):
            yield constructor.replace(f"-> {cls.__name__}:", f"-> {self._names[cls]}:")
        for name, member in vars(cls).items():
            is_method = inspect.isfunction(getattr(member, "__func__", member))
            if is_method and (name == "__init__" or name[0] != "_"):
                yield f"{name}: _t.Callable[..., _t.Any]"

    def _field(self, field: Field) -> str:
        if field.is_flag:
            return "bool"
        hint = _ITEMS.get(field.kind) or self._value(field.constraint)
        if field.arity is Arity.VARIADIC:
            return f"list[list[{hint}]]" if field.group_sizes else f"list[{hint}]"
        return hint if field.is_single or field.fallback is not None else f"{hint} | None"

    def _value(self, constraint: Constraint) -> str:
        """The class of what an accessor gives."""
        if isinstance(constraint, Refined):
            return self._value(constraint.base)
        if isinstance(constraint, AnyOf):
            return " | ".join(dict.fromkeys(map(self._value, constraint.choices)))
        if isinstance(constraint, ArrayOf):
            return f"list[{self._value(constraint.element)}]"
        if isinstance(constraint, DenseList):
            return f"list[{_PLAIN[dense_element(constraint.cls)]}]"
        if isinstance(constraint, PlainValue):
            return self._names.get(constraint.inner.only_class or object) or _PLAIN[constraint.only_class]
        if members := enum_class(constraint):
            return self._names.get(members, "int")
        cls = constraint.only_class or ir.Attribute
        is_upstream = getattr(ir, cls.__name__, None) is cls
        return self._names.get(cls) or (f"_ir.{cls.__name__}" if is_upstream else "_t.Any")
