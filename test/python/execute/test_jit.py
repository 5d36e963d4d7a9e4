"""`lathe.jit`."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")


def jit(text, **options):
    return lathe.jit(ir.Module.parse(text), **options)


def identity(type):
    return jit(f"func.func @f(%a: {type}) -> {type} {{ return %a : {type} }}", opt_level=0)


DOT = """
func.func @dot(%a: tensor<?xf32>, %b: tensor<?xf32>) -> (f32, index) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : tensor<f32>
  %d = linalg.dot ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
  %r = tensor.extract %d[] : tensor<f32>
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  return %r, %n : f32, index
}"""


def test_dynamic_shapes_and_several_results_leave_the_module_alone():
    module = ir.Module.parse(DOT)
    before = str(module)
    program = lathe.jit(module)
    assert program.call("dot", np.float32([1, 2, 3]), [4, 5, 6]) == (32.0, 3)
    assert program.call("dot", np.float32([]), np.float32([])) == (0.0, 0)
    assert str(module) == before


@pytest.mark.parametrize(
    ("type", "given", "expected"),
    [
        ("i1", True, True),
        ("i4", -3, -3),
        ("i8", 255, -1),
        ("i24", -5, -5),
        ("ui16", 65535, 65535),
        ("index", -(2**63), -(2**63)),
        ("f16", 0.5, 0.5),
        ("bf16", 3, 3.0),
        ("complex<f32>", 1 - 2j, 1 - 2j),
        ("vector<3xi1>", [True, False, True], np.array([True, False, True])),
        ("vector<2x3xi16>", [[1, 2, 3], [4, 5, 6]], np.int16([[1, 2, 3], [4, 5, 6]])),
        ("vector<f64>", 2.5, np.array(2.5)),
        ("tensor<*xi32>", [[1], [2]], np.int32([[1], [2]])),
        ("memref<f32>", 7, np.array(7, np.float32)),
        ("memref<?x2xi8, strided<[5, ?], offset: 3>>", [[1, 2], [3, 4]], np.int8([[1, 2], [3, 4]])),
    ],
)
def test_values_cross_both_ways(type, given, expected):
    result = identity(type).call("f", given)
    np.testing.assert_array_equal(result, expected, strict=True)
    assert isinstance(result, np.ndarray) == isinstance(expected, np.ndarray)


FLIP = """
func.func @flip(%m: memref<?xi1>) {
  %c0 = arith.constant 0 : index
  %true = arith.constant true
  %n = memref.dim %m, %c0 : memref<?xi1>
  affine.for %i = 0 to %n {
    %v = affine.load %m[%i] : memref<?xi1>
    %w = arith.xori %v, %true : i1
    affine.store %w, %m[%i] : memref<?xi1>
  }
  return
}"""


def test_writes_reach_a_buffer_of_bits_even_if_it_is_a_view():
    flags = np.array([True, True, False, False])
    assert jit(FLIP).call("flip", flags[::2]) is None
    assert flags.tolist() == [False, True, True, False]


def test_a_tensor_argument_is_not_written_to():
    program = jit("""
      func.func @f(%t: tensor<2xi32>, %i: index, %v: i32) -> tensor<2xi32> {
        %r = tensor.insert %v into %t[%i] : tensor<2xi32>
        return %r : tensor<2xi32>
      }""")
    given = np.int32([1, 2])
    assert program.call("f", given, 1, 9).tolist() == [1, 9]
    assert given.tolist() == [1, 2]


@pytest.mark.parametrize(("wide", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_rounding_to_bf16(wide, dtype):
    program = jit(f"""
      func.func @f(%a: tensor<?x{wide}>) -> tensor<?xbf16> {{
        %r = arith.truncf %a : tensor<?x{wide}> to tensor<?xbf16>
        return %r : tensor<?xbf16>
      }}""")
    values = np.array([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -3.4e38, np.nan, -0.0], dtype)
    result = program.call("f", values)
    assert result.dtype == ml_dtypes.bfloat16
    np.testing.assert_array_equal(
        np.float32(result), np.float32([1, 1 + 2**-6, 1 + 2**-7, -np.inf, np.nan, 0])
    )


@pytest.mark.parametrize("opt_level", [0, 2])
@pytest.mark.parametrize("shape", [(), (8,)])
def test_bf16_keeps_subnormal_numbers(shape, opt_level):
    type = "vector<8xbf16>" if shape else "bf16"
    text = f"func.func @f(%a: {type}) -> {type} {{ %r = arith.addf %a, %a : {type} return %r : {type} }}"
    least = np.full(shape, 2.0**-133, ml_dtypes.bfloat16)
    result = jit(text, opt_level=opt_level).call("f", least if shape else float(least))
    np.testing.assert_array_equal(np.float64(result), np.full(shape, 2.0**-132))


@pytest.mark.parametrize(
    ("type", "op", "given", "expected"),
    [
        ("f64", "math.expm1 %a : f64", 1e-20, 1e-20),
        ("f32", "math.erf %a : f32", 30, 1),
        ("vector<2xf32>", "math.cbrt %a : vector<2xf32>", [8, 27], [2, 3]),
        ("i32", "math.ipowi %a, %a : i32", 3, 27),
        ("i32", "arith.floordivsi %a, %a : i32", -3, 1),
        ("index", "index.mul %a, %a", -3, 9),
        ("complex<f64>", "complex.sqrt %a : complex<f64>", -4, 2j),
        ("tensor<2xf32>", "linalg.softmax dimension(0) ins(%a : !t) outs(%a : !t) -> !t", [3, 3], [0.5, 0.5]),
        ("tensor<2xi32>", "tosa.abs %a : (tensor<2xi32>) -> tensor<2xi32>", [-1, 2], [1, 2]),
    ],
)
def test_the_default_lowering(type, op, given, expected):
    program = jit(f"!t = {type}\nfunc.func @f(%a: !t) -> !t {{ %r = {op} \n return %r : !t }}")
    np.testing.assert_allclose(program.call("f", given), expected, rtol=1e-6)


def test_a_row_of_a_vector_may_be_a_value():
    program = jit("""
      func.func @f(%v: vector<2x3xi8>, %i: index, %j: index) -> (vector<3xi8>, vector<2x3xi8>) {
        %row = vector.extract %v[%i] : vector<3xi8> from vector<2x3xi8>
        %nine = arith.constant 9 : i8
        %w = vector.insert %nine, %v[%i, %j] : i8 into vector<2x3xi8>
        return %row, %w : vector<3xi8>, vector<2x3xi8>
      }""")
    row, changed = program.call("f", [[1, 2, 3], [4, 5, 6]], 1, 2)
    assert (row.tolist(), changed.tolist()) == ([4, 5, 6], [[1, 2, 3], [4, 5, 9]])


def test_packing():
    program = jit("""
      func.func @f(%a: tensor<3xi8>, %pad: i8, %b: tensor<2x2xi8>) -> (tensor<2x2xi8>, tensor<3xi8>) {
        %p = linalg.pack %a padding_value(%pad : i8) inner_dims_pos = [0] inner_tiles = [2] into %b
          : tensor<3xi8> -> tensor<2x2xi8>
        %u = linalg.unpack %b inner_dims_pos = [0] inner_tiles = [2] into %a : tensor<2x2xi8> -> tensor<3xi8>
        return %p, %u : tensor<2x2xi8>, tensor<3xi8>
      }""")
    packed, unpacked = program.call("f", [1, 2, 3], 9, [[4, 5], [6, 7]])
    assert (packed.tolist(), unpacked.tolist()) == ([[1, 2], [3, 9]], [4, 5, 6])


def test_the_lowering_applies_no_folder():
    """MLIR folds z + 0 to z, which is wrong for -0."""
    program = jit("""
      func.func @f(%z: complex<f64>) -> complex<f64> {
        %zero = complex.constant [0.0, 0.0] : complex<f64>
        %r = complex.add %z, %zero : complex<f64>
        return %r : complex<f64>
      }""")
    assert not np.signbit(program.call("f", complex(-0.0, -0.0)).real)


def test_the_lowering_is_a_pass():
    module = ir.Module.parse(FLIP)
    PassManager.parse("builtin.module(cse,lathe-lower-to-llvm)").run(module.operation)
    assert "llvm.store" in str(module)
    assert "memref." not in str(module)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            (np.zeros(2), [1]),
            r"argument 0 of @dot is tensor<\?xf32>, so its dtype must be float32, not float64",
        ),
        (([1], [[1]]), r"argument 1 .* cannot have the shape \(1, 1\)"),
        (([1], ["x"]), "cannot hold 'x'"),
        (([1], [1, 2]), r"@dot has undefined behaviour \(sizes that must be equal differ\) at -:5"),
        (([1],), "@dot takes 2 arguments"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(lathe.UsageError, match=message):
        jit(DOT, opt_level=0).call("dot", *arguments)


def test_a_failed_assertion_is_an_exception():
    program = jit("""
      func.func @f(%ok: i1, %a: i32) -> i32 {
        cf.assert %ok, "not ok"
        %r = arith.divui %a, %a : i32
        return %r : i32
      }""")
    with pytest.raises(lathe.UsageError, match="@f fails the assertion 'not ok' at -:3"):
        program.call("f", False, 1)
    with pytest.raises(lathe.UsageError, match="a division by zero"):
        program.call("f", True, 0)
    assert program.call("f", True, 5) == 1


def test_a_number_must_fit():
    program = identity("i8")
    for number, message in (256, "256 is out of its range"), (1.5, "cannot hold 1.5"):
        with pytest.raises(lathe.UsageError, match=message):
            program.call("f", number)
    with pytest.raises(lathe.UsageError, match="no function @g; it has @f"):
        program.call("g")
    with pytest.raises(lathe.UsageError, match=r"cannot call @f: .*i128"):
        identity("i128").call("f", 1)


CALLS = "func.func private @twice(i32) -> i32\n"
CALLS += "func.func @f(%a: i32) -> i32 { %r = call @twice(%a) : (i32) -> i32\n return %r : i32 }"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('func.func @f() { "toy.op"() : () -> ()\n return }', r"cannot lower 'toy.op' .* at -:1:18"),
        (
            "func.func @f(%a: i32) -> f32 { %r = builtin.unrealized_conversion_cast %a : i32 to f32\n"
            "return %r : f32 }",
            r"unrealized_conversion_cast from \(i32\) to \(f32\) is left",
        ),
        (CALLS, "nothing defines the symbol 'twice'"),
    ],
)
def test_what_cannot_be_compiled_is_named(context, text, message):
    context.allow_unregistered_dialects = True
    with pytest.raises(lathe.UsageError, match=message):
        jit(text)


def test_a_shared_library_gives_a_symbol(tmp_path):
    library = tmp_path / "twice.so"
    source = b"int twice(int x) { return 2 * x; }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source, check=True)
    assert jit(CALLS, shared_libs=[library]).call("f", 21) == 42


def test_the_users_lowering_comes_first(context):
    context.allow_unregistered_dialects = True
    x = lathe.var("x")
    rule = lathe.rule("square", lathe.op("toy.square", x), lathe.op("arith.muli", x, x))
    text = 'func.func @f(%a: i32) -> i32 { %r = "toy.square"(%a) : (i32) -> i32\n return %r : i32 }'
    assert jit(text, lowering=lambda m: lathe.walk_and_apply_patterns(m, [rule])).call("f", 7) == 49
    assert jit(FLIP, lowering="lathe-lower-to-llvm").call("flip", [True]) is None


@pytest.mark.parametrize(
    ("type", "op", "arguments", "problem"),
    [
        ("i32", "arith.divsi %a, %b : !t", (-(2**31), -1), "a quotient that overflows"),
        ("i8", "arith.remsi %a, %b : !t", (-128, -1), "a quotient that overflows"),
        ("index", "index.floordivs %a, %b", (-(2**63), -1), "a quotient that overflows"),
        ("index", "affine.apply affine_map<()[a, b] -> (a mod b)>()[%a, %b]", (1, 0), "a division by zero"),
        (
            "vector<2x2xi32>",
            "arith.ceildivui %a, %b : !t",
            ([[1, 1]] * 2, [[1, 1], [0, 1]]),
            "a division by zero",
        ),
        ("tensor<2xi64>", "arith.remui %a, %b : !t", ([1, 1], [1, 0]), "a division by zero"),
        ("i32", "math.ipowi %a, %b : !t", (0, -1), "a division by zero"),
        ("i32", "llvm.udiv %a, %b : !t", (1, 0), "a division by zero"),
    ],
)
def test_a_division_that_would_trap_is_an_exception(type, op, arguments, problem):
    program = jit(f"!t = {type}\nfunc.func @f(%a: !t, %b: !t) -> !t {{ %r = {op} \n return %r : !t }}")
    with pytest.raises(lathe.UsageError, match=problem):
        program.call("f", *arguments)


def test_a_predicated_division_traps_only_in_the_lanes_that_are_on():
    program = jit("""!v = vector<4xi32>
    func.func @f(%a: !v, %b: !v, %on: vector<4xi1>, %length: i32) -> i32 {
      %q = "llvm.intr.vp.sdiv"(%a, %b, %on, %length) : (!v, !v, vector<4xi1>, i32) -> !v
      %r = vector.extract %q[0] : i32 from !v
      return %r : i32
    }""")
    a, b = [8, 1, -(2**31), 1], [2, 0, -1, 0]
    assert program.call("f", a, b, [True, False, False, True], 3) == 4
    with pytest.raises(lathe.UsageError, match="a division by zero"):
        program.call("f", a, b, [True, False, False, True], 4)
    with pytest.raises(lathe.UsageError, match="a quotient that overflows"):
        program.call("f", a, b, [True, False, True, False], 4)


def test_a_narrower_index_is_refused_and_not_taken_for_64_bits():
    function = "func.func @f(%a: index) -> index { return %a : index }"
    with pytest.raises(lathe.UsageError, match="gives index 32 bits"):
        jit(f"module attributes {{dlti.dl_spec = #dlti.dl_spec<index = 32 : i64>}} {{ {function} }}")


def test_the_traceback_of_a_pass_in_a_lowering_keeps_its_lines():
    @lathe.register_pass("slips-in-lowering", op="builtin.module")
    def slips(module):
        raise KeyError("key")

    module = ir.Module.parse(CALLS)
    reason = lathe.prove_refinement(module, module, lowering="slips-in-lowering").reason
    assert '\n    raise KeyError("key")\n' in reason
