"""A transform as a list of steps, each with the module after it."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from mlir import ir

from .. import _lathe
from ..events.causes import Cause
from ..events.records import Op
from ..report.actions import ActionListener, listening, on_diagnostics, verifies
from ..report.report import RewriteError
from ..support.pipelines import Transform, as_transform
from .listeners import Cutter, Enough, Sample, Sampler, Turn


class Step(NamedTuple):
    cause: Cause
    after: Callable[[], ir.Module | None]
    """Makes a new module each time, or None if there is no such IR to be had."""
    is_sampled: bool = False
    """Whether the run itself had this IR. The others are made by replaying folds or cutting a conversion."""
    split: Callable[[], list[Step]] | None = None
    """For a step that stands for many: lists them, or nothing if the transform does not repeat itself."""


class Steps:
    """Runs `transform` on a copy of `module`, and again whenever a step needs that."""

    def __init__(self, module: ir.Module, transform: Transform) -> None:
        self._module = module
        self._transform = as_transform(transform, module.context)
        self.failure: Exception | None = None
        """What ended the transform early. It may be the very thing that the question is about."""

        result = _lathe.copy_module(module)
        sampler = Sampler(result)
        try:
            with listening(module.context, sampler):
                result = self._transform(result)
        except (ir.MLIRError, RewriteError) as error:  # type: ignore[attr-defined]
            self.failure = error
        sampler.finish(result)
        self.result = sampler.samples[-1].module
        self.all = self._steps_of(sampler.samples)

    def _steps_of(self, samples: list[Sample]) -> list[Step]:
        return [step for before, after in pairwise(samples) for step in self._between(before, after)]

    def _between(self, before: Sample, after: Sample) -> Iterator[Step]:
        cause, split = after.cause, None
        if not after.is_single:
            cause, split = Cause("several"), partial(self._split, before, after)
        elif cause.kind == "fold" or after.turns is not None:
            replayed, turns = _lathe.copy_module(before.module), after.turns or []
            folds = _lathe.replay_folds(replayed, after.casualties, sys.maxsize)
            inner = [
                Step(Cause(kind, cause.pass_name, op=Op(*op)), partial(_replay, before, after, count))
                for count, (kind, op) in enumerate(folds, 1)
            ]
            inner += [
                Step(turn.cause, partial(self._cut, turns, count)) for count, turn in enumerate(turns, 1)
            ]
            if turns or (folds and _lathe.digest(replayed, locations=True)[0] == after.digest):
                cause = inner.pop().cause
            else:
                cause = Cause("driver", cause.pass_name)
            yield from inner
        yield Step(cause, partial(_lathe.copy_module, after.module), is_sampled=True, split=split)

    def _split(self, before: Sample, after: Sample) -> list[Step]:
        module = _lathe.copy_module(self._module)
        sampler = Sampler(module, after.since, after.point)
        with suppress(Enough):
            sampler.finish(self._run_again(module, sampler))
        found = sampler.samples
        if len(found) < 2 or (found[0].digest, found[-1].digest) != (before.digest, after.digest):
            return []
        # The points between may be such that none can be sampled.
        return [] if (found[1].since, found[1].point) == (after.since, after.point) else self._steps_of(found)

    def _cut(self, turns: list[Turn], count: int) -> ir.Module | None:
        module = _lathe.copy_module(self._module)
        cutter = Cutter(module, turns, count)
        self._run_again(module, cutter)
        # Invalid IR may be the fault of the cut, and of no step.
        return cutter.result if cutter.result is not None and verifies(cutter.result) else None

    def _run_again(self, module: ir.Module, listener: ActionListener) -> ir.Module:
        """The first run has said all that there is to say, and one that is cut short may fail in any way."""
        with (
            on_diagnostics(module.context, lambda diagnostic: True),
            warnings.catch_warnings(),
            suppress(Exception, Enough),
            listening(module.context, listener),
        ):
            warnings.simplefilter("ignore")
            module = self._transform(module)
        return module


def _replay(before: Sample, after: Sample, count: int) -> ir.Module:
    module = _lathe.copy_module(before.module)
    _lathe.replay_folds(module, after.casualties, count)
    return module
