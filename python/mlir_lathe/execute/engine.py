"""From a module in the `llvm` dialect to functions that Python can call."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from mlir import ir
from mlir.execution_engine import ExecutionEngine

from ..support.errors import UsageError
from ..support.walking import has_body, ops_under, symbols_of, text_of
from .bfloat16 import round_exactly

_PACKED = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_REFERENCES = {"llvm.call": "callee", "llvm.invoke": "callee", "llvm.mlir.addressof": "global_name"}


def external_symbols(module: ir.Operation) -> list[str]:
    """The functions and globals that the module uses, and does not define."""
    used = used_symbols(module)
    return [name for name, op in symbols_of(module) if name in used and _is_external(op)]


def used_symbols(module: ir.Operation) -> set[str]:
    return {
        text_of(op, name)
        for op in ops_under(module)
        if (name := _REFERENCES.get(op.name)) and name in op.attributes
    }


def _is_external(op: ir.Operation) -> bool:
    if has_body(op) or "value" in op.attributes:
        return False
    return op.attributes["linkage"] == ir.Attribute.parse("#llvm.linkage<external>", op.context)


def _passes_one_bit_vectors(module: ir.Operation) -> bool:
    """With AVX-512, the instruction selector that LLVM uses for unoptimized code aborts on such a call."""
    functions = (op for _, op in symbols_of(module) if op.name == "llvm.func")
    return any("vector<1xi1>" in str(op.attributes["function_type"]) for op in functions)


@cache
def load_support_libraries() -> None:
    """Lets compiled code find what LLVM's code generator calls."""
    for name in "libm.so.6", "libgcc_s.so.1":
        ctypes.CDLL(name, ctypes.RTLD_GLOBAL)


class Engine:
    """Compiles a module. `symbols` has C functions or addresses, for what it only declares."""

    def __init__(
        self,
        module: ir.Module,
        symbols: dict[str, Any],
        opt_level: int,
        shared_libs: Sequence[str] = (),
        may_have_bf16: bool = True,
    ) -> None:
        load_support_libraries()
        if may_have_bf16:
            round_exactly(module)
        if opt_level == 0 and _passes_one_bit_vectors(module.operation):
            opt_level = 1
            for _, op in symbols_of(module.operation):
                if "optimize_none" in op.attributes:
                    del op.attributes["optimize_none"]

        errors: list[str] = []

        def collect(diagnostic: ir.Diagnostic) -> bool:
            errors.append(diagnostic.message)
            return True

        collecting: Any = module.context.attach_diagnostic_handler(collect)
        try:
            with collecting:
                self._engine = ExecutionEngine(module, opt_level, list(shared_libs), False)  # type: ignore[call-arg]
        except RuntimeError as error:
            raise UsageError(f"cannot compile the module: {'; '.join(errors) or error}") from None
        self._symbols = symbols  # The engine holds only their addresses.
        for name, function in symbols.items():
            self._engine.raw_register_runtime(name, ctypes.cast(function, ctypes.c_void_p))

    def address(self, name: str) -> int:
        """Returns the address of a function that takes an array of pointers to the arguments of `name`."""
        if not (address := self._engine.raw_lookup(name)):
            raise UsageError("cannot link the module: LLVM calls a function that this process does not have")
        self._engine.initialize()  # type: ignore[attr-defined]
        return address

    def entry(self, name: str) -> Callable[[int], None]:
        """Returns a function of the module that takes one pointer."""
        packed = _PACKED(self.address(name))
        return lambda pointer: packed(ctypes.byref(ctypes.pointer(ctypes.c_void_p(pointer))))
