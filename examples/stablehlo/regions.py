"""What the ops with regions compute. A region is applied to whole arrays at once, element by element."""

import math

import numpy as np

import mlir_lathe as lathe

from .arrays import converted, slice_indices, windows
from .dialect import StableHLO, meaning


@meaning(StableHLO.IfOp)
def conditional(op, condition):
    return lathe.evaluate_region(op.true_branch if condition else op.false_branch)


@meaning(StableHLO.CaseOp)
def case(op, index):
    return lathe.evaluate_region(op.branches[int(index) if 0 <= index < len(op.branches) else -1])


@meaning(StableHLO.WhileOp)
def loop(op, values):
    while lathe.evaluate_region(op.cond, *values)[0]:
        values = lathe.evaluate_region(op.body, *values)
    return tuple(values)


@meaning(StableHLO.MapOp)
def apply_to_each(op, inputs):
    return lathe.evaluate_region(op.computation, *inputs)


def promoted(op, arrays):
    """The body of a reduction may work with wider elements than its operands have."""
    return [converted(array, result) for array, result in zip(arrays, op.results, strict=True)]


def reduce_last(op, arrays, inits, count):
    """Reduces the last `count` axes. The order is left open, and pairing neighbours takes fewest steps."""
    shape = arrays[0].shape[: arrays[0].ndim - count]
    rows = [
        array.reshape(math.prod(shape), math.prod(array.shape[len(shape) :]))
        for array in promoted(op, arrays)
    ]
    rows = [np.insert(row, 0, init, axis=1) for row, init in zip(rows, promoted(op, inits), strict=True)]
    while (length := rows[0].shape[1]) > 1:
        halves = [row[:, start : length - length % 2 : 2] for start in (0, 1) for row in rows]
        combined = lathe.evaluate_region(op.body, *halves)
        rows = [
            np.hstack([new, row[:, length - length % 2 :]]) for new, row in zip(combined, rows, strict=True)
        ]
    return tuple(row.reshape(shape) for row in rows)


@meaning(StableHLO.ReduceOp)
def reduce(op, inputs, inits):
    axes = sorted(op.dimensions)
    return reduce_last(
        op, [np.moveaxis(each, axes, range(-len(axes), 0)) for each in inputs], inits, len(axes)
    )


def padding_of(op):
    return None if op.padding is None else lathe.to_numpy(op.padding)


@meaning(StableHLO.ReduceWindowOp)
def reduce_window(op, inputs, inits):
    layout = (op.window_dimensions, op.window_strides, padding_of(op), op.base_dilations, op.window_dilations)
    arrays = [windows(array, init, *layout) for array, init in zip(inputs, inits, strict=True)]
    return reduce_last(op, arrays, inits, inputs[0].ndim)


def accumulate(region, targets, places, updates):
    """Combines each update with the element at its flat place. Those for one place keep their order."""
    flat = [target.flatten() for target in targets]
    pending = np.arange(len(places))
    while len(pending):
        where, first = np.unique(places[pending], return_index=True)
        operands = [*(each[where] for each in flat), *(each[pending[first]] for each in updates)]
        for each, combined in zip(flat, lathe.evaluate_region(region, *operands), strict=True):
            each[where] = combined
        pending = np.delete(pending, first)
    return tuple(each.reshape(targets[0].shape) for each in flat)


@meaning(StableHLO.ScatterOp)
def scatter(op, inputs, starts, updates):
    numbers, shape = op.scatter_dimension_numbers, inputs[0].shape
    batching = dict(zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    window, dropped = numbers.update_window_dims, {*numbers.inserted_window_dims, *batching}
    extents = iter([updates[0].shape[axis] for axis in window])
    sizes = [None if axis in dropped else next(extents) for axis in range(len(shape))]
    axes = numbers.scatter_dims_to_operand_dims
    indices, spread = slice_indices(starts, numbers.index_vector_dim, axes, batching, sizes)

    places, is_inside = np.zeros(spread, np.int64), np.ones(spread, bool)
    for index, size in zip(indices, shape, strict=True):
        places, is_inside = places * size + index, is_inside & (index >= 0) & (index < size)
    updates = [np.moveaxis(each, window, range(-len(window), 0))[is_inside] for each in promoted(op, updates)]
    return accumulate(op.update_computation, promoted(op, inputs), np.asarray(places)[is_inside], updates)


@meaning(StableHLO.SelectAndScatterOp)
def select_and_scatter(op, operand, source, init):
    sizes = op.window_dimensions or [1] * operand.ndim
    numbered = np.arange(operand.size).reshape(operand.shape)
    candidates = windows(numbered, -1, sizes, op.window_strides, padding_of(op)).reshape(
        source.size, math.prod(sizes)
    )
    values, chosen = operand.flatten(), candidates[:, 0]
    for other in candidates.T[1:]:
        (stays,) = lathe.evaluate_region(op.select, values[chosen], values[other])
        chosen = np.where((other < 0) | ((chosen >= 0) & stays), chosen, other)
    start, updates = (
        converted(np.full(operand.shape, init), op.result),
        converted(source, op.result).flatten(),
    )
    return accumulate(op.scatter, [start], chosen[chosen >= 0], [updates[chosen >= 0]])


@meaning(StableHLO.SortOp)
def sort(op, inputs):
    """Orders the elements by how many others come before each. That is stable."""
    rows = [np.moveaxis(each, op.dimension, -1) for each in inputs]
    shape = rows[0].shape
    ranks = np.zeros(shape, np.int64)
    for index in range(shape[-1]):
        pairs = [each for row in rows for each in (np.broadcast_to(row[..., index, None], shape), row)]
        ranks += lathe.evaluate_region(op.comparator, *pairs)[0]
    order = np.argsort(ranks, kind="stable")
    return tuple(np.moveaxis(np.take_along_axis(row, order, -1), -1, op.dimension) for row in rows)
