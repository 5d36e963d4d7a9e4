"""An input on which the original is undefined does not count, and every other input does."""

# ruff: noqa: E501  # One case to a line

import numpy as np
import pytest

import mlir_lathe as lathe
from comparing import CALLED, UNARY, compare, constants, module
from rewriting import codes

pytestmark = pytest.mark.usefixtures("context")


def test_inputs_that_do_not_count_are_not_dropped_in_silence():
    report = compare(UNARY, "$", "%r = arith.divui %a, %a : i32", constants("i32", r=1), inputs=[(0,), (1,)])
    assert (codes(report), report.inputs) == (["few-inputs"], {"f": 1})


def test_what_starts_from_unwritten_memory_is_compared_only_if_the_two_agree():
    body = "%m = memref.alloca() : memref<i32>; %x = memref.load %m[] : memref<i32>; %r = arith.$ : i32"
    assert not compare(UNARY, body, "addi %x, %a", "addi %a, %x", inputs=5).findings
    assert codes(compare(UNARY, body, "addi %x, %a", "subi %x, %a", inputs=5)) == ["unchecked"]
    assert codes(compare(UNARY, body, "addi %x, %a", "divui %x, %a")) == ["miscompile"]


def test_poison_is_compared_only_where_no_input_can_avoid_it():
    case = "%p = ub.poison : i32; %r = arith.$ : i32", "addi %p, %p", "muli %p, %p"
    assert not compare("() -> i32", *case).findings
    assert codes(compare("() -> i32", *case[:2], "constant 0")) == ["unchecked"]
    assert codes(compare(UNARY, *case, inputs=5)) == ["unchecked"]


def test_loops_that_never_run_may_be_merged():
    inner = "scf.parallel (%j) = (%c0) to (%c1) step (%s) { func.call @g(%a) : (i32) -> i32 }"
    body = f"scf.parallel (%i) = (%c0) to (%n) step (%c1) {{ {inner} }}"
    source = module("(%n: index, %s: index, %a: i32)", body, CALLED)
    report = lathe.check_results(source, "canonicalize", inputs=[(0, 0, 1), (2, 1, 1)])
    assert (report.changed, report.findings, report.inputs) == (True, [], {"f": 2})


ROWS = "(%m: memref<4x4xi32>, %i: index, %on: vector<2xi1>, %x: vector<2xi32>, %at: vector<2xindex>) -> i32"
# Each leaves in %v the lanes from %m[1, %i], and has an index that is out of bounds though its address is not.
OUT_OF_BOUNDS = {
    "load that wraps": ("vector.load %m[%c1, %i] : memref<4x4xi32>, vector<2xi32>", -(2**63), 0),
    "load before its row": ("vector.load %m[%c1, %i] : memref<4x4xi32>, vector<2xi32>", -1, 0),
    "gather that wraps": ("vector.gather %m[%c1, %i] [%at], %on, %x : memref<4x4xi32>, vector<2xindex>, vector<2xi1>, vector<2xi32> into vector<2xi32>", 0, 2**62),
    "masked read past its row": ("vector.transfer_read %m[%c1, %i], %z, %on {in_bounds = [true]} : memref<4x4xi32>, vector<2xi32>", 4, 0),
    "masked read before its row": ("vector.mask %on { vector.transfer_read %m[%c1, %i], %z : memref<4x4xi32>, vector<2xi32> } : vector<2xi1> -> vector<2xi32>", -1, 0),
}  # fmt: skip


@pytest.mark.parametrize(("access", "index", "offset"), OUT_OF_BOUNDS.values(), ids=OUT_OF_BOUNDS)
def test_an_input_on_which_a_vector_is_out_of_bounds_does_not_count(access, index, offset):
    old = f"{constants('i32', z=0)} %v = {access}; %r = vector.extract %v[0] : i32 from vector<2xi32>"
    new = "%o = vector.extract %at[0] : index from vector<2xindex>; %j = arith.addi %i, %o : index; %r = memref.load %m[%c1, %j] : memref<4x4xi32>"
    memory = np.arange(16, dtype=np.int32).reshape(4, 4)
    inputs = [(memory, i, [True, False], [0, 0], [at, 0]) for i, at in [(2, 0), (index, offset)]]
    report = compare(ROWS, "$", old, new, inputs=inputs)
    assert (codes(report), report.inputs) == (["few-inputs"], {"f": 1})


@pytest.mark.parametrize(("index", "on"), [(3, [True, False]), (-1, [False, True]), (9, [False, False])])
def test_lanes_that_are_off_may_be_out_of_bounds(index, on):
    read = (
        "%v = vector.transfer_read %m[%c1, %i], %z, %on {in_bounds = [true]} : memref<4x4xi32>, vector<2xi32>"
    )
    body = f"{constants('i32', z=0)} {read}; %r = vector.reduction <$>, %v : vector<2xi32> into i32"
    report = compare(ROWS, body, "add", "or", inputs=[(np.ones((4, 4), np.int32), index, on, [0, 0], [0, 0])])
    assert (codes(report), report.inputs) == ([], {"f": 1})


@pytest.mark.parametrize("lanes", ["2", "2x1"])
def test_a_masked_transfer_may_only_broadcast(lanes):
    rank, type = len(lanes.split("x")), f"vector<{lanes}xi32>"
    settings = f"in_bounds = [{', '.join(['true'] * rank)}], permutation_map = affine_map<(i) -> ({', '.join('0' * rank)})>"
    read = f"%v = vector.mask %on {{ vector.transfer_read %m[%i], %z {{{settings}}} : memref<4xi32>, {type} }} : vector<1xi1> -> {type}"
    body = f"{constants('i32', z=0)} {read}; %r = arith.$ %v, %v : {type}"
    inputs = [(np.arange(4, dtype=np.int32), i, [on]) for i, on in [(3, True), (3, False), (4, True)]]
    report = compare(
        f"(%m: memref<4xi32>, %i: index, %on: vector<1xi1>) -> {type}", body, "ori", "andi", inputs=inputs
    )
    assert (codes(report), report.inputs) == (["few-inputs"], {"f": 2})


def test_an_input_on_which_the_size_of_a_buffer_wraps_does_not_count():
    old = "%m = memref.alloca(%n, %n) : memref<?x?xi8>; %r = arith.muli %n, %n : index"
    new = "%r = arith.muli %n, %n overflow<nsw> : index"
    report = compare("(%n: index) -> index", "$", old, new, inputs=[(3,), (2**32,)])
    assert (codes(report), report.inputs) == (["few-inputs"], {"f": 1})


@pytest.mark.parametrize("stride", ["-1", "%s"])
def test_a_view_may_go_backward(stride):
    view = f"memref<8xi32, strided<[{stride.replace('%s', '?')}], offset: 7>>"
    old = "%c7 = arith.constant 7 : index; %j = arith.subi %c7, %i : index; %r = memref.load %m[%j] : memref<8xi32>"
    new = f"%v = memref.subview %m[7] [8] [{stride}] : memref<8xi32> to {view}; %r = memref.load %v[%i] : {view}"
    inputs = [(np.arange(8, dtype=np.int32), i, -1) for i in range(8)]
    report = compare("(%m: memref<8xi32>, %i: index, %s: index) -> i32", "$", old, new, inputs=inputs)
    assert (codes(report), report.inputs) == ([], {"f": 8})


@pytest.mark.parametrize(("start", "size", "expected"), [(2, 2, []), (9, 0, []), (3, 2, ["miscompile"]), (-1, 2, ["miscompile"])])  # fmt: skip
def test_a_rewrite_may_make_an_empty_view_beyond_the_end(start, size, expected):
    view = "memref<1x?xi32, strided<[4, 1], offset: ?>>"
    new = f"%v = memref.subview %m[1, %i] [1, %n] [1, 1] : memref<4x4xi32> to {view}; func.call @none(%v) : ({view}) -> ()"
    signature, extra = (
        "(%m: memref<4x4xi32>, %i: index, %n: index)",
        f"func.func private @none(%v: {view}) {{ return }}",
    )
    report = compare(signature, "$", "", new, extra, inputs=[(np.ones((4, 4), np.int32), start, size)])
    assert codes(report) == expected


@pytest.mark.parametrize(("operator", "name"), [("floordiv", "floordivsi"), ("ceildiv", "ceildivsi"), ("mod", "remui")])  # fmt: skip
def test_an_affine_map_is_defined_only_for_positive_divisors(operator, name):
    old = f"%r = affine.apply affine_map<()[a, b] -> (a {operator} b)>()[%a, %b]"
    report = compare(
        "(%a: index, %b: index) -> index",
        "$",
        old,
        f"%r = arith.{name} %a, %b : index",
        inputs=[(7, 2), (7, -2)],
    )
    assert (codes(report), report.inputs) == (["few-inputs"], {"f": 1})


def test_an_input_on_which_a_product_of_symbols_overflows_does_not_count():
    apply = "%r = affine.apply affine_map<()[a, b] -> ($)>()[%a, %b]"
    maps = "(a * b - 1) * 2", "a * 2 * b - 2"
    report = compare("(%a: index, %b: index) -> index", apply, *maps, inputs=[(7, 2), (2**30, 2**32)])
    assert (codes(report), report.inputs) == (["few-inputs"], {"f": 1})


def test_a_loop_whose_variable_wraps_says_nothing():
    count = "%r = scf.for %i = %z to %e step %s iter_args(%x = %z) -> i8 : i8 { scf.yield %i : i8 }"
    case = "(%e: i8) -> i8", constants("i8", z=0, s=100) + "$", count, constants("i8", r=0)
    assert codes(compare(*case, inputs=[(100,), (127,)])) == ["few-inputs"]
