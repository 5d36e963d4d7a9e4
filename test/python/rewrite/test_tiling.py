import numpy as np
import pytest
from mlir import ir
from mlir.dialects import arith
from mlir.dialects.transform import interpreter

import mlir_lathe as lathe
from rewriting import codes, find, names

pytestmark = pytest.mark.usefixtures("context")

LAYER = """
!a = tensor<8x6xf32>  !b = tensor<6x?xf32>  !c = tensor<8x?xf32>
func.func @f(%a: !a, %b: !b, %c: !c, %n: index) -> !c {
  %zero = arith.constant 0.0 : f32
  %0 = linalg.exp ins(%a : !a) outs(%a : !a) -> !a
  %1 = linalg.fill ins(%zero : f32) outs(%c : !c) -> !c
  %2 = linalg.matmul ins(%0, %b : !a, !b) outs(%1 : !c) -> !c
  return %2 : !c
}"""


def tile(module, name, sizes, driver=lathe.apply_patterns_greedily, **options):
    """Tiles the op `name`, and returns the names of the loops and of the ops in them."""
    made = []

    @lathe.pattern(name)
    def tile_once(op, rewriter):
        if not made:
            tiled = lathe.tile(rewriter, op, sizes(op) if callable(sizes) else sizes, **options)
            made.append(tiled and [op.operation.name for op in tiled.loops + tiled.tiled_ops])

    report = driver(module, [tile_once], checks="full", trace=True)
    assert set(codes(report)) <= {"constants-moved", "dead-code"}
    return made[0]


def test_the_iteration_domain():
    module = ir.Module.parse(LAYER)
    before, loops = str(module), lathe.iteration_domain(find(module, "linalg.matmul"))
    assert [(loop.size, loop.is_reduction) for loop in loops] == [(8, False), (None, False), (6, True)]
    assert str(module) == before


@pytest.mark.parametrize("driver", [lathe.apply_patterns_greedily, lathe.walk_and_apply_patterns])
@pytest.mark.parametrize(
    ("sizes", "options", "stock", "loops"),
    [
        ([4, 0, 4], {}, "tile_using_for %m tile_sizes [4, 0, 4]", 2),
        (
            [3, 2],
            {"interchange": [1, 0, 2]},
            "tile_using_for %m tile_sizes [3, 2] interchange = [1, 0, 2]",
            2,
        ),
        ([4, 5], {"parallel": True}, "tile_using_forall %m tile_sizes [4, 5]", 1),
    ],
)
def test_tiling_gives_what_the_transform_dialect_does(driver, sizes, options, stock, loops):
    ours, theirs = ir.Module.parse(LAYER), ir.Module.parse(LAYER)
    assert len(tile(ours, "linalg.matmul", sizes, driver, **options)) == loops + 1
    script = ir.Module.parse(f"""!op = !transform.any_op
    module attributes {{transform.with_named_sequence}} {{ transform.named_sequence @main(%root: !op) {{
      %m = transform.structured.match ops{{["linalg.matmul"]}} in %root : (!op) -> !op
      %r:{loops + 1} = transform.structured.{stock} : (!op) -> (!op{", !op" * loops})
      transform.yield }} }}""")
    interpreter.apply_named_sequence(theirs, script.body.operations[0], script)
    for module in (ours, theirs):
        lathe.canonicalize(module)
    # The transform op goes on to normalize the bounds of an scf.forall.
    assert str(ours) == str(theirs) or "scf.forall" in names(ours)
    assert str(find(ours, "linalg.matmul").result.type) == str(find(theirs, "linalg.matmul").result.type)


def test_a_size_may_be_a_value():
    module = ir.Module.parse(LAYER)
    n = module.body.operations[0].arguments[3]
    tile(module, "linalg.matmul", lambda op: [arith.addi(n, n)])
    assert find(module, "scf.for").step == find(module, "arith.addi").result


def test_no_sizes_change_nothing():
    module = ir.Module.parse(LAYER)
    assert tile(module, "linalg.matmul", [0, 0]) is None
    assert "scf.for" not in names(module)


@pytest.mark.parametrize(
    ("sizes", "fuse", "fused"),
    [
        ([4], lambda op: True, {"linalg.exp", "linalg.fill"}),
        ([4], lambda op: op.operation.name == "linalg.fill", {"linalg.fill"}),
        ([4, 0, 2], lambda op: True, {"linalg.exp"}),
    ],
    ids=["all", "chosen", "not the start of a tiled reduction"],
)
def test_fusion(sizes, fuse, fused):
    module = ir.Module.parse(LAYER)
    assert fused < set(tile(module, "linalg.matmul", sizes, fuse=fuse))
    inside = {name for name in names(find(module, "scf.for")) if name.startswith("linalg")}
    assert inside == fused | {"linalg.matmul", "linalg.yield"}


def test_a_producer_without_a_destination_is_fused():
    module = ir.Module.parse("""func.func @f(%a: tensor<?xf32>, %o: tensor<?xf32>, %z: f32) -> tensor<?xf32> {
      %p = tensor.pad %a low[1] high[1] { ^bb0(%i: index): tensor.yield %z : f32 }
        : tensor<?xf32> to tensor<?xf32>
      %r = linalg.exp ins(%p : tensor<?xf32>) outs(%o : tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32> }""")
    tile(module, "linalg.exp", [4], fuse=lambda op: True)
    assert "tensor.pad" in names(find(module, "scf.for"))


def test_a_dynamic_result_keeps_its_type():
    module = ir.Module.parse("""func.func @f(%a: tensor<6xf32>, %z: f32) -> tensor<?xf32> {
      %one = arith.constant 1 : index
      %p = tensor.pad %a low[%one] high[%one] { ^bb0(%i: index): tensor.yield %z : f32 }
        : tensor<6xf32> to tensor<?xf32>
      return %p : tensor<?xf32> }""")
    tile(module, "tensor.pad", [4], lathe.walk_and_apply_patterns)
    assert names(module)[-1] == "tensor.cast"


def test_an_op_on_buffers():
    module = ir.Module.parse("""func.func @f(%a: memref<8xf32>, %b: memref<8xf32>) {
      linalg.copy ins(%a : memref<8xf32>) outs(%b : memref<8xf32>)  return }""")
    assert tile(module, "linalg.copy", [4], fuse=lambda op: True) == ["scf.for", "linalg.copy"]
    assert names(module).count("linalg.copy") == 1


def generic(maps, iterators, operands, body="%y = arith.addi %x, %o : i32"):
    maps = ", ".join(f"affine_map<{map}>" for map in maps)
    return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = {iterators}}} {operands} {{
      ^bb0(%x: i32, %o: i32): {body}  linalg.yield %y : i32 }} -> !m""".replace("'", '"')


@pytest.mark.parametrize(
    ("consumer", "all_sizes"),
    [
        ("linalg.matmul ins(%p, %a : !m, !m) outs(%q : !m) -> !m", [[3, 2], [0, 3, 2], [9, 1, 4]]),
        ("linalg.mul ins(%q, %p : !m, !m) outs(%q : !m) -> !m", [[2, 3]]),
        (generic(["(i) -> (i, i)", "(i) -> (i, i)"], ["parallel"], "ins(%p : !m) outs(%q : !m)"), [[2]]),
        (
            generic(
                ["(i, j) -> (2 * i + 3, j)", "(i, j) -> (i, j)"],
                ["parallel", "parallel"],
                "ins(%w : tensor<17x7xi32>) outs(%q : !m)",
            ),
            [[3, 2]],
        ),
    ],
    ids=["matmul", "start is also input", "diagonal", "strided"],
)
def test_tiling_and_fusion_keep_the_results(consumer, all_sizes):
    source = f"""!m = tensor<7x7xi32>
    func.func @f(%a: !m, %z: i32) -> !m {{
      %e = tensor.empty() : !m
      %p = linalg.transpose ins(%a : !m) outs(%e : !m) permutation = [1, 0]
      %q = linalg.add ins(%a, %p : !m, !m) outs(%e : !m) -> !m
      %w = tensor.pad %p low[4, 0] high[6, 0] {{ ^bb0(%i: index, %j: index): tensor.yield %z : i32 }}
        : !m to tensor<17x7xi32>
      %r = {consumer}
      return %r : !m }}"""
    matrix = np.arange(49, dtype=np.int32).reshape(7, 7) ** 2
    expected = lathe.jit(ir.Module.parse(source)).call("f", matrix, 5)
    for sizes in all_sizes:
        module = ir.Module.parse(source)
        tile(module, consumer.split()[0], sizes, fuse=lambda op: True)
        assert lathe.jit(module).call("f", matrix, 5).tolist() == expected.tolist()


ODD = """!t = tensor<8xf32>
func.func @g(%a: !t) -> !t {
  %s = linalg.softmax dimension(0) ins(%a : !t) outs(%a : !t) -> !t
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (7 - i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%s : !t) outs(%a : !t) {
    ^bb0(%x: f32, %y: f32): linalg.yield %x : f32 } -> !t
  %e = linalg.abs ins(%r : !t) outs(%a : !t) -> !t
  return %e : !t
}"""


def test_a_producer_that_cannot_be_sliced_stays_outside():
    assert tile(ir.Module.parse(ODD), "linalg.abs", [4], fuse=lambda op: True) == ["scf.for", "linalg.abs"]


@pytest.mark.parametrize(
    ("name", "sizes", "options", "message"),
    [
        ("arith.constant", [2], {}, "no TilingInterface"),
        ("linalg.matmul", 2, {}, "a list of tile sizes"),
        ("linalg.matmul", [2, 2, 2, 2], {}, "has 3 loops, but got 4"),
        ("linalg.matmul", [-1], {}, "not -1"),
        ("linalg.matmul", [2.0], {}, "not 2.0"),
        ("linalg.matmul", lambda op: [op.operands[0]], {}, "must be an index"),
        ("linalg.matmul", [2], {"interchange": [0, 0, 1]}, "permutation"),
        ("linalg.matmul", [2], {"fuse": True}, "fuse must be a function"),
        ("linalg.matmul", [2, 0, 2], {"parallel": True}, "loop 2 .* cannot run in parallel"),
        ("linalg.softmax", [2], {}, "all of this reduction at once"),
        ("linalg.generic", [2], {}, "divides or reverses"),
    ],
)
def test_a_refusal_changes_nothing(name, sizes, options, message):
    module = ir.Module.parse(LAYER + ODD)
    before = str(module)
    with pytest.raises(lathe.UsageError, match=message):
        tile(module, name, sizes, lathe.walk_and_apply_patterns, **options)
    assert str(module) == before
