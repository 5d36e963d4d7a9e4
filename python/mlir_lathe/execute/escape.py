"""Turns a failed assertion in compiled code into an exception, where it would end the process."""

import ctypes
import threading
from typing import Any

from mlir import ir
from mlir.dialects import llvm

from ..support.walking import ops_under, place_of, text_of
from .assertions import Predicate, guard_loops, integer_constant, problem_of, require

JUMP_BYTES = 1024
"""The room for a `jmp_buf`, just before a frame."""

_DIVISIONS = tuple(
    f"{dialect}.{name}"
    for dialect in ("arith", "index")
    for name in ("divs", "divu", "rems", "remu", "ceildiv", "floordiv")
)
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

    def guard(self, module: ir.Operation) -> None:
        """Guards divisions and the sizes of `linalg` ops too, which a wrong argument easily upsets."""
        for op in ops_under(module):
            if op.name.startswith("linalg.") and len(op.regions):
                with ir.InsertionPoint(op), op.location:
                    guard_loops(op)
        for op in ops_under(module):
            if op.name.startswith(_DIVISIONS) and not isinstance(op.operands[1].type, ir.ShapedType):
                with ir.InsertionPoint(op), op.location:
                    require(Predicate.ne, op.operands[1], 0, "a division by zero")
        for op in ops_under(module):
            if op.name == "cf.assert":
                with ir.InsertionPoint(op), op.location:
                    site = integer_constant(ir.IntegerType.get_signless(64), len(self.problems))
                    llvm.CallOp(None, [op.operands[0], site], [], [], callee="lathe.require")  # type: ignore[no-untyped-call]
                self.problems.append(problem_of(text_of(op, "msg")) + place_of(op))
                op.erase()
        if self.problems:
            support = ir.Module.parse(_SUPPORT)
            for function in list(support.body):
                module.regions[0].blocks[0].append(function)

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
