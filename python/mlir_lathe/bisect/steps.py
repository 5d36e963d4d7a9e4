"""A transform as a list of steps, each with the module after it."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice, pairwise

from mlir import ir
from mlir.passmanager import PassManager

from .. import _lathe
from ..events.actions import Action, PassBegan
from ..events.causes import Cause
from ..external import generic
from ..external.tool import ToolPasses, run_observer
from ..report.actions import ActionListener, listening, on_diagnostics, sketch
from ..report.report import RewriteError
from ..support.isolation import Died, call_isolated
from ..support.parsing import parse_unverified
from ..support.pipelines import Transform, as_transform
from ..support.walking import ops_under, verifies
from .exposing import steps_by_op
from .listeners import Cutter, Enough, Sample, Sampler, Turn
from .redoing import Casualty, replay_folds
from .step import Step, describe_run
from .tool_steps import ToolSteps

# For a run that is cut short or shown only some ops, which may then go astray.
_SECONDS = 60


class _Sampler(Sampler):
    """Also counts how often each pass has run on each op."""

    def __init__(self, module: ir.Module, first: int = 0, last: float = math.inf) -> None:
        self.runs: defaultdict[object, list[PassBegan]] = defaultdict(list)
        super().__init__(module, first, last)

    def hear(self, event: Action) -> bool:
        if isinstance(event, PassBegan):
            self.runs[_key(event)].append(event)
        return super().hear(event)


def _key(run: PassBegan) -> object:
    return run.name, run.op.name, str(run.op.location)


class Steps:
    """Runs `transform` on a copy of `module`, and again whenever a step needs that."""

    def __init__(self, module: ir.Module, transform: Transform) -> None:
        self._module = module
        self._transform = as_transform(transform, module.context)
        self.failure: Exception | None = None
        """What ended the transform early. It may be the very thing that the question is about."""
        self._tools: dict[str | None, ToolPasses] = {}
        """By the name that stands for a whole run of another program."""

        result = _lathe.copy_module(module)
        sampler = _Sampler(result)
        try:
            with self._followed_by(sampler):
                result = self._transform(result)
        except (ir.MLIRError, RewriteError) as error:
            self.failure = error
        sampler.finish(result)
        self.result = sampler.samples[-1].module
        self._totals = {key: len(runs) for key, runs in sampler.runs.items()}
        self.all = self._steps_of(sampler)

    def _steps_of(self, sampler: _Sampler) -> list[Step]:
        def describe(run: PassBegan | None) -> str:
            if run is None or not run.name:
                return ""
            number = [each is run for each in sampler.runs[_key(run)]].index(True) + 1
            return describe_run(number, self._totals.get(_key(run), 0), run.text)

        return [
            step._replace(pass_run=describe(after.running))
            for before, after in pairwise(sampler.samples)
            for step in self._between(before, after)
        ]

    def _between(self, before: Sample, after: Sample) -> Iterator[Step]:
        split: Callable[[], list[Step]] | None = None
        cause, regroup = after.cause, None
        if not after.is_single:
            cause, split = Cause("several"), partial(self._split, before, after)
        elif cause.kind == "pass" and cause.pass_name in self._tools:
            split = ToolSteps(self._tools[cause.pass_name], before.module, after.module).by_pass
        elif cause.kind == "pass":
            run = partial(self._run_hiding, before.module, after.running)
            split = partial(steps_by_op, before.module, after.module, cause, run)
        elif cause.kind == "fold" or after.turns is not None:
            turns = after.turns or []
            certain = [each for each in after.casualties if not each.is_rewired]
            inner, is_exact = _folds(before, after, certain)
            if not is_exact and certain != after.casualties:
                more, is_exact = _folds(before, after, after.casualties)
                inner = more if is_exact else inner
            if any(turn.is_frame for turn in turns):
                regroup = partial(self._frame_first, before, after, turns)
            inner += [
                Step(turn.cause, partial(self._cut, turns, count), regroup=regroup)
                for count, turn in enumerate(turns, 1)
            ]
            cause = inner.pop().cause if turns or (inner and is_exact) else Cause("driver", cause.pass_name)
            yield from inner
        yield Step(
            cause, partial(_lathe.copy_module, after.module), is_sampled=True, split=split, regroup=regroup
        )

    def _frame_first(self, before: Sample, after: Sample, turns: list[Turn]) -> list[Step]:
        """Where types change, functions, calls and terminators are valid only if all are converted."""
        frame = tuple(turn.cause for turn in turns if turn.is_frame)
        steps = [
            Step(before.cause, partial(_lathe.copy_module, before.module)),
            Step(frame[0], partial(self._cut, turns, 0, True), suspects=frame),
            *(
                Step(turn.cause, partial(self._cut, turns, count, True))
                for count, turn in enumerate(turns, 1)
                if not turn.is_frame
            ),
        ]
        return [*steps[:-1], steps[-1]._replace(after=partial(_lathe.copy_module, after.module))]

    def _split(self, before: Sample, after: Sample) -> list[Step]:
        module = _lathe.copy_module(self._module)
        sampler = _Sampler(module, after.since, after.point)
        with suppress(Enough):
            sampler.finish(self._run_again(module, sampler))
        found = sampler.samples
        if len(found) < 2 or (found[0].digest, found[-1].digest) != (before.digest, after.digest):
            return []
        # The points between may be such that none can be sampled.
        return (
            [] if (found[1].since, found[1].point) == (after.since, after.point) else self._steps_of(sampler)
        )

    def _cut(self, turns: list[Turn], count: int, spares_frame: bool = False) -> ir.Module | None:
        def cut() -> ir.Module | None:
            module = _lathe.copy_module(self._module)
            cutter = Cutter(module, turns, count, spares_frame)
            self._run_again(module, cutter)
            return cutter.result

        return self._in_child(cut)

    def _run_hiding(
        self, before: ir.Module, running: PassBegan | None, hidden: Collection[int]
    ) -> ir.Module | None:
        """Runs the pass that was `running`, or else the whole transform."""

        def run() -> ir.Module:
            before.context.allow_unregistered_dialects = True
            module = _parse(generic.write(before.operation, hidden), before.context)
            if running is None:
                return self._transform(module)
            roots = [op for op in ops_under(module.operation) if sketch(op) == running.op]
            PassManager.parse(f"{running.op.name}({running.text})", before.context).run(roots[0])
            return module

        return self._in_child(run)

    def _in_child(self, make: Callable[[], ir.Module | None]) -> ir.Module | None:
        """A pass may abort on what a whole run never meets, or leave IR that is invalid by no fault."""
        context = self._module.context

        def write() -> str | None:
            with suppress(Exception):
                return None if (module := make()) is None else generic.reveal(generic.write(module.operation))
            return None

        # Listening stops the context's threads, which a child would wait for.
        with suppress(Died, ir.MLIRError), listening(context, ActionListener()) as scope:
            scope.only_passes = True
            has_threads = context.get_num_threads() > 1
            text = write() if has_threads else call_isolated(write, cpu_seconds=_SECONDS)
            if text is not None and verifies(module := _parse(text, context)):
                return module
        return None

    @contextmanager
    def _followed_by(self, listener: ActionListener) -> Iterator[None]:
        @contextmanager
        def as_one_pass(passes: ToolPasses, module: ir.Operation) -> Iterator[None]:
            self._tools[str(passes)] = passes
            around = listener.around_pass(str(passes), "", module)
            next(around)
            yield
            next(around, None)

        token = run_observer.set(as_one_pass)
        try:
            with listening(self._module.context, listener):
                yield
        finally:
            run_observer.reset(token)

    def _run_again(self, module: ir.Module, listener: ActionListener) -> ir.Module:
        """The first run has said all that there is to say, and one that is cut short may fail in any way."""
        with (
            on_diagnostics(module.context, lambda diagnostic: True),
            warnings.catch_warnings(),
            suppress(Exception, Enough),
            self._followed_by(listener),
        ):
            warnings.simplefilter("ignore")
            module = self._transform(module)
        return module


def _parse(text: str, context: ir.Context) -> ir.Module:
    return parse_unverified(text.encode(errors="surrogateescape"), context=context)


def _folds(before: Sample, after: Sample, casualties: list[Casualty]) -> tuple[list[Step], bool]:
    """The steps that fold or erase those ops, and whether they end in `after`."""
    replayed = _lathe.copy_module(before.module)
    steps = [
        Step(Cause(kind, after.cause.pass_name, op=op), partial(_replay, before, casualties, count))
        for count, (kind, op) in enumerate(replay_folds(replayed, casualties), 1)
    ]
    return steps, _lathe.digest(replayed, locations=True)[0] == after.digest


def _replay(before: Sample, casualties: list[Casualty], count: int) -> ir.Module:
    module = _lathe.copy_module(before.module)
    list(islice(replay_folds(module, casualties), count))
    return module
