import ctypes
import shutil

import pytest
from mlir import ir
from mlir.execution_engine import ExecutionEngine
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from converting import llvm_target, without
from rewriting import function

pytestmark = pytest.mark.usefixtures("context")

# The arguments of a function, what it does to make `%r: i32`, and the pass that does the same as the set.
SAMPLES = {
    "affine-to-standard": (
        "%m: memref<4xi32>, %i: index",
        "%r = affine.load %m[symbol(%i) floordiv 2] : memref<4xi32>",
        "lower-affine",
    ),
    "scf-to-cf": (
        "%c: i1, %a: i32",
        "%r = scf.execute_region -> i32 { scf.yield %a : i32 }",
        "convert-scf-to-cf",
    ),
    "arith-to-llvm": ("%a: i32, %b: i32", "%r = arith.ceildivsi %a, %b : i32", "convert-arith-to-llvm"),
    "cf-to-llvm": ("%c: i1, %r: i32", 'cf.assert %c, "no"', "convert-cf-to-llvm"),
    "complex-to-llvm": (
        "%c: complex<f32>, %r: i32",
        "%0 = complex.re %c : complex<f32>",
        "convert-complex-to-llvm",
    ),
    "func-to-llvm": ("%r: i32, %m: memref<?xf32>", "", "convert-func-to-llvm"),
    "index-to-llvm": ("%i: index", "%r = index.casts %i : index to i32", "convert-index-to-llvm"),
    "math-to-llvm": ("%a: i32", "%r = math.ctpop %a : i32", "convert-math-to-llvm"),
    "memref-to-llvm": ("%m: memref<i32>", "%r = memref.load %m[] : memref<i32>", "finalize-memref-to-llvm"),
    "ub-to-llvm": ("", "%r = ub.poison : i32", "convert-ub-to-llvm"),
    "vector-to-llvm": (
        "%v: vector<4xi32>",
        "%r = vector.reduction <add>, %v : vector<4xi32> into i32",
        "convert-vector-to-llvm",
    ),
}


def test_each_set_has_a_test():
    assert [name for name in lathe.conversion_pattern_names() if not name.endswith("-types")] == list(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_set_does_what_its_pass_does(name):
    arguments, body, flag = SAMPLES[name]
    ours, theirs = function(body, arguments), function(body, arguments)
    target = without()
    target.add_illegal_dialect(name.split("-")[0])
    lathe.apply_partial_conversion(ours, target, lathe.conversion_patterns(name))
    PassManager.parse(f"builtin.module({flag})").run(theirs.operation)
    assert str(ours) == str(theirs)


def test_sets_without_a_converter_serve_other_drivers():
    module = function(*SAMPLES["affine-to-standard"][1::-1])
    lathe.walk_and_apply_patterns(module, lathe.conversion_patterns("affine-to-standard"))
    assert "affine" not in str(module)


NARROW = """
func.func @main(%i: index, %a: TYPE, %b: TYPE) -> i64 attributes {llvm.emit_c_interface} {
  %one = arith.constant 1 : index
  %j = arith.addi %i, %one : index
  %m = memref.ALLOC() : memref<3x5xTYPE>
  memref.store %a, %m[%one, %i] {nontemporal = true} : memref<3x5xTYPE>
  memref.store %b, %m[%one, %j] {alignment = 1} : memref<3x5xTYPE>
  %x = memref.load %m[%one, %i] {alignment = 1} : memref<3x5xTYPE>
  %y = memref.load %m[%one, %j] {nontemporal = true} : memref<3x5xTYPE>
  %wide_x = arith.extui %x : TYPE to i64
  %wide_y = arith.extui %y : TYPE to i64
  %hundred = arith.constant 100 : i64
  %high = arith.muli %wide_x, %hundred : i64
  %both = arith.addi %high, %wide_y : i64
  return %both : i64
}
"""
narrow = pytest.mark.parametrize(
    "text",
    [
        NARROW.replace("TYPE", type).replace("ALLOC", alloc)
        for type in ("i1", "i4")
        for alloc in ("alloc", "alloca")
    ],
    ids=["i1-heap", "i1-stack", "i4-heap", "i4-stack"],
)


@narrow
@pytest.mark.skipif(not shutil.which("mlir-opt-22"), reason="needs stock MLIR")
def test_narrow_elements_lower_as_in_stock_mlir(text, run):
    module, target = ir.Module.parse(text), lathe.ConversionTarget()
    target.add_legal_dialect("llvm")
    lathe.apply_partial_conversion(module, target, lathe.conversion_patterns("memref-to-llvm"))
    stock = run("mlir-opt-22", "--finalize-memref-to-llvm", input=text)
    assert str(module).strip() == stock.out.strip()


@narrow
def test_narrow_elements_keep_their_values(text):
    module = ir.Module.parse(text)
    patterns = lathe.conversion_patterns("memref-to-llvm", "arith-to-llvm", "func-to-llvm")
    lathe.apply_full_conversion(module, llvm_target(), patterns)
    assert lathe.reconcile_unrealized_casts(module) == []
    engine = ExecutionEngine(module)
    for a, b in [(1, 0), (0, 1)] if "xi1>" in text else [(13, 6), (0, 15)]:
        cells = [ctypes.c_int64(2), ctypes.c_int8(a), ctypes.c_int8(b), ctypes.c_int64()]
        engine.invoke("main", *map(ctypes.pointer, cells))
        assert cells[-1].value == 100 * a + b
