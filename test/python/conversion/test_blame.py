"""A conversion blames the pattern that made or misplaced a value, and not the one that used it."""

import pickle

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from converting import add_then_mul, becomes, failure, mapping, on_addi, structure, typed_target, without
from mlir_lathe.events.legalization import Attempt, Legalization
from mlir_lathe.events.records import Op, PatternId
from mlir_lathe.findings import passes
from rewriting import find, function, number

pytestmark = pytest.mark.usefixtures("context")
innocent = becomes(arith.MulIOp, arith.XOrIOp)
BOTH = "arith.addi", "arith.muli"
LATE_VALUE = """%0 = arith.addi %a, %b : i32
    %1 = arith.muli %0, %b : i32
    %2 = arith.ori %a, %b : i32
    %r = arith.andi %1, %2 : i32"""


class TestDominance:
    @pytest.mark.parametrize("converter", [None, "widening"])
    @pytest.mark.parametrize("illegal", [BOTH, BOTH[:1]], ids=["converted user", "old user"])
    def test_a_replacement_that_comes_too_late(self, illegal, converter):
        def guilty(op, adaptor, rewriter):
            with rewriter.insert_after(find(module, "arith.muli")):
                rewriter.replace_op(op, arith.subi(adaptor.lhs, adaptor.rhs))

        if converter:
            converter = mapping(i32="i64")
            converter.add_source_materialization(lambda type, inputs: arith.trunci(type, inputs[0]))
            converter.add_target_materialization(lambda type, inputs: arith.extsi(type, inputs[0]))
        module, user = add_then_mul(), becomes(arith.MulIOp, arith.XOrIOp, converter)
        finding = failure(module, without(*illegal), [on_addi(guilty, converter), user])
        assert (finding.code, finding.pattern) == ("dominance", "guilty")
        assert converter or "insert before 'arith.addi'" in finding.help

    def test_a_later_value_of_the_input_as_the_replacement(self):
        def guilty(op, adaptor, rewriter):
            rewriter.replace_op(op, find(module, "arith.ori"))

        module = function(LATE_VALUE)
        assert failure(module, without(*BOTH), [on_addi(guilty), innocent]).pattern == "guilty"

    def test_a_user_that_comes_too_early(self):
        @lathe.conversion_pattern(arith.MulIOp)
        def guilty(op, adaptor, rewriter):
            with rewriter.insert_at_start(op.operation.block):
                rewriter.replace_op(op, arith.xori(adaptor.lhs, adaptor.rhs))

        finding = failure(add_then_mul(), without(*BOTH), [becomes(arith.AddIOp, arith.SubIOp), guilty])
        assert (finding.code, finding.pattern) == ("dominance", "guilty")
        assert "insert after 'arith.muli'" in finding.help

    def test_a_user_that_picks_a_later_value(self):
        @lathe.conversion_pattern(arith.MulIOp)
        def guilty(op, adaptor, rewriter):
            rewriter.replace_op(op, arith.xori(adaptor.lhs, find(module, "arith.ori").result))

        module = function(LATE_VALUE)
        patterns = [guilty, becomes(arith.OrIOp, arith.SubIOp)]
        assert failure(module, without("arith.muli", "arith.ori"), patterns).pattern == "guilty"

    def test_a_producer_that_is_moved(self):
        @lathe.conversion_pattern(arith.OrIOp)
        def guilty(op, adaptor, rewriter):
            rewriter.move_op_after(find(module, "arith.addi"), op)
            rewriter.replace_op(op, arith.subi(adaptor.lhs, adaptor.rhs))

        module = function(LATE_VALUE)
        assert failure(module, without("arith.muli", "arith.ori"), [innocent, guilty]).pattern == "guilty"

    def test_a_pattern_that_was_rolled_back_is_not_blamed(self):
        def guilty(op, adaptor, rewriter):
            with rewriter.insert_after(find(module, "arith.muli")):
                rewriter.replace_op(op, arith.subi(adaptor.lhs, adaptor.rhs))

        module, undone = add_then_mul(), becomes(arith.AddIOp, arith.ShLIOp, benefit=2)
        finding = failure(module, without(*BOTH, "arith.shli"), [undone, on_addi(guilty), innocent])
        assert finding.pattern == "guilty"


class TestCasts:
    converter = mapping(i32="i64")

    def test_a_pattern_that_keeps_the_old_type(self):
        def guilty(op, adaptor, rewriter):
            rewriter.replace_op(op, arith.constant(op.result.type, 0))

        target = typed_target(self.converter)
        target.add_legal_op(arith.ConstantOp)
        patterns = [
            on_addi(guilty),
            becomes(arith.MulIOp, arith.XOrIOp, self.converter),
            structure(self.converter),
        ]
        finding = failure(add_then_mul(), target, patterns)
        assert (finding.code, finding.pattern) == ("leftover-cast", "guilty")

    def test_a_pattern_that_asks_for_the_new_type_is_not_blamed(self):
        module = ir.Module.parse("func.func @f(%a: i32) { %0 = arith.addi %a, %a : i32 return }")
        pattern = becomes(arith.AddIOp, arith.MulIOp, self.converter)
        assert failure(module, without("arith.addi"), pattern).pattern is None

    @pytest.mark.parametrize("illegal", [[], ["arith.muli"]], ids=["old user", "converted user"])
    def test_a_result_that_is_forgotten(self, illegal):
        @lathe.conversion_pattern(arith.MulSIExtendedOp)
        def guilty(op, adaptor, rewriter):
            rewriter.replace_all_uses_with(op.low, adaptor.lhs)
            rewriter.erase_op(op)

        module = function(
            "%low, %high = arith.mulsi_extended %a, %b : i32\n%r = arith.muli %high, %low : i32"
        )
        finding = failure(module, without("arith.mulsi_extended", *illegal), [guilty, innocent])
        assert (finding.code, finding.pattern) == ("leftover-cast", "guilty")


class TestRemainingCasts:
    def half_lowered(self):
        module = function("%0 = index.add %a, %a\n%r = index.add %0, %a", "%a: index", "index")
        target = lathe.ConversionTarget()
        target.add_legal_dialect("llvm")
        lathe.apply_partial_conversion(module, target, lathe.conversion_patterns("func-to-llvm"))
        return module

    def test_they_are_still_a_list(self):
        casts = lathe.reconcile_unrealized_casts(self.half_lowered())
        assert isinstance(casts, list)
        assert [cast.operation.name for cast in casts] == ["builtin.unrealized_conversion_cast"] * 2
        none = lathe.reconcile_unrealized_casts(add_then_mul())
        assert (none, none.findings, none.explain()) == ([], [], "no casts remain")

    def test_they_name_the_ops_with_old_types(self):
        uses, gives = lathe.reconcile_unrealized_casts(self.half_lowered()).findings
        assert uses.summary == "a cast stays, since 'index.add' still uses the old type index"
        assert "2 more uses" in uses.message
        assert gives.summary == "a cast stays, since 'index.add' still gives the old type index"
        assert gives.location.start_line == 3

    def test_a_converter_tells_old_from_new_through_a_chain(self):
        body = """%0 = builtin.unrealized_conversion_cast %a : i64 to i8
            %1 = builtin.unrealized_conversion_cast %0 : i8 to i32
            %r = arith.addi %1, %1 : i32"""
        module = function(body, "%a: i64")
        assert (
            "'func.func' gives i64, but 'arith.addi' uses i32"
            in lathe.reconcile_unrealized_casts(module).explain()
        )
        widening, narrowing = mapping(i32="i64"), mapping(i64="i32")
        assert "'arith.addi' still uses" in lathe.reconcile_unrealized_casts(module, widening).explain()
        assert "'func.func' still gives" in lathe.reconcile_unrealized_casts(module, narrowing).explain()

    def test_casts_from_nothing_and_in_a_circle(self):
        module = ir.Module.parse("""
            %a = builtin.unrealized_conversion_cast to i8
            %b = builtin.unrealized_conversion_cast %c : i16 to i32
            %c = builtin.unrealized_conversion_cast %b, %a : i32, i8 to i16
            vector.print %a : i8
            vector.print %b : i32""")
        assert len(lathe.reconcile_unrealized_casts(module).findings) == 2


class TestDeepRecursion:
    DEPTH = 990

    def descend(self, driver, ends, **options):
        def step(op, adaptor, rewriter):
            if left := op.attributes["left"].value:
                new = arith.AddIOp(adaptor.lhs, adaptor.rhs)
                new.attributes["left"] = number(left - 1)
                rewriter.replace_op(op, new)
            elif ends:
                rewriter.replace_op(op, adaptor.lhs)
            else:
                return rewriter.no_match("the bottom")

        module = function(f"%r = arith.addi %a, %b {{left = {self.DEPTH}}} : i32")
        try:
            return driver(
                module, without("arith.addi"), on_addi(step, has_bounded_rewrite_recursion=True), **options
            )
        except lathe.RewriteError as error:
            return pickle.loads(pickle.dumps(error)).report

    @pytest.mark.parametrize("trace", [False, True])
    @pytest.mark.parametrize("driver", [lathe.apply_full_conversion, lathe.apply_analysis_conversion])
    def test_a_failure_at_the_bottom_is_explained_briefly(self, driver, trace):
        (finding,) = pickle.loads(pickle.dumps(self.descend(driver, ends=False, trace=trace))).findings
        assert (finding.code, finding.pattern) == ("generated-illegal", "step")
        assert "the bottom" in finding.notes[-1]
        assert len(finding.notes) < 50

    def test_the_trace_has_the_whole_tree(self):
        report = pickle.loads(pickle.dumps(self.descend(lathe.apply_full_conversion, ends=True, trace=True)))
        rows = lathe.Trace.from_json(report.trace.to_json()).legalization
        assert [row.depth for row in rows] == list(range(2 * self.DEPTH + 2))
        assert "step" in report._repr_html_()

    def test_a_deep_tree_of_one_of_mlirs_passes(self):
        op = Op("arith.addi", ir.Location.unknown())
        node = Legalization(op, attempts=[Attempt(PatternId("Bottom", ""))])
        for _ in range(2 * self.DEPTH):
            node = Legalization(op, attempts=[Attempt(PatternId("Step", ""), generated=[node])])
        notes = passes.unlegalized("lower", node).notes
        assert len(notes) < 50
        assert "'Bottom'" in notes[-1]
