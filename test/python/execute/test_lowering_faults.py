"""Programs that MLIR's own lowering or bufferization gets wrong or refuses, and that `jit` runs right."""

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.execute.memrefs import expand_memref_ops
from mlir_lathe.support.walking import ops_under

pytestmark = pytest.mark.usefixtures("context")


def compiled(text, **options):
    return lathe.jit(ir.Module.parse(text), **options)


def test_a_switch_looks_at_all_of_its_index():
    arm = "{{ %k = arith.constant {} : i8 scf.yield %k : i8 }}".format
    program = compiled(f"""func.func @f(%a: index) -> i8 {{
      %r = scf.index_switch %a -> i8 case 0 {arm(1)} case {2**32 + 5} {arm(2)}
        case -1 {arm(3)} default {arm(4)}
      return %r : i8
    }}""")
    assert [program.call("f", a) for a in (0, 2**32, 2**32 + 5, 5, -1, 2**32 - 1)] == [1, 4, 2, 4, 3, 4]


@pytest.mark.parametrize("element", ["i1", "i4"])
def test_a_vector_of_narrow_integers_takes_an_element_for_each_lane(element):
    program = compiled(f"""!m = memref<2x4x{element}>  !v = vector<4x{element}>  !w = vector<2x4x{element}>
    func.func @f(%m: !m, %mask: vector<4xi1>, %pad: {element}) -> !w {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %all = vector.transfer_read %m[%c0, %c1], %pad : !m, !w
      %row = vector.load %m[%c0, %c0] : !m, !v
      vector.maskedstore %m[%c1, %c0], %mask, %row : !m, vector<4xi1>, !v
      return %all : !w
    }}""")
    array = np.array([[1, 0, 1, 1], [0, 1, 0, 0]], bool if element == "i1" else np.int8)
    assert program.call("f", array, [1, 1, 0, 1], 0).tolist() == [[0, 1, 1, 0], [1, 0, 0, 0]]
    assert array[1].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(("element", "bits"), [("f4E2M1FN", "i4"), ("f6E2M3FN", "i6")])
def test_so_does_a_vector_of_narrow_floats(element, bits):
    program = compiled(f"""!m = memref<4x{element}>  !v = vector<4x{element}>
    func.func @f(%given: vector<4x{bits}>, %i: index) -> ({bits}, vector<4x{bits}>) {{
      %c0 = arith.constant 0 : index
      %m = memref.alloca() : !m
      %floats = arith.bitcast %given : vector<4x{bits}> to !v
      vector.store %floats, %m[%c0] : !m, !v
      %one = memref.load %m[%i] : !m
      memref.store %one, %m[%c0] : !m
      %all = vector.load %m[%c0] : !m, !v
      %r = arith.bitcast %one : {element} to {bits}
      %s = arith.bitcast %all : !v to vector<4x{bits}>
      return %r, %s : {bits}, vector<4x{bits}>
    }}""")
    one, row = program.call("f", [1, 2, 3, 4], 2)
    assert (one, row.tolist()) == (3, [3, 2, 3, 4])


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        ("vector.transfer_write %row, %old[%c0, %c0] : vector<2xi8>, !t", [[0, 0], [3, 4]]),
        ("vector.transfer_write %all, %old[%c0, %c0], %mask : vector<2x2xi8>, !t", [[0, 2], [3, 4]]),
        (
            "linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],"
            ' iterator_types = ["parallel"]} ins(%zeros : tensor<2xi8>) outs(%old : !t)'
            " { ^bb0(%x: i8, %y: i8): linalg.yield %x : i8 } -> !t",
            [[0, 2], [3, 0]],
        ),
    ],
)
def test_a_write_to_a_part_of_a_tensor_keeps_the_rest(write, expected):
    program = compiled(f"""!t = tensor<2x2xi8>
    func.func @f() -> !t {{
      %c0 = arith.constant 0 : index
      %row = arith.constant dense<0> : vector<2xi8>
      %all = arith.constant dense<0> : vector<2x2xi8>
      %zeros = arith.constant dense<0> : tensor<2xi8>
      %mask = vector.constant_mask [1, 1] : vector<2x2xi1>
      %old = arith.constant dense<[[1, 2], [3, 4]]> : !t
      %r = {write}
      return %r : !t
    }}""")
    assert program.call("f").tolist() == expected


@pytest.mark.parametrize(
    ("signature", "body", "given", "expected"),
    [
        ("(%a: index) -> index", "affine.apply affine_map<(d) -> (d ceildiv 2)>(%a)", -(2**63), -(2**62)),
        ("(%a: vector<1x2xi8>) -> vector<1x2xi8>", "math.absi %a : vector<1x2xi8>", [[-1, 2]], [[1, 2]]),
        ("(%a: vector<1xi1>) -> i1", "vector.extract %a[0] : i1 from vector<1xi1>", [True], True),
        ("(%a: tensor<f16>) -> tensor<i16>", "tensor.bitcast %a : tensor<f16> to tensor<i16>", 2, 0x4000),
        (
            "(%a: vector<2xf32>) -> f32",
            "vector.mask %m { vector.reduction <maximumf>, %a : vector<2xf32> into f32 }"
            " : vector<2xi1> -> f32",
            [-5, 9],
            -5,
        ),
    ],
)
def test_ops_on_which_mlirs_own_lowering_fails(signature, body, given, expected):
    mask = "%m = vector.constant_mask [1] : vector<2xi1>"
    text = f"func.func @f{signature} {{ {mask} %r = {body} \n return %r : {signature.partition('-> ')[2]} }}"
    assert np.array_equal(compiled(text, opt_level=0).call("f", given), expected)


def test_a_switch_without_cases_hands_on_its_operands():
    body = "cf.switch %a : i32, [default: ^next(%a : i32)]\n^next(%b: i32): return %b : i32"
    assert compiled(f"func.func @f(%a: i32) -> i32 {{ {body} }}").call("f", 7) == 7


def test_a_tensor_is_printed_and_then_returned(capfd):
    program = compiled("""!t = tensor<2xf32>
    func.func private @printMemrefF32(tensor<*xf32>)
    func.func @f(%a: !t) -> !t {
      %r = arith.addf %a, %a : !t
      %shown = tensor.cast %r : !t to tensor<*xf32>
      call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
      return %r : !t
    }""")
    assert list(program.call("f", [1, 2])) == [2, 4]
    assert "[2,  4]" in capfd.readouterr().out


@pytest.mark.parametrize(
    "moved",
    [
        "tensor.cast %slice : !one to !one",
        "linalg.add ins(%zero, %slice : !one, !one) outs(%slice : !one) -> !one",
    ],
)
def test_the_inserts_of_a_forall_read_their_sources_before_any_writes(moved):
    module = ir.Module.parse(f"""!one = tensor<1xi32>  !two = tensor<2xi32>
    func.func @f(%a: !two, %b: !two) -> (!two, !two) {{
      %zero = arith.constant dense<0> : !one
      %r:2 = scf.forall (%i) in (2) shared_outs(%x = %a, %y = %b) -> (!two, !two) {{
        %slice = tensor.extract_slice %x[%i] [1] [1] : !two to !one
        %moved = {moved}
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %zero into %x[%i] [1] [1] : !one into !two
          tensor.parallel_insert_slice %moved into %y[%i] [1] [1] : !one into !two
        }}
      }}
      return %r#0, %r#1 : !two, !two
    }}""")
    assert [each.tolist() for each in lathe.jit(module).call("f", [1, 2], [3, 4])] == [[0, 0], [1, 2]]


def test_a_caller_does_not_write_to_the_constant_that_a_function_returns():
    module = ir.Module.parse("""func.func private @ones() -> tensor<2xi32> {
      %c = arith.constant dense<1> : tensor<2xi32>
      return %c : tensor<2xi32>
    }
    func.func @f() -> tensor<2xi32> {
      %ones = call @ones() : () -> tensor<2xi32>
      %twos = arith.addi %ones, %ones : tensor<2xi32>
      return %twos : tensor<2xi32>
    }""")
    assert "f" in lathe.compare_results(module, module).compared
    program = lathe.jit(module)
    assert [program.call("f").tolist() for _ in range(2)] == [[2, 2], [2, 2]]


def test_a_softmax_on_buffers_is_refused():
    with pytest.raises(lathe.UsageError, match=r"cannot lower 'linalg\.softmax'"):
        compiled("""func.func @f(%m: memref<4xf32>) {
          linalg.softmax dimension(0) ins(%m : memref<4xf32>) outs(%m : memref<4xf32>)
          return
        }""")


def test_a_valid_module_is_not_called_invalid_when_the_lowering_breaks_it():
    with pytest.raises(lathe.UsageError, match=r"cannot lower the module: .* must have a memory space"):
        compiled("""func.func @f(%m: memref<8x8xf16, 3>, %i: index) {
          %r = nvgpu.ldmatrix %m[%i, %i] {numTiles = 1 : i32, transpose = false}
            : memref<8x8xf16, 3> -> vector<1x2xf16>
          return
        }""")


@pytest.mark.parametrize("sizes", [(3, 3, 3), (2, 3, 4)])
def test_the_mask_of_a_contraction_follows_its_loops_and_not_its_result(sizes):
    m, n, k = sizes
    maps = ", ".join(f"affine_map<(m, n, k) -> ({loops})>" for loops in ("m, k", "k, n", "n, m"))
    program = compiled(f"""!a = vector<{m}x{k}xi32>  !b = vector<{k}x{n}xi32>  !c = vector<{n}x{m}xi32>
    func.func @f(%a: !a, %b: !b, %c: !c, %on: vector<{m}x{n}x{k}xi1>) -> !c {{
      %r = vector.mask %on {{
        vector.contract {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}}
          %a, %b, %c : !a, !b into !c
      }} : vector<{m}x{n}x{k}xi1> -> !c
      return %r : !c
    }}""")
    numbers = np.random.default_rng(0)
    a, b, c = (numbers.integers(1, 9, shape, np.int32) for shape in [(m, k), (k, n), (n, m)])
    on = numbers.random(sizes) < 0.5
    assert program.call("f", a, b, c, on).tolist() == (c + np.einsum("mk,kn,mnk->nm", a, b, on)).tolist()


def test_a_slice_may_drop_a_dimension_that_has_a_stride():
    program = compiled("""func.func @f(%t: tensor<4x3xi32>) -> tensor<2xi32> {
      %r = tensor.extract_slice %t[1, 0] [1, 2] [2, 2] : tensor<4x3xi32> to tensor<2xi32>
      return %r : tensor<2xi32>
    }""")
    assert program.call("f", np.arange(12, dtype=np.int32).reshape(4, 3)).tolist() == [3, 5]


@pytest.mark.parametrize(("rows", "strides", "expected"), [(2, [2, 1, 1], [[1], [5]]), (1, [1, 2, 2], [[1]])])
def test_a_slice_with_strides_may_drop_one_of_its_dimensions_of_size_one(rows, strides, expected):
    program = compiled(f"""!r = tensor<{rows}x1xi32>
    func.func @f(%t: tensor<4x1x2xi32>) -> !r {{
      %r = tensor.extract_slice %t[0, 0, 1] [{rows}, 1, 1] {strides} : tensor<4x1x2xi32> to !r
      return %r : !r
    }}""")
    assert program.call("f", np.arange(8, dtype=np.int32).reshape(4, 1, 2)).tolist() == expected


def test_a_view_that_drops_a_dimension_may_repeat_an_element():
    module = ir.Module.parse("""!m = memref<?x?xi32, strided<[?, ?]>>
    !r = memref<3xi32, strided<[0], offset: ?>>
    func.func @f(%m: !m, %i: index) -> i32 {
      %r = memref.subview %m[1, 1] [1, 3] [1, 0] : !m to !r
      %x = memref.load %r[%i] : !r
      return %x : i32
    }""")
    program, array = lathe.jit(module), np.arange(8, dtype=np.int32).reshape(2, 4)
    assert [program.call("f", array, i) for i in range(3)] == [5, 5, 5]
    expand_memref_ops(ops_under(module.operation))  # The lowering does not verify between its steps.
    assert module.operation.verify()
