"""`OptTool`, with `lathe-opt` as the other program."""

import pickle

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.external import generic
from mlir_lathe.external.pipelines import flatten, nest
from opt_tools import DOUBLE, ENDLESS, LATHE_OPT, ORPHANED, PLUGIN, TWICE, script_tool

pytestmark = pytest.mark.usefixtures("context")


@pytest.fixture
def tool():
    return lathe.OptTool(LATHE_OPT)


def finding_of(call, *args):
    with pytest.raises(lathe.RewriteError) as caught:
        call(*args)
    return caught.value.report.findings[0]


def test_passes_change_a_module_in_place_and_keep_the_lines_of_its_file(tool, write):
    path = write("in.mlir", TWICE)
    module = tool.parse(path)
    passes = pickle.loads(pickle.dumps(tool.passes("--canonicalize")))
    assert passes(module) is module
    add, _ = module.body.operations[0].body.blocks[0].operations
    assert (add.name, add.location) == ("arith.addi", ir.Location.file(str(path), 4, 8))


def test_python_patterns_work_on_the_tools_own_ops(write):
    own = lathe.OptTool(LATHE_OPT, ["--load", write("own.py", PLUGIN)])
    module = own.parse(DOUBLE)
    x = lathe.var("x")
    twice = lathe.rule(
        "twice", lathe.op("own.double", x), lathe.op("own.double", lathe.op("arith.addi", x, x))
    )
    lathe.walk_and_apply_patterns(module, [twice])
    assert "%0 = arith.addi %arg0, %arg0 : i32\n    %1 = own.double %0 : i32" in own.print(module)


def test_weights_in_resources_make_the_way_there_and_back(tool):
    module = tool.parse("""
        func.func @f() -> tensor<2xi8> {
          %r = arith.constant dense_resource<weights> : tensor<2xi8>
          return %r : tensor<2xi8>
        }
        {-# dialect_resources: {builtin: {weights: "0x010000000507"}} #-}""")
    assert list(lathe.jit(tool.passes("--cse")(module)).call("f")) == [5, 7]


def test_a_crash_names_the_pass_and_the_function_and_changes_nothing(tool):
    module = tool.parse(TWICE + ORPHANED)
    before = str(module)
    found = finding_of(tool.passes("--cse --buffer-hoisting"), module)
    assert (found.code, found.pass_name, found.function) == ("crash", "buffer-hoisting", "orphaned")
    assert str(module) == before


def test_a_crash_names_the_pattern_and_its_op(write):
    own = lathe.OptTool(LATHE_OPT)
    passes = own.passes(["--load", write("own.py", PLUGIN), "--own-abort"])
    found = finding_of(passes, passes.tool.parse(DOUBLE))
    assert (found.pattern, found.function, found.location.start_line) == ("own_abort", "f", 2)


def test_a_crash_in_the_verifier_names_the_pass_before_it(write):
    fragile = """
class Fragile(Own.Operation, name="fragile"):
    def verify_invariants(self):
        os.abort()

@lathe.register_pass("own-add-fragile")
def add_fragile(module):
    ir.Operation.create("own.fragile", loc=module.location, ip=ir.InsertionPoint(module.body))
"""
    flags = ["--load", write("own.py", PLUGIN + fragile), "--cse", "--own-add-fragile", "--symbol-dce"]
    found = finding_of(lathe.OptTool(LATHE_OPT).passes(flags), ir.Module.parse(TWICE))
    assert found.pass_name == "own-add-fragile"
    assert found.summary.startswith("verifying or printing the result of pass 'own-add-fragile' crashed")


def test_a_hang_is_ended():
    tool = lathe.OptTool(LATHE_OPT, time_limit=1)
    found = finding_of(tool.passes("--canonicalize"), ir.Module.parse(ENDLESS))
    assert (found.code, found.pass_name) == ("hang", "canonicalize")


def test_memory_is_limited(tmp_path):
    tool = lathe.OptTool(
        script_tool(tmp_path, "limit-opt", "cat >/dev/null; ulimit -d"), memory_limit=1 << 30
    )
    assert tool.run("", []).output == f"{1 << 20}\n"


def test_a_conversion_that_fails_says_what_it_tried(tool):
    module = ir.Module.parse("""func.func @f(%a: tensor<*xf32>) -> tensor<*xf32> {
        %r = tosa.abs %a : (tensor<*xf32>) -> tensor<*xf32>
        return %r : tensor<*xf32> }""")
    found = finding_of(tool.passes("-p builtin.module(func.func(tosa-to-linalg))"), module)
    assert (found.code, found.location.start_line) == ("patterns-declined", 2)
    assert "tried pattern 'PointwiseConverter<tosa::AbsOp>'" in found.message


def test_a_pass_that_fails_is_a_finding(tool):
    found = finding_of(tool.passes("--transform-interpreter"), tool.parse(TWICE))
    assert found.code == "pass-failed"
    assert "__transform_main" in found.summary


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--canonicalise", "Did you mean '--canonicalize'"),
        ("--pass-pipeline=builtin.module(canonicalise)", "does not refer to a registered pass"),
        ("--canonicalize=no-such=1", "no such option"),
        ("canonicalize", "is no flag"),
        ("--cse -o out.mlir", "leave out -o"),
        ("--cse '", "No closing quotation"),
    ],
)
def test_wrong_flags_are_slips(tool, flags, message):
    with pytest.raises(lathe.UsageError, match=message):
        tool.passes(flags)(ir.Module.parse(TWICE))


def test_a_wrong_program_or_input_is_a_slip(tool, tmp_path):
    with pytest.raises(lathe.UsageError, match="no program 'no-such-opt' on PATH"):
        lathe.OptTool("no-such-opt")
    with pytest.raises(lathe.UsageError, match=r"did not print a module .* it printed 'hello'"):
        lathe.OptTool(script_tool(tmp_path, "hello-opt", "echo hello")).parse(TWICE)
    with pytest.raises(lathe.UsageError, match=r"in\.mlir:1:1: error: Dialect `own' not found"):
        tool.parse("own.double", source_name="in.mlir")


@pytest.mark.parametrize(
    ("newer", "reason"),
    [
        ('s/"arith.muli"/"arith.square"/', "arith.square"),
        ("/arith.muli/s/<{/<{saturate, /", "unknown property 'saturate'"),
        ("/arith.muli/s/overflow<none>/overflow<wrap>/", "IntegerOverflowFlags"),
    ],
)
def test_only_the_function_that_a_newer_mlir_wrote_otherwise_is_unchecked(tmp_path, newer, reason):
    tool = lathe.OptTool(script_tool(tmp_path, "new-opt", f""""$OPT" "$@" | sed '{newer}'"""))
    square = TWICE.replace("twice", "square").replace("addi %same", "muli %same")
    module = ir.Module.parse(TWICE + square)
    report = lathe.check_results(module, tool.passes("--canonicalize"), allow_unchecked=True, inputs=3)
    assert report.compared == ["twice"]
    assert "new-opt writes IR that this version of MLIR cannot read" in report.skipped["square"]
    assert reason in report.skipped["square"]


def test_the_tool_gets_back_what_we_cannot_read(context):
    source = "memref.global @g : memref<i32>\n" + TWICE
    source += "func.func @user() {\n%g = memref.get_global @g : memref<i32>\nreturn\n}"
    text = generic.write(ir.Module.parse(source).operation).replace("<{sym_name", "<{shiny, sym_name")
    module = generic.read(text, context, "new-opt")
    assert [bool(generic.why_unreadable(op.operation)) for op in module.body] == [True, False, True]
    assert generic.write(module.operation).count("shiny") == 1
    assert "memref.get_global" in generic.write(module.operation)


def test_a_new_property_that_says_nothing_is_no_obstacle(context):
    text = generic.write(ir.Module.parse(TWICE).operation).replace(
        "<{overflowFlags", "<{exact = false, overflowFlags"
    )
    assert not generic.why_unreadable(generic.read(text, context, "new-opt").operation)


def test_a_pipeline_is_taken_apart_and_put_together():
    text = "builtin.module(a{x={1,2} y='(,'},func.func(b,c{p=func.func(d)}),e)"
    elements = flatten(text)
    assert [(each.name, len(each.anchors)) for each in elements] == [("a", 1), ("b", 2), ("c", 2), ("e", 1)]
    assert nest(elements) == text
