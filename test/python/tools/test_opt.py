import sys
from pathlib import Path

import pytest

SOURCE = """\
// größe
func.func @"größe"() -> i32 {
  %0 = arith.constant 2 : i32
  %1 = arith.addi %0, %0 : i32
  return %1 : i32
}
// -----
// expected-error @below {{undeclared SSA value}}
func.func @broken() -> i32 { return %x : i32 }
"""
CHECKED = ["--split-input-file", "--verify-diagnostics", "--canonicalize"]

MARK = '''
    from typing import Annotated
    from mlir.dialects import arith

    @lathe.register_pass("mark", op="func.func")
    def mark(op, value: Annotated[int, "What to add"] = 1):
        """Adds a constant."""
        with ir.InsertionPoint.at_block_begin(op.entry_block):
            arith.constant(ir.IndexType.get(), value + len(op.sym_name.value))
        op.verify()
'''


@pytest.mark.parametrize(
    "data",
    [SOURCE.encode(), SOURCE.replace("\n", "\r\n").encode(), SOURCE.encode("utf-8-sig")],
    ids=["plain", "crlf", "byte-order-mark"],
)
def test_files_and_standard_input(opt, tmp_path, data):
    (tmp_path / "é 入力.mlir").write_bytes(data)
    piped = opt(*CHECKED, input=data)
    assert (piped.returncode, piped.err) == (0, "")
    assert "arith.constant 4 : i32" in piped.out
    assert opt("é 入力.mlir", *CHECKED, "-o", "出力.mlir", env={"LC_ALL": "C"}).returncode == 0
    assert (tmp_path / "出力.mlir").read_bytes() == piped.stdout


def test_utf16_is_named(opt):
    process = opt(input=SOURCE.encode("utf-16"))
    assert process.returncode == 1
    assert "UTF-16 byte-order mark" in process.err


def test_bytecode_round_trips(opt):
    bytecode = opt("--emit-bytecode", input="func.func private @f()").stdout
    assert bytecode.startswith(b"ML\xefR")
    assert "func.func private @f()" in opt(input=bytecode).out


def test_a_failure_leaves_no_output_file(opt, tmp_path):
    assert opt("-o", "out.mlir", input="nonsense").returncode == 1
    assert "cannot open input file" in opt("missing.mlir", "-o", "out.mlir").err
    assert not (tmp_path / "out.mlir").exists()


@pytest.mark.parametrize("flag", ["-o", "--trace-html", "--log-actions-to", "--mlir-generate-reproducer"])
def test_no_output_overwrites_the_input(opt, write, tmp_path, flag):
    path = write("in.mlir", SOURCE)
    (tmp_path / "link.mlir").hardlink_to(path)
    process = opt("in.mlir", *CHECKED, flag, "./link.mlir")
    assert (process.returncode, path.read_text(encoding="utf-8")) == (1, SOURCE)
    assert f"{flag} ./link.mlir would overwrite the input" in process.err


def test_nor_standard_input_a_plugin_or_another_output(opt, run, write):
    path, plugin = write("in.mlir", SOURCE), write("mark.py", MARK)
    command = Path(sys.executable).with_name("lathe-opt")
    assert "overwrite the input" in run("sh", "-c", '"$0" -o in.mlir < in.mlir', command).err
    assert "overwrite a plug-in" in opt("--load=mark.py", "-o", plugin).err
    assert "overwrite the file of -o" in opt("-o=new", "--trace-html=./new").err
    assert path.read_text(encoding="utf-8") == SOURCE
    assert opt("/dev/null", "-o", "/dev/null").returncode == 0


@pytest.mark.parametrize("flag", ["--canonicalize", "--cse"])
def test_findings_and_traces_in_a_file_whose_name_is_not_text(opt, tmp_path, flag):
    (tmp_path / "caf\udce9.mlir").write_text("%0 = arith.constant 1 : i32 // größe", encoding="utf-8-sig")
    process = opt("caf\udce9.mlir", flag, "--explain", "--trace-html=\udce9.html")
    assert process.returncode == 0
    assert "[dead-code]" in process.err
    assert "arith.constant" in (tmp_path / "\udce9.html").read_text(encoding="utf-8")


def test_help_lists_our_flags_and_python_passes(opt, write):
    text = " ".join(opt("--load", write("mark.py", MARK), "--help").out.split())
    for line in "--load=<file or module>", "--explain", "--trace-html=<filename>", "--split-input-file":
        assert line in text
    assert "--mark - Adds a constant. --value=<int> - What to add" in text


def test_a_pass_on_1000_functions_is_the_same_with_and_without_threads(opt, write):
    write("mark.py", MARK)
    chunk = "".join(f"func.func @f{i}() {{ return }}\n" for i in range(1000))
    source = "// -----\n".join([chunk] * 3)
    flags = ["--load=mark.py", "--split-input-file", "--mark=value=10"]
    threaded, serial = opt(*flags, input=source), opt(*flags, "--mlir-disable-threading", input=source)
    assert (threaded.returncode, threaded.err) == (0, "")
    assert threaded.out.count("arith.constant 14 : index") == 3 * 900
    assert threaded.out == serial.out


def test_a_response_file_may_load_plugins(opt, write):
    write("mark.py", MARK)
    write("flags", "-load mark.py -mark")
    assert "arith.constant 2" in opt("@flags", input="func.func @f() { return }").out


@pytest.mark.parametrize("flag", ["explain", "split-input-file", "o", "help"])
def test_a_pass_named_like_a_flag_is_an_error(opt, write, flag):
    process = opt("--load", write("clash.py", f"lathe.register_pass('{flag}')(lambda op: None)"))
    assert process.returncode == 1
    assert f"'{flag}'" in process.err
    assert "a pass has the name of a flag" in process.err


def test_numpy_is_imported_when_it_is_needed(opt, write):
    plugin = """
        import sys

        @lathe.register_pass("dense")
        def dense(op):
            print("numpy.linalg" in sys.modules or "mlir_lathe.report" in sys.modules)
            print(ir.AttrBuilder.get("I32ElementsAttr")([1, 2], op.context))
    """
    output = opt("--load", write("dense.py", plugin), "--dense").out
    assert output.startswith("False\ndense<[1, 2]> : tensor<2xi32>\nmodule")


def test_the_trace_page_has_every_run_even_if_a_chunk_fails(opt, write, tmp_path):
    write("plug.py", "lathe.register_pass('tidy', op='func.func')(lambda op: lathe.canonicalize(op))")
    flags = ["--load=plug.py", "--tidy", "--split-input-file", "--trace-html"]
    assert opt(*flags, "größe.html", input=f"{SOURCE}// -----\n{SOURCE}").returncode == 1
    page = (tmp_path / "größe.html").read_text(encoding="utf-8")
    assert page.count('<script type="application/json">') == 2
    assert "arith.addi" in page

    process = opt(*flags, "missing/page.html")
    assert process.returncode == 1
    assert "cannot write the trace to 'missing/page.html'" in process.err
