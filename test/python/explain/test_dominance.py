import pytest
from mlir import ir
from mlir.dialects import arith, tensor

import mlir_lathe as lathe
from rewriting import chain, failure, function, names, on_addi

pytestmark = pytest.mark.usefixtures("context")


class TestDominance:
    INSERTS = """
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %first = tensor.insert %a into %t[%c0] : tensor<2xi32>
        {}
        %late = arith.muli %a, %a : i32
        %r = tensor.insert %late into %first[%c1] : tensor<2xi32>
    """

    def inserts(self, between=""):
        return function(self.INSERTS.replace("{}", between), "%a: i32, %t: tensor<2xi32>", "tensor<2xi32>")

    @staticmethod
    def merge(place=None, replace_first=False):
        @lathe.pattern(tensor.InsertOp)
        def merge_inserts(op, rewriter):
            for last in [use.owner for use in op.result.uses if isinstance(use.owner, tensor.InsertOp)]:
                with place(rewriter, last) if place else rewriter.ip:
                    merged = tensor.from_elements(op.result.type, [op.scalar, last.scalar])
                rewriter.replace_op(last, merged)
                if replace_first:
                    rewriter.replace_op(op, merged)

        return merge_inserts

    @pytest.mark.parametrize("checks", ["default", "full"])
    def test_a_chain_merged_at_its_first_op_is_told_to_insert_after_the_last(self, checks):
        finding = failure(self.inserts(), [self.merge()], checks=checks)
        assert (finding.code, finding.pattern) == ("dominance", "merge_inserts")
        assert "'tensor.from_elements' at -:4:12 uses a value of 'arith.muli' at -:6:11" in finding.message
        assert "after the last op of the match, 'tensor.insert' at -:7:8" in finding.message
        assert "rewriter.insert_after" in finding.help

    def test_the_advice_works(self):
        module = self.inserts()
        lathe.apply_patterns_greedily(module, [self.merge(lathe.Rewriter.insert_after)])
        assert names(module) == ["arith.muli", "tensor.from_elements"]

    def test_where_no_insertion_point_works_it_says_so(self):
        module = self.inserts("%early = tensor.extract %first[%c0] : tensor<2xi32>")
        finding = failure(module, [self.merge(replace_first=True)], lathe.walk_and_apply_patterns)
        assert "no insertion point works" in finding.message
        assert "before 'tensor.extract'" in finding.message

    def test_a_replacement_that_uses_what_it_replaces(self):
        def wrap(op, rewriter):
            with rewriter.insert_after(op):
                rewriter.replace_all_uses_with(op.result, arith.muli(op.result, op.lhs))

        assert "replace_all_uses_except" in failure(chain(1), [on_addi(wrap)]).help

    def test_a_distant_use_in_a_long_block_with_many_insertions(self):
        @lathe.pattern(arith.AddIOp)
        def pile(op, rewriter):
            with rewriter.insert_at_start(op.operation.block):
                early = arith.constant(op.result.type, 1)
                if op.location.start_line == 250:
                    early = arith.subi(early, op.lhs)
            rewriter.replace_op(op, arith.xori(op.lhs, early))

        finding = failure(chain(300), [pile], lathe.walk_and_apply_patterns)
        assert (finding.code, finding.location.start_line) == ("dominance", 250)

    def test_the_text_shows_the_source_line_and_the_python_line(self, tmp_path):
        path = tmp_path / "modèle.mlir"
        path.write_text(
            "func.func @f(%a: i32) -> i32 {\r\n  %sum = arith.addi %a, %a : i32\r\n  return %sum : i32\r\n}"
        )

        def too_late(op, rewriter):
            with rewriter.insert_after(op):
                one = arith.constant(op.result.type, 1)
            rewriter.replace_op(op, arith.shli(op.lhs, one))

        first, second, *_ = str(failure(ir.Module.parseFile(str(path)), [on_addi(too_late)])).splitlines()
        line = too_late.__code__.co_firstlineno
        assert first.startswith(f"error[dominance]: pattern 'too_late' (test_dominance.py:{line}) put a use")
        assert second == f"  --> {path}:2:10  %sum = arith.addi %a, %a : i32"
