"""A check reaches the fault, sees effects, excuses only rounding, and passes nothing that it did not run."""

# ruff: noqa: E501  # One case to a line

import subprocess

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")


def module(signature, body, extra=""):
    """A function @f whose ops are separated by `;`. It returns %r, if it has a result."""
    result = signature.partition(") -> ")[2]
    indices = "%c0 = arith.constant 0 : index; %c1 = arith.constant 1 : index"
    lines = f"{indices}; {body}; {f'return %r : {result}' if result else 'return'}".replace(";", "\n")
    return ir.Module.parse(f"{extra}\nfunc.func @f{signature} {{\n{lines}\n}}")


def report_of(check, *arguments, **options):
    try:
        return check(*arguments, **options)
    except lathe.RewriteError as error:
        return error.report


def compare(signature, body, old, new, extra="", **options):
    """The two versions have `old` and `new` in place of the `$` in `body`."""
    versions = (module(signature, body.replace("$", each), extra) for each in (old, new))
    return report_of(lathe.compare_results, *versions, **options)


def codes(report):
    return [finding.code for finding in report.findings]


def loop(body):
    return f"%n = memref.dim %m, %c0 : memref<?xi32>; scf.for %i = %c0 to %n step %c1 {{ {body} }}"


def constants(type, **numbers):
    return "".join(f"%{name} = arith.constant {number} : {type};" for name, number in numbers.items())


UNARY, SAME = "(%a: i32) -> i32", "%r = arith.ori %a, %a : i32"
STORES = "memref.store %a, %m[] : memref<i32>; memref.store %b, %n[] : memref<i32>;"
LOAD_OR_FORWARD = f"{STORES} $", "%r = memref.load %m[] : memref<i32>", SAME
TWO_CELLS = "(%m: memref<i32>, %n: memref<i32>, %a: i32, %b: i32) -> i32"
SUM = "%x = memref.load %m[%i] : memref<8xi32>;"
SUM += (
    "%s = memref.load %t[] : memref<i32>; %u = arith.addi %s, %x : i32; memref.store %u, %t[] : memref<i32>"
)
CALLED = "func.func private @g(i32) -> i32\nfunc.func private @h(memref<i32>)"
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


def test_inputs_that_do_not_count_are_not_dropped_in_silence():
    report = compare(UNARY, "$", "%r = arith.divui %a, %a : i32", constants("i32", r=1), inputs=[(0,), (1,)])
    assert (codes(report), report.inputs) == (["few-inputs"], {"f": 1})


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


def test_a_regrouped_sum_rounds_in_the_narrowest_type():
    sums = (
        f"%s = arith.addf {two} : bf16; %r = arith.addf %s, {one} : bf16"
        for two, one in [("%a, %b", "%c"), ("%b, %c", "%a")]
    )
    assert codes(compare("(%a: bf16, %b: bf16, %c: bf16) -> bf16", "$", *sums, inputs=60)) == ["rounding"]


def test_the_worst_element_is_shown():
    type = "vector<3xf32>"
    body = f"%k = arith.constant dense<$> : {type}; %r = arith.mulf %a, %k : {type}"
    report = compare(f"(%a: {type}) -> {type}", body, "1.0", "[1.1, 3.0, 1.5]", inputs=[([2, 2, 2],)])
    assert "the result at [1] was 2.0, and is now 6.0" in report.explain()


def test_a_large_kernel_is_compared_to_its_last_round():
    type = "tensor<144x144xf32>"
    sum = f"%r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c) -> {type} {{"
    sum += f"%p = linalg.matmul ins(%a, %a : {type}, {type}) outs(%s : {type}) -> {type}; scf.yield %p : {type} }}"
    report = compare(f"(%a: {type}, %c: {type}) -> {type}", f"%n = arith.constant $ : index; {sum}", "3", "2")
    assert codes(report) == ["miscompile"]


def test_a_changed_function_that_cannot_run_is_an_error():
    case = "(%a: i256) -> i256", "%r = arith.$ %a, %a : i256", "ori", "andi"
    assert codes(compare(*case)) == ["unchecked"]
    report = compare(*case, allow_unchecked=True)
    assert (report.findings, list(report.skipped)) == ([], ["f"])


def test_a_lowering_needs_a_reference_other_than_itself():
    source, lower = module(UNARY, "%r = arith.muli %a, %a : i32"), "convert-arith-to-llvm"
    assert codes(report_of(lathe.check_results, source, lower, lowering=lower, inputs=5)) == ["unchecked"]
    assert not lathe.check_results(source, lower, reference={"f": np.square}, inputs=20).findings
    assert codes(report_of(lathe.compare_results, source, source, reference={"f": np.abs})) == ["miscompile"]
    with pytest.raises(lathe.UsageError, match="the reference of @f gives"):
        lathe.compare_results(source, source, reference={"f": lambda a: 0.5})


def test_a_shared_library_defines_what_the_new_version_calls(tmp_path):
    library = tmp_path / "twice.so"
    source = "int g(int x) { return 2u * x; }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source, text=True, check=True)
    case = UNARY, "$", "%r = arith.addi %a, %a : i32", "%r = call @g(%a) : (i32) -> i32", CALLED
    assert codes(compare(*case)) == ["unchecked"]
    assert not compare(*case, shared_libs=[library], inputs=20).findings


def test_complex_constants_are_read_without_harm():
    type = "tensor<2xcomplex<f32>>"
    report = compare(f"() -> {type}", f"%r = arith.constant dense<(1.0, $)> : {type}", "2.0", "3.0")
    assert "the imaginary part" in report.explain()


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


def test_what_a_symbol_divides_may_be_negative():
    old = "%r = affine.apply affine_map<()[a, b] -> (a mod b)>()[%a, %b]"
    (finding,) = compare(
        "(%a: index, %b: index) -> index", "$", old, "%r = arith.remsi %a, %b : index"
    ).findings
    assert finding.arguments[0] < 0 < finding.arguments[1]


def test_an_input_on_which_a_product_of_symbols_overflows_does_not_count():
    apply = "%r = affine.apply affine_map<()[a, b] -> ($)>()[%a, %b]"
    maps = "(a * b - 1) * 2", "a * 2 * b - 2"
    report = compare("(%a: index, %b: index) -> index", apply, *maps, inputs=[(7, 2), (2**30, 2**32)])
    assert (codes(report), report.inputs) == (["few-inputs"], {"f": 1})


def test_a_loop_whose_variable_wraps_says_nothing():
    count = "%r = scf.for %i = %z to %e step %s iter_args(%x = %z) -> i8 : i8 { scf.yield %i : i8 }"
    case = "(%e: i8) -> i8", constants("i8", z=0, s=100) + "$", count, constants("i8", r=0)
    assert codes(compare(*case, inputs=[(100,), (127,)])) == ["few-inputs"]


def test_a_lowering_does_not_canonicalize_a_fault_into_the_original():
    body = "%x = arith.index_cast %a : index to i8; %r = arith.index_cast %x : i8 to index"
    source = module("(%a: index) -> index", body)
    for lowering in "canonicalize", "func.func(cse,canonicalize{top-down=false})":
        assert "miscompile" in codes(
            report_of(lathe.check_results, source, "canonicalize", lowering=lowering)
        )


def test_a_flag_allows_a_narrow_function_to_be_approximated():
    source = module("(%a: bf16) -> bf16", "%r = math.expm1 %a fastmath<fast> : bf16")
    assert not lathe.check_results(source, "convert-math-to-llvm", inputs=[(4e-24,)]).findings


def test_results_that_are_all_rounding_error_differ_by_rounding():
    body = "%e = math.exp2 %a : bf16; %t = math.tan %e : bf16; %r = math.exp %t : bf16"
    source = module("(%a: bf16) -> bf16", body)
    assert codes(lathe.check_results(source, "math-expand-ops", inputs=[(10.4375,), (0.65625,)])) == [
        "rounding"
    ]
