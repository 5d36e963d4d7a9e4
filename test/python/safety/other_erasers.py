"""IR that is erased by others than our drivers. `test_slips.py` runs this with freed memory poisoned."""

import gc

import pytest
from mlir import ir, rewrite
from mlir.dialects.transform import interpreter
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from handle_kinds import STALE, VALUE_USES, assert_stale, every_handle
from rewriting import LOOP, chain, find, function, loop, names

pytestmark = pytest.mark.usefixtures("context")

DCE_SCRIPT = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.apply_dce to %root : !transform.any_op
    transform.yield
  }
}"""


def passes(pipeline):
    return lambda module: PassManager.parse(f"builtin.module({pipeline})").run(module.operation)


def transform(module):
    script = ir.Module.parse(DCE_SCRIPT)
    interpreter.apply_named_sequence(module.operation, script.body.operations[0], script)


ERASERS = {
    "pass": passes("canonicalize"),
    "pass on threads": passes("func.func(cse,canonicalize)"),
    "transform interpreter": transform,
    "upstream's driver": lambda module: rewrite.apply_patterns_and_fold_greedily(
        module, rewrite.RewritePatternSet().freeze()
    ),
}


def dead_loops():
    text = "func.func @f{}(%a: i32, %n: index) -> i32 {{ {} return %a : i32 }}\n"
    return ir.Module.parse("".join(text.format(index, LOOP) for index in range(4)))


@every_handle
@pytest.mark.parametrize("erase", ERASERS.values(), ids=ERASERS)
def test_a_handle_raises_whoever_erased_its_ir(get, uses, erase):
    module = dead_loops()
    kept = [get(find(each, "scf.for")) for each in module.body]
    survivors = [(find(each, "func.return"), each.arguments[0]) for each in module.body]
    erase(module)
    for handle in kept:
        assert_stale(handle, uses)
    assert all(end.operands[0] == argument and str(argument.type) == "i32" for end, argument in survivors)


@every_handle
def test_a_handle_raises_after_its_module_has_died(get, uses):
    module = loop()
    kept = get(find(module, "scf.for"))
    del module
    assert_stale(kept, uses)


def test_a_block_that_outlives_its_op_keeps_working():
    module = function("%r = arith.addi %a, %b : i32")
    old = find(module, "func.func")
    block, argument, add = old.entry_block, old.arguments[0], find(module, "arith.addi")
    passes("convert-func-to-llvm")(module)
    with STALE:
        str(old)
    assert block.owner.operation.name == "llvm.func"
    assert argument.owner == block
    assert next(iter(block.operations)) == add


def test_an_argument_that_a_pass_removes():
    module = ir.Module.parse(
        "func.func private @f(%a: i32, %b: i32) -> i32 { return %b : i32 }"
        "func.func @g(%x: i32) -> i32 { %r = call @f(%x, %x) : (i32, i32) -> i32 return %r : i32 }"
    )
    unused, used = find(module, "func.func").arguments
    passes("remove-dead-values")(module)
    assert_stale(unused, VALUE_USES)
    assert used.arg_number == 0


def test_a_use_that_its_op_has_lost():
    module = ir.Module.parse("func.func @f(%a: i32) { cf.br ^next(%a : i32) ^next(%b: i32): return }")
    use = next(find(module, "func.func").arguments[0].uses)
    lathe.apply_patterns_greedily(module, [])
    assert_stale(use, [lambda use: use.operand_number, lambda use: use.owner])


def test_an_iterator_whose_next_op_has_gone_since_it_moved():
    module = function("%r = arith.addi %a, %b : i32\n%dead = arith.muli %a, %a : i32")
    ops = iter(find(module, "func.func").entry_block)
    next(ops)
    passes("cse")(module)
    assert_stale(ops, [next])


def test_a_walk_whose_callback_erases_the_next_op():
    module = function(
        "%0 = arith.muli %a, %a : i32\n%1 = arith.subi %a, %a : i32\n%r = arith.ori %a, %b : i32"
    )

    def erase(name):
        def callback(op):
            if op.name == "arith.muli":
                find(module, name).erase()
            return ir.WalkResult.ADVANCE

        return callback

    with pytest.raises(lathe.UsageError, match="list the ops first"):
        module.operation.walk(erase("arith.subi"))
    module.operation.walk(erase("arith.muli"))
    assert names(module) == ["arith.ori"]


def test_a_module_whose_op_is_erased():
    module = chain(1)
    module.operation.erase()
    for use in [str, lambda module: module.body, lathe.canonicalize]:
        with pytest.raises(lathe.UsageError, match="has been erased"):
            use(module)
    del module
    assert "arith.addi" in str(chain(1))


def test_a_pdl_module_does_not_need_its_source():
    source = ir.Module.parse(
        "pdl.pattern : benefit(1) { %x = operands %t = types "
        '%op = operation "arith.subi"(%x : !pdl.range<value>) -> (%t : !pdl.range<type>) '
        "rewrite %op { erase %op } }"
    )
    patterns = rewrite.PDLModule(source).freeze()
    del source
    module = function("%0 = arith.subi %a, %b : i32\n%r = arith.addi %a, %b : i32")
    rewrite.walk_and_apply_patterns(module.operation, patterns)
    assert names(module) == ["arith.addi"]


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize(
    "get",
    [
        lambda root: lathe.apply_partial_conversion(root, lathe.ConversionTarget(), []).unlegalized_ops[-1],
        lambda root: lathe.apply_analysis_conversion(root, legal_target(), []).legalizable_ops[-1],
        lambda root: lathe.reconcile_unrealized_casts(root)[0],
    ],
)
def test_an_op_that_we_return_keeps_its_ir(get, detached):
    module = function("%r = builtin.unrealized_conversion_cast %a : i32 to i64", result="i64")
    op = get(module.operation.clone() if detached else module)
    del module
    gc.collect()
    assert "unrealized_conversion_cast" in str(op.operation.parent)


def legal_target():
    target = lathe.ConversionTarget()
    target.mark_unknown_op_dynamically_legal(lambda op: True)
    return target


def test_a_symbol_table_follows_its_symbols():
    module = ir.Module.parse("func.func private @dead() { return } func.func @kept() { return }")
    table = ir.SymbolTable(module.operation)
    passes("symbol-dce")(module)
    assert "dead" not in table
    ir.SymbolTable.set_symbol_name(table["kept"], "renamed")
    assert ("kept" in table, "renamed" in table) == (False, True)
    passes("convert-func-to-llvm")(module)
    assert table["renamed"].operation.name == "llvm.func"
    assert table.insert(table["renamed"].clone(ip=False)).value == "renamed_0"
    del table["renamed"]
    assert [op.sym_name.value for op in module.body] == ["renamed_0"]
