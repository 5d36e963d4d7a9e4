"""`lathe.check_results` blames the step that changed a function's meaning."""

import pickle

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from mlir_lathe import Operand, Result, constant, op, rule, var

pytestmark = pytest.mark.usefixtures("context")

x, c = var("x"), var("c")


def unary(type, *lines):
    return ir.Module.parse(
        "\n".join([f"func.func @f(%a: {type}) -> {type} {{", *lines, f"return %r : {type} }}"])
    )


def miscompile(module, transform, **options):
    before = str(module)
    with pytest.raises(lathe.RewriteError) as caught:
        lathe.check_results(module, transform, **options)
    assert str(module) == before
    (finding,) = caught.value.report.findings
    assert finding.code == "miscompile"
    return finding


ROUND_TRIP = "%n = arith.index_cast %a : index to i8", "%r = arith.index_cast %n : i8 to index"


@pytest.mark.parametrize("prove", [False, True])
def test_a_pattern_in_one_of_mlirs_passes(prove):
    found = miscompile(unary("index", *ROUND_TRIP), "cse,canonicalize,symbol-dce", prove=prove)
    assert (found.pattern, found.function) == ("IndexCastOfIndexCast", "f")
    assert "in pass 'canonicalize'" in found.summary
    assert "- %1 = arith.index_cast %0 : i8 to index" in found.notes


def test_a_folded_subnormal_number_is_no_alarm():
    module = unary("bf16", "%c = arith.constant 0x0001 : bf16", "%r = arith.addf %c, %c : bf16")
    report = lathe.check_results(module, "canonicalize")
    assert (report.compared, report.findings) == (["f"], [])


def test_a_folder_that_the_lowering_would_apply_too():
    module = unary(
        "complex<f64>",
        "%zero = complex.constant [0.0, 0.0] : complex<f64>",
        "%r = complex.add %a, %zero : complex<f64>",
    )
    found = miscompile(module, "canonicalize")
    assert found.pattern is None
    assert "the folder of 'complex.add'" in found.summary


@lathe.pattern(op("arith.muli", x, constant(c)), guard=lambda c: c.value.bit_count() == 1)
def to_shift(op, rewriter, x, c):
    rewriter.replace_op(op, arith.shli(x, arith.constant(x.type, c.value.bit_length() - 1)))


def products(count, wrong):
    lines = ["%v0 = arith.constant 0 : i32"]
    for i in range(count):
        lines += [
            f"%c{i} = arith.constant {-8 if i == wrong else 4} : i32",
            f"%m{i} = arith.muli %a, %c{i} : i32",
            f"%v{i + 1} = arith.addi %v{i}, %m{i} : i32",
        ]
    return unary("i32", *lines, f"%r = arith.ori %v{count}, %v0 : i32")


def shifts(module):
    lathe.apply_patterns_greedily(module, [to_shift])


def test_the_guilty_one_among_many_and_the_input_that_shows_it():
    module = products(20, wrong=13)
    found = miscompile(module, shifts)
    assert found.pattern == "to_shift"
    assert "test_check_results.py:" in found.summary
    assert f":{4 + 3 * 13}:" in found.excerpt
    expected = lathe.jit(module).call("f", *found.arguments)
    assert f"the result was {expected}," in found.message


def test_the_reduced_module_still_shows_it():
    small = miscompile(products(2, wrong=1), shifts, inputs=10).reduce()
    assert str(small).count("arith.muli") == 1
    assert miscompile(small, shifts).pattern == "to_shift"


def test_errors_and_reports_pickle():
    with pytest.raises(lathe.RewriteError) as caught:
        lathe.check_results(products(1, wrong=0), shifts)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value)
    assert (copy.report.compared, copy.report.findings[0].pattern) == (["f"], "to_shift")


def test_what_is_proved_is_not_run():
    report = lathe.check_results(products(2, wrong=None), shifts, prove=True)
    assert (report.compared, report.proved, report.inputs) == (["f"], ["f"], {"f": 0})


class Toy(lathe.Dialect, name="checked_toy"):
    pass


class Negate(Toy.Operation, name="negate", traits=[lathe.Pure, lathe.SameOperandsAndResultType]):
    input: Operand
    result: Result

    def fold(self, adaptor):
        return self.input


@lathe.conversion_pattern(Negate)
def convert_negate(op, adaptor, rewriter):
    rewriter.replace_op(op, arith.subi(arith.constant(op.input.type, 0), adaptor.input))


def by_conversion(module):
    target = lathe.ConversionTarget()
    target.add_illegal_dialect(Toy)
    target.add_legal_dialect("arith")
    lathe.apply_partial_conversion(module, target, [convert_negate])


def greedily(module):
    lathe.apply_patterns_greedily(module, [rule("lower", op(Negate, x), op("arith.subi", constant(0), x))])


@pytest.mark.parametrize("lowering", [by_conversion, greedily])
def test_the_users_lowering_does_not_hide_the_users_folder(lowering):
    Toy.load()
    module = unary("i32", '%r = "checked_toy.negate"(%a) : (i32) -> i32')
    assert (
        "the folder of 'checked_toy.negate'" in miscompile(module, "canonicalize", lowering=lowering).summary
    )


HELPER = """
func.func private @helper(%a: index) -> index {
  %n = arith.index_cast %a : index to i8
  %r = arith.index_cast %n : i8 to index
  return %r : index
}
func.func @main() -> index {
  %five = arith.constant 5 : index
  %r = call @helper(%five) : (index) -> index
  return %r : index
}"""


def test_a_private_function_may_be_fitted_to_its_callers_but_not_broken():
    assert not lathe.check_results(ir.Module.parse(HELPER), "sccp").findings
    assert miscompile(ir.Module.parse(HELPER), "canonicalize").function == "helper"


KERNEL = """
func.func @f(%a: tensor<?x?xf32>, %b: tensor<?x4xf32>, %c: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x4xf32>)
                     outs(%c : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}"""


@pytest.mark.parametrize(
    "pipeline",
    [
        "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-affine-loops,"
        "func.func(affine-loop-tile{tile-size=2})",
        "lathe-lower-to-llvm",
    ],
)
def test_a_lowering_can_be_checked(pipeline):
    report = lathe.check_results(ir.Module.parse(KERNEL), pipeline, inputs=40)
    assert (report.findings, report.compared) == ([], ["f"])
    assert report.inputs["f"] >= 40


@pytest.mark.parametrize(
    "options", [{"inputs": 0}, {"inputs": [1, 2]}, {"seed": "x"}, {"tolerance": -1}, {"time_limit": 0}]
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(lathe.UsageError, match=next(iter(options))):
        lathe.check_results(unary("index", *ROUND_TRIP), "cse", **options)
