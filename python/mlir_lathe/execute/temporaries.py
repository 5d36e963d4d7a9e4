"""Has a call into an object file free the lowering's temporaries, as `Heap` does for a call from Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlir import ir
from mlir.dialects import llvm

from ..support.walking import Value, ops_under, symbols_of, text_of
from .building import TEMPORARY, is_named, make
from .memory import FREED, SCOPED


def free_on_return(module: ir.Operation, result_types: Mapping[str, Sequence[ir.Type]]) -> None:
    """Takes a module that `manage_memory` has seen, once it is lowered, and the types that it had before."""
    calls = [op for op in ops_under(module) if op.name == "llvm.call" and "callee" in op.attributes]
    unmanaged = [op for op in calls if not is_named(op, FREED) and not is_named(op, SCOPED)]
    loose = [op for op in unmanaged if text_of(op, "callee") == "malloc" and is_named(op, TEMPORARY)]
    if not loose:
        return
    with module.context:
        for op in loose:
            op.attributes["callee"] = ir.FlatSymbolRefAttr.get("lathe.keep")
        for op in unmanaged:
            if text_of(op, "callee") == "free":
                op.attributes["callee"] = ir.FlatSymbolRefAttr.get("lathe.drop")
        symbols = dict(symbols_of(module))
        for name, types in result_types.items():
            if (wrapper := symbols.get(f"_mlir_ciface_{name}")) is not None:
                _release_after(next(op for op in ops_under(wrapper) if op.name == "llvm.call"), types)
        support = ir.Module.parse(Path(__file__).with_suffix(".mlir").read_text())
        for name, op in list(symbols_of(support.operation)):
            if name not in symbols:
                module.regions[0].blocks[0].append(op)


def _release_after(call: ir.Operation, types: Sequence[Any]) -> None:
    """What is returned is the caller's to free."""
    pointer = ir.Type.parse("!llvm.ptr")
    with ir.InsertionPoint(call), call.location:
        mark = _call("mark", pointer)
    with ir.InsertionPoint.after(call), call.location:
        for index, type in enumerate(types):
            if isinstance(type, ir.ShapedType) and not isinstance(type, ir.VectorType):
                # An unranked descriptor has its rank, and then a pointer to a ranked one.
                position = ir.DenseI64ArrayAttr.get([index] * (len(types) > 1) + [0 if type.has_rank else 1])
                field = make("llvm.extractvalue", pointer, call.results[0], position=position)
                _call("spare", None, field if type.has_rank else make("llvm.load", pointer, field))
        _call("release", None, mark)


def _call(name: str, type: ir.Type | None, *operands: Value) -> Any:
    op = llvm.CallOp(type, operands, [], [], callee=f"lathe.{name}")  # type: ignore[no-untyped-call]
    return op.result if type else None
