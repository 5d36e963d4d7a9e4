import pytest

HELLO = """
    @lathe.register_pass("hello")
    def hello(op):
        print("hello from", __name__)
"""


@pytest.mark.parametrize(
    ("file", "spec", "module"),
    [
        ("plug.py", "plug.py", "plug"),
        ("plug.py", "plug", "plug"),
        ("größe/my-plug.py", "größe/my-plug.py", "my-plug"),
        ("pack/inner.py", "pack.inner", "pack.inner"),
        ("pack/inner.py", "pack/inner.py", "pack.inner"),
        ("pack/__init__.py", "pack/", "pack"),
        ("types.py", "types.py", "types@"),
    ],
)
def test_a_plugin_is_a_file_or_a_module_and_runs_once(opt, write, file, spec, module):
    write("pack/__init__.py", "")
    write(file, HELLO)
    process = opt("--load", spec, "--load", file, "--hello")
    assert process.out.startswith(f"hello from {module}"), process.err


def test_a_plugin_imports_its_neighbours(opt, write):
    write("src/first.py", "import second")
    write("src/second.py", HELLO)
    assert "hello from second" in opt("--load=src/first.py", "--load=src/second.py", "--hello").out


def test_a_plugin_saved_on_windows(opt, write):
    path = write("plug.py", HELLO)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert "hello from plug" in opt("--load", path, "--hello").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\n1 / 0", "plug.py:3: ZeroDivisionError: division by zero"),
        ("def f(:", "plug.py:2: SyntaxError: "),
        ("import absent", "plug.py:2: ModuleNotFoundError: No module named 'absent'"),
        ("import json\njson.loads('{')", "plug.py:3: JSONDecodeError: "),
        ("raise SystemExit(0)", "plug.py:2: SystemExit: 0"),
        ("lathe.register_pass('cse')(lambda op: None)", "plug.py:2: MLIR already has a pass named 'cse'"),
    ],
)
def test_a_broken_plugin_gets_one_line(opt, write, text, message):
    write("plug.py", text)
    process = opt("--load", "plug.py")
    (line,) = process.err.splitlines()
    assert process.returncode == 1
    assert line.startswith("lathe-opt: error: cannot load 'plug.py': ")
    assert message in line


@pytest.mark.parametrize(("spec", "message"), [("a.py", "there is no file"), ("a", "No module named 'a'")])
def test_a_missing_plugin(opt, spec, message):
    process = opt("--load", spec)
    assert process.returncode == 1
    assert message in process.err


def test_an_installed_plugin_needs_no_flag(opt, write, tmp_path):
    write("site/plug-1.0.dist-info/METADATA", "Name: plug\nVersion: 1.0\n")
    write("site/plug-1.0.dist-info/entry_points.txt", "[mlir_lathe.plugins]\nmine = plug\n")
    env = {"PYTHONPATH": str(tmp_path / "site")}
    assert "the installed plug-in 'mine = plug': ModuleNotFoundError" in opt(env=env).err
    write("site/plug.py", HELLO)
    assert "hello from plug" in opt("--hello", env=env).out


DIALECT = """
    class Pulsar(lathe.Dialect, name="pulsar"): ...

    class Ping(Pulsar.Operation, name="ping"): ...
"""


@pytest.mark.parametrize(
    "text", [DIALECT, "import pulsar", "from pulsar import Ping", "from pulsar import *"]
)
def test_dialects_that_a_plugin_defines_or_imports_are_loaded(opt, write, text):
    write("pulsar.py", DIALECT)
    process = opt("--load", write("plug.py", text), "--verify-roundtrip", input='"pulsar.ping"() : () -> ()')
    assert (process.returncode, process.err) == (0, "")
    assert "pulsar.ping" in process.out


def test_dialects_are_listed(opt, write):
    assert ",pulsar," in opt("--load", write("plug.py", DIALECT), "--show-dialects").out


def test_two_dialects_with_one_name_are_refused(opt, write):
    process = opt("--load", write("one.py", DIALECT), "--load", write("two.py", DIALECT))
    assert process.returncode == 1
    assert "one.Pulsar and two.Pulsar both define the dialect 'pulsar'" in process.err


def test_a_dialect_that_cannot_be_loaded_fails_the_run(opt, write):
    process = opt("--load", write("plug.py", "class Mine(lathe.Dialect, name='arith'): ..."))
    assert process.returncode == 1
    assert process.err.startswith("lathe-opt: error: cannot load the dialect 'arith': ")
