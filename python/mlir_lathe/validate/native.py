"""Prepares a module of the `llvm` dialect to run at native speed.

It keeps its assertions and counts its steps, but has no shadows. Of poison and the other marks, it tells only
whether any value had them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path

from mlir import ir

from ..support.parsing import parse_unverified
from ..support.walking import has_body, ops_under, reachable_from, symbols_of
from .accesses import Accesses
from .arithmetic import DIVISIONS, check_division, new_marks
from .emitter import Emitter, Site, callee_of, integer
from .instrument import is_computation
from .monitor import get_monitor

_LEAST_STEPS = 8
"""For each block, so that an empty loop uses up its steps about as fast as any other."""
_INDEX_ARITHMETIC = ("add", "sub", "mul", "getelementptr")
_ATOMIC = ("llvm.atomicrmw", "llvm.cmpxchg")


def make_native(
    module: ir.Module, entry: str, sites: list[Site], callbacks: Collection[str], has_own_stack: bool
) -> None:
    """`callbacks` are the functions that Python answers. It charges steps for them."""
    for name, function in symbols_of(module.operation):
        if function.name == "llvm.func" and has_body(function):
            _prepare(function, name == entry, sites, callbacks, has_own_stack)
    _link(module, "native.mlir")


def watch_rounds(module: ir.Module, functions: Iterable[ir.Operation], sites: list[Site]) -> int:
    """Has each access keep the stamps that show a conflict. Returns the monitor's `grain` for them."""
    smallest = 8
    for function in functions:
        emit = Emitter(function.regions[0].blocks[0], sites)
        accesses = Accesses(emit, get_monitor())
        for op in ops_under(function):
            if op.name not in _ATOMIC:
                emit.move_before(op)
                accesses.instrument(op.name.removeprefix("llvm."), op)
        smallest = min(smallest, accesses.smallest)
    _link(module, "rounds.mlir")
    return smallest.bit_length() - 1


def _link(module: ir.Module, file: str) -> None:
    support = parse_unverified(Path(__file__).with_name(file).read_text(), context=module.context)
    declared = dict(symbols_of(module.operation))
    for name, op in list(symbols_of(support.operation)):
        if name in declared:
            declared[name].erase()
        module.body.append(op)


def _prepare(
    function: ir.Operation, is_entry: bool, sites: list[Site], callbacks: Collection[str], has_own_stack: bool
) -> None:
    blocks = reachable_from(function.regions[0].blocks[0])
    order = {block: index for index, block in enumerate(blocks)}
    # Each cycle has an edge that leads back in this order.
    heads = {target for block in blocks for target in block.successors if order[target] <= order[block]}
    emit = Emitter(blocks[0], sites)
    for block, ops in [(block, [view.operation for view in block]) for block in blocks]:
        emit.move_before(ops[0])
        if block == blocks[0]:
            if is_entry:
                emit.call("resume")
            top = None if has_own_stack else emit.call("enter", emit.site(), result=integer(64))
        if block in heads or block == blocks[0]:
            emit.call("spend", max(len(ops), _LEAST_STEPS), emit.site())
        else:
            emit.call("count", len(ops), result=integer(64))
        for op, following in zip(ops, [*ops[1:], ops[-1]], strict=True):
            name = op.name.removeprefix("llvm.")
            emit.move_before(op)
            if name == "return":
                if top is not None:
                    emit.call("leave", top)
                if is_entry:
                    emit.call("pause")
            elif callee_of(op) in callbacks:
                emit.call("pause")
                emit.move_before(following)
                emit.call("resume")
            elif is_computation(name, op):
                _watch(emit, name, op, following)


def _watch(emit: Emitter, name: str, op: ir.Operation, following: ir.Operation) -> None:
    if name in DIVISIONS:
        check_division(emit, name, op.operands[0], op.operands[1], None)
    # Nothing that fits into memory makes 64 bits overflow, and to look would slow each access.
    if name == "getelementptr" or (name in _INDEX_ARITHMETIC and op.results[0].type == integer(64)):
        return
    emit.point = ir.InsertionPoint(following)
    for marks in list(new_marks(emit, op)):
        emit.call("note", emit.any_lane(marks))
