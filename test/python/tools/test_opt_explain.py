"""What `--explain` and `--trace-html` see of MLIR's own passes."""

import json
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


@pytest.mark.parametrize(
    ("op", "code", "patterns"),
    [
        ("ping", "pattern-cycle", ["ping", "pong"]),
        ("again", "self-match", ["again"]),
        ("idle", "empty-change", ["idle"]),
    ],
)
def test_a_loop_gets_the_same_finding_under_our_driver_and_under_the_pass(opt, write, op, code, patterns):
    summaries = []
    # Our own bound would end the first too, but takes seconds.
    for canonicalize in "--canonicalize=max-num-rewrites=50", "--canonicalize=disable-patterns=None":
        process = opt("--load", write("toy.py", TOY), canonicalize, "--explain", input=toy(op))
        assert [(line, found) for line, _, found in findings(process)] == [("2", code)]
        assert all(f"pattern 'on_{name}' (toy.py:" in process.err for name in patterns)
        summaries.append(re.search(rf"\[{code}\] (.*)", process.err)[1])
    assert summaries[0] == summaries[1]


@CANONICALIZE
def test_a_pattern_that_applies_in_every_iteration(opt, write, canonicalize):
    flags = ["--load", write("toy.py", TOY), canonicalize]
    process = opt(*flags, "--explain", input=toy("wrapped"))
    assert (process.returncode, process.out) == (0, opt(*flags, input=toy("wrapped")).out)
    assert findings(process) == [("2", "warning", "self-match")]
    assert "the IR now has 10 of 'math.exp'" in process.err
    assert "pattern 'on_wrapped'" in process.err


def test_a_pass_in_which_the_ir_explodes_is_stopped(opt, write):
    write(
        "impatient.py",
        "from mlir_lathe.watch.loops import Loops\nLoops._MOST_GROWTH = Loops._OPS_READ_AWAKE = 0",
    )
    flags = ["--load", write("toy.py", TOY), "--load=impatient.py", "--canonicalize=disable-patterns=None"]
    process = opt(*flags, "--explain", input=toy("growing"))
    assert (process.returncode, findings(process)) == (1, [("2", "error", "self-match")])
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


LOOPS = """
func.func @f{n}(%m: memref<8xf32>, %x: f32, %c: i1) -> f32 {{
  %r = affine.for %i = 0 to 8 iter_args(%sum = %x) -> f32 {{
    affine.for %j = 0 to 8 {{
      %v = affine.load %m[%j] : memref<8xf32>
      scf.if %c {{
        affine.store %v, %m[%i] : memref<8xf32>
      }}
    }}
    %next = arith.addf %sum, %x : f32
    affine.yield %next : f32
  }}
  return %r : f32
}}"""


def test_the_patterns_of_mlirs_conversions_replace_their_ops(opt, tmp_path):
    pipeline = "func.func(affine-loop-unroll),lower-affine,canonicalize,cse,convert-scf-to-cf"
    source = "".join(LOOPS.format(n=n) for n in range(3))
    assert (
        opt(f"--pass-pipeline=builtin.module({pipeline})", "--trace-html=page.html", input=source).err == ""
    )
    runs = {run.pass_name: run for run in traces(tmp_path / "page.html")}
    for name, op, pattern in [
        ("lower-affine", "affine.for", "AffineForLowering"),
        ("convert-scf-to-cf", "scf.for", "ForLowering"),
    ]:
        run = runs[name]
        assert "rollback" not in {step.kind for step in run}
        loops = [history for history in run.find(op) if history.name == op]
        assert len(loops) == 6
        for history in loops:
            ends = [(change.action, run[change.step].pattern) for change in history.changes[-2:]]
            assert ends == [("replaced", pattern), ("erased", pattern)]
        assert "arith.addf" not in {op.name for step in run for op in step.inserted}
        assert op not in run.ir()


def test_a_nested_run_knows_its_pass_and_alone_has_its_changes(opt, tmp_path):
    source = FOLDS.replace("func @f", "func private @f") + (
        "func.func @g(%a: i32) -> i32 { %0 = call @f(%a) : (i32) -> i32 return %0 : i32 }"
    )
    assert opt("--inline", "--trace-html=page.html", input=source).err == ""
    *nested, outer = runs = traces(tmp_path / "page.html")
    *inner, whole = [json.loads(run.to_json()) for run in runs]
    assert {(each["pass"], each["within"]) for each in inner} == {("canonicalize", "inline")}
    assert all(whole["order"][0] < each["order"][0] < each["order"][1] < whole["order"][1] for each in inner)
    erasers = [step.kind for run in runs for step in run if "arith.ori" in [op.name for op in step.erased]]
    assert (erasers, outer.pass_name, len(nested) > 1) == (["fold", "nested"], "inline", True)
