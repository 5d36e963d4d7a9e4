"""Expands the arithmetic that MLIR or LLVM lowers wrongly, or not at all, into ops that they get right.

The reference is the prover's table of meanings, and the tests hold the compiled code to it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mlir import ir

from ..support.walking import Value
from .building import (
    compare,
    compute,
    constant,
    convert,
    element_of,
    make,
    replace,
    select,
)

LIBM = tuple(f"math.{name}" for name in ("acosh", "asinh", "atanh", "cbrt", "erf", "erfc", "expm1", "log1p"))
"""LLVM has no intrinsic for these. MLIR would expand the last two, and lose their precision near zero."""

_NEAREST_EVEN, _DOWNWARD, _UPWARD, _TOWARD_ZERO, _NEAREST_AWAY = range(5)
_SMALLEST_NORMAL = {"f16": 2.0**-14, "bf16": 2.0**-126, "f32": 2.0**-126, "f64": 2.0**-1022}

_Expansion = Callable[..., "Value | Sequence[Value] | None"]
"""Takes the op and its operands. Returns its results, or None if the op can stay."""


def expand_arithmetic(ops: Sequence[ir.Operation]) -> None:
    for op in ops:
        name = op.name
        if name in _EXPANSIONS or name in _LOSING_FLAGS:
            with op.location:
                _spell_out_flags(op)
                with ir.InsertionPoint(op):
                    results = _EXPANSIONS[name](op, *op.operands) if name in _EXPANSIONS else None
            if results is not None:
                replace(op, *([results] if isinstance(results, ir.Value) else results))


def _spell_out_flags(op: ir.Operation) -> None:
    """Puts an op's fastmath flags on ops around it that change no number, so that they outlive it."""
    if "fastmath" not in op.attributes:
        return
    flags = op.attributes["fastmath"]
    if flags == ir.Attribute.parse("#arith.fastmath<none>"):
        return
    with ir.InsertionPoint(op):
        for index, operand in enumerate(op.operands):
            if _is_native_float(operand):
                op.operands[index] = compute(
                    "arith.negf", make("arith.negf", operand.type, operand, fastmath=flags)
                )
    if _is_native_float(result := op.results[0]):
        with ir.InsertionPoint.after(op):
            negated = make("arith.negf", result.type, result, fastmath=flags)
            result.replace_all_uses_except(compute("arith.negf", negated), negated.owner.operation)


def _is_native_float(value: Value) -> bool:
    return isinstance(element := element_of(value.type), ir.FloatType) and element.width >= 16


def _integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def _width(value: Value) -> int:
    width: int = element_of(value.type).width
    return width


# Integers


def _round_quotient(upward: bool, op: ir.Operation, a: Value, b: Value) -> Any:
    """MLIR's expansions overflow on the way, and one has a -1 of only 64 bits."""
    quotient, rest = compute("arith.divsi", a, b), compute("arith.remsi", a, b)
    is_beyond = compare("sge" if upward else "slt", compute("arith.xori", rest, b), 0)
    steps = compute("arith.andi", compare("ne", rest, 0), is_beyond)
    return select(steps, compute("arith.addi" if upward else "arith.subi", quotient, 1), quotient)


def mend_affine_ceilings(ops: Sequence[ir.Operation]) -> None:
    """Takes the ops that MLIR has made of affine maps. Its `ceildiv` overflows on the lowest dividend."""
    for op in ops:
        if op.name != "arith.select":
            continue
        test, negative, positive = (_maker(operand) for operand in op.operands)
        if test and negative and positive and (negative.name, positive.name) == ("arith.subi", "arith.addi"):
            division = _maker(positive.operands[0])
            if division and division.name == "arith.divsi" and negative.operands[1] == positive.operands[0]:
                with ir.InsertionPoint(op), op.location:
                    quotient = compute("arith.ceildivsi", test.operands[0], division.operands[1])
                op.results[0].replace_all_uses_with(quotient)


def _maker(value: Value) -> ir.Operation | None:
    return None if isinstance(value.owner, ir.Block) else value.owner.operation


def _on_i64(op: ir.Operation, *operands: Value) -> list[Value] | None:
    """For an op that MLIR lowers for every integer type but `index`."""
    if not isinstance(element_of(operands[0].type), ir.IndexType):
        return None
    wide = [convert("arith.index_cast", operand, _integer(64)) for operand in operands]
    types = [wide[0].type, *(result.type for result in list(op.results)[1:])]
    first, *others = ir.Operation.create(op.name, types, wide).results
    return [convert("arith.index_cast", first, ir.IndexType.get()), *others]


def _switch(op: ir.Operation, index: Value) -> None:
    """MLIR looks at only 32 bits of the index, so the cases are numbered anew."""
    cases = list(ir.DenseI64ArrayAttr(op.attributes["cases"]))
    number = select(compare("eq", index, 0), *[constant(index.type, len(cases))] * 2)  # Poison stays so.
    for place, case in enumerate(cases):
        number = select(compare("eq", index, case), constant(index.type, place), number)
    op.operands[0], op.attributes["cases"] = number, ir.DenseI64ArrayAttr.get(list(range(len(cases))))


def _lone_default(op: ir.Operation, flag: Value, *given: Value) -> list[Value] | None:
    """MLIR aborts on translating a switch without cases. A branch on poison must stay one."""
    if len(op.successors) > 1:
        return None
    operands = [compare("eq", flag, 0), *given, *given]
    segments = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, len(given), len(given)])}
    ir.Operation.create("cf.cond_br", [], operands, segments, [op.successors[0]] * 2)
    return []


# Floats


def _to_bf16(signed: bool, op: ir.Operation, integer: Value) -> Any:
    """LLVM goes through f32 and rounds twice. That is harmless if the first time is to the odd neighbour."""
    if not isinstance(element_of(op.results[0].type), ir.BF16Type) or _width(integer) <= 24:
        return None
    size = compute("math.absi", integer) if signed else integer
    leading = compute("math.ctlz", compute("arith.ori", size, 1))
    lost = compute("arith.shrui", compute("arith.shrui", constant(size.type, -1), leading), 24)
    sticky = compute("arith.addi", compute("arith.andi", size, lost), lost)
    odd = compute("arith.andi", compute("arith.ori", size, sticky), compute("arith.xori", lost, -1))
    single = convert("arith.uitofp", odd, ir.F32Type.get())
    if signed:
        single = select(compare("slt", integer, 0), compute("arith.negf", single), single)
    return make("arith.truncf", op.results[0].type, single)


def _step(number: Value, away: Value, back: Value | None = None) -> Any:
    """The next float away from zero where `away` holds, and the next toward zero where `back` does."""
    bits = convert("arith.bitcast", number, _integer(_width(number)))
    moved = select(away, compute("arith.addi", bits, 1), bits)
    if back is not None:
        moved = select(back, compute("arith.subi", bits, 1), moved)
    return make("arith.bitcast", number.type, moved)


def _truncate(op: ir.Operation, wide: Value) -> Any:
    """LLVM takes a rounding mode for a promise about the processor's, and does not set it."""
    if "roundingmode" not in op.attributes or not _is_native_float(op.results[0]):
        return None
    mode = ir.IntegerAttr(op.attributes["roundingmode"]).value
    nearest = make("arith.truncf", op.results[0].type, wide)
    if mode == _NEAREST_EVEN:
        return nearest

    def excess(narrow: Value) -> Any:
        sizes = compute("math.absf", make("arith.extf", wide.type, narrow)), compute("math.absf", wide)
        return compute("arith.subf", *sizes)

    grew, shrank = compare("ogt", excess(nearest), 0.0), compare("olt", excess(nearest), 0.0)
    if mode == _NEAREST_AWAY:
        beyond = _step(nearest, shrank)
        return select(compare("oeq", excess(beyond), compute("arith.negf", excess(nearest))), beyond, nearest)
    away = compare({_DOWNWARD: "olt", _UPWARD: "ogt", _TOWARD_ZERO: "false"}[mode], wide, 0.0)
    toward = compute("arith.xori", away, 1)
    return _step(nearest, compute("arith.andi", away, shrank), compute("arith.andi", toward, grew))


def _fused_multiply_add(op: ir.Operation, *operands: Value) -> Any:
    """LLVM rounds a 16-bit one twice. In f64 the product is exact, and so is the error of the sum."""
    if _width(operands[0]) != 16:
        return None
    a, b, addend = (convert("arith.extf", operand, ir.F64Type.get()) for operand in operands)
    product = compute("arith.mulf", a, b)
    total = compute("arith.addf", product, addend)
    kept = compute("arith.subf", total, product)
    error = compute(
        "arith.addf",
        compute("arith.subf", product, compute("arith.subf", total, kept)),
        compute("arith.subf", addend, kept),
    )
    # A sum that looks like a tie, and is none, moves a little to the side where the exact one lies.
    nudge = compute("math.copysign", compute("arith.mulf", total, 2.0**-52), error)
    is_short = compare("eq", compute("arith.andi", convert("arith.bitcast", total, _integer(64)), 0xFF), 0)
    moves = compute("arith.andi", is_short, compare("one", error, 0.0))
    return make("arith.truncf", op.results[0].type, select(moves, compute("arith.addf", total, nudge), total))


def _round(op: ir.Operation, number: Value) -> Any:
    """LLVM's code for x86 is right only in the usual rounding direction, and the checks try the others."""
    if not _is_native_float(number):
        return None
    whole = compute("math.trunc", number)
    is_half = compare("oge", compute("math.absf", compute("arith.subf", number, whole)), 0.5)
    beyond = compute("arith.addf", whole, compute("math.copysign", constant(number.type, 1.0), number))
    return select(is_half, beyond, whole)


def _is_infinite(op: ir.Operation, number: Value) -> Any:
    return compare("oeq", compute("math.absf", number), math.inf) if _is_native_float(number) else None


def _is_normal(op: ir.Operation, number: Value) -> Any:
    if (least := _SMALLEST_NORMAL.get(str(element_of(number.type)))) is None:
        return None
    size = compute("math.absf", number)
    return compute("arith.andi", compare("oge", size, least), compare("olt", size, math.inf))


def _resized(number: Value, element: ir.Type) -> Any:
    """A float in another type, by way of f32."""
    for type in ir.F32Type.get(), element:
        if element_of(number.type) != type:
            number = convert("arith.extf" if _width(number) < type.width else "arith.truncf", number, type)  # type: ignore[attr-defined]
    return number


def _power_of_two(scale: Value, element: ir.Type) -> Any:
    """A scale has only an exponent, of eight bits."""
    if isinstance(element_of(scale.type), ir.Float8E8M0FNUType):
        exponent = convert("arith.extui", convert("arith.bitcast", scale, _integer(8)), _integer(32))
    else:
        single = convert("arith.bitcast", _resized(scale, ir.F32Type.get()), _integer(32))
        exponent = compute("arith.andi", compute("arith.shrui", single, 23), 0xFF)
    bits = compute("arith.shli", exponent, 23)
    # The lowest exponent is 2**-127 and not zero, and the highest is NaN.
    is_special = compute("arith.ori", compare("eq", exponent, 0), compare("eq", exponent, 0xFF))
    bits = select(is_special, compute("arith.ori", bits, 1 << 22), bits)
    return _resized(convert("arith.bitcast", bits, ir.F32Type.get()), element)


def _scaling_extend(op: ir.Operation, number: Value, scale: Value) -> Any:
    wide = make("arith.extf", op.results[0].type, number)
    return compute("arith.mulf", wide, _power_of_two(scale, element_of(wide.type)))


def _scaling_truncate(op: ir.Operation, number: Value, scale: Value) -> Any:
    scaled = compute("arith.divf", number, _power_of_two(scale, element_of(number.type)))
    rounded = _truncate(op, scaled)
    return make("arith.truncf", op.results[0].type, scaled) if rounded is None else rounded


_EXPANSIONS: dict[str, _Expansion] = {
    "arith.ceildivsi": partial(_round_quotient, True),
    "index.ceildivs": partial(_round_quotient, True),
    "arith.floordivsi": partial(_round_quotient, False),
    "index.floordivs": partial(_round_quotient, False),
    "arith.addui_extended": _on_i64,
    "math.ipowi": _on_i64,
    "scf.index_switch": _switch,
    "cf.switch": _lone_default,
    "arith.sitofp": partial(_to_bf16, True),
    "arith.uitofp": partial(_to_bf16, False),
    "arith.truncf": _truncate,
    "arith.scaling_extf": _scaling_extend,
    "arith.scaling_truncf": _scaling_truncate,
    "math.fma": _fused_multiply_add,
    "math.round": _round,
    "math.isinf": _is_infinite,
    "math.isnormal": _is_normal,
}
_LOSING_FLAGS = (*LIBM, "arith.extf", "math.isnan", "math.isfinite", "math.clampf", "math.fpowi")
"""These are lowered right, but to something that has no place for fastmath flags."""
