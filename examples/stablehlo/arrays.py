"""What the meanings of several ops need of NumPy."""

import re

import numpy as np
from mlir import ir


def float_info(name):
    """What NumPy knows of the float type that it, or MLIR, calls `name`."""
    import ml_dtypes  # This takes longer than loading the dialect, and parsing does not need it.

    name = re.sub(r"^(b?)f(?=\d)", r"\1float", re.sub(r"(?<=^f\d)E", "_e", str(name))).lower()
    return ml_dtypes.finfo(getattr(ml_dtypes, name, name))


def dtype_of(value):
    """The dtype of the arrays that stand for the tensor `value`."""
    element = value.type.element_type
    if isinstance(element, ir.ComplexType):
        return np.dtype(f"complex{2 * element.element_type.width}")
    if isinstance(element, ir.IntegerType) and element.width > 1:
        return np.dtype(f"{'u' * element.is_unsigned}int{max(element.width, 8)}")
    if isinstance(element, ir.IntegerType):
        return np.dtype(bool)
    return np.dtype(f"float{element.width}") if str(element) in ("f32", "f64") else float_info(element).dtype


def is_integer(array):
    return array.dtype.kind in "biu"


def widened(array):
    """Floats in double precision. An op's result is rounded to its type once, when it is returned."""
    return array if is_integer(array) else array.astype(complex if np.iscomplexobj(array) else float)


def converted(array, like):
    """`array` with the element type of the tensor `like`. As an integer, a float saturates and NaN is 0."""
    dtype = dtype_of(like)
    if dtype.kind == "b":
        return widened(array) != 0
    if dtype.kind != "c":
        array = array.real if np.iscomplexobj(array) else array
    if is_integer(array) or dtype.kind not in "iu":
        return widened(array).astype(dtype)
    width = like.type.element_type.width
    low, high = (0, (1 << width) - 1) if dtype.kind == "u" else (-(1 << width - 1), (1 << width - 1) - 1)
    numbers = np.maximum(np.nan_to_num(widened(array)), low)
    is_large = numbers >= high
    return np.where(is_large, dtype.type(high), np.where(is_large, 0, numbers).astype(dtype))


def in_total_order(array):
    """Integers that order floats from -NaN through -0 and +0 to NaN."""
    bits = array.view(f"uint{8 * array.itemsize}")
    top = bits.dtype.type(1 << float_info(array.dtype).bits - 1)
    return np.where(bits & top, ~bits & (top - 1), bits | top)


def as_indices(array):
    """An index too large for int64 is out of bounds either way."""
    return np.clip(array.astype(float), -(2.0**52), 2.0**52).astype(np.int64)


def padded(array, value, low, high, interior):
    """A negative amount at an edge takes elements away."""
    for axis, (before, after, between) in enumerate(zip(low, high, interior, strict=True)):
        size = array.shape[axis]
        places = before + np.arange(size) * (between + 1)
        total = max(before + size + max(size - 1, 0) * between + after, 0)
        kept = (places >= 0) & (places < total)
        result = np.full((*array.shape[:axis], total, *array.shape[axis + 1 :]), value, array.dtype)
        np.moveaxis(result, axis, 0)[places[kept]] = np.moveaxis(array, axis, 0)[kept]
        array = result
    return array


def windows(array, fill, sizes, strides=None, padding=None, base_dilations=None, dilations=None):
    """The windows over the last dimensions of `array`: first their positions, and then their elements."""
    count, first = len(sizes), array.ndim - len(sizes)
    low, high = np.zeros((2, count), int) if padding is None else np.reshape(padding, (count, 2)).T
    between = [each - 1 for each in base_dilations or [1] * count]
    array = padded(array, fill, *([0] * first + list(amounts) for amounts in (low, high, between)))
    indices = []
    for axis, (size, stride, dilation) in enumerate(
        zip(sizes, strides or [1] * count, dilations or [1] * count, strict=True)
    ):
        length = array.shape[first + axis]
        starts = np.arange(0, length - (size - 1) * dilation if length else 0, stride)
        indices.append(
            along(starts, axis, 2 * count) + along(np.arange(size) * dilation, count + axis, 2 * count)
        )
    return array[(..., *indices)]


def along(vector, axis, rank):
    """`vector` as that axis of an array whose other sizes are 1."""
    return np.reshape(vector, [len(vector) if each == axis else 1 for each in range(rank)])


def slice_indices(indices, vector_axis, axes, batching, sizes, limits=None):
    """Returns an array of indices for each axis of the operand of a gather or a scatter.

    Each vector in `indices` starts a slice along `axes`. `batching` maps other axes of the operand to those
    of `indices` that they move with. `sizes` has the slice's size for each axis that it keeps, or else None.
    With `limits`, a start is moved to lie between 0 and that. The slices' own axes come last.
    """
    indices = as_indices(indices)
    vectors = np.moveaxis(indices, vector_axis, 0) if vector_axis < indices.ndim else indices[None]
    batch, kept = vectors.shape[1:], [axis for axis, size in enumerate(sizes) if size is not None]
    shape = (*batch, *(sizes[axis] for axis in kept))
    found = []
    for axis in range(len(sizes)):
        index = np.zeros((), np.int64)
        if axis in axes:
            start = vectors[axes.index(axis)].reshape(batch + (1,) * len(kept))
            index = start if limits is None else np.clip(start, 0, limits[axis])
        if axis in batching:
            place = batching[axis] - (batching[axis] > vector_axis)
            index = along(np.arange(batch[place]), place, len(shape))
        if axis in kept:
            index = index + along(np.arange(sizes[axis]), len(batch) + kept.index(axis), len(shape))
        found.append(np.broadcast_to(index, shape))
    return tuple(found), shape
