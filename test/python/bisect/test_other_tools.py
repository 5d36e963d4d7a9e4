"""Blame inside another program. The questions are about the text, which is quicker than running it."""

import pytest
from mlir import ir

import mlir_lathe as lathe
from opt_tools import LATHE_OPT, LOW_BYTE, TWICE, script_tool, tool_without

pytestmark = pytest.mark.usefixtures("context")


@pytest.fixture
def tool():
    return lathe.OptTool(LATHE_OPT)


def has_cast(module):
    return "index_cast" in str(module)


def test_a_pattern_in_a_nested_pipeline_is_blamed_at_its_line(tool):
    passes = tool.passes("--pass-pipeline='builtin.module(cse,func.func(canonicalize,cse),symbol-dce)'")
    with pytest.raises(lathe.RewriteError) as caught:
        lathe.check_results(tool.parse(TWICE + LOW_BYTE, source_name="in.mlir"), passes, inputs=20)
    (found,) = caught.value.report.findings
    assert (found.pass_name, found.pattern, found.function) == ("canonicalize", "IndexCastOfIndexCast", "low")
    assert found.excerpt.startswith("in.mlir:9:8")


def test_python_steps_and_the_tools_mix(tool):
    def transform(module):
        lathe.canonicalize(module.body.operations[0])
        tool.passes("--canonicalize")(module)

    module = ir.Module.parse(TWICE + LOW_BYTE)
    assert lathe.bisect(module, transform, has_cast).source == "lathe-opt"
    ours = lathe.bisect(module, transform, lambda m: str(m).count("addi") == 2)
    assert (ours.kind, ours.pass_name) == ("fold", None)


def test_a_fold_is_not_blamed_on_a_pattern(tool):
    module = ir.Module.parse(LOW_BYTE + TWICE)
    culprit = lathe.bisect(module, tool.passes("--canonicalize"), lambda m: str(m).count("addi") == 2)
    assert (culprit.kind, culprit.op, culprit.location.start_line) == ("fold", "arith.addi", 8)


def test_a_conversion_that_fails_when_it_is_cut_short_is_blamed_on_one_pattern(tool):
    module = ir.Module.parse("""
        func.func @f(%i: index, %m: memref<8xi32>) -> i32 {
          %j = affine.apply affine_map<(i) -> (i + 1)>(%i)
          %k = affine.min affine_map<(i) -> (i, 7)>(%j)
          %r = affine.load %m[%i] : memref<8xi32>
          return %r : i32
        }""")
    culprit = lathe.bisect(module, tool.passes("--lower-affine"), lambda m: "minsi" not in str(m))
    assert (culprit.pattern, culprit.location.start_line) == ("AffineMinLowering", 4)


def test_a_tool_that_ignores_the_counter_is_noticed(tmp_path):
    deaf = lathe.OptTool(tool_without(tmp_path, "mlir-debug-counter"))
    culprit = lathe.bisect(
        ir.Module.parse(LOW_BYTE), deaf.passes("--cse --canonicalize --symbol-dce"), has_cast
    )
    assert (culprit.pass_name, culprit.pattern) == ("canonicalize", None)
    assert "deaf-opt ignores" in str(culprit)


def test_a_tool_that_ignores_all_flags_for_debugging_is_blamed_as_a_whole(tmp_path):
    deaf = lathe.OptTool(tool_without(tmp_path, "mlir-debug-counter", "log-actions-to", "mlir-print-ir"))
    culprit = lathe.bisect(ir.Module.parse(LOW_BYTE), deaf.passes("--cse --canonicalize"), has_cast)
    assert culprit.pass_name == "deaf-opt --cse --canonicalize"
    assert "no single pass" in str(culprit)


def test_runs_grow_with_the_logarithm_of_the_attempts(tmp_path):
    counting = lathe.OptTool(
        script_tool(tmp_path, "counting-opt", f'echo >> {tmp_path}/runs; exec "$OPT" "$@"')
    )
    others = [TWICE.replace("twice", f"f{number}") for number in range(100)]
    module = ir.Module.parse("".join([*others[:61], LOW_BYTE, *others[61:]]))
    assert lathe.bisect(module, counting.passes("--canonicalize"), has_cast).pattern == "IndexCastOfIndexCast"
    assert len((tmp_path / "runs").read_text()) <= 16
