"""Counts the runs of another tool that blame takes, and times lathe-check on each test of a suite."""

import argparse
import compileall
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from mlir import ir

import _lathe_opt
import mlir_lathe as lathe
from mlir_lathe.external.lit_tests import find_tests

MOST_RUNS = 25
MOST_SECONDS = 1.0

# MLIR 19 and 22 drop both casts. Each of the other ops is offered to several patterns, which decline.
WRONG = "%byte = arith.index_cast %i : index to i8\n%low = arith.index_cast %byte : i8 to index"


def module_with(ops: int, wrong_after: int) -> str:
    lines = [f"%v{index + 1} = arith.addi %v{index}, %b : i32" for index in range(ops)]
    lines.insert(wrong_after, WRONG)
    head = "func.func @f(%i: index, %v0: i32, %b: i32) -> (index, i32) {"
    return "\n".join([head, *lines, f"return %low, %v{ops} : index, i32", "}"])


def count_attempts(program: str, source: str, flags: list[str]) -> int:
    command = [program, *flags, "--mlir-disable-threading", "--log-actions-to=-"]
    log = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    return log.count("completed `apply-pattern`")


def count_runs(program: str) -> bool:
    """Counts all runs from reading the file to the finding."""
    flags, most = ["--cse", "--canonicalize", "--symbol-dce"], 0
    print("| Attempts | The wrong one is at | Runs of the tool |\n|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        log, wrapper = Path(folder, "runs"), Path(folder, "counting-opt")
        wrapper.write_text(f'#!/bin/sh\necho >> "{log}"\nexec "{program}" "$@"\n')
        wrapper.chmod(0o755)
        for place in 0, 37, 100:
            source = module_with(100, place)
            log.write_text("")
            with ir.Context():
                tool = lathe.OptTool(wrapper)
                try:
                    lathe.check_results(tool.parse(source), tool.passes(flags))
                    sys.exit(f"{program} does not have the fault")
                except lathe.RewriteError as error:
                    if error.report.findings[0].pattern != "IndexCastOfIndexCast":
                        raise
            most = max(most, runs := len(log.read_text()))
            print(f"| {count_attempts(program, source, flags):,} | {place}% | {runs} |")
    print()
    return most <= MOST_RUNS


def seconds_of(*words: object) -> float:
    """The CPU time of lathe-check, its workers and the tool."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [Path(sys.executable).with_name("lathe-check"), "-j1", *map(str, words)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert " same, " in process.stdout, process.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_suite(paths: list[Path]) -> bool:
    for package in lathe, _lathe_opt:  # As pip does, except for an editable install.
        compileall.compile_dir(package.__path__[0], quiet=1)
    tests = find_tests(paths)
    with tempfile.TemporaryDirectory() as folder:
        total = seconds_of(*tests, f"--junit={folder}/times.xml")
        own: Counter[str] = Counter()
        for case in ElementTree.parse(f"{folder}/times.xml").iter("testcase"):
            own[case.attrib["classname"]] += float(case.attrib["time"])
    # Each test also gets its share of starting the command.
    median = statistics.median(own.values()) + (total - own.total()) / len(tests)
    alone = statistics.median(seconds_of(test) for test in tests[:: max(len(tests) // 9, 1)])
    print("| Tests | s in all | Median s for a test | Slowest | Median s for a command on one test |")
    print("|--:|--:|--:|--:|--:|")
    print(f"| {len(tests)} | {total:.1f} | {median:.2f} | {max(own.values()):.2f} | {alone:.2f} |")
    return median <= MOST_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", type=Path, nargs="*", help="lit tests, whose tool must be on PATH")
    parser.add_argument("--tool", default="mlir-opt-22", help="for counting runs")
    options = parser.parse_args()
    if not count_runs(options.tool):
        print(f"blame took more than {MOST_RUNS} runs")
    if options.tests and not time_suite(options.tests):
        print(f"\nthe median is above {MOST_SECONDS:g} s")


if __name__ == "__main__":
    main()
