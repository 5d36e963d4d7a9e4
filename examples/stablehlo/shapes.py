"""Verifies the common ops, and infers their results so that builders and rules need not be told them."""

import math

from mlir import ir

import mlir_lathe as lathe

from .dialect import StableHLO, parts_of

DYNAMIC = ir.ShapedType.get_dynamic_size()


def typing_of(*targets):
    """The methods here read no more of an op than its types and attributes, so their answers can be kept."""
    return lathe.extend(*targets, traits=[lathe.VerifiedBySignature])


def ops(names):
    return [getattr(StableHLO, f"{name}Op") for name in names.split()]


def tensor(shape, like):
    return ir.RankedTensorType.get(list(shape), like.element_type)


def booleans(like):
    return ir.RankedTensorType.get(like.shape, ir.IntegerType.get_signless(1), like.encoding)


def sizes_agree(first, second):
    return len(first) == len(second) and all(
        a == b or DYNAMIC in (a, b) for a, b in zip(first, second, strict=True)
    )


def elements_agree(*types):
    """Quantized types may differ, in ways that are not checked here."""
    elements = {type.element_type for type in types}
    return len(elements) < 2 or any(str(element).startswith("!quant.") for element in elements)


def are_dimensions(dimensions, rank):
    return len(set(dimensions)) == len(dimensions) and all(0 <= each < rank for each in dimensions)


def without(shape, *dimensions):
    return [size for index, size in enumerate(shape) if index not in dimensions]


class Inferring:
    @staticmethod
    def is_compatible_return_types(inferred, actual):
        return len(inferred) == len(actual) and all(
            a == b or (sizes_agree(a.shape, b.shape) and elements_agree(a, b))
            for a, b in zip(inferred, actual, strict=True)
        )


class Binary(Inferring):
    def verify_invariants(self):
        return None if elements_agree(self.lhs.type, self.rhs.type) else "needs operands of one element type"


@typing_of(StableHLO.ConstantOp)
class Constant(Inferring):
    @staticmethod
    def infer_return_types(value):
        return value.type


@typing_of(
    *ops("Cbrt Ceil Clz Cosine Exp Expm1 Floor Log Log1p Logistic Neg Not PopulationCount ReducePrecision"),
    *ops("Round RoundNearestEven Rsqrt Sign Sine Sqrt Tan Tanh"),
)
class LikeOperand(Inferring):
    @staticmethod
    def infer_return_types(operand):
        return operand


@typing_of(
    *ops("Add And Atan2 Div Max Min Mul Or Pow Rem Subtract Xor"),
    *ops("ShiftLeft ShiftRightArithmetic ShiftRightLogical"),
)
class LikeOperands(Binary):
    @staticmethod
    def infer_return_types(lhs):
        return lhs


@typing_of(*ops("Abs Imag Real"))
class Part(Inferring):
    @staticmethod
    def infer_return_types(operand):
        return parts_of(operand) or operand


@typing_of(StableHLO.ComplexOp)
class Complex(Binary):
    @staticmethod
    def infer_return_types(lhs):
        return ir.RankedTensorType.get(lhs.shape, ir.ComplexType.get(lhs.element_type), lhs.encoding)


@typing_of(StableHLO.CompareOp)
class Compare(Binary):
    @staticmethod
    def infer_return_types(lhs):
        return booleans(lhs)


@typing_of(StableHLO.IsFiniteOp)
class IsFinite(Inferring):
    @staticmethod
    def infer_return_types(x):
        return booleans(x)


def is_scalar_or_like(value, other):
    return not value.type.rank or sizes_agree(value.type.shape, other.type.shape)


@typing_of(StableHLO.SelectOp)
class Select(Inferring):
    @staticmethod
    def infer_return_types(on_true):
        return on_true

    def verify_invariants(self):
        if not self.is_compatible_return_types([self.on_true.type], [self.on_false.type]):
            return "needs two values of one type"
        return (
            None
            if is_scalar_or_like(self.pred, self.on_true)
            else "needs one condition, or one for each element"
        )


@typing_of(StableHLO.ClampOp)
class Clamp(LikeOperand):
    def verify_invariants(self):
        for bound in (self.min, self.max):
            if not (is_scalar_or_like(bound, self.operand) and elements_agree(bound.type, self.operand.type)):
                return "needs bounds that are like its operand, or like one element of it"
        return None


@typing_of(StableHLO.IotaOp)
class Iota:
    def verify_invariants(self):
        return None if self.iota_dimension < self.output.type.rank else "needs a dimension of its result"


@typing_of(StableHLO.ReshapeOp)
class Reshape:
    def verify_invariants(self):
        old, new = self.operand.type, self.result.type
        is_static = old.has_static_shape and new.has_static_shape
        if not elements_agree(old, new) or (is_static and math.prod(old.shape) != math.prod(new.shape)):
            return f"cannot give the elements of {old} the type {new}"
        return None


@typing_of(StableHLO.BroadcastInDimOp)
class BroadcastInDim:
    def verify_invariants(self):
        old, new, dimensions = self.operand.type, self.result.type, self.broadcast_dimensions
        if len(dimensions) != old.rank or not are_dimensions(dimensions, new.rank):
            return "needs another dimension of the result for each of the operand"
        shape = new.shape
        expected = [DYNAMIC if size == 1 else size for size in old.shape]
        if not (elements_agree(old, new) and sizes_agree(expected, [shape[each] for each in dimensions])):
            return f"cannot broadcast {old} to {new} along {dimensions}"
        return None


@typing_of(StableHLO.TransposeOp)
class Transpose(Inferring):
    @staticmethod
    def infer_return_types(operand, permutation):
        return (
            tensor(map(operand.get_dim_size, permutation), operand)
            if is_permutation(permutation, operand)
            else operand
        )

    def verify_invariants(self):
        return None if is_permutation(self.permutation, self.operand.type) else "needs each dimension once"


def is_permutation(dimensions, type):
    return sorted(dimensions) == list(range(type.rank))


@typing_of(StableHLO.ReverseOp)
class Reverse(LikeOperand):
    def verify_invariants(self):
        return (
            None
            if are_dimensions(self.dimensions, self.operand.type.rank)
            else "needs dimensions of its operand"
        )


@typing_of(StableHLO.SliceOp)
class Slice(Inferring):
    @staticmethod
    def infer_return_types(operand, start_indices, limit_indices, strides):
        bounds = zip(start_indices, limit_indices, strides, strict=False)
        return tensor((len(range(start, limit, step or 1)) for start, limit, step in bounds), operand)

    def verify_invariants(self):
        lists = (self.operand.type.shape, self.start_indices, self.limit_indices, self.strides)
        if len(set(map(len, lists))) > 1 or not all(
            0 <= start <= limit and (limit <= size or size == DYNAMIC) and step > 0
            for size, start, limit, step in zip(*lists, strict=True)
        ):
            return "needs a range within each dimension"
        return None


def fits_within(sizes, type):
    return len(sizes) == type.rank and all(
        DYNAMIC in (size, whole) or 0 <= size <= whole for size, whole in zip(sizes, type.shape, strict=True)
    )


@typing_of(StableHLO.DynamicSliceOp)
class DynamicSlice(Inferring):
    @staticmethod
    def infer_return_types(operand, slice_sizes):
        return tensor((max(size, 0) for size in slice_sizes), operand)

    def verify_invariants(self):
        fits = fits_within(self.slice_sizes, self.operand.type) and len(self.start_indices) == len(
            self.slice_sizes
        )
        return None if fits else "needs a start, and a size that fits, for each dimension"


@typing_of(StableHLO.DynamicUpdateSliceOp)
class DynamicUpdateSlice(LikeOperand):
    def verify_invariants(self):
        whole, part = self.operand.type, self.update.type
        fits = (
            fits_within(part.shape, whole)
            and elements_agree(part, whole)
            and len(self.start_indices) == whole.rank
        )
        return None if fits else "needs an update that fits, and a start for each dimension"


def padded_shape(shape, *amounts):
    return [
        DYNAMIC if size == DYNAMIC else low + size + max(size - 1, 0) * interior + high
        for size, low, high, interior in zip(shape, *amounts, strict=False)
    ]


@typing_of(StableHLO.PadOp)
class Pad(Inferring):
    @staticmethod
    def infer_return_types(operand, edge_padding_low, edge_padding_high, interior_padding):
        shape = padded_shape(operand.shape, edge_padding_low, edge_padding_high, interior_padding)
        return tensor((size if size == DYNAMIC else max(size, 0) for size in shape), operand)

    def verify_invariants(self):
        lists = (
            self.operand.type.shape,
            self.edge_padding_low,
            self.edge_padding_high,
            self.interior_padding,
        )
        if len(set(map(len, lists))) > 1 or any(
            DYNAMIC < n < 0 for n in self.interior_padding + padded_shape(*lists)
        ):
            return "needs a padding for each dimension that leaves no negative size"
        return None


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

    def verify_invariants(self):
        shapes = [value.type.shape for value in self.inputs]
        rest = without(self.result.type.shape, self.dimension)
        if all(
            self.dimension < len(shape) and sizes_agree(without(shape, self.dimension), rest)
            for shape in shapes
        ):
            return None
        return f"needs operands that differ only in dimension {self.dimension}"


def sides_of(numbers):
    """The batching and the contracting dimensions, of the left and of the right operand."""
    return (
        (numbers.lhs_batching_dimensions, numbers.lhs_contracting_dimensions),
        (numbers.rhs_batching_dimensions, numbers.rhs_contracting_dimensions),
    )


@typing_of(StableHLO.DotGeneralOp)
class DotGeneral:
    @staticmethod
    def infer_return_types(lhs, rhs, dot_dimension_numbers):
        (batch, left), (right_batch, right) = sides_of(dot_dimension_numbers)
        shared = [size for each in batch for size in lhs.shape[each : each + 1]]
        return tensor(
            shared + without(lhs.shape, *batch, *left) + without(rhs.shape, *right_batch, *right), lhs
        )

    @staticmethod
    def is_compatible_return_types(inferred, actual):
        """The result may have another element type, in which the products are summed."""
        return sizes_agree(inferred[0].shape, actual[0].shape)

    def verify_invariants(self):
        sizes = []
        for value, side in zip((self.lhs, self.rhs), sides_of(self.dot_dimension_numbers), strict=True):
            shape = value.type.shape
            if not are_dimensions(side[0] + side[1], len(shape)):
                return f"needs different dimensions of {value.type} to batch and to contract"
            sizes.append([[shape[each] for each in dimensions] for dimensions in side])
        return None if all(map(sizes_agree, *sizes)) else f"needs the same sizes on both sides, not {sizes}"


@typing_of(StableHLO.ReduceOp)
class Reduce:
    @staticmethod
    def infer_return_types(inputs, init_values, dimensions):
        return [tensor(without(inputs[0].shape, *dimensions), init) for init in init_values]

    @staticmethod
    def is_compatible_return_types(inferred, actual):
        """The body may compute with a wider element type."""
        return len(inferred) == len(actual) and all(
            sizes_agree(a.shape, b.shape) for a, b in zip(inferred, actual, strict=True)
        )

    def verify_invariants(self):
        shapes = [value.type.shape for value in self.inputs]
        if not shapes or not all(sizes_agree(shape, shapes[0]) for shape in shapes):
            return "needs inputs of one shape"
        if any(init.type.rank for init in self.init_values):
            return "needs a scalar to start each reduction with"
        return None if are_dimensions(self.dimensions, len(shapes[0])) else "needs dimensions of its inputs"
