"""The types that can cross between Python and compiled code, as plain data."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from mlir import ir

from ..analysis.weights import dtype_of
from ..support.errors import UsageError
from ..support.walking import text_of

Array: TypeAlias = "np.ndarray[Any, Any]"


@dataclass(frozen=True)
class Element:
    name: str
    kind: Literal["integer", "float", "complex"]
    dtype: np.dtype[Any]
    bits: int

    @classmethod
    def of(cls, type: ir.Type) -> Element:
        name = str(type)
        if isinstance(type, ir.IndexType | ir.IntegerType):
            return cls(
                name, "integer", dtype_of(type), type.width if isinstance(type, ir.IntegerType) else 64
            )
        if name not in ("complex<f32>", "complex<f64>") and not (
            isinstance(type, ir.FloatType) and type.width in (4, 6, 8, 16, 32, 64)
        ):
            raise UsageError(f"{name} is no type of number that can be passed")
        dtype = dtype_of(type)
        return cls(name, "complex" if dtype.kind == "c" else "float", dtype, 8 * dtype.itemsize)

    @property
    def is_padded(self) -> bool:
        """Whether it has fewer bits than its dtype, as `i4` has."""
        return 1 < self.bits < self.dtype.itemsize * 8

    def stored(self, array: Array) -> Array:
        """The array as compiled code expects it in memory: with the spare bits clear."""
        return array & self.dtype.type((1 << self.bits) - 1) if self.is_padded else array

    def loaded(self, array: Array) -> Array:
        """A copy of what compiled code has stored, which may have left anything in the spare bits."""
        if self.bits == 1:
            return np.array(array.view(np.uint8) & 1, dtype=bool)
        spare = self.dtype.itemsize * 8 - self.bits
        return np.array((array << spare) >> spare if spare else array, dtype=self.dtype, order="C")


@dataclass(frozen=True)
class Parameter:
    """An argument or a result. Among sizes, strides and the offset, None is a dynamic one."""

    name: str
    """Its type, as MLIR prints it."""
    form: Literal["scalar", "vector", "tensor", "memref"]
    element: Element
    shape: tuple[int | None, ...] | None = ()
    """None if it is unranked."""
    strides: tuple[int | None, ...] | None = None
    """None if it is contiguous, in row-major order."""
    offset: int | None = 0

    @classmethod
    def of(cls, type: ir.Type) -> Parameter:
        name = str(type)
        if not isinstance(type, ir.ShapedType):
            return cls(name, "scalar", Element.of(type))
        element = Element.of(type.element_type)
        shape = tuple(map(_static, type.shape)) if type.has_rank else None
        if isinstance(type, ir.VectorType):
            if type.scalable:
                raise UsageError(f"{name} has no fixed size")
            return cls(name, "vector", element, shape)
        if isinstance(type, ir.RankedTensorType | ir.UnrankedTensorType):
            return cls(name, "tensor", element, shape)
        if not isinstance(type, ir.MemRefType) or type.affine_map == ir.AffineMap.get_identity(
            type.rank, type.context
        ):
            return cls(name, "memref", element, shape)
        try:
            strides, offset = type.get_strides_and_offset()
        except RuntimeError:
            raise UsageError(f"the layout of {name} has no strides") from None
        return cls(name, "memref", element, shape, tuple(map(_static, strides)), _static(offset))

    @property
    def is_buffer(self) -> bool:
        return self.form in ("tensor", "memref")

    @property
    def size(self) -> int:
        """The bytes that it takes in a frame: those of its elements, or of a buffer's descriptor."""
        if self.shape is None:
            return 16
        if self.is_buffer:
            return 8 * (3 + 2 * len(self.shape))
        return math.prod(size or 0 for size in self.shape) * self.element.dtype.itemsize

    def admits(self, shape: tuple[int, ...]) -> bool:
        return self.shape is None or (
            len(shape) == len(self.shape)
            and all(wanted in (None, size) for wanted, size in zip(self.shape, shape, strict=True))
        )

    def strides_for(self, shape: tuple[int, ...], gap: int = 0) -> tuple[int, ...]:
        """Strides that its layout allows, with `gap` spare elements after each row if it may."""
        if self.strides is None:
            return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        strides = list(self.strides)
        reach = 1 + sum(abs(step or 0) * max(size - 1, 0) for step, size in zip(strides, shape, strict=True))
        for axis in reversed(range(len(shape))):
            if strides[axis] is None:
                strides[axis] = reach + gap
                reach = (reach + gap) * max(shape[axis], 1)
        return tuple(step or 0 for step in strides)


def _static(size: int) -> int | None:
    return None if size == ir.ShapedType.get_dynamic_size() else size


class Signature(NamedTuple):
    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]

    @classmethod
    def of(cls, function: ir.Operation, source: ir.Operation | None = None) -> Signature:
        """Reads a `func.func`, or an `llvm.func` by the `source` that it was lowered from.

        Raises:
            UsageError: One of its types cannot be passed.
        """
        if function.name == "llvm.func" and source is not None and source.name == "func.func":
            function = source
        arguments, results = types_of(function)
        try:
            return cls(tuple(map(Parameter.of, arguments)), tuple(map(Parameter.of, results)))
        except UsageError as error:
            raise UsageError(f"cannot call @{text_of(function, 'sym_name')}: {error}") from None


def types_of(function: ir.Operation) -> tuple[list[ir.Type], list[ir.Type]]:
    """The types of the arguments and of the results of a `func.func`, or of an `llvm.func`."""
    type = ir.TypeAttr(function.attributes["function_type"]).value
    if isinstance(type, ir.FunctionType):
        return list(type.inputs), list(type.results)
    # Upstream has no class for LLVM's function type. Outside `<>`, it has its result and then a list.
    parts, depth = [""], 0
    for character in str(type).removeprefix("!llvm.func<")[:-2]:
        depth += (character == "<") - (character == ">")
        if character in "(," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    results, arguments = (
        [
            parse_llvm_type(part, function.context)
            for part in map(str.strip, side)
            if part not in ("", "void", "...")
        ]
        for side in (parts[:1], parts[1:])
    )
    return arguments, results


def parse_llvm_type(text: str, context: ir.Context) -> ir.Type:
    """Parses a type as it is printed inside one of LLVM's."""
    return ir.Type.parse(f"!llvm.{text}" if text.startswith(("ptr", "array", "struct")) else text, context)
