"""Turns a failed assertion or a division that traps into an exception, where it would end the process."""

import ctypes
import threading
from typing import Any

from mlir import ir
from mlir.dialects import llvm

from ..analysis.ops import constant_value
from ..support.walking import Value, ops_under, place_of, text_of
from .assertions import guard_loops, problem_of
from .building import compute, constant, element_of, make, shaped_like

JUMP_BYTES = 1024
"""The room for a `jmp_buf`, just before a frame."""

_DIVISIONS = ("llvm.sdiv", "llvm.srem", "llvm.udiv", "llvm.urem")
_SUPPORT = """
llvm.func @_setjmp(!llvm.ptr) -> i32 attributes {passthrough = ["returns_twice"]}
llvm.func @_longjmp(!llvm.ptr, i32)
llvm.func @lathe.failed(i64) -> !llvm.ptr
llvm.func internal @lathe.require(%holds: i1, %site: i64) {
  llvm.cond_br %holds, ^holds, ^fails
^holds:
  llvm.return
^fails:
  %one = llvm.mlir.constant(1 : i32) : i32
  %jump = llvm.call @lathe.failed(%site) : (i64) -> !llvm.ptr
  llvm.call @_longjmp(%jump, %one) : (!llvm.ptr, i32) -> ()
  llvm.unreachable
}"""


class Escape:
    def __init__(self) -> None:
        self.problems: list[str] = []
        """What each assertion's failure means."""
        self._call = threading.local()

    def guard_buffers(self, module: ir.Operation) -> None:
        """Guards the assertions, and the sizes of `linalg` ops, which a wrong argument easily upsets."""
        for op in ops_under(module):
            if op.name.startswith("linalg.") and len(op.regions):
                with ir.InsertionPoint(op), op.location:
                    guard_loops(op)
        for op in ops_under(module):
            if op.name == "cf.assert":
                with ir.InsertionPoint(op), op.location:
                    self._require(module, op.operands[0], problem_of(text_of(op, "msg")) + place_of(op))
                op.erase()

    def guard_divisions(self, module: ir.Operation) -> None:
        """Takes a module of the `llvm` dialect, where all that can trap has become one of four ops."""
        for op in ops_under(module):
            if op.name not in _DIVISIONS or _is_harmless(op.operands[1]):
                continue
            with module.context, ir.InsertionPoint(op), op.location:
                # A lane that nothing uses may be poison, and LLVM would then drop the test.
                dividend, divisor = (make("llvm.freeze", each.type, each) for each in op.operands)
                op.operands[0], op.operands[1] = dividend, divisor
                traps = {"a division by zero": _equals(divisor, 0)}
                if op.name.startswith("llvm.s"):
                    lowest = _equals(dividend, -(1 << element_of(dividend.type).width - 1))
                    traps["a quotient that overflows"] = compute("llvm.and", lowest, _equals(divisor, -1))
                for problem, lanes in traps.items():
                    is_vector = isinstance(lanes.type, ir.VectorType)
                    found = (
                        make("llvm.intr.vector.reduce.or", element_of(lanes.type), lanes)
                        if is_vector
                        else lanes
                    )
                    self._require(
                        module, _equals(found, 0), f"has undefined behaviour ({problem}){place_of(op)}"
                    )

    def _require(self, module: ir.Operation, holds: Value, problem: str) -> None:
        if not self.problems:
            support = ir.Module.parse(_SUPPORT)
            for function in list(support.body):
                module.regions[0].blocks[0].append(function)
        site = constant(ir.IntegerType.get_signless(64), len(self.problems), "llvm.mlir.constant")
        llvm.CallOp(None, [holds, site], [], [], callee="lathe.require")  # type: ignore[no-untyped-call]
        self.problems.append(problem)

    def symbols(self) -> dict[str, Any]:
        return {"lathe.failed": ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64)(self._failed)}

    def begin(self, frame: int) -> None:
        self._call.jump, self._call.problem = frame - JUMP_BYTES, ""

    @property
    def problem(self) -> str:
        """Why this thread's last call did not return, if it did not."""
        return str(self._call.problem)

    def _failed(self, site: int) -> int:
        self._call.problem = self.problems[site]
        return int(self._call.jump)


def _is_harmless(divisor: Value) -> bool:
    number = constant_value(divisor)
    return isinstance(number, ir.IntegerAttr) and element_of(divisor.type).width <= 64 and number.value > 0


def _equals(value: Value, number: int) -> Any:
    other, bits = constant(value.type, number, "llvm.mlir.constant"), ir.IntegerType.get_signless(1)
    return make(
        "llvm.icmp", shaped_like(value.type, bits), value, other, predicate=ir.Attribute.parse("0 : i64")
    )
