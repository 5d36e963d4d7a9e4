"""The drivers visit ops as MLIR's do."""

import pytest
from mlir import ir, rewrite
from mlir.dialects import arith

import mlir_lathe as lathe
from rewriting import function, names, on_addi

pytestmark = pytest.mark.usefixtures("context")

EXTRAS = {"alone": [], "with a C++ set": [lathe.conversion_patterns("scf-to-cf")]}


@pytest.mark.parametrize("extra", EXTRAS.values(), ids=EXTRAS)
def test_a_walk_visits_what_is_built_ahead_of_it(extra):
    def build_ahead(op, rewriter):
        with rewriter.insert_before(list(op.operation.block)[-1]):
            arith.muli(op.lhs, op.lhs)
        rewriter.erase_op(op)

    drop = lathe.pattern("arith.muli", name="drop")(lambda op, rewriter: rewriter.erase_op(op))
    module = function("%x = arith.addi %a, %a : i32\n%r = arith.subi %a, %b : i32")
    assert (
        lathe.walk_and_apply_patterns(module, [on_addi(build_ahead), drop, *extra]).stats["drop"].applied == 1
    )


def test_a_walk_goes_on_after_one_of_mlirs_patterns_has_split_its_block():
    branch = "scf.if %c { vector.print %a : i32 }"
    lines = [branch, "%x = arith.addi %a, %a : i32", branch, "%r = arith.addi %a, %a : i32"]
    module = function("\n".join(lines), "%a: i32, %c: i1")
    seen = []
    lathe.walk_and_apply_patterns(
        module, [on_addi(lambda op, rewriter: seen.append(op)), lathe.conversion_patterns("scf-to-cf")]
    )
    assert "scf.if" not in names(module)
    assert len(seen) == len(set(seen)) == 2


def test_each_region_converges_before_the_next_begins():
    class Two(lathe.Dialect, name="two"): ...

    class Pair(Two.Operation, name="pair", traits=[lathe.IsolatedFromAbove, lathe.NoTerminator]):
        left: ir.Region
        right: ir.Region

    class Count(Two.Operation, name="count"):
        n: int

    def visit(op, rewriter):
        visits.append(op.attributes["n"].value)
        if visits[-1] > 10:
            return True
        rewriter.erase_op(op.operation)

    def parse():
        counts = ('"two.count"() {{n = {0}}} : () -> () "two.count"() {{n = 1{0}}} : () -> ()').format
        return ir.Module.parse(f'"two.pair"() ({{ {counts(1)} }}, {{ {counts(2)} }}) : () -> ()')

    Two.load()
    ours, theirs, visits = parse(), parse(), []
    patterns = rewrite.RewritePatternSet()
    patterns.add("two.count", visit)
    rewrite.apply_patterns_and_fold_greedily(theirs.body.operations[0], patterns.freeze())
    expected, visits = visits, []
    lathe.apply_patterns_greedily(ours.body.operations[0], [lathe.pattern("two.count")(visit)])
    assert visits == expected == [11, 1, 11, 12, 2, 12]
