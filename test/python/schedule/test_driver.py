"""`apply_schedule`, and blame in scripts whoever runs them."""

import sys
from pathlib import Path

import pytest
from mlir import ir
from mlir.dialects import transform
from mlir.dialects.transform import interpreter, structured

import mlir_lathe as lathe
from scheduling import failure, script, tile

pytestmark = pytest.mark.usefixtures("context")

SOFTMAX = """!t = tensor<4x16xf32>
func.func @f(%a: !t, %o: !t) -> !t {
  %r = linalg.softmax dimension(1) ins(%a : !t) outs(%o : !t) -> !t
  return %r : !t
}"""
REVERSE = """func.func @f(%in: tensor<10xi32>, %out: tensor<10xi32>) -> tensor<10xi32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (9 - i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]} ins(%in : tensor<10xi32>) outs(%out : tensor<10xi32>) {
  ^bb0(%x: i32, %y: i32):
    linalg.yield %x : i32
  } -> tensor<10xi32>
  return %r : tensor<10xi32>
}"""
ROWS = tile("op", [2])
COLUMNS = "%u, %k = transform.structured.tile_using_for %tile tile_sizes [0, 8] : (!h) -> (!h, !h)"
UNROLL = "transform.loop.unroll %loop {factor = 2} : !h"
CANNOT = "transform.loop.unroll %tile {factor = 2} : !h"


def on_softmax(*steps):
    return script(*steps, op="linalg.softmax")


def test_each_transform_op_is_a_step():
    module = ir.Module.parse(SOFTMAX)
    report = lathe.apply_schedule(module, on_softmax(ROWS, UNROLL), trace=True)
    assert (report.changed, report.findings) == (True, [])
    assert report.stats["transform.loop.unroll"].applied == 1
    names = ["transform.structured.match", "transform.structured.tile_using_for", "transform.loop.unroll"]
    assert [step.pattern for step in report.trace] == names
    assert "scf.for" in [op.name for op in report.trace[1].inserted]
    assert str(module).count("linalg.softmax") == 2
    assert not lathe.apply_schedule(module, on_softmax()).changed


@pytest.mark.parametrize("checks", ["off", "default", "full"])
@pytest.mark.parametrize("atomic", [False, True])
def test_a_failure_names_the_op_and_its_line(checks, atomic):
    module = ir.Module.parse(SOFTMAX)
    before, function = str(module), module.body.operations[0]
    found = failure(lathe.apply_schedule, module, on_softmax(ROWS, CANNOT), checks=checks, atomic=atomic)
    assert (found.code, found.pattern) == ("transform-failed", "transform.loop.unroll")
    assert "at <schedule>:6:" in found.summary
    assert "failed to unroll" in found.message
    assert (str(module) == before) == atomic
    if checks != "off":
        assert function.name.value == "f"


def test_a_failure_that_was_silenced_is_not_blamed():
    silenced = f"transform.sequence %root : !h failures(suppress) {{ ^bb0(%r: !h): {CANNOT} }}"
    match = '%f = transform.structured.match ops{["func.func"]} in %root : (!h) -> !h'
    nested = "transform.foreach %f : !h { ^bb0(%g: !h):\n transform.loop.unroll %g {factor = 3} : !h }"
    lathe.apply_schedule(ir.Module.parse(SOFTMAX), on_softmax(ROWS, silenced))
    found = failure(lathe.apply_schedule, ir.Module.parse(SOFTMAX), on_softmax(ROWS, silenced, match, nested))
    assert "'transform.loop.unroll' at <schedule>:9:" in found.summary


def test_a_stale_handle_names_its_user_and_what_consumed_it():
    again = "%t2, %l2 = transform.structured.tile_using_for %op tile_sizes [1] : (!h) -> (!h, !h)"
    found = failure(lathe.apply_schedule, ir.Module.parse(SOFTMAX), on_softmax(ROWS, again))
    assert (found.code, "<schedule>:6:" in found.summary) == ("stale-handle", True)
    assert any("invalidated by" in note and "<schedule>:5:" in note for note in found.notes), found


def test_an_abort_is_a_finding_and_leaves_the_payload_alone():
    module = ir.Module.parse(REVERSE)
    found = failure(lathe.apply_schedule, module, script(tile("op", [5]), op="linalg.generic"))
    assert (found.code, "tile_using_for' at <schedule>:5:" in found.summary) == ("crash", True)
    assert "scf.for" not in str(module)


def test_a_warning_is_kept():
    module = ir.Module.parse("""func.func @f(%a: tensor<8xf32>, %s: tensor<f32>) -> tensor<f32> {
      %r = linalg.dot ins(%a, %a : tensor<8xf32>, tensor<8xf32>) outs(%s : tensor<f32>) -> tensor<f32>
      return %r : tensor<f32>
    }""")
    (found,) = lathe.apply_schedule(module, script(tile("op", [2], "forall"), op="linalg.dot")).findings
    assert (found.severity, "not thread safe" in found.summary) == ("warning", True)


def test_a_misspelt_name_is_a_warning():
    (found,) = lathe.apply_schedule(ir.Module.parse(SOFTMAX), script(ROWS, op="linalg.sofmax")).findings
    assert (found.severity, "looks for 'linalg.sofmax'" in found.summary) == ("warning", True)


def test_a_script_from_upstreams_builders_gets_the_lines_that_it_prints_on():
    built = ir.Module.create()
    built.operation.attributes["transform.with_named_sequence"] = ir.UnitAttr.get()
    with ir.InsertionPoint(built.body):
        main = transform.NamedSequenceOp("__transform_main", [transform.AnyOpType.get()], [])
    with ir.InsertionPoint(main.body):
        op = structured.MatchOp.match_op_names(main.bodyTarget, ["linalg.softmax"]).result
        structured.TileUsingForOp(op, sizes=[2])
        structured.TileUsingForOp(op, sizes=[1])
        transform.YieldOp()
    found = failure(lathe.apply_schedule, ir.Module.parse(SOFTMAX), built)
    assert "tile_sizes [1]" in str(built).splitlines()[found.location.start_line - 1]


def test_where_a_script_may_come_from(tmp_path):
    text = on_softmax(ROWS)
    (path := tmp_path / "rows.mlir").write_text(text)
    library = text.replace("__transform_main(%root: !h)", "rows(%root: !h {transform.readonly})")
    main = script("transform.include @rows failures(propagate) (%root) : (!h) -> ()").replace(
        "} }", "}\ntransform.named_sequence private @rows(!h {transform.readonly}) }"
    )
    for keywords in (
        {"script": path},
        {"script": library, "entry_point": "rows"},
        {"script": main, "libraries": [library]},
    ):
        module = ir.Module.parse(SOFTMAX)
        lathe.apply_schedule(module.body.operations[0], **keywords)
        assert "scf.for" in str(module)
    module = ir.Module.parse(SOFTMAX + "\n" + text)
    lathe.apply_schedule(module)
    assert "scf.for" in str(module)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no transform.named_sequence @__transform_main"),
        ({"script": on_softmax(), "entry_point": "main"}, "@main; it has @__transform_main"),
        ({"script": "rows.mlir"}, "pass a file as a pathlib.Path"),
        ({"script": Path("missing.mlir")}, "cannot read the script missing.mlir"),
        ({"script": 3}, "a script is a module"),
        ({"script": script().replace("%root: !h", "")}, "takes just the payload"),
        ({"script": on_softmax(), "checks": True}, "checks must be"),
    ],
)
def test_a_wrong_call(arguments, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.apply_schedule(ir.Module.parse(SOFTMAX), **arguments)


@pytest.mark.parametrize("runner", ["apply_schedule", "upstream", "preloaded"])
def test_a_miscompile_is_blamed_on_its_transform_op(runner, tmp_path):
    (path := tmp_path / "s.mlir").write_text(on_softmax(ROWS, COLUMNS, UNROLL))

    def upstream(module):
        parsed = ir.Module.parseFile(str(path))
        interpreter.apply_named_sequence(module.operation, parsed.body.operations[0], parsed)

    run = {
        "apply_schedule": lambda module: lathe.apply_schedule(module, path),
        "upstream": upstream,
        "preloaded": f"transform-preload-library{{transform-library-paths={path}}},transform-interpreter",
    }[runner]
    found = failure(lathe.check_results, ir.Module.parse(SOFTMAX), run, inputs=5)
    assert f"the transform op 'transform.structured.tile_using_for' at {path}:6:" in found.summary


def test_lathe_opt_explains_a_script(run, write):
    write("in.mlir", SOFTMAX + "\n" + on_softmax(ROWS, CANNOT))
    process = run(
        Path(sys.executable).with_name("lathe-opt"), "in.mlir", "--transform-interpreter", "--explain"
    )
    assert process.returncode == 1
    assert "the transform op 'transform.loop.unroll' at in.mlir:11:" in process.err
