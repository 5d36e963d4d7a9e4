"""Assembly and object code for this CPU, through LLVM's C interface."""

from __future__ import annotations

import ctypes
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any, Literal

from mlir import ir
from mlir._mlir_libs import _mlir
from mlir.dialects import llvm

from ..support.errors import UsageError

_FILE_TYPES = {"assembly": 0, "object": 1}
_POSITION_INDEPENDENT = 2
_COSTLY_PASSES = "cgp", "constant-hoisting", "lsr", "machine-sink"


def _call(name: str, result: Any, *arguments: object) -> Any:
    function = ctypes.CDLL(_mlir.__file__)[f"LLVM{name}"]
    function.restype = result
    returned = function(*arguments)
    return c_void_p(returned) if result is c_void_p else returned


@cache
def host_features() -> list[str]:
    """As in `["+avx2", "-avx512f"]`."""
    text: str = _call("GetHostCPUFeatures", c_char_p).decode()
    return [feature for feature in text.split(",") if feature]


def optimize_machine_code(enabled: bool) -> None:
    """Sets whether LLVM's costly passes over machine code and loops run from now on, in the whole process.

    An execution engine runs them at any level. They take most of the time of compiling unoptimized code, and
    more than quadratic time in the depth of its loops.
    """
    flags = [
        f"-optimize-regalloc={enabled:d}",
        *(f"-disable-{name}={not enabled:d}" for name in _COSTLY_PASSES),
    ]
    arguments = (c_char_p * (1 + len(flags)))(b"lathe", *map(str.encode, flags))
    _call("ParseCommandLineOptions", None, len(arguments), arguments, b"")


def compile_for_host(module: ir.Operation, opt_level: int, form: Literal["assembly", "object"]) -> bytes:
    """Takes a module of the `llvm` dialect. An execution engine must have set up the target before."""
    text = llvm.translate_module_to_llvmir(module).encode()  # type: ignore[attr-defined]
    target, parsed, output, message = c_void_p(), c_void_p(), c_void_p(), c_char_p()

    def check(failed: int) -> None:
        if failed:
            raise UsageError(f"cannot compile the module: {(message.value or b'').decode(errors='replace')}")

    with ExitStack() as stack:

        def owned(disposer: str, handle: c_void_p) -> c_void_p:
            stack.callback(_call, disposer, None, handle)
            return handle

        triple, cpu = _call("GetDefaultTargetTriple", c_char_p), _call("GetHostCPUName", c_char_p)
        check(_call("GetTargetFromTriple", c_int, triple, byref(target), byref(message)))
        settings = triple, cpu, ",".join(host_features()).encode(), opt_level, _POSITION_INDEPENDENT, 0
        machine = owned("DisposeTargetMachine", _call("CreateTargetMachine", c_void_p, target, *settings))
        context = owned("ContextDispose", _call("ContextCreate", c_void_p))
        source = _call(
            "CreateMemoryBufferWithMemoryRangeCopy", c_void_p, text, c_size_t(len(text)), b"module"
        )
        check(_call("ParseIRInContext", c_int, context, source, byref(parsed), byref(message)))
        _call("SetTarget", None, parsed, triple)
        layout = owned("DisposeTargetData", _call("CreateTargetDataLayout", c_void_p, machine))
        _call("SetModuleDataLayout", None, parsed, layout)

        options = owned("DisposePassBuilderOptions", _call("CreatePassBuilderOptions", c_void_p))
        for option in "LoopUnrolling", "LoopInterleaving", "LoopVectorization", "SLPVectorization":
            _call(f"PassBuilderOptionsSet{option}", None, options, 1)  # As the execution engine does.
        _call("RunPasses", c_void_p, parsed, f"default<O{opt_level}>".encode(), machine, options)
        emitting = machine, parsed, _FILE_TYPES[form], byref(message), byref(output)
        check(_call("TargetMachineEmitToMemoryBuffer", c_int, *emitting))
        owned("DisposeMemoryBuffer", output)
        return ctypes.string_at(
            _call("GetBufferStart", c_void_p, output), _call("GetBufferSize", c_size_t, output)
        )
