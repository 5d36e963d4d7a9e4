"""Passes that abort or never end."""

import os
import pickle
import signal
import subprocess

import pytest
from mlir import ir

import mlir_lathe as lathe
from opt_tools import DOUBLE, ENDLESS, LATHE_OPT, ORPHANED, PLUGIN, TWICE

pytestmark = pytest.mark.usefixtures("context")


def finding_of(call, *args, **keywords):
    with pytest.raises(lathe.RewriteError) as caught:
        call(*args, **keywords)
    return caught.value.report.findings[0]


def test_a_check_outlives_a_pass_that_aborts_and_reduces_the_case():
    found = finding_of(
        lathe.check_results, ir.Module.parse(TWICE + ORPHANED), "cse,func.func(buffer-hoisting)"
    )
    assert (found.code, found.pass_name, found.function) == ("crash", "buffer-hoisting", "orphaned")
    assert pickle.loads(pickle.dumps(found)).cause == found.cause
    small = found.reduce()
    assert "twice" not in str(small)
    assert finding_of(lathe.bisect, small, "func.func(buffer-hoisting)", bool).cause == found.cause


def test_the_pattern_and_the_assertion_are_named():
    @lathe.pattern("arith.addi")
    def gives_up(op, rewriter):
        os.write(2, b'opt: /src/Fold.cpp:7: void fold(Op *): Assertion `op && "no op"\' failed.\n')
        os.kill(os.getpid(), signal.SIGSEGV)

    found = finding_of(
        lathe.bisect, ir.Module.parse(TWICE), lambda m: lathe.walk_and_apply_patterns(m, [gives_up]), bool
    )
    assert (found.pattern, found.function, found.location.start_line) == ("gives_up", "twice", 3)
    assert found.assertion == 'Assertion `op && "no op"\' failed (Fold.cpp:7)'


def test_a_check_outlives_a_pass_that_never_ends(monkeypatch):
    monkeypatch.setattr("mlir_lathe.passes.survival._LEAST_SECONDS", 0)
    found = finding_of(lathe.check_results, ir.Module.parse(ENDLESS), "cse,canonicalize", time_limit=0.5)
    assert (found.code, found.pass_name) == ("hang", "canonicalize")


def test_a_lowering_that_aborts_leaves_the_function_unchecked():
    report = lathe.check_results(
        ir.Module.parse(TWICE), "canonicalize", lowering=lambda module: os.abort(), allow_unchecked=True
    )
    assert "crashed with SIGABRT" in report.skipped["twice"]


def test_what_a_transform_does_beside_its_work_happens_once_here(capfd):
    calls = []
    lathe.check_results(ir.Module.parse(TWICE), lambda module: calls.append(print("ran")), inputs=1)
    assert (len(calls), capfd.readouterr().out) == (1, "ran\n")


def test_lathe_opt_names_the_pattern_that_crashed_and_keeps_the_old_output(run, write, tmp_path):
    write("own.py", PLUGIN)
    write("out.mlir", "old")
    process = run(
        LATHE_OPT, "--load=own.py", "--cse", "--own-abort", "--explain", "-o", "out.mlir", input=DOUBLE
    )
    assert process.returncode == 1
    assert "<stdin>:2:8: error: [crash] pattern 'own_abort' (own.py:" in process.err
    assert "in pass 'own-abort' crashed with SIGABRT on @f" in process.err
    assert {path.name: path.read_text() for path in tmp_path.glob("*.mlir")} == {"out.mlir": "old"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_lathe_opt_says_what_was_running_when_it_is_interrupted(write, number):
    plugin = write(
        "spin.py",
        """
        @lathe.register_pass("spin", op="func.func")
        def spin(function):
            print("spinning", flush=True)
            while True: ...
        """,
    )
    command = [LATHE_OPT, write("in.mlir", TWICE), "--load", plugin, "--cse", "--spin", "--explain"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "spinning\n"
        process.send_signal(number)
        assert (
            "in.mlir:1:1: note: interrupted while pass 'spin' was running on @twice" in process.stderr.read()
        )
    assert process.returncode == -number


def test_a_wrong_plugin_or_irdl_file_is_an_error(run, write):
    for kind in "dialect", "pass":
        process = run(LATHE_OPT, f"--load-{kind}-plugin=missing.so")
        assert process.returncode == 1
        assert "missing.so" in process.err
    write(
        "d.mlir",
        'irdl.dialect @d { irdl.operation @op {\n%0 = irdl.c_pred "true"\n'
        "%1 = irdl.any_of(%0) irdl.operands(x: %1) } }",
    )
    process = run(LATHE_OPT, "--irdl-file=d.mlir")
    assert process.returncode == 1
    assert "'irdl.c_pred' at d.mlir:2:6 is C++" in process.err
    write("d.mlir", "irdl.dialect @d { irdl.operation @op }")
    assert run(LATHE_OPT, "--irdl-file=d.mlir", input='"d.op"() : () -> ()').returncode == 0


def test_ctrl_c_in_a_check_says_what_was_running():
    @lathe.register_pass("interrupt-the-caller", op="func.func")
    def interrupt(function):
        os.kill(os.getppid(), signal.SIGINT)
        signal.pause()

    with pytest.raises(KeyboardInterrupt, match="pass 'interrupt-the-caller' was running on @twice"):
        lathe.check_results(ir.Module.parse(TWICE), "func.func(cse,interrupt-the-caller)")
