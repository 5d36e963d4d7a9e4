"""The `lathe-reduce` command."""

import argparse
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from mlir import ir

from ..reduce.judge import Judge
from ..reduce.monitor import Monitor
from ..reduce.sandbox import Printer, count_ops
from ..reduce.search import Search
from ..support.errors import UsageError
from ..support.files import is_replaceable, refuse_to_overwrite
from ..support.parsing import parse_unverified
from .reduce_options import Stage, parse_arguments
from .reduce_setup import Setup, set_up


class _Stopped(BaseException):
    """A signal asked the run to end. Its argument is the signal's number."""


def main(argv: Sequence[str] | None = None) -> int:
    def stop(number: int, _: object) -> None:
        raise _Stopped(number)

    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, stop)
    # A signal that reaches another thread, or comes just before a wait, does not end that wait. A tick does.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.25, 0.25)
    try:
        options, stages = parse_arguments(sys.argv[1:] if argv is None else argv)
        _run(options, stages)
    except (UsageError, ir.MLIRError, OSError) as error:
        _say(f"error: {error}")
        return 1
    except _Stopped as stopped:
        return 128 + int(stopped.args[0])
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return 0


def _run(options: argparse.Namespace, stages: list[Stage]) -> None:
    if options.tool:
        from .reduce_tool import ToolReduction  # Other runs start faster without the means of checking.

        reduction = ToolReduction(options, stages, _say)
        reduce_into, more_files = reduction.run, reduction.files
    else:
        setup = set_up(options, stages)
        reduce_into = partial(_reduce, _read(options, setup.context), options, stages, setup)
        more_files = [("a plug-in", file) for file in setup.plugin_files]
    output = Path(options.output)
    if options.output != "-":
        refuse_to_overwrite("-o", output, [*_files_read(options.input, stages), *more_files])
    # A pipe or a device cannot be replaced, so it gets only the final result.
    if options.output != "-" and (is_replaceable(output) or output.is_dir()):
        reduce_into(output)
        return

    descriptor, name = tempfile.mkstemp(prefix="lathe-reduce-", suffix=".mlir")
    os.close(descriptor)
    best = Path(name)
    try:
        _say(f"until the run ends, its best result is in {best}")
        reduce_into(best)
        if options.output == "-":
            sys.stdout.buffer.write(best.read_bytes())
            sys.stdout.flush()
        else:
            output.write_bytes(best.read_bytes())
        best.unlink()
    finally:
        if best.exists() and not best.stat().st_size:
            best.unlink()


def _files_read(input: str, stages: list[Stage]) -> list[tuple[str, str | int]]:
    files: list[tuple[str, str | int]] = [("the input", sys.stdin.fileno() if input == "-" else input)]
    for stage in stages:
        program, *arguments = map(os.fsdecode, stage.test.command)
        files.append(("the test", shutil.which(program) or program))
        # An argument may be a file, a flag that names one, or a shell command.
        words = {*arguments, *(word for each in arguments for word in re.split(r"""[\s=,;<>|&'"@]""", each))}
        files += [("a file that the test names", word) for word in words]
    return files


def _read(options: argparse.Namespace, context: ir.Context) -> ir.Module:
    context.allow_unregistered_dialects = options.allow_unregistered_dialect
    # The search verifies it, where an abort does no harm.
    if options.input == "-":
        return parse_unverified(sys.stdin.buffer.read(), source_name="<stdin>", context=context)
    return parse_unverified(Path(options.input).read_bytes(), source_name=options.input, context=context)


def _reduce(
    module: ir.Module, options: argparse.Namespace, stages: list[Stage], setup: Setup, output: Path
) -> None:
    printer = Printer(options.allow_invalid, options.mlir_print_debuginfo)
    ops_before, runs = count_ops(module), 0
    monitor = Monitor(output, progress=True)
    try:
        with closing(monitor):
            for stage, plan in zip(stages, setup.plans, strict=True):
                with closing(Judge(stage.test, jobs=options.jobs)) as judge:
                    search = Search(module, plan, judge, printer, monitor.observe)
                    # A pass alone cannot empty the module at will, so any test can guide it.
                    search.run(needs_content=stage.only_pass is None)
                module, runs = search.module, runs + judge.runs
    except BaseException:
        if monitor.saved is not None:
            _say(f"stopped early; the best result so far has {monitor.saved.ops} ops and is in {output}")
        raise
    _say(f"reduced {ops_before} ops to {count_ops(module)} in {runs} test runs")


def _say(message: str) -> None:
    print(f"lathe-reduce: {message}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main())
