"""Loads a dialect from TableGen, lists what it lacks, and adds that."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from mlir import ir

from ..dialect.annotations import read_fields
from ..dialect.dialect import Dialect
from ..dialect.fields import Field, Kind, blame, find_field, suggest
from ..dialect.hooks import DIALECT_HOOKS, find_hooks
from ..dialect.mixins import inherit_traits
from ..support.errors import UsageError
from ..support.files import AnyPath
from .importer import Importer, definitions_in, dialect_of, settle_unknown
from .members import define
from .pieces import OpaquePiece
from .records import read_records

_Class = TypeVar("_Class", bound=type)

_DIRECTIVE = re.compile("(parse|print)_(?!assembly$)")
_READ_WHEN_USED = {"evaluate", "is_elementwise"}
"""These are no part of the definition, so adding them need not make that again."""


def load_tablegen(
    path: AnyPath, include_dirs: Iterable[AnyPath] = (), *, dialect: str | None = None, partial: bool = False
) -> Any:
    """Returns the `Dialect` class that a `.td` file defines. Its members are classes named as in C++.

    The other dialects that the file includes are loaded with it, and `dialect` chooses one by name. With
    `partial`, it accepts ops, types and attributes that no file has defined.
    """
    if isinstance(include_dirs, (str, os.PathLike)):
        include_dirs = [include_dirs]
    dump = read_records(Path(path), [Path(folder) for folder in include_dirs])
    importer = Importer(dump)
    if not importer.dialects:
        names = [record["name"] for record in dump.instances("Dialect")]
        only = f" but MLIR's own, which are there already ({', '.join(names)})" if names else ""
        raise UsageError(f"{os.fspath(path)} defines no dialect{only}")
    if dialect is None:
        # The one that the file itself says most about, or else the one with most members.
        own, anywhere = Counter[str](), Counter[str]()
        for record in definitions_in(dump):
            name = dialect_of(record)
            own[name] += record.line[0] == Path(path).name
            anywhere[name] += 1
        dialect = max(importer.dialects, key=lambda name: (own[name], anywhere[name]))
    if dialect not in importer.dialects:
        raise UsageError(
            f"{os.fspath(path)} has no dialect {dialect!r}{suggest(str(dialect), importer.dialects)}"
        )
    importer.run()
    chosen = importer.dialects[dialect]
    chosen.is_partial |= partial
    settle_unknown(chosen)
    return chosen.cls


def is_imported(cls: object) -> bool:
    return isinstance(cls, type) and issubclass(cls, Dialect) and "_imported" in vars(cls)


def imported_members(dialect: Any) -> list[Any]:
    return [cls for cls in dialect._imported.classes.values() if cls]


def opaque_pieces(dialect: type[Dialect]) -> list[OpaquePiece]:
    """Returns the parts of an imported dialect that only C++ defines, and that nothing has been added for."""
    if not is_imported(dialect):
        raise UsageError(f"{dialect!r} is not a dialect from load_tablegen()")
    return [piece for cls in (dialect, *imported_members(dialect)) for piece in _lacking(cls)]


def _lacking(cls: Any) -> Iterator[OpaquePiece]:
    source = cls._source
    is_op = issubclass(cls, ir.OpView)
    subject = "!" * issubclass(cls, ir.Type) + "#" * issubclass(cls, ir.Attribute) + source.name
    if source.lacking_syntax:
        consequence = "it has the generic form only" if is_op else "it keeps its text"
        yield OpaquePiece(subject, f"its syntax ({source.lacking_syntax})", consequence, source.location)
    added = {"verify_invariants"} if hasattr(cls, "verify_types") else set()
    if is_op:
        traits = cls._op_definition.traits
        added |= {*traits.names, *(attachment.interface for attachment in traits.attachments)}
    for piece, consequence, remedy in source.lacks:
        if not (hasattr(cls, remedy) or remedy in added):
            yield OpaquePiece(subject, piece, consequence, source.location)


def extend(
    *targets: type, traits: Iterable[Any] = (), assembly_format: str | None = None
) -> Callable[[_Class], _Class]:
    """Decorates a class whose methods are added to each target, as if they had been written there.

    A target is an imported op, type, attribute or dialect. A dialect's `Operation`, `Type` or `Attribute`
    stands for all of that kind. A field that the class annotates replaces the imported one.
    """
    if not targets:
        raise UsageError("name what is to be extended: @extend(Toy.AddOp)")
    for target in targets:
        _affected(target)
    traits = inherit_traits(object, traits)

    def add(pieces: _Class) -> _Class:
        for target in targets:
            with blame(f"extending {target.__qualname__}"), _restored_on_error(target):
                _extend(target, pieces, traits, assembly_format)
        return pieces

    return add


def _affected(target: Any) -> list[Any]:
    if is_imported(target):
        return []
    dialect: Any = getattr(getattr(target, "_dialect", None), "cls", None)
    if not isinstance(target, type) or not is_imported(dialect):
        raise UsageError(f"extend() takes classes from load_tablegen(), not {target!r}")
    if "_source" in vars(target):
        return [target]
    if target not in (dialect.Operation, dialect.Type, dialect.Attribute):
        raise UsageError(f"{target.__qualname__} was written in Python: put the methods in that class")
    return [cls for cls in imported_members(dialect) if issubclass(cls, target)]


def _extend(target: Any, pieces: type, traits: tuple[Any, ...], assembly_format: str | None) -> None:
    members = _affected(target)
    context, dialect = ir.Context.current, target._definition if is_imported(target) else target._dialect
    if context is not None and any(member.is_loaded(context) for member in dialect.members):
        raise UsageError("the current context has loaded the dialect as it was: extend it before you load it")
    annotated = {name for base in pieces.__mro__ for name in inspect.get_annotations(base)}
    added = {
        name: value
        for base in reversed(pieces.__mro__[:-1])
        for name, value in vars(base).items()
        if name not in annotated and (not name.startswith("__") or inspect.isfunction(value))
    }
    for name, value in added.items():
        setattr(target, name, value)
    # Defining a class again takes time, so those that nothing here concerns are left as they are.
    defining = added.keys() - _READ_WHEN_USED
    if not (traits or annotated or assembly_format is not None) and all(map(_DIRECTIVE.match, defining)):
        formats = {cls: cls._source.own_format or cls._source.format or "" for cls in members}
        members = [cls for cls in members if defining and "custom" in formats[cls]]
    if is_imported(target):
        if traits or assembly_format or annotated:
            raise UsageError("a dialect takes methods only")
        dialect.hooks = find_hooks(target, DIALECT_HOOKS)
    for cls in members:
        source = cls._source
        cls._traits += traits
        source.own_format = source.own_format if assembly_format is None else assembly_format
        if annotated:
            given = read_fields(pieces, are_parameters=not issubclass(cls, ir.OpView))
            source.fields = _with_replacements(source.fields, given)
        define(cls)


def _with_replacements(fields: tuple[Field, ...], given: Iterable[Field]) -> tuple[Field, ...]:
    replaced = {field.name: field for field in fields}
    for new in given:
        old = find_field(fields, new.name, *Kind)
        if old.kind is not new.kind:
            raise UsageError(f"'{old.name}' must stay the {old.kind} that it is")
        replaced[old.name] = dataclasses.replace(new, index=old.index, ir_name=old.ir_name)
    return tuple(replaced.values())


@contextlib.contextmanager
def _restored_on_error(target: Any) -> Iterator[None]:
    """The class outlives a notebook's cell, so a slip must not stay in it."""
    members = _affected(target)
    before = {cls: dict(vars(cls)) for cls in (target, *members)}
    sources = [dataclasses.replace(cls._source) for cls in members]
    try:
        yield
    except UsageError:
        for cls, namespace in before.items():
            for name, value in list(vars(cls).items()):
                if name not in namespace:
                    delattr(cls, name)
                elif value is not namespace[name]:
                    setattr(cls, name, namespace[name])
        for cls, source in zip(members, sources, strict=True):
            cls._source = source
            define(cls)
        raise
