import gc
import threading

import pytest
from mlir import ir, passmanager
from mlir.dialects import arith, builtin, func

import mlir_lathe as lathe
from rewriting import (
    chain,
    codes,
    every_driver,
    find,
    function,
    names,
    number,
    on_addi,
    square,
    walk,
)

pytestmark = pytest.mark.usefixtures("context")


@lathe.pattern(arith.AddIOp, benefit=2)
def double_to_shift(op, rewriter):
    if op.lhs != op.rhs:
        return rewriter.no_match("operands differ")
    rewriter.replace_op(op, arith.shli(op.lhs, arith.constant(op.result.type, 1)))


@every_driver
@pytest.mark.parametrize("checks", ["off", "default", "full"])
def test_a_rule_rewrites_and_is_counted(driver, checks):
    module = chain(3)
    report = driver(module, [square], checks=checks)
    assert names(module) == ["arith.muli"] * 3
    assert (report.changed, report.converged, report.findings) == (True, True, [])
    assert (report.stats["square"].tried, report.stats["square"].applied) == (3, 3)


@every_driver
def test_a_run_that_does_nothing_says_so(driver):
    module = function("%r = arith.subi %a, %b : i32")
    report = driver(module, [square])
    assert (report.changed, report.converged, report.findings) == (False, True, [])
    assert (report.stats["square"].tried, report.stats["square"].applied) == (0, 0)


def test_higher_benefit_goes_first_and_then_the_order_of_the_list():
    also = on_addi(lambda op, rewriter: rewriter.replace_op(op, arith.ori(op.lhs, op.rhs)), name="also")
    for patterns, expected in [
        ([square, double_to_shift], "arith.shli"),
        ([square, also], "arith.muli"),
        ([also, square], "arith.ori"),
    ]:
        module = chain(1)
        lathe.walk_and_apply_patterns(module, patterns)
        assert names(module)[-1] == expected


def test_tries_are_counted_for_each_pattern_of_a_root():
    idle = on_addi(lambda op, rewriter: None, name="idle")
    module = function("%0 = arith.addi %a, %a : i32\n%r = arith.addi %0, %b : i32")
    stats = lathe.walk_and_apply_patterns(module, [square, idle]).stats
    assert {name: (s.tried, s.applied) for name, s in stats.items()} == {"square": (2, 1), "idle": (1, 0)}


@every_driver
@pytest.mark.parametrize("returned", [None, True, False, "text"])
def test_a_function_for_upstreams_api_works_whatever_it_returns(driver, returned):
    def to_muli(op, rewriter):
        with rewriter.ip:
            new = arith.muli(op.lhs, op.rhs, loc=op.location)
        rewriter.replace_op(op, new.owner)
        return returned

    module = chain(2)
    assert driver(module, [on_addi(to_muli)]).stats["to_muli"].applied == 2
    assert names(module) == ["arith.muli"] * 2


def test_ops_from_upstreams_builders_are_visited_in_the_same_iteration():
    @lathe.pattern(arith.ConstantOp)
    def count_down(op, rewriter):
        if op.literal_value:
            rewriter.replace_op(op, arith.constant(op.type, op.literal_value - 1))

    module = function("%r = arith.constant 12 : i32")
    report = lathe.apply_patterns_greedily(module, [count_down], lathe.GreedyConfig(max_iterations=2))
    assert report.stats["count_down"].applied == 12
    assert find(module, "arith.constant").literal_value == 0


def test_a_pattern_needs_no_context_around_the_call():
    def rewrite():
        module = ir.Module.parse(text, ir.Context())
        lathe.apply_patterns_greedily(module, [double_to_shift])
        results.append(names(module))

    text, results = str(chain(1)), []
    thread = threading.Thread(target=rewrite)
    thread.start()
    thread.join()
    assert results == [["arith.constant", "arith.shli"]]


def test_new_ops_take_the_location_of_the_match():
    module = chain(1)
    location = find(module, "arith.addi").location
    lathe.walk_and_apply_patterns(module, [double_to_shift])
    assert find(module, "arith.shli").location == location


def test_a_pattern_may_match_any_op():
    seen = []
    lathe.walk_and_apply_patterns(chain(1), lathe.pattern(ir.OpView)(lambda op, _: seen.append(type(op))))
    assert seen == [arith.AddIOp, func.ReturnOp, func.FuncOp]


FOLDABLE = """
    %one = arith.constant 1 : i32
    %two = arith.addi %one, %one : i32
    %dead = arith.subi %a, %b : i32
    %0 = arith.addi %a, %two : i32
    %r = arith.addi %0, %two : i32
"""


def test_the_walk_neither_folds_nor_erases_dead_code():
    module = function(FOLDABLE)
    before = str(module)
    assert not lathe.walk_and_apply_patterns(module, []).changed
    assert str(module) == before


def test_canonicalize_agrees_with_the_pass():
    ours, theirs = function(FOLDABLE), function(FOLDABLE)
    report = lathe.canonicalize(ours)
    passmanager.PassManager.parse("builtin.module(canonicalize)").run(theirs.operation)
    assert str(ours) == str(theirs)
    assert report.stats["AddIAddConstant"].applied == 1


def test_canonicalize_keeps_no_context_alive():
    gc.collect()
    before = ir.Context._get_live_count()
    with ir.Context():
        assert lathe.canonicalize(function(FOLDABLE)).changed
        assert lathe.canonicalize(function(FOLDABLE)).changed
    assert ir.Context._get_live_count() == before


def test_mlirs_patterns_mix_with_python_ones():
    @lathe.pattern(arith.SubIOp)
    def negate_constant(op, rewriter):
        rewriter.replace_op(op, arith.addi(op.lhs, arith.constant(op.result.type, -3)))

    module = function(
        "%c = arith.constant 3 : i32\n%0 = arith.subi %a, %c : i32\n%r = arith.addi %0, %c : i32"
    )
    config = lathe.GreedyConfig(use_top_down_traversal=True)
    report = lathe.apply_patterns_greedily(
        module, [negate_constant, lathe.canonicalization_patterns()], config
    )
    assert names(module) == []
    assert report.stats["negate_constant"].applied == report.stats["AddIAddConstant"].applied == 1


def test_folding_can_be_turned_off():
    module = function(FOLDABLE)
    lathe.apply_patterns_greedily(module, [], lathe.GreedyConfig(enable_folding=False))
    assert names(module).count("arith.addi") == 3


def test_a_config_may_be_changed_between_runs():
    config = lathe.GreedyConfig()
    assert lathe.apply_patterns_greedily(function(FOLDABLE), [square], config).stats["square"].applied == 0
    config.enable_folding = False
    assert lathe.apply_patterns_greedily(function(FOLDABLE), [square], config).stats["square"].applied == 1
    with pytest.raises(lathe.UsageError, match="no field 'fold'"):
        config.fold = True


@pytest.mark.parametrize(("top_down", "lines"), [(True, [2, 3, 4]), (False, [4, 3, 2])])
def test_the_order_of_traversal(top_down, lines):
    seen = []
    spy = on_addi(lambda op, rewriter: seen.append(op.location.start_line))
    lathe.apply_patterns_greedily(chain(3), [spy], lathe.GreedyConfig(use_top_down_traversal=top_down))
    assert seen == lines


def test_a_pattern_set_is_reused_across_contexts_that_come_and_go():
    patterns = lathe.PatternSet([square, lathe.canonicalization_patterns()])
    for _ in range(3):
        with ir.Context():
            for module in (chain(2), chain(2)):
                assert lathe.apply_patterns_greedily(module, patterns).stats["square"].applied == 2
        gc.collect()


def test_a_pattern_set_sees_what_is_added_after_a_run():
    patterns = lathe.PatternSet()
    assert not lathe.apply_patterns_greedily(chain(1), patterns).changed
    patterns.add(square)
    assert lathe.apply_patterns_greedily(chain(1), patterns).changed


class TestOpList:
    def test_a_top_level_op_changes_in_place_and_below(self):
        @lathe.pattern(builtin.ModuleOp)
        def tidy(op, rewriter):
            assert op.operation.parent is None
            if "test.tidied" not in op.attributes:
                with rewriter.modify_in_place(op):
                    op.attributes["test.tidied"] = ir.UnitAttr.get()
                addi = find(op, "arith.addi")
                rewriter.replace_op(addi, addi.lhs)

        module = chain(1)
        assert lathe.apply_op_patterns_greedily([module.operation], [tidy]).findings == []
        assert "test.tidied" in module.operation.attributes
        assert names(module) == []
        assert module.operation.parent is None

    def test_several_top_level_ops(self):
        modules, seen = [chain(1), chain(2)], []
        spy = lathe.pattern("builtin.module")(lambda op, rewriter: seen.append(len(names(op))))
        lathe.apply_op_patterns_greedily(modules, [spy])
        assert sorted(seen) == [1, 2]

    @pytest.mark.parametrize(
        ("strictness", "expected"),
        [
            (lathe.GreedyRewriteStrictness.ANY_OP, ["arith.ori", "arith.ori"]),
            ("existing_and_new_ops", ["arith.ori", "arith.addi"]),
            ("existing-ops", ["arith.muli", "arith.addi"]),
        ],
    )
    def test_strictness(self, strictness, expected):
        x = lathe.var("x")
        onward = lathe.rule("onward", lathe.op("arith.muli", x, x), lathe.op("arith.ori", x, x))
        module = chain(2)
        config = lathe.GreedyConfig(strictness=strictness, enable_folding=False)
        lathe.apply_op_patterns_greedily([find(module, "arith.addi")], [square, onward], config)
        assert names(module) == expected

    NESTED = """
        %0 = arith.addi %a, %a : i32
        %r = scf.execute_region -> i32 {
          %1 = arith.addi %0, %0 : i32
          scf.yield %1 : i32
        }
    """

    def test_the_scope_is_the_closest_region_unless_one_is_given(self):
        for wider, expected in [(False, "arith.addi"), (True, "arith.muli")]:
            module = function(self.NESTED)
            inner = [op for op in walk(module) if isinstance(op, arith.AddIOp)][1]
            config = lathe.GreedyConfig(scope=find(module, "func.func").body if wider else None)
            lathe.apply_op_patterns_greedily([inner], [square], config)
            assert names(module)[0] == expected

    def test_a_scope_confines_the_region_driver_too(self):
        module = function(self.NESTED)
        config = lathe.GreedyConfig(scope=find(module, "scf.execute_region").region)
        lathe.apply_patterns_greedily(module, [square], config)
        assert names(module) == ["arith.addi", "scf.execute_region", "arith.muli", "scf.yield"]

    def test_a_listed_op_outside_the_scope_is_refused(self):
        module = function(self.NESTED)
        config = lathe.GreedyConfig(scope=find(module, "scf.execute_region").region)
        with pytest.raises(lathe.UsageError, match=r"'arith\.addi' at .* is outside the scope"):
            lathe.apply_op_patterns_greedily([find(module, "arith.addi")], [square], config)

    def test_an_empty_list(self):
        report = lathe.apply_op_patterns_greedily([], [square])
        assert (report.changed, report.stats["square"].tried) == (False, 0)


class TestFailure:
    @staticmethod
    def second_time(action):
        """A pattern that applies once, and then does `action`."""
        calls = []

        def fails_later(op, rewriter):
            calls.append(op)
            if len(calls) > 1:
                action(op, rewriter)
            rewriter.replace_op(op, arith.muli(op.lhs, op.rhs))

        return on_addi(fails_later)

    @every_driver
    @pytest.mark.parametrize("error", [ZeroDivisionError("mine"), KeyboardInterrupt(), StopIteration()])
    def test_an_exception_comes_out_as_itself_and_ends_the_run(self, driver, error):
        def fail(op, rewriter):
            arith.constant(op.result.type, 5)
            raise error

        module = chain(4)
        with pytest.raises(type(error)) as caught:
            driver(module, [self.second_time(fail), square])
        assert caught.value is error
        assert "fail" in [entry.name for entry in caught.traceback]
        assert sorted(names(module)) == ["arith.addi"] * 3 + ["arith.muli"]

    @every_driver
    @pytest.mark.parametrize("checks", ["off", "default"])
    def test_atomic_restores_the_ir_and_the_handles_into_it(self, driver, checks):
        module = chain(4)
        before = module.operation.get_asm(enable_debug_info=True)
        held = [op for op in walk(module) if isinstance(op, arith.AddIOp)]
        result, block = held[-1].result, find(module, "func.func").entry_block
        with pytest.raises(ZeroDivisionError):
            driver(module, [self.second_time(lambda *_: 1 / 0)], atomic=True, checks=checks)
        assert module.operation.get_asm(enable_debug_info=True) == before
        assert held == list(block)[:-1]
        assert next(result.uses).owner == find(module, "func.return")

    def test_atomic_restores_the_top_level_op_itself(self):
        @lathe.pattern(func.FuncOp)
        def rename(op, rewriter):
            with rewriter.modify_in_place(op):
                op.attributes["sym_name"] = ir.StringAttr.get("g")
                op.attributes["tag"] = number(1)

        module = chain(1)
        top = find(module, "func.func").detach_from_parent()
        before = str(top)
        with pytest.raises(lathe.RewriteError) as caught:
            lathe.apply_op_patterns_greedily(
                [top], [rename], lathe.GreedyConfig(max_num_rewrites=9), atomic=True
            )
        assert str(top) == before
        assert not caught.value.report.changed

    def test_canonicalize_reports_non_convergence_and_keeps_the_result(self):
        module = chain(3)
        report = lathe.canonicalize(module, [square], lathe.GreedyConfig(max_iterations=1), atomic=True)
        assert (report.converged, codes(report)) == (False, ["no-convergence"])
        assert names(module) == ["arith.muli"] * 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: lathe.apply_patterns_greedily(None, []), "expected an operation, got None"),
        (lambda m: lathe.apply_patterns_greedily(str(m), []), "expected an operation, got str"),
        (lambda m: lathe.apply_patterns_greedily(m, None), "expected patterns"),
        (lambda m: lathe.apply_patterns_greedily(m, ["square"]), "not 'square'"),
        (lambda m: lathe.apply_patterns_greedily(m, [lambda op, rewriter: None]), "decorate it"),
        (lambda m: lathe.apply_patterns_greedily(m, [], {"max_iterations": 1}), "lathe.GreedyConfig"),
        (lambda m: lathe.apply_patterns_greedily(m, [], checks="all"), "not 'all'"),
        (lambda m: lathe.apply_patterns_greedily(m, [], atomic="yes"), "True or False"),
        (lambda m: lathe.apply_patterns_greedily(find(m, "arith.addi"), []), "apply_op_patterns_greedily"),
        (lambda m: lathe.apply_op_patterns_greedily(m, []), "in brackets"),
        (lambda m: lathe.apply_op_patterns_greedily([m, 3], []), "got int"),
        (lambda m: lathe.GreedyConfig(max_iterations=-2), "max_iterations must be a count"),
        (lambda m: lathe.GreedyConfig(max_num_rewrites=1.5), "max_num_rewrites must be a count"),
        (lambda m: lathe.GreedyConfig(strictness="any"), "one of ANY_OP"),
        (lambda m: lathe.GreedyConfig(enable_folding=0), "True or False"),
        (lambda m: lathe.GreedyConfig(scope=m.body), "an ir.Region"),
        (
            lambda m: lathe.canonicalize(m, [], lathe.GreedyConfig(scope=OTHER.operation.regions[0])),
            "neither in",
        ),
    ],
)
def test_a_wrong_call_names_its_cause(call, message):
    with pytest.raises(lathe.UsageError, match=message):
        call(chain(1))


OTHER = ir.Module.parse("", ir.Context())


@pytest.mark.parametrize("size", [3, 6000])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda ops: ops[-2].result.set_type(ir.F32Type.get()), r"'arith\.addi' op"),
        (lambda ops: ops[-2].move_before(ops[0]), "does not dominate"),
        (lambda ops: ops[-1].erase(), "terminator"),
        (lambda ops: ops[-1].clone(ip=ir.InsertionPoint(ops[0])), "must be the last"),
        (lambda ops: func.CallOp([], "missing", [], ip=ir.InsertionPoint(ops[0])), "valid function"),
        (lambda ops: ops[-2].attributes.__setitem__("dlti.unknown", number(1)), "not supported by dialect"),
    ],
)
def test_input_that_does_not_verify_is_refused(size, spoil, message):
    module = chain(size)
    spoil(list(find(module, "func.func").entry_block))
    with pytest.raises(lathe.UsageError, match=f"the input does not verify: .*{message}"):
        lathe.walk_and_apply_patterns(module, [])
