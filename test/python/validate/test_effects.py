"""A check sees leaks, a growing stack and conflicts between rounds, also late in a long run."""

# ruff: noqa: E501  # One case to a line

import pytest

import mlir_lathe as lathe
from comparing import SUM, UNARY, compare, constants, loop, module
from rewriting import codes

pytestmark = pytest.mark.usefixtures("context")


def test_a_leak_and_a_growing_stack_are_warnings():
    body = loop("%t = memref.$")
    freed = "alloc() : memref<4xi32>; memref.dealloc %t : memref<4xi32>"
    for new, code in ("alloc() : memref<4xi32>", "leak"), ("alloca() : memref<4xi32>", "stack-growth"):
        assert codes(compare("(%m: memref<?xi32>)", body, freed, new, inputs=10)) == [code]


# It outlasts a guarded run, and leaves %r.
LONG = "%n = arith.constant 8000000 : index; %r = scf.for %l = %c0 to %n step %c1 iter_args(%w = %a) -> i32 {"
LONG += "%v = arith.muli %w, %w : i32; %y = arith.addi %v, %a : i32; scf.yield %y : i32 }; %k = arith.constant 8 : index;"
SERIAL, PARALLEL = "scf.for %i = %c0 to %k step %c1 { # }", "scf.forall (%i) in (8) { # }"
LATE = {
    "a sum into one cell": (SUM, ["miscompile"]),
    "a cell for each round": (SUM.replace("%t[] : memref<i32>", "%m[%i] : memref<8xi32>"), []),
    "vectors that overlap": (
        "%h = arith.shrui %i, %c1 : index; %x = vector.broadcast %a : i32 to vector<2xi32>;"
        "%on = arith.constant dense<true> : vector<2xi1>;"
        "vector.maskedstore %m[%h], %on, %x : memref<8xi32>, vector<2xi1>, vector<2xi32>",
        ["miscompile"],
    ),
}


@pytest.mark.parametrize("name", LATE)
def test_rounds_conflict_late_in_a_long_run(name):
    body, expected = LATE[name]
    loops = (each.replace("#", body) for each in (SERIAL, PARALLEL))
    signature = "(%m: memref<8xi32>, %t: memref<i32>, %a: i32) -> i32"
    report = compare(signature, LONG + "$", *loops, inputs=[([1] * 8, 0, 3)])
    assert codes(report) == expected
    assert not expected or "parallel loop" in report.explain()


@pytest.mark.parametrize("rounds", [8, 200_000])
@pytest.mark.parametrize(("new", "code"), [("alloc", "leak"), ("alloca", "stack-growth")])
def test_memory_is_measured_late_in_a_long_run(new, code, rounds):
    body = f"{LONG} %e = arith.constant {rounds} : index; scf.for %i = %c0 to %e step %c1 {{ %t = memref.$ }}"
    freed = "alloc() : memref<i32>; memref.dealloc %t : memref<i32>"
    assert codes(compare(UNARY, body, freed, f"{new}() : memref<i32>", inputs=[(3,)])) == [code]


def test_a_leak_is_seen_beside_tensors_and_bufferizing_is_none():
    signature = "(%a: tensor<2xi32>) -> tensor<2xi32>"
    tensors = "%s = arith.addi %a, %a : tensor<2xi32>; %r = arith.muli %s, %a : tensor<2xi32>"
    body = f"%t = memref.alloc() : memref<index>; memref.store %c0, %t[] : memref<index>; $; {tensors}"
    assert codes(compare(signature, body, "memref.dealloc %t : memref<index>", "", inputs=5)) == ["leak"]
    source = module(signature, tensors)
    bufferize = (
        "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries copy-before-write}"
    )
    for pipeline in bufferize, f"{bufferize},buffer-deallocation-pipeline":
        assert not lathe.check_results(source, pipeline, inputs=5).findings


def test_a_long_loop_is_no_hang():
    counts = "%r = scf.for %i = %z to %a step %o iter_args(%s = %z) -> i32 : i32 {"
    counts += "%t = arith.addi %s, %o : i32; scf.yield %t : i32 }"
    versions = constants("i32", z=0, o=1) + "$", "%r = arith.maxsi %a, %z : i32", counts
    assert not compare(UNARY, *versions, inputs=20).findings
