"""The default lowering, `--check-results` and `--prove-rules`."""

import pytest

RULES = """
    x, y = lathe.var("x"), lathe.var("y")
    cancel = lathe.rule("cancel", lathe.op("arith.subi", lathe.op("arith.addi", x, y), y), x)

    @lathe.pattern("arith.addi")
    def in_python(op, rewriter): ...
"""
HIDDEN = """
    x, y = lathe.var("x"), lathe.var("y")
    LEVELS = {1: [lathe.rule("swap", lathe.op("arith.subi", x, y), lathe.op("arith.subi", y, x))]}
"""
TWICE = """
    from mlir.dialects import arith

    class Toy(lathe.Dialect, name="toy"): ...

    class Negate(Toy.Operation, name="negate", traits=[lathe.Pure, lathe.SameOperandsAndResultType]):
        input: lathe.Operand[ir.IntegerType]
        output: lathe.Result[ir.IntegerType]

        @staticmethod
        def get_canonicalization_patterns():
            x = lathe.var("x")
            return [lathe.rule("twice", lathe.op("toy.negate", lathe.op("toy.negate", x)), x)]

    @lathe.pattern(Negate)
    def to_arith(op, rewriter):
        rewriter.replace_op(op, arith.subi(arith.constant(op.output.type, 0), op.input))

    @lathe.register_pass("toy-to-arith")
    def lower(op):
        lathe.walk_and_apply_patterns(op, [to_arith])
"""
SUM = "func.func @f(%a: i32, %b: i32) -> i32 {\n%r = arith.subi %a, %b : i32\nreturn %r : i32\n}"


@pytest.mark.parametrize(
    "flag", ["--lathe-lower-to-llvm", "--pass-pipeline=builtin.module(cse,lathe-lower-to-llvm)"]
)
def test_the_default_lowering_needs_no_plugin(opt, flag):
    process = opt(flag, input=SUM)
    assert (process.returncode, process.err) == (0, "")
    assert "llvm.sub" in process.out


def test_help_lists_the_default_lowering(opt):
    assert "--lathe-lower-to-llvm" in opt("--help").out


def test_rules_are_proved_wherever_they_are_kept(opt, write):
    right, wrong = ["--load", write("right.py", RULES)], ["--load", write("wrong.py", HIDDEN)]
    process = opt(*right, "--prove-rules")
    assert process.returncode == 0
    assert process.out.endswith("1 proved, 0 refuted, 0 unknown; 1 pattern with a Python body left out\n")
    process = opt(*right, *wrong, "--prove-rules")
    assert process.returncode == 1
    assert "'swap'" in process.out
    assert "1 proved, 1 refuted, 0 unknown" in process.out


def test_a_dialects_rule_is_unknown_until_its_ops_have_a_meaning(opt, write):
    flags = ["--load", write("toy.py", TWICE), "--prove-rules"]
    process = opt(*flags)
    assert process.returncode == 1
    assert "0 proved, 0 refuted, 1 unknown" in process.out
    assert opt(*flags, "--lowering-pipeline=toy-to-arith").returncode == 0


def test_to_prove_nothing_is_no_success(opt):
    process = opt("--prove-rules")
    assert process.returncode == 1
    assert "found no rule" in process.err
