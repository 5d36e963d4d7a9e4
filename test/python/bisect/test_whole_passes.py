"""Blame on passes that have no patterns."""

import pytest
from mlir import ir

import mlir_lathe as lathe
from opt_tools import TWICE

pytestmark = pytest.mark.usefixtures("context")


def test_a_pass_without_patterns_is_blamed_at_the_op_that_it_moved():
    module = ir.Module.parse("""
        func.func @f(%a: i32, %n: index, %m: memref<i32>) {
          scf.for %i = %n to %n step %n {
            %0 = arith.addi %a, %a : i32
            %1 = arith.muli %a, %a : i32
            %2 = arith.xori %a, %a : i32
            memref.store %1, %m[] : memref<i32>
          }
          return
        }""")
    culprit = lathe.bisect(
        module,
        "func.func(loop-invariant-code-motion)",
        lambda m: str(m).index("muli") > str(m).index("scf.for"),
    )
    assert (culprit.kind, culprit.op, culprit.location.start_line) == ("pass", "arith.muli", 5)


def test_an_op_that_only_changed_places_is_named():
    def sink(module):
        zero, _, result, _ = module.body.operations[0].body.blocks[0]
        result.move_before(zero)

    module = ir.Module.parse(TWICE.replace("%same, %a", "%a, %a"))
    culprit = lathe.bisect(module, sink, lambda m: str(m).index("constant") < str(m).index("addi"))
    assert culprit.location.start_line == 4
    assert "it moved" in str(culprit)


def test_two_runs_of_one_pass_are_told_apart():
    @lathe.register_pass("mark-with")
    def mark(module, name: str):
        module.attributes[f"d.{name}"] = ir.UnitAttr.get()

    pipeline = "mark-with{name=a},mark-with{name=b},mark-with{name=c}"
    culprit = lathe.bisect(ir.Module.parse(""), pipeline, lambda m: "d.b" not in str(m))
    assert culprit.pass_run == "run 2 of 3, with name=b"
