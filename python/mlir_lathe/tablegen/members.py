"""Defines an imported class, with its own syntax if all that this needs is there."""

from __future__ import annotations

import dataclasses
from typing import Any

from mlir import ir

from ..dialect.elements import WHOLE
from ..dialect.format_parser import FormatError
from ..dialect.opaque import define_opaque
from ..dialect.operation import define_op
from ..dialect.parametric import define_parametric
from .formats import missing_directives
from .pieces import Source


def define(cls: Any) -> None:
    source: Source = cls._source
    source.lacking_syntax = None
    if source.own_format is not None or hasattr(cls, f"parse_{WHOLE}") or hasattr(cls, f"print_{WHOLE}"):
        return _define_with(cls, source.own_format, is_own=True)
    missing = missing_directives(source.format or "", cls)
    lacking = source.obstacle or ", ".join(f"custom<{name}>" for name in missing)
    if not lacking:
        try:
            return _define_with(cls, source.format, is_own=False)
        except FormatError as error:
            lacking = str(error).splitlines()[0].removeprefix("assembly_format: ")
    source.lacking_syntax = lacking
    if issubclass(cls, ir.OpView):
        return _define_with(cls, None, is_own=False)
    define_opaque(cls, source.name)


def _define_with(cls: Any, text: str | None, *, is_own: bool) -> None:
    source: Source = cls._source
    cls._fields = source.fields
    if issubclass(cls, ir.OpView):
        cls._assembly_format = text
        return define_op(cls, source.name)
    # A `struct` in the user's format has the names that the user sees.
    if is_own:
        cls._fields = tuple(dataclasses.replace(field, ir_name=None) for field in source.fields)
    define_parametric(cls, source.name, text)
