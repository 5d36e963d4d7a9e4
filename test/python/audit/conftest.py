import io
import os
import sys
from types import SimpleNamespace

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.support.isolation import call_isolated


@pytest.fixture(scope="session")
def warm():
    """The first check in a process takes a second to set up, and children inherit that."""
    module = ir.Module.parse("func.func @f(%a: i32) -> i32 { return %a : i32 }", ir.Context())
    lathe.check_results(module, "convert-func-to-llvm", inputs=1)


@pytest.fixture
def command(tmp_path, warm):
    """Calls the `main` of a command in a child, which is quicker than starting the program."""

    def call(main, words):
        os.chdir(tmp_path)
        sys.stdout, sys.stderr = streams = [io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in "12"]
        status = main([str(word) for word in words])
        out, err = (stream.buffer.getvalue().decode() for stream in streams)
        return SimpleNamespace(returncode=status, out=out, err=err)

    return lambda main, *words: call_isolated(lambda: call(main, words), seconds=600)
