"""IEEE floats as solver terms.

The solver has one NaN and no bf16. So a float may carry its bits beside its value, and a bf16 is held as the
f32 that it extends to.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from .terms import Term, Terms


@dataclass(frozen=True)
class Format:
    exponent: int
    fraction: int
    code: str
    """Of the format that holds it, for `struct`."""
    padding: int = 0
    """The bits by which the fraction of that format is longer."""

    @property
    def width(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def held(self) -> tuple[int, int]:
        """The solver's name for the format that holds it."""
        return self.exponent, 1 + self.fraction + self.padding

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    def encode(self, number: float) -> int:
        """The bits of a number that this format has."""
        return int.from_bytes(struct.pack(f">{self.code}", number), "big") >> self.padding

    def decode(self, held_bits: int) -> float:
        return float(struct.unpack(f">{self.code}", held_bits.to_bytes(sum(self.held) // 8, "big"))[0])


FORMATS = {
    "f16": Format(5, 10, "e"),
    "bf16": Format(8, 7, "f", padding=16),
    "f32": Format(8, 23, "f"),
    "f64": Format(11, 52, "d"),
}


def _held_bits(value: Term, format: Format) -> Term:
    """The bits of `value`, or those of some NaN. The solver converts only the other way."""
    if given := value.operands_of("FP_TO_FP_FROM_BV"):
        return given[0]
    terms = value.terms
    bits = terms.function(("bits", value.id), [], sum(format.held))
    terms.definitions.append(bits.apply("FP_TO_FP_FROM_BV", indices=format.held).eq(value))
    return bits


class Float:
    """A float. Its bits are worked out only if an op looks at them."""

    def __init__(self, format: Format, value: Term, bits: Callable[[], Term] | None = None) -> None:
        self.format, self.value = format, value
        self.find_bits = bits
        """None for the result of arithmetic, whose NaN has no particular sign or payload."""

    @staticmethod
    def from_bits(format: Format, bits: Term) -> Float:
        held = bits.concat(bits.terms.number(0, format.padding)) if format.padding else bits
        return Float(format, held.apply("FP_TO_FP_FROM_BV", indices=format.held), lambda: bits)

    @staticmethod
    def of(terms: Terms, format: Format, number: float) -> Float:
        return Float.from_bits(format, terms.number(format.encode(number), format.width))

    @cached_property
    def bits(self) -> Term:
        assert self.find_bits
        return self.find_bits()

    def settled(self, choose_bits: Callable[[], Term]) -> Float:
        """The same float with bits. A NaN has the chosen ones if they spell a NaN, or else the usual."""
        format = self.format

        def bits() -> Term:
            chosen = choose_bits()
            usual = chosen.like(format.encode(float("nan")))
            nan = Float.from_bits(format, chosen).is_nan.choose(chosen, usual)
            held = _held_bits(self.value, format)
            return self.is_nan.choose(nan, held.bits(held.width - 1, format.padding))

        return self if self.find_bits else Float(format, self.value, bits)

    def like(self, number: float) -> Float:
        return Float.of(self.value.terms, self.format, number)

    @property
    def is_nan(self) -> Term:
        return self.value.apply("FP_IS_NAN")

    @property
    def is_inf(self) -> Term:
        return self.value.apply("FP_IS_INF")

    @property
    def is_finite(self) -> Term:
        return ~(self.is_nan | self.is_inf)

    @property
    def is_zero(self) -> Term:
        return self.value.apply("FP_IS_ZERO")

    @property
    def is_normal(self) -> Term:
        return self.value.apply("FP_IS_NORMAL")

    @property
    def is_negative(self) -> Term:
        """False for NaN, and true for -0.0."""
        return self.value.apply("FP_IS_NEG")

    def less(self, other: Float) -> Term:
        return self.value.apply("FP_LT", other.value)

    def equals(self, other: Float) -> Term:
        return self.value.apply("FP_EQUAL", other.value)

    def is_near(self, other: Float, tolerance: float) -> Term:
        """Whether both are finite, and differ by at most that part of this one, or of 1."""
        finite = self.is_finite & other.is_finite
        if tolerance >= 2.0**self.format.bias:
            return finite
        one = self.like(1.0)
        bound = one.where(abs(self).less(one), abs(self)).arithmetic("FP_MUL", self.like(tolerance))
        return finite & ~bound.less(abs(self.arithmetic("FP_ADD", -other)))

    def __neg__(self) -> Float:
        sign = 1 << self.format.width - 1
        (value,) = self.value.operands_of("FP_NEG") or [self.value.apply("FP_NEG")]
        return Float(self.format, value, self.find_bits and (lambda: self.bits ^ sign))

    def __abs__(self) -> Float:
        rest = (1 << self.format.width - 1) - 1
        return Float(self.format, self.value.apply("FP_ABS"), self.find_bits and (lambda: self.bits & rest))

    def where(self, condition: Term, otherwise: Float) -> Float:
        """This float if `condition` holds, and else the other."""
        value = condition.choose(self.value, otherwise.value)
        if not (self.find_bits and otherwise.find_bits):
            return Float(self.format, value)
        return Float(self.format, value, lambda: condition.choose(self.bits, otherwise.bits))

    def computed(self) -> Float:
        """The same float as the result of arithmetic, which need not keep the bits of a NaN."""
        return Float(self.format, self.value)

    def arithmetic(self, kind: str, *others: Float) -> Float:
        """The solver's operator `kind`, rounded to nearest."""
        terms, nearest = self.value.terms, self.value.terms.rounding("RNE")
        operands = [self.value, *(other.value for other in others)]
        # Equal results should be written alike, as the solver takes minutes to find out that they are equal.
        if kind in ("FP_MUL", "FP_DIV") and any(operand.operands_of("FP_NEG") for operand in operands):
            (other,) = others
            if self.value.operands_of("FP_NEG"):
                return -(-self).arithmetic(kind, other)
            return -self.arithmetic(kind, -other)
        if kind in ("FP_ADD", "FP_MUL", "FP_FMA"):
            operands[:2] = sorted(operands[:2], key=lambda operand: operand.id)
        if self.format.padding and kind == "FP_FMA":
            return rounded(self.format, lambda mode: mode.apply(kind, *operands), nearest)
        result = nearest.apply(kind, *operands)
        terms.add_circuit(kind, operands, result)
        # With over twice the digits in between, rounding twice changes no sum, product, quotient or root.
        return _narrow(result, self.format, nearest) if self.format.padding else Float(self.format, result)

    def convert(self, format: Format, mode: Term | None = None) -> Float:
        mode = self.value.terms.rounding("RNE") if mode is None else mode
        if format.held == self.format.held:
            narrower = format.padding > self.format.padding
            return _narrow(self.value, format, mode) if narrower else Float(format, self.value)
        return rounded(format, lambda m: m.apply("FP_TO_FP_FROM_FP", self.value, indices=format.held), mode)

    def integral(self, mode: str) -> Float:
        return Float(self.format, self.value.terms.rounding(mode).apply("FP_RTI", self.value))

    def remainder(self, divisor: Float) -> Float:
        """C's `fmod`. The solver's own remainder is another, and unrolls thousands of steps."""
        terms = self.value.terms
        format = Format(self.format.exponent, self.format.fraction + self.format.padding, self.format.code)
        digits = format.fraction + 1

        def split(number: Float) -> tuple[Term, Term]:
            bits = _held_bits(number.value, format)
            exponent = bits.bits(format.width - 2, format.fraction)
            significand = exponent.ne(0).to_bit().concat(bits.bits(format.fraction - 1, 0))
            return exponent.eq(0).choose(exponent.like(1), exponent), significand.resize(2 * digits + 1)

        (high, dividend), (low, modulus) = split(self), split(divisor)
        gap, power = high - low, modulus.like(1)
        for index in reversed(range(format.exponent)):
            square = power * power
            power = gap.bit(index).choose(square << 1, square).urem(modulus)
        rest = from_integer((dividend * power).urem(modulus).resize(digits), format, signed=False)
        scale = Float.from_bits(format, low.resize(format.width) << format.fraction)
        # Both products are exact.
        size = rest.arithmetic("FP_MUL", Float.of(terms, format, 2.0**-format.fraction))
        size = Float(self.format, size.arithmetic("FP_MUL", scale).value)
        result = self.where(abs(self).less(abs(divisor)), (-size).where(self.is_negative, size))
        invalid = self.is_nan | self.is_inf | divisor.is_nan | divisor.is_zero
        return self.like(float("nan")).where(invalid, result).computed()


def from_integer(integer: Term, format: Format, signed: bool) -> Float:
    kind = "FP_TO_FP_FROM_SBV" if signed else "FP_TO_FP_FROM_UBV"
    integer = integer.resize(max(integer.width, 2), signed)
    nearest = integer.terms.rounding("RNE")
    return rounded(format, lambda mode: mode.apply(kind, integer, indices=format.held), nearest)


def rounded(format: Format, compute: Callable[[Term], Term], mode: Term) -> Float:
    """Rounds once to `format`. `compute` rounds to the format that holds it, in a given mode."""
    if not format.padding:
        return Float(format, compute(mode))
    # Of the two neighbours of an inexact result, the odd one rounds on as the result itself would.
    down, up = compute(mode.terms.rounding("RTN")), compute(mode.terms.rounding("RTP"))
    return _narrow(_held_bits(down, format).bit(0).choose(down, up), format, mode)


def _narrow(value: Term, format: Format, mode: Term) -> Float:
    """Rounds the padding away. A carry out of the fraction steps the exponent, up to infinity."""
    terms = value.terms
    bits = _held_bits(value, format)
    kept, rest = bits.bits(bits.width - 1, format.padding), bits.bits(format.padding - 1, 0)
    half = 1 << format.padding - 1
    away = {
        "RNE": rest.ugt(half) | (rest.eq(half) & kept.bit(0)),
        "RNA": rest.uge(half),
        "RTP": rest.ne(0) & ~bits.bit(-1),
        "RTN": rest.ne(0) & bits.bit(-1),
    }
    carry = terms.any(mode.eq(terms.rounding(name)) & condition for name, condition in away.items())
    result = Float.from_bits(format, carry.choose(kept + 1, kept))
    return Float(format, value.apply("FP_IS_NAN").choose(value, result.value))
