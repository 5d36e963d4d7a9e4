"""Writes output files, so that a failure loses nothing that was there."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from .errors import UsageError

AnyPath: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` if the block ends without an exception.

    A link is followed, and the old file's permissions are kept. A pipe or a device cannot be replaced, so it is
    given as it is.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)
        return
    target = Path(os.path.realpath(path))
    # The suffix stays, as some writers choose a format by it.
    draft = target.with_name(f".lathe-{os.urandom(6).hex()}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: AnyPath, data: str | bytes) -> None:
    """Replaces `path` with all of `data`, or leaves it as it was. Text is written as UTF-8."""
    with replacing(path) as draft:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)


def refuse_to_overwrite(flag: str, output: AnyPath, sources: Iterable[tuple[str, AnyPath | int]]) -> None:
    """Raises if `output`, which `flag` named, is one of `sources`: each a role, and a path or a descriptor."""
    if not os.path.isfile(output):
        return
    for role, source in sources:
        if os.path.exists(source) and os.path.samestat(os.stat(source), os.stat(output)):
            raise UsageError(f"{flag} {os.fspath(output)} would overwrite {role}; name another file")
