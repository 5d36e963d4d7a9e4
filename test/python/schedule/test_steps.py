"""Vectorizing, unrolling, peeling and packing from a pattern."""

import sys
from pathlib import Path

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe
from scheduling import script, tile

pytestmark = pytest.mark.usefixtures("context")

MATMUL = """!a = tensor<10x6xi32> !b = tensor<6x8xi32> !c = tensor<10x8xi32>
func.func @f(%a: !a, %b: !b, %c: !c) -> !c {
  %r = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c) -> !c
  return %r : !c
}"""


def rewritten(change):
    module = ir.Module.parse(MATMUL)
    lathe.walk_and_apply_patterns(
        module, [lathe.pattern("linalg.matmul", name="change")(change)], checks="full"
    )
    a, b, c = (
        np.random.default_rng(0).integers(9, size=s, dtype=np.int32) for s in [(10, 6), (6, 8), (10, 8)]
    )
    np.testing.assert_array_equal(lathe.jit(module).call("f", a, b, c.copy()), a @ b + c)
    assert "lathe." not in str(module)
    return str(module)


def test_a_tile_is_vectorized_and_its_loop_unrolled():
    def change(op, rewriter):
        tiled = lathe.tile(rewriter, op, [4, 4])
        lathe.vectorize(rewriter, tiled.tiled_ops[0], [4, 4, 6])
        lathe.unroll(rewriter, tiled.loops[1], 2)

    text = rewritten(change)
    assert (text.count("scf.for"), text.count("vector.multi_reduction")) == (1, 2)


def test_a_loop_is_peeled():
    def change(op, rewriter):
        main, rest = lathe.peel(rewriter, lathe.tile(rewriter, op, [4]).loops[0])
        assert main.upperBound == rest.lowerBound

    assert rewritten(change).count("linalg.matmul") == 2


def test_an_op_is_packed():
    def change(op, rewriter):
        assert len(lathe.iteration_domain(lathe.pack(rewriter, op, [4, 4, 0]))) == 5

    assert "linalg.unpack" in rewritten(change)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(("sizes", "fuses"), [([4, 4], True), ([4, 0, 2], False)])
def test_a_consumer_is_fused_only_with_finished_tiles(sizes, fuses, parallel):
    module = ir.Module.parse(
        MATMUL.replace("return %r", "%s = linalg.add ins(%r, %c : !c, !c) outs(%c : !c) -> !c\nreturn %s")
    )
    lathe.apply_schedule(
        module, script(tile("op", sizes, "forall" if parallel else "for"), op="linalg.matmul")
    )
    pattern = lathe.pattern("linalg.add", name="fuse")(lambda op, rewriter: lathe.fuse_consumer(rewriter, op))
    if fuses:
        report = lathe.check_results(
            module, lambda copy: lathe.walk_and_apply_patterns(copy, [pattern]), inputs=5
        )
        assert report.compared == ["f"]
    else:
        with pytest.raises(lathe.UsageError, match="make each tile once"):
            lathe.walk_and_apply_patterns(module, [pattern])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            lambda rewriter, op: lathe.unroll(rewriter, op, 2),
            "cannot unroll 'linalg.matmul' at -:3:8: failed to",
        ),
        (lambda rewriter, op: lathe.vectorize(rewriter, op, [2, 2, 2]), "cannot vectorize"),
        (lambda rewriter, op: lathe.peel(rewriter, op), "cannot peel"),
        (lambda rewriter, op: lathe.pack(rewriter, op, [2]), "cannot pack"),
        (lambda rewriter, op: lathe.pack(rewriter, op, [-1]), "whole numbers from 0 on"),
    ],
)
def test_what_cannot_be_done_changes_nothing(step, message):
    @lathe.pattern("linalg.matmul")
    def change(op, rewriter):
        with pytest.raises(lathe.UsageError, match=message):
            step(rewriter, op)

    report = lathe.walk_and_apply_patterns(ir.Module.parse(MATMUL), [change])
    assert (report.stats["change"].tried, report.changed) == (1, False)


def test_a_loop_with_a_call_is_unrolled_in_a_pass(run, write):
    plugin = """
    @lathe.register_pass("twice", op="func.func")
    def twice(op):
        pattern = lathe.pattern("scf.for")(lambda loop, rewriter: lathe.unroll(rewriter, loop, 2))
        lathe.walk_and_apply_patterns(op, [pattern])
    """
    source = """func.func @g(%i: index) { return }
    func.func @f(%n: index) {
      %c1 = arith.constant 1 : index
      scf.for %i = %c1 to %n step %c1 { func.call @g(%i) : (index) -> () }
      return
    }"""
    tool = Path(sys.executable).with_name("lathe-opt")
    process = run(tool, "--load", write("twice.py", plugin), "--twice", input=source)
    assert (process.err, process.out.count("call @g")) == ("", 3)
