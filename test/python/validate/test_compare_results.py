"""What counts as a difference between two versions of a function, and what does not."""

# ruff: noqa: E501  # One case to a line

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")


def module(signature, body, extra=""):
    """A function @f whose ops are separated by `;`. It returns %r, if it has a result."""
    result = signature.partition(") -> ")[2]
    end = f"return %r : {result}" if result else "return"
    return ir.Module.parse(f"{extra}\nfunc.func @f{signature} {{\n{body.replace(';', chr(10))}\n{end}\n}}")


def compare(signature, before, after, extra="", **options):
    try:
        return lathe.compare_results(
            module(signature, before, extra), module(signature, after, extra), **options
        )
    except lathe.RewriteError as error:
        return error.report


I8 = "(%a: i8, %b: i8) -> i8"
F32 = "(%a: f32, %b: f32, %c: f32) -> f32"
KERNEL = "(%m: memref<?x?xi32>, %i: index, %j: index) -> i32"
LANES = "(%v: vector<4xi8>, %a: i8) -> i8"
A, FA = "%r = arith.ori %a, %a : i8", "%r = arith.select %t, %a, %a : f32"
FA = f"%t = arith.constant true; {FA}"
ZERO, FZERO = "%z = arith.constant 0 : i8", "%z = arith.constant 0.0 : f32"
C0 = "%c0 = arith.constant 0 : index; %c1 = arith.constant 1 : index"
THROUGH_MEMORY = "%m = memref.alloca() : memref<i8>; memref.store %s, %m[] : memref<i8>"
THROUGH_MEMORY += "; %r = memref.load %m[] : memref<i8>"
HALF_POISON = "%p = ub.poison : i8; %w = vector.insert %p, %v[1] : i8 into vector<4xi8>"
COUNTER = "memref.global @n : memref<i8> = dense<1>"
PRINTER = "func.func private @printMemrefF32(memref<*xf32>)"
SAME = "func.func private @same(%x: i8) -> i8 { return %x : i8 }"


def sum_of(first, second, third, flags=""):
    return f"%s = arith.addf {first}, {second} {flags} : f32; %r = arith.addf %s, {third} {flags} : f32"


def prints(value):
    return (
        f"%m = memref.alloca() : memref<f32>; memref.store {value}, %m[] : memref<f32>;"
        "%u = memref.cast %m : memref<f32> to memref<*xf32>; call @printMemrefF32(%u) : (memref<*xf32>) -> ()"
    )


def matmul(first, second):
    type = "memref<?x?xf32>"
    return f"linalg.matmul ins({first}, {second} : {type}, {type}) outs(%c : {type})"


WRONG = {
    "a flag that was not promised": (I8, "%r = arith.addi %a, %b : i8", "%r = arith.addi %a, %b overflow<nuw> : i8", "poison"),
    "an inexact shift": (I8, "%r = arith.shrui %a, %b : i8", "%r = arith.shrui %a, %b exact : i8", "poison"),
    "poison through memory": (I8, "%r = arith.muli %a, %b : i8", f"%s = arith.muli %a, %b overflow<nsw> : i8; {THROUGH_MEMORY}", "poison"),
    "poison through a call": (I8, "%r = arith.subi %a, %b : i8", "%s = arith.subi %a, %b overflow<nsw> : i8; %r = call @same(%s) : (i8) -> i8", "poison", SAME),
    "poison that a zero would hide": (I8, "%r = arith.constant 0 : i8", f"{ZERO}; %s = arith.shli %a, %b : i8; %r = arith.andi %s, %z : i8", "poison"),
    "poison in the lane that is taken": (LANES, "%r = vector.extract %v[1] : i8 from vector<4xi8>", f"{HALF_POISON}; %r = vector.extract %w[1] : i8 from vector<4xi8>", "poison"),
    "a division that is new": (I8, A, "%q = arith.divsi %a, %b : i8; %r = arith.ori %a, %a : i8", "divides"),
    "one rare value": ("(%a: i64) -> i1", "%k = arith.constant 123456789012 : i64; %r = arith.cmpi sle, %a, %k : i64", "%k = arith.constant 123456789012 : i64; %r = arith.cmpi slt, %a, %k : i64", "argument 0 = 123456789012"),
    "the sign of a zero": (F32, f"{FZERO}; %r = arith.addf %a, %z : f32", FA, "was 0.0, and is now -0.0"),
    "a NaN that is lost": (F32, "%r = arith.subf %a, %a : f32", "%r = arith.constant 0.0 : f32", "was nan"),
    "a promise of no NaN": (F32, "%r = arith.mulf %a, %b : f32", "%r = arith.mulf %a, %b fastmath<nnan> : f32", "poison"),
    "more than the flags allow": (F32, sum_of("%a", "%b", "%c", "fastmath<fast>"), sum_of("%a", "%b", "%b", "fastmath<fast>"), "the result was"),
    "a store that is gone": ("(%m: memref<?xi8>, %i: index, %a: i8)", "memref.store %a, %m[%i] : memref<?xi8>", "", "argument 0 at ["),
    "a buffer that is freed": ("(%m: memref<2xi8>)", "", "memref.dealloc %m : memref<2xi8>", "argument 0 at [0]"),
    "an index beyond its row": (KERNEL, "%r = memref.load %m[%i, %j] : memref<?x?xi32>", "%k = arith.addi %j, %j : index; %x = memref.load %m[%i, %k] : memref<?x?xi32>; %r = memref.load %m[%i, %j] : memref<?x?xi32>", "out-of-bounds"),
    "sizes that must agree": ("(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>)", matmul("%a", "%b"), matmul("%b", "%a"), "argument 2"),
    "a global": ("(%a: i8)", "%g = memref.get_global @n : memref<i8>; memref.store %a, %g[] : memref<i8>", "", "the global @n", COUNTER),
    "a printed number": ("(%a: i8, %b: i8)", "vector.print %a : i8", "vector.print %b : i8", "printed value 1"),
    "a printed buffer": ("(%a: f32, %b: f32)", prints("%a"), prints("%b"), "printed value 1", PRINTER),
    "a line that is not printed": ("(%a: i8)", "vector.print %a : i8", "", "is now nothing"),
    "a hang": ("()", "", "cf.br ^loop; ^loop:; cf.br ^loop; ^end:", "does not end"),
    "rounding by adding a half": (F32, "%r = math.round %a : f32", "%h = arith.constant 0.5 : f32; %g = math.copysign %h, %a : f32; %s = arith.addf %a, %g : f32; %r = math.trunc %s : f32", "the result was"),
    "endless recursion": ("()", "", "call @f() : () -> ()", "nests its calls"),
    "a crash": ("()", "", "%p = llvm.mlir.zero : !llvm.ptr; llvm.call %p() : !llvm.ptr, () -> ()", "crashes with SIGSEGV"),
}  # fmt: skip

RIGHT = {
    "what divided by zero": (I8, "%r = arith.divui %a, %a : i8", "%r = arith.constant 1 : i8"),
    "what overflowed": ("(%a: i8) -> i1", "%one = arith.constant 1 : i8; %s = arith.addi %a, %one overflow<nsw> : i8; %r = arith.cmpi sgt, %s, %a : i8", "%r = arith.constant true"),
    "a float that fitted no integer": ("(%a: f32) -> i8", "%r = arith.fptosi %a : f32 to i8", "%w = arith.fptosi %a : f32 to i64; %r = arith.trunci %w : i64 to i8"),
    "poison that a select drops": (I8, A, "%t = arith.cmpi eq, %a, %a : i8; %s = arith.shli %a, %b : i8; %r = arith.select %t, %a, %s : i8"),
    "poison in another lane": (LANES, "%r = vector.extract %v[2] : i8 from vector<4xi8>", f"{HALF_POISON}; %r = vector.extract %w[2] : i8 from vector<4xi8>"),
    "unwritten memory that is masked off": (I8, "%r = arith.constant 0 : i8", f"{ZERO}; %m = memref.alloca() : memref<i8>; %x = memref.load %m[] : memref<i8>; %r = arith.andi %x, %z : i8"),
    "another NaN": (F32, "%r = arith.constant 0x7FC00000 : f32", "%r = arith.constant 0xFFC00001 : f32"),
    "nsz": (F32, f"{FZERO}; %r = arith.addf %a, %z fastmath<nsz> : f32", FA),
    "nnan": (F32, "%r = arith.subf %a, %a fastmath<nnan> : f32", "%r = arith.constant 0.0 : f32"),
    "reassoc": (F32, sum_of("%a", "%b", "%c", "fastmath<reassoc>"), sum_of("%b", "%c", "%a", "fastmath<reassoc>")),
    "fast": (F32, sum_of("%a", "%b", "%c", "fastmath<fast>"), sum_of("%b", "%c", "%a", "fastmath<fast>")),
    "what was out of bounds": (KERNEL, "%r = memref.load %m[%i, %j] : memref<?x?xi32>", f"{C0}; %n = memref.dim %m, %c1 : memref<?x?xi32>; %k = arith.remui %j, %n : index; %r = memref.load %m[%i, %k] : memref<?x?xi32>"),
    "sizes that differed, if only by an empty loop": ("(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>) -> tensor<?x?xi8>", "%r = linalg.copy ins(%a : tensor<?x?xi8>) outs(%b : tensor<?x?xi8>) -> tensor<?x?xi8>", "%r = tensor.cast %a : tensor<?x?xi8> to tensor<?x?xi8>"),
    "padding that did not add up": ("(%a: tensor<?xi8>, %n: index, %p: i8) -> index", "%t = tensor.pad %a low[0] high[%n] { ^bb0(%i: index): tensor.yield %p : i8 } : tensor<?xi8> to tensor<4xi8>; %r = arith.addi %n, %n : index", f"{C0}; %four = arith.constant 4 : index; %d = tensor.dim %a, %c0 : tensor<?xi8>; %k = arith.subi %four, %d : index; %r = arith.addi %k, %n : index"),
    "parts that did not add up": ("(%a: tensor<?xi8>) -> tensor<3xi8>", "%r = tensor.concat dim(0) %a : (tensor<?xi8>) -> tensor<3xi8>", "%r = tensor.cast %a : tensor<?xi8> to tensor<3xi8>"),
    "a shape that did not fit": ("(%a: tensor<?xi8>, %s: tensor<1xi32>) -> tensor<?xi8>", "%r = tensor.reshape %a(%s) : (tensor<?xi8>, tensor<1xi32>) -> tensor<?xi8>", "%r = tensor.cast %a : tensor<?xi8> to tensor<?xi8>"),
    "a shape of two dynamic sizes": ("(%a: memref<?xi8>, %m: index, %n: index) -> index", "%e = memref.expand_shape %a [[0, 1]] output_shape [%m, %n] : memref<?xi8> into memref<?x?xi8>; %r = arith.muli %m, %n : index", f"{C0}; %r = memref.dim %a, %c0 : memref<?xi8>"),
    "a mask with a wide bound": ("(%n: index) -> i1", "%k = vector.create_mask %n : vector<2xi1>; %r = vector.extract %k[0] : i1 from vector<2xi1>", f"{C0}; %r = arith.cmpi sgt, %n, %c0 : index"),
    "a sum of one zero": ("(%v: vector<1xf32>) -> f32", "%r = vector.reduction <add>, %v : vector<1xf32> into f32", "%r = vector.extract %v[0] : f32 from vector<1xf32>"),
    "a parallel loop": ("(%m: memref<2xi8>, %a: i8)", f"{C0}; %c2 = arith.constant 2 : index; scf.parallel (%i) = (%c0) to (%c2) step (%c1) {{ memref.store %a, %m[%i] : memref<2xi8> }}", "linalg.fill ins(%a : i8) outs(%m : memref<2xi8>)"),
    "a masked tail": ("(%m: memref<?xi8>, %v: vector<4xi8>) -> vector<4xi8>", f"{C0}; {ZERO}; %r = vector.transfer_read %m[%c0], %z : memref<?xi8>, vector<4xi8>", f"{C0}; %z = arith.constant dense<0> : vector<4xi8>; %n = memref.dim %m, %c0 : memref<?xi8>; %k = vector.create_mask %n : vector<4xi1>; %r = vector.maskedload %m[%c0], %k, %z : memref<?xi8>, vector<4xi1>, vector<4xi8> into vector<4xi8>"),
    "an affine map that overflowed": ("(%a: i64) -> index", "%i = arith.index_cast %a : i64 to index; %r = affine.apply affine_map<(i)[j] -> ((i + j) floordiv 2)>(%i)[%i]", "%r = arith.index_cast %a : i64 to index"),
    "the time": ("() -> f64", "%r = call @rtclock() : () -> f64", "%t = call @rtclock() : () -> f64; %r = math.absf %t : f64", "func.func private @rtclock() -> f64"),
}  # fmt: skip


@pytest.mark.parametrize("name", WRONG)
def test_a_difference_is_found(name):
    signature, before, after, words, *extra = WRONG[name]
    (finding,) = compare(signature, before, after, *extra).findings
    assert (finding.code, finding.severity) == ("miscompile", "error")
    assert words in finding.message


@pytest.mark.parametrize("name", RIGHT)
def test_a_refinement_is_no_difference(name):
    report = compare(*RIGHT[name])
    assert not report.findings, report.explain()
    assert "f" in report.compared


THIRD = "%k = arith.constant 3.0 : f32; %r = arith.divf %a, %k : f32"
ROUGHLY = "%k = arith.constant {} : f32; %r = arith.mulf %a, %k : f32".format


@pytest.mark.parametrize(
    ("before", "after", "tolerance", "code"),
    [
        (THIRD, ROUGHLY(1 / 3), None, "rounding"),
        (THIRD, ROUGHLY(1 / 3), 0, "miscompile"),
        (THIRD, ROUGHLY(0.333), None, "miscompile"),
        (THIRD, ROUGHLY(0.333), 0.01, "rounding"),
        ("%h = arith.truncf %a : f32 to bf16; %r = arith.extf %h : bf16 to f32", FA, None, "rounding"),
        (sum_of("%a", "%b", "%c"), sum_of("%b", "%c", "%a"), None, "rounding"),
    ],
)
def test_rounding_is_a_remark(before, after, tolerance, code):
    assert [finding.code for finding in compare(F32, before, after, tolerance=tolerance).findings] == [code]


def test_given_inputs_are_the_only_ones():
    versions = I8, "%r = arith.minsi %a, %b : i8", "%r = arith.minui %a, %b : i8"
    report = compare(*versions, inputs=[(1, 2), (np.int8(4), 3)])
    assert (report.findings, report.inputs) == ([], {"f": 2})
    assert compare(*versions, inputs={"f": [(1, 2), (-1, 3)]}).findings[0].arguments == (-1, 3)
    with pytest.raises(lathe.UsageError, match="@f takes 2 arguments"):
        compare(*versions, inputs=[(1,)])
    with pytest.raises(lathe.UsageError, match="names the function 'g'"):
        compare(*versions, inputs={"g": []})


def test_a_seed_gives_the_same_inputs():
    versions = (
        "(%a: tensor<9xf64>) -> tensor<9xf64>",
        *(f"%r = math.{op} %a : tensor<9xf64>" for op in ("sin", "cos")),
    )
    first, again, other = (compare(*versions, seed=seed).explain() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("signature", "body", "extra", "reason"),
    [
        (I8, f"{ZERO}; %r = arith.remui %a, %z : i8", "", "the original divides by zero at -:4"),
        (I8, "%c = arith.constant 8 : i8; %r = arith.shli %a, %c : i8", "", "only poison"),
        (I8, '%r = "toy.op"() : () -> i8', "", "cannot lower 'toy.op'"),
        ("(%a: i256)", "", "", "i256"),
        (
            "(%m: memref<4xi8>, %n: index, %a: i8)",
            f"{C0}; %c9 = arith.constant 9 : index;"
            "scf.for %i = %c0 to %n step %c1 { memref.store %a, %m[%c9] : memref<4xi8> }",
            "",
            "out-of-bounds .*, or does nothing",
        ),
    ],
)
def test_comparing_nothing_is_no_success(context, signature, body, extra, reason):
    context.allow_unregistered_dialects = True
    with pytest.raises(lathe.UsageError, match=f"no function could be compared:\n  @f: .*{reason}"):
        compare(signature, body, body, extra, inputs=20)


def test_what_cannot_run_is_listed_beside_what_can():
    report = compare(I8, A, A, "func.func @wide(%a: i256) { return }")
    assert (report.compared, list(report.skipped), report.findings) == (["f"], ["wide"], [])
    assert "skipped @wide: cannot call @wide: " in report.explain()


def test_a_function_that_is_too_slow_is_not_called_right():
    with pytest.raises(lathe.UsageError, match=r"takes too many steps|did not end"):
        compare("()", *["cf.br ^loop; ^loop:; cf.br ^loop; ^end:"] * 2, time_limit=2)


def test_one_bit_chooses_between_tensors_of_different_sizes():
    type = "tensor<?xi32>"
    signature, select = (
        f"(%c: i1, %a: {type}, %b: {type}) -> {type}",
        f"%r = arith.select %c, %a, %b : {type}",
    )
    branch = f"%r = scf.if %c -> {type} {{ scf.yield %a : {type} }} else {{ scf.yield %b : {type} }}"
    assert lathe.jit(module(signature, select)).call("f", False, [1], [2, 3]).tolist() == [2, 3]
    report = compare(signature, branch, select)
    assert (report.findings, report.compared) == ([], ["f"])


def test_calls_that_fill_the_stack_are_no_fault_of_the_code():
    def countdown(lanes):
        """Each call holds a vector until the next returns."""
        vector = f"vector<{lanes}xi64>"
        return module(
            "(%n: i64) -> i64",
            f"""%one = arith.constant 1 : i64; %more = arith.cmpi sgt, %n, %one : i64
            %v = vector.broadcast %n : i64 to {vector}; %squares = arith.muli %v, %v : {vector}
            %r = scf.if %more -> i64 {{
              %less = arith.subi %n, %one : i64; %inner = func.call @f(%less) : (i64) -> i64
              %w = vector.broadcast %inner : i64 to {vector}; %sums = arith.addi %squares, %w : {vector}
              %largest = vector.reduction <maxsi>, %sums : {vector} into i64; scf.yield %largest : i64
            }} else {{ scf.yield %n : i64 }}""",
        )

    report = lathe.compare_results(countdown(1), countdown(1024), inputs=[[3], [1900]], allow_unchecked=True)
    assert "nests its calls more deeply than the check allows" in report.explain()
