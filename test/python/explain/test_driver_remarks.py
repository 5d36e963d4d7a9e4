import warnings

import pytest
from mlir import ir

import mlir_lathe as lathe
from rewriting import (
    chain,
    function,
    names,
    x,
    y,
)

pytestmark = pytest.mark.usefixtures("context")


class TestCleanUp:
    def test_dead_code_is_listed_from_the_unused_result(self):
        module = function(
            "%0 = arith.muli %a, %b : i32\n%1 = arith.subi %0, %b : i32\n%r = arith.ori %a, %b : i32"
        )
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            (finding,) = lathe.apply_patterns_greedily(module, []).findings
        assert (finding.code, finding.pattern, finding.location.start_line) == ("dead-code", None, 3)
        assert finding.message.index("'arith.subi' at") < finding.message.index("'arith.muli' at")

    def test_what_a_rewrite_leaves_unused_is_no_finding(self):
        module = function("%0 = arith.muli %a, %b : i32\n%r = arith.addi %0, %b : i32")
        report = lathe.apply_patterns_greedily(module, [lathe.rule("drop", lathe.op("arith.addi", x, y), y)])
        assert (names(module), report.findings) == ([], [])

    def test_an_emptied_body_warns_at_the_call_and_stays_short(self):
        module = ir.Module.parse("\n".join(f"%{i} = arith.constant {i} : i32" for i in range(5000)))
        with pytest.warns(lathe.DeadCodeWarning, match="5,000 ops") as caught:
            report = lathe.apply_patterns_greedily(module, [])
        assert caught[0].filename == __file__
        assert len(report.explain().splitlines()) < 30

    BRANCHES = """
        %r = scf.if %c -> i32 {
          %one = arith.constant 1 : i32
          scf.yield %one : i32
        } else {
          %same = arith.constant 1 : i32
          %0 = arith.muli %a, %a : i32
          %1 = arith.addi %0, %same : i32
          scf.yield %1 : i32
        }
    """

    def test_constants_that_leave_their_region(self):
        module = function(self.BRANCHES, "%a: i32, %c: i1")
        report = lathe.apply_patterns_greedily(module, [])
        (finding,) = report.findings
        assert (finding.code, report.changed, names(module)[0]) == ("constants-moved", True, "arith.constant")
        assert "2 constants" in finding.summary
        assert "enable_constant_cse=False" in finding.help

        module = function(self.BRANCHES, "%a: i32, %c: i1")
        assert (
            lathe.apply_patterns_greedily(module, [], lathe.GreedyConfig(enable_constant_cse=False)).findings
            == []
        )
        assert names(module)[0] == "scf.if"

    TWINS = "func.func @f(%c: i1) {\n {} \n^left:\n  return\n^right:\n  return\n}"

    def test_blocks_that_are_merged(self):
        text = self.TWINS.replace("{}", "cf.cond_br %c, ^left, ^right")
        (finding,) = lathe.apply_patterns_greedily(ir.Module.parse(text), []).findings
        assert finding.code == "blocks-merged"
        assert "region_simplification_level" in finding.help
        config = lathe.GreedyConfig(region_simplification_level=lathe.GreedySimplifyRegionLevel.NORMAL)
        assert not lathe.apply_patterns_greedily(ir.Module.parse(text), [], config).changed

    def test_an_unreachable_twin_is_erased_and_not_merged(self):
        report = lathe.apply_patterns_greedily(ir.Module.parse(self.TWINS.replace("{}", "cf.br ^left")), [])
        assert (report.changed, report.findings) == (True, [])


@pytest.mark.parametrize("driver", [lathe.apply_patterns_greedily, lathe.walk_and_apply_patterns])
def test_a_pattern_on_the_root_is_never_tried(driver):
    on_module = lathe.pattern("builtin.module", name="on_module")(lambda op, rewriter: None)
    (finding,) = driver(chain(1), [on_module]).findings
    assert (finding.code, finding.pattern) == ("root-not-visited", "on_module")
    assert "apply_op_patterns_greedily" in finding.help
    assert driver(ir.Module.parse("module { module {} }"), [on_module]).findings == []
