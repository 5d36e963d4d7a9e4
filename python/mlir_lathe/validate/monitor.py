"""The run-time support of instrumented code. It is compiled once, and children inherit it."""

import ctypes
import enum
import importlib
from functools import cache
from pathlib import Path

from mlir import ir

from ..execute.engine import Engine, used_symbols
from ..execute.lowering import lower_to_llvm
from ..support.errors import UsageError
from ..support.parsing import parse_unverified
from ..support.walking import has_body, symbols_of

# The marks that a value can have.
POISON = 1
"""It is poison, or was read from memory that nothing had written."""
ANY_SIGN = 2
"""It comes from a zero or a NaN whose sign is left open."""
RELAXED = 4
"""It comes from an op whose fastmath flags allow other values."""
MARKS = 0x0F

READABLE, WRITABLE = 0x80, 0x40

PREFIX = "lathe."
SCRATCH_BYTES = 1 << 20
SCRATCH_AREAS = ("calls", "blocks", "addresses", "mask", "marks", "globals", "reached", "gaps")

NATIVE_SPEED = 40
"""About how many steps code takes at native speed in the time of one guarded step."""

_COUNTERS = "depth steering fault left right race levels is_atomic"
_COUNTERS += " heap_blocks heap_bytes stack_bytes stack_weight stack_blocks"


class Fault(enum.IntEnum):
    """Why a run did not return."""

    OUT_OF_STEPS = 1
    OUT_OF_MEMORY = 2
    UNDEFINED = 3
    POISON_USED = 4
    BAD_ACCESS = 5
    TOO_DEEP = 6
    CRASH = 7


class Monitor:
    def __init__(self) -> None:
        self.context = ir.Context()
        """For children to compile in. It has no threads, and none of the user's dialects."""
        self.context.enable_multithreading(False)
        self.context.allow_unregistered_dialects = True
        # Upstream imports these when it first meets one of their ops, which each child would do anew.
        for dialect in "affine", "arith", "builtin", "cf", "func", "math", "memref", "scf", "vector":
            importlib.import_module(f"mlir.dialects.{dialect}")

        with self.context, ir.Location.unknown():
            module = ir.Module.parse(Path(__file__).with_suffix(".mlir").read_text())
            lower_to_llvm(module.operation)
            defined = {name: op for name, op in symbols_of(module.operation) if name[0] != "_"}
            self._types = {
                name: op.attributes["function_type"] for name, op in defined.items() if has_body(op)
            }
            addresses = table_of(module, [(name, None) for name in defined])
            self._engine = Engine(module, {}, opt_level=2)
        table = (ctypes.c_int64 * (2 * len(defined)))()
        self._engine.entry(addresses)(ctypes.addressof(table))
        self.addresses = dict(zip(defined, table[::2], strict=True))
        self._scratch = ctypes.create_string_buffer(SCRATCH_BYTES * len(SCRATCH_AREAS))
        start = ctypes.addressof(self._scratch)
        self._areas = {area: start + index * SCRATCH_BYTES for index, area in enumerate(SCRATCH_AREAS)}
        self.state = {name: self.variable(name) for name in defined if name not in self._types}
        """Its globals."""
        self._counters = [self.state[name] for name in _COUNTERS.split()]
        self.run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.addresses["run"])
        self.set_rounding = ctypes.CFUNCTYPE(None, ctypes.c_int32)(self.addresses["set_rounding"])
        self.run_many = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 5)(self.addresses["run_many"])

    def reset(self, entry: int, rounding: int, blocks: int) -> None:
        """Prepares a run of the code at `entry`, which has that many blocks."""
        for counter in self._counters:
            counter.value = 0
        self.state["entry"].value, self.state["rounding"].value = entry, rounding
        ctypes.memset(self.addresses["freed"], 0, 8 * 64)
        ctypes.memset(self.scratch("reached"), 0, blocks)

    def scratch(self, area: str, offset: int = 0, size: int = 0) -> int:
        """The address of some bytes in an area through which instrumented code passes what it knows."""
        if offset + size > SCRATCH_BYTES:
            raise UsageError("its values are too many or too large to keep track of")
        return self._areas[area] + offset

    def variable(self, name: str) -> ctypes.c_int64:
        return ctypes.c_int64.from_address(self.addresses[name])

    def declare_in(self, module: ir.Operation) -> dict[str, int]:
        """Declares those of the monitor's functions that a module calls. Returns the addresses to link."""
        used = [name.removeprefix(PREFIX) for name in sorted(used_symbols(module)) if name.startswith(PREFIX)]
        known, end = dict(symbols_of(module)), ir.InsertionPoint(module.regions[0].blocks[0])
        for name in used:
            if name in self._types and PREFIX + name not in known:
                attributes = {
                    "sym_name": ir.StringAttr.get(PREFIX + name),
                    "function_type": self._types[name],
                }
                ir.Operation.create("llvm.func", attributes=attributes, regions=1, ip=end)
        return {
            PREFIX + name: self.addresses[name]
            for name in used
            if name in self.addresses and not (PREFIX + name in known and has_body(known[PREFIX + name]))
        }


def table_of(module: ir.Module, symbols: list[tuple[str, ir.Type | None]]) -> str:
    """Adds a function that writes the address of each symbol, and the size of its type. Returns its name."""
    lines = ["llvm.func @lathe.table(%table: !llvm.ptr) {", "%null = llvm.mlir.zero : !llvm.ptr"]
    for index, (name, type) in enumerate(symbols):
        lines += [
            f"%a{index} = llvm.mlir.addressof {ir.FlatSymbolRefAttr.get(name)} : !llvm.ptr",
            f"%s{index} = llvm.getelementptr %null[1] : (!llvm.ptr) -> !llvm.ptr, {type or 'i8'}",
        ]
        for field, offset in ("a", 2 * index), ("s", 2 * index + 1):
            lines += [
                f"%t{offset} = llvm.getelementptr %table[{offset}] : (!llvm.ptr) -> !llvm.ptr, i64",
                f"llvm.store %{field}{index}, %t{offset} : !llvm.ptr, !llvm.ptr",
            ]
    parsed = parse_unverified("\n".join([*lines, "llvm.return }"]), context=module.context)
    module.body.append(parsed.body.operations[0])
    return "lathe.table"


@cache
def get_monitor() -> Monitor:
    return Monitor()
