"""Loads the engine, and refuses one that the extension was not built for."""

import ctypes

from mlir._mlir_libs import _mlir

_EXPECTED_VERSION = (22, 1, 8)


def _loaded_version() -> tuple[int, ...]:
    parts = [ctypes.c_uint() for _ in _EXPECTED_VERSION]
    ctypes.CDLL(_mlir.__file__).LLVMGetVersion(*map(ctypes.byref, parts))
    return tuple(part.value for part in parts)


def _check(found: tuple[int, ...]) -> None:
    if found != _EXPECTED_VERSION:
        expected, actual = (".".join(map(str, version)) for version in (_EXPECTED_VERSION, found))
        raise ImportError(
            f"mlir-lathe needs MLIR {expected}, but the 'mlir' package at {_mlir.__file__} is MLIR {actual}. "
            "Install mlir-lathe in an environment without other MLIR bindings."
        )


_check(_loaded_version())
