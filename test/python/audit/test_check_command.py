"""`lathe-check`, on suites for `lathe-opt`."""

from xml.etree import ElementTree

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.audit.tracing import trace_passes
from mlir_lathe.cli.check import main
from opt_tools import DOUBLE, LATHE_OPT, LOW_BYTE, ORPHANED, PLUGIN, TWICE, script_tool

RUN = "// RUN: my-opt %s --cse --canonicalize --split-input-file | FileCheck %s\n"
EXTERNAL = TWICE.replace("%r = arith.addi %same, %a : i32", '%r = "other.op"(%same) : (i32) -> i32')


@pytest.fixture
def check(command):
    return lambda *words: command(main, "--tool", f"my-opt={LATHE_OPT}", "--inputs=20", *words)


def test_a_suite_is_summed_up_by_cause_and_can_be_adopted(check, write, tmp_path):
    write("t/a.mlir", f"{RUN}{TWICE}// -----\n{LOW_BYTE}")
    write("t/b.mlir", RUN + LOW_BYTE)
    write("t/c.mlir", "// RUN: not my-opt %s --cse\nbad\n")
    write("t/d.mlir", RUN.replace("--cse", "--allow-unregistered-dialect") + EXTERNAL)
    first = check("t", "--junit=out.xml", "--write-known=known.txt")
    assert (first.returncode, first.err) == (1, "")
    assert first.out.count("[miscompile]") == 1
    for text in (
        "pattern 'IndexCastOfIndexCast' (lathe-opt) in pass 'canonicalize' changes what @low computes",
        "--> t/a.mlir:11:8  %r = arith.index_cast %byte : i8 to index",
        "also t/b.mlir:2 @low",
        "t/d.mlir:2 @twice",
        "passed over: it expects errors\n  t/c.mlir:1",
    ):
        assert text in first.out
    assert first.out.endswith("\n1 same, 2 different, 1 unchecked in 4 tests; 1 run passed over\n")
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "2", "1", "1"]

    write("t/a.mlir", f"{RUN}\n\n{TWICE}")
    adopted = check("t", "--known=known.txt")
    assert adopted.returncode == 0
    assert "1 different (1 known), 1 unchecked (1 known)" in adopted.out
    assert "are gone\n  t/a.mlir @low miscompile in canonicalize by IndexCastOfIndexCast" in adopted.out

    write("t/d.mlir", RUN.replace("--cse", "--allow-unregistered-dialect") + EXTERNAL.replace("twice", "new"))
    assert check("t/d.mlir", "--known=known.txt").returncode == 1


def test_a_second_run_line_adds_no_place(check, write):
    write("a.mlir", RUN + RUN.replace("--cse", "") + TWICE + LOW_BYTE + LOW_BYTE.replace("@low", "@other"))
    assert [line for line in check("a.mlir").out.splitlines() if "also" in line] == [
        "  also a.mlir:14 @other"
    ]


def test_a_crash_on_a_whole_chunk_points_at_its_start(check, write):
    write("a.py", "import os\nlathe.register_pass('die')(lambda module: os.abort())\n")
    write("a.mlir", f"// RUN: my-opt %s --load %S/a.py --die --split-input-file\n{TWICE}")
    assert "--> a.mlir:1:1" in check("a.mlir").out


def test_the_steps_of_a_test_are_traced(context):
    tool = lathe.OptTool(LATHE_OPT)
    (trace,) = trace_passes(ir.Module.parse(LOW_BYTE + TWICE), tool.passes("--symbol-dce --canonicalize"))
    assert trace.pass_name == "canonicalize"
    assert [step.pattern for step in trace] == [None, "IndexCastOfIndexCast"]
    (zero,) = trace.find("arith.constant")
    assert "erased" in str(zero)


def test_a_lowering_serves_the_tools_own_ops_and_a_second_tool_is_asked(check, write, tmp_path):
    write("own.py", PLUGIN)
    write("a.mlir", "// RUN: my-opt --load %S/own.py %s --own-to-mul\n" + DOUBLE)
    fixed = 'for each do shift; set -- "$@" "$(echo "$each" | sed s/to-mul/to-add/)"; done; exec "$OPT" "$@"'
    process = check(
        "a.mlir", "--lowering", "--own-to-add", "--second-tool", script_tool(tmp_path, "new-opt", fixed)
    )
    assert "pattern 'own_to_mul' (lathe-opt) in pass 'own-to-mul' changes what @f computes" in process.out
    assert "with new-opt: unchecked: its passes do just what the lowering does" in process.out


def test_a_crash_is_reduced_to_a_test_of_its_own(check, write, tmp_path):
    write("a.mlir", f"// RUN: my-opt %s --cse --buffer-hoisting --symbol-dce\n{ORPHANED}")
    process = check("a.mlir", "--reduce=small")
    assert process.returncode == 1
    assert "small/crash-in-buffer-hoisting.mlir is a small test" in process.out
    small = (tmp_path / "small/crash-in-buffer-hoisting.mlir").read_text()
    assert small.splitlines()[0].endswith("lathe-opt %s --buffer-hoisting")
    assert "memref.alloc" in small


def test_what_is_broken_or_empty_is_never_success(check, write):
    write("a.mlir", f"// RUN: my-opt %s --canonicalise\n// RUN: no-such-opt %s --cse\n{TWICE}")
    write("all.txt", "* * *\n")
    process = check("a.mlir", "--allow-unchecked", "--known=all.txt")
    assert process.returncode == 1
    assert "does not take --canonicalise" in process.out
    assert "no program 'no-such-opt'" in process.out
    write("b.mlir", TWICE)
    process = check("b.mlir")
    assert process.returncode == 1
    assert "nothing to check" in process.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--junit=a.mlir"], "would overwrite a test"),
        (["--known=k.txt", "--write-known=k.txt"], "would overwrite the list of --known"),
        (["--inputs=0"], "inputs must be"),
        (["--known=k.txt"], "k.txt:2: expected a test, a function and a cause"),
    ],
)
def test_slips_lose_no_file(check, write, flags, message):
    test, known = write("a.mlir", RUN + TWICE), write("k.txt", "# ours\na.mlir\n")
    process = check("a.mlir", *flags)
    assert process.returncode == 1
    assert message in process.err
    assert (test.read_text(), known.read_text()) == (RUN + TWICE, "# ours\na.mlir\n")
