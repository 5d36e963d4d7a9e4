"""Makes the program of a fault small, and confirms it by a fresh run."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from mlir import ir

from ..external.tool import ToolPasses
from ..reduce.api import reduce
from ..support.errors import UsageError
from ..support.isolation import Died
from .batch import HANG_SECONDS, RUN_SECONDS
from .helper import Helper, isolated
from .judging import CHECK_SECONDS, Comparison, blame_invalid_ir, blame_miscompile, compare_all
from .records import Sighting
from .running import Job, Run, Runner, Skipped, run_once, text_of
from .target import Target

# What one reduction may spend. A run costs 1, and a check or a run that hangs as much as this many.
_BUDGET, _COSTLY = 2500, 40
_SHORT_HANG_SECONDS = 0.3


class _Spent(Exception):
    pass


def confirm(target: Target, sighting: Sighting, text: str, skipped: Skipped = ()) -> Sighting | None:
    """Runs `text` as its lit test will. Returns what it shows, if that has the cause of `sighting`."""
    kind = sighting.cause.kind
    found: Sighting | None
    if kind == "miscompile":
        found = blame_miscompile(target, text, skipped, is_final=True)
    elif kind == "hang":
        run = run_once(target, Job(text, skipped, is_watched=bool(skipped)), HANG_SECONDS)
        # Our drivers end a loop themselves and explain it, but may blame another of its patterns.
        found = replace(sighting, text=text, skipped=skipped) if run.is_slow else run.sighting
        if found and found.cause.kind == "hang":
            found.cause = sighting.cause
    else:
        found = run_once(target, Job(text, skipped), HANG_SECONDS).sighting
        if found and found.cause.kind == "invalid-ir":
            found = blame_invalid_ir(target, found)
    return found if found and found.cause == sighting.cause else None


def triage(target: Target, sighting: Sighting) -> Sighting | None:
    """None if the fault does not show again."""
    for text in _candidates(target, sighting):
        # A guilty pattern that always comes first is in the way until it is mended.
        for skipped in dict.fromkeys([(), _met(target, text, sighting.skipped)]):
            if found := confirm(target, sighting, _readable(text), skipped):
                return replace(found, before="", tool_text=_in_tool_syntax(target, found.text))
    return None


def _met(target: Target, text: str, skipped: Skipped) -> Skipped:
    """Those of the switched-off patterns that the program would meet."""
    tried = run_once(target, Job(text, skipped), RUN_SECONDS).tried if skipped else ()
    # A run that dies does not say what it tried.
    return tuple(each for each in skipped if each[0] in tried) if tried else skipped


def _candidates(target: Target, sighting: Sighting) -> Iterator[str]:
    """The program, from the smallest that we can make it to how it was found."""
    starts = [(sighting.text, sighting.skipped)]
    if sighting.before:
        # With no other pattern at work, the program cannot slip to another fault, and needs the fewest ops.
        others = run_once(target, Job(sighting.before), RUN_SECONDS).tried - {sighting.cause.pattern}
        alone = tuple(itertools.product(sorted(others), (False, True)))
        starts.insert(0, (sighting.before, alone if sighting.cause.pattern else sighting.skipped))
    for start, skipped in starts:
        if small := _Reduction(target, sighting, skipped).run(start):
            yield small
    yield sighting.text


def _in_tool_syntax(target: Target, text: str) -> str:
    if isinstance(target.transform, ToolPasses):
        with suppress(UsageError):
            return target.transform.tool.print(ir.Module.parse(text))
    return ""


def _readable(text: str) -> str:
    """In the ops' own syntax, if that reads back."""

    def reprint() -> str:
        own = str(ir.Module.parse(text))
        with suppress(ir.MLIRError):
            ir.Module.parse(own)
            return own
        return text

    result = isolated(reprint, RUN_SECONDS)
    return text if isinstance(result, Died) else result


class _Reduction:
    def __init__(self, target: Target, sighting: Sighting, skipped: Skipped) -> None:
        self._target, self._cause, self._skipped = target, sighting.cause, skipped
        self._runner, self._budget = Runner(target), _BUDGET
        self._checker = Helper[tuple[str, str], Comparison](lambda texts: compare_all(target, [texts])[0])
        self._must_apply = False
        self._best: str | None = None
        self._answers: dict[str, bool] = {}

    def run(self, text: str) -> str | None:
        # A conversion's patterns and another program's are not all seen to apply.
        self._must_apply = (
            self._cause.culprit in self._runner.run(Job(text, self._skipped), RUN_SECONDS).steps
        )
        with suppress(_Spent, UsageError), closing(self._runner), closing(self._checker):
            return text_of(
                reduce(ir.Module.parse(text), self._is_interesting, rehearse=False, progress=False).module
            )
        return self._best

    def _is_interesting(self, module: ir.Module) -> bool:
        if (text := text_of(module)) not in self._answers:
            if self._budget <= 0:
                raise _Spent
            is_quick = self._cause.kind == "hang" and not self._target.is_external
            run = self._runner.run(Job(text, self._skipped), _SHORT_HANG_SECONDS if is_quick else RUN_SECONDS)
            self._budget -= _COSTLY if run.is_slow else 5 if self._target.is_external else 1
            self._answers[text] = self._shows_fault(text, run)
            self._best = text if self._answers[text] else self._best
        return self._answers[text]

    def _shows_fault(self, text: str, run: Run) -> bool:
        cause = self._cause
        if cause.kind in ("crash", "hang"):
            found = run.sighting and run.sighting.cause
            return found == cause or (run.is_slow and cause.kind == "hang")
        if self._must_apply and cause.culprit not in run.steps:
            return False
        if cause.kind == "invalid-ir":
            found = run.sighting and run.sighting.cause
            return found == cause or bool(found and found.kind == cause.kind and not found.pattern)
        if not (after := run.after):
            return False
        self._budget -= _COSTLY
        verdict = self._checker.call((text, after), 2 * CHECK_SECONDS)
        return not isinstance(verdict, Died) and verdict.status == "different"
