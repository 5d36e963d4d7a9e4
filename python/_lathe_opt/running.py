"""Runs `MlirOptMain`, and lets its output replace a file only if all went well."""

import os

from . import _main
from .flags import print_error


class _Failed(Exception):
    """MLIR has printed why."""


def run(output: str, hooks: "_main.ContextHooks | None") -> bool:
    if output == "-":
        return _main.run(hooks, b"-")
    from .replacing import replacing  # Its imports would slow each run that writes to a pipe.

    try:
        with replacing(output) as draft:
            if not _main.run(hooks, os.fsencode(draft)):
                raise _Failed
    except _Failed:
        return False
    except OSError as error:
        print_error(f"cannot open output file '{output}': {error.strerror}")
        return False
    return True
