"""Has a module of the `llvm` dialect take its memory from the monitor, and end its runs there."""

from __future__ import annotations

from mlir import ir

from ..execute.building import TEMPORARY, is_named
from ..support.walking import Value, has_body, ops_under, symbols_of, text_of
from .accesses import Accesses
from .emitter import Emitter, Site, callee_of, integer, is_constant
from .monitor import Monitor

BUILT_IN = ("malloc", "aligned_alloc", "free", "abort")
"""External functions whose calls become calls of the monitor."""

_UNBOUNDED = 1 << 20
"""The weight of an allocation whose size is not constant: more than all others of a module together."""


class Allocation:
    def __init__(self, module: ir.Operation, monitor: Monitor, sites: list[Site], moves_stack: bool) -> None:
        self._monitor, self._moves_stack = monitor, moves_stack
        symbols = dict(symbols_of(module))
        self.globals = {name: op for name, op in symbols.items() if op.name == "llvm.mlir.global"}
        """In the order of the table from which the code reads where the arena has them."""
        self.stack_weight = 0
        """What the monitor counts if each allocation on the stack is made once."""
        self._built_in = {name for name in BUILT_IN if name in symbols and not has_body(symbols[name])}
        for function in symbols.values():
            if function.name == "llvm.func" and has_body(function):
                self._emit = Emitter(function.regions[0].blocks[0], sites)
                self._accesses = Accesses(self._emit, monitor)
                for op in ops_under(function):
                    if handler := getattr(self, op.name.replace(".", "_").replace("llvm_", "_visit_"), None):
                        self._emit.move_before(op)
                        handler(op)

    def _replace(self, op: ir.Operation, address: Value | None = None) -> None:
        if address is not None:
            op.results[0].replace_all_uses_with(self._emit.make("inttoptr", op.results[0].type, address))
        op.erase()

    def _visit_alloca(self, op: ir.Operation) -> None:
        if not self._moves_stack:
            return
        emit, type, count = self._emit, ir.TypeAttr(op.attributes["elem_type"]).value, op.operands[0]
        # Descriptors and vectors are the lowering's own business, and LLVM keeps them in registers.
        weight = 0
        if isinstance(type, ir.IntegerType | ir.FloatType) and not _holds_descriptor(op):
            weight = 1 if _is_fixed(count) else _UNBOUNDED
        self.stack_weight += min(weight, 1)
        size = self._accesses.offset(type, self._accesses.size(count))
        self._replace(op, emit.call("stack_allocate", size, weight, emit.site(), result=integer(64)))

    def _visit_intr_stacksave(self, op: ir.Operation) -> None:
        if self._moves_stack:
            self._replace(op, self._emit.call("stack_top", result=integer(64)))

    def _visit_intr_stackrestore(self, op: ir.Operation) -> None:
        if self._moves_stack:
            self._emit.call("stack_release", self._accesses.address(op.operands[0]))
            self._replace(op)

    def _visit_mlir_addressof(self, op: ir.Operation) -> None:
        if (name := text_of(op, "global_name")) in self.globals:
            entry = self._monitor.scratch("globals", 8 * list(self.globals).index(name), 8)
            self._replace(op, self._emit.call("address_at", entry, result=integer(64)))

    def _visit_unreachable(self, op: ir.Operation) -> None:
        self._stop("reaches code that cannot be reached")

    def _visit_intr_trap(self, op: ir.Operation) -> None:
        self._stop("aborts")
        self._replace(op)

    def _visit_intr_assume(self, op: ir.Operation) -> None:
        self._emit.call("require", op.operands[0], self._emit.site("breaks an assumption"))
        self._replace(op)

    def _visit_call(self, op: ir.Operation) -> None:
        emit, callee = self._emit, callee_of(op)
        if callee not in self._built_in:
            return
        if callee == "abort":
            self._visit_intr_trap(op)
        elif callee == "free":
            emit.call("heap_free", self._accesses.address(op.operands[0]), emit.site())
            self._replace(op)
        else:
            size, weight = self._accesses.size(list(op.operands)[-1]), int(not is_named(op, TEMPORARY))
            self._replace(op, emit.call("heap_allocate", size, weight, emit.site(), result=integer(64)))

    def _stop(self, problem: str) -> None:
        self._emit.call("require", self._emit.constant(integer(1), 0), self._emit.site(problem))


def _is_fixed(value: Value) -> bool:
    """Whether it is computed from constants, which the lowering does not fold."""
    owner = value.owner
    if isinstance(owner, ir.Block) or not owner.name.endswith((".mul", ".add", ".constant")):
        return False
    return is_constant(value) or all(map(_is_fixed, owner.operands))


def _holds_descriptor(alloca: ir.Operation) -> bool:
    """The size of an unranked one is computed in bytes, from its rank."""
    return ir.TypeAttr(alloca.attributes["elem_type"]).value == integer(8) and not _is_fixed(
        alloca.operands[0]
    )
