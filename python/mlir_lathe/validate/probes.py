"""Has code tell what the check learns from: its comparisons, its parallel rounds, and its rounding."""

from __future__ import annotations

from typing import Any

from mlir import ir

from ..execute.building import is_named
from ..execute.entry import lanes_of
from ..support.walking import Value, has_body, ops_under, symbols_of
from .emitter import Emitter, Site, callee_of, integer
from .instrument import LIBM
from .monitor import PREFIX, Monitor

_TAG = "lathe.comparison"
_COMPARISONS = ("arith.cmpi", "arith.cmpf", "index.cmp", "affine.if", "llvm.icmp", "llvm.fcmp")
_TOSA_COMPARISONS = ("tosa.equal", "tosa.greater", "tosa.greater_equal")
_MOST_COMPARISONS = 64
_APPROXIMATE = {
    *(
        "exp",
        "exp2",
        "exp10",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "pow",
        "cbrt",
        "erf",
        "erfc",
        "atan2",
    ),
    *(start + name + end for name in ("sin", "cos", "tan") for start in ("", "a") for end in ("", "h")),
}


def tag_comparisons(module: ir.Operation) -> None:
    """Their locations tell the program's own comparisons from those that the lowering and the guards add."""
    for op in ops_under(module):
        if op.name in _COMPARISONS + _TOSA_COMPARISONS:
            op.location = ir.Location.name(_TAG, op.location)


def announce_rounds(module: ir.Operation, sites: list[Site]) -> bool:
    """Returns whether the module has a parallel loop."""
    loops = [op for op in ops_under(module) if op.name in ("scf.parallel", "scf.forall")]
    for loop in loops:
        emit, body = Emitter(loop.block, sites), loop.regions[0].blocks[0]
        emit.move_before(loop)
        emit.call("parallel_begin")
        emit.point = ir.InsertionPoint.after(loop)
        emit.call("parallel_end")
        emit.point = ir.InsertionPoint.at_block_begin(body)
        emit.call("parallel_round")
    return bool(loops)


def blur_approximations(module: ir.Operation) -> None:
    """Makes the results of `exp` and its kin depend on the direction of rounding, as those of a sum do.

    What it adds and takes away is lost when rounding to nearest.
    """
    for _, function in symbols_of(module):
        for op in ops_under(function) if function.name == "llvm.func" else ():
            name = callee_of(op) or op.name.removeprefix("llvm.intr.")
            if name in _APPROXIMATE or (name in LIBM and name[:-1] in _APPROXIMATE):
                emit, result = Emitter(function.regions[0].blocks[0], []), op.results[0]
                if isinstance(lanes_of(result.type)[1], ir.F16Type | ir.BF16Type | ir.F32Type | ir.F64Type):
                    emit.point, emit.location = ir.InsertionPoint.after(op), op.location
                    _blur(emit, result)


def _blur(emit: Emitter, result: Any) -> None:
    uses = [(use.owner, use.operand_number) for use in result.uses]
    scalar: Any = lanes_of(result.type)[1]
    trifle = emit.same("fmul", result, emit.constant(result.type, 2.0**-scalar.width))
    moved = emit.same("fsub", emit.same("fadd", result, trifle), trifle)
    # That would lose an infinity, and the sign of a zero.
    blurred = emit.same("select", emit.compare("one", moved, 0.0), moved, result)
    for user, place in uses:
        user.operands[place] = blurred


def add_probes(module: ir.Operation, monitor: Monitor, sites: list[Site], explains: bool) -> int:
    """Probes a module of the `llvm` dialect. Returns the number of comparisons that it watches.

    If it `explains`, a failed assertion tells the two integers that it compared.
    """
    count = 0
    for _, function in symbols_of(module):
        if function.name != "llvm.func" or not has_body(function):
            continue
        emit = Emitter(function.regions[0].blocks[0], sites)
        for op in ops_under(function):
            if op.name in _COMPARISONS and count < _MOST_COMPARISONS and is_named(op, _TAG):
                emit.move_before(op)
                if (gap := _gap(emit, *op.operands)) is not None:
                    emit.call("compared", monitor.scratch("gaps", 8 * count, 8), gap)
                    count += 1
            elif explains and callee_of(op) == f"{PREFIX}require":
                _explain(emit, op)
    return count


def _gap(emit: Emitter, left: Value, right: Value) -> Value | None:
    """The difference as a double, or that of the first lanes. For integers it wraps as their sums do."""
    lanes, scalar = lanes_of(left.type)
    if not isinstance(scalar, ir.IntegerType | ir.FloatType) or not 1 < scalar.width <= 64:
        return None
    if lanes is not None:
        first = emit.constant(integer(64), 0)
        left, right = (emit.make("extractelement", scalar, each, first) for each in (left, right))
    double = ir.F64Type.get()
    if isinstance(scalar, ir.IntegerType):
        return emit.make("sitofp", double, emit.same("sub", left, right))
    return emit.same(
        "fsub", *(each if scalar == double else emit.make("fpext", double, each) for each in (left, right))
    )


def _explain(emit: Emitter, call: ir.Operation) -> None:
    holds, site = call.operands
    test: Any = holds.owner
    if isinstance(test, ir.Block) or test.name != "llvm.icmp":
        return
    type = test.operands[0].type
    if isinstance(type, ir.IntegerType) and type.width <= 64:
        emit.move_before(call)
        wide = [each if type.width == 64 else emit.make("sext", integer(64), each) for each in test.operands]
        emit.call("require_that", holds, *wide, site)
        call.erase()
