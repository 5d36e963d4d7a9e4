"""The entry point of `lathe-reduce`, which would otherwise take longer to start than to reduce a file."""

import gc
import importlib
import os
import sys
from types import ModuleType

from .command import _import_bindings


def main() -> int:
    status: int = import_quickly("mlir_lathe.cli.reduce").main()
    return status


def import_quickly(name: str) -> ModuleType:
    # As in `lathe-opt`: bind the engine's functions when they are called, and look for no garbage in imports.
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)
    gc.disable()
    _import_bindings()
    module = importlib.import_module(name)
    gc.freeze()
    gc.enable()
    sys.setdlopenflags(flags)
    return module
