import warnings
from functools import partial

import pytest
from mlir import ir
from mlir.dialects import arith, func, tensor

import mlir_lathe as lathe
from rewriting import DRIVERS, chain, find, function, names, number, on_addi, square, x, y

pytestmark = pytest.mark.usefixtures("context")
every_driver = pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)


def failure(module, patterns, driver=lathe.apply_patterns_greedily, **options):
    """The one error of a run that must fail."""
    with pytest.raises(lathe.RewriteError) as caught:
        driver(module, patterns, **options)
    (finding,) = (finding for finding in caught.value.report.findings if finding.severity == "error")
    assert str(finding) in str(caught.value)
    return finding


def swap(source, target, name=None):
    return lathe.rule(
        name or f"{source}_to_{target}", lathe.op(f"arith.{source}", x, y), lathe.op(f"arith.{target}", x, y)
    )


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
        assert first.startswith(f"error[dominance]: pattern 'too_late' (test_findings.py:{line}) put a use")
        assert second == f"  --> {path}:2:10  %sum = arith.addi %a, %a : i32"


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
