"""Type converters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import Value
from . import callbacks

Converted: TypeAlias = "ir.Type | Sequence[ir.Type]"
_Function = TypeVar("_Function", bound=Callable[..., object])


class Native(NamedTuple):
    """A converter in one context."""

    converter: _lathe.Converter
    borrowed: object


def _check_takes(function: object, *parameters: str) -> None:
    expected = f"a function of ({', '.join(parameters)})"
    if not callable(function):
        raise UsageError(f"expected {expected}, not {function!r}")
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind(*parameters)
        except TypeError as error:
            raise UsageError(f"expected {expected}: {error}") from None


def _materializing(function: Callable[..., object]) -> Callable[..., object]:
    takes_original = (
        inspect.isfunction(function) and "original_type" in inspect.signature(function).parameters
    )
    if not takes_original:
        _check_takes(function, "type", "inputs")
    return partial(callbacks.materialize, function, takes_original)


class TypeConverter:
    """Says what each type becomes, and how to get from one to the other. It belongs to no context.

    The function added last is asked first. A type for which all decline cannot be converted, so most
    converters begin with `add_conversion(lambda t: t)`. Each `add_` method can be used as a decorator.
    """

    def __init__(self) -> None:
        self._steps: list[tuple[str, Callable[..., object]]] = []
        """Each function, after the method of the native converter that takes it."""
        self._cache: Native | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": None}

    def _add(self, method: str, function: Callable[..., object]) -> None:
        self._steps.append((method, function))
        self._cache = None

    def add_conversion(self, function: _Function) -> _Function:
        """`function(type)` returns a type, a list of types, `[]` to drop the value, or None to decline.

        Its answers are cached.
        """
        _check_takes(function, "type")
        self._add("add_conversion", partial(callbacks.convert, function))
        return function

    def add_value_conversion(self, function: _Function) -> _Function:
        """Like `add_conversion`, but `function(value)` may look at the IR around the value.

        It is asked each time, and not where there is only a type, as in a function's signature.
        """
        _check_takes(function, "value")
        self._add("add_value_conversion", partial(callbacks.convert, function))
        return function

    def add_type_attribute_conversion(self, function: _Function) -> _Function:
        """`function(type, attribute)` returns what an attribute inside `type` becomes, or None to decline.

        `LLVMTypeConverter` asks about the memory space of a memref, and wants an integer attribute. Your own
        conversions ask with `convert_type_attribute`.
        """
        _check_takes(function, "type", "attribute")
        self._add("add_type_attribute_conversion", partial(callbacks.convert_attribute, function))
        return function

    def add_source_materialization(self, function: _Function) -> _Function:
        """`function(type, inputs)` builds a value of the old `type` from converted values, or returns None.

        It is called where an op that was not converted uses a value that was.
        """
        self._add("add_source_materialization", _materializing(function))
        return function

    def add_target_materialization(self, function: _Function) -> _Function:
        """`function(type, inputs)` builds a value of the new `type` from old values, or returns None.

        For a 1:N conversion, `type` is a list and so is the result. A function with an `original_type`
        parameter also gets the type that the value had at first.
        """
        self._add("add_target_materialization", _materializing(function))
        return function

    def convert_type(self, type: ir.Type | Value) -> ir.Type | list[ir.Type] | None:
        """The new type of a type or a value, a list unless there is exactly one, or None if there is none."""
        if not isinstance(type, ir.Type | ir.Value):
            raise UsageError(f"expected an ir.Type or an ir.Value, not {type!r}")
        native = self._native(type.context).converter
        types = native.convert(type) if isinstance(type, ir.Type) else native.convert_value(type)
        return types[0] if types is not None and len(types) == 1 else types

    def convert_types(self, types: Iterable[ir.Type | Value]) -> list[ir.Type] | None:
        """All the new types in one list, or None if one has no conversion."""
        converted: list[ir.Type] = []
        for type in types:
            new = self.convert_type(type)
            if new is None:
                return None
            converted += new if isinstance(new, list) else [new]
        return converted

    def convert_type_attribute(self, type: ir.Type, attribute: ir.Attribute) -> ir.Attribute | None:
        """What `attribute` becomes inside `type`, or None if there is no conversion."""
        if not isinstance(type, ir.Type) or not isinstance(attribute, ir.Attribute):
            raise UsageError(f"expected an ir.Type and an ir.Attribute, not {type!r} and {attribute!r}")
        return self._native(type.context).converter.convert_attribute(type, attribute)

    def is_legal(self, thing: Any) -> bool:
        """Whether nothing in `thing` needs converting.

        It takes a type, a value, an op (its operands and results), a block or a region (their arguments),
        or a sequence of those.
        """
        if isinstance(thing, ir.OpView | ir.Operation):
            return self._native(thing.context).converter.is_legal_op(thing)
        if isinstance(thing, ir.Type):
            return self._native(thing.context).converter.convert(thing) == [thing]
        if isinstance(thing, ir.Value):
            return self._native(thing.context).converter.convert_value(thing) == [thing.type]
        if isinstance(thing, ir.Block):
            thing = thing.arguments
        if isinstance(thing, str) or not (isinstance(thing, Iterable) or hasattr(thing, "__getitem__")):
            raise UsageError(f"expected a type, a value, an op, a block, a region or a list, not {thing!r}")
        return all(self.is_legal(element) for element in thing)

    def is_signature_legal(self, type: ir.FunctionType) -> bool:
        """Whether the inputs and results of a function's type are legal."""
        if not isinstance(type, ir.FunctionType):
            raise UsageError(f"expected an ir.FunctionType, such as a function's `type`, not {type!r}")
        return self.is_legal([*type.inputs, *type.results])

    def _create(self, context: ir.Context) -> _lathe.Converter:
        return _lathe.Converter(context)

    def _native(self, context: ir.Context) -> Native:
        cache = self._cache
        if cache is None or cache.converter.context is not context or cache.converter.spoiled:
            cache = self._cache = Native(self._create(context), list(self._steps))
            for method, function in self._steps:
                getattr(cache.converter, method)(function)
        return cache


class LLVMTypeConverter(TypeConverter):
    """MLIR's converter to the types of the `llvm` dialect. What you add is asked before its own rules.

    It materializes values as unrealized casts; see `reconcile_unrealized_casts`.
    """

    def __init__(self, *, index_bitwidth: int = 64, use_bare_ptr_call_conv: bool = False) -> None:
        super().__init__()
        if type(index_bitwidth) is not int or not 0 < index_bitwidth <= 64:
            raise UsageError(f"index_bitwidth must be from 1 to 64, not {index_bitwidth!r}")
        self._options = index_bitwidth, bool(use_bare_ptr_call_conv)

    def _create(self, context: ir.Context) -> _lathe.Converter:
        return _lathe.Converter(context, *self._options)


def check_converter(converter: object) -> None:
    if not isinstance(converter, TypeConverter | None):
        raise UsageError(f"expected a lathe.TypeConverter or None, not {converter!r}")
