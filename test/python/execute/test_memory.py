"""What `jit` does with the caller's arrays, and with the memory that compiled code takes."""

import ctypes
import gc
import subprocess
import tracemalloc

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")


def jit(text, **options):
    return lathe.jit(ir.Module.parse(text), **options)


def store_twice(first="memref<4xi32>", second="memref<4xi32>"):
    return jit(f"""func.func @f(%m: {first}, %n: {second}) -> i32 {{
      %k = arith.constant 7 : i32
      affine.store %k, %m[0] : {first}
      affine.store %k, %n[1] : {second}
      %r = affine.load %n[0] : {second}
      return %r : i32
    }}""")


def test_an_array_that_must_be_copied_is_one_buffer_if_it_is_given_twice():
    array = np.zeros(8, np.int32)[::2]
    assert store_twice().call("f", array, array) == 7
    assert list(array) == [7, 7, 0, 0]


def test_arrays_that_overlap_are_used_in_place_or_refused():
    array = np.zeros(10, np.int32)
    assert store_twice().call("f", array[1:5], array[:4]) == 0
    with pytest.raises(lathe.UsageError, match="argument 0 of @f shares memory with argument 1"):
        store_twice().call("f", array[:8:2], array[2::2])
    any_layout = "memref<4xi32, strided<[?], offset: ?>>"
    assert store_twice(any_layout, any_layout).call("f", array[6::-2], array[6:]) == 7
    assert list(array) == [0, 7, 0, 0, 0, 0, 7, 7, 0, 0]


def test_arrays_that_interleave_do_not_overlap():
    array = np.zeros(8, np.int32)
    store_twice().call("f", array[::2], array[1::2])
    assert list(array) == [7, 0, 0, 7, 0, 0, 0, 0]


def test_a_tensor_keeps_its_value_when_its_array_is_also_a_memref():
    program = jit("""func.func @f(%t: tensor<i32>, %m: memref<i32>, %k: i32) -> i32 {
      memref.store %k, %m[] : memref<i32>
      %r = tensor.extract %t[] : tensor<i32>
      return %r : i32
    }""")
    array = np.array(1, np.int32)
    assert (program.call("f", array, array, 2), array) == (1, 2)


def test_a_write_that_would_be_lost_is_an_error():
    frozen = np.broadcast_to(np.int32(0), 4)
    with pytest.raises(lathe.UsageError, match="argument 0 of @f was written to, but the array is read-only"):
        store_twice().call("f", frozen, [0] * 4)
    rows = np.arange(12, dtype=np.float32).reshape(2, 6)
    with pytest.raises(lathe.UsageError, match="lie on top of each other"):
        jit("func.func @f(%m: memref<?x?xf32, strided<[4, 1]>>) { return }").call("f", rows)


ADD = """!t = tensor<?xf32>
func.func @f(%a: !t, %b: !t) -> (!t, !t, !t) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : !t
  %empty = tensor.empty(%n) : !t
  %r = linalg.add ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  return %r, %r, %a : !t, !t, !t
}"""


def test_results_are_arrays_of_their_own_that_outlive_the_program():
    a = np.float32([1, 2])
    first, second, third = jit(ADD).call("f", a, a)
    gc.collect()
    np.ones(1000)
    first[0] = third[0] = 9
    assert [list(each) for each in (first, second, third, a)] == [[9, 4], [2, 4], [9, 2], [1, 2]]


def test_neither_an_input_that_is_only_read_nor_a_new_result_is_copied():
    program = jit(ADD.replace("(!t, !t, !t)", "!t").replace("%r, %r, %a : !t, !t, !t", "%r : !t"))
    a = np.ones(1 << 18, np.float32)
    tracemalloc.start()
    result = program.call("f", a, a)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < a.nbytes / 4
    assert (result == 2).all()


@pytest.mark.parametrize(
    ("size", "allocate"), [("4", "memref.alloc"), ("?", "memref.alloc"), ("4", "memref.alloca")]
)
def test_the_temporaries_of_a_long_loop_do_not_add_up(size, allocate):
    program = jit(
        f"""!m = memref<{size}xi64>
        func.func @f(%rounds: index, %size: index, %k: i64) -> i64 {{
          %r = affine.for %i = 0 to %rounds iter_args(%sum = %k) -> i64 {{
            %m = {allocate}({"%size" * (size == "?")}) : !m
            affine.store %k, %m[3] : !m
            %x = affine.load %m[3] : !m
            %next = arith.addi %sum, %x : i64
            affine.yield %next : i64
          }}
          return %r : i64
        }}""",
        opt_level=0,
    )
    tracemalloc.start()  # Each block that is still allocated at the end takes an entry in Python.
    assert program.call("f", 10**6, 4, 1) == 10**6 + 1
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**5


def test_a_buffer_that_leaves_its_round_is_not_reused():
    program = jit("""!m = memref<index>
    func.func @f(%first: !m) -> index {
      %old, %new = affine.for %i = 0 to 3 iter_args(%a = %first, %b = %first) -> (!m, !m) {
        %m = memref.alloc() : !m
        memref.store %i, %m[] : !m
        affine.yield %b, %m : !m, !m
      }
      %r = memref.load %old[] : !m
      return %r : index
    }""")
    assert program.call("f", 0) == 1


@pytest.mark.parametrize("layout", ["3x2xi32, strided<[4, 1]>", "?x?xi32, strided<[?, ?], offset: ?>"])
def test_a_strided_copy(layout):
    program = jit(f"""func.func @f(%from: memref<{layout}>, %to: memref<3x2xi32>) {{
      memref.copy %from, %to : memref<{layout}> to memref<3x2xi32>
      return
    }}""")
    source, target = np.arange(12, dtype=np.int32).reshape(3, 4)[:, :2], np.zeros((3, 2), np.int32)
    program.call("f", source, target)
    assert np.array_equal(source, target)
    assert "memrefCopy" not in program.assembly()


SCHEDULED = """!t = tensor<8x16xf32>  !h = !transform.any_op
module attributes {transform.with_named_sequence} {
  func.func @f(%a: tensor<8x8xf32>, %b: !t, %c: !t) -> !t {
    %r = linalg.matmul ins(%a, %b : tensor<8x8xf32>, !t) outs(%c : !t) -> !t
    return %r : !t
  }
  transform.named_sequence @__transform_main(%root: !h {transform.readonly}) {
    %found = transform.structured.match ops{["linalg.matmul"]} in %root : (!h) -> !h
    %op = transform.split_handle %found {pass_through_empty_handle = false} : (!h) -> !h
    %t, %l:2 = transform.structured.tile_using_for %op tile_sizes [4, 0, 1] : (!h) -> (!h, !h, !h)
    %f = transform.structured.match ops{["func.func"]} in %root : (!h) -> !h
    %v = transform.structured.vectorize_children_and_apply_patterns %f : (!h) -> !h
    transform.yield
  }
}"""
A, B = np.arange(64, dtype=np.float32).reshape(8, 8), np.ones((8, 16), np.float32)


def test_a_module_may_hold_its_schedule():
    plain, scheduled = jit(SCHEDULED, schedule=False), jit(SCHEDULED)
    by_hand = jit(SCHEDULED, lowering="transform-interpreter")
    assert plain.assembly() != scheduled.assembly() == by_hand.assembly()
    for program in plain, scheduled:
        assert np.array_equal(program.call("f", A, B, B), A @ B + B)


def test_a_schedule_that_has_been_applied_already_is_passed_over():
    module = ir.Module.parse(SCHEDULED)
    lathe.apply_schedule(module)
    with pytest.warns(UserWarning, match="without its schedule.*schedule=False"):
        assert np.array_equal(lathe.jit(module).call("f", A, B, B), A @ B + B)


def test_c_can_call_the_object_file(tmp_path):
    jit(SCHEDULED).write_object(tmp_path / "f.o")
    source = b"""
      typedef struct { float *allocated, *aligned; long offset, sizes[2], strides[2]; } Matrix;
      void _mlir_ciface_f(Matrix *result, Matrix *a, Matrix *b, Matrix *c);
      float last(float *x, float *y) {
        Matrix a = {x, x, 0, {8, 8}, {8, 1}}, b = {y, y, 0, {8, 16}, {16, 1}}, result;
        _mlir_ciface_f(&result, &a, &b, &b);
        return result.aligned[127];
      }"""
    command = ["cc", "-shared", "-fPIC", "-Wl,-z,defs", "f.o", "-xc", "-", "-o", "f.so"]
    subprocess.run(command, input=source, cwd=tmp_path, check=True)
    last = ctypes.CDLL(str(tmp_path / "f.so")).last
    last.restype = ctypes.c_float
    assert last(A.ctypes, B.ctypes) == (A @ B + B)[-1, -1]
    assert (B == 1).all()


def test_a_tensor_is_spared_by_a_linalg_op_whose_body_has_unknown_effects():
    program = jit("""!t = tensor<2xf32>
    func.func private @floorf(f32) -> f32
    func.func @f(%a: !t) -> !t {
      %r = linalg.map ins(%a : !t) outs(%a : !t) (%x: f32, %old: f32) {
        %y = func.call @floorf(%x) : (f32) -> f32
        linalg.yield %y : f32
      }
      return %r : !t
    }""")
    given = np.float32([1.5, 2.5])
    assert (list(program.call("f", given)), list(given)) == ([1, 2], [1.5, 2.5])


def test_a_call_into_an_object_file_leaves_only_its_result(tmp_path):
    jit("""!t = tensor<100000xi32>
    func.func @f(%n: index) -> (i32, !t) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %ones = tensor.splat %one : !t
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %ones) -> !t {
        %x = tensor.extract %t[%c0] : !t
        %y = arith.addi %x, %x : i32
        %next = tensor.splat %y : !t
        scf.yield %next : !t
      }
      return %one, %r : i32, !t
    }""").write_object(tmp_path / "f.o")
    source = b"""
      #include <malloc.h>
      struct { int one; struct { int *allocated, *aligned; long offset, size, stride; } t; } r;
      void _mlir_ciface_f(void *result, long n);
      long used(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }
      int main(void) {
        long start = used();
        _mlir_ciface_f(&r, 5);
        long blocks = (used() - start) / 400000, last = r.t.aligned[99999];
        free(r.t.allocated);
        return blocks + last;
      }"""
    subprocess.run(["cc", "f.o", "-xc", "-"], input=source, cwd=tmp_path, check=True)
    assert subprocess.run(tmp_path / "a.out", check=False).returncode == 1 + 32
