"""The entry point of `lathe-opt`."""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import ctypes
import os
import sys

from .flags import NATIVE_EXTENSIONS, needs_python, parse, values_of
from .installed import may_have_plugins

_WATCHING = (b"explain", b"trace-html", b"check-results")
_EXTENDING = (b"load", *NATIVE_EXTENSIONS)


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

    sys.setdlopenflags(flags)
    args = _main.expand_response_files([os.fsencode(arg) for arg in sys.argv])
    plugins = values_of(b"load", args)
    is_watched = any(values_of(flag, args) for flag in _WATCHING)
    if is_watched:
        args.insert(1, b"--mlir-disable-threading")  # Findings and traces then come in the order of the IR.
    elif not (any(values_of(flag, args) for flag in _EXTENDING) or needs_python(args) or may_have_plugins()):
        parsed = parse(args, [])
        return 0 if parsed and running.run(parsed["output"], None) else 1

    from .starting import import_quickly

    status: int = import_quickly("mlir_lathe.cli.opt").run_with_python(args, plugins, is_watched)
    return status


def _load_engine() -> None:
    """Loads MLIR's library from where Python finds `mlir`, which need not be beside this package."""
    import mlir

    for folder in mlir.__path__:
        library = os.path.join(folder, "_mlir_libs", "libMLIRPythonCAPI.so")
        # `CDLL` itself would bind every function now. If this fails, importing the extension says why.
        ctypes.CDLL(None).dlopen(os.fsencode(library), os.RTLD_LAZY)
