"""The rewriter that a conversion pattern is given."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from mlir import ir

from .. import _lathe
from ..rewrite.rewriter import Rewriter
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value
from .callbacks import types_of
from .converter import Converted, TypeConverter, check_converter


def _as_list(entries: Any, what: str) -> list[object]:
    if not isinstance(entries, Iterable) and not hasattr(entries, "__getitem__"):
        raise UsageError(f"expected a list with {what}, not {entries!r}")
    return list(entries)


def _signature_of(block: ir.Block, converter: TypeConverter) -> list[Converted]:
    signature: list[Converted] = []
    for argument in block.arguments:
        converted = converter.convert_type(argument)
        if converted is None:
            raise UsageError(f"the type converter has no conversion for a block argument of {argument.type}")
        signature.append(converted)
    return signature


class ConversionRewriter(Rewriter):
    """A `Rewriter` whose replacements may have other types, and whose changes can be rolled back."""

    __slots__ = ()

    def replace_op_with_multiple(self, op: AnyOp, values: Sequence[Value | Sequence[Value]]) -> None:
        """Like `replace_op`, with a list of values for each result."""
        _lathe.replace_op_with_multiple(self, op, _as_list(values, "the values for each result"))

    def get_remapped_value(self, value: Value) -> Value | list[Value]:
        """What the adaptor would have for `value`, were it an operand."""
        return _lathe.remap_value(self, value)

    def apply_signature_conversion(
        self, block: ir.Block, signature: Sequence[Converted], converter: TypeConverter | None = None
    ) -> ir.Block:
        """Replaces `block` by one with other arguments, and returns that.

        `signature` has a type or a list of types for each argument. Further entries add arguments.
        `converter` materializes the old arguments for ops that still use them.
        """
        check_converter(converter)
        if not isinstance(block, ir.Block):
            raise UsageError(f"expected an ir.Block, got {type(block).__name__}")
        context = block.owner.context
        entries = [types_of(entry, context) for entry in _as_list(signature, "the types for each argument")]
        if len(entries) < len(block.arguments):
            raise UsageError(
                f"the block has {len(block.arguments)} arguments, "
                f"but the signature has {len(entries)} entries; drop one with []"
            )
        return _lathe.convert_signature(self, block, entries, converter and converter._native(context))

    def convert_region_types(
        self, region: ir.Region, converter: TypeConverter, entry_signature: Sequence[Converted] | None = None
    ) -> ir.Block | None:
        """Converts the arguments of each block in `region`, and returns the new entry block."""
        self._check()
        if not isinstance(region, ir.Region) or not isinstance(converter, TypeConverter):
            raise UsageError(f"expected a region and a type converter, not {region!r} and {converter!r}")
        work = [
            (block, _signature_of(block, converter) if index or entry_signature is None else entry_signature)
            for index, block in enumerate(region)
        ]
        blocks = [self.apply_signature_conversion(block, signature, converter) for block, signature in work]
        return blocks[0] if blocks else None
