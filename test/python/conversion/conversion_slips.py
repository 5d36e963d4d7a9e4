"""Slips in conversion code. `test_conversion_slips.py` runs this file with freed memory poisoned."""

import gc
import os
import signal
import threading

import pytest
from mlir import ir, passmanager
from mlir.dialects import arith, func

import mlir_lathe as lathe
from converting import (
    add_then_mul,
    becomes,
    failure,
    llvm_target,
    mapping,
    on_addi,
    structure,
    typed_target,
    without,
)
from rewriting import chain, find, function, names, number, square

pytestmark = pytest.mark.usefixtures("context")
STALE = pytest.raises((lathe.UsageError, RuntimeError), match=r"erased or replaced|invalidated")
DRIVERS = [lathe.apply_full_conversion, lathe.apply_partial_conversion, lathe.apply_analysis_conversion]
CALLBACKS = ["pattern", "legality", "type", "source", "target"]
add_to_sub = becomes(arith.AddIOp, arith.SubIOp)


def refused(match, patterns, module=None, target=None):
    module = module or add_then_mul()
    before = str(module)
    with pytest.raises(lathe.UsageError, match=match):
        lathe.apply_partial_conversion(module, target or without("arith.addi"), patterns)
    assert str(module) == before


def convert_with(callback, action, module, driver=lathe.apply_partial_conversion):
    """Runs a conversion that has every kind of callback, and calls `action` in one of them."""

    def acting(kind, function):
        return lambda *arguments: (action() if kind == callback else None, function(*arguments))[1]

    converter, target = mapping(i32="i64"), without("arith.addi")
    converter.add_conversion(acting("type", lambda type: None))
    converter.add_source_materialization(acting("source", lambda type, inputs: arith.trunci(type, inputs[0])))
    converter.add_target_materialization(acting("target", lambda type, inputs: arith.extsi(type, inputs[0])))
    target.add_dynamically_legal_op("func.return", acting("legality", lambda op: True))
    return driver(module, target, on_addi(acting("pattern", add_to_sub), converter))


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("callback", CALLBACKS)
def test_an_exception_arrives_as_itself_and_old_handles_work(callback, driver, error):
    def fail():
        raise error

    module = add_then_mul()
    before, add = str(module), find(module, "arith.addi")
    result, block, argument = add.result, add.operation.block, add.lhs
    if driver is lathe.apply_analysis_conversion and callback in ("source", "target"):
        convert_with(callback, fail, module, driver)
    else:
        with pytest.raises(error) as raised:
            convert_with(callback, fail, module, driver)
        assert raised.traceback[-1].name == "fail"
    assert str(module) == before
    assert (add, result, block) == (
        find(module, "arith.addi"),
        find(module, "arith.muli").lhs,
        argument.owner,
    )


@pytest.mark.parametrize("callback", CALLBACKS)
@pytest.mark.parametrize(
    "action",
    [
        lathe.canonicalize,
        lathe.reconcile_unrealized_casts,
        lambda module: lathe.apply_full_conversion(module, without(), []),
        lambda module: passmanager.PassManager.parse("any(cse)").run(module.operation),
    ],
)
def test_no_driver_runs_on_the_same_ir(callback, action):
    module = add_then_mul()
    with pytest.raises(lathe.UsageError, match="a callback is working on"):
        convert_with(callback, lambda: action(module), module)


@pytest.mark.parametrize("callback", CALLBACKS)
def test_a_conversion_may_run_on_other_ir(callback):
    module = add_then_mul()
    convert_with(callback, lambda: convert_with(None, None, add_then_mul()), module)
    assert "arith.subi" in names(module)


@pytest.mark.parametrize("callback", CALLBACKS[1:])
@pytest.mark.parametrize(
    "change", [lambda op: op.erase(), lambda op: op.attributes.__setitem__("a", number(1))]
)
def test_only_patterns_change_the_ir(callback, change):
    module = add_then_mul()
    with pytest.raises(lathe.UsageError, match=r"may not change|may only build"):
        convert_with(callback, lambda: change(find(module, "func.return")), module)


@pytest.mark.parametrize(
    ("body", "match"),
    [
        (lambda op, a, r: (r.replace_op(op, a.lhs), r.replace_op(op, a.rhs)), "erased or replaced"),
        (lambda op, a, r: r.replace_op(op, []), "1 results"),
        (lambda op, a, r: r.replace_op(op, op), "with itself"),
        (lambda op, a, r: r.replace_op_with_multiple(op, [[a.lhs], [a.rhs]]), "1 results"),
        (lambda op, a, r: r.replace_op_with_multiple(op, None), "expected a list"),
        (lambda op, a, r: r.erase_op(op), "erased 'arith.addi'.*still used by 'arith.muli'"),
        (lambda op, a, r: op.erase(), "still used by 'arith.muli'"),
        (lambda op, a, r: (arith.subi(a.lhs, a.rhs), r.no_match()), "built 'arith.subi'.*declined"),
        (lambda op, a, r: r.erase_op(op.parent.parent), "top-level"),
        (lambda op, a, r: op.operation.block.erase_argument(0), "apply_signature_conversion"),
        (lambda op, a, r: r.apply_signature_conversion(op.operation.block, []), "2 arguments"),
        (lambda op, a, r: r.apply_signature_conversion(op.operation.block, [1, 2]), "expected an ir.Type"),
        (
            lambda op, a, r: r.convert_region_types(op.parent.regions[0], lathe.TypeConverter()),
            "no conversion",
        ),
    ],
)
def test_a_wrong_call(body, match):
    refused(match, on_addi(body))


def test_an_op_that_was_replaced_can_be_read_but_not_changed():
    def again(op, adaptor, rewriter):
        assert op.lhs.owner.name == "arith.addi"
        rewriter.erase_op(op.lhs.owner)

    patterns = [add_to_sub, lathe.conversion_pattern(arith.MulIOp)(again)]
    refused("already been replaced", patterns, target=without("arith.addi", "arith.muli"))


def test_a_replacement_that_leads_back_to_the_op():
    def forward(op, adaptor, rewriter):
        user = next(iter(op.result.uses)).owner
        rewriter.replace_op(user, op.result)
        rewriter.replace_op(op, find(module, "arith.muli").result)

    module = add_then_mul()
    refused("stands for it", on_addi(forward), module)


def test_the_casts_of_the_driver_are_its_own():
    refused("driver's own", on_addi(lambda op, a, r: r.erase_op(a.lhs.owner), mapping(i32="i64")))


def test_the_block_of_an_old_argument_is_gone():
    def build_there(op, adaptor, rewriter):
        with ir.InsertionPoint.at_block_begin(op.lhs.owner):
            arith.constant(op.lhs.type, 0)

    converter = mapping(i32="i64")
    refused(
        "erased or replaced",
        [on_addi(build_there, converter), structure(converter)],
        None,
        typed_target(converter),
    )


@pytest.mark.parametrize("driver", DRIVERS)
def test_the_top_level_op_stays(driver):
    module = add_then_mul()
    before = str(module)
    erase = lathe.conversion_pattern("builtin.module")(lambda op, adaptor, rewriter: rewriter.erase_op(op))
    with pytest.raises(lathe.UsageError, match="top-level"):
        driver(module, without("builtin.module"), erase)
    for root in (find(module, "func.func"), find(module, "func.func").operation.clone(ip=False)):
        with pytest.raises(lathe.UsageError, match="top-level"):
            driver(root, llvm_target(), lathe.conversion_patterns("func-to-llvm", "arith-to-llvm"))
    assert str(module) == before


def test_the_rewriter_and_the_adaptor_end_with_the_call():
    kept = []

    def keep(op, adaptor, rewriter):
        kept.extend([adaptor, rewriter])
        add_to_sub(op, adaptor, rewriter)

    module = add_then_mul()
    lathe.apply_full_conversion(module, without("arith.addi"), on_addi(keep))
    adaptor, rewriter = kept
    value = find(module, "arith.muli").lhs
    for use in (lambda: adaptor.lhs, lambda: adaptor.operands, lambda: rewriter.get_remapped_value(value)):
        with pytest.raises(lathe.UsageError, match="has returned"):
            use()


@pytest.mark.parametrize("rescued", [False, True])
def test_handles_to_what_was_rolled_back_expire(rescued):
    kept = []

    def dead_end(op, adaptor, rewriter):
        new = rewriter.create("scf.execute_region", [], [adaptor.lhs.type], regions=1)
        block = rewriter.create_block(new.regions[0], [adaptor.lhs.type])
        kept.extend([new, new.result, block, block.arguments[0], adaptor.lhs, adaptor.lhs.owner])
        rewriter.replace_op(op, new)

    module, target = add_then_mul(), without("arith.addi", "scf.execute_region")
    patterns = [on_addi(dead_end, mapping(i32="i64"), benefit=2), *[add_to_sub] * rescued]
    lathe.apply_full_conversion(module, target, patterns) if rescued else failure(module, target, patterns)
    for handle in kept:
        with STALE:
            str(handle)


def test_handles_that_a_predicate_kept_expire_too():
    kept, target = [], without("arith.subi")
    target.add_dynamically_legal_op(arith.ConstantOp, lambda op: kept.append(op.result) or False)
    module = function("%r = arith.subi %a, %a : i32")
    lathe.apply_full_conversion(module, target, becomes(arith.SubIOp, arith.XOrIOp))
    with STALE:
        str(kept[0])


def test_after_a_success_handles_work_if_their_op_is_there():
    made = []

    def keep(op, adaptor, rewriter):
        made.append(arith.XOrIOp(adaptor.lhs, adaptor.rhs))
        rewriter.replace_op(op, made[0])

    module, target = add_then_mul(), without("arith.muli", unknown_is_legal=False)
    target.add_legal_op(arith.XOrIOp)
    add, mul = find(module, "arith.addi"), find(module, "arith.muli")
    lathe.apply_partial_conversion(module, target, [add_to_sub, lathe.conversion_pattern(arith.MulIOp)(keep)])
    assert made[0].lhs == add.result
    with STALE:
        str(mul)


@pytest.mark.parametrize(
    ("build", "match"),
    [
        (lambda type, inputs: inputs[0], "must return i64, not i32"),
        (lambda type, inputs: [arith.extsi(type, inputs[0])] * 2, r"not \(i64, i64\)"),
        (lambda type, inputs: [], r"not \(\)"),
        (lambda type, inputs: 7, "expected"),
        (lambda type, inputs: (arith.extsi(type, inputs[0]), None)[1], "built 'arith.extsi'.*declined"),
        (
            lambda type, inputs: ir.InsertionPoint.current.ref_operation.result,
            "the cast that it was to replace",
        ),
    ],
)
def test_a_wrong_materialization(build, match):
    converter = mapping(i32="i64")
    converter.add_source_materialization(lambda type, inputs: arith.trunci(type, inputs[0]))
    converter.add_target_materialization(build)
    refused(match, becomes(arith.AddIOp, arith.SubIOp, converter))


def test_a_wrong_type_conversion():
    foreign = ir.IndexType.get(ir.Context())
    for answer, match in [("i64", "expected an ir.Type"), ([None], "expected"), (foreign, "another context")]:
        converter = lathe.LLVMTypeConverter()
        converter.add_conversion(lambda type, answer=answer: answer)
        refused(match, lathe.conversion_patterns("arith-to-llvm", type_converter=converter))


def test_a_pattern_of_mlir_meets_an_op_that_one_of_ours_broke():
    def half_done(op, adaptor, rewriter):
        with rewriter.modify_in_place(op):
            op.attributes["my.done"] = number(1)
            block = op.body.operations[0].entry_block
            rewriter.apply_signature_conversion(block, [*block.arguments.types] * 2)

    converter = mapping(i32="i64")
    patterns = [lathe.conversion_pattern("builtin.module")(half_done), structure(converter)]
    target = typed_target(converter)
    target.add_dynamically_legal_op("builtin.module", lambda op: "my.done" in op.attributes)
    refused("assertion of MLIR failed on 'func.func'", patterns, None, target)


def test_recursion_that_is_not_bounded():
    refused("not bounded", becomes(arith.AddIOp, arith.AddIOp, has_bounded_rewrite_recursion=True))


def test_patterns_that_undo_each_other():
    patterns = [add_to_sub, becomes(arith.SubIOp, arith.AddIOp)]
    assert (
        "not applied again" in failure(add_then_mul(), without("arith.addi", "arith.subi"), patterns).message
    )


def with_target(change):
    target = lathe.ConversionTarget()
    change(target)
    lathe.apply_partial_conversion(add_then_mul(), target, [])


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda: lathe.conversion_patterns("scf-to-fc"), "did you mean 'scf-to-cf'"),
        (lambda: lathe.conversion_patterns("scf-types"), "needs a type_converter"),
        (lambda: lathe.conversion_patterns("cf-to-llvm", type_converter=mapping()), "LLVMTypeConverter"),
        (lambda: lathe.conversion_patterns(["scf-to-cf"]), "expected names"),
        (lambda: with_target(lambda t: t.add_legal_op("arith.adi")), "did you mean 'arith.addi'"),
        (lambda: with_target(lambda t: t.add_legal_dialect("artih")), "did you mean 'arith'"),
        (lambda: with_target(lambda t: t.add_legal_dialect("arith.addi")), "name of an op"),
        (lambda: with_target(lambda t: t.mark_op_recursively_legal(func.FuncOp)), "must be legal"),
        (lambda: with_target(lambda t: t.mark_unknown_op_dynamically_legal(True)), "expected a function"),
        (lambda: refused("", lathe.conversion_pattern("arith.addi")(lambda op, rewriter: 0)), "adaptor"),
        (lambda: lathe.conversion_pattern("arith.addi", "converter"), "TypeConverter"),
        (lambda: mapping().add_source_materialization(lambda builder, type, inputs, loc: 0), "type, inputs"),
        (lambda: lathe.ConversionConfig(folding_mode="always"), "before-patterns"),
        (lambda: lathe.apply_full_conversion(add_then_mul(), [], without()), "ConversionTarget"),
        (lambda: lathe.canonicalize(add_then_mul(), add_to_sub), "only runs under"),
        (
            lambda: lathe.canonicalize(add_then_mul(), lathe.conversion_patterns("cf-to-llvm")),
            "only runs under",
        ),
    ],
)
def test_a_wrong_set_up(call, match):
    with pytest.raises(lathe.UsageError, match=match):
        call()


def test_a_typo_in_the_root():
    refused("did you mean 'arith.addi'", lathe.conversion_pattern("arith.adi")(add_to_sub))


def test_a_converter_outlives_the_pattern_that_made_it():
    def retype(op, adaptor, rewriter):
        converter = mapping(i32="i64")
        converter.add_source_materialization(lambda type, inputs: arith.trunci(type, inputs[0]))
        block = rewriter.convert_region_types(op.body, converter)
        op.function_type = ir.TypeAttr.get(ir.FunctionType.get(block.arguments.types, op.type.results))

    module, target = add_then_mul(), without()
    target.add_dynamically_legal_op(func.FuncOp, lambda op: gc.collect() < 0 or "i64" in str(op.type))
    lathe.apply_full_conversion(module, target, lathe.conversion_pattern(func.FuncOp)(retype))
    assert names(module).count("arith.trunci") == 2


def test_deep_nesting_is_refused():
    module = ir.Module.create()
    block = module.body
    for _ in range(2000):
        block = (
            ir.Operation.create("builtin.module", regions=1, ip=ir.InsertionPoint(block))
            .regions[0]
            .blocks.append()
        )
    with pytest.raises(lathe.UsageError, match="nested deeper"):
        lathe.apply_full_conversion(module, without(), [])


def test_ctrl_c_ends_a_run_of_native_patterns():
    module, target = chain(20_000), without("arith.addi", "arith.muli")
    reached_the_end = []  # That would take six million attempts.
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    target.add_dynamically_legal_op("func.func", lambda op: timer.start() or True)
    target.add_dynamically_legal_op("func.return", reached_the_end.append)
    with pytest.raises(KeyboardInterrupt):
        lathe.apply_analysis_conversion(module, target, [square] * 300)
    assert not reached_the_end
