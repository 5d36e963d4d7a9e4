"""Finds out whether a command would write over a file that it reads, or twice to one."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False  # `typing` is slow to import.
if TYPE_CHECKING:
    from collections.abc import Iterable


def find_overwrite(
    outputs: Iterable[tuple[str, str | os.PathLike[str]]],
    sources: Iterable[tuple[str, str | os.PathLike[str] | int]],
) -> str | None:
    """Returns an error, if there is one. An output comes with its flag, and a source with its role."""
    taken = {_identity(file): role for role, file in sources if os.path.exists(file)}
    for flag, path in outputs:
        if (identity := _identity(path)) is None:
            continue
        if identity in taken:
            return f"{flag} {os.fspath(path)} would overwrite {taken[identity]}; name another file"
        taken[identity] = f"the file of {flag}"
    return None


def _identity(file: str | os.PathLike[str] | int) -> object:
    """Equal for all names of one file. None for a device or a pipe, which loses nothing."""
    try:
        status = os.stat(file)
    except OSError:
        return None if isinstance(file, int) else os.path.realpath(file)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
