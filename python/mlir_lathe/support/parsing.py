"""Reads IR that may be invalid."""

import codecs
import os

from mlir import ir

from .. import _lathe
from .errors import UsageError


def parse_unverified(
    source: str | bytes, *, source_name: str = "-", context: ir.Context | None = None
) -> ir.Module:
    """Like `ir.Module.parse`, for text or bytecode, but does not run the verifier.

    `source_name` is the file name in the locations.
    """
    data = source.encode() if isinstance(source, str) else source
    name = os.fsencode(source_name).decode(errors="backslashreplace")
    # MLIR's lexer would call a byte-order mark an "unexpected character".
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UsageError(f"{name} starts with a UTF-16 byte-order mark; save it as UTF-8")
    return _lathe.parse_unverified(data.removeprefix(codecs.BOM_UTF8), name, context)
