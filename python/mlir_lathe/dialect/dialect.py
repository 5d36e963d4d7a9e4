"""The base of dialect classes."""

from __future__ import annotations

import re
import types
from typing import Any, ClassVar, TypeAlias

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from . import operation, parametric
from .definitions import DialectDefinition
from .fields import blame
from .hooks import DIALECT_HOOKS, find_hooks
from .opaque import accept_unknown


class Dialect:
    """A dialect: `class Pulsar(Dialect, name="pulsar"): ...`.

    Its ops, types and attributes are the subclasses of its own `Operation`, `Type` and `Attribute`. With
    `partial=True` it has others as well, which are kept as they are written.
    """

    Operation: TypeAlias = operation.Operation
    Type: TypeAlias = parametric.Type
    Attribute: TypeAlias = parametric.Attribute

    DIALECT_NAMESPACE: ClassVar[str]
    _definition: ClassVar[DialectDefinition]

    def __init_subclass__(cls, *, name: str | None = None, partial: bool = False, **unknown: Any) -> None:
        with blame(cls.__name__):
            if unknown:
                raise UsageError(f"unknown keyword '{min(unknown)}': use name or partial")
            if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise UsageError(f"a dialect needs a name= of letters, digits and '_', not {name!r}")
            cls._definition = DialectDefinition(cls, name, find_hooks(cls, DIALECT_HOOKS))
        cls.DIALECT_NAMESPACE = name
        for base in (Dialect.Operation, Dialect.Type, Dialect.Attribute):
            own: Any = types.new_class(base.__name__, (base,))
            own._dialect = cls._definition
            own.__module__, own.__qualname__ = cls.__module__, f"{cls.__qualname__}.{base.__name__}"
            setattr(cls, base.__name__, own)
        if partial:
            cls._definition.allows_unknown_ops = True
            accept_unknown(cls.Type)
            accept_unknown(cls.Attribute)

    @classmethod
    def load(cls, context: ir.Context | None = None) -> None:
        """Loads the dialect, and those whose classes its fields mention, into `context` or the current one.

        What is loaded already stays as it is.
        """
        if cls is Dialect:
            raise UsageError("call load() on a subclass of Dialect")
        context = ir.Context.current if context is None else context
        if context is None:
            raise UsageError(f"{cls.__name__}.load() needs a context: pass one, or use 'with ir.Context():'")
        cls._definition.load(context)


def loaded_dialects(context: ir.Context) -> list[type[Dialect]]:
    """The dialects defined in Python that `context` has."""
    classes = Dialect.__subclasses__()
    for each in classes:
        classes += each.__subclasses__()
    return [
        each
        for each in classes
        if _lathe.loaded_dialect(context, getattr(each, "DIALECT_NAMESPACE", "")) is each
    ]
