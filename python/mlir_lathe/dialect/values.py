"""Makes types from their text, and attributes from Python values."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from mlir import ir
from mlir._mlir_libs import _mlir

from ..support.errors import UsageError

Converter = Callable[[Any, ir.Context, Any], ir.Attribute]
"""Takes a value, a context, and the type that a number should have, or None."""


def type_getter(text: str) -> Callable[[ir.Context], ir.Type]:
    """Making one of the usual types takes a fraction of the time that parsing it does."""
    if re.fullmatch(r"i[1-9]\d{0,3}", text):
        return functools.partial(ir.IntegerType.get_signless, int(text[1:]))
    getters = (cls.get for cls, name in SINGLETON_TYPES.items() if name == text)
    return next(getters, functools.partial(parse_type, text))


def parse_type(text: str, context: ir.Context) -> ir.Type:
    try:
        return ir.Type.parse(text, context)
    except ir.MLIRError as error:
        raise UsageError(f"'{text}' is not a type: {error.error_diagnostics[0].message}") from None


def scratch_context() -> ir.Context:
    """Returns a context for checking a definition. Unlike `ir.Context()`, it loads no dialects."""
    context: ir.Context = _mlir.ir._Context()
    context.allow_unregistered_dialects = True
    return context


def to_integer(value: Any, context: ir.Context, type: Any) -> ir.Attribute:
    type = type or ir.IntegerType.get_signless(64, context)
    if not isinstance(type, (ir.IntegerType, ir.IndexType)) or not hasattr(value, "__index__"):
        raise TypeError
    number = int(value)
    if number.bit_length() < (min(type.width, 64) if isinstance(type, ir.IntegerType) else 64) and (
        number >= 0 or not getattr(type, "is_unsigned", False)
    ):
        return ir.IntegerAttr.get(type, number)
    # The parser checks the range and takes any width, whereas IntegerAttr.get would cut the number short.
    try:
        return ir.Attribute.parse(f"{number} : {type}", context)
    except ir.MLIRError:
        raise ValueError from None


def _float(value: Any, context: ir.Context, type: Any) -> ir.Attribute:
    type = type or ir.F64Type.get(context)
    if not isinstance(type, ir.FloatType):
        raise TypeError
    return ir.FloatAttr.get(type, value, ir.Location.unknown(context))


def _symbol_reference(value: Any, context: ir.Context, type: Any) -> ir.Attribute:
    path = [value] if isinstance(value, str) else list(value)
    if not path or not all(path):
        raise ValueError
    return ir.SymbolRefAttr.get(path, context)


def _by_get(cls: Any) -> Converter:
    return lambda value, context, _: cls.get(value, context=context)


PLAIN_CLASSES: dict[type, type] = {
    bool: ir.BoolAttr,
    int: ir.IntegerAttr,
    float: ir.FloatAttr,
    str: ir.StringAttr,
    ir.Type: ir.TypeAttr,
}

CONVERTERS: dict[Any, Converter] = {
    ir.IntegerAttr: to_integer,
    ir.FloatAttr: _float,
    ir.UnitAttr: lambda value, context, _: ir.UnitAttr.get(context),
    ir.AffineMapAttr: lambda value, context, _: ir.AffineMapAttr.get(value),
    ir.SymbolRefAttr: _symbol_reference,
    ir.FlatSymbolRefAttr: lambda value, context, _: _symbol_reference([value], context, None),
    **{
        cls: _by_get(cls)
        for cls in (
            ir.BoolAttr,
            ir.DenseBoolArrayAttr,
            ir.DenseF32ArrayAttr,
            ir.DenseF64ArrayAttr,
            ir.DenseI8ArrayAttr,
            ir.DenseI16ArrayAttr,
            ir.DenseI32ArrayAttr,
            ir.DenseI64ArrayAttr,
            ir.StringAttr,
            ir.TypeAttr,
        )
    },
}

SINGLETON_TYPES: dict[Any, str] = {
    ir.BF16Type: "bf16",
    ir.F16Type: "f16",
    ir.F32Type: "f32",
    ir.F64Type: "f64",
    ir.IndexType: "index",
    ir.NoneType: "none",
}
