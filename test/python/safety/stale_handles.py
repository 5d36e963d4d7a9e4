"""Handles that outlive their IR. `test_slips.py` runs this file in a process that poisons freed memory."""

import pytest
from mlir import ir
from mlir.dialects import arith, scf

import mlir_lathe as lathe
from handle_kinds import VALUE_USES, assert_stale, every_handle
from rewriting import chain, every_driver, find, function, loop, on_addi, x, y

pytestmark = pytest.mark.usefixtures("context")


def replaces_the_loop(before=lambda op: None, after=lambda kept, rewriter: None):
    def drop_loop(op, rewriter):
        kept = before(op)
        rewriter.replace_op(op, op.initArgs[0])
        after(kept, rewriter)

    return lathe.pattern(scf.ForOp, benefit=9)(drop_loop)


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
