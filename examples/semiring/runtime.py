"""Compiles a program, and calls its functions on NumPy arrays."""

from ctypes import pointer

import numpy as np
from mlir import ir
from mlir.dialects import func
from mlir.execution_engine import ExecutionEngine
from mlir.passmanager import PassManager
from mlir.runtime import get_ranked_memref_descriptor
from numpy.typing import ArrayLike

from .dialect import Matrix, Semi

PIPELINE = """builtin.module(
    inline,
    func.func(cse, semi-reassociate, semi-expand-powers, canonicalize, cse),
    semi-to-loops,
    buffer-results-to-out-params{modify-public-functions},
    buffer-deallocation-pipeline,
    convert-bufferization-to-memref,
    func.func(llvm-request-c-wrappers),
    semi-to-llvm
)"""


class Program:
    """Machine code for the public functions of `source`, which must take and return matrices."""

    def __init__(self, source: str) -> None:
        with ir.Context():
            Semi.load()
            module = ir.Module.parse(source)
            self._signatures = {
                op.sym_name.value: (_shapes(op.type.inputs), _shapes(op.type.results))
                for op in module.body
                if _is_public_function(op)
            }
            PassManager.parse(PIPELINE).run(module.operation)
            self._engine = ExecutionEngine(module)

    def call(self, name: str, *arguments: ArrayLike) -> list[np.ndarray]:
        """Runs a function, and returns its results."""
        if name not in self._signatures:
            raise ValueError(f"there is no public function @{name}")
        input_shapes, result_shapes = self._signatures[name]
        inputs = [np.ascontiguousarray(argument, dtype=np.float64) for argument in arguments]
        if (given := [array.shape for array in inputs]) != input_shapes:
            raise ValueError(f"@{name} takes the shapes {input_shapes}, not {given}")
        # The pipeline has turned the results into buffers that the caller provides.
        results = [np.empty(shape) for shape in result_shapes]
        descriptors = [get_ranked_memref_descriptor(array) for array in inputs + results]
        self._engine.invoke(name, *(pointer(pointer(descriptor)) for descriptor in descriptors))
        return results


def _is_public_function(op: ir.OpView) -> bool:
    return isinstance(op, func.FuncOp) and (op.sym_visibility is None or op.sym_visibility.value == "public")


def _shapes(types: list[ir.Type]) -> list[tuple[int, ...]]:
    return [tuple(Matrix(type).shape) for type in types]
