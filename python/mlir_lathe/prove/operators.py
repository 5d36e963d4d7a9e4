"""The operators of a rule's expressions on numbers, as solver terms. `docs/rules.md` says what each means.

Each gives the condition under which it is defined, and its result.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mlir import ir

from .element import Number, bits_of, from_bits
from .floats import Float, from_integer
from .meanings import count_ones, count_zeros, round_down, to_integer
from .program import OutOfReach, Sort
from .sketch import element_type, with_element_type
from .terms import Term, Terms

_ORDERS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_SIGNED_IN_PYTHON = (*_ORDERS, "shr", "floordiv", "mod")
"""These are unsigned for the types that say so."""
_SIGNED = ("sdiv", "srem", "ashr", "smin", "smax", "slt", "sle", "sgt", "sge")
_UNSIGNED = ("udiv", "urem", "lshr", "umin", "umax", "ult", "ule", "ugt", "uge")
_PLAIN: dict[str, Callable[..., Any]] = {
    **_ORDERS,
    **{
        name: getattr(operator, name)
        for name in ("add", "sub", "mul", "floordiv", "mod", "neg", "abs", "xor")
    },
    **{"and": operator.and_, "or": operator.or_, "invert": operator.invert},
    **{"shl": operator.lshift, "shr": operator.rshift, "eq": operator.eq, "ne": operator.ne},
}


class Declines(Exception):
    """The rule does not apply, whatever the values are."""


@dataclass(frozen=True, eq=False)
class Typed:
    """A number of an MLIR type. Python's own numbers are plain, and have none."""

    number: Number
    type: ir.Type

    @property
    def sort(self) -> Sort:
        return Sort.of(element_type(self.type))


def condition(holds: Term) -> Typed:
    return Typed(holds.to_bit(), ir.IntegerType.get_signless(1))


def held_as(number: float, type: ir.Type) -> float:
    """A plain number, rounded to a float type that can stand for it."""
    held = float(ir.FloatAttr.get(type, float(number)).value)
    if (math.isfinite(number) and not math.isfinite(held)) or (number and not held):
        raise Declines
    return held


def with_type(terms: Terms, number: float, type: ir.Type, signed: bool | None = None) -> Typed:
    """A plain number in a type that it fits: as signed, as unsigned, or either way."""
    sort = Sort.of(element_type(type))
    if sort.is_opaque:
        raise OutOfReach(f"a number of type {type} has no meaning here")
    if sort.format:
        return Typed(Float.of(terms, sort.format, held_as(number, element_type(type))), type)
    half = 1 << sort.width - 1
    if not isinstance(number, int) or not (0 if signed is False else -half) <= number < (
        half if signed else 2 * half
    ):
        raise Declines
    return Typed(terms.number(number, sort.width), type)


def _signedness(name: str, sort: Sort) -> bool | None:
    if name in _SIGNED_IN_PYTHON:
        return not sort.element.startswith("u")
    if name.endswith("_overflows") or name in _SIGNED + _UNSIGNED:
        return name in _SIGNED or name.startswith("s")
    return None


def apply(terms: Terms, name: str, operands: list[Typed | float]) -> tuple[Term, Typed | float]:
    typed = [operand for operand in operands if isinstance(operand, Typed)]
    if not typed:
        return terms.true, _plain(terms, name, operands)
    type, sort = element_type(typed[0].type), typed[0].sort
    if any(element_type(operand.type) != type for operand in typed):
        raise Declines
    signed = _signedness(name, sort)
    plain = next((operand for operand in operands if isinstance(operand, int)), None)
    if plain is not None and not sort.format:
        if name[-2:] in _ORDERS and len(name) <= 3:
            width = max(sort.width, plain.bit_length()) + 2
            a, b = (
                bits_of(x.number).resize(width, bool(signed))
                if isinstance(x, Typed)
                else terms.number(plain, width)
                for x in operands
            )
            return terms.true, condition(getattr(a, f"s{name[-2:]}")(b))
        if name in ("eq", "ne") and not -(1 << sort.width - 1) <= plain < 1 << sort.width:
            return terms.true, condition(terms.truth(name == "ne"))
    numbers: list[Any] = [
        (x if isinstance(x, Typed) else with_type(terms, x, type, signed)).number for x in operands
    ]
    if sort.format:
        defined, result = terms.true, _on_floats(name, *numbers)
    else:
        defined, result = _on_integers(
            name, signed is not False and not sort.element.startswith("u"), *numbers
        )
    return defined, condition(result) if isinstance(result, Term) and result.is_truth else Typed(
        result, typed[0].type
    )


def _plain(terms: Terms, name: str, operands: list[Any]) -> Typed | float:
    result: float
    if name == "is_power_of_two":
        result = isinstance(operands[0], int) and operands[0] > 0 and operands[0].bit_count() == 1
    elif name == "log2" and isinstance(operands[0], int) and operands[0] > 0:
        result = operands[0].bit_length() - 1
    elif name == "div" and operands[1]:
        result = operands[0] / operands[1]
    elif name in _PLAIN and (name in _ON_FLOATS or all(isinstance(operand, int) for operand in operands)):
        try:
            result = _PLAIN[name](*operands)
        except (ZeroDivisionError, ValueError):
            raise Declines from None
    else:
        raise OutOfReach(f"`{name}` has no meaning here for {', '.join(map(str, operands))}")
    return condition(terms.truth(result)) if isinstance(result, bool) else result


def _on_integers(name: str, signed: bool, a: Term, b: Term | None = None) -> tuple[Term, Term]:
    true = a.terms.true
    if b is None:
        if name == "log2":
            return a.ne(0), a.like(a.width - 1) - count_zeros(a, range(a.width)[::-1])
        unary: dict[str, Callable[[], Term]] = {
            "neg": lambda: -a,
            "abs": lambda: a.magnitude() if signed else a,
            "invert": lambda: ~a,
            "popcount": lambda: count_ones(a),
            "count_leading_zeros": lambda: count_zeros(a, range(a.width)[::-1]),
            "count_trailing_zeros": lambda: count_zeros(a, range(a.width)),
            "is_power_of_two": lambda: a.ne(0) & (a & a - 1).eq(0),
            "is_negative": lambda: a.bit(-1) & a.terms.truth(signed),
        }
        if name not in unary:
            raise Declines
        return true, unary[name]()
    if name in _SIGNED_IN_PYTHON:
        spelt = {"shr": ("lshr", "ashr"), "floordiv": ("udiv", "floordiv"), "mod": ("urem", "mod")}
        name = spelt.get(name, (f"u{name}", f"s{name}"))[signed]
    divides, fits = b.ne(0), a.ne(1 << a.width - 1) | b.ne(-1)
    if name in ("add", "sub", "mul", "and", "or", "xor"):
        return true, _PLAIN[name](a, b)
    if name in ("eq", "ne") or (len(name) == 3 and name[1:] in _ORDERS):
        return true, getattr(a, name)(b)
    if name in ("shl", "ashr", "lshr"):
        return b.ule(a.width - 1), a << b if name == "shl" else getattr(a, name)(b)
    if name in ("udiv", "urem", "srem", "sdiv"):
        return (divides & fits) if name == "sdiv" else divides, getattr(a, name)(b)
    if name == "floordiv":
        return divides & fits, round_down(a.sdiv(b), a.srem(b), b)
    if name == "mod":
        return divides, a.apply("BV_SMOD", b)
    if name[1:] in ("min", "max"):
        return true, getattr(a, name[0] + ("lt" if name[1:] == "min" else "gt"))(b).choose(a, b)
    if name.endswith("_overflows"):
        return true, a.apply(f"BV_{name[:4].upper()}_OVERFLOW", b)
    raise Declines


def _has_exact_inverse(a: Float) -> Term:
    exponent = a.bits.bits(a.format.width - 2, a.format.fraction)
    return a.bits.resize(a.format.fraction).eq(0) & exponent.ne(0) & exponent.ult(2 * a.format.bias)


_ON_FLOATS: dict[str, Callable[..., Number]] = {
    "add": lambda a, b: a.arithmetic("FP_ADD", b),
    "sub": lambda a, b: a.arithmetic("FP_ADD", -b),
    "mul": lambda a, b: a.arithmetic("FP_MUL", b),
    "div": lambda a, b: a.arithmetic("FP_DIV", b),
    "neg": lambda a: -a,
    "abs": abs,
    "eq": lambda a, b: a.equals(b),
    "ne": lambda a, b: ~a.equals(b),
    "lt": lambda a, b: a.less(b),
    "le": lambda a, b: a.less(b) | a.equals(b),
    "gt": lambda a, b: b.less(a),
    "ge": lambda a, b: b.less(a) | a.equals(b),
    "is_nan": lambda a: a.is_nan,
    "is_finite": lambda a: a.is_finite,
    "is_negative": lambda a: a.bits.bit(-1),
    "has_exact_inverse": _has_exact_inverse,
}


def _on_floats(name: str, *operands: Float) -> Number:
    if name not in _ON_FLOATS:
        raise Declines
    return _ON_FLOATS[name](*operands)


def _to_cast(terms: Terms, name: str, plain: float, sort: Sort) -> Typed:
    """A plain number, in a type from which the cast does the same."""
    if isinstance(plain, float):
        return with_type(terms, plain, ir.F64Type.get())
    width = sort.width if name in ("zext", "sext", "bitcast") else max(sort.width, plain.bit_length() + 1)
    signed = {"zext": False, "uitofp": False, "sext": True}.get(name)
    return with_type(terms, plain, ir.IntegerType.get_signless(width), signed)


def cast(terms: Terms, name: str, operand: Typed | float, type: ir.Type) -> tuple[Term, Typed]:
    sort = Sort.of(type)
    if sort.is_opaque:
        raise OutOfReach(f"`{name}` has no meaning here for {type}")
    if not isinstance(operand, Typed):
        operand = _to_cast(terms, name, operand, sort)
    number, source = operand.number, operand.sort
    defined, result = terms.true, None
    if name == "bitcast":
        result = from_bits(sort, bits_of(number)) if sort.width == source.width else None
    elif isinstance(number, Float):
        if name == "fpcast" and sort.format:
            result = number.convert(sort.format)
        elif name in ("fptosi", "fptoui") and not sort.format:
            defined, result = to_integer(number, sort.width, signed=name == "fptosi")
    elif sort.format:
        result = from_integer(number, sort.format, name == "sitofp") if name in ("sitofp", "uitofp") else None
    elif (
        sort.width <= source.width
        if name == "trunc"
        else name in ("zext", "sext") and sort.width >= source.width
    ):
        result = number.resize(sort.width, signed=name == "sext")
    if result is None:
        raise Declines
    return defined, Typed(result, with_element_type(operand.type, type))
