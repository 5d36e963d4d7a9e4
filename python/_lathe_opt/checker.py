"""The entry point of `lathe-check`, which would otherwise take longer to start than to check a test."""

import os

from .starting import import_quickly


def main() -> int:
    # NumPy would start a thread for each core, which spins for a while and is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status: int = import_quickly("mlir_lathe.cli.check").main()
    return status
