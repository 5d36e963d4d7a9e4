"""Tries the C++ plug-ins and IRDL files that `lathe-opt` is given, since MLIR aborts on some wrong ones."""

import ctypes
import os

from mlir import ir

from _lathe_opt.flags import values_of

from ..support.errors import UsageError
from ..support.isolation import Died, call_isolated
from ..support.programs import last_words
from ..support.walking import ops_under, place_of

_ENTRY_POINTS = {
    "load-dialect-plugin": "mlirGetDialectPluginInfo",
    "load-pass-plugin": "mlirGetPassPluginInfo",
}
_PLUGIN_API_VERSION = 1


class _PluginInfo(ctypes.Structure):
    _fields_ = (
        ("api_version", ctypes.c_uint32),
        *((name, ctypes.c_void_p) for name in ("name", "version", "register")),
    )


def check_extensions(args: list[bytes]) -> None:
    for flag, entry_point in _ENTRY_POINTS.items():
        for path in values_of(flag.encode(), args):
            _check_plugin(flag, path, entry_point)
    for path in values_of(b"irdl-file", args):
        _check_irdl_file(path)


def _check_plugin(flag: str, path: str, entry_point: str) -> None:
    try:
        describe = ctypes.CDLL(path, os.RTLD_GLOBAL)[entry_point]
    except (OSError, AttributeError) as error:
        raise UsageError(f"--{flag} cannot load '{path}': {error}") from None
    describe.restype = _PluginInfo
    info = describe()
    if info.api_version != _PLUGIN_API_VERSION or not info.register:
        raise UsageError(f"--{flag} cannot load '{path}': it was not built for this version of MLIR")


def _check_irdl_file(path: str) -> None:
    """Raises only for what MLIR cannot report itself."""
    from mlir.dialects import irdl

    if not os.path.isfile(path):  # A pipe can be read only once.
        return
    context = ir.Context()
    context.enable_multithreading(False)
    with context:
        try:
            module = ir.Module.parseFile(path)
        except ir.MLIRError:
            return
        try:
            call_isolated(lambda: irdl.load_dialects(module))  # type: ignore[attr-defined]
        except RuntimeError:
            return
        except Died as death:
            predicates = [op for op in ops_under(module.operation) if op.name == "irdl.c_pred"]
            if predicates:
                why = f"the 'irdl.c_pred'{place_of(predicates[0])} is C++; --load takes the .td file itself"
            else:
                why = f"MLIR aborts on it: {last_words(death.errors) or death}"
            raise UsageError(f"cannot load the dialects of {path}: {why}") from None
