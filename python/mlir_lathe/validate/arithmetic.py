"""When an arithmetic op of the `llvm` dialect is undefined, gives poison, or leaves its result open."""

from __future__ import annotations

import math
from collections.abc import Iterator

from mlir import ir

from ..execute.entry import lanes_of
from ..support.walking import Value
from .emitter import Emitter, Marks, attribute, integer, is_constant, lane_count
from .monitor import ANY_SIGN, POISON, RELAXED

DIVISIONS = ("sdiv", "udiv", "srem", "urem")
SHIFTS = ("shl", "lshr", "ashr")
_NSW, _NUW = 1, 2
_RELAXING = {"reassoc", "arcp", "contract", "afn"}
_UNORDERED_ZEROS = ("intr.maxnum", "intr.minnum", "intr.vector.reduce.fmax", "intr.vector.reduce.fmin")


def check_division(emit: Emitter, name: str, dividend: Value, divisor: Value, marks: Marks) -> None:
    """`marks` are the dividend's."""
    emit.forbid(emit.compare("eq", divisor, 0), "divides by zero")
    if name[0] == "s":
        lowest = emit.compare("eq", dividend, -(1 << _width(dividend) - 1))
        if marks is not None:
            lowest = emit.same("or", lowest, emit.make("trunc", lowest.type, marks))
        overflows = emit.same("and", lowest, emit.compare("eq", divisor, -1))
        emit.forbid(overflows, "divides the lowest integer by -1")


def new_marks(emit: Emitter, op: ir.Operation, overflow_flags: int) -> Iterator[Value]:
    """The marks that an op gives its result, besides those of its operands. They are built after the op."""
    name, operands, result = op.name.removeprefix("llvm."), list(op.operands), op.results[0]
    for condition in _poisons(emit, op, name, operands, result, overflow_flags):
        yield emit.mark_if(condition, POISON)

    flags = _take_fastmath(op)
    floats = [value for value in (*operands, result) if _is_float(value)]
    # A select does not look at the operand that it drops.
    for value in floats[-1:] if name == "select" else floats:
        if "nnan" in flags:
            yield emit.mark_if(emit.compare("uno", value, value), POISON)
        if "ninf" in flags:
            yield emit.mark_if(emit.compare("oeq", emit.same("intr.fabs", value), math.inf), POISON)
    if flags & _RELAXING and name != "select":
        yield emit.constant(integer(8, lane_count(result)), RELAXED)
    if "nsz" in flags and _is_float(result):
        for value in [result, *(operands[-1:] if name in ("fdiv", "intr.copysign") else [])]:
            yield emit.mark_if(emit.compare("oeq", value, 0.0), ANY_SIGN)
    elif name in _UNORDERED_ZEROS:
        zeros = [emit.compare("oeq", value, 0.0) for value in (operands if len(operands) == 2 else [result])]
        yield emit.mark_if(emit.same("and", zeros[0], zeros[-1]), ANY_SIGN)
    elif name.endswith("reduce.fadd") and is_constant(operands[0]):
        # MLIR starts a sum that has no accumulator from +0, though its rewrites keep a lone -0.
        yield emit.mark_if(emit.compare("oeq", result, 0.0), ANY_SIGN)
    if name == "intr.copysign":
        yield emit.mark_if(emit.compare("uno", operands[1], operands[1]), ANY_SIGN)


def _poisons(
    emit: Emitter, op: ir.Operation, name: str, operands: list[Value], result: Value, overflow_flags: int
) -> Iterator[Value]:
    if name in SHIFTS:
        yield emit.compare("ugt", operands[1], _width(result) - 1)
    for flag, sign in (_NSW, "s"), (_NUW, "u"):
        if not overflow_flags & flag:
            continue
        if name == "shl":
            back = emit.same("ashr" if sign == "s" else "lshr", result, operands[1])
            yield emit.compare("ne", back, operands[0])
        elif name == "trunc":
            back = emit.make("sext" if sign == "s" else "zext", operands[0].type, result)
            yield emit.compare("ne", back, operands[0])
        else:
            bit = integer(1, lane_count(result))
            pair = ir.Type.parse(f"!llvm.struct<({result.type}, {bit})>")
            checked = emit.make(f"intr.{sign}{name}.with.overflow", pair, *operands)
            yield emit.make("extractvalue", bit, checked, position=attribute("array<i64: 1>"))
    if "isExact" in op.attributes:
        yield emit.compare(
            "ne", emit.same("shl" if name in SHIFTS else "mul", result, operands[1]), operands[0]
        )
    if "isDisjoint" in op.attributes:
        yield emit.compare("ne", emit.same("and", *operands), 0)
    if "nonNeg" in op.attributes:
        yield emit.compare("slt", operands[0], 0)
    if _is_set(op, "is_zero_poison"):
        yield emit.compare("eq", operands[0], 0)
    if _is_set(op, "is_int_min_poison"):
        yield emit.compare("eq", operands[0], -(1 << _width(result) - 1))
    if name in ("fptosi", "fptoui"):
        yield from _out_of_range(emit, operands[0], _width(result), signed=name == "fptosi")


def _out_of_range(emit: Emitter, value: Value, bits: int, signed: bool) -> Iterator[Value]:
    if _width(value) < 64:
        lanes, double = lane_count(value), ir.F64Type.get()
        value = emit.make("fpext", double if lanes is None else ir.VectorType.get([lanes], double), value)
    lowest = -(2.0 ** (bits - 1)) if signed else 0.0
    yield emit.compare("uge", value, 2.0 ** (bits - signed))
    # One less may be too fine for a double.
    yield emit.same("and", emit.compare("olt", value, lowest), emit.compare("ole", value, lowest - 1))


def _take_fastmath(op: ir.Operation) -> set[str]:
    """Returns the op's flags and clears them, so that LLVM computes what is written."""
    if "fastmathFlags" not in op.attributes:
        return set()
    found, none = op.attributes["fastmathFlags"], attribute("#llvm.fastmath<none>")
    if found == none:
        return set()
    op.attributes["fastmathFlags"] = none
    flags = set(str(found).removeprefix("#llvm.fastmath<")[:-1].split(", "))
    return {"nnan", "ninf", "nsz", *_RELAXING} if "fast" in flags else flags


def _is_set(op: ir.Operation, name: str) -> bool:
    return name in op.attributes and op.attributes[name] == attribute("true")


def _is_float(value: Value) -> bool:
    return isinstance(lanes_of(value.type)[1], ir.FloatType)


def _width(value: Value) -> int:
    scalar = lanes_of(value.type)[1]
    assert isinstance(scalar, ir.IntegerType | ir.FloatType)
    return scalar.width
