from functools import partial

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from rewriting import DRIVERS, chain, failure, find, function, number, on_addi, square, swap, x, y

pytestmark = pytest.mark.usefixtures("context")


class TestConvergence:
    SMALL = lathe.GreedyConfig(max_num_rewrites=40)
    limits = pytest.mark.parametrize("config", [None, SMALL], ids=["default", "explicit"])
    ONE = "%0 = arith.subi %a, %b : i32\n%r = arith.addi %0, %a : i32"
    innocent = swap("subi", "divsi", "innocent")

    def diagnose(self, patterns, config=None, module=None, **options):
        finding = failure(module or function(self.ONE), [self.innocent, patterns], config=config, **options)
        return finding.code, finding.pattern

    @limits
    @pytest.mark.parametrize("driver", [DRIVERS["greedy"], DRIVERS["op-list"]])
    def test_patterns_that_undo_each_other(self, config, driver):
        patterns = [self.innocent, swap("addi", "xori"), swap("xori", "muli"), swap("muli", "addi")]
        finding = failure(function(self.ONE), patterns, driver, config=config)
        assert finding.code == "pattern-cycle"
        assert set(finding.summary.partition(": ")[2].split(" -> ")) == {p.name for p in patterns[1:]}
        assert "innocent" not in finding.message

    def test_a_pattern_that_fights_a_folder(self):
        c = lathe.constant()
        left = lathe.rule("constant_first", lathe.op("arith.addi", x, c), lathe.op("arith.addi", c, x))
        finding = failure(function("%c = arith.constant 3 : i32\n%r = arith.addi %a, %c : i32"), [left])
        assert (finding.code, finding.pattern) == ("pattern-cycle", "constant_first")
        assert "fold of arith.addi" in finding.summary

    def test_a_pattern_that_fights_one_of_mlirs(self):
        @lathe.pattern(lathe.op("arith.addi", x, lathe.constant(4)))
        def split(op, rewriter, x):
            two = arith.constant(x.type, 2)
            rewriter.replace_op(op, arith.addi(arith.addi(x, two), two))

        module = function("%c = arith.constant 4 : i32\n%r = arith.addi %a, %c : i32")
        report = lathe.canonicalize(module, [split], self.SMALL)
        (finding,) = report.findings
        assert (finding.code, finding.pattern, report.converged) == ("pattern-cycle", "split", False)
        assert "MLIR's pattern 'AddIAddConstant'" in finding.message

    @limits
    def test_an_op_rebuilt_for_ever(self, config):
        assert self.diagnose(swap("addi", "addi", "again"), config) == ("self-match", "again")

    @limits
    @pytest.mark.parametrize("checks", ["off", "default"])
    def test_an_operand_rebuilt_for_ever(self, config, checks):
        grow = lathe.rule(
            "grow", lathe.op("arith.addi", x, y), lathe.op("arith.addi", lathe.op("arith.subi", y, x), y)
        )
        assert self.diagnose(grow, config, checks=checks) == ("self-match", "grow")

    def test_a_loop_that_outlasts_the_memory_of_the_run(self):
        config = lathe.GreedyConfig(max_num_rewrites=30_000)
        assert self.diagnose(swap("addi", "addi", "again"), config) == ("self-match", "again")

    def test_what_piles_up_is_named(self):
        grow = lathe.rule(
            "grow", lathe.op("arith.addi", x, y), lathe.op("arith.addi", lathe.op("arith.shli", x, y), y)
        )
        assert "400 of 'arith.shli'" in failure(function(self.ONE), [grow], config=self.SMALL).message

    @limits
    def test_an_update_that_changes_nothing(self, config):
        def tag(op, rewriter):
            with rewriter.modify_in_place(op):
                op.attributes["tag"] = number(1)

        assert self.diagnose(on_addi(tag), config) == ("empty-change", "tag")

    @limits
    def test_an_update_that_requeues_its_op_within_one_iteration(self, config):
        def flip(op, rewriter):
            with rewriter.modify_in_place(op):
                op.operands[0], op.operands[1] = op.rhs, op.lhs

        assert self.diagnose(on_addi(flip), config) == ("self-match", "flip")

    @staticmethod
    def counter(start, step):
        def count(op, rewriter):
            left = op.attributes["n"].value if "n" in op.attributes else start
            if left:
                with rewriter.modify_in_place(op):
                    op.attributes["n"] = number(left + step)

        return on_addi(count)

    @limits
    def test_a_count_down_is_progress(self, config):
        assert self.diagnose(self.counter(10**6, -1), config) == ("no-convergence", None)

    def test_a_count_up_may_end_too(self):
        assert self.diagnose(self.counter(-(10**6), 1), checks="full") == ("no-convergence", None)
        assert self.diagnose(self.counter(1, 1), checks="full") == ("no-convergence", None)

    def test_rotations_that_look_alike_and_would_end_are_progress(self):
        z, add = lathe.var("z"), partial(lathe.op, "arith.addi")
        left = lathe.rule("left", add(x, add(y, z)), add(add(x, y), z))
        lines = [f"%v{i + 1} = arith.addi %p{i}, %v{i} : i32" for i in range(100)]
        arguments = ", ".join(f"%p{i}: i32" for i in range(100))
        module = function("\n".join([*lines, "%r = arith.addi %v100, %v0 : i32"]), f"%v0: i32, {arguments}")
        finding = failure(
            module, [left], config=lathe.GreedyConfig(use_top_down_traversal=True), checks="full"
        )
        assert finding.code == "no-convergence"
        assert "raise max_num_rewrites" in finding.help

    @limits
    def test_rotations_that_undo_each_other_are_not(self, config):
        z, add = lathe.var("z"), partial(lathe.op, "arith.addi")
        forms = add(x, add(y, z)), add(add(x, y), z)
        patterns = [lathe.rule("left", *forms), lathe.rule("right", *reversed(forms))]
        module = function("%0 = arith.addi %a, %b : i32\n%r = arith.addi %0, %b : i32")
        assert failure(module, patterns, config=config).code == "pattern-cycle"

    @pytest.mark.parametrize("rebuilds", [False, True])
    def test_an_op_that_travels_down_its_block_is_progress(self, rebuilds):
        def sink(op, rewriter):
            if isinstance(following := ops.pop(0), arith.SubIOp) and rebuilds:
                with rewriter.insert_after(following):
                    rewriter.replace_op(op, arith.addi(op.lhs, op.rhs))
            else:
                rewriter.move_op_after(op, following)

        lines = [f"%v{i + 1} = arith.subi %v{i}, %b : i32" for i in range(99)]
        body = "\n".join(["%0 = arith.addi %v0, %b : i32", *lines, "%r = arith.muli %0, %v99 : i32"])
        module = function(body, "%v0: i32, %b: i32")
        ops = list(module.body.operations[0].entry_block)[1:]
        config = lathe.GreedyConfig(max_num_rewrites=5)
        assert failure(module, [on_addi(sink)], config=config).code == "no-convergence"

    def test_the_help_for_a_folder_is_about_the_folder(self):
        module = ir.Module.parse(
            "%one = arith.constant 1 : i64 %p = arith.muli %p, %one : i64 vector.print %p : i64"
        )
        finding = failure(module, [], checks="full")
        assert "folder of 'arith.muli'" in finding.summary
        assert "enable_folding=False" in finding.help
        assert "modify_in_place" not in finding.message

    def test_much_honest_work_names_the_limit_and_the_busiest(self):
        finding = failure(chain(100), [square], config=lathe.GreedyConfig(max_num_rewrites=3))
        assert finding.code == "no-convergence"
        assert "max_num_rewrites=3" in finding.summary
        assert "applied 30 times" in finding.message

    def test_eating_through_a_chain_is_progress(self):
        eat = lathe.rule("eat", lathe.op("math.absi", lathe.op("math.absi", x)), lathe.op("math.absi", x))
        lines = [f"%v{i + 1} = math.absi %v{i} : i32" for i in range(500)]
        module = function("\n".join([*lines, "%r = math.absi %v500 : i32"]), "%v0: i32")
        config = lathe.GreedyConfig(max_num_rewrites=5, enable_folding=False)
        assert self.diagnose(eat, config, module) == ("no-convergence", None)

    def test_sinking_an_op_along_a_chain_is_progress(self):
        op = lathe.op
        sink = lathe.rule("sink", op("math.ctpop", op("math.absi", x)), op("math.absi", op("math.ctpop", x)))
        lines = [f"%v{i + 1} = math.ctpop %v{i} : i32" for i in range(500)]
        module = function("\n".join(["%v0 = math.absi %a : i32", *lines, "%r = math.ctpop %v500 : i32"]))
        config = lathe.GreedyConfig(max_num_rewrites=5, use_top_down_traversal=True)
        assert self.diagnose(sink, config, module) == ("no-convergence", None)

    def test_a_walk_that_keeps_adding_ops_ahead_of_itself(self):
        def postpone(op, rewriter):
            with rewriter.insert_before(last):
                arith.addi(op.lhs, op.rhs)
                arith.subi(op.lhs, op.rhs)
            with rewriter.modify_in_place(op):
                pass

        module = function("%0 = arith.addi %a, %b : i32\n%r = arith.subi %a, %b : i32")
        last = find(module, "func.return")
        finding = failure(module, [on_addi(postpone)], lathe.walk_and_apply_patterns)
        assert (finding.code, finding.pattern) == ("self-match", "postpone")


@pytest.mark.parametrize(
    ("driver", "options", "stopped"),
    [
        (
            "greedy",
            {"config": lathe.GreedyConfig(max_num_rewrites=3, max_iterations=4)},
            ("max-iterations", 4),
        ),
        ("op-list", {"config": lathe.GreedyConfig(max_num_rewrites=7)}, ("max-num-rewrites", 7)),
        ("greedy", {"checks": "full"}, ("rewrite-bound", 2_000 + 20 * 3)),
    ],
)
def test_a_report_has_the_limit_that_stopped_the_run(driver, options, stopped):
    with pytest.raises(lathe.RewriteError) as caught:
        DRIVERS[driver](chain(1), [swap("addi", "addi")], **options)
    assert (caught.value.report.stop_reason, caught.value.report.limit) == stopped
    report = DRIVERS[driver](chain(1), [square], **options)
    assert (report.stop_reason, report.limit) == ("finished", None)
