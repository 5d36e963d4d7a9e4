"""Changes through upstream's other modules. `test_slips.py` runs this with freed memory poisoned."""

import pytest
from mlir import ir, rewrite
from mlir.dialects import arith, func, linalg
from mlir.dialects.transform import interpreter

import mlir_lathe as lathe
from converting import failure, llvm_target, without
from rewriting import chain, codes, find, function, on_addi, square

pytestmark = pytest.mark.usefixtures("context")

CALLS = """
func.func private @f(i32) -> i32
func.func private @g(i32) -> i32
func.func @main(%a: i32) -> i32 { %r = call @f(%a) : (i32) -> i32 return %r : i32 }"""


def retarget(op, name):
    ir.SymbolTable.replace_all_symbol_uses("f", name, op.operation.parent)


def test_replacing_the_uses_of_a_symbol_is_seen():
    def rename_to(name):
        return lathe.pattern("func.call", name="rename")(lambda op, rewriter: retarget(op, name))

    module = ir.Module.parse(CALLS)
    assert codes(lathe.walk_and_apply_patterns(module, [rename_to("g")])) == ["unreported-change"]
    assert "call @g" in str(module)
    with pytest.raises(lathe.RewriteError, match=r"'rename'.* left IR that does not verify"):
        lathe.walk_and_apply_patterns(ir.Module.parse(CALLS), [rename_to("missing")])


def test_a_conversion_takes_back_the_replaced_uses_of_a_symbol():
    rename = lathe.conversion_pattern("func.call")(lambda op, adaptor, rewriter: retarget(op, "g"))
    module, target = ir.Module.parse(CALLS), lathe.ConversionTarget()
    lathe.apply_partial_conversion(module, target, [rename])
    assert "call @f" in str(module)


def test_the_body_that_linalg_builds_must_be_legal():
    @lathe.conversion_pattern("math.absf")
    def multiply(op, adaptor, rewriter):
        (a,) = adaptor.operands
        rewriter.replace_op(op, linalg.matmul(a, a, outs=[a]))

    matrix = "tensor<8x8xf32>"
    module = function(f"%r = math.absf %a : {matrix}", f"%a: {matrix}", matrix)
    assert "'arith.mulf'" in failure(module, without("math.absf", "arith.mulf"), [multiply]).summary
    lathe.apply_full_conversion(module, without("math.absf"), [multiply])
    assert "linalg.matmul" in str(module)


def interpret(op):
    script = ir.Module.parse("""module attributes {transform.with_named_sequence} {
      transform.named_sequence @main(%op: !transform.any_op {transform.readonly}) { transform.yield } }""")
    interpreter.apply_named_sequence(op, script.body.operations[0], script)


def no_patterns():
    return rewrite.RewritePatternSet().freeze()


OTHER_DRIVERS = {
    "transform interpreter": interpret,
    "merge symbols": lambda op: interpreter.copy_symbols_and_merge_into(op, ir.Module.parse(CALLS)),
    "greedy": lambda op: rewrite.apply_patterns_and_fold_greedily(op, no_patterns()),
    "walk": lambda op: rewrite.walk_and_apply_patterns(op, no_patterns()),
}


@pytest.mark.parametrize("drive", OTHER_DRIVERS.values(), ids=OTHER_DRIVERS)
def test_upstreams_drivers_may_only_run_on_other_ir(drive):
    module, other = chain(1), ir.Module.create()
    assert not lathe.walk_and_apply_patterns(module, [on_addi(lambda *_: drive(other.operation))]).changed
    with pytest.raises(lathe.UsageError, match="cannot run on IR that a callback is working on"):
        lathe.walk_and_apply_patterns(module, [on_addi(lambda *_: drive(module.operation))])


def test_a_guard_that_changes_its_op_is_seen():
    def mark(root):
        root.attributes["seen"] = ir.UnitAttr.get()

    root = lathe.var("root")
    rule = lathe.rule("r", lathe.op("arith.addi", ..., bind=root), lathe.constant(0), guard=mark)
    assert "unreported-change" in codes(lathe.walk_and_apply_patterns(chain(1), [rule]))


def test_symbols_can_be_looked_up_while_functions_are_replaced():
    seen = []

    @lathe.conversion_pattern("vector.print")
    def look(op, adaptor, rewriter):
        seen.append(ir.SymbolTable(module.operation)["f"].operation.name)
        rewriter.erase_op(op)

    module = ir.Module.parse("func.func @f(%a: i32) { vector.print %a : i32 return }")
    lathe.apply_full_conversion(module, llvm_target(), [look, lathe.conversion_patterns("func-to-llvm")])
    assert seen == ["llvm.func"]


@pytest.mark.parametrize(("checks", "severity"), [("default", "warning"), ("full", "error")])
def test_a_call_to_nowhere_is_found_when_the_root_is_a_function(checks, severity):
    def outline(callee):
        body = lambda op, rewriter: rewriter.replace_op(op, func.CallOp([op.lhs.type], callee, [op.lhs]))  # noqa: E731
        return on_addi(body, name="outline")

    def run(pattern):
        module = chain(1)
        try:
            return lathe.apply_patterns_greedily(find(module, "func.func"), [pattern], checks=checks)
        except lathe.RewriteError as error:
            return error.report

    (finding,) = run(outline("typo")).findings
    assert (finding.code, finding.pattern, finding.severity) == ("invalid-ir", "outline", severity)
    assert not run(outline("f")).findings
    assert not run(square).findings


def test_a_conversion_that_makes_a_legal_op_illegal_does_not_succeed():
    @lathe.conversion_pattern(arith.MulIOp)
    def subtract(op, adaptor, rewriter):
        rewriter.replace_op(op, arith.subi(adaptor.lhs, adaptor.rhs))

    target = without("arith.muli")
    target.add_dynamically_legal_op(
        "arith.addi", lambda op: all(use.owner.operation.name != "arith.subi" for use in op.result.uses)
    )
    module = function("%0 = arith.addi %a, %b : i32\n%r = arith.muli %0, %b : i32")
    assert "'arith.addi' still illegal" in failure(module, target, [subtract]).summary
