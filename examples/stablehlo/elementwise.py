"""What the elementwise ops compute. Where the specification leaves a result open, it is XLA's."""

import operator

import numpy as np

import mlir_lathe as lathe

from .arrays import converted, dtype_of, float_info, in_total_order, is_integer, widened
from .dialect import StableHLO


def extremum(choose, prefers_negative):
    """NumPy takes the two zeros to be equal, and StableHLO does not."""

    def apply(lhs, rhs):
        if lhs.dtype.kind != "f":
            return choose(lhs, rhs)
        return np.where(lhs == rhs, np.where(np.signbit(lhs) == prefers_negative, lhs, rhs), choose(lhs, rhs))

    return apply


maximum, minimum = extremum(np.maximum, False), extremum(np.minimum, True)


def remainder(lhs, rhs):
    if not is_integer(lhs):
        return np.fmod(lhs, rhs)
    # The processor traps on these two divisors.
    return np.where(rhs == 0, lhs, np.fmod(lhs, np.where((rhs == 0) | (rhs == -1), rhs.dtype.type(1), rhs)))


def divide(lhs, rhs):
    if not is_integer(lhs):
        return lhs / rhs
    return np.where(rhs == 0, ~np.zeros_like(lhs), (lhs - remainder(lhs, rhs)) // rhs)


def power(base, exponent):
    if not is_integer(base):
        return base**exponent
    is_negative = exponent < 0
    return np.where(is_negative & (abs(base) != 1), 0, base ** np.where(is_negative, exponent & 1, exponent))


def atan2(y, x):
    if not np.iscomplexobj(x):
        return np.arctan2(y, x)
    return -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y))


def sign(x):
    return np.where(x == 0, x, x / abs(x) if np.iscomplexobj(x) else np.sign(x))


def round_half_away(x):
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def make_complex(real, imaginary):
    """`real + 1j * imaginary` would make a NaN of an infinity."""
    result = np.array(np.broadcast_arrays(real, imaginary)[0], complex)
    result.imag = imaginary
    return result


FUNCTIONS = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.bitwise_and,
    "Atan2": atan2,
    "Cbrt": lambda x: x ** (1 / 3) if np.iscomplexobj(x) else np.cbrt(x),
    "Ceil": np.ceil,
    "Clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "Complex": make_complex,
    "Cosine": np.cos,
    "Div": divide,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Imag": np.imag,
    "IsFinite": np.isfinite,
    "Log": np.log,
    "Log1p": np.log1p,
    "Logistic": lambda x: 1 / (1 + np.exp(-x)),
    "Max": maximum,
    "Min": minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.invert,
    "Or": np.bitwise_or,
    "Pow": power,
    "Real": np.real,
    "Rem": remainder,
    "Round": round_half_away,
    "RoundNearestEven": np.rint,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Select": np.where,
    "Sign": sign,
    "Sine": np.sin,
    "Sqrt": np.sqrt,
    "Subtract": np.subtract,
    "Tan": np.tan,
    "Tanh": np.tanh,
    "Xor": np.bitwise_xor,
}


def shift_right_arithmetic(width, x, amount):
    top = np.uint64(64 - width)
    return (x << top).astype(np.int64) >> top.astype(np.int64) >> np.minimum(amount, 63).astype(np.int64)


def each_bit(width, x):
    return (x[..., None] >> np.arange(width, dtype=np.uint64)) & np.uint64(1)


# These get the width, and their operands' bits as uint64. NumPy shifts all the bits out, as StableHLO does.
ON_BITS = {
    "Clz": lambda width, x: (np.cumsum(each_bit(width, x)[..., ::-1], -1) == 0).sum(-1),
    "PopulationCount": lambda width, x: each_bit(width, x).sum(-1),
    "ShiftLeft": lambda width, x, amount: x << amount,
    "ShiftRightArithmetic": shift_right_arithmetic,
    "ShiftRightLogical": lambda width, x, amount: x >> amount,
}


class Elementwise:
    is_elementwise = True


@lathe.extend(*(getattr(StableHLO, f"{name}Op") for name in FUNCTIONS))
class Function(Elementwise):
    def evaluate(self, *operands):
        return FUNCTIONS[type(self).__name__.removesuffix("Op")](*map(widened, operands))


@lathe.extend(*(getattr(StableHLO, f"{name}Op") for name in ON_BITS))
class FunctionOfBits(Elementwise):
    def evaluate(self, *operands):
        width = self.result.type.element_type.width
        bits = (np.asarray(each.astype(np.uint64) & np.uint64((1 << width) - 1)) for each in operands)
        return ON_BITS[type(self).__name__.removesuffix("Op")](width, *bits)


@lathe.extend(StableHLO.ConvertOp)
class Convert(Elementwise):
    def evaluate(self, operand):
        return converted(operand, self.result)


@lathe.extend(StableHLO.CompareOp)
class Compare(Elementwise):
    def evaluate(self, lhs, rhs):
        is_total = self.compare_type == StableHLO.ComparisonType.TOTALORDER
        compare = getattr(operator, self.comparison_direction.name.lower())
        return compare(*map(in_total_order if is_total else widened, (lhs, rhs)))


@lathe.extend(StableHLO.ReducePrecisionOp)
class ReducePrecision(Elementwise):
    def evaluate(self, operand):
        own, x = float_info(operand.dtype), widened(operand)
        if self.mantissa_bits < own.nmant:
            # A denormal number has the spacing of the smallest normal ones.
            exponent = np.maximum(np.frexp(x)[1] - 1, own.minexp) - self.mantissa_bits
            x = np.ldexp(np.rint(np.ldexp(x, -exponent)), exponent)
        if self.exponent_bits < own.nexp:
            bias = 2 ** (self.exponent_bits - 1) - 1
            x = np.where(
                abs(x) >= 2.0 ** (bias + 1), x * np.inf, np.where(abs(x) < 2.0 ** (1 - bias), x * 0, x)
            )
        return x


@lathe.extend(StableHLO.BitcastConvertOp)
class BitcastConvert:
    def evaluate(self, operand):
        """Between widths, the narrower elements are an extra last dimension."""
        dtype = dtype_of(self.result)
        widths = {getattr(value.type.element_type, "width", 64) for value in (self.operand, self.result)}
        if len(widths) > 1 and min(widths) < 8:
            raise NotImplementedError("a bitcast between widths needs whole bytes")
        data = np.frombuffer(operand.tobytes(), dtype)
        if dtype.itemsize < operand.itemsize:
            return data.reshape(*operand.shape, operand.itemsize // dtype.itemsize)
        return data.reshape(operand.shape[:-1] if dtype.itemsize > operand.itemsize else operand.shape)
