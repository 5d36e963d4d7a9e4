"""The entry point of `lathe-reduce`, which would otherwise take longer to start than to reduce a file."""

import gc
import importlib.util
import os
import sys

from .command import _import_bindings


def main() -> int:
    # As in `lathe-opt`: bind the engine's functions when they are called, and look for no garbage in imports.
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)
    gc.disable()
    _import_bindings()

    # The package's `__init__.py` imports all of it, so that runs only when the reducer asks for it.
    spec = importlib.util.find_spec("mlir_lathe")
    assert spec is not None
    loader = spec.loader
    assert loader is not None
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    import mlir_lathe._engine
    import mlir_lathe.cli.reduce

    gc.freeze()
    gc.enable()
    sys.setdlopenflags(flags)
    return mlir_lathe.cli.reduce.main(finish_import=lambda: loader.exec_module(package))
