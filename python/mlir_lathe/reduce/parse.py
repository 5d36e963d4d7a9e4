"""Reads IR that may be invalid."""

from mlir import ir

from .. import _lathe


def parse_unverified(
    source: str | bytes, *, source_name: str = "-", context: ir.Context | None = None
) -> ir.Module:
    """Like `ir.Module.parse`, for text or bytecode, but does not run the verifier.

    `source_name` is the file name in the locations.
    """
    data = source.encode() if isinstance(source, str) else source
    return _lathe.parse_unverified(data, source_name, context)
