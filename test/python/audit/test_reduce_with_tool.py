"""`lathe-reduce --tool`."""

import pytest

from mlir_lathe.audit.shrinking import _drop
from mlir_lathe.cli.reduce import main
from opt_tools import LATHE_OPT, LOW_BYTE, TWICE, script_tool


@pytest.fixture
def reduce(command, write):
    def reduce(source, *words, tool=LATHE_OPT):
        write("in.mlir", source)
        return command(main, "in.mlir", "--tool", tool, *words)

    return reduce


def test_a_miscompile_keeps_one_pass_of_its_pipeline(reduce):
    pipeline = "builtin.module(cse,func.func(canonicalize{top-down=false},cse))"
    process = reduce(LOW_BYTE, "--pass-pipeline", pipeline, "--inputs=20")
    run_line, summary, _, *module = process.out.splitlines()
    assert run_line.endswith("%s '--pass-pipeline=builtin.module(func.func(canonicalize))'")
    assert summary.startswith("// miscompile: pattern 'IndexCastOfIndexCast'")
    assert sum("arith." in line for line in module) == 2


def test_the_passes_before_an_error_are_run_once_and_for_all(reduce, tmp_path):
    picky = """case "$*" in *--symbol-dce*)
        text=$(echo "$*" | tr ' ' '\\n' | grep -e --canonicalize | xargs "$OPT" /dev/fd/3) || exit 1
        case "$text" in *addi*constant*|*constant*) ;; *addi*) echo 'error: lone add' >&2; exit 1;; esac
        echo "$text";;
    *) exec "$OPT" "$@";; esac 3<&0"""
    process = reduce(
        TWICE, "--cse", "--canonicalize", "--symbol-dce", tool=script_tool(tmp_path, "picky-opt", picky)
    )
    assert "%s --symbol-dce\n// error: lone add\n" in process.out


def test_a_test_of_ones_own_gets_the_tools_syntax(reduce):
    process = reduce(LOW_BYTE, "--", "grep", "-q", "index to i8")
    assert "index to i8" in process.out
    assert "i8 to index" not in process.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--cse"], "neither crashes, hangs nor fails"),
        (["--transform-interpreter", "--crashes"], "there is no crash, but this error"),
        (["--cse", "-o", "in.mlir"], "would overwrite the input"),
    ],
)
def test_slips(reduce, words, message):
    process = reduce(TWICE, *words)
    assert process.returncode == 1
    assert message in process.err


def test_dropping_keeps_just_what_is_needed():
    for count in range(1, 12):
        for needed in {0}, {count - 1}, {0, count // 2, count - 1}:
            assert _drop(range(count), needed.issubset) == sorted(needed)
