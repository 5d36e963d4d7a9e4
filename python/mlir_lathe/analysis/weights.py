"""`dense` and `dense_resource` attributes as NumPy arrays.

NumPy is imported on first use, since it takes longer to import than this package.
"""

from __future__ import annotations

import math
import re
import weakref
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.views import viewed

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

_DTYPES = {
    "i1": "bool",
    "index": "int64",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}


def dtype_of(element_type: ir.Type) -> np.dtype[Any]:
    """The dtype for an element type. A signless integer is signed, and one of an odd width is widened."""
    text = str(element_type)
    name = _DTYPES.get(text) or re.sub(r"^f(\d)(E\w+)$", r"float\1_\2", text).lower()
    if text not in _DTYPES and isinstance(element_type, ir.IntegerType) and 0 < element_type.width <= 64:
        bits = max(8, 1 << (element_type.width - 1).bit_length())
        name = f"{'u' * element_type.is_unsigned}int{bits}"
    elif text not in _DTYPES and not (name.startswith("float") and hasattr(import_module("ml_dtypes"), name)):
        raise UsageError(f"NumPy has no dtype for elements of type {text}")
    return named_dtype(name)


def named_dtype(name: str) -> np.dtype[Any]:
    """One of NumPy's dtypes, or else one of `ml_dtypes`, which takes most of a second to import."""
    import numpy as np

    dtype: np.dtype[Any] = np.dtype(
        name if name in np.sctypeDict else getattr(import_module("ml_dtypes"), name)
    )
    return dtype


def _element_type_of(dtype: np.dtype[Any]) -> ir.Type:
    name = dtype.name
    text = next((text for text, known in _DTYPES.items() if known == name and text != "index"), None)
    if match := re.fullmatch(r"(u?)int(\d+)", name):
        text = f"{match[1]}i{match[2]}"
    elif match := re.fullmatch(r"float(\d)_(\w+)", name):
        text = f"f{match[1]}{match[2].upper()}"
    if text is None:
        raise UsageError(f"MLIR has no element type for an array of {dtype}")
    return ir.Type.parse(text)


def _width(element_type: ir.Type, dtype: np.dtype[Any]) -> int:
    """The bits of an integer, or else those of its dtype."""
    return element_type.width if isinstance(element_type, ir.IntegerType) else 8 * dtype.itemsize


def _widen(data: NDArray[np.uint8], width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Reads integers that take fewer bits than their dtype. MLIR pads each to whole bytes."""
    import numpy as np

    size = math.ceil(width / 8)
    padded = np.zeros((data.size // size, dtype.itemsize), np.uint8)
    padded[:, :size] = data.reshape(-1, size)
    spare = 8 * dtype.itemsize - width
    return np.asarray(padded.view(dtype).ravel() << spare >> spare)


def to_numpy(attribute: ir.Attribute) -> NDArray[Any]:
    """The elements of a `dense` or `dense_resource` attribute, as an array that cannot be written to.

    The array is a view of MLIR's memory, unless the elements are integers of an odd width or `dense` bits.
    A splat takes the memory of one element.
    """
    import numpy as np

    data, is_splat = _lathe.storage_of(attribute)
    viewed[id(data)] = attribute.context
    weakref.finalize(data, viewed.pop, id(data))
    shaped = ir.ShapedType(attribute.type)
    dtype = dtype_of(shaped.element_type)
    width, count = _width(shaped.element_type, dtype), 1 if is_splat else math.prod(shaped.shape)
    if isinstance(attribute, ir.DenseResourceElementsAttr) and data.size != count * math.ceil(width / 8):
        raise UsageError(
            f"{attribute} has {data.size} bytes, and not {math.ceil(width / 8)} for each element"
        )

    if width == 1 and not isinstance(attribute, ir.DenseResourceElementsAttr):
        data = np.unpackbits(data, count=count, bitorder="little")
    exact = width == 8 * dtype.itemsize or dtype.kind == "b"
    elements = data.view(dtype) if exact else _widen(data, width, dtype)
    return np.broadcast_to(elements.reshape(() if is_splat else shaped.shape), shaped.shape)


def _convert(array: NDArray[Any], element_type: ir.Type) -> NDArray[Any]:
    """Gives `array` the dtype of `element_type`. Floats are rounded, but integers must fit."""
    import numpy as np

    dtype = dtype_of(element_type)
    source = _element_type_of(array.dtype)
    if dtype.kind not in "iub":
        if array.dtype.kind == "c" and dtype.kind != "c":
            raise UsageError(f"an array of {array.dtype} does not fit elements of type {element_type}")
        return array.astype(dtype, copy=False)
    if not isinstance(source, ir.IntegerType):
        raise UsageError(f"an array of {array.dtype} does not fit {element_type}; round it with astype")

    width = _width(element_type, dtype)
    integer = element_type if isinstance(element_type, ir.IntegerType) else None
    lowest = 0 if integer and integer.is_unsigned else -(1 << width - 1)
    highest = (1 << width - bool(integer and integer.is_signed)) - 1
    if array.size and not (array.dtype == dtype and source.width == width):
        for number in (int(np.min(array)), int(np.max(array))):
            if not lowest <= number <= highest:
                raise UsageError(f"the array holds {number}, which does not fit {element_type}")
    return array.astype(dtype, copy=False)


def _bytes_of(array: NDArray[Any], element_type: ir.Type, packs_bits: bool) -> NDArray[np.uint8]:
    import numpy as np

    elements = np.require(_convert(array, element_type), requirements=["C", "A"]).reshape(-1)
    width = _width(element_type, elements.dtype)
    if width == 1 and packs_bits:
        return np.packbits(elements, bitorder="little")
    if width == 8 * elements.itemsize or elements.dtype.kind == "b":
        return elements.view(np.uint8)
    masked: NDArray[Any] = elements.view(f"u{elements.itemsize}") & (1 << width) - 1
    return masked.view(np.uint8).reshape(-1, elements.itemsize)[:, : math.ceil(width / 8)].flatten()


def from_numpy(array: ArrayLike, type: ir.Type | None = None, *, resource: str | None = None) -> ir.Attribute:
    """A `dense` attribute with a copy of `array`, or with `resource` a `dense_resource` of about that name.

    `type` is a tensor, vector or memref type, or an element type for a tensor of the array's shape. A single
    number fills the shape. A resource shares the memory of an array that has the right dtype and is
    contiguous. It makes that array read-only, and nothing else may write to its memory.
    """
    import numpy as np

    if type is not None and not isinstance(type, ir.Type):
        raise UsageError(f"type must be an ir.Type, not {type!r}")
    if resource is not None and not (isinstance(resource, str) and resource):
        raise UsageError(f"resource must be a name, not {resource!r}")
    context = ir.Context.current if type is None else type.context
    if context is None:
        raise UsageError("from_numpy needs a type, or a context: call it inside `with ir.Context():`")

    with context, ir.Location.unknown():
        given = elements = np.asarray(array)
        shaped = type or _element_type_of(given.dtype)
        if not isinstance(shaped, ir.ShapedType):
            dtype_of(shaped)
            shaped = ir.RankedTensorType.get(list(given.shape), shaped)
        if not shaped.has_static_shape or (given.ndim and list(given.shape) != shaped.shape):
            raise UsageError(f"an array of shape {given.shape} does not fit {shaped}")

        if resource or 0 in shaped.shape:
            elements = np.broadcast_to(given, shaped.shape)
        elif not any(given.strides):
            elements = given.flat[:1]
        data = _bytes_of(elements, shaped.element_type, packs_bits=not resource)
        if resource:
            given.flags.writeable &= not np.may_share_memory(data, given)
            alignment = dtype_of(shaped.element_type).alignment
            return ir.DenseResourceElementsAttr.get_from_buffer(data.data, resource, shaped, alignment)
        if elements.size == 1 and _width(shaped.element_type, dtype_of(shaped.element_type)) == 1:
            data = data * np.uint8(255)  # A splat of bits is a whole byte of them.
        return ir.DenseElementsAttr.get(data.data, type=shaped)
