"""When an arithmetic op of the `llvm` dialect is undefined, gives poison, or leaves its result open."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import Any

from mlir import ir

from .. import _lathe
from ..execute.entry import lanes_of
from ..support.walking import Value
from .emitter import Emitter, Marks, attribute, integer, is_constant, lane_count
from .monitor import ANY_SIGN, MARKS, POISON, RELAXED

DIVISIONS = ("sdiv", "udiv", "srem", "urem")
SHIFTS = ("shl", "lshr", "ashr")
_MAY_OVERFLOW = ("add", "sub", "mul", "shl", "trunc")
_NSW, _NUW = 1, 2
_RELAXING = {"reassoc", "arcp", "contract", "afn"}
_FASTMATH = ("nnan", "ninf", "nsz", *_RELAXING)
_UNORDERED_ZEROS = ("intr.maxnum", "intr.minnum", "intr.vector.reduce.fmax", "intr.vector.reduce.fmin")
_SEEING_SIGNS = ("fdiv", "intr.copysign", "intr.atan2", "intr.pow", "intr.powi", "intr.is.fpclass", "call")


def check_division(emit: Emitter, name: str, dividend: Value, divisor: Value, marks: Marks) -> None:
    """`marks` are the dividend's."""
    emit.forbid(emit.compare("eq", divisor, 0), "divides by zero")
    if name[0] == "s":
        lowest = emit.compare("eq", dividend, -(1 << _width(dividend) - 1))
        if marks is not None:
            lowest = emit.same("or", lowest, emit.make("trunc", lowest.type, marks))
        overflows = emit.same("and", lowest, emit.compare("eq", divisor, -1))
        emit.forbid(overflows, "divides the lowest integer by -1")


def new_marks(emit: Emitter, op: ir.Operation) -> Iterator[Value]:
    """The marks that an op gives its result, besides those of its operands. They are built after the op."""
    name, operands, result = op.name.removeprefix("llvm."), list(op.operands), op.results[0]
    for condition in _poisons(emit, op, name, operands, result):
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


def opens_signs(op: ir.Operation) -> bool:
    """Whether the op may leave the sign of a zero open."""
    return op.name.endswith((*_UNORDERED_ZEROS, "reduce.fadd")) or "nsz" in _fastmath(op)


def confine_signs(emit: Emitter, op: ir.Operation, marks: list[Marks]) -> list[Marks]:
    """The marks that an op takes from its operands, given theirs.

    The open sign of a zero shows only in a result that is zero too, unless the op looks at signs.
    """
    name, result = op.name.removeprefix("llvm."), op.results[0]
    taken: list[Marks] = []
    for place, (operand, own) in enumerate(zip(op.operands, marks, strict=True)):
        is_seen = name in _SEEING_SIGNS and not (name in ("fdiv", "intr.copysign") and place == 0)
        if (
            own is None
            or is_seen
            or not _is_float(operand)
            or lanes_of(result.type)[0] not in (None, lane_count(own))
        ):
            taken.append(own)
            continue
        closed = emit.same("and", own, emit.constant(own.type, MARKS & ~ANY_SIGN))
        taken.append(emit.same("select", emit.compare("oeq", operand, 0.0), closed, own))
        if _is_float(result):
            lanes, is_zero = lane_count(result), emit.compare("oeq", result, 0.0)
            taken.append(
                emit.same(
                    "select",
                    is_zero,
                    emit.explicit(emit.spread(own, lanes), lanes),
                    emit.explicit(None, lanes),
                )
            )
    return taken


def _poisons(
    emit: Emitter, op: ir.Operation, name: str, operands: list[Value], result: Value
) -> Iterator[Value]:
    if name in SHIFTS:
        yield emit.compare("ugt", operands[1], _width(result) - 1)
    overflow_flags = _overflow_flags(op) if name in _MAY_OVERFLOW else 0
    for flag, sign in (_NSW, "s"), (_NUW, "u"):
        if not overflow_flags & flag:
            continue
        # LLVM would believe the flag of the op itself, so the test starts from one that has none.
        if name == "shl":
            back = emit.same("ashr" if sign == "s" else "lshr", emit.same(name, *operands), operands[1])
            yield emit.compare("ne", back, operands[0])
        elif name == "trunc":
            back = emit.make(
                "sext" if sign == "s" else "zext", operands[0].type, emit.make(name, result.type, *operands)
            )
            yield emit.compare("ne", back, operands[0])
        else:
            bit = integer(1, lane_count(result))
            pair = ir.Type.parse(f"!llvm.struct<({result.type}, {bit})>")
            checked = emit.make(f"intr.{sign}{name}.with.overflow", pair, *operands)
            yield emit.make("extractvalue", bit, checked, position=attribute("array<i64: 1>"))
    if _take(op, "isExact"):
        yield emit.compare(
            "ne", emit.same("shl" if name in SHIFTS else "mul", result, operands[1]), operands[0]
        )
    if _take(op, "isDisjoint"):
        yield emit.compare("ne", emit.same("and", *operands), 0)
    if _take(op, "nonNeg"):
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


def _overflow_flags(op: ir.Operation) -> int:
    properties: Any = _lathe.properties_of(op)
    return int(properties["overflowFlags"].value)


def _take(op: ir.Operation, flag: str) -> bool:
    """Returns whether the op has a flag, and clears it, so that LLVM computes what is written."""
    if found := flag in op.attributes:
        del op.attributes[flag]
    return found


def _fastmath(op: ir.Operation) -> frozenset[str]:
    return _flags_in(op.attributes["fastmathFlags"]) if "fastmathFlags" in op.attributes else frozenset()


@cache
def _flags_in(given: ir.Attribute) -> frozenset[str]:
    """The bindings cannot look into an enum, but equal attributes are one object."""
    choices = (flags for count in range(len(_FASTMATH) + 1) for flags in combinations(_FASTMATH, count))
    return next(
        frozenset(flags)
        for flags in choices
        if attribute(f"#llvm.fastmath<{','.join(flags) or 'none'}>") == given
    )


def _take_fastmath(op: ir.Operation) -> frozenset[str]:
    if flags := _fastmath(op):
        op.attributes["fastmathFlags"] = attribute("#llvm.fastmath<none>")
    return flags


def _is_set(op: ir.Operation, name: str) -> bool:
    return name in op.attributes and op.attributes[name] == attribute("true")


def _is_float(value: Value) -> bool:
    return isinstance(lanes_of(value.type)[1], ir.FloatType)


def _width(value: Value) -> int:
    scalar = lanes_of(value.type)[1]
    assert isinstance(scalar, ir.IntegerType | ir.FloatType)
    return scalar.width
