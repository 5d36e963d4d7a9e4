"""`lathe.reduce`."""

import copy
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mlir import ir

from .. import _lathe
from ..rewrite.pattern_set import Patterns, PatternSet
from ..support.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(frozen=True)
class ReduceResult:
    module: ir.Module
    """The smallest interesting module that was found: a new one, in the input's context."""
    ops_before: int
    """The ops in the input, counting the module."""
    ops_after: int
    """The ops in the result, counting the module."""
    test_runs: int
    """How often the test ran. With several jobs this includes runs that proved needless."""


def reduce(
    module: ir.Module | ir.Operation | ir.OpView,
    test: Callable[[ir.Module], object],
    *,
    patterns: Patterns = (),
    passes: Iterable[str] = (),
    allow_invalid: bool = False,
    executor: "Executor | None" = None,
    jobs: int | None = None,
    timeout: float | None = None,
    rehearse: bool = True,
    output: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> ReduceResult:
    """Finds a small module for which `test` is still true. `module` is left as it was.

    Args:
        module: A `builtin.module`.
        test: A predicate, which gets a copy of each candidate, or a `CommandTest`.
        patterns: Rewrites to try as steps of their own.
        passes: Pipelines to try as steps of their own, such as `"canonicalize"`.
        allow_invalid: Verify neither the input nor the candidates.
        executor: Runs the tests.
        jobs: How many tests run at once: by default one, or with an executor one for each CPU.
            Without an executor they run in threads. The result does not depend on it.
        timeout: Seconds after which a run of the test is ended, and its candidate is not interesting.
            A predicate then runs in a forked process, so what it changes is lost.
        rehearse: Call a predicate in a forked process first, and take a crash there for "not interesting".
            Without a `timeout`, it thus runs twice on each candidate.
        output: A file that always holds the best result so far.
        progress: Show a status line if standard error is a terminal.

    Raises:
        UsageError: The input is invalid or not interesting, or the test cannot be run, is flaky, or is
            true of an empty module.
    """
    # Most programs never reduce, and the search is slow to import.
    from ..support.isolation import single_threaded
    from .command import CommandTest, check_timeout
    from .judge import Judge
    from .monitor import Monitor
    from .sandbox import Printer, count_ops
    from .search import Search
    from .user_steps import full_plan

    root = module.operation if isinstance(module, ir.Module | ir.Operation | ir.OpView) else None
    if root is None or root.name != "builtin.module":
        found = f"a {type(module).__name__}" if root is None else f"'{root.name}'"
        raise UsageError(f"reduce takes a 'builtin.module', not {found}")
    if not callable(test):
        raise UsageError(f"the test must be a function of a module or a CommandTest, not {test!r}")
    if executor is not None and not hasattr(executor, "submit"):
        raise UsageError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if jobs is None:
        jobs = 1 if executor is None else os.cpu_count() or 1
    if not isinstance(jobs, int) or jobs < 1:
        raise UsageError(f"jobs must be 1 or more, not {jobs!r}")
    if timeout is not None:
        check_timeout(timeout)
        if isinstance(test, CommandTest):
            test = copy.copy(test)
            test.timeout, timeout = timeout, None

    start = _lathe.copy_module(root)
    pipelines = [passes] if isinstance(passes, str) else passes
    plan = full_plan(PatternSet(patterns), pipelines, root.context)
    with (
        single_threaded(root.context),
        closing(Monitor(output, progress)) as monitor,
        closing(Judge(test, executor, jobs, timeout, rehearse)) as judge,
    ):
        search = Search(start, plan, judge, Printer(allow_invalid), monitor.observe)
        best = search.run()
    return ReduceResult(search.module, count_ops(start), best.ops, judge.runs)
