"""Enums, and the default values that TableGen files give as C++."""

from __future__ import annotations

import enum
import functools
import keyword
import re
from typing import Any

from mlir import ir

from ..dialect.constraints import ArrayOf, Constraint, EnumAttribute, Enumeration, PlainValue, Refined
from ..support.errors import UsageError
from .records import Record

_DENSE_ELEMENTS: dict[object, type] = {
    ir.DenseBoolArrayAttr: ir.BoolAttr,
    ir.DenseF32ArrayAttr: ir.FloatAttr,
    ir.DenseF64ArrayAttr: ir.FloatAttr,
    ir.DenseI8ArrayAttr: ir.IntegerAttr,
    ir.DenseI16ArrayAttr: ir.IntegerAttr,
    ir.DenseI32ArrayAttr: ir.IntegerAttr,
    ir.DenseI64ArrayAttr: ir.IntegerAttr,
}
DENSE_ARRAYS = _DENSE_ELEMENTS.keys()
dense_element = _DENSE_ELEMENTS.__getitem__

# C++ for an empty value. `name()` may also be the call of a function, so the name must be one of a type.
_NULL = r"(::)?std::(nullopt|optional<.*>\(\))|nullptr|\{\}|[\w:]*(Attr|Attribute|Type)\(\)"
_EMPTY_LIST = r"\{\}|[\w:]*\b(ArrayRef|SmallVector)<.*>(\(\)|\{\})"
_ZERO = r"\{\}|[\w:]*\b(u?int\d*(_t)?|unsigned|size_t|bool|float|double|string|StringRef)\(\)"


def identifier(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    return f"{name}_" if keyword.iskeyword(name) else f"n{name}" if not name[:1].isalpha() else name


def enumeration(record: Record) -> Enumeration | None:
    """Returns None for an enum with a value that Python's cannot hold."""
    cases = tuple((identifier(case["symbol"]), case["str"], case["value"]) for case in record["enumerants"])
    try:
        cls = _enum_class(record["cppType"], cases, record.is_a("BitEnumBase"))
        return Enumeration(cls, record["bitwidth"])
    except (UsageError, TypeError, ValueError):
        return None


@functools.cache
def _enum_class(cpp_type: str, cases: tuple[tuple[str, str, int], ...], is_flags: bool) -> Any:
    """Dialects that share an enum share its class, whichever file they were loaded from."""
    words = {value: word for _, word, value in reversed(cases)}

    def spell(member: int) -> str:
        parts = (word for value, word in words.items() if value.bit_count() == 1 and value & member)
        return words.get(member) or "|".join(parts)

    base: Any = enum.IntFlag if is_flags else enum.IntEnum
    cls = base(cpp_type.rpartition("::")[2], [(symbol, value) for symbol, _, value in cases])
    cls.__str__ = spell
    return cls


def enum_class(constraint: Constraint) -> Any:
    """Returns the enum whose members the accessor gives, or None."""
    if isinstance(constraint, EnumAttribute):
        constraint = constraint.cls._fields[0].constraint
    return constraint.cls if isinstance(constraint, Enumeration) else None


def is_absence(code: str) -> bool:
    return bool(re.fullmatch(_NULL, code.strip())) and not re.search(r"\bget[A-Z]", code)


def default_value(code: str, constraint: Constraint) -> Any:
    """Returns the Python value for the C++ expression `code`, or None if only C++ can tell."""
    code = code.strip()
    while isinstance(constraint, Refined):
        constraint = constraint.base
    if members := getattr(enum_class(constraint), "__members__", None):
        return members.get(identifier(code.rpartition("::")[2])) if re.fullmatch(r"[\w:]+", code) else None
    cls = constraint.only_class
    if isinstance(constraint, ArrayOf) or cls in DENSE_ARRAYS:
        if re.fullmatch(_EMPTY_LIST, code):
            return ()
        element = constraint.element.only_class if isinstance(constraint, ArrayOf) else _DENSE_ELEMENTS[cls]
        listed = re.fullmatch(r"\{(.*)\}", code)
        items = tuple(_literal(item.strip(), element) for item in listed[1].split(",")) if listed else (None,)
        return None if None in items else items
    if isinstance(constraint, PlainValue) and re.fullmatch(_ZERO, code):
        code = '""' if cls is ir.StringAttr else "0"
    return _literal(code, cls) if isinstance(constraint, PlainValue) else None


def _literal(code: str, cls: object) -> Any:
    if cls is ir.BoolAttr:
        return {"true": True, "1": True, "false": False, "0": False}.get(code)
    if cls is ir.IntegerAttr and (found := re.fullmatch(r"(-?(?:0|[1-9]\d*|0x[\da-fA-F]+))[uUlL]*", code)):
        return int(found[1], 0)
    if cls is ir.FloatAttr and (found := re.fullmatch(r"(-?\d+\.?\d*(?:[eE][-+]?\d+)?)[fF]?", code)):
        return float(found[1])
    if cls is ir.StringAttr and (found := re.fullmatch(r'"([^"\\]*)"', code)):
        return found[1]
    return None
