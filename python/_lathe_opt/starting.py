"""Imports the part of `mlir_lathe` that a command needs, as fast as it can be done."""

import gc
import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


def import_quickly(name: str) -> ModuleType:
    # A run calls few of the engine's functions, and binding them all would take longer than the run.
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)
    # What the imports make lives until the end, so looking for garbage among it is wasted.
    gc.disable()
    sys.meta_path.insert(0, _LazyNumPy())
    module = importlib.import_module(name)
    gc.freeze()
    gc.enable()
    sys.setdlopenflags(flags)
    return module


class _LazyNumPy:
    """`mlir.ir` imports NumPy for four rare attributes. This lets it run only when it is first used.

    It must be a finder: an `import` statement would wake a lazy module that is in `sys.modules` already.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "numpy":
            return None
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.loader is not None:
            spec.loader = importlib.util.LazyLoader(spec.loader)
        return spec
