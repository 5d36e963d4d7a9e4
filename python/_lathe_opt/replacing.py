"""Replaces a file only when its successor is whole. Every output of the package goes through here.

It does without `pathlib` and `shutil`, whose imports would add a sixth to a run of `lathe-opt -o`.
"""

import contextlib
import os
import stat
from collections.abc import Iterator

# These name a descriptor, whose owner would never see a new file.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def is_replaceable(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a regular file, or nothing yet."""
    if os.path.abspath(path).startswith(_DESCRIPTORS):
        return False
    return os.path.isfile(path) or not os.path.exists(path)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[str]:
    """Gives a file to write, which takes the place of `path` if the block ends without an exception.

    A link is followed, and the old file's permissions are kept. A pipe or a device cannot be replaced, so it
    is given as it is.
    """
    if not is_replaceable(path):
        yield os.fspath(path)
        return
    target = os.path.realpath(path)
    # The suffix stays, as some writers choose a format by it.
    name = f".lathe-{os.urandom(6).hex()}{os.path.splitext(target)[1][:16]}"
    draft = os.path.join(os.path.dirname(target), name)
    try:
        open(draft, "xb").close()
        if os.path.exists(target):
            os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        yield draft
        # A file system may find that it is full only now.
        with open(draft, "rb") as file:
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
