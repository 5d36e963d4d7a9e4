"""Conversion patterns: the user's, and MLIR's sets."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from mlir import ir

from .. import _lathe
from ..dialect.mixins import implementing_ops, is_op_mixin
from ..rewrite.patterns import PatternSource, check_function, check_identity, source_of
from ..rewrite.trees import OpName, op_name
from ..support.errors import UsageError
from ..support.pickling import Decorated
from ..support.spelling import nearest
from .adaptor import adaptor_class
from .converter import LLVMTypeConverter, Native, TypeConverter, check_converter
from .rewriter import ConversionRewriter

_TO_LLVM, _TYPES = "-to-llvm", "-types"


class _Converting(PatternSource):
    """Patterns that may have a type converter."""

    def __init__(self, converter: TypeConverter | None) -> None:
        check_converter(converter)
        self._converter = converter

    def _native(self, context: ir.Context) -> Native | None:
        return self._converter._native(context) if self._converter else None

    def _version(self, context: ir.Context) -> object:
        return self._native(context)

    def _check_driver(self, library: _lathe.Library) -> None:
        if not library.is_for_conversion:
            raise UsageError(f"{self} only runs under apply_full_conversion or apply_partial_conversion")


class _Lowered(NamedTuple):
    name: str
    source: str
    benefit: int
    root: str | None
    bounded_recursion: bool
    call: Callable[..., None]


def _call_with_adaptor(
    function: Callable[..., object], op: ir.OpView, operands: list[Any], rewriter: ConversionRewriter
) -> None:
    view: type = type(op)
    adaptor = adaptor_class(view)(op, operands)
    try:
        function(op, adaptor, rewriter)
    finally:
        adaptor._operands = None


class ConversionPattern(_Converting, Decorated):
    """What `conversion_pattern` returns. It belongs to no context."""

    _body: Callable[..., object]

    def __init__(
        self,
        function: Callable[..., object],
        lowered: _Lowered,
        converter: TypeConverter | None,
        mixin: type | None,
    ) -> None:
        super().__init__(converter)
        self.name, self.benefit = lowered.name, lowered.benefit
        self._body, self._lowered, self._mixin = function, lowered, mixin

    def _add_to(self, library: _lathe.Library) -> object:
        self._check_driver(library)
        native = self._native(library.context)
        roots = implementing_ops(self._mixin, library.context) if self._mixin else [self._lowered.root]
        try:
            converter = native.converter if native else None
            for root in roots:
                _lathe.add_conversion_pattern(
                    library, self._lowered._replace(root=root), converter, ConversionRewriter
                )
        except UsageError as error:
            raise UsageError(f"{self}: {error}") from None
        return self._lowered, native

    def _version(self, context: ir.Context) -> object:
        own = super()._version(context)
        return (own, _lathe.count_registered_ops(context)) if self._mixin else own

    def _names(self) -> Sequence[str]:
        return (self.name,)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls the function, so that one pattern can build on another."""
        return self._body(*arguments, **keywords)

    def __repr__(self) -> str:
        return f"conversion pattern '{self.name}' ({self._lowered.source})"


def conversion_pattern(
    root: OpName,
    type_converter: TypeConverter | None = None,
    *,
    benefit: int = 1,
    name: str | None = None,
    has_bounded_rewrite_recursion: bool = False,
) -> Callable[[Callable[..., object]], ConversionPattern]:
    """Makes a pattern of a function `(op, adaptor, rewriter)`, which must replace, erase or update `op`.

    `root` is an op's class or name, `ir.OpView` for any op, or an interface or base class of yours for each
    op that derives from it. With a `type_converter`, the adaptor's values have converted types. MLIR does not
    apply a pattern to what it made itself, unless it `has_bounded_rewrite_recursion`.
    """
    if inspect.isfunction(root):
        raise UsageError(
            "@lathe.conversion_pattern needs a root, as in @lathe.conversion_pattern(arith.AddIOp)"
        )
    mixin = root if isinstance(root, type) and is_op_mixin(root) else None
    root_name = None if mixin or root in (ir.OpView, ir.Operation) else op_name(root)
    check_converter(type_converter)

    def decorate(function: Callable[..., object]) -> ConversionPattern:
        own = getattr(function, "__name__", type(function).__name__) if name is None else name
        check_identity(own, benefit)
        try:
            check_function(function)
            inspect.signature(function).bind("op", "adaptor", "rewriter")
        except (UsageError, TypeError) as error:
            raise UsageError(
                f"pattern '{own}' must be a function of (op, adaptor, rewriter): {error}"
            ) from None

        recursive, call = bool(has_bounded_rewrite_recursion), partial(_call_with_adaptor, function)
        lowered = _Lowered(own, source_of(function), benefit, root_name, recursive, call)
        return ConversionPattern(function, lowered, type_converter, mixin)

    return decorate


class _BuiltIn(_Converting):
    def __init__(self, sets: Sequence[str], converter: TypeConverter | None) -> None:
        super().__init__(converter)
        self._sets = sets

    def _add_to(self, library: _lathe.Library) -> object:
        native = self._native(library.context)
        for name in self._sets:
            converter = None
            if name.endswith((_TO_LLVM, _TYPES)):
                assert native
                self._check_driver(library)
                converter = native.converter
            _lathe.add_set(library, _lathe.set_names().index(name), converter)
        return native

    def __repr__(self) -> str:
        return f"conversion_patterns({', '.join(map(repr, self._sets))})"


def conversion_pattern_names() -> list[str]:
    """The names that `conversion_patterns` takes."""
    return _lathe.set_names()


def conversion_patterns(*names: str, type_converter: TypeConverter | None = None) -> PatternSource:
    """MLIR's own patterns, by the names of their sets.

    The sets that end in `-to-llvm` take an `LLVMTypeConverter`, and make one if none is given. Those that
    end in `-types` need a converter of any kind.
    """
    known = _lathe.set_names()
    if not names or not all(isinstance(name, str) for name in names):
        raise UsageError(f"expected names of sets, not {names!r}; there are {', '.join(known)}")
    if type_converter is None and any(name.endswith(_TO_LLVM) for name in names):
        type_converter = LLVMTypeConverter()
    for name in names:
        if name not in known:
            advice = nearest(name, known) or f"; there are {', '.join(known)}"
            raise UsageError(f"there is no pattern set named '{name}'{advice}")
        if name.endswith(_TO_LLVM) and not isinstance(type_converter, LLVMTypeConverter):
            raise UsageError(f"the set '{name}' needs a lathe.LLVMTypeConverter, not {type_converter!r}")
        if name.endswith(_TYPES) and type_converter is None:
            raise UsageError(f"the set '{name}' needs a type_converter")
    return _BuiltIn(list(dict.fromkeys(names)), type_converter)
