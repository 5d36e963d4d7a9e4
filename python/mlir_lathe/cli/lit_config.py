"""Sets up a lit test suite to use the installed tools."""

import importlib.util
import os
import shlex
import sys
from pathlib import Path
from typing import Any


def configure_lit(config: Any) -> None:
    """Prepares the `config` of a `lit.cfg.py` for MLIR tests.

    RUN lines can then use `lathe-opt`, `lathe-reduce`, `FileCheck`, `not`, `count`, `split-file` and
    `%python`, whether or not the virtual environment is active. Files that end in `.mlir` are tests, and
    folders named `Inputs` are skipped. Change any of that after the call.
    """
    from lit.formats import ShTest

    config.test_format = ShTest()
    config.suffixes = {*config.suffixes, ".mlir"}
    config.excludes = {*config.excludes, "Inputs", "lit.cfg.py", "lit.local.cfg"}
    config.substitutions.append(("%python", shlex.quote(sys.executable)))
    config.environment["PATH"] = os.pathsep.join([*map(str, _tool_folders()), config.environment["PATH"]])
    # lit drops this variable, but it may be what makes a plug-in importable.
    if python_path := os.environ.get("PYTHONPATH"):
        folders = map(os.path.abspath, python_path.split(os.pathsep))
        config.environment.setdefault("PYTHONPATH", os.pathsep.join(folders))


def _tool_folders() -> list[Path]:
    from importlib.metadata import files

    # Only the installer's record knows where the commands went: `pip install --user` puts them elsewhere.
    commands = [Path(str(file.locate())) for file in files("mlir-lathe") or () if file.name == "lathe-opt"]
    llvm = importlib.util.find_spec("llvm")
    packages = llvm.submodule_search_locations if llvm else None
    return [
        *(command.parent.resolve() for command in commands),
        *(Path(package, "bin") for package in packages or ()),
    ]
