"""The `lathe-reduce` command."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from mlir import ir

from ..errors import UsageError
from ..reduce.editing import MLIRError
from ..reduce.judge import Judge
from ..reduce.monitor import Monitor
from ..reduce.parse import parse_unverified
from ..reduce.plan import full_plan
from ..reduce.sandbox import Printer, count_ops
from ..reduce.search import Search
from ..reduce.user_steps import run_pipeline
from ..rewrite.pattern_set import PatternSet
from .plugins import import_plugin, load_plugins
from .reduce_options import Stage, parse_arguments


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
    except (UsageError, MLIRError, OSError) as error:
        _say(f"error: {error}")
        return 1
    except _Stopped as stopped:
        return 128 + int(stopped.args[0])
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return 0


def _run(options: argparse.Namespace, stages: list[Stage]) -> None:
    module = _read(options)
    output = Path(options.output)
    if options.input != "-" and output.exists() and output.samefile(options.input):
        raise UsageError(f"-o {output} would overwrite the input; name another file")
    # A pipe or a device cannot be replaced, so it gets only the final result.
    if options.output != "-" and (output.is_file() or output.is_dir() or not output.exists()):
        _reduce(module, options, stages, output)
        return

    descriptor, name = tempfile.mkstemp(prefix="lathe-reduce-", suffix=".mlir")
    os.close(descriptor)
    best = Path(name)
    try:
        _say(f"until the run ends, its best result is in {best}")
        _reduce(module, options, stages, best)
        if options.output == "-":
            sys.stdout.buffer.write(best.read_bytes())
            sys.stdout.flush()
        else:
            output.write_bytes(best.read_bytes())
        best.unlink()
    finally:
        if best.exists() and not best.stat().st_size:
            best.unlink()


def _read(options: argparse.Namespace) -> ir.Module:
    context = ir.Context()
    context.allow_unregistered_dialects = options.allow_unregistered_dialect
    for dialect in load_plugins(options.load):
        dialect.load(context)
    # The search verifies it, where an abort does no harm.
    if options.input == "-":
        return parse_unverified(sys.stdin.buffer.read(), source_name="<stdin>", context=context)
    return parse_unverified(Path(options.input).read_bytes(), source_name=options.input, context=context)


def _reduce(module: ir.Module, options: argparse.Namespace, stages: list[Stage], output: Path) -> None:
    context = module.context
    patterns = PatternSet(getattr(import_plugin(spec), "reduction_patterns", ()) for spec in options.load)
    usual = full_plan(patterns, options.passes, context)
    plans = [usual if s.only_pass is None else [[run_pipeline(s.only_pass, context)]] for s in stages]
    printer = Printer(options.allow_invalid, options.mlir_print_debuginfo)
    ops_before, runs = count_ops(module), 0
    monitor = Monitor(output, progress=True)
    try:
        with closing(monitor):
            for stage, plan in zip(stages, plans, strict=True):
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
