"""The `lathe-check` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from ..audit.checking import Checker
from ..audit.known import Known, list_of
from ..audit.suite import SuiteRun
from ..audit.summary import Summary
from ..external.lit_tests import Suite, find_tests
from ..external.tool import OptTool
from ..support.errors import UsageError
from ..support.files import refuse_to_overwrite, write_file
from ..trace.page import render_html
from .tool_options import add_check_options, check_settings, load_shared_dialects, memory_limit
from .words import split_flags


def main(argv: Sequence[str] | None = None) -> int:
    for number in signal.SIGHUP, signal.SIGTERM:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    parser = _parser()
    words, unknown = split_flags(sys.argv[1:] if argv is None else argv, parser)
    options = parser.parse_intermixed_args([*unknown, *words])
    try:
        return _run(options)
    except (UsageError, OSError) as error:
        print(f"lathe-check: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"lathe-check: interrupted{interrupt}", file=sys.stderr)
        return 128 + signal.SIGINT


def _run(options: argparse.Namespace) -> int:
    if options.jobs < 1:
        raise UsageError(f"--jobs must be 1 or more, not {options.jobs}")
    limits = {"time_limit": options.time_limit, "memory_limit": memory_limit(options)}
    tools = {}
    for name, _, program in (each.rpartition("=") for each in options.tool):
        tools[name or os.path.basename(program)] = OptTool(program, **limits).program
    substitutions = dict(each.partition("=")[::2] for each in options.define)
    suite = Suite(tools, substitutions, frozenset(options.feature), **limits)
    tests = find_tests(options.paths)
    cases = [case for test in tests for case in suite.read(test)]

    inputs = [("a test", path) for path in {*tests, *(case.path for case in cases)}]
    inputs += [("a file that a test names", path) for path in {path for case in cases for path in case.files}]
    inputs += [("the list of --known", options.known)] if options.known else []
    _check_outputs(
        {"--junit": options.junit, "--write-known": options.write_known, "--trace-html": options.trace_html},
        inputs,
    )

    known = Known(options.known)
    second_tool = options.second_tool and OptTool(options.second_tool, **limits)
    settings = check_settings(options) | {"time_limit": options.time_limit}
    run = SuiteRun(
        cases, Checker(settings, options.lowering, second_tool, load_shared_dialects), options.jobs
    )
    verdicts = run.check()
    summary = Summary(verdicts, known, options.allow_unchecked)
    reduced = {}
    try:
        if options.junit:
            write_file(options.junit, summary.junit())
        if options.write_known:
            write_file(options.write_known, list_of(verdicts, options.write_known.parent))
        if options.explain or options.trace_html:
            findings, traces = run.watch(options.explain, options.trace_html is not None)
            print(*(f"{finding}\n\n" for finding in findings), sep="", end="", flush=True)
            if options.trace_html:
                write_file(options.trace_html, render_html(traces))
        if options.reduce:
            reduced = run.reduce(summary.by_cause("different"), options.reduce, inputs)
    finally:
        sys.stdout.buffer.write(summary.text(reduced, options.verbose).encode(errors="backslashreplace"))
        sys.stdout.flush()
    return int(summary.has_failed)


def _check_outputs(outputs: dict[str, Path | None], inputs: list[tuple[str, Path]]) -> None:
    """A slip must not wait until a long run has ended."""
    flag_of: dict[Path, str] = {}
    for flag, path in outputs.items():
        if path is not None:
            refuse_to_overwrite(flag, path, inputs)
            if not path.parent.is_dir():
                raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
            if flag_of.setdefault(path.resolve(), flag) != flag:
                raise UsageError(f"{flag_of[path.resolve()]} and {flag} name the same file")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lathe-check",
        description="Runs the passes of lit tests, and checks that each function still computes the same.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="a test, or a folder of .mlir files")
    add(
        "-j",
        "--jobs",
        type=int,
        default=len(os.sched_getaffinity(0)),
        metavar="N",
        help="(default: %(default)s)",
    )
    add("-v", "--verbose", action="store_true", help="list every place of each cause")

    add = parser.add_argument_group("what lit.cfg.py would say").add_argument
    add(
        "--tool", action="append", default=[], metavar="[NAME=]PROGRAM", help="run this for NAME in RUN lines"
    )
    add("-D", dest="define", action="append", default=[], metavar="TEXT=VALUE", help="a substitution")
    add(
        "--feature",
        action="append",
        default=[],
        metavar="NAME",
        help="holds for %%if, REQUIRES and UNSUPPORTED",
    )

    group = parser.add_argument_group("the check")
    add_check_options(group)
    group.add_argument(
        "--time-limit", type=float, default=60, metavar="SECONDS", help="of CPU time for each run"
    )
    group.add_argument("--second-tool", metavar="PROGRAM", help="try each finding on this one too")

    add = parser.add_argument_group("the outcome").add_argument
    add("--allow-unchecked", action="store_true", help="do not fail over functions that were not compared")
    add("--known", type=Path, metavar="FILE", help="do not fail over the findings that it lists")
    add("--write-known", type=Path, metavar="FILE", help="list all of this run's findings there")
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    add("--explain", action="store_true", help="also say which passes stopped with work left")
    add("--trace-html", type=Path, metavar="FILE", help="write the steps of all passes as a web page")
    add("--reduce", type=Path, metavar="FOLDER", help="write a small test for each new cause")
    return parser


if __name__ == "__main__":
    sys.exit(main())
