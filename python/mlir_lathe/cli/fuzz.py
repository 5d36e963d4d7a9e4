"""The `lathe-fuzz` command."""

from __future__ import annotations

import argparse
import os
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial

from mlir import ir

from ..external.flags import is_for_reading, is_pipeline, name_of, value_of
from ..external.lit_tests import Suite
from ..external.tool import OptTool, ToolPasses
from ..fuzz.api import conduct, make_settings, with_seeds
from ..fuzz.seeds import Subject, read_suite
from ..fuzz.target import Target, World
from ..fuzz.triage import replay
from ..support.errors import UsageError
from ..support.isolation import Died, call_isolated
from ..support.pipelines import parse_pipeline
from ..support.walking import MLIRError
from .plugins import load_plugins


def main(argv: Sequence[str] | None = None) -> int:
    """The status is 1 for a new fault, and 2 if the campaign could not run or could judge nothing."""
    options, flags = _parse_arguments(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        subjects = _subjects(options, flags)
        if options.replay:
            found = [text for subject in subjects for text in replay(subject.target, subject.seeds)]
            print("\n\n".join(found) or "no faults")
            return 1 if found else 0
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
    if not campaign.checked and campaign.unchecked:
        print(
            "lathe-fuzz: error: no result could be compared; give a --lowering, or --crashes-only",
            file=sys.stderr,
        )
        return 2
    if campaign.refused == campaign.programs:
        print("lathe-fuzz: error: the passes failed on every program", file=sys.stderr)
        return 2
    return 0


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
    add(
        "-o",
        dest="output",
        default="faults",
        metavar="FOLDER",
        help="where to keep and resume (default: faults)",
    )
    add("--time", type=float, default=300, metavar="SECONDS", help="how long to search (default: 300)")
    add("--programs", type=int, metavar="N", help="stop after so many programs")
    add("--seed", type=int, default=0, help="chooses the programs (default: 0)")
    add("-j", "--jobs", type=int, metavar="N", help="batches at once (default: all cores)")
    add(
        "-p",
        "--pass-pipeline",
        action="append",
        default=[],
        metavar="PIPELINE",
        help="each is tested by itself",
    )
    add("--load", action="append", default=[], metavar="PLUGIN", help="a Python file or module to import")
    add("-I", dest="includes", action="append", default=[], metavar="FOLDER", help="for a .td file in --load")
    add(
        "--tool",
        action="append",
        default=[],
        metavar="[NAME=]PROGRAM",
        help="runs the passes, or stands for NAME",
    )
    add("--lowering", metavar="PASSES", help="flags or a pipeline that take your dialects down to MLIR's")
    add("--crashes-only", action="store_true", help="run no program: much faster, and finds no miscompile")
    add("--replay", action="store_true", help="only check the seeds as they are, and keep nothing")
    add("--scheduler", metavar="ADDRESS", help="run the batches on a Dask cluster")
    # argparse would take the passes in the value of --lowering for flags of its own.
    words, flags, rest = [], [], iter(sys.argv[1:] if argv is None else argv)
    for word in rest:
        if (
            word.startswith("--")
            and word != "--"
            and word.partition("=")[0] not in parser._option_string_actions
        ):
            flags.append(word)
        else:
            words.append(f"{word}={next(rest, '')}" if word == "--lowering" else word)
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
    if not named:
        pairs = (
            each.partition("=") if "=" in each else (os.path.basename(each), "", each)
            for each in options.tool
        )
        suite = Suite({name: program for name, _, program in pairs})
        return read_suite(options.seeds, suite, partial(_of_run_line, reading, options.lowering))
    if len(options.tool) > 1:
        raise UsageError("named passes run in one program; give --tool once")
    if options.tool:
        tool = OptTool(options.tool[0].rpartition("=")[2], reading)
        targets = [_external(tool.passes(each), options.lowering) for each in named]
    else:
        targets = [_in_process([*reading, *each], options.lowering, os.getcwd()) for each in named]
    return with_seeds(targets, options.seeds)


def _of_run_line(reading: list[str], lowering: str | None, passes: ToolPasses, own: str | None) -> Target:
    tool = passes.tool
    if os.path.basename(tool.program) == "lathe-opt":  # It is a hundred times as fast here.
        return _in_process([*tool.flags, *reading, *passes.flags], lowering or own, tool.cwd or os.getcwd())
    return _external(passes, lowering or own)


def _lowering_flags(lowering: str) -> list[str]:
    return shlex.split(lowering) if lowering.lstrip().startswith("-") else [f"--pass-pipeline={lowering}"]


def _external(passes: ToolPasses, lowering: str | None) -> Target:
    lowered = passes.tool.passes(_lowering_flags(lowering)) if lowering else None
    return Target(passes, lowered, World(allows_unregistered=True))


def _in_process(flags: Sequence[str], lowering: str | None, folder: str) -> Target:
    """Plug-ins are loaded only in children, as those of two tests may not go together."""

    def located(path: str) -> str:
        return os.path.normpath(full) if os.path.exists(full := os.path.join(folder, path)) else path

    plugins = [located(value_of(flag)) for flag in flags if name_of(flag) == "load"]
    includes = [located(flag[2:].removeprefix("=")) for flag in flags if flag.startswith("-I")]
    unregistered = [flag for flag in flags if name_of(flag) == "allow-unregistered-dialect"]
    world = World(prepare=partial(load_plugins, plugins, includes), allows_unregistered=bool(unregistered))

    def pipelines() -> tuple[str, str | None]:
        world.enter()
        passes = [flag for flag in flags if not is_for_reading(flag)]
        return _pipeline(passes), _pipeline(_lowering_flags(lowering)) if lowering else None

    try:
        transform, lowered = call_isolated(pipelines, cpu_seconds=60)
    except Died as death:
        raise UsageError(f"loading the passes {death}") from None
    own = [*(f"--load={each}" for each in plugins), *(f"-I{each}" for each in includes), *unregistered]
    return Target(transform, lowered, world, tuple(own))


def _pipeline(flags: Sequence[str]) -> str:
    """Nests the passes that do not run on a module, as `mlir-opt` does."""
    steps = []
    for flag in flags:
        name, value = name_of(flag), value_of(flag)
        step = value if is_pipeline(flag) else f"{name}{{{value}}}" if value else name
        try:
            parse_pipeline(step, ir.Context.current).run(ir.Module.create())
        except (UsageError, MLIRError) as error:
            if not is_pipeline(flag) and any(
                words in str(error) for words in ("to schedule pass", "Can't add pass")
            ):
                step = f"any({step})" if len(flags) > 1 else f"builtin.module(any({step}))"
            elif isinstance(error, UsageError):
                raise
        steps.append(step)
    return ",".join(steps) if len(steps) == 1 else f"builtin.module({','.join(steps)})"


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
