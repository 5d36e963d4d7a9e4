"""MLIR's tiling, fusion and bufferization on ops that Python defines."""

from collections.abc import Sequence

import numpy as np
import pytest
from mlir import ir
from mlir.dialects import arith, memref
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe import Operand, Result
from mlir_lathe.analysis import has_trait
from scheduling import example, failure, script, tile

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries},canonicalize"
DCE = "transform.apply_patterns to %root { transform.apply_patterns.canonicalization } : !h"
FUSE = "%a, %b = transform.structured.fuse_into_containing_op %norm into %loop : (!h, !h) -> (!h, !h)"


@pytest.fixture
def D(context):
    example("tensor_ops").Ext.load()

    class D(lathe.Dialect, name="d"): ...

    return D


def bufferize(module):
    PassManager.parse(f"builtin.module({BUFFERIZE})").run(module.operation)


def norm_then_mul(shape):
    return ir.Module.parse(f"""!t = tensor<{shape}xf32>
    func.func @f(%x: !t, %y: !t) -> !t {{
      %n = "ext.rms_norm"(%x, %y) : (!t, !t) -> !t
      %r = linalg.mul ins(%n, %y : !t, !t) outs(%y : !t) -> !t
      return %r : !t
    }}""")


def assert_same(module, transform, *shapes):
    """Returns the text of the transformed module."""
    arrays = [np.random.default_rng(i).standard_normal(shape, np.float32) for i, shape in enumerate(shapes)]
    expected = lathe.jit(module).call("f", *(each.copy() for each in arrays))
    transform(module)
    np.testing.assert_allclose(lathe.jit(module).call("f", *arrays), expected, rtol=1e-5, atol=1e-6)
    return str(module)


def scheduled(*steps, **handles):
    return lambda module: lathe.apply_schedule(module, script(*steps, **handles))


@pytest.mark.parametrize(
    ("shape", "sizes", "loop"),
    [("10x6", [4], "for"), ("?x?", [4, 0], "for"), ("10x6", [4, 6], "for"), ("?x6", [3], "forall")],
)
def test_an_op_is_tiled_and_then_bufferized(D, shape, sizes, loop):
    def transform(module):
        scheduled(tile("norm", sizes, loop), norm="ext.rms_norm")(module)
        bufferize(module)

    text = assert_same(norm_then_mul(shape), transform, (10, 6), (10, 6))
    assert text.index(f"scf.{loop}") < text.index("ext.rms_norm")
    assert "tensor<" not in text


@pytest.mark.parametrize("shape", ["10x6", "?x?"])
def test_it_is_fused_as_a_producer(D, shape):
    transform = scheduled(tile("mul", [4]), FUSE, DCE, norm="ext.rms_norm", mul="linalg.mul")
    text = assert_same(norm_then_mul(shape), transform, (10, 6), (10, 6))
    assert text.index("scf.for") < text.index("ext.rms_norm")


def test_it_stays_outside_a_loop_over_part_of_a_row(D):
    fuse = "%t, %l:2 = transform.structured.fuse %mul tile_sizes [4, 2] : (!h) -> (!h, !h, !h)"
    text = assert_same(norm_then_mul("10x6"), scheduled(fuse, DCE, mul="linalg.mul"), (10, 6), (10, 6))
    assert text.count("ext.rms_norm") == 1
    assert text.index("ext.rms_norm") < text.index("scf.for")


MUL_THEN_NORM = """!t = tensor<10x6xf32>
func.func @f(%x: !t, %y: !t) -> !t {
  %m = linalg.mul ins(%x, %y : !t, !t) outs(%x : !t) -> !t
  %r = "ext.rms_norm"(%m, %y) : (!t, !t) -> !t
  return %r : !t
}"""


def test_its_producers_are_fused_into_it(D):
    fuse = "%t, %l = transform.structured.fuse %norm tile_sizes [4] : (!h) -> (!h, !h)"
    module = ir.Module.parse(MUL_THEN_NORM)
    text = assert_same(module, scheduled(fuse, DCE, norm="ext.rms_norm"), (10, 6), (10, 6))
    assert text.index("scf.for") < text.index("linalg.mul")


def test_a_temporary_tile_lives_until_evaluate_has_read_it(script):
    source = MUL_THEN_NORM.replace("%x : !t", "%e : !t").replace("%m =", "%e = tensor.empty() : !t %m =")
    text = f"""
    import runpy, numpy as np
    with ir.Context():
        runpy.run_path({example("tensor_ops").__file__!r})["Ext"].load()
        module = ir.Module.parse({source!r})
        print(lathe.jit(module).call("f", *np.ones((2, 10, 6), np.float32)).round(3).min())
    """
    assert script(text) == "1.0\n"


def fuse_into(sizes, parallel=False):
    @lathe.pattern("ext.rms_norm")
    def fuse(op, rewriter):
        lathe.tile(rewriter, op.input.owner, sizes, parallel=parallel)
        fused = lathe.fuse_consumer(rewriter, op)
        assert fused.tiled_ops[0].parent == fused.loops[-1].operation or parallel

    return lambda module: lathe.apply_op_patterns_greedily(
        [op for op in module.body.operations[0].body.blocks[0] if op.name == "ext.rms_norm"],
        [fuse],
        lathe.GreedyConfig(strictness="existing_ops"),
        checks="full",
    )


@pytest.mark.parametrize(("shape", "parallel"), [("10x6", False), ("?x?", False), ("10x6", True)])
def test_it_is_fused_as_a_consumer_of_whole_rows(D, shape, parallel):
    module = ir.Module.parse(MUL_THEN_NORM.replace("10x6", shape))
    text = assert_same(module, fuse_into([4], parallel), (10, 6), (10, 6))
    assert text.count("ext.rms_norm") == 1
    assert text.index("ext.rms_norm") < text.index("in_parallel" if parallel else "scf.yield")


def test_it_is_not_fused_as_a_consumer_of_part_of_a_row(D):
    with pytest.raises(lathe.UsageError, match=r"cannot fuse 'ext\.rms_norm'"):
        fuse_into([0, 2])(ir.Module.parse(MUL_THEN_NORM))


def test_it_is_peeled_into_static_shapes(D):
    loop = '%for = transform.cast %loop : !h to !transform.op<"scf.for">'
    peel = '%main, %rest = transform.loop.peel %for : (!transform.op<"scf.for">) -> (!h, !h)'
    transform = scheduled(tile("norm", [4]), loop, peel, DCE, norm="ext.rms_norm")
    assert "?" not in assert_same(norm_then_mul("10x6"), transform, (10, 6), (10, 6))


def test_it_is_tiled_on_memrefs(D):
    module = ir.Module.parse("""!m = memref<?x3x?xf32>
    func.func @f(%x: !m, %y: !m) -> !m {
      "ext.rms_norm"(%x, %y) : (!m, !m) -> ()
      return %y : !m
    }""")
    transform = scheduled(tile("norm", [4, 2]), norm="ext.rms_norm")
    assert "memref.subview" in assert_same(module, transform, (10, 3, 6), (10, 3, 6))


def test_a_row_is_not_split(D):
    found = failure(scheduled(tile("norm", [0, 2]), norm="ext.rms_norm"), norm_then_mul("10x6"))
    assert "cannot tile loop 1 of 'ext.rms_norm': the op needs all of it at once" in str(found)


def test_a_pattern_tiles_it(D):
    @lathe.pattern("linalg.mul")
    def in_tiles(op, rewriter):
        lathe.tile(rewriter, op, [4], fuse=lambda producer: True)

    def transform(module):
        lathe.walk_and_apply_patterns(module, [in_tiles])
        lathe.canonicalize(module)

    text = assert_same(norm_then_mul("10x6"), transform, (10, 6), (10, 6))
    assert text.index("scf.for") < text.index("ext.rms_norm")


def test_maps_with_a_window_and_a_reduction_that_may_be_split(D):
    traits = [lathe.DestinationStyleOpInterface("sums"), lathe.BufferizableOpInterface]

    class Filter(D.Operation, name="filter", traits=[*traits, lathe.TilingInterface(splits_reductions=True)]):
        signal: Operand
        taps: Operand
        sums: Operand
        result: Result | None

        def get_loop_iterator_types(self):
            return ["parallel", "reduction"]

        def get_indexing_maps(self):
            return [ir.Attribute.parse("affine_map<(i, k) -> (2 * i + k)>"), [1], [0]]

        def evaluate(self, signal, taps, sums):
            return sums + np.correlate(signal, taps)[::2]

    D.load()
    module = ir.Module.parse("""func.func @f(%x: tensor<17xf32>, %w: tensor<5xf32>,
                 %y: tensor<7xf32>) -> tensor<7xf32> {
      %r = "d.filter"(%x, %w, %y) : (tensor<17xf32>, tensor<5xf32>, tensor<7xf32>) -> tensor<7xf32>
      return %r : tensor<7xf32>
    }""")
    assert assert_same(module, scheduled(tile("op", [3, 2]), op="d.filter"), 17, 5, 7).count("scf.for") == 2
    assert "tensor<" not in assert_same(module, bufferize, 17, 5, 7)


def test_the_example_is_right_and_its_slips_are_blamed(capsys):
    example("tensor_ops").main()
    right, offset, claim = capsys.readouterr().out.split("error[miscompile]: ")
    assert "the same: ['sorted_scores']" in right
    assert '"ext.' not in right
    assert offset.startswith("the transform op 'transform.structured.tile_using_for' at <schedule>:13:")
    assert "get_tiled_implementation() (tensor_ops.py:" in offset
    assert claim.startswith("pass 'one-shot-bufferize'")
    assert "of 'ext.sort' says that it does not read operand 0 (tensor_ops.py:" in claim


def define_sort(D, *traits, **methods):
    def evaluate(self, values):
        return np.sort(values)

    namespace = {
        "__annotations__": {"values": Operand, "result": Result | None},
        "get_loop_iterator_types": lambda self: ["parallel", "reduction"],
        "evaluate": evaluate,
    }
    traits = [lathe.Pure, lathe.DestinationStyleOpInterface("values"), *traits]
    Sort = type(D.Operation)("Sort", (D.Operation,), namespace | methods, name="sort", traits=traits)
    D.load()
    module = ir.Module.parse("""!t = tensor<6x4xi32>
    func.func @f(%x: !t) -> (!t, !t) {
      %r = "d.sort"(%x) : (!t) -> !t
      return %x, %r : !t, !t
    }""")
    return Sort, module


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"get_loop_iterator_types": lambda self: ["serial"]}, 'must list "parallel" and "reduction"'),
        ({"get_loop_iterator_types": lambda self: ["parallel"]}, "define get_indexing_maps()"),
        ({"get_indexing_maps": lambda self: [[0]]}, "does not lead from its 2 loops"),
        ({"get_indexing_maps": lambda self: [[0, 0]]}, "indexed by a loop of its own"),
        ({"get_iteration_domain": lambda self: [6]}, "expected 2 sizes of loops"),
        ({"get_tiled_implementation": lambda self, offsets, sizes: self}, "must build a new op"),
        ({"get_result_tile_position": lambda self, number, offsets, sizes: 3}, "(offsets, sizes)"),
    ],
)
def test_a_slip_in_tiling_is_an_exception(D, methods, message):
    _, module = define_sort(D, lathe.TilingInterface, **methods)
    before = str(module)
    with pytest.raises(lathe.UsageError) as raised:
        lathe.apply_schedule(module, script(tile("op", [2]), op="d.sort"), atomic=True)
    assert message in str(raised.value)
    assert str(module) == before


def test_an_op_that_lacks_an_interface_is_told_which(D):
    _, module = define_sort(D)
    step = "%new = transform.bufferization.one_shot_bufferize %root : (!h) -> !h"
    steps = {tile("op", [2], loop): "TilingInterface" for loop in ("for", "forall")}
    for each, interface in (steps | {step: "BufferizableOpInterface"}).items():
        found = failure(lathe.apply_schedule, module, script(each, op="d.sort"), atomic=True)
        assert (found.code, f"the {interface} of 'd.sort'" in found.summary) == ("missing-interface", True)


def test_interfaces_are_attached_to_an_op_that_was_defined_without(D):
    Sort, module = define_sort(D)
    lathe.TilingInterface.attach(Sort)
    lathe.BufferizableOpInterface().attach(Sort)
    scheduled(tile("op", [4]), op="d.sort")(module)
    bufferize(module)
    x = np.random.default_rng(0).integers(9, size=(6, 4), dtype=np.int32)
    np.testing.assert_array_equal(lathe.jit(module).call("f", x.copy()), [x, np.sort(x)])
    with ir.Context(), ir.Location.unknown():
        D.load()
        assert has_trait(ir.Operation.create("d.sort"), lathe.TilingInterface)


def test_an_op_of_cpp_is_given_tiling(D):
    class Pointwise(lathe.TilingInterface):
        @staticmethod
        def get_loop_iterator_types(op):
            return ["parallel"] * op.result.type.rank

    Pointwise.attach(arith.NegFOp)
    module = ir.Module.parse("""func.func @f(%x: tensor<7xf32>) -> tensor<7xf32> {
      %r = arith.negf %x : tensor<7xf32>
      return %r : tensor<7xf32>
    }""")
    assert "arith.negf %extracted_slice" in assert_same(
        module, scheduled(tile("op", [3]), op="arith.negf"), 7
    )
    with pytest.raises(lathe.UsageError, match=r"'linalg\.matmul' has TilingInterface already"):
        Pointwise.attach("linalg.matmul")


def test_an_op_that_bufferizes_itself(D):
    class Twin(D.Operation, name="twin", traits=[lathe.Pure, lathe.BufferizableOpInterface]):
        input: Operand
        result: Result
        copies: ir.UnitAttr | None

        def bufferize(self, operands):
            if not self.copies:
                return operands
            new = memref.alloc(ir.MemRefType.get([4], ir.F32Type.get()), [], [])
            memref.copy(operands[0], new)
            return new

    D.load()
    source = """func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %r = "d.twin"(%x) {copies} : (tensor<4xf32>) -> tensor<4xf32>
      return %r : tensor<4xf32>
    }"""
    bufferize(module := ir.Module.parse(source))
    assert lathe.jit(module).call("f", np.arange(4, dtype=np.float32)).tolist() == [0, 1, 2, 3]
    with pytest.raises(ir.MLIRError, match=r"get_aliasing_values\(\) must return that result"):
        bufferize(ir.Module.parse(source.replace("{copies}", "")))


DPS = lathe.DestinationStyleOpInterface("into")


@pytest.mark.parametrize(
    ("traits", "namespace", "message"),
    [
        ([lathe.TilingInterface], {}, "define get_loop_iterator_types(self)"),
        ([lathe.TilingInterface], {"get_loop_iterator_types": lambda: []}, "must take (self)"),
        ([lathe.TilingInterface], {"get_loop_iterator_type": lambda self: []}, "MLIR would never call"),
        ([lathe.BufferizableOpInterface], {}, "add DestinationStyleOpInterface"),
        ([DPS, lathe.BufferizableOpInterface], {}, "make it 'result: Result | None'"),
        ([lathe.Pure], {"get_effects": lambda self: []}, "get_effects() gives all the effects"),
        ([lathe.ViewLikeOpInterface], {}, "exactly one operand"),
    ],
)
def test_a_class_that_does_not_fit_is_refused(D, traits, namespace, message):
    namespace = {"__annotations__": {"into": Sequence[Operand], "result": Result}, **namespace}
    with pytest.raises(lathe.UsageError) as raised:
        type(D.Operation)("Op", (D.Operation,), namespace, name="op", traits=traits)
    assert message in str(raised.value)
