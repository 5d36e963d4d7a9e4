"""What the ops compute that make tensors, or move their elements."""

import numpy as np

import mlir_lathe as lathe

from .arrays import along, as_indices, padded, slice_indices
from .dialect import StableHLO, meaning


@meaning(StableHLO.ConstantOp)
def constant(op):
    return lathe.to_numpy(op.value)


@meaning(StableHLO.DynamicIotaOp)
def dynamic_iota(op, shape):
    return np.broadcast_to(
        along(np.arange(shape[op.iota_dimension]), op.iota_dimension, len(shape)), tuple(shape)
    )


@meaning(StableHLO.IotaOp)
def iota(op):
    return dynamic_iota(op, op.output.type.shape)


@meaning(StableHLO.GetDimensionSizeOp)
def get_dimension_size(op, operand):
    return operand.shape[op.dimension]


@meaning(StableHLO.OptimizationBarrierOp)
def optimization_barrier(op, operands):
    return tuple(operands)


@meaning(StableHLO.CustomCallOp)
def custom_call(op, inputs):
    """Knows the calls that JAX adds by itself. An exception makes the input one that is not compared."""
    if op.call_target_name == "Sharding":
        return tuple(inputs)
    if op.call_target_name != "shape_assertion":
        raise NotImplementedError(f"the custom call '{op.call_target_name}' has no meaning here")
    if not inputs[0]:
        raise ValueError(op.attributes["error_message"].value.format(*inputs[1:]))
    return ()


@meaning(StableHLO.BroadcastOp)
def broadcast(op, operand):
    return np.broadcast_to(operand, (*op.broadcast_sizes, *operand.shape))


@meaning(StableHLO.DynamicBroadcastInDimOp)
def dynamic_broadcast_in_dim(op, operand, shape):
    spread = operand.reshape(operand.shape + (1,) * (len(shape) - operand.ndim))
    return np.broadcast_to(np.moveaxis(spread, range(operand.ndim), op.broadcast_dimensions), tuple(shape))


@meaning(StableHLO.BroadcastInDimOp)
def broadcast_in_dim(op, operand):
    return dynamic_broadcast_in_dim(op, operand, op.result.type.shape)


@meaning(StableHLO.ReshapeOp)
def reshape(op, operand):
    return operand.reshape(op.result.type.shape)


@meaning(StableHLO.DynamicReshapeOp)
def dynamic_reshape(op, operand, shape):
    return operand.reshape(tuple(shape))


@meaning(StableHLO.TransposeOp)
def transpose(op, operand):
    return operand.transpose(op.permutation)


@meaning(StableHLO.ReverseOp)
def reverse(op, operand):
    return np.flip(operand, op.dimensions)


@meaning(StableHLO.ConcatenateOp)
def concatenate(op, inputs):
    return np.concatenate(inputs, op.dimension)


@meaning(StableHLO.PadOp)
def pad(op, operand, value):
    return padded(operand, value, op.edge_padding_low, op.edge_padding_high, op.interior_padding)


@meaning(StableHLO.DynamicPadOp)
def dynamic_pad(op, operand, value, *amounts):
    return padded(operand, value, *map(as_indices, amounts))


@meaning(StableHLO.RealDynamicSliceOp)
def real_dynamic_slice(op, operand, starts, limits, strides):
    return operand[tuple(map(slice, starts, limits, strides))]


@meaning(StableHLO.SliceOp)
def static_slice(op, operand):
    return real_dynamic_slice(op, operand, op.start_indices, op.limit_indices, op.strides)


def block_within(shape, starts, sizes):
    """A block that would stick out is moved back in."""
    starts = [
        min(max(int(start), 0), whole - size) for start, size, whole in zip(starts, sizes, shape, strict=True)
    ]
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


@meaning(StableHLO.DynamicSliceOp)
def dynamic_slice(op, operand, starts):
    return operand[block_within(operand.shape, starts, op.slice_sizes)]


@meaning(StableHLO.DynamicUpdateSliceOp)
def dynamic_update_slice(op, operand, update, starts):
    result = operand.copy()
    result[block_within(operand.shape, starts, update.shape)] = update
    return result


@meaning(StableHLO.DynamicGatherOp)
def dynamic_gather(op, operand, starts, slice_sizes):
    numbers = op.dimension_numbers
    batching = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    dropped = {*numbers.collapsed_slice_dims, *batching}
    sizes = [None if axis in dropped else int(size) for axis, size in enumerate(slice_sizes)]
    limits = [
        whole - max(int(size), axis in dropped)
        for axis, (whole, size) in enumerate(zip(operand.shape, slice_sizes, strict=True))
    ]
    indices, shape = slice_indices(
        starts, numbers.index_vector_dim, numbers.start_index_map, batching, sizes, limits
    )
    slices = np.broadcast_to(operand[indices], shape)
    return np.moveaxis(slices, range(-len(numbers.offset_dims), 0), numbers.offset_dims)


@meaning(StableHLO.GatherOp)
def gather(op, operand, starts):
    return dynamic_gather(op, operand, starts, op.slice_sizes)
