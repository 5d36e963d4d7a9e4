"""The flags that `lathe-check` and `lathe-reduce --tool` share."""

from __future__ import annotations

import argparse
import contextlib
import os
from typing import TYPE_CHECKING, Any

from mlir import ir

if TYPE_CHECKING:
    from ..external.tool import OptTool


def add_check_options(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--lowering", metavar="FLAGS", help="the tool's passes that take its own dialects down to MLIR's")
    add("--inputs", type=int, metavar="N", help="how many inputs each function gets")
    add("--seed", type=int, metavar="N", help="chooses the inputs")
    add("--tolerance", type=float, metavar="ERROR", help="how far floats may differ")
    add("--finite-inputs", action="store_true", default=None, help="leave out NaN and infinity")
    add(
        "--shared-libs",
        type=lambda text: text.split(","),
        metavar="A,B",
        help="libraries that the code calls",
    )
    add("--memory-limit", type=float, default=8, metavar="GIB", help="of the tool; 0 for none (default: 8)")


def check_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments for `check_results`."""
    names = "inputs", "seed", "tolerance", "finite_inputs", "shared_libs"
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def memory_limit(options: argparse.Namespace) -> int | None:
    return int(options.memory_limit * (1 << 30)) or None


def load_shared_dialects(context: ir.Context, tool: OptTool) -> None:
    """The dialects of `lathe-opt` are Python classes, whose ops we may be able to run without a lowering."""
    from _lathe_opt.flags import include_dirs_in

    from ..external.flags import name_of, value_of
    from ..passes.plugins import load_plugins

    if os.path.basename(tool.program) != "lathe-opt":
        return
    specs = [value_of(flag) for flag in tool.flags if name_of(flag) == "load"]
    folder = os.getcwd()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.chdir, folder)
        os.chdir(tool.cwd or folder)
        for dialect in load_plugins(specs, include_dirs_in([b"", *map(os.fsencode, tool.flags)])):
            dialect.load(context)
