"""The records that are made of the classes, and how they are loaded into a context."""

from __future__ import annotations

import dataclasses
import itertools
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from mlir import ir
from mlir._mlir_libs import _mlir

from .. import _lathe
from ..support.errors import UsageError
from ..support.lending import LentClass
from ..support.redefinition import Origin
from .elements import Element, Syntax
from .fields import Field, blame
from .lowering import lower_op, lower_parametric
from .traits import TraitSet

Hooks = dict[str, Callable[..., Any]]

_serial_numbers = itertools.count()
_TOO_LATE = "load a dialect: call load()"


def require_idle(context: ir.Context, refusal: str) -> None:
    """MLIR aborts if a context that runs passes gains a dialect or an op, or switches its threading."""
    if _lathe.is_running_passes(context):
        raise UsageError(f"a pass cannot {refusal} before the pipeline runs")


def _load_native_dialect(context: ir.Context, name: str) -> bool:
    """Returns whether the context has one of that name."""
    try:
        context.get_dialect_descriptor(name)
    except ValueError:
        return False
    return True


def _settle_module(dialect_name: str) -> None:
    """Upstream imports a dialect's module for each op, value and type it wraps, until that works."""
    if not _mlir.globals._check_dialect_module_loaded(dialect_name):
        name = f"mlir.dialects.{dialect_name}"
        sys.modules[name] = ModuleType(name)
        try:
            _mlir.globals._check_dialect_module_loaded(dialect_name)
        finally:
            del sys.modules[name]


@dataclass(eq=False)
class DialectDefinition:
    cls: type
    name: str
    hooks: Hooks
    members: list[MemberDefinition] = dataclasses.field(default_factory=list)
    allows_unknown_ops: bool = False
    companions: list[DialectDefinition] = dataclasses.field(default_factory=list)
    """The dialects that are loaded with this one although no field mentions them."""
    extensions: list[Callable[[ir.Context], None]] = dataclasses.field(default_factory=list)
    """Each attaches interfaces, in a context that the dialect has just been loaded into."""

    def qualify(self, name: object) -> str:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w.]*", name, re.ASCII):
            raise UsageError(f"{name!r} is not a name: use letters, digits, '_' and '.'")
        return f"{self.name}.{name}"

    def add(self, member: MemberDefinition) -> None:
        """A class that is completed later, or whose notebook cell is run again, keeps its place."""
        for index, other in enumerate(self.members):
            if other.cls is member.cls:
                member.serial_number, member.predecessors = other.serial_number, other.predecessors
            elif (other.name, other.noun) != (member.name, member.noun):
                continue
            elif member.origin.repeats(other.origin):
                member.predecessors = [other, *other.predecessors]
            else:
                raise UsageError(
                    f"{other.cls.__name__} already defines the {member.noun} '{member.name}'. "
                    f"To change it, define {self.cls.__name__} again and load that into a new context"
                )
            self.members[index] = member
            return
        self.members.append(member)

    def load(self, context: ir.Context) -> None:
        dialects = list(self._with_dependencies({}))
        for dialect in dialects:
            if _lathe.loaded_dialect(context, dialect.name) not in (None, dialect.cls):
                raise UsageError(
                    f"this context already has another definition of the dialect '{dialect.name}'. "
                    "A dialect cannot be unloaded: use a new ir.Context"
                )
        new = [dialect for dialect in dialects if not _lathe.loaded_dialect(context, dialect.name)]
        for dialect in new:
            require_idle(context, _TOO_LATE)
            if _load_native_dialect(context, dialect.name):
                raise UsageError(
                    f"this context already has a dialect named '{dialect.name}': choose another name"
                )
            origin = LentClass(dialect.cls, dialect.hooks)
            _lathe.add_dialect(context, dialect.name, origin, dialect.allows_unknown_ops)
            if dialect.hooks:
                _lathe.keep_single_threaded(context, dialect.name)
            _settle_module(dialect.name)
        # A class can only refer to earlier classes, but an op may also spell out a type that comes later.
        members = [member for dialect in dialects for member in dialect.members]
        for member in sorted(members, key=lambda member: (member.noun == "op", member.serial_number)):
            if not member.is_loaded(context):
                with blame(member.cls.__name__):
                    member.refuse_outdated(context)
                    member.load(context)
        for extend in (extend for dialect in new for extend in dialect.extensions):
            extend(context)

    def _with_dependencies(self, seen: dict[str, DialectDefinition]) -> Iterator[DialectDefinition]:
        if self.name in seen:
            if seen[self.name] is not self:
                raise UsageError(f"the classes refer to two definitions of the dialect '{self.name}'")
            return
        seen[self.name] = self
        yield self
        for companion in self.companions:
            yield from companion._with_dependencies(seen)
        for member in self.members:
            for cls in (cls for field in member.fields for cls in field.constraint.classes()):
                if definition := getattr(cls, "_definition", None):
                    yield from definition.dialect._with_dependencies(seen)


@dataclass(eq=False)
class MemberDefinition:
    """An op, a type or an attribute."""

    cls: type
    dialect: DialectDefinition
    noun: str
    name: str
    fields: tuple[Field, ...]
    syntax: Syntax
    hooks: Hooks
    traits: TraitSet = dataclasses.field(default_factory=TraitSet)
    serial_number: int = dataclasses.field(default_factory=lambda: next(_serial_numbers))
    predecessors: list[MemberDefinition] = dataclasses.field(default_factory=list)
    """What earlier runs of its notebook cell defined."""

    def __post_init__(self) -> None:
        self.origin = Origin.of(self.cls)

    @property
    def is_type(self) -> bool:
        return self.noun == "type"

    @property
    def format(self) -> tuple[Element, ...] | None:
        return self.syntax.elements

    def is_loaded(self, context: ir.Context) -> bool:
        if self.noun == "op":
            return _lathe.loaded_op(context, self.name) is self.cls
        return _lathe.loaded_parametric(context, self) is self.cls

    def refuse_outdated(self, context: ir.Context) -> None:
        """Raises if this cannot be loaded because it, or a class that it names, was defined again."""
        if any(earlier.is_loaded(context) for earlier in self.predecessors):
            raise UsageError(
                f"this context has an earlier definition of '{self.name}', which cannot be unloaded: "
                f"load {self.dialect.cls.__name__} into a new ir.Context"
            )
        for cls in (cls for field in self.fields for cls in field.constraint.classes()):
            if (used := getattr(cls, "_definition", None)) and used not in used.dialect.members:
                raise UsageError(f"{cls.__name__} was defined again since, so run this definition again too")

    def require_loaded(self, context: ir.Context | None) -> ir.Context:
        dialect = self.dialect.cls
        if context is None:
            raise UsageError(f"{self.cls.__name__} needs a context: use 'with ir.Context():'")
        if self.is_loaded(context):
            return context
        is_outdated = self not in self.dialect.members
        if is_outdated or _lathe.loaded_dialect(context, self.dialect.name) not in (None, dialect):
            raise UsageError(f"this context has another definition of '{self.name}' than this class")
        self.refuse_outdated(context)
        raise UsageError(f"'{self.name}' is not loaded in this context: call {dialect.__name__}.load()")

    def load(self, context: ir.Context) -> None:
        require_idle(context, _TOO_LATE)
        if self.noun == "op":
            _lathe.add_op(context, lower_op(self, context))
            # A folder may need `arith.constant` and the inliner `cf.br`, and a pass is too late to load them.
            if "fold" in self.hooks:
                _load_native_dialect(context, "arith")
            if "ReturnLike" in self.traits.names:
                _load_native_dialect(context, "cf")
        else:
            _lathe.add_parametric(context, lower_parametric(self, context))
        # Only the parser and `get` verify a type or an attribute, on their caller's thread.
        if self.hooks.keys() - (() if self.noun == "op" else {"verify_invariants"}):
            _lathe.keep_single_threaded(context, self.name)
        for attachment in self.traits.attachments:
            attachment.load(self.name, context)
