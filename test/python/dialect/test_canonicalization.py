import pytest
from mlir import ir
from mlir.dialects import arith
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

SOURCE = """func.func @f(%x: i32) -> i32 {
  %0 = d.neg %x : i32
  %1 = d.neg %0 : i32
  %2 = d.neg %1 : i32
  return %2 : i32
}"""


def run_pass(module):
    PassManager.parse("builtin.module(canonicalize)").run(module.operation)


def define_neg(D, **methods):
    class Base(
        D.Operation,
        traits=[lathe.Pure, lathe.SameOperandsAndResultType],
        assembly_format="$x attr-dict `:` type($x)",
    ):
        x: Operand
        result: Result

    Neg = type(Base)("Neg", (Base,), methods, name="neg")
    D.load()
    return Neg


@pytest.mark.parametrize("canonicalize", [run_pass, lathe.canonicalize])
def test_rules_and_patterns_are_picked_up(D, op_names, canonicalize):
    Neg = define_neg(D, get_canonicalization_patterns=lambda: [twice, to_subtraction])
    x = lathe.var("x")
    twice = lathe.rule("twice", match=lathe.op(Neg, lathe.op(Neg, x)), replace=x, benefit=2)

    @lathe.pattern(Neg)
    def to_subtraction(op, rewriter):
        if not any(isinstance(use.owner, Neg) for use in op.result.uses):
            rewriter.replace_op(op, arith.subi(arith.constant(op.x.type, 0), op.x))

    module = ir.Module.parse(SOURCE)
    canonicalize(module)
    assert op_names(module) == ["arith.constant", "arith.subi"]


@pytest.mark.parametrize(
    ("patterns", "error", "message"),
    [
        (lambda: {}["oops"], KeyError, "oops"),
        (lambda: [3], lathe.UsageError, "expected patterns"),
        (lambda: [lathe.pattern("d.neg")(lambda op, rewriter: 1 // 0)], ZeroDivisionError, "by zero"),
    ],
)
def test_a_slip_fails_the_pass_and_reaches_the_caller_of_a_driver(D, patterns, error, message):
    define_neg(D, get_canonicalization_patterns=patterns)
    module = ir.Module.parse(SOURCE)
    with pytest.raises(ir.MLIRError, match=message):
        run_pass(module)
    with pytest.raises(error, match=message):
        lathe.canonicalize(module)


@pytest.mark.parametrize(
    ("fold", "error", "message"),
    [
        (lambda op, _: {}["oops"], KeyError, "oops"),
        (lambda op, _: [op.x, op.x], lathe.UsageError, "2 replacements"),
        (lambda op, _: op.erase(), lathe.UsageError, "callback"),
        (lambda op, _: arith.addi(op.x, op.x, ip=ir.InsertionPoint(op)), lathe.UsageError, "callback"),
    ],
)
def test_a_slip_in_a_folder_reaches_the_caller_of_a_driver(D, op_names, fold, error, message):
    define_neg(D, fold=fold)
    module = ir.Module.parse(SOURCE)
    with pytest.raises(error, match=message):
        lathe.apply_patterns_greedily(module, [])
    assert op_names(module) == ["d.neg"] * 3


def test_a_driver_hears_of_what_a_builder_inserts(D, op_names):
    Neg = define_neg(D)

    @lathe.pattern(arith.SubIOp)
    def to_negation(op, rewriter):
        rewriter.replace_op(op, arith.addi(op.lhs, Neg(op.rhs)))

    seen = []
    watch = lathe.pattern(Neg)(lambda op, rewriter: seen.append(type(op)))
    module = ir.Module.parse(
        "func.func @f(%x: i8, %y: i8) -> i8 { %0 = arith.subi %x, %y : i8 return %0 : i8 }"
    )
    lathe.apply_patterns_greedily(module, [to_negation, watch])
    assert op_names(module) == ["d.neg", "arith.addi"]
    # Once in the iteration that made it, and once in the one that finds nothing to do.
    assert seen == [Neg, Neg]


@pytest.mark.parametrize("changes", [False, True])
def test_a_folder_cannot_erase_an_op_without_results(D, changes):
    class Check(D.Operation, name="check"):
        def fold(self, adaptor):
            if not changes:
                return []
            if "seen" not in self.attributes:
                self.attributes["seen"] = ir.UnitAttr.get()
                return []

    D.load()
    module = ir.Module.parse('"d.check"() : () -> ()')
    if changes:
        assert lathe.canonicalize(module).changed
    else:
        with pytest.raises(lathe.UsageError, match=r"fold\(\) of 'd.check'.*canonicalization pattern"):
            lathe.canonicalize(module)
