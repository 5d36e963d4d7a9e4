"""The entry point of `lathe-reduce`, which would otherwise take longer to start than to reduce a file."""

import os
import sys

from .starting import import_quickly


def main() -> int:
    status: int = import_quickly("mlir_lathe.cli.reduce").main()
    # Taking Python and MLIR apart costs as much as several tests. The command has flushed all that it wrote,
    # but a plug-in may have left something to do at exit.
    if "mlir_lathe.passes.plugins" not in sys.modules:
        os._exit(status)
    return status
