"""`lathe-fuzz`."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
ENVIRONMENT = {"PATH": os.pathsep.join([str(BIN), os.environ["PATH"]]), "MALLOC_PERTURB_": "0"}

PASSES = """
    x, y = lathe.var("x"), lathe.var("y")
    swap = lathe.rule("swap", match=lathe.op("arith.subi", x, y), replace=lathe.op("arith.addi", y, x))

    @lathe.pattern("math.ctpop")
    def raises(op, rewriter):
        raise KeyError

    @lathe.pattern("math.cttz")
    def also_raises(op, rewriter):
        raise KeyError

    config = lathe.GreedyConfig(enable_folding=False)

    @lathe.register_pass("wrong")
    def wrong(op):
        lathe.apply_patterns_greedily(op, [swap], config)

    @lathe.register_pass("raising")
    def raising(op):
        lathe.apply_patterns_greedily(op, [raises, also_raises], config)
"""
RAISING = ("--load", "passes.py", "--raising", "--crashes-only")


def patterns_in(folder):
    return sorted(fault["pattern"] for fault in json.loads((folder / "summary.json").read_text())["faults"])


def wait_until(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def start(tmp_path, write):
    write("passes.py", PASSES)
    processes = []

    def start(*arguments):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes.append(subprocess.Popen([BIN / "lathe-fuzz", *arguments], cwd=tmp_path, **output))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
        process.stdout.close()


def test_the_passes_of_run_lines_are_tested_and_the_saved_test_fails(run, write, tmp_path):
    write("passes.py", PASSES)
    write(
        "tests/sub.mlir",
        """
        // RUN: %my-opt %s --wrong | FileCheck %s
        // RUN: absent-opt %s --cse
        func.func @f(%a: i8) -> i8 {
          %0 = arith.subi %a, %a : i8
          return %0 : i8
        }""",
    )
    define = f"%my-opt=lathe-opt --load {tmp_path / 'passes.py'}"
    process = run("lathe-fuzz", "tests", "-D", define, "--programs", "4", "-j1", "-o", "out", env=ENVIRONMENT)
    assert process.returncode == 1, process.err
    assert "1 case of the suite cannot be used" in process.err
    assert "error[miscompile]: pattern 'swap' (passes.py:3) in pass 'wrong'" in process.out

    test = tmp_path / "out" / "miscompile-swap.mlir"
    command = test.read_text().partition("\n")[0].removeprefix("// RUN: ")
    again = run(*shlex.split(command.replace("%s", str(test))), env=ENVIRONMENT)
    assert again.returncode == 1
    assert "miscompile" in again.err


def test_ctrl_c_says_how_to_resume(start, tmp_path):
    process = start(*RAISING, "-j1", "--time", "600")
    wait_until((tmp_path / "faults" / "index.html").exists, process)
    process.send_signal(signal.SIGINT)
    assert "the same command resumes from faults" in process.communicate()[0]
    assert process.returncode == 130


def test_a_campaign_that_was_killed_is_resumed(start, tmp_path):
    folder, process = tmp_path / "faults", start(*RAISING, "-j1", "--time", "600")
    wait_until(lambda: (folder / "summary.json").exists() and patterns_in(folder), process)
    process.kill()
    process.wait()

    # What was found has not been reported yet, so it is still new.
    assert start(*RAISING, "--programs", "1").wait() == 1
    assert patterns_in(folder) == ["also_raises", "raises"]
    assert len(list(folder.glob("*.mlir"))) == 2


def test_a_cluster_loses_no_finding_with_a_worker(start, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    # The scheduler's own HTTP server listens even without a dashboard.
    with distributed.LocalCluster(
        **options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False}
    ) as cluster:
        process = start(*RAISING, "--programs", "140", "--scheduler", cluster.scheduler_address)

        def busy():
            return [each for each in list(cluster.scheduler.workers.values()) if each.processing]

        wait_until(lambda: (victims := busy()) and not os.kill(victims[0].pid, signal.SIGKILL), process)
        output, _ = process.communicate(timeout=300)
    assert process.returncode == 1, output
    assert "in 140 programs" in output
    assert patterns_in(tmp_path / "faults") == ["also_raises", "raises"]


def test_a_misspelt_pass_is_refused(start, tmp_path):
    process = start("--canonicalise")
    assert "'canonicalise' does not refer to a registered pass" in process.communicate()[0]
    assert process.returncode == 2
    assert not (tmp_path / "faults").exists()
