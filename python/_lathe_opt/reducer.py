"""The entry point of `lathe-reduce`, which would otherwise take longer to start than to reduce a file."""

import gc
import os
import sys

from .command import _import_bindings


def main() -> int:
    # As in `lathe-opt`: bind the engine's functions when they are called, and look for no garbage in imports.
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)
    gc.disable()
    _import_bindings()
    import mlir_lathe.cli.reduce

    gc.freeze()
    gc.enable()
    sys.setdlopenflags(flags)
    return mlir_lathe.cli.reduce.main()
