"""What is read from RUN lines."""

import pytest

import mlir_lathe as lathe
from mlir_lathe.external.lit_tests import Suite, find_tests
from opt_tools import LATHE_OPT, TWICE

SUITE = Suite({"my-opt": str(LATHE_OPT)}, {"%simplify": "--cse"}, frozenset(["fast"]))


def summary(case):
    if case.passes is None:
        return case.passed_over or case.problem or "foreign"
    return " | ".join(" ".join(passes.flags) for passes in (*case.earlier, case.passes))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["my-opt %s -cse | FileCheck %s"], ["-cse"]),
        (
            ["my-opt --cse \\", "  %s --inline=max-iterations=2 2>&1 \\", "| FileCheck %s"],
            ["--cse --inline=max-iterations=2"],
        ),
        (['my-opt %s -p "builtin.module(a{b=1 c=2})" -o /dev/null'], ["-p=builtin.module(a{b=1 c=2})"]),
        (["my-opt %s --a | my-opt | my-opt --b"], ["--a", "it runs no pass", "--a | --b"]),
        (
            ["my-opt %s --a -o %t.mlir", "my-opt --b %t.mlir > %t2 && my-opt --c < %t2"],
            ["--a", "--a | --b", "--a | --b | --c"],
        ),
        (["cat %s | env A=1 my-opt --a - --mlir-print-ir-after-all"], ["--a"]),
        (["my-opt %s --size 4 --a"], ["--size=4 --a"]),
        (["my-opt %s %simplify %if fast %{ --b %} %else %{ --c %}"], ["--cse --b"]),
        (["not my-opt %s --a", "not --crash my-opt %s --a"], ["it expects errors"] * 2),
        (["my-translate %s | my-opt --a"], ["foreign"]),
        (["my-opt %s --a | sed s/a/b/ | my-opt --b"], ["--a", "foreign"]),
        (["no-such-opt %s --a"], ["there is no program 'no-such-opt' on PATH"]),
        (["opt -O2 %s | FileCheck %s"], ["it runs no opt tool"]),
        (["my-opt %s --a \\"], ["its RUN lines cannot be read"]),
    ],
)
def test_run_lines(write, lines, expected):
    path = write("a folder/test.mlir", "".join(f"// RUN: {line}\n" for line in lines) + TWICE)
    found = [summary(case) for case in SUITE.read(path)]
    assert [text[: len(start)] for text, start in zip(found, expected, strict=True)] == expected
    assert all(text == start for text, start in zip(found, expected, strict=True) if start[0] == "-")


def test_definitions_and_marks(write):
    def read(*lines):
        return SUITE.read(write("test.mlir", "".join(f"// {line}\n" for line in lines) + TWICE))

    run = "RUN: my-opt %s %{p}"
    assert list(map(summary, read("DEFINE: %{p} = --a", run, "REDEFINE: %{p} = --b", run))) == ["--a", "--b"]
    assert summary(*read("XFAIL: *", run)) == "it is expected to fail"
    assert summary(*read("UNSUPPORTED: fast", run)) == "it is marked as unsupported"
    assert read("REQUIRES: fast, gpu", "RUN: my-opt %s --a")[0].requires == "gpu"


def test_chunks_keep_their_lines_and_those_that_expect_errors_are_passed_over(write, context):
    run = "// RUN: my-opt %s --cse -split-input-file -verify-diagnostics\n"
    path = write("test.mlir", f"{run}// -----\n// expected-error@+1 {{{{x}}}}\nbad\n// -----\n{TWICE}")
    first, second = SUITE.read(path)
    assert first.passed_over == "it expects errors"
    module = second.load()
    assert module.body.operations[0].location.start_line == 6


def test_split_file_is_followed_and_nothing_is_written_or_run(write, tmp_path, context):
    runs = "// RUN: touch %S/ran && split-file %s %t\n// RUN: my-opt %t/b.mlir --cse -o %S/out\n"
    path = write("test.mlir", f"{runs}//--- a.txt\nwords\n//--- b.mlir\n{TWICE}")
    (case,) = SUITE.read(path)
    module = case.passes(case.load())
    assert module.body.operations[0].location.start_line == 6
    assert list(tmp_path.iterdir()) == [path]


def test_finding_tests(write, tmp_path):
    tests = [write(name, "") for name in ("a/x.mlir", "b.mlir", "Inputs/c.mlir", "d.txt")]
    assert find_tests([tmp_path, tests[1], tests[3]]) == [tests[0], tests[1], tests[3]]
    with pytest.raises(lathe.UsageError, match="no file or folder"):
        find_tests([tmp_path / "missing"])
