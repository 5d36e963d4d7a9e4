"""What `--explain` and `--trace-html` see of MLIR's own passes."""

import re

import pytest

import mlir_lathe as lathe

UNUSED = """\
%a = arith.constant 1 : i32
%b = arith.addi %a, %a : i32
"""
FOLDS = """\
func.func @f(%a: i32) -> i32 {
  %c = arith.constant 1 : i32
  %0 = arith.ori %a, %a : i32
  %1 = arith.addi %0, %c : i32
  %2 = arith.addi %1, %c : i32
  return %2 : i32
}
"""
# With an option that our driver has not, MLIR's pass runs itself, and only its actions tell what it does.
CANONICALIZE = pytest.mark.parametrize(
    "canonicalize", ["--canonicalize", "--canonicalize=disable-patterns=None"], ids=["ours", "actions"]
)
TOY = """
    class Toy(lathe.Dialect, name="toy"): ...

    def define(name, body):
        pattern = lathe.pattern(f"toy.{name}", name=f"on_{name}")(body)

        class Op(Toy.Operation, name=name, traits=[lathe.Pure]):
            input: lathe.Operand[ir.Type]
            output: lathe.Result[ir.Type]

            @staticmethod
            def get_canonicalization_patterns():
                return [pattern]

    def becoming(name):
        def replace(op, rewriter):
            rewriter.replace_op(op, rewriter.create(name, [op.input], [op.output.type]))

        return replace

    def idle(op, rewriter):
        with rewriter.modify_in_place(op):
            pass

    def grow(op, rewriter):
        inner = rewriter.create("math.exp", [op.input], [op.output.type])
        rewriter.replace_op(op, rewriter.create("toy.growing", [inner.result], [op.output.type]))

    def wrap_users(op, rewriter):
        with rewriter.insert_after(op):
            new = rewriter.create("math.exp", [op.output], [op.output.type])
        rewriter.replace_all_uses_except(op.output, new.result, new)

    define("ping", becoming("toy.pong"))
    define("pong", becoming("toy.ping"))
    define("again", becoming("toy.again"))
    define("wrapped", wrap_users)
    define("growing", grow)
    define("idle", idle)
    define("broken", becoming("math.absi"))
"""


def toy(name):
    return f'func.func @f(%a: f32) -> f32 {{\n%r = "toy.{name}"(%a) : (f32) -> f32\nreturn %r : f32\n}}'


def findings(process):
    """The line, severity and code of each."""
    return re.findall(r"^<stdin>:(\d+):\d+: (\w+): \[([\w-]+)\]", process.err, re.MULTILINE)


def traces(page):
    documents = re.findall(
        r'<script type="application/json">(.*?)</script>', page.read_text(encoding="utf-8")
    )
    return [lathe.Trace.from_json(document) for document in documents]


@pytest.mark.parametrize(
    "flag", ["--canonicalize", "--canonicalize=disable-patterns=None", "--int-range-optimizations"]
)
def test_a_module_that_a_pass_empties(opt, flag):
    process = opt(flag, "--explain", input=UNUSED)
    assert (process.returncode, process.out.split()) == (0, ["module", "{", "}"])
    assert findings(process) == [("2", "warning", "dead-code")]
    assert f"in pass '{flag[2:].partition('=')[0]}'" in process.err
    assert opt(flag, input=UNUSED).err == ""


@pytest.mark.parametrize("flag", ["--convert-arith-to-llvm", "--strip-debuginfo"])
def test_unused_ops_that_are_lowered_or_kept_are_not_called_erased(opt, flag):
    assert opt(flag, "--explain", input="%a = ub.poison : i32\n%b = arith.extsi %a : i32 to i64").err == ""


def test_a_clean_run_is_silent_and_gives_the_same_output(opt):
    pipeline = ["--cse", "--canonicalize=top-down=false", "--inline", "--convert-to-llvm"]
    process = opt(*pipeline, "--explain", input=FOLDS)
    assert (process.returncode, process.err, process.out) == (0, "", opt(*pipeline, input=FOLDS).out)


@CANONICALIZE
@pytest.mark.parametrize(
    ("op", "code", "patterns"),
    [
        ("ping", "pattern-cycle", ["ping", "pong"]),
        ("again", "self-match", ["again"]),
        ("idle", "empty-change", ["idle"]),
    ],
)
def test_a_loop_is_ended_and_named(opt, write, canonicalize, op, code, patterns):
    if canonicalize == "--canonicalize":
        canonicalize += "=max-num-rewrites=50"  # Our own bound would end it too, but takes seconds.
    process = opt("--load", write("toy.py", TOY), canonicalize, "--explain", input=toy(op))
    assert [(line, found) for line, _, found in findings(process)] == [("2", code)]
    assert all(f"pattern 'on_{name}' (toy.py:" in process.err for name in patterns)


@CANONICALIZE
def test_a_pattern_that_applies_in_every_iteration(opt, write, canonicalize):
    flags = ["--load", write("toy.py", TOY), canonicalize]
    process = opt(*flags, "--explain", input=toy("wrapped"))
    assert (process.returncode, process.out) == (0, opt(*flags, input=toy("wrapped")).out)
    assert [found[:2] for found in findings(process)] == [("2", "warning")]
    assert "pattern 'on_wrapped'" in process.err


def test_a_pass_in_which_the_ir_explodes_is_stopped(opt, write):
    write(
        "impatient.py",
        "from mlir_lathe.cli.opt_parts import Loops\nLoops._MOST_GROWTH = Loops._OPS_READ_AWAKE = 0",
    )
    flags = ["--load", write("toy.py", TOY), "--load=impatient.py", "--canonicalize=disable-patterns=None"]
    process = opt(*flags, "--explain", input=toy("growing"))
    assert (process.returncode, findings(process)) == (1, [("2", "error", "no-convergence")])
    assert "pattern 'on_growing'" in process.err


@CANONICALIZE
def test_the_pattern_that_left_invalid_ir(opt, write, canonicalize):
    process = opt("--load", write("toy.py", TOY), "--cse", canonicalize, "--explain", input=toy("broken"))
    assert (process.returncode, findings(process)) == (1, [("2", "error", "invalid-ir")])
    assert re.search(r"pattern 'on_broken' \(toy.py:\d+\).* left IR that does not verify", process.err)


def test_a_python_pass_that_left_invalid_ir(opt, write):
    write(
        "plug.py",
        "lathe.register_pass('unend', op='func.func')(lambda op: op.entry_block.operations[-1].erase())",
    )
    process = opt("--load=plug.py", "--unend", "--explain", input=FOLDS)
    assert "[invalid-ir] pass 'unend' (plug.py:2) left IR that does not verify" in process.err
    assert "- func.return %2 : i32" in process.err


def test_the_patterns_that_a_failed_conversion_tried(opt):
    source = """func.func @f(%a: tensor<*xf32>) -> tensor<*xf32> {
      %r = tosa.abs %a : (tensor<*xf32>) -> tensor<*xf32>
      return %r : tensor<*xf32> }"""
    process = opt("--pass-pipeline=builtin.module(func.func(tosa-to-linalg))", "--explain", input=source)
    assert (process.returncode, findings(process)) == (1, [("2", "error", "patterns-declined")])
    assert "pass 'tosa-to-linalg' could not legalize 'tosa.abs'" in process.err
    assert re.search(r"tried MLIR's pattern '.*AbsOp", process.err)

    flag = re.search(r"help: add (\S+)", process.err)[1]
    assert (
        "** Failure"
        in opt("--pass-pipeline=builtin.module(func.func(tosa-to-linalg))", flag, input=source).err
    )


def test_an_op_for_which_a_conversion_has_no_pattern(opt):
    source = """func.func @f(%a: tensor<2xf32>) -> tensor<2xf32> {
      %0 = tosa.abs %a : (tensor<2xf32>) -> tensor<2xf32>
      %r = tosa.custom %0 {operator_name = "a", domain_name = "b", implementation_attrs = ""}
        : (tensor<2xf32>) -> tensor<2xf32>
      return %r : tensor<2xf32> }"""
    process = opt("--pass-pipeline=builtin.module(func.func(tosa-to-linalg))", "--explain", input=source)
    assert findings(process) == [("3", "error", "no-pattern")]
    assert "tried" not in process.err


def test_another_handler_of_actions_gets_them_too(opt):
    process = opt("--cse", "--explain", "--log-actions-to=-", input=UNUSED)
    assert (process.returncode, findings(process)) == (0, [("2", "remark", "dead-code")])
    assert "pass-execution" in process.out


@CANONICALIZE
def test_the_trace_has_each_pass_on_each_function(opt, tmp_path, canonicalize):
    pipeline = (
        f"builtin.module(func.func({canonicalize[2:].replace('=', '{', 1)}{'}' * ('=' in canonicalize)},cse))"
    )
    source = FOLDS + FOLDS.replace("@f", "@g")
    assert opt(f"--pass-pipeline={pipeline}", "--trace-html=page.html", input=source).err == ""
    runs = traces(tmp_path / "page.html")
    assert [(run.pass_name, run.function.lstrip("@")) for run in runs] == [
        (name, function) for function in "fg" for name in ("canonicalize", "cse")
    ]
    erased = {op.name: step for step in runs[0] for op in step.erased}
    assert erased["arith.ori"].kind == ("fold" if canonicalize == "--canonicalize" else "driver")
    step = next(step for step in runs[0] if step.pattern)
    assert (step.pattern, step.location) == ("AddIAddConstant", "<stdin>:5:8")
    assert runs[0].declines
    assert runs[0].ir().count("arith.addi") == 1


def test_the_trace_of_one_of_mlirs_conversions_and_of_a_python_pass(opt, write, tmp_path):
    write("plug.py", "lathe.register_pass('tidy', op='func.func')(lambda op: lathe.canonicalize(op))")
    flags = ["--load=plug.py", "--tidy", "--convert-to-llvm", "--trace-html=page.html"]
    assert opt(*flags, input=FOLDS).err == ""
    tidy, convert = traces(tmp_path / "page.html")
    assert (tidy.pass_name, convert.pass_name) == ("tidy", "convert-to-llvm")
    step = next(step for step in convert if step.op == "arith.addi")
    assert "AddIOp" in step.pattern
    assert "llvm.add" in [op.name for op in step.inserted]
    assert convert[-1].kind == "commit"
    assert "arith" not in convert.ir()
