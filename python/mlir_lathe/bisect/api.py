"""Finds the step of a transform that changes the answer to a question."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.pipelines import Transform
from ..support.walking import verifies
from .culprit import Culprit
from .guarding import guard
from .step import Step
from .steps import Steps

__all__ = ["Culprit", "Question", "bisect", "blame"]

Question: TypeAlias = Callable[[ir.Module], object]

_PATIENCE = 12
"""How many states between the last good and the first bad one may go unjudged before the search gives up."""


def bisect(
    module: ir.Module | ir.OpView | ir.Operation,
    transform: Transform,
    is_good: Question,
    *,
    time_limit: float = 60,
) -> Culprit:
    """Finds the pass, and the pattern application or fold in it, after which `is_good` no longer holds.

    `module` is left as it is. If the answer changes several times, this finds one of the changes to bad.

    Args:
        transform: A pipeline, with or without its anchor, or a function that changes a module. It may be run
            more than once, and must do the same each time.
        is_good: Gets a copy of the module at some step. It must hold for `module` and not for the result, and
            may return None for a module that it cannot judge. It gets invalid IR only if the result is so.
        time_limit: Seconds of CPU time for the transform.

    Raises:
        RewriteError: The transform aborts or outlasts `time_limit`. The finding is `crash` or `hang`.
    """
    if not callable(is_good):
        raise UsageError(f"is_good must be a function from a module to True or False, not {is_good!r}")
    module = _lathe.copy_module(module)
    if not verifies(module):
        raise UsageError("the module does not verify before the transform")
    if not (answer := is_good(_lathe.copy_module(module))):
        raise UsageError(f"is_good must hold before the transform, but it returned {answer!r}")

    guard(module.operation, transform, time_limit)
    steps = Steps(module, transform)
    search = _Search(module, steps, is_good)
    if (answer := search.ask(_lathe.copy_module(steps.result))) is not False:
        raise steps.failure or UsageError(
            f"is_good must return False after the transform, but it returned {answer!r}: no step is to blame"
        )
    return search.run()


def blame(module: ir.Module | ir.OpView | ir.Operation, transform: Transform, is_good: Question) -> Culprit:
    """Like `bisect`, for a caller that knows that the module is good and the result bad."""
    module = _lathe.copy_module(module)
    steps = Steps(module, transform)
    if not steps.all:
        raise steps.failure or UsageError("the transform changed nothing when it was run again")
    return _Search(module, steps, is_good).run()


def _digest(module: ir.Module) -> int:
    return _lathe.digest(module, locations=True)[0]


class _Search:
    def __init__(self, module: ir.Module, steps: Steps, is_good: Question) -> None:
        self._module, self._steps, self._is_good = module, steps, is_good
        self._ends_valid = verifies(steps.result)
        self._answers: dict[int, bool | None] = {_digest(module): True}

    def ask(self, module: ir.Module | None) -> bool | None:
        if module is None:
            return None
        digest = _digest(module)
        if digest not in self._answers:
            self._answers[digest] = self._judge(module)
        return self._answers[digest]

    def _judge(self, module: ir.Module) -> bool | None:
        is_valid = verifies(module)
        if self._ends_valid and not is_valid:
            return None
        try:
            answer = self._is_good(module)
        except ir.MLIRError:
            if is_valid:
                raise
            return False  # `verify()` raises where one would expect False.
        return None if answer is None else bool(answer)

    def run(self) -> Culprit:
        self._answers[_digest(self._steps.result)] = False
        before, steps, pass_run = self._module, self._steps.all, ""
        while True:
            good, bad = self._narrow(steps)
            before = (good >= 0 and steps[good].after()) or before
            if steps[bad].pass_run is not None:
                pass_run = steps[bad].pass_run or ""
            refine = steps[bad].split if bad - good == 1 else steps[bad].regroup
            if not refine or not (finer := refine()):
                break
            steps = finer
        after = steps[bad].after()
        if after is None:
            raise UsageError("the transform did something else when it was run again")
        causes = [cause for step in steps[good + 1 : bad + 1] for cause in step.suspects or [step.cause]]
        return Culprit(causes, before, after, steps[bad].note if bad - good == 1 else "", pass_run)

    def _narrow(self, steps: list[Step]) -> tuple[int, int]:
        """Returns the indices of a good step, or -1, and of the next that is known to be bad."""
        good, bad = -1, len(steps) - 1
        unjudged: list[int] = []
        while len(unjudged) < min(bad - good - 1, _PATIENCE):
            index = _next_to_ask(steps, good, bad, unjudged)
            answer = self.ask(steps[index].after())
            if answer is None:
                unjudged.append(index)
            else:
                good, bad = (index, bad) if answer else (good, index)
                unjudged = [each for each in unjudged if good < each < bad]
        return good, bad


def _next_to_ask(steps: list[Step], good: int, bad: int, unjudged: list[int]) -> int:
    if not unjudged:
        return (good + bad) // 2
    # Such states come in runs, often as long as a conversion, so go far from them.
    known = [good, bad, *unjudged]
    return max(
        (index for index in range(good + 1, bad) if index not in unjudged),
        key=lambda index: (steps[index].is_sampled, min(abs(index - each) for each in known)),
    )
