"""What the ops compute that sum products. Floats are summed in double precision."""

import math

import numpy as np

import mlir_lathe as lathe

from .arrays import along, converted, dtype_of, widened, windows
from .dialect import StableHLO, meaning
from .shapes import sides_of, without


def factors(op, *operands):
    """Integers are multiplied in the type of the result."""
    if dtype_of(op.result).kind in "biu":
        return [converted(each, op.result) for each in operands]
    return [each.astype(complex if np.iscomplexobj(each) else float) for each in operands]


@meaning(StableHLO.DotOp)
def dot(op, lhs, rhs):
    return np.matmul(*factors(op, lhs, rhs))


@meaning(StableHLO.DotGeneralOp)
def dot_general(op, lhs, rhs):
    matrices, shapes = [], []
    for array, (batch, summed) in zip(factors(op, lhs, rhs), sides_of(op.dot_dimension_numbers), strict=True):
        groups = (batch, without(range(array.ndim), batch + summed), summed)
        shapes.append([[array.shape[axis] for axis in group] for group in groups])
        order = [axis for group in groups for axis in group]
        matrices.append(array.transpose(order).reshape([math.prod(sizes) for sizes in shapes[-1]]))
    (batch, rows, _), (_, columns, _) = shapes
    return (matrices[0] @ matrices[1].swapaxes(1, 2)).reshape(batch + rows + columns)


@meaning(StableHLO.DynamicConvOp)
def dynamic_conv(op, lhs, rhs, padding):
    n = op.dimension_numbers
    lhs, rhs = factors(op, lhs, rhs)
    images = lhs.transpose(n.input_batch_dimension, n.input_feature_dimension, *n.input_spatial_dimensions)
    kernels = rhs.transpose(
        n.kernel_output_feature_dimension, n.kernel_input_feature_dimension, *n.kernel_spatial_dimensions
    )
    rank = kernels.ndim - 2
    kernels = np.flip(kernels, [2 + axis for axis, flips in enumerate(op.window_reversal or ()) if flips])
    patches = windows(
        images, 0, kernels.shape[2:], op.window_strides, padding, op.lhs_dilation, op.rhs_dilation
    )

    groups = op.batch_group_count * op.feature_group_count
    split = np.split(patches, groups, axis=0 if op.batch_group_count > 1 else 1)
    summed = ([1, *range(2 + rank, 2 + 2 * rank)], range(1, 2 + rank))
    parts = [np.tensordot(*pair, summed) for pair in zip(split, np.split(kernels, groups), strict=True)]
    places = [n.output_batch_dimension, *n.output_spatial_dimensions, n.output_feature_dimension]
    return np.moveaxis(np.concatenate(parts, -1), range(rank + 2), places)


@meaning(StableHLO.ConvolutionOp)
def convolution(op, lhs, rhs):
    return dynamic_conv(op, lhs, rhs, None if op.padding is None else lathe.to_numpy(op.padding))


@meaning(StableHLO.FftOp)
def fft(op, operand):
    if not operand.size:
        return np.zeros(op.result.type.shape)
    transform = getattr(np.fft, f"{op.fft_type.name.lower()}n")
    return transform(widened(operand), op.fft_length, range(-len(op.fft_length), 0))


@meaning(StableHLO.TriangularSolveOp)
def triangular_solve(op, a, b):
    a, x, is_lower = widened(a), widened(b), op.lower
    if op.transpose_a == StableHLO.Transpose.ADJOINT:
        a = a.conj()
    # `x a = b` is the transpose of `a' x' = b'`.
    if (op.transpose_a != StableHLO.Transpose.NO_TRANSPOSE) == op.left_side:
        a, is_lower = a.swapaxes(-1, -2), not is_lower
    x = x if op.left_side else x.swapaxes(-1, -2)
    size = a.shape[-1]
    for row in range(size) if is_lower else reversed(range(size)):
        here, solved = slice(row, row + 1), slice(0, row) if is_lower else slice(row + 1, size)
        x[..., here, :] -= a[..., here, solved] @ x[..., solved, :]
        if not op.unit_diagonal:
            x[..., here, :] /= a[..., here, here]
    return x if op.left_side else x.swapaxes(-1, -2)


@meaning(StableHLO.CholeskyOp)
def cholesky(op, a):
    if op.lower:
        return np.linalg.cholesky(widened(a))
    return np.linalg.cholesky(widened(a).swapaxes(-1, -2)).swapaxes(-1, -2)


@meaning(StableHLO.BatchNormInferenceOp)
def batch_norm_inference(op, x, *features):
    scale, offset, mean, variance = (along(widened(each), op.feature_index, x.ndim) for each in features)
    return (widened(x) - mean) / np.sqrt(variance + op.epsilon) * scale + offset
