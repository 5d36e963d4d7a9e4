"""Writes output files, so that a failure loses nothing that was there."""

import os
import tempfile
from collections.abc import Iterable
from typing import TypeAlias

# They stand there because `lathe-opt` needs them without importing this package.
from _lathe_opt.overwriting import find_overwrite
from _lathe_opt.replacing import is_replaceable, replacing

from .errors import UsageError

__all__ = [
    "AnyPath",
    "is_replaceable",
    "refuse_to_overwrite",
    "replacing",
    "scratch_descriptor",
    "write_file",
]

AnyPath: TypeAlias = str | os.PathLike[str]


def write_file(path: AnyPath, data: str | bytes) -> None:
    """Replaces `path` with all of `data`, or leaves it as it was. Text is written as UTF-8."""
    with replacing(path) as draft, open(draft, "wb") as file:
        file.write(data.encode() if isinstance(data, str) else data)


def refuse_to_overwrite(flag: str, output: AnyPath, sources: Iterable[tuple[str, AnyPath | int]]) -> None:
    """Raises if `output`, which `flag` named, is one of `sources`: each a role, with a path or descriptor."""
    if error := find_overwrite([(flag, output)], sources):
        raise UsageError(error)


def scratch_descriptor() -> int:
    """Opens a file without a name, which is gone once the caller has closed it."""
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
