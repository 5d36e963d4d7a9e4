import pytest
from mlir import ir
from mlir.dialects import func

import mlir_lathe as lathe
from rewriting import chain, every_driver, failure, function, square, swap, x, y

pytestmark = pytest.mark.usefixtures("context")


class TestInvalidIR:
    widen = lathe.rule("widen", lathe.op("arith.subi", x, y), lathe.op("arith.extsi", x, results=["i64"]))

    @every_driver
    def test_the_guilty_one_of_many_is_named(self, driver):
        module = function(
            "%0 = arith.addi %a, %a : i32\n%1 = arith.subi %0, %b : i32\n%r = arith.addi %1, %1 : i32"
        )
        finding = failure(module, [square, self.widen, swap("muli", "divsi")], driver)
        assert (finding.code, finding.pattern) == ("invalid-ir", "widen")
        assert "same type" in finding.message

    def test_checks_off_verifies_nothing(self):
        module = function("%r = arith.subi %a, %b : i32")
        assert lathe.walk_and_apply_patterns(module, [self.widen], checks="off").findings == []
        with pytest.raises(ir.MLIRError):
            module.operation.verify()

    CALLS = """
        func.func private @g(i32) -> i32
        func.func @f(%a: i32) -> i32 {
          %0 = arith.addi %a, %a : i32
          %r = call @g(%0) : (i32) -> i32
          return %r : i32
        }
    """

    @staticmethod
    @lathe.pattern(func.FuncOp)
    def rename(op, rewriter):
        if op.name.value == "g":
            with rewriter.modify_in_place(op):
                op.attributes["sym_name"] = ir.StringAttr.get("h")

    def test_blame_for_a_broken_symbol_skips_who_touched_its_user_last(self):
        @lathe.pattern(func.CallOp)
        def tag(op, rewriter):
            with rewriter.modify_in_place(op):
                op.attributes["seen"] = ir.UnitAttr.get()

        finding = failure(
            ir.Module.parse(self.CALLS), [self.rename, tag, square], lathe.walk_and_apply_patterns
        )
        assert (finding.code, finding.pattern) == ("invalid-ir", "rename")

    def test_full_checks_catch_what_a_later_rewrite_hides(self):
        @lathe.pattern(func.CallOp)
        def follow(op, rewriter):
            with rewriter.modify_in_place(op):
                op.attributes["callee"] = ir.FlatSymbolRefAttr.get("h")

        patterns, walk = [self.rename, follow], lathe.walk_and_apply_patterns
        assert walk(ir.Module.parse(self.CALLS), patterns).findings == []
        assert failure(ir.Module.parse(self.CALLS), patterns, walk, checks="full").pattern == "rename"

    def test_a_block_left_without_its_terminator(self):
        drop = lathe.pattern(func.ReturnOp, name="drop")(lambda op, rewriter: rewriter.erase_op(op))
        finding = failure(chain(1), [drop])
        assert (finding.code, finding.pattern) == ("invalid-ir", "drop")
        assert "terminator" in finding.message
