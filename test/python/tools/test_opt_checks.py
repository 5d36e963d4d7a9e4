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


def test_results_that_agree_are_silent_and_the_passes_run_once(opt, write):
    write("plug.py", "lathe.register_pass('speak')(lambda op: print('spoken'))")
    process = opt("--load=plug.py", "--speak", "--canonicalize", "--check-results", input=SUM)
    assert (process.returncode, process.err, process.out.count("spoken")) == (0, "", 1)
    assert "arith.subi" in process.out


def test_a_miscompile_is_blamed_and_reduced(opt, write, tmp_path):
    write(
        "plug.py",
        f"{HIDDEN}\n    lathe.register_pass('swap')(lambda op: lathe.walk_and_apply_patterns(op, LEVELS[1]))",
    )
    source = SUM.replace("%r = arith.subi %a", "%0 = arith.muli %a, %a : i32\n%r = arith.subi %0")
    flags = ["--load=plug.py", "--cse", "--swap", "--check-results", "--check-results-inputs=20"]
    process = opt(*flags, "--check-results-reduce=small.mlir", "-o=out.mlir", input=source)
    assert (process.returncode, (tmp_path / "out.mlir").exists()) == (1, False)
    assert "<stdin>:3:6: error: [miscompile] pattern 'swap' (plug.py:3) in pass 'swap'" in process.err
    assert "muli" not in (tmp_path / "small.mlir").read_text()
    assert "[miscompile]" in opt(*flags, "small.mlir").err


def test_a_users_dialect_is_compared_through_its_lowering(opt, write):
    source = SUM.replace("arith.subi %a, %b : i32", '"toy.negate"(%a) : (i32) -> i32')
    flags = ["--load", write("toy.py", TWICE), "--cse", "--check-results"]
    process = opt(*flags, input=source)
    assert process.returncode == 1
    assert "no function could be compared" in process.err
    assert "toy.negate" in process.err
    assert opt(*flags, "--lowering-pipeline=toy-to-arith", input=source).returncode == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--check-results"], "no pass ran"),
        (["--cse", "--check-results", "--no-implicit-module"], "needs a module"),
        (["--cse", "--check-results", "--check-results-seed=one"], "takes a whole number, not 'one'"),
        (["--cse", "--check-results-seed=1"], "does nothing without --check-results"),
    ],
)
def test_slips_in_checking_results(opt, flags, message):
    process = opt(*flags, input=SUM)
    assert process.returncode == 1
    assert message in process.err


def test_an_array_may_outlive_its_chunk(opt, write):
    plugin = """
        import atexit

        @lathe.register_pass("keep")
        def keep(op):
            weights = lathe.to_numpy(op.body.operations[0].value)
            atexit.register(lambda: print(weights.sum()))
    """
    source = f"%0 = arith.constant dense<{list(range(2000))}> : tensor<2000xi32>"
    process = opt("--load", write("keep.py", plugin), "--keep", "-o=/dev/null", input=source)
    assert (process.returncode, process.out) == (0, f"{sum(range(2000))}\n")
