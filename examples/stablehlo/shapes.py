"""Verifies the common ops, and infers their results so that builders and rules need not be told them."""

import itertools
import math

from mlir import ir

import mlir_lathe as lathe

from .dialect import StableHLO, parts_of

DYNAMIC = ir.ShapedType.get_dynamic_size()


def typing_of(*targets, traits=()):
    """The methods here read no more of an op than its types and attributes, so their answers can be kept."""
    return lathe.extend(*targets, traits=[lathe.VerifiedBySignature, *traits])


def comparing(*targets, traits=()):
    """For methods that only ask which sizes are equal, so that one answer holds for many shapes."""
    return lathe.extend(*targets, traits=[lathe.ShapePolymorphic, *traits])


def ops(names):
    return [getattr(StableHLO, f"{name}Op") for name in names.split()]


def tensor(shape, like):
    return ir.RankedTensorType.get(list(shape), like.element_type)


def booleans(like):
    return ir.RankedTensorType.get(like.shape, ir.IntegerType.get_signless(1), like.encoding)


def sizes_agree(first, second):
    return first == second or (
        len(first) == len(second)
        and all(a == b or DYNAMIC in (a, b) for a, b in zip(first, second, strict=True))
    )


def elements_agree(first, second):
    """Quantized types may differ, in ways that are not checked here."""
    a, b = first.element_type, second.element_type
    return a == b or str(a).startswith("!quant.") or str(b).startswith("!quant.")


def types_agree(first, second):
    return first == second or (sizes_agree(first.shape, second.shape) and elements_agree(first, second))


def are_dimensions(dimensions, rank):
    return len(set(dimensions).intersection(range(rank))) == len(dimensions)


def without(shape, dimensions):
    return [size for index, size in enumerate(shape) if index not in dimensions]


def alike(*fields):
    """These fields have one type, but for sizes that only some know. Equal types need no call of Python."""

    def all_agree(types):
        return all(itertools.starmap(types_agree, itertools.combinations(types, 2)))

    return [lathe.AllTypesMatch(*fields, compatible=all_agree)]


class Inferring:
    @staticmethod
    def is_compatible_return_types(inferred, actual):
        return len(inferred) == len(actual) and all(map(types_agree, inferred, actual))


class Binary(Inferring):
    @staticmethod
    def verify_types(lhs, rhs):
        return None if elements_agree(lhs, rhs) else "needs operands of one element type"


@lathe.extend(StableHLO.ConstantOp, traits=alike("value", "output"))
class Constant: ...


@lathe.extend(StableHLO.ReducePrecisionOp, traits=alike("operand", "output"))
class ReducePrecision: ...


@lathe.extend(
    *ops("Cbrt Ceil Clz Cosine Exp Expm1 Floor Log Log1p Logistic Neg Not PopulationCount"),
    *ops("Round RoundNearestEven Rsqrt Sign Sine Sqrt Tan Tanh"),
    traits=alike("operand", "result"),
)
class LikeOperand: ...


@lathe.extend(
    *ops("Add And Atan2 Div Max Min Mul Or Pow Rem Subtract Xor"),
    *ops("ShiftLeft ShiftRightArithmetic ShiftRightLogical"),
    traits=alike("lhs", "rhs", "result"),
)
class LikeOperands: ...


@comparing(*ops("Abs Imag Real"))
class Part(Inferring):
    @staticmethod
    def infer_return_types(operand):
        return parts_of(operand) or operand


@comparing(StableHLO.ComplexOp)
class Complex(Binary):
    @staticmethod
    def infer_return_types(lhs):
        return ir.RankedTensorType.get(lhs.shape, ir.ComplexType.get(lhs.element_type), lhs.encoding)


@comparing(StableHLO.CompareOp)
class Compare(Binary):
    @staticmethod
    def infer_return_types(lhs):
        return booleans(lhs)


@comparing(StableHLO.IsFiniteOp)
class IsFinite(Inferring):
    @staticmethod
    def infer_return_types(x):
        return booleans(x)


def is_scalar_or_like(type, other):
    return not type.rank or sizes_agree(type.shape, other.shape)


@comparing(StableHLO.SelectOp, traits=alike("on_true", "on_false", "result"))
class Select:
    @staticmethod
    def verify_types(pred, on_true):
        return None if is_scalar_or_like(pred, on_true) else "needs one condition, or one for each element"


@comparing(StableHLO.ClampOp, traits=alike("operand", "result"))
class Clamp:
    @staticmethod
    def verify_types(min, operand, max):
        for bound in (min, max):
            if not (is_scalar_or_like(bound, operand) and elements_agree(bound, operand)):
                return "needs bounds that are like its operand, or like one element of it"
        return None


@comparing(StableHLO.IotaOp)
class Iota:
    @staticmethod
    def verify_types(iota_dimension, output):
        return None if iota_dimension < output.rank else "needs a dimension of its result"


@typing_of(StableHLO.ReshapeOp)
class Reshape:
    @staticmethod
    def verify_types(operand, result):
        old, new = operand.shape, result.shape
        if elements_agree(operand, result) and (DYNAMIC in old + new or math.prod(old) == math.prod(new)):
            return None
        return f"cannot give the elements of {operand} the type {result}"


@comparing(StableHLO.BroadcastInDimOp)
class BroadcastInDim:
    @staticmethod
    def verify_types(operand, broadcast_dimensions, result):
        old, new = operand.shape, result.shape
        if len(broadcast_dimensions) != len(old) or not are_dimensions(broadcast_dimensions, len(new)):
            return "needs another dimension of the result for each of the operand"
        fits = elements_agree(operand, result)
        for size, dimension in zip(old, broadcast_dimensions, strict=True):
            fits &= size in (new[dimension], 1, DYNAMIC) or new[dimension] == DYNAMIC
        return None if fits else f"cannot broadcast {operand} to {result} along {broadcast_dimensions}"


@comparing(StableHLO.TransposeOp)
class Transpose(Inferring):
    @staticmethod
    def infer_return_types(operand, permutation):
        shape = operand.shape
        if sorted(permutation) != list(range(len(shape))):
            return "needs each dimension once"
        return tensor([shape[each] for each in permutation], operand)


@comparing(StableHLO.ReverseOp, traits=alike("operand", "result"))
class Reverse:
    @staticmethod
    def verify_types(operand, dimensions):
        return None if are_dimensions(dimensions, operand.rank) else "needs dimensions of its operand"


@typing_of(StableHLO.SliceOp)
class Slice(Inferring):
    @staticmethod
    def infer_return_types(operand, start_indices, limit_indices, strides):
        lists = (operand.shape, start_indices, limit_indices, strides)
        if len(set(map(len, lists))) > 1 or not all(
            0 <= start <= limit and (limit <= size or size == DYNAMIC) and step > 0
            for size, start, limit, step in zip(*lists, strict=True)
        ):
            return "needs a range within each dimension"
        return tensor(map(len, map(range, start_indices, limit_indices, strides)), operand)


def fits_within(sizes, type):
    return len(sizes) == type.rank and all(
        size == DYNAMIC or (size >= 0 and (size <= whole or whole == DYNAMIC))
        for size, whole in zip(sizes, type.shape, strict=True)
    )


@typing_of(StableHLO.DynamicSliceOp)
class DynamicSlice(Inferring):
    @staticmethod
    def infer_return_types(operand, start_indices, slice_sizes):
        if (
            DYNAMIC in slice_sizes
            or not fits_within(slice_sizes, operand)
            or len(start_indices) != operand.rank
        ):
            return "needs a start, and a size that fits, for each dimension"
        return tensor(slice_sizes, operand)


@typing_of(StableHLO.DynamicUpdateSliceOp, traits=alike("operand", "result"))
class DynamicUpdateSlice:
    @staticmethod
    def verify_types(operand, update, start_indices):
        fits = fits_within(update.shape, operand) and elements_agree(update, operand)
        if fits and len(start_indices) == operand.rank:
            return None
        return "needs an update that fits, and a start for each dimension"


def padded_shape(shape, *amounts):
    return [
        DYNAMIC if size == DYNAMIC else low + size + max(size - 1, 0) * interior + high
        for size, low, high, interior in zip(shape, *amounts, strict=False)
    ]


@typing_of(StableHLO.PadOp)
class Pad(Inferring):
    @staticmethod
    def infer_return_types(operand, edge_padding_low, edge_padding_high, interior_padding):
        lists = (operand.shape, edge_padding_low, edge_padding_high, interior_padding)
        if len(set(map(len, lists))) > 1 or any(
            DYNAMIC < n < 0 for n in interior_padding + padded_shape(*lists)
        ):
            return "needs a padding for each dimension that leaves no negative size"
        return tensor(padded_shape(*lists), operand)


@typing_of(StableHLO.ConcatenateOp)
class Concatenate(Inferring):
    @staticmethod
    def infer_return_types(inputs, dimension):
        columns = enumerate(zip(*(type.shape for type in inputs), strict=False))
        shape = [
            max(sizes) if index != dimension else DYNAMIC if DYNAMIC in sizes else sum(sizes)
            for index, sizes in columns
        ]
        return tensor(shape, inputs[0])

    @staticmethod
    def verify_types(inputs, dimension, result):
        rest = without(result.shape, [dimension])
        if all(
            dimension < type.rank and sizes_agree(without(type.shape, [dimension]), rest) for type in inputs
        ):
            return None
        return f"needs operands that differ only in dimension {dimension}"


def sides_of(numbers):
    """The batching and the contracting dimensions, of the left and of the right operand."""
    return (
        (numbers.lhs_batching_dimensions, numbers.lhs_contracting_dimensions),
        (numbers.rhs_batching_dimensions, numbers.rhs_contracting_dimensions),
    )


@comparing(StableHLO.DotGeneralOp)
class DotGeneral:
    @staticmethod
    def infer_return_types(lhs, rhs, dot_dimension_numbers):
        sizes, free = [], []
        for type, (batch, summed) in zip((lhs, rhs), sides_of(dot_dimension_numbers), strict=True):
            shape = type.shape
            if not are_dimensions(batch + summed, len(shape)):
                return f"needs different dimensions of {type} to batch and to contract"
            sizes.append([[shape[each] for each in batch], [shape[each] for each in summed]])
            free += without(shape, batch + summed)
        if not all(map(sizes_agree, *sizes)):
            return f"needs the same sizes on both sides, not {sizes}"
        return tensor(sizes[0][0] + free, lhs)

    @staticmethod
    def is_compatible_return_types(inferred, actual):
        """The result may have another element type, in which the products are summed."""
        return sizes_agree(inferred[0].shape, actual[0].shape)


@comparing(StableHLO.ReduceOp)
class Reduce:
    @staticmethod
    def infer_return_types(inputs, init_values, dimensions):
        shapes = [type.shape for type in inputs]
        if not shapes or not all(sizes_agree(shape, shapes[0]) for shape in shapes[1:]):
            return "needs inputs of one shape"
        if any(init.rank for init in init_values):
            return "needs a scalar to start each reduction with"
        if not are_dimensions(dimensions, len(shapes[0])):
            return "needs dimensions of its inputs"
        return [tensor(without(shapes[0], dimensions), init) for init in init_values]

    @staticmethod
    def is_compatible_return_types(inferred, actual):
        """The body may compute with a wider element type."""
        return len(inferred) == len(actual) and all(
            sizes_agree(a.shape, b.shape) for a, b in zip(inferred, actual, strict=True)
        )
