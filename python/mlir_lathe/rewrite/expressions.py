"""Conditions and computed constants, as data. `docs/rules.md` gives the meaning of each operator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from mlir import ir

from ..findings.finding import plural
from ..support.errors import UsageError

Argument: TypeAlias = "Symbolic | int | float | str | ir.Type | ir.Attribute"

# What a variable binds, or an expression gives.
VALUE, TYPE, ATTRIBUTE, OP, REGION = "a value", "a type", "an attribute", "an op", "a region"
NUMBER, CONDITION = "a number", "a condition"
# What an operator may also ask for: whatever has a type, or whatever its other operands are.
TYPED, ALIKE = "something with a type", "anything"


class Signature(NamedTuple):
    operands: tuple[str, ...]
    result: str
    symbol: str | None
    """How Python writes it, unless it is a method."""


OPERATORS: dict[str, Signature] = {}


def _method(
    name: str, operands: tuple[str, ...], result: str, symbol: str | None = None
) -> Callable[..., Expr]:
    OPERATORS[name] = Signature(operands, result, symbol)

    def method(*arguments: Argument) -> Expr:
        if len(arguments) != len(operands):
            raise UsageError(
                f"`{name}` takes {plural(len(operands) - 1, 'argument')}, not {len(arguments) - 1}"
            )
        for argument in arguments:
            if not isinstance(argument, _ARGUMENTS):
                expected = "variables, expressions, numbers, types and attributes"
                raise UsageError(f"`{symbol or name}` takes {expected}, not {argument!r}")
        return Expr(name, arguments)

    method.__name__ = name
    return method


def _unary(name: str, result: str = NUMBER, symbol: str | None = None) -> Callable[[Symbolic], Expr]:
    return _method(name, (NUMBER,), result, symbol)


def _binary(
    name: str, result: str = NUMBER, symbol: str | None = None
) -> Callable[[Symbolic, Argument], Expr]:
    return _method(name, (NUMBER, NUMBER), result, symbol)


def _infix(
    name: str, symbol: str, sort: str = NUMBER
) -> tuple[Callable[[Symbolic, Argument], Expr], Callable[[Symbolic, Argument], Expr]]:
    method = _method(name, (sort, sort), sort, symbol)
    return method, lambda right, left: method(left, right)


def _cast(name: str) -> Callable[[Symbolic, Argument], Expr]:
    return _method(name, (NUMBER, TYPED), NUMBER)


def _of_type(name: str, result: str) -> Callable[[Symbolic], Expr]:
    return _method(name, (TYPED,), result)


_equal = _method("eq", (ALIKE, ALIKE), CONDITION, "==")
_unequal = _method("ne", (ALIKE, ALIKE), CONDITION, "!=")


class Symbolic:
    """A variable or an expression. Its operators and methods make expressions."""

    __add__, __radd__ = _infix("add", "+")
    __sub__, __rsub__ = _infix("sub", "-")
    __mul__, __rmul__ = _infix("mul", "*")
    __truediv__, __rtruediv__ = _infix("div", "/")
    __floordiv__, __rfloordiv__ = _infix("floordiv", "//")
    __mod__, __rmod__ = _infix("mod", "%")
    __lshift__, __rlshift__ = _infix("shl", "<<")
    __rshift__, __rrshift__ = _infix("shr", ">>")
    __and__, __rand__ = _infix("and", "&", ALIKE)
    __or__, __ror__ = _infix("or", "|", ALIKE)
    __xor__, __rxor__ = _infix("xor", "^", ALIKE)
    __invert__ = _method("invert", (ALIKE,), ALIKE, "~")
    __neg__ = _unary("neg", NUMBER, "-")
    __abs__ = _unary("abs", NUMBER, "abs")
    __lt__ = _binary("lt", CONDITION, "<")
    __le__ = _binary("le", CONDITION, "<=")
    __gt__ = _binary("gt", CONDITION, ">")
    __ge__ = _binary("ge", CONDITION, ">=")
    select = _method("select", (CONDITION, ALIKE, ALIKE), ALIKE)

    sdiv = _binary("sdiv")
    udiv = _binary("udiv")
    srem = _binary("srem")
    urem = _binary("urem")
    ashr = _binary("ashr")
    lshr = _binary("lshr")
    smin = _binary("smin")
    umin = _binary("umin")
    smax = _binary("smax")
    umax = _binary("umax")
    slt = _binary("slt", CONDITION)
    ult = _binary("ult", CONDITION)
    sle = _binary("sle", CONDITION)
    ule = _binary("ule", CONDITION)
    sgt = _binary("sgt", CONDITION)
    ugt = _binary("ugt", CONDITION)
    sge = _binary("sge", CONDITION)
    uge = _binary("uge", CONDITION)
    sadd_overflows = _binary("sadd_overflows", CONDITION)
    uadd_overflows = _binary("uadd_overflows", CONDITION)
    ssub_overflows = _binary("ssub_overflows", CONDITION)
    usub_overflows = _binary("usub_overflows", CONDITION)
    smul_overflows = _binary("smul_overflows", CONDITION)
    umul_overflows = _binary("umul_overflows", CONDITION)

    log2 = _unary("log2")
    popcount = _unary("popcount")
    count_leading_zeros = _unary("count_leading_zeros")
    count_trailing_zeros = _unary("count_trailing_zeros")
    is_power_of_two = _unary("is_power_of_two", CONDITION)
    is_negative = _unary("is_negative", CONDITION)
    is_nan = _unary("is_nan", CONDITION)
    is_finite = _unary("is_finite", CONDITION)
    has_exact_inverse = _unary("has_exact_inverse", CONDITION)

    zext = _cast("zext")
    sext = _cast("sext")
    trunc = _cast("trunc")
    sitofp = _cast("sitofp")
    uitofp = _cast("uitofp")
    fptosi = _cast("fptosi")
    fptoui = _cast("fptoui")
    fpcast = _cast("fpcast")
    bitcast = _cast("bitcast")

    type_of = _of_type("type_of", TYPE)
    element_type = _of_type("element_type", TYPE)
    with_element_type = _method("with_element_type", (TYPED, TYPED), TYPE)
    bit_width = _of_type("bit_width", NUMBER)
    signed_min = _of_type("signed_min", NUMBER)
    signed_max = _of_type("signed_max", NUMBER)
    rank = _of_type("rank", NUMBER)
    dim = _method("dim", (TYPED, NUMBER), NUMBER)
    num_elements = _of_type("num_elements", NUMBER)
    has_static_shape = _of_type("has_static_shape", CONDITION)
    has_shape_of = _method("has_shape_of", (TYPED, TYPED), CONDITION)
    is_integer = _of_type("is_integer", CONDITION)
    is_index = _of_type("is_index", CONDITION)
    is_float = _of_type("is_float", CONDITION)
    is_vector = _of_type("is_vector", CONDITION)
    is_tensor = _of_type("is_tensor", CONDITION)
    is_memref = _of_type("is_memref", CONDITION)

    at = _method("at", (ATTRIBUTE, NUMBER), ATTRIBUTE)
    is_identity = _method("is_identity", (ATTRIBUTE,), CONDITION)

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return _equal(self, other) if isinstance(other, _ARGUMENTS) else NotImplemented

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return _unequal(self, other) if isinstance(other, _ARGUMENTS) else NotImplemented

    __hash__ = object.__hash__


_ARGUMENTS = Symbolic | int | float | str | ir.Type | ir.Attribute


@dataclass(eq=False)
class Expr(Symbolic):
    operator: str
    """A key of `OPERATORS`."""
    operands: tuple[Argument, ...]
    was_tested: bool = False
    """Whether Python has asked for its truth, as `and` does before it drops the other side."""

    def __bool__(self) -> bool:
        # `y in [x, y]` must go on working for variables.
        if self.operator == "eq" and all(
            isinstance(o, Symbolic) and not isinstance(o, Expr) for o in self.operands
        ):
            self.was_tested = True
            return self.operands[0] is self.operands[1]
        raise self.truth_error()

    def truth_error(self) -> UsageError:
        return UsageError(
            f"`{self}` is only known when the rule runs, so `and`, `or`, `not`, `if` and `a < b < c` cannot "
            "use it; write (a < b) & (b < c), with |, ~ and .select() for the others"
        )

    def __str__(self) -> str:
        def bare(operand: Argument) -> str:
            return repr(operand) if isinstance(operand, str) else str(operand)

        def enclosed(operand: Argument) -> str:
            loose = isinstance(operand, Expr) and OPERATORS[operand.operator].symbol not in (None, "abs")
            return f"({operand})" if loose else bare(operand)

        first, *others = self.operands
        symbol = OPERATORS[self.operator].symbol
        if symbol is None:
            return f"{enclosed(first)}.{self.operator}({', '.join(map(bare, others))})"
        if others:
            return f"{enclosed(first)} {symbol} {enclosed(others[0])}"
        return f"abs({first})" if symbol == "abs" else symbol + enclosed(first)
