"""Slips in rewrite code. `test_slips.py` runs this file in a process that poisons freed memory."""

import gc
import os
import signal
import threading

import pytest
from mlir import ir, passmanager
from mlir.dialects import arith, cf, func, scf

import mlir_lathe as lathe
from rewriting import DRIVERS, chain, every_driver, find, function, loop, names, number, on_addi, square, x, y

pytestmark = pytest.mark.usefixtures("context")


def foreign_value(context=None):
    with context or ir.Context.current:
        FOREIGN.append(chain(1))
    return find(FOREIGN[-1], "arith.addi").result


def in_another_context(make):
    with ir.Context():
        return make()


def helper_then_decline(op, rewriter):
    arith.muli(op.lhs, arith.constant(op.result.type, 2))
    return rewriter.no_match("too late")


def erase_while_modifying(op, rewriter):
    with rewriter.modify_in_place(op):
        rewriter.replace_op(op, op.lhs)


FOREIGN = []
SLIPS = {
    "erase with uses": (lambda op, r: r.erase_op(op), r"still used by 'func\.return' at -:3"),
    "op.erase() with uses": (lambda op, r: op.erase(), r"still used by 'func\.return'"),
    "too few values": (lambda op, r: r.replace_op(op, []), "1 results, so it cannot be replaced with 0"),
    "too many values": (lambda op, r: r.replace_op(op, [op.lhs, op.lhs]), "with 2 values"),
    "with itself": (lambda op, r: r.replace_op(op, op), "with itself"),
    "with None": (lambda op, r: r.replace_op(op, None), "got None"),
    "with a type": (lambda op, r: r.replace_op(op, [op.result.type]), "expected an ir.Value"),
    "the top-level op": (lambda op, r: r.erase_op(op.parent.parent), "only change in place"),
    "build, decline": (
        helper_then_decline,
        r"'slip': it built 'arith\.constant' .*'arith\.muli' .* then declined",
    ),
    "build, return": (lambda op, r: arith.muli(op.lhs, op.lhs), r"built 'arith\.muli' .* without using"),
    "another module": (lambda op, r: r.replace_op(op, foreign_value()), "in another module"),
    "another context": (lambda op, r: r.replace_op(op, foreign_value(ir.Context())), "another context"),
    "foreign operand": (lambda op, r: arith.addi(op.lhs, foreign_value()), "in another module"),
    "foreign set operand": (lambda op, r: op.operands.__setitem__(0, foreign_value()), "in another module"),
    "foreign type": (
        lambda op, r: arith.constant(in_another_context(ir.IndexType.get), 1),
        "another context",
    ),
    "foreign type, create": (
        lambda op, r: r.create("arith.index_cast", [op.lhs], [in_another_context(ir.IndexType.get)]),
        "another context",
    ),
    "foreign attribute": (
        lambda op, r: op.attributes.__setitem__("a", in_another_context(lambda: number(1))),
        "another context",
    ),
    "never inserted": (
        lambda op, r: r.replace_op(op, arith.MulIOp(op.lhs, op.lhs, ip=False)),
        "never inserted",
    ),
    "kept loose": (lambda op, r: FOREIGN.append(op.clone(ip=False)), "never inserted it"),
    "misspelt op": (lambda op, r: r.create("arith.mul", [op.lhs, op.lhs]), "did you mean 'arith.mulf' or"),
    "detach and drop": (lambda op, r: op.detach_from_parent() and None, "neither inserted nor erased"),
    "erase while modifying": (erase_while_modifying, "inside modify_in_place"),
    "erase a used argument": (lambda op, r: op.operation.block.erase_argument(0), r"used by 'arith\.addi'"),
    "driver on the same IR": (lambda op, r: lathe.canonicalize(op.parent), "a callback is working on"),
    "driver on the whole": (lambda op, r: lathe.walk_and_apply_patterns(op.parent.parent, []), "working on"),
    "pass on the same IR": (
        lambda op, r: passmanager.PassManager.parse("any(canonicalize)").run(op.parent),
        "a callback is working on",
    ),
}


@every_driver
@pytest.mark.parametrize("checks", ["off", "default"])
@pytest.mark.parametrize(("slip", "message"), SLIPS.values(), ids=SLIPS)
def test_a_slip_is_refused_and_leaves_the_ir_alone(driver, checks, slip, message):
    module = chain(1)
    op = find(module, "arith.addi")
    with pytest.raises(lathe.UsageError, match=message):
        driver(module, [on_addi(slip, name="slip")], checks=checks)
    assert str(module) == str(chain(1))
    assert op.name == "arith.addi"


def test_ir_so_malformed_that_its_verifier_asserts():
    @lathe.pattern(scf.ForOp)
    def lose_arguments(op, rewriter):
        with rewriter.insert_at_end(rewriter.create_block(op.body)):
            scf.yield_(op.initArgs)
        rewriter.erase_block(op.region.blocks[1])

    with pytest.raises(lathe.RewriteError, match=r"(?s)invalid-ir.*lose_arguments.*its verifier asserted"):
        lathe.apply_patterns_greedily(loop(), [lose_arguments])


def test_changing_and_then_declining():
    def waver(op, rewriter):
        rewriter.replace_op(op, op.lhs)
        return rewriter.no_match()

    with pytest.raises(lathe.UsageError, match="changed the IR and then declined"):
        lathe.apply_patterns_greedily(chain(1), [on_addi(waver)])


@every_driver
def test_op_erase_counts_as_erasing_through_the_rewriter(driver):
    def erase_directly(op, rewriter):
        rewriter.replace_all_uses_with(op.result, op.lhs)
        op.erase()

    module = chain(3)
    assert driver(module, [on_addi(erase_directly)]).stats["erase_directly"].applied == 3
    assert names(module) == []


@pytest.mark.parametrize("slip", [lambda op, r: r.replace_op(op, []), lambda op, r: op.erase()])
@pytest.mark.parametrize("root", ["builtin.module", "func.func"])
def test_the_op_that_a_run_is_given_stays(slip, root):
    module = chain(1)
    top = module.operation if root == "builtin.module" else find(module, root)
    from_below = on_addi(lambda op, rewriter: slip(top, rewriter))
    with pytest.raises(lathe.UsageError, match="only change in place"):
        lathe.apply_patterns_greedily(top, [from_below])
    with pytest.raises(lathe.UsageError, match="only change in place"):
        lathe.apply_op_patterns_greedily([module], [lathe.pattern("builtin.module")(slip)])
    with pytest.raises(lathe.UsageError, match="only change in place"):
        lathe.apply_op_patterns_greedily([module], [lathe.rule("erase", lathe.op("builtin.module"), [])])
    assert str(module) == str(chain(1))


def test_nothing_is_built_next_to_the_top_level_op():
    build = lathe.pattern("builtin.module")(lambda op, rewriter: rewriter.create("builtin.module", regions=1))
    with pytest.raises(lathe.UsageError, match="no insertion point"):
        lathe.apply_op_patterns_greedily([chain(1)], [build])


def test_an_atomic_run_cannot_reach_outside_its_op():
    def declare(op, rewriter):
        with rewriter.insert_after(op.parent):
            func.FuncOp("g", ([], []), visibility="private")
        rewriter.replace_op(op, op.lhs)

    module = chain(1)
    with pytest.raises(lathe.UsageError, match="could not be undone"):
        lathe.apply_patterns_greedily(find(module, "func.func"), [on_addi(declare)], atomic=True)
    lathe.apply_patterns_greedily(find(module, "func.func"), [on_addi(declare)])
    assert len(module.body.operations) == 2


def test_a_guard_may_only_look():
    meddle = lathe.rule("meddle", lathe.op("arith.addi", x, x, bind=y), x, guard=lambda y: y.erase())
    with pytest.raises(lathe.UsageError, match="may not change the IR"):
        lathe.apply_patterns_greedily(chain(1), [meddle])


def test_a_driver_may_run_on_a_clone_inside_a_pattern():
    def try_first(op, rewriter):
        scratch = op.parent.clone(ip=False)
        counts.append(lathe.apply_patterns_greedily(scratch, [square]).stats["square"].applied)

    counts, module = [], chain(2)
    assert not lathe.apply_patterns_greedily(module, [on_addi(try_first)]).changed
    assert counts == [2, 2]


def test_the_walk_refuses_to_lose_the_op_that_it_visits_next():
    def fuse_with_user(op, rewriter):
        user = next(op.result.uses).owner
        rewriter.replace_op(user, op.lhs)

    with pytest.raises(lathe.UsageError, match="use apply_patterns_greedily"):
        lathe.walk_and_apply_patterns(chain(2), [on_addi(fuse_with_user)])


def test_the_walk_survives_one_of_mlirs_patterns_erasing_ahead():
    module = function(
        "%m = memref.alloc() : memref<i32>\nmemref.store %a, %m[] : memref<i32>\n%r = arith.addi %a, %a : i32"
    )
    lathe.walk_and_apply_patterns(module, [lathe.canonicalization_patterns(), square])
    assert names(module) == ["arith.muli"]


@pytest.mark.parametrize("order", [ir.WalkOrder.PRE_ORDER, ir.WalkOrder.POST_ORDER])
def test_erasing_ops_during_upstreams_walk(order):
    @lathe.pattern(func.FuncOp)
    def clear(op, rewriter):
        def visit(nested):
            if nested.name == "arith.addi":
                for doomed in [next(nested.result.uses).owner, nested]:
                    rewriter.replace_op(doomed, doomed.operands[0])
            return ir.WalkResult.ADVANCE

        op.walk(visit, order)

    module = chain(4)
    lathe.apply_patterns_greedily(module, [clear])
    assert names(module) == []


def test_a_successor_outlives_its_branch():
    @lathe.pattern(cf.BranchOp)
    def merge(op, rewriter):
        block, target, arguments = op.operation.block, op.successors[0], list(op.operands)
        rewriter.erase_op(op)
        rewriter.merge_blocks(target, block, arguments)

    module = function("cf.br ^next(%a : i32)\n^next(%r: i32):")
    lathe.apply_patterns_greedily(module, [merge], lathe.GreedyConfig(region_simplification_level="disabled"))
    assert str(module) == str(ir.Module.parse("func.func @f(%a: i32, %b: i32) -> i32 { return %a : i32 }"))


def test_a_set_outlives_its_context_and_a_context_its_set():
    patterns = lathe.PatternSet(
        [square, on_addi(lambda op, rewriter: None), lathe.canonicalization_patterns()]
    )
    for _ in range(2):
        with ir.Context():
            assert lathe.apply_patterns_greedily(chain(1), patterns).changed
        gc.collect()
    module = chain(1)
    lathe.apply_patterns_greedily(module, patterns)
    del patterns
    gc.collect()
    assert names(module) == ["arith.muli"]


def nest(depth):
    module = ir.Module.create()
    block = module.body
    for _ in range(depth):
        block = (
            ir.Operation.create("builtin.module", regions=1, ip=ir.InsertionPoint(block))
            .regions[0]
            .blocks.append()
        )
    return module


@pytest.mark.parametrize("driver", ["greedy", "walk", "canonicalize"])
def test_deep_nesting(driver):
    assert DRIVERS[driver](nest(1400), [], atomic=True).converged
    deep = nest(10_000)
    with pytest.raises(lathe.UsageError, match="limit of 1500"):
        DRIVERS[driver](deep, [])


def test_a_pattern_that_nests_for_ever():
    def wrap(op, rewriter):
        wrapper = rewriter.create("scf.execute_region", [], [op.result.type], regions=1)
        with rewriter.insert_at_end(rewriter.create_block(wrapper.regions[0])):
            scf.yield_([arith.addi(op.lhs, op.rhs)])
        rewriter.replace_op(op, wrapper)

    with pytest.raises(lathe.UsageError, match="'wrap': regions are nested deeper than the limit"):
        lathe.apply_patterns_greedily(chain(1), [on_addi(wrap)])


@pytest.mark.parametrize("driver", ["greedy", "op-list"])
def test_ctrl_c_ends_an_endless_run_of_rules(driver):
    again = lathe.rule("again", lathe.op("arith.addi", x, y), lathe.op("arith.addi", x, y))
    module = chain(3)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        DRIVERS[driver](module, [again], config=lathe.GreedyConfig(max_num_rewrites=-1), atomic=True)
    assert str(module) == str(chain(3))
