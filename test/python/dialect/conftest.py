import os
import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe


@pytest.fixture
def D(context):
    """A new dialect named `d`."""

    class D(lathe.Dialect, name="d"): ...

    return D


@pytest.fixture
def run_passes():
    """Returns a function that parses a module and runs a pipeline on it."""

    def run(source, pipeline):
        module = ir.Module.parse(source)
        PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
        return module

    return run


@pytest.fixture
def op_names():
    """Returns a function that lists the ops below a module in order, but for those of `func`."""

    def names(module):
        found = []

        def visit(op):
            found.append(op.name)
            return ir.WalkResult.ADVANCE

        module.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
        return [name for name in found[1:] if not name.startswith("func.")]

    return names


@pytest.fixture
def run_script(tmp_path):
    """Returns a function that runs a script, with freed memory poisoned, and returns its output."""

    def run(script):
        path = tmp_path / "script.py"
        path.write_text("import mlir_lathe as lathe\nfrom mlir import ir\n" + textwrap.dedent(script))
        env = os.environ | {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
        done = subprocess.run([sys.executable, path], capture_output=True, text=True, env=env, timeout=30)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture
def refused():
    """Expects a `UsageError` with this text."""
    return lambda message: pytest.raises(lathe.UsageError, match=re.escape(message))


@pytest.fixture
def invalid():
    """Expects an error of MLIR with this text."""
    return lambda message: pytest.raises(ir.MLIRError, match=re.escape(message))


@pytest.fixture(scope="session")
def import_file():
    """Returns a function that runs a file of the project, and returns its names."""
    return lambda path: SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / path)))
