"""The entry point of `lathe-opt`."""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import ctypes
import gc
import os
import sys

from .flags import needs_python, parse, values_of
from .installed import may_have_plugins

_WATCHING = (b"explain", b"trace-html", b"check-results")
_EXTENDING = (b"load", b"load-dialect-plugin", b"load-pass-plugin", b"irdl-file")


def main() -> int:
    # Python's own handler would not run until MLIR returns.
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    # Python ignores this one, which would make `lathe-opt | head` a fatal error.
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)

    # A run calls few of the engine's functions, and binding them all would take longer than the run.
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_LAZY)
    _load_engine()
    from . import _main, running

    args = _main.expand_response_files([os.fsencode(arg) for arg in sys.argv])
    plugins = values_of(b"load", args)
    is_watched = any(values_of(flag, args) for flag in _WATCHING)
    if is_watched:
        args.insert(1, b"--mlir-disable-threading")  # Findings and traces then come in the order of the IR.
    elif not (any(values_of(flag, args) for flag in _EXTENDING) or needs_python(args) or may_have_plugins()):
        parsed = parse(args, [])
        return 0 if parsed and running.run(parsed["output"], None) else 1

    # What the imports make lives until the end, so looking for garbage among it is wasted.
    gc.disable()
    _import_bindings()
    from mlir_lathe.cli.opt import run_with_python

    gc.freeze()
    gc.enable()
    sys.setdlopenflags(flags)
    return run_with_python(args, plugins, is_watched)


def _load_engine() -> None:
    """Loads MLIR's library from where Python finds `mlir`, which need not be beside this package."""
    import mlir

    for folder in mlir.__path__:
        library = os.path.join(folder, "_mlir_libs", "libMLIRPythonCAPI.so")
        # `CDLL` itself would bind every function now. If this fails, importing the extension says why.
        ctypes.CDLL(None).dlopen(os.fsencode(library), os.RTLD_LAZY)


def _import_bindings() -> None:
    """Imports `mlir.ir`, but leaves NumPy, which it wants for four rare attributes, until one is built."""
    if "numpy" in sys.modules:
        return
    stand_in = sys.modules["numpy"] = type(sys)("numpy")
    try:
        import mlir.ir  # noqa: F401
    finally:
        del sys.modules["numpy"]
    vars(stand_in)["__getattr__"] = lambda name: getattr(__import__("numpy"), name)
