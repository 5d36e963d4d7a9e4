"""An output replaces the old file only when it is whole, and lost output is a failure."""

import os
import sys
from pathlib import Path

import pytest

from mlir_lathe.support.files import replacing, write_file

BIN = Path(sys.executable).parent
MANY = "".join(f"func.func @f{i}(%a: i32) -> i32 {{ return %a : i32 }}\n" for i in range(100))
# The limit on a file's size stands in for a full disk.
ON_A_FULL_DISK = ("sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_failed_block_leaves_the_old_file_and_no_draft(tmp_path):
    def fail_midway():
        with replacing(tmp_path / "out") as draft:
            Path(draft).write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert contents(tmp_path) == {"out": "old"}


def test_a_link_and_the_permissions_stay(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", "größe")
    assert (tmp_path / "link").is_symlink()
    assert ((tmp_path / "real").read_bytes(), (tmp_path / "real").stat().st_mode & 0o777) == (
        "größe".encode(),
        0o600,
    )


def test_a_descriptor_is_written_to(tmp_path):
    with (tmp_path / "out").open("w+") as file:
        write_file(f"/dev/fd/{file.fileno()}", "new")
        assert file.read() == "new"


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/out\.json'$"):
        write_file(tmp_path / "missing/out.json", "")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ([BIN / "lathe-opt", "--pass-pipeline=builtin.module(typo)", "-o", "old"], 1),
        ([BIN / "lathe-opt", "--show-dialects", "-o", "old"], 0),
        ([*ON_A_FULL_DISK, BIN / "lathe-opt", "-o", "old"], 1),
        ([*ON_A_FULL_DISK, BIN / "lathe-opt", "--cse", "--trace-html", "old"], 1),
        ([*ON_A_FULL_DISK, BIN / "lathe-reduce", "-o", "old", "--", "true"], 1),
    ],
)
def test_a_command_without_a_whole_result_keeps_the_old_file(run, tmp_path, command, status):
    (tmp_path / "old").write_text("kept")
    process = run(*command, input=MANY, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (process.returncode, contents(tmp_path)) == (status, {"old": "kept"}), process.err


@pytest.mark.parametrize("method", ["save", "save_html"])
def test_a_trace_that_does_not_fit_keeps_the_old_file(script, tmp_path, method):
    (tmp_path / "old").write_text("kept")
    printed = script(f"""
        import resource
        with ir.Context():
            trace = lathe.canonicalize(ir.Module.parse({MANY!r}), trace=True).trace
        resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))
        try:
            trace.{method}("old")
        except OSError as error:
            print(error.filename)
    """)
    assert (printed, (tmp_path / "old").read_text()) == ("old\n", "kept")
    assert sorted(os.listdir(tmp_path)) == ["old", "script.py"]


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("lathe-opt", MANY),
        ("lathe-run", "func.func @main() {\n %c = arith.constant 1 : i32\n vector.print %c : i32\n return }"),
        ("lathe-run", "func.func @main() -> i32 {\n %c = arith.constant 1 : i32\n return %c : i32 }"),
    ],
    ids=["module", "printed", "result"],
)
def test_lost_output_fails_the_command(run, command, source):
    process = run("sh", "-c", '"$0" > /dev/full', BIN / command, input=source)
    assert process.returncode > 0
    assert process.err.startswith(f"{command}: error: ")


@pytest.mark.parametrize("test", [["sh", "t.sh"], ["sh", "-c", 'sh "t.sh" $0'], ["tool", "--config=./t.sh"]])
def test_the_reducer_keeps_the_files_of_its_test(run, write, test):
    script = write("t.sh", "true")
    process = run(BIN / "lathe-reduce", "-o", "t.sh", "--", *test, input=MANY)
    assert (process.returncode, script.read_text()) == (1, "true")
