"""The one search: for every step, bisect its sites and keep each edit that stays interesting."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import NamedTuple

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .bisection import Bisection, Chunk
from .command import Verdict
from .judge import Judge
from .plan import Plan
from .sandbox import Edit, Printed, Printer, Raised, Sandbox, count_ops


class Status(NamedTuple):
    best: Printed
    test_runs: int
    step: str


class _Trial(NamedTuple):
    edit: Edit
    chunk: Chunk
    candidate: Printed
    verdict: Future[Verdict]


class Search:
    """Reduces a module with one test. `module` is the best so far; no module is ever changed.

    `observe` is called before each candidate and after each gain, once the input is known to be interesting.
    """

    def __init__(
        self, module: ir.Module, plan: Plan, judge: Judge, printer: Printer, observe: Callable[[Status], None]
    ) -> None:
        self.module = module
        self._plan, self._judge, self._printer, self._observe = plan, judge, printer, observe
        self._steps = [step for tier in plan for step in tier]
        self._gains = 0
        self._exhausted_at: dict[int, int] = {}

    def run(self, *, needs_content: bool = True) -> Printed:
        """Reduces until no step helps. `needs_content` refuses a test that is true of an empty module."""
        for dialect in "arith", "cf":  # Stand-ins and jumps come from these.
            self.module.context.get_dialect_descriptor(dialect)
        self._sandbox = Sandbox(self.module, self._steps, self._printer, self._judge.may_use_threads)
        with closing(self._sandbox):
            self._best = self._print_input()
            self._check_input()
            if needs_content:
                self._check_empty_module()
            self._report("start")
            tier = 0
            while tier < len(self._plan):
                before = self._gains
                for step in self._plan[tier]:
                    self._bisect(self._steps.index(step))
                tier = tier + 1 if self._gains == before else 0
        self._report("check the result")
        for _ in range(2 if self._gains else 0):
            if not (verdict := self._retest()).interesting:
                raise _flaky("the result", verdict)
        return self._best

    def _bisect(self, step: int) -> None:
        if self._exhausted_at.get(step) == self._gains:
            return
        before = self._gains
        bisection = Bisection(self._count_sites(step))
        while trial := self._first_interesting(step, bisection):
            self.module = self._build(trial.edit)
            if count_ops(self.module) != trial.candidate.ops:
                raise UsageError(f"the step '{self._steps[step].name}' gave two results for the same module")
            self._best = trial.candidate
            self._gains += 1
            self._sandbox.commit(trial.edit)
            self._report(self._steps[step].name)
            bisection.resume_after(trial.chunk, self._count_sites(step))
        if self._gains == before:
            self._exhausted_at[step] = before

    def _first_interesting(self, step: int, bisection: Bisection) -> _Trial | None:
        """Tests several candidates at once, but takes verdicts in order: the result is as with one job."""
        pending: deque[_Trial] = deque()

        def wait_until(length: int) -> _Trial | None:
            while len(pending) > length:
                trial = pending.popleft()
                if trial.verdict.result().interesting:
                    self._judge.cancel()
                    return trial
            return None

        for chunk in bisection:
            self._report(self._steps[step].name)
            edit = Edit(step, chunk.start, chunk.stop)
            outcome = self._sandbox.attempt(edit, self._best)
            if isinstance(outcome, Raised):
                if found := wait_until(0):
                    return found
                self._build(edit)
            elif outcome == self._best:
                bisection.skip_parts_of(chunk)
            # Every gain makes the module smaller, so the search ends.
            elif isinstance(outcome, Printed) and outcome.size < self._best.size:
                verdict = self._judge.submit(outcome.text, partial(self._build, edit))
                pending.append(_Trial(edit, chunk, outcome, verdict))
                if found := wait_until(self._judge.jobs - 1):
                    return found
        return wait_until(0)

    def _count_sites(self, step: int) -> int:
        with self.module.context:
            return len(self._steps[step].sites(self.module.operation))

    def _build(self, edit: Edit) -> ir.Module:
        """Repeats an edit that the sandbox survived."""
        return self._steps[edit.step].run(self.module, edit.start, edit.stop)

    def _report(self, step: str) -> None:
        self._observe(Status(self._best, self._judge.runs, step))

    def _retest(self) -> Verdict:
        return self._judge.retest(self._best.text, partial(_lathe.copy_module, self.module.operation))

    def _print_input(self) -> Printed:
        outcome = self._sandbox.attempt(None, None)
        assert not isinstance(outcome, Raised)
        if isinstance(outcome, Printed):
            return outcome
        if self._printer.allow_invalid:
            raise UsageError(f"the input does not parse once it is printed: {outcome.reason}")
        raise UsageError(
            f"the input is not valid: {outcome.reason}\n"
            "help: to shrink this very error, use --allow-invalid, or allow_invalid=True in Python"
        )

    def _check_input(self) -> None:
        first, second = self._retest(), self._retest()
        if first.interesting != second.interesting:
            raise _flaky("the input", second if first.interesting else first)
        if not first.interesting:
            raise UsageError(f"the input is not interesting: {first.explain()}")

    def _check_empty_module(self) -> None:
        empty = ir.Module.create(ir.Location.unknown(self.module.context))
        printed = self._printer.print(empty, generic=False)
        assert isinstance(printed, Printed)
        verdict = self._judge.submit(printed.text, lambda: empty).result()
        if verdict.interesting:
            raise UsageError(
                f"the test finds even an empty module interesting, so it cannot guide a reduction: "
                f"{verdict.explain()}"
            )


def _flaky(subject: str, verdict: Verdict) -> UsageError:
    return UsageError(
        f"the test is flaky: it found {subject} interesting in one run and not in another, where "
        f"{verdict.account}\n"
        "help: make it deterministic, or have it try several times and succeed if any try does"
    )
