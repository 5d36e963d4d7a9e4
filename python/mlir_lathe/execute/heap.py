"""Keeps track of what compiled code allocates, so that a call leaks nothing."""

from __future__ import annotations

import ctypes
import threading
import weakref
from ctypes import CFUNCTYPE, c_size_t, c_void_p
from typing import Any

import numpy as np
from mlir import ir

from ..support.walking import ops_under, symbols_of, text_of
from .buffers import Buffer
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

    def hook(self, module: ir.Operation) -> dict[str, Any]:
        """Returns the functions to link to a module of the `llvm` dialect, unless it can keep a pointer."""
        symbols = dict(symbols_of(module))
        if any(
            op.name == "llvm.mlir.global" and "ptr" in str(op.attributes["global_type"])
            for op in symbols.values()
        ):
            return {}
        hooks = {"malloc": _MALLOC(self._allocate), "free": _FREE(self._deallocate)}
        hooks = {
            name: hook
            for name, hook in hooks.items()
            if name in symbols and not len(symbols[name].regions[0].blocks)
        }
        # A loop that frees what it allocates need not come back to Python for that.
        for op in ops_under(module) if hooks else ():
            if op.name == "llvm.call" and op.location.is_a_name() and op.location.name_str == SCOPED:
                name = text_of(op, "callee")
                if (direct := f"lathe.{name}") not in hooks:
                    symbols[name].clone(ir.InsertionPoint(symbols[name])).attributes["sym_name"] = (
                        ir.StringAttr.get(direct)
                    )
                    hooks[direct] = _malloc if name == "malloc" else _free
                op.attributes["callee"] = ir.FlatSymbolRefAttr.get(direct)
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
