"""The drivers visit ops as MLIR's do."""

import pytest
from mlir import ir, rewrite
from mlir.dialects import arith

import mlir_lathe as lathe
from rewriting import function, names, number, on_addi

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


BUMP_IN_PDL = """
pdl.pattern : benefit(1) {
  %op = operation "two.count"
  apply_native_constraint "declines"(%op : !pdl.operation)
  rewrite %op {
    %n = apply_native_rewrite "bumped"(%op : !pdl.operation) : !pdl.attribute
    %none = types : []
    operation "two.count" {"n" = %n} -> (%none : !pdl.range<type>)
    erase %op
  }
}"""


def test_each_region_converges_before_the_next_begins():
    class Two(lathe.Dialect, name="two"): ...

    class Pair(Two.Operation, name="pair", traits=[lathe.IsolatedFromAbove, lathe.NoTerminator]):
        left: ir.Region
        right: ir.Region

    class Count(Two.Operation, name="count"):
        n: int

    def declines(op):
        visits.append(op.attributes["n"].value)
        return visits[-1] > 10

    def bumped(op):
        return number(op.attributes["n"].value + 10)

    def bump(op, rewriter):
        if not declines(op):
            rewriter.create("two.count", attributes={"n": bumped(op)}, results=[])
            rewriter.erase_op(op)

    Two.load()
    left, right = (f'{{ "two.count"() {{n = {n}}} : () -> () }}' for n in (1, 2))
    source = f'"two.pair"() ({left}, {right}) : () -> ()'
    ours, theirs, visits = ir.Module.parse(source), ir.Module.parse(source), []
    # PDL builds through the rewriter, as C++ does. Upstream's Python patterns do not tell it of a new op.
    pdl = rewrite.PDLModule(ir.Module.parse(BUMP_IN_PDL))
    pdl.register_constraint_function("declines", lambda rewriter, results, ops: declines(ops[0]))
    pdl.register_rewrite_function("bumped", lambda rewriter, results, ops: results.append(bumped(ops[0])))
    rewrite.apply_patterns_and_fold_greedily(theirs.body.operations[0], pdl.freeze())
    expected, visits = visits, []
    lathe.apply_patterns_greedily(ours.body.operations[0], [lathe.pattern("two.count")(bump)])
    assert visits == expected == [1, 11, 11, 2, 12, 12]
