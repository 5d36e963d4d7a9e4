"""Keeps track of what compiled code allocates, so that a call leaks nothing."""

from __future__ import annotations

import ctypes
import threading
import weakref
from ctypes import CFUNCTYPE, c_size_t, c_void_p
from typing import Any

import numpy as np
from mlir import ir

from ..support.walking import has_body, ops_under, symbols_of, text_of
from .buffers import Buffer
from .building import TEMPORARY, is_named
from .memory import SCOPED
from .signature import Array

_LIBC = ctypes.CDLL(None)
_MALLOC = CFUNCTYPE(c_void_p, c_size_t)
_FREE = CFUNCTYPE(None, c_void_p)
_malloc, _free = _MALLOC(("malloc", _LIBC)), _FREE(("free", _LIBC))


class Heap(threading.local):
    """What a call has allocated and not freed. Nothing else can reach that once it has returned."""

    def __init__(self) -> None:
        self._live: dict[int, int] = {}
        """The size of each block, by its address."""

    def hook(self, module: ir.Operation, has_libraries: bool) -> dict[str, Any]:
        """Returns the functions to link to a module of the `llvm` dialect.

        A library or a global can keep a pointer past the call, though not one to the lowering's temporaries.
        """
        symbols = dict(symbols_of(module))
        may_keep = has_libraries or any(
            op.name == "llvm.mlir.global" and "ptr" in str(op.attributes["global_type"])
            for op in symbols.values()
        )
        declared = [name for name in ("malloc", "free") if name in symbols and not has_body(symbols[name])]
        tracked = {"malloc": _MALLOC(self._allocate), "free": _FREE(self._deallocate)}
        hooks: dict[str, Any] = {}
        for op in ops_under(module) if declared else ():
            if op.name != "llvm.call" or "callee" not in op.attributes:
                continue
            # A loop that frees what it allocates need not come back to Python for that.
            if (name := text_of(op, "callee")) not in declared or is_named(op, SCOPED):
                continue
            if name == "malloc" and may_keep and not is_named(op, TEMPORARY):
                continue
            if (hook := f"lathe.{name}") not in hooks:
                declaration = symbols[name].clone(ir.InsertionPoint(symbols[name]))
                declaration.attributes["sym_name"], hooks[hook] = ir.StringAttr.get(hook), tracked[name]
            op.attributes["callee"] = ir.FlatSymbolRefAttr.get(hook)
        return hooks

    def hand_over(self, buffer: Buffer, dtype: np.dtype[Any]) -> Array | None:
        """An array that owns the buffer's memory, if the call allocated that for little else."""
        size = self._live.get(buffer.allocated, 0)
        if not size or not (view := buffer.view(dtype)).flags.c_contiguous or 2 * view.nbytes < size:
            return None
        del self._live[buffer.allocated]
        weakref.finalize(view.base, _free, buffer.allocated).atexit = False
        return view

    def release(self) -> None:
        while self._live:
            _free(self._live.popitem()[0])

    def _allocate(self, size: int) -> int:
        address: int = _malloc(size)
        self._live[address] = size
        return address

    def _deallocate(self, address: int) -> None:
        self._live.pop(address, None)
        _free(address)
