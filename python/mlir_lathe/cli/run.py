"""The `lathe-run` command."""

import argparse
import ctypes
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlir import ir

from ..execute.program import Program
from ..passes.flags import pipeline_of_flags
from ..passes.plugins import load_plugins
from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.parsing import parse_unverified
from ..support.pipelines import transformed
from ..support.walking import checked_module
from .words import split_flags


def main(argv: Sequence[str] | None = None) -> int:
    # Python's own handlers would not run until the program returns.
    for number in signal.SIGINT, signal.SIGPIPE:
        signal.signal(number, signal.SIG_DFL)
    options, passes = _parse_arguments(argv)
    try:
        original = _read(options)
        source = checked_module(original, "lathe-run")
        module = transformed(
            source, pipeline_of_flags(passes, source.context) if passes else options.pass_pipeline
        )
        libraries = [path for paths in options.shared_libs for path in paths.split(",") if path]
        program = Program(module, source, options.opt_level, libraries, as_runner=True)
        _print_results(program.call(options.entry))
    except (UsageError, RewriteError, ir.MLIRError, OSError) as error:
        print(f"lathe-run: error: {error}", file=sys.stderr)
        return 1
    return 0


def _print_results(results: Any) -> None:
    """Prints them, and then what the program left in C's buffer, as `mlir-runner` does."""
    if results is not None:
        for result in results if isinstance(results, tuple) else [results]:
            print(_format(result), flush=True)
    libc = ctypes.CDLL(None)
    stdout = ctypes.c_void_p.in_dll(libc, "stdout")
    if libc.fflush(stdout) or libc.ferror(stdout):
        raise OSError("what the program printed could not be written to standard output")


def _parse_arguments(argv: Sequence[str] | None) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="lathe-run",
        description="Lowers a module, runs a function that takes no arguments, and prints its results.",
        epilog="Any other flag names a pass to run first, as in --canonicalize or --my-pass='size=4'.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("input", nargs="?", default="-", help="text or bytecode; by default, standard input")
    add("-e", dest="entry", default="main", metavar="FUNCTION", help="the function to run (default: main)")
    add("--load", action="append", default=[], metavar="PLUGIN", help="a Python module, or a .py or .td file")
    add("-I", action="append", default=[], dest="include_dirs", metavar="DIR", help="for .td includes")
    add("-p", "--pass-pipeline", metavar="PIPELINE", help="passes to run first")
    add("-O", dest="opt_level", type=int, choices=range(4), default=0, help="LLVM's level (default: 0)")
    add("--shared-libs", "-shared-libs", action="append", default=[], metavar="A,B", help="libraries to link")
    add("--entry-point-result", "-entry-point-result", metavar="TYPE", help="ignored: the function says")
    add("--allow-unregistered-dialect", action="store_true", help="read ops of unknown dialects")
    # LLVM's tools take a flag with one dash or two.
    given = [re.sub(r"^--(?=O\d$|e(=|$))", "-", word) for word in (sys.argv[1:] if argv is None else argv)]
    words, flags = split_flags(given, parser)
    options = parser.parse_args(words)
    if flags and options.pass_pipeline:
        parser.error(f"{flags[0]} cannot be combined with --pass-pipeline")
    return options, flags


def _read(options: argparse.Namespace) -> ir.Module:
    context = ir.Context()
    context.allow_unregistered_dialects = options.allow_unregistered_dialect
    for dialect in load_plugins(options.load, options.include_dirs):
        dialect.load(context)
    if options.input == "-":
        return parse_unverified(sys.stdin.buffer.read(), source_name="<stdin>", context=context)
    return parse_unverified(Path(options.input).read_bytes(), source_name=options.input, context=context)


def _format(result: Any) -> str:
    """As LLVM's streams do."""
    if isinstance(result, float):
        return f"{result:e}".replace("inf", "INF")
    return str(int(result) if isinstance(result, bool) else result)


if __name__ == "__main__":
    sys.exit(main())
