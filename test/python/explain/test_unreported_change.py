import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from rewriting import chain, every_driver, failure, number, on_addi

pytestmark = pytest.mark.usefixtures("context")


class TestUnreportedChange:
    @staticmethod
    def sneak(op, rewriter):
        op.attributes["tag"] = number(1)

    @every_driver
    def test_it_fails_under_full_checks(self, driver):
        finding = failure(chain(3), [on_addi(self.sneak)], driver, checks="full")
        assert (finding.code, finding.pattern) == ("unreported-change", "sneak")
        assert "changed 'arith.addi'" in finding.summary

    def test_it_is_one_warning_by_default_and_no_match(self):
        report = lathe.apply_patterns_greedily(chain(3), [on_addi(self.sneak)])
        assert [(f.code, f.severity) for f in report.findings] == [("unreported-change", "warning")]
        assert report.stats["sneak"].applied == 0

    def test_uses_replaced_behind_the_rewriter(self):
        def sneak(op, rewriter):
            op.result.replace_all_uses_with(op.lhs)
            rewriter.erase_op(op)

        assert "changed 'func.return'" in failure(chain(1), [on_addi(sneak)], checks="full").summary

    def test_one_of_mlirs_patterns_is_caught_too(self):
        module = ir.Module.parse("""
            shard.grid @g(shape = 2)
            func.func @f() -> !shard.sharding {
              %s = shard.sharding @g split_axes = [[0]] halo_sizes = [0, 0] : !shard.sharding
              return %s : !shard.sharding
            }
        """)
        (finding,) = lathe.canonicalize(module, checks="full").findings
        assert (finding.code, finding.pattern) == ("unreported-change", "NormalizeSharding")

    def test_setting_up_a_new_op_is_fine(self):
        def build(op, rewriter):
            new = arith.MulIOp(op.lhs, op.rhs)
            new.attributes["tag"] = number(1)
            rewriter.replace_op(op, new)

        assert lathe.apply_patterns_greedily(chain(2), [on_addi(build)], checks="full").findings == []
