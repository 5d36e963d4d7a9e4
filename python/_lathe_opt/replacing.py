"""Replaces a file only when its successor is whole. Every output of the package goes through here."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

# These name a descriptor, whose owner would never see a new file.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def is_replaceable(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a regular file, or nothing yet."""
    if os.path.abspath(path).startswith(_DESCRIPTORS):
        return False
    return os.path.isfile(path) or not os.path.exists(path)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` if the block ends without an exception.

    A link is followed, and the old file's permissions are kept. A pipe or a device cannot be replaced, so it
    is given as it is.
    """
    if not is_replaceable(path):
        yield Path(path)
        return
    target = Path(os.path.realpath(path))
    # The suffix stays, as some writers choose a format by it.
    draft = target.with_name(f".lathe-{os.urandom(6).hex()}{target.suffix[:16]}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        # A file system may find that it is full only now.
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)
