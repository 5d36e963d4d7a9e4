"""The `lathe-fuzz` command."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial

from ..external.flags import is_for_reading
from ..external.lit_tests import Suite
from ..external.tool import OptTool
from ..findings.finding import plural
from ..fuzz.api import conduct, make_settings, with_seeds
from ..fuzz.seeds import Subject, read_suite
from ..support.errors import UsageError
from ..validate.options import Options
from .fuzz_targets import external, in_process, of_run_line
from .words import split_flags


def main(argv: Sequence[str] | None = None) -> int:
    """The status is 1 for a new fault, and 2 if the campaign could not run or could judge nothing."""
    options, flags = _parse_arguments(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        subjects = _subjects(options, flags)
        with _cluster(options.scheduler) as (executor, threads):
            jobs = options.jobs if options.jobs is not None else threads
            settings = make_settings(
                options.seed, options.time, options.programs, jobs, options.crashes_only, True
            )
            campaign = conduct(subjects, settings, executor, options.output)
    except (UsageError, OSError) as error:
        print(f"lathe-fuzz: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"lathe-fuzz: stopped; the same command resumes from {options.output}", file=sys.stderr)
        return 130
    print(campaign.explain())
    if any(fault.is_new for fault in campaign.faults):
        return 1
    return 2 if campaign.problem and not campaign.faults else 0


def _parse_arguments(argv: Sequence[str] | None) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="lathe-fuzz",
        description="Searches for programs that passes miscompile, crash on, hang on or leave invalid.",
        epilog="Any other flag names a pass, as in --canonicalize or --my-pass='size=4'. Without passes, "
        "those of the seeds' RUN lines are tested. The status is 1 if there is a new fault.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("seeds", nargs="*", help="files or folders of tests to mutate")
    add("-o", dest="output", default="faults", metavar="FOLDER", help="to keep all in (default: faults)")
    add("--time", type=float, default=300, metavar="SECONDS", help="how long to search (default: 300)")
    add("--programs", type=int, metavar="N", help="stop after so many programs")
    add("--seed", type=int, default=0, help="chooses the programs (default: 0)")
    add("-j", "--jobs", type=int, metavar="N", help="batches at once (default: all cores)")
    add("--scheduler", metavar="ADDRESS", help="run the batches on a Dask cluster")
    add("--lowering", metavar="PASSES", help="flags or a pipeline that take your dialects down to MLIR's")
    add("--tolerance", type=float, metavar="ERROR", help="how far floats may differ")
    add("--finite-inputs", action="store_true", help="leave out NaN and infinity")
    add("--crashes-only", action="store_true", help="run no program: much faster, and finds no miscompile")
    add_many = partial(add, action="append", default=[])
    add_many("-p", "--pass-pipeline", metavar="PIPELINE", help="each is tested by itself")
    add_many("--load", metavar="PLUGIN", help="a Python file, a module or a .td file")
    add_many("-I", dest="includes", metavar="FOLDER", help="where a .td file finds its includes")
    add_many("--tool", metavar="[NAME=]PROGRAM", help="runs the passes, or stands for NAME in RUN lines")
    add_many("-D", dest="define", metavar="TEXT=VALUE", help="a substitution in RUN lines")
    add_many("--feature", metavar="NAME", help="holds for %%if, REQUIRES and UNSUPPORTED")
    words, flags = split_flags(sys.argv[1:] if argv is None else argv, parser)
    options = parser.parse_intermixed_args(words)
    if options.pass_pipeline and (passes := [flag for flag in flags if not is_for_reading(flag)]):
        parser.error(f"{passes[0]} cannot be combined with --pass-pipeline")
    return options, flags


def _subjects(options: argparse.Namespace, flags: list[str]) -> list[Subject]:
    reading = [*(f"--load={each}" for each in options.load), *(f"-I{each}" for each in options.includes)]
    reading += filter(is_for_reading, flags)
    named = [[f"--pass-pipeline={each}"] for each in options.pass_pipeline]
    if passes := [flag for flag in flags if not is_for_reading(flag)]:
        named = [passes]
    check = Options(
        lowering=options.lowering, tolerance=options.tolerance, finite_inputs=options.finite_inputs
    )
    if not named:
        pairs = (
            each.partition("=") if "=" in each else (os.path.basename(each), "", each)
            for each in options.tool
        )
        substitutions = dict(each.partition("=")[::2] for each in options.define)
        suite = Suite(
            {name: program for name, _, program in pairs}, substitutions, frozenset(options.feature)
        )
        subjects, problems = read_suite(options.seeds, suite, partial(of_run_line, reading, check))
        if problems:
            left_out = f"{plural(len(problems), 'case')} of the suite cannot be used, as in"
            print(f"lathe-fuzz: warning: {left_out}: {problems[0]}", file=sys.stderr)
        return subjects
    if len(options.tool) > 1:
        raise UsageError("named passes run in one program; give --tool once")
    if options.tool:
        tool = OptTool(options.tool[0].rpartition("=")[2], reading)
        targets = [external(tool.passes(each), check) for each in named]
    else:
        targets = [in_process([*reading, *each], check, os.getcwd()) for each in named]
    return with_seeds(targets, options.seeds)


@contextmanager
def _cluster(address: str | None) -> Iterator[tuple[Executor | None, int | None]]:
    """An executor, and how many tasks it runs at once."""
    if address is None:
        yield None, None
        return
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask: install the extra `cluster` of mlir-lathe") from None
    try:
        client = Client(address, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"cannot use the scheduler {address}: {error}") from None
    with client:
        client.wait_for_workers(1)
        yield client.get_executor(pure=False), sum(client.nthreads().values())


if __name__ == "__main__":
    sys.exit(main())
