"""The user's own interfaces and traits, and what a class inherits from several bases."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from mlir import ir

from ..support.errors import UsageError


class Interface:
    """The base of your own interfaces and traits, which ops, types and attributes list as bases.

    It may have `traits=`, fields, methods and abstract methods. Its verifiers run for each class that has it,
    before that class's own.
    """

    _traits: ClassVar[tuple[Any, ...]] = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        if not is_view(cls):
            cls._traits = inherit_traits(cls, keywords.pop("traits", ()))
            if keywords:
                raise UsageError(
                    f"{cls.__name__}: unknown keyword '{min(keywords)}': an interface takes only traits"
                )
        super().__init_subclass__(**keywords)


def is_view(cls: type) -> bool:
    """Whether the instances of `cls` are ops, types or attributes."""
    return issubclass(cls, (ir.OpView, ir.Type, ir.Attribute))


def is_interface(cls: object) -> bool:
    return isinstance(cls, type) and issubclass(cls, Interface) and not is_view(cls)


def inherit_traits(cls: type, own: Any) -> tuple[Any, ...]:
    if isinstance(own, str) or not isinstance(own, Iterable):
        raise UsageError("traits must be a list, such as [lathe.Pure]")
    bases = [base for base in cls.__bases__ if is_view(base) or is_interface(base)]
    traits = [*(trait for base in bases for trait in getattr(base, "_traits", ())), *own]
    return tuple({id(trait): trait for trait in traits}.values())


def check_abstract_methods(cls: type, field_names: Iterable[str]) -> None:
    declared = {
        name
        for base in cls.__mro__
        if not is_view(base)
        for name, member in vars(base).items()
        if getattr(member, "__isabstractmethod__", False)
    }
    for name in sorted(declared.difference(field_names)):
        if getattr(inspect.getattr_static(cls, name), "__isabstractmethod__", False) is True:
            owner = next(base for base in cls.__mro__ if name in vars(base))
            raise UsageError(f"{owner.__name__} requires {name}(): define it")


def _descendants(cls: type) -> Iterator[type]:
    subclass: type
    for subclass in type.__subclasses__(cls):
        yield subclass
        yield from _descendants(subclass)


def is_op_mixin(cls: object) -> bool:
    """Whether `cls` stands for the ops that derive from it, and not for one op or for all."""
    if not isinstance(cls, type) or hasattr(cls, "OPERATION_NAME") or cls in ir.OpView.__mro__:
        return False
    return is_interface(cls) or any(
        issubclass(each, ir.OpView) and hasattr(each, "_dialect") for each in (cls, *_descendants(cls))
    )


def implementing_ops(cls: type, context: ir.Context) -> list[str]:
    """Returns the names of the ops that are loaded in `context` and derive from `cls`."""
    definitions = (vars(each).get("_op_definition") for each in _descendants(cls))
    return sorted({each.name for each in definitions if each and each.is_loaded(context)})
