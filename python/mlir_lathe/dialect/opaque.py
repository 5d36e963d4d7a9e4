"""Types and attributes whose syntax is not known here, and which keep their text."""

from __future__ import annotations

import types
from typing import Any

from mlir import ir

from .constraints import OfClass, PlainValue
from .fields import Arity, Field, Kind
from .parametric import define_parametric
from .traits import MemRefElementTypeInterface, VectorElementTypeInterface

_PIECES = Field("pieces", Kind.ATTRIBUTE, Arity.SINGLE, OfClass(ir.ArrayAttr))
_ANY_TYPE = PlainValue(OfClass(ir.TypeAttr), OfClass(ir.Type), "any type")
_TYPE = Field("type", Kind.ATTRIBUTE, Arity.SINGLE, _ANY_TYPE, index=1, default=ir.NoneType.get)


def define_opaque(cls: Any, name: str) -> None:
    """The text is kept in pieces, so that the types, attributes and symbols in it stay visible to MLIR."""
    if issubclass(cls, ir.Type):
        cls._fields = (_PIECES,)
    else:
        cls._fields = (_PIECES, _TYPE)
    define_parametric(cls, name, None, is_text=True)


def accept_unknown(base: Any) -> Any:
    """Has the dialect of `base`, its `Type` or its `Attribute`, keep those that it does not define."""
    cls: Any = types.new_class(f"Unknown{base.__name__}", (base,))
    cls.__module__ = base.__module__
    if issubclass(cls, ir.Type):
        cls._traits = (MemRefElementTypeInterface, VectorElementTypeInterface)
    define_opaque(cls, f"{base._dialect.name}.")
    return cls
