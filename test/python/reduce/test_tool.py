import os
import pty
import signal
from contextlib import suppress

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.cli.reduce_options import parse_arguments

KEEP_MULI = ["--", "grep", "-q", "arith.muli"]


@pytest.mark.parametrize(
    ("argv", "command", "fails", "only_pass"),
    [
        (["--test", "t", "--test-arg", "-q", "--test-arg=a b"], ["t", "-q", "a b"], False, None),
        (["--crashes", "--", "opt", "--test-arg", "--"], ["opt", "--test-arg", "--"], False, None),
        (["-reduction-tree=traversal-mode=0 test=t"], ["t"], True, None),
        (["--reduction-tree", "test=t test-arg=a,b test-arg='c d'"], ["t", "a", "b", "c d"], True, None),
        (["-reduction-tree=test=t test-arg={a,{b,c}}"], ["t", "a", "b,c"], True, None),
        (["-opt-reduction-pass=opt-pass=cse,inline{a=1 b=2} test=t"], ["t"], True, "cse,inline{a=1 b=2}"),
    ],
)
def test_forms_of_test(argv, command, fails, only_pass):
    _, [stage] = parse_arguments(["in.mlir", *argv])
    assert (stage.test.command, stage.test.fails, stage.only_pass) == (command, fails, only_pass)


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "no test was given"),
        (["--test", "t", "--", "u"], "not both"),
        (["--test", "t", "-j0"], "--jobs must be 1 or more"),
        (["--test", "t", "-reduction-tree=test=t"], "cannot be mixed"),
        (["-reduction-tree=traversal-mode=0"], "needs the option test="),
        (["-reduction-tree=traversal-mode=1 test=t"], "only traversal-mode=0"),
        (["-reduction-tree=tests=t"], "has no option 'tests'"),
        (["-opt-reduction-pass=test=t"], "needs the option opt-pass="),
        (["-opt-reduction-pass=test=t opt-pass=inline{"], "a } is missing"),
    ],
)
def test_wrong_command_lines(argv, message):
    with pytest.raises(lathe.UsageError, match=message):
        parse_arguments(["in.mlir", *argv])


def test_bytecode_goes_in(tool, inputs, context, tmp_path):
    with (tmp_path / "in.mlirbc").open("wb") as file:
        ir.Module.parseFile(str(inputs / "dead.mlir")).operation.write_bytecode(file)
    status, out, err = tool("-j3", *KEEP_MULI, input=(tmp_path / "in.mlirbc").read_bytes())
    assert (status, "arith.muli" in out, "arith.addi" in out) == (0, True, False)
    assert "reduced 5 ops to 4" in err
    assert [file.name for file in tmp_path.iterdir()] == ["in.mlirbc"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, [], "No such file"),
        ("func.func @f(", [], 'error: "in.mlir":1:13'),
        ("%0 = arith.constant 1 : i32", ["-o", "./in.mlir"], "would overwrite the input"),
        ("%0 = arith.constant 1 : i32", ["-o", "out.mlir"], "two conventions"),
        ("%0 = arith.constant 1 : i32", [], "two conventions"),
    ],
)
def test_an_error_is_a_message_and_changes_no_file(tool, tmp_path, source, options, message):
    files = {"out.mlir": "earlier"} | ({} if source is None else {"in.mlir": source})
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    status, out, err = tool("in.mlir", *options, *KEEP_MULI)
    assert (status, out) == (1, "")
    assert message in err
    assert "Traceback" not in err
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == files


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("marked.mlir", "utf-8-sig"), ("caf\udce9.mlir", "utf-8"), ("x" * 250 + ".mlir", "latin-1")],
    ids=["byte-order mark", "name not in UTF-8", "long name, comment not in UTF-8"],
)
def test_it_reads_what_lathe_opt_reads_and_keeps_the_outputs_mode(tool, inputs, tmp_path, name, encoding):
    (tmp_path / name).write_text("// café\r\n" + (inputs / "dead.mlir").read_text(), encoding)
    output = tmp_path / ("o" + name[1:])
    output.touch()
    output.chmod(0o660)
    status, _, err = tool(name, "-o", output, "--mlir-print-debuginfo", *KEEP_MULI)
    assert (status, "reduced 5 ops to 4" in err) == (0, True)
    assert "arith.muli" in output.read_text()
    assert output.stat().st_mode & 0o777 == 0o660


def test_utf_16_is_refused_as_by_lathe_opt(tool):
    status, _, err = tool(*KEEP_MULI, input="module {}".encode("utf-16"))
    assert (status, "starts with a UTF-16 byte-order mark; save it as UTF-8" in err) == (1, True)


@pytest.mark.parametrize(
    ("output", "role"), [("link.mlir", "the input"), ("steps.py", "a plug-in"), ("test.sh", "the test")]
)
def test_nothing_that_it_reads_is_overwritten(start_tool, shell_script, tmp_path, output, role):
    (tmp_path / "in.mlir").write_text("%0 = arith.constant 1 : i32")
    (tmp_path / "link.mlir").symlink_to("in.mlir")
    (tmp_path / "steps.py").write_text("reduction_patterns = []")
    script, before = shell_script('grep -q constant "$1"'), (tmp_path / output).read_text()
    with (tmp_path / "in.mlir").open() as source:
        process = start_tool("--load", "steps.py", "--test", script, "-o", output, stdin=source)
    assert f"would overwrite {role}" in process.communicate()[1].decode()
    assert (process.returncode, (tmp_path / output).read_text()) == (1, before)


def test_a_plain_run_imports_neither_the_drivers_nor_a_dialect(tool, inputs, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    status, _, err = tool(inputs / "dead.mlir", *KEEP_MULI)
    assert (status, "mlir_lathe.reduce.search" in err) == (0, True)
    assert not [name for name in ("mlir_lathe.rewrite", "mlir.dialects", "numpy.linalg") if name in err]


def test_a_pipe_is_written_and_not_replaced(start_tool, inputs, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    process = start_tool(inputs / "dead.mlir", "-o", "pipe", *KEEP_MULI)
    assert "arith.muli" in (tmp_path / "pipe").read_text()
    assert process.wait() == 0
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 2), (signal.SIGKILL, 1)])
def test_a_signal_leaves_the_best_result_and_no_process(
    start_tool, inputs, shell_script, tmp_path, context, eventually, has_ended, number, jobs
):
    script = shell_script("""
        grep -q arith.remsi "$1" || exit 1
        test "$(wc -l < "$1")" -gt 60 && exit 0
        sleep 60 & echo $! >> sleeping; wait
    """)
    process = start_tool(inputs / "chain.mlir", "--test", script, "-o", "best.mlir", f"-j{jobs}")
    sleeping = tmp_path / "sleeping"
    eventually(lambda: sleeping.exists() and sleeping.read_text())
    process.send_signal(number)
    _, err = process.communicate(timeout=30)

    best = str(ir.Module.parseFile(str(tmp_path / "best.mlir")))
    assert "arith.remsi" in best
    assert len(best.splitlines()) < 150
    eventually(lambda: all(map(has_ended, sleeping.read_text().split())))
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert b"is in best.mlir" in err


def test_progress_shows_on_a_terminal(start_tool, inputs):
    screen, terminal = pty.openpty()
    start_tool(inputs / "dead.mlir", "-o", "out.mlir", *KEEP_MULI, stderr=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file, suppress(OSError):
        while chunk := file.read(4096):
            shown += chunk
    assert b"\r5 ops after 3 test runs" in shown
    assert b"\r\x1b[Klathe-reduce: reduced 5 ops to 4" in shown
