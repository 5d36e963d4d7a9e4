"""A check chooses inputs that reach the fault, and only those that the IR and the user allow."""

# ruff: noqa: E501  # One case to a line

import numpy as np
import pytest

from comparing import CALLED, SAME, SUM, UNARY, compare, constants, loop
from rewriting import codes

pytestmark = pytest.mark.usefixtures("context")

STORES = "memref.store %a, %m[] : memref<i32>; memref.store %b, %n[] : memref<i32>;"
LOAD_OR_FORWARD = f"{STORES} $", "%r = memref.load %m[] : memref<i32>", SAME
TWO_CELLS = "(%m: memref<i32>, %n: memref<i32>, %a: i32, %b: i32) -> i32"
GET = "%g = memref.get_global @g : memref<i32>; %x = memref.load %g[] : memref<i32>; $"
SETS_A_BIT = """memref.global "private" @g : memref<i32> = dense<0>
func.func @set(%a: i1) {
  %bit = arith.extui %a : i1 to i32
  %g = memref.get_global @g : memref<i32>
  memref.store %bit, %g[] : memref<i32>
  return
}"""
STRIDED = "memref<?xi32, strided<[?]>>"

WRONG = {
    "an edge behind a product": (
        "(%a: f32) -> i1",
        constants("f32", k=1234.5, s=3.0) + "%y = arith.mulf %a, %s : f32; %r = arith.cmpf $, %y, %k : f32",
        *("olt", "ole", "", "argument 0 = 411.5"),
    ),
    "an edge that takes the solver": (
        UNARY,
        constants("i32", p=1664525, q=98765432, k=5) + "%x = arith.muli %a, %p : i32;"
        "%y = arith.xori %x, %q : i32; %t = arith.cmpi eq, %y, %k : i32; %r = arith.select %t, $, %a : i32",
        *("%a", "%k", "", "is now 5"),
    ),
    "an edge at which small numbers give the same": (
        "(%a: i32, %b: i32) -> i32",
        constants("i32", p=3, k=12726981, m=7) + "%x = arith.muli %a, %p : i32; %y = arith.andi %b, %m : i32;"
        "%t = arith.cmpi $, %x, %k : i32; %r = arith.select %t, %y, %b : i32",
        *("sle", "slt", "", "argument 0 = 4242327"),
    ),
    "an edge that moves, where small numbers give the same": (
        "(%a: i32, %b: i32) -> i32",
        constants("i32", p=15, k="$", m=7) + "%x = arith.addi %a, %p : i32; %y = arith.andi %b, %m : i32;"
        "%t = arith.cmpi sgt, %x, %k : i32; %r = arith.select %t, %y, %b : i32",
        *("12834351", "12834352", "", "argument 0 = 12834337"),
    ),
    "a size past a narrow type": (
        "(%m: memref<?xi32>)",
        loop("%w = arith.index_cast %i : index to $; %v = arith.extsi %w : $ to i64;"
             "%x = arith.trunci %v : i64 to i32; memref.store %x, %m[%i] : memref<?xi32>"),
        *("i32", "i16", "", "and is now -3"),
    ),
    "a large index in an affine map": (
        "(%a: index) -> index",
        "%x = affine.apply affine_map<(d) -> (d * 3 floordiv 4)>(%a); %y = arith.index_cast %x : index to $;"
        "%r = arith.index_cast %y : $ to index",
        *("i64", "i32", "", "the result was"),
    ),
    "the largest index, beside an affine map": (
        "(%a: index, %b: index) -> i1",
        "%x = affine.apply affine_map<(d) -> (d + 1)>(%b); %y = arith.addi %a, %c1 : index; %r = arith.$",
        *("cmpi sgt, %y, %a : index", "constant true", "", "argument 0 = 9223372036854775807"),
    ),
    "a size that an access needs": (
        "(%m: memref<?xi32>) -> i32",
        constants("index", k=1500) + "%j = arith.addi %k, %k : index;"
        "%x = memref.load %m[%j] : memref<?xi32>; %r = arith.$ %x, %x : i32",
        *("addi", "muli", "", "the result was"),
    ),
    "the stride of another buffer": (
        f"(%m: {STRIDED}, %n: {STRIDED}) -> index",
        f"%b, %o, %s, %r = memref.extract_strided_metadata $ : {STRIDED} -> memref<i32>, index, index, index",
        *("%m", "%n", "", "the result was"),
    ),
    "buffers that overlap": (TWO_CELLS, *LOAD_OR_FORWARD, "", "in the same memory"),
    "what an earlier call left": ("() -> i32", GET, "%r = arith.ori %x, %x : i32", constants("i32", r=0), SETS_A_BIT, "@g = 1"),
    "a call that is gone": (UNARY, f"$; {SAME}", "%x = call @g(%a) : (i32) -> i32", "", CALLED, "a call of @g"),
    "a call that writes": (
        TWO_CELLS, "memref.store %a, %m[] : memref<i32>; call @h(%m) : (memref<i32>) -> (); $",
        *(*LOAD_OR_FORWARD[1:], CALLED, "the result was"),
    ),
    "rounds that conflict": (
        "(%m: memref<8xi32> {llvm.noalias}, %t: memref<i32>)", f"%n = arith.constant 8 : index; $ {{ {SUM} }}",
        *("scf.for %i = %c0 to %n step %c1", "scf.forall (%i) in (8)", "", "parallel loop"),
    ),
    "a copy that is gone": (
        "(%m: memref<2xi8>) -> memref<2xi8>", "$",
        "%r = memref.alloc() : memref<2xi8>; memref.copy %m, %r : memref<2xi8> to memref<2xi8>",
        *("%r = memref.cast %m : memref<2xi8> to memref<2xi8>", "", "the memory of argument 0"),
    ),
    "digits that are lost": (
        "(%a: f32) -> f32", "$", "%r = math.log1p %a : f32",
        *(constants("f32", o=1.0) + "%s = arith.addf %a, %o : f32; %r = math.log %s : f32", "", "the result was"),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", WRONG)
def test_a_fault_is_reached(name):
    *case, words = WRONG[name]
    report = compare(*case)
    assert codes(report) == ["miscompile"]
    assert words in report.explain()


def test_what_the_ir_rules_out_is_not_tried():
    assert not compare(TWO_CELLS.replace(">,", "> {llvm.noalias},", 1), *LOAD_OR_FORWARD, inputs=40).findings
    squares = "%r = arith.muli %x, %x : i32", "%r = arith.ori %x, %x : i32"
    assert not compare("() -> i32", GET, *squares, SETS_A_BIT, inputs=40).findings


def test_the_arguments_of_a_finding_overlap_as_they_did():
    (finding,) = compare(TWO_CELLS, *LOAD_OR_FORWARD).findings
    assert np.shares_memory(*finding.arguments[:2])
    assert codes(compare(TWO_CELLS, *LOAD_OR_FORWARD, inputs=[finding.arguments])) == ["miscompile"]


def test_a_small_domain_is_covered_whole():
    report = compare("(%a: i8, %b: i8) -> i8", "%r = arith.addi $ : i8", "%a, %b", "%b, %a")
    assert (report.findings, report.inputs) == ([], {"f": 65536})


def test_users_say_which_inputs_there_are():
    case = UNARY, "$", constants("i32", k=17) + "%r = arith.remui %a, %k : i32", SAME
    report = compare(*case, valid_values=lambda type: range(17))
    assert (report.findings, report.inputs) == ([], {"f": 17})
    assert codes(compare(*case, inputs=lambda rng: (int(rng.integers(18)),))) == ["miscompile"]
    case = "(%a: f32) -> f32", "$", "%r = arith.subf %a, %a : f32", constants("f32", r=0.0)
    assert not compare(*case, finite_inputs=True).findings


def test_a_large_kernel_is_compared_to_its_last_round():
    type = "tensor<144x144xf32>"
    sum = f"%r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c) -> {type} {{"
    sum += f"%p = linalg.matmul ins(%a, %a : {type}, {type}) outs(%s : {type}) -> {type}; scf.yield %p : {type} }}"
    report = compare(f"(%a: {type}, %c: {type}) -> {type}", f"%n = arith.constant $ : index; {sum}", "3", "2")
    assert codes(report) == ["miscompile"]


def test_scalable_vectors_are_tried_at_several_lengths():
    case = "() -> vector<[4]xi1>", "%n = arith.constant 8 : index; %r = vector.$ : vector<[4]xi1>"
    report = compare(*case, "create_mask %n", "constant_mask [4]")
    assert codes(report) == ["miscompile"]
    assert "vscale = 4" in report.explain()
    whole = "%v = vector.vscale; %k = arith.constant 4 : index; %n = arith.muli %v, %k : index;"
    masks = (f"{whole} %r = vector.{op} : vector<[4]xi1>" for op in ("create_mask %n", "constant_mask [4]"))
    report = compare(case[0], "$", *masks)
    assert (report.findings, report.inputs) == ([], {"f": 3})


def test_the_place_of_a_scalable_part_scales():
    types = "vector<[2]xi8> from vector<[4]xi8>"
    halves = "%r = vector.scalable.extract %a[2] : " + types
    fixed = "%v = vector.vscale; %n = arith.addi %v, %v : index; %m = memref.alloca() : memref<16xi8>;"
    fixed += "vector.store %a, %m[%c0] : memref<16xi8>, vector<[4]xi8>;"
    fixed += "%r = vector.load %m[%n] : memref<16xi8>, vector<[2]xi8>"
    assert not compare("(%a: vector<[4]xi8>) -> vector<[2]xi8>", "$", halves, fixed, inputs=5).findings


@pytest.mark.parametrize(
    ("layout", "expected"), [("d floordiv 2, d mod 2", "miscompile"), ("d mod 2", "unchecked")]
)
def test_a_layout_without_strides_must_keep_elements_apart(layout, expected):
    alias = f"!m = memref<4xi32, affine_map<(d) -> ({layout})>>"
    assert codes(compare("(%m: !m) -> i32", "%r = memref.load %m[$] : !m", "%c0", "%c1", alias)) == [expected]


def test_the_rank_and_large_sizes_are_fitted():
    type = "tensor<40x3x2x700xi8>"
    body = f"%t = tensor.cast %a : tensor<*xi8> to {type}; %r = arith.$ %t, %t : {type}"
    assert codes(compare(f"(%a: tensor<*xi8>) -> {type}", body, "addi", "muli")) == ["miscompile"]


def test_what_a_symbol_divides_may_be_negative():
    old = "%r = affine.apply affine_map<()[a, b] -> (a mod b)>()[%a, %b]"
    (finding,) = compare(
        "(%a: index, %b: index) -> index", "$", old, "%r = arith.remsi %a, %b : index"
    ).findings
    assert finding.arguments[0] < 0 < finding.arguments[1]
