"""The ops on memrefs that `jit` lowers itself, since MLIR cannot."""

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")


def call(signature, body, *arguments):
    """Calls a function whose ops are separated by `;`, and that returns %r."""
    lines = f"%c1 = arith.constant 1 : index; {body}; return %r : {signature.partition(') -> ')[2]}"
    text = f"func.func @f{signature} {{ {lines} }}".replace(";", "\n")
    return lathe.jit(ir.Module.parse(text)).call("f", *arguments)


def test_a_dimension_expands_to_several_dynamic_ones():
    old, new = "memref<?xi32, strided<[?], offset: ?>>", "memref<?x?xi32, strided<[?, ?], offset: ?>>"
    body = f"%r = memref.expand_shape %m [[0, 1]] output_shape [%a, %b] : {old} into {new}"
    given = np.arange(12, dtype=np.int32)[::2]
    result = call(f"(%m: {old}, %a: index, %b: index) -> {new}", body, given, 2, 3)
    assert result.tolist() == [[0, 2, 4], [6, 8, 10]]


def test_an_allocation_has_the_strides_of_its_type():
    type, row = "memref<2x2xi32, strided<[1, ?], offset: 3>>", "memref<2xi32, strided<[1], offset: 8>>"
    body = f"%t = memref.alloc()[%stride] : {type}; memref.copy %m, %t : memref<2x2xi32> to {type};"
    body += f"%r = memref.reinterpret_cast %t to offset: [8], sizes: [2], strides: [1] : {type} to {row}"
    assert list(call(f"(%m: memref<2x2xi32>, %stride: index) -> {row}", body, [[1, 2], [3, 4]], 5)) == [2, 4]


@pytest.mark.parametrize("space", ["2", "#gpu.address_space<workgroup>"])
def test_any_memory_space_is_the_usual_one(space):
    type = f"memref<i32, {space}>"
    body = f"%t = memref.alloc() : {type}; memref.store %a, %t[] : {type}; %r = memref.load %t[] : {type};"
    assert call("(%a: i32) -> i32", f"{body} memref.dealloc %t : {type}", 7) == 7


def test_a_vector_of_several_rows_is_loaded_and_stored():
    types = "memref<3x3xi32>, vector<2x2xi32>"
    body = f"%c0 = arith.constant 0 : index; %r = vector.load %m[%c1, %c1] : {types};"
    body += f"vector.store %r, %m[%c0, %c0] : {types}"
    given = np.arange(9, dtype=np.int32).reshape(3, 3)
    assert call("(%m: memref<3x3xi32>) -> vector<2x2xi32>", body, given).tolist() == [[4, 5], [7, 8]]
    assert given.tolist() == [[4, 5, 2], [7, 8, 5], [6, 7, 8]]


@pytest.mark.parametrize(("kind", "type", "dtype"), [("muli", "i32", np.int32), ("mulf", "f32", np.float32)])
def test_an_atomic_product(kind, type, dtype):
    given = np.array([2, 3], dtype)
    body = f"%r = memref.atomic_rmw {kind} %a, %m[%c1] : ({type}, memref<2x{type}>) -> {type}"
    assert call(f"(%m: memref<2x{type}>, %a: {type}) -> {type}", body, given, 5) == 3
    assert list(given) == [2, 15]
