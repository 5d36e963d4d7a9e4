import os
import signal
import subprocess
import sys
import textwrap

import pytest
from mlir import ir

# A shell ignores Ctrl-C for its background jobs, and the processes that we start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Freed memory is overwritten, so that reading it crashes.
POISON = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
IMPORTS = "import mlir_lathe as lathe; from mlir import ir; from mlir.passmanager import PassManager\n"


@pytest.fixture
def context():
    with ir.Context() as context, ir.Location.unknown():
        yield context


@pytest.fixture
def run(tmp_path):
    def run(*command, input=b"", env=None):
        process = subprocess.run(
            command,
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True,
            cwd=tmp_path,
            env={**os.environ, **POISON, **(env or {})},
            timeout=120,
        )
        process.out = process.stdout.decode(errors="replace")
        process.err = process.stderr.decode(errors="replace")
        return process

    return run


@pytest.fixture
def write(tmp_path):
    """Writes a file. A Python one gets the usual imports as its first line."""

    def write(name, text, imports=IMPORTS):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        prefix = imports if path.suffix == ".py" else ""
        path.write_text(prefix + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def script(run, write):
    """Runs a script that might crash or hang, and returns what it printed."""

    def script(text, **options):
        process = run(sys.executable, write("script.py", text, **options))
        assert (process.returncode, process.err) == (0, "")
        return process.out

    return script
