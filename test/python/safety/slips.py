"""Slips in rewrite code. `test_slips.py` runs this file in a process that poisons freed memory."""

import gc
import os
import signal
import threading

import pytest
from mlir import ir, passmanager
from mlir.dialects import arith, cf, func, scf

import mlir_lathe as lathe
from rewriting import DRIVERS, chain, find, function, names, number, on_addi, square, x, y

pytestmark = pytest.mark.usefixtures("context")
every_driver = pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)
STALE = pytest.raises((lathe.UsageError, RuntimeError), match=r"erased or replaced|invalidated")

LOOP = """
    %c0 = arith.constant 0 : index
    %r = scf.for %i = %c0 to %n step %n iter_args(%sum = %a) -> i32 {
      %0 = arith.muli %sum, %a : i32
      %1 = arith.subi %0, %sum : i32
      scf.yield %1 : i32
    }
"""


def loop():
    return function(LOOP, "%a: i32, %n: index")


def inner(op):
    return op.body.operations[0]


def replaces_the_loop(before=lambda op: None, after=lambda kept, rewriter: None):
    def drop_loop(op, rewriter):
        kept = before(op)
        rewriter.replace_op(op, op.initArgs[0])
        after(kept, rewriter)

    return lathe.pattern(scf.ForOp, benefit=9)(drop_loop)


OP_USES = [str, hash, lambda h: h.name, lambda h: h.results[0], lambda h: h.clone(), lambda h: h.erase()]
VALUE_USES = [
    str,
    lambda h: h.type,
    lambda h: h.owner,
    lambda h: h.location,
    lambda h: h.get_name(),
    lambda h: list(h.uses),
    lambda h: h.set_type(ir.IndexType.get()),
    lambda h: h.replace_all_uses_with(h),
    lambda h: ir.Operation.create("vector.print", operands=[h], ip=False),
]
BLOCK_USES = [
    str,
    list,
    lambda h: h.arguments[0],
    lambda h: h.region,
    lambda h: len(h.predecessors),
    lambda h: h.add_argument(ir.IndexType.get(), ir.Location.unknown()),
    lambda h: h.create_after(),
    lambda h: ir.InsertionPoint.at_block_begin(h),
    lambda h: arith.constant(ir.IndexType.get(), 0, ip=ir.InsertionPoint(h)),
]
LIST_USES = [lambda h: h[0], list]

# How to get each kind of handle from a loop, and what must raise once the loop is gone.
HANDLES = {
    "op": (lambda op: op, OP_USES),
    "operation": (lambda op: op.results[0].owner.operation, OP_USES),
    "nested op": (inner, OP_USES),
    "result": (lambda op: op.results[0], VALUE_USES),
    "nested result": (lambda op: op.body.operations[1].lhs, VALUE_USES),
    "plain value": (lambda op: ir.Value(op.results[0]), VALUE_USES),
    "block argument": (lambda op: op.induction_variable, VALUE_USES),
    "block": (lambda op: op.body, BLOCK_USES),
    "region": (lambda op: op.region, [list, lambda h: h.blocks[0], ir.Block.create_at_start]),
    "operands": (lambda op: op.operands, LIST_USES),
    "results": (lambda op: op.results, LIST_USES),
    "regions": (lambda op: op.regions, LIST_USES),
    "blocks": (lambda op: op.region.blocks, LIST_USES),
    "arguments": (lambda op: op.body.arguments, LIST_USES),
    "operations": (lambda op: op.body.operations, LIST_USES),
    "attributes": (lambda op: op.attributes, [len]),
    "use": (lambda op: next(op.lowerBound.uses), [lambda h: h.owner, lambda h: h.operand_number]),
    "uses": (lambda op: op.lowerBound.uses, [next]),
    "op iterator": (lambda op: iter(op.body), [next]),
    "insertion point": (
        lambda op: ir.InsertionPoint(op.body),
        [lambda h: arith.constant(ir.IndexType.get(), 0, ip=h)],
    ),
}
every_handle = pytest.mark.parametrize(("get", "uses"), HANDLES.values(), ids=HANDLES)


def assert_stale(handle, uses):
    for use in uses:
        with STALE:
            use(handle)


@every_driver
@every_handle
def test_a_handle_used_after_its_op_is_replaced(driver, get, uses):
    module = loop()
    report = driver(module, [replaces_the_loop(get, lambda kept, rewriter: assert_stale(kept, uses))])
    assert report.stats["drop_loop"].applied == 1


@every_handle
@pytest.mark.parametrize("by", ["rule", "pattern", "dead code"])
@pytest.mark.parametrize("crowd", [0, 100])
def test_a_handle_kept_from_before_the_run(get, uses, by, crowd):
    module = loop()
    kept = get(find(module, "scf.for"))
    bystanders = [find(module, "func.return") for _ in range(crowd)]
    if by == "dead code":
        find(module, "func.return").operands[0] = find(module, "func.func").arguments[0]
    rule = lathe.rule("drop", lathe.op("scf.for", y, lathe.var("n"), lathe.var("n"), x), x)
    lathe.apply_patterns_greedily(module, {"rule": [rule], "pattern": [replaces_the_loop()]}.get(by, []))
    assert_stale(kept, uses)
    assert all(op.name == "func.return" for op in bystanders)


def test_a_handle_kept_from_a_pattern_to_an_op_that_is_then_folded():
    kept = []

    @lathe.pattern(arith.SubIOp)
    def build_foldable(op, rewriter):
        kept.append(arith.addi(op.lhs, arith.constant(op.result.type, 0)))
        rewriter.replace_op(op, kept[-1])

    lathe.apply_patterns_greedily(function("%r = arith.subi %a, %b : i32"), [build_foldable])
    assert_stale(kept[0], VALUE_USES)


def test_a_block_argument_that_the_driver_removes():
    module = ir.Module.parse("func.func @f(%a: i32) {\n cf.br ^next(%a : i32)\n^next(%b: i32):\n return\n}")
    block = find(module, "func.func").body.blocks[1]
    arguments, argument = block.arguments, block.arguments[0]
    lathe.apply_patterns_greedily(module, [])
    assert_stale(argument, VALUE_USES)
    assert len(block.arguments) == 0
    with pytest.raises(lathe.UsageError, match="lost elements"):
        arguments[0]


def test_a_handle_expires_when_upstream_erases_its_op_too():
    module = function("%0 = arith.muli %a, %a : i32\n%r = arith.addi %a, %a : i32")
    result = find(module, "arith.muli").result
    with pytest.raises(lathe.UsageError, match=r"still used by 'func\.return'"):
        find(module, "arith.addi").erase()
    find(module, "arith.muli").erase()
    assert_stale(result, VALUE_USES)


@every_driver
def test_a_stale_handle_given_to_the_rewriter(driver):
    def misuse(kept, rewriter):
        op, value, block = kept
        for call in [
            lambda: rewriter.erase_op(op),
            lambda: rewriter.replace_op(op, []),
            lambda: rewriter.clone(op),
            lambda: rewriter.insert_after(op),
            lambda: rewriter.create("arith.addi", [value, value]),
            lambda: rewriter.replace_all_uses_with(value, value),
            lambda: rewriter.erase_block(block),
            lambda: rewriter.split_block(block, None),
        ]:
            with pytest.raises(lathe.UsageError, match="erased or replaced"):
                call()

    assert driver(loop(), [replaces_the_loop(lambda op: (op, op.results[0], op.body), misuse)]).changed


@every_driver
def test_a_rewriter_kept_after_its_call(driver):
    kept = []

    def keep(op, rewriter):
        for earlier in kept:
            with pytest.raises(lathe.UsageError, match="has returned"):
                earlier.erase_op(op)
        kept.append(rewriter)

    module = chain(2)
    driver(module, [on_addi(keep)])
    op = find(module, "arith.addi")
    for call in [
        lambda r: r.ip,
        lambda r: r.no_match(),
        lambda r: r.insert_before(op),
        lambda r: r.clone(op),
    ]:
        with pytest.raises(lathe.UsageError, match="has returned"):
            call(kept[-1])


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
