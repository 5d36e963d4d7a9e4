"""Runs a transform on one program in a child process, and says what applied and how it ended."""

from __future__ import annotations

import re
import traceback
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import NamedTuple, TypeAlias

from mlir import ir

from .. import _lathe
from ..events import actions as events
from ..events.causes import Cause as Step
from ..events.records import PatternId
from ..passes.survival import Trail
from ..report.actions import ActionListener, Around, listening
from ..report.activity import Activity
from ..report.report import RewriteError
from ..support.isolation import Died
from ..support.pipelines import Transform, as_transform
from ..support.programs import last_words
from ..support.walking import first_error, why_invalid
from .helper import Helper
from .records import Cause, Kind, Sighting
from .sites import sites_in
from .target import Target

Skipped: TypeAlias = tuple[tuple[str, bool], ...]
"""Patterns to switch off, each with whether it is the user's."""

_MEMORY = 8 << 30
_NO_PATTERN = PatternId("", "")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("invalid-ir", "dominance", "unresolved-symbol"), "invalid-ir"),
    **dict.fromkeys(("hang", "self-match", "pattern-cycle", "empty-change", "no-convergence"), "hang"),
    "crash": "crash",
    "miscompile": "miscompile",
}
_LOOP_STEPS, _LOOP_STEPS_PER_OP = 100, 10
# Such ops change only because their operands do, or to be merged.
_IDLE_FOLD = re.compile(r"fold .*\.(constant|yield|return|br|condition|reduce)")


def name_of(step: Step) -> str:
    if step.pattern:
        return step.pattern.name
    return f"fold {step.op.name}" if step.kind == "fold" and step.op else f"pass {step.pass_name or ''}"


class Run(NamedTuple):
    steps: tuple[str, ...] = ()
    """The patterns and folds that applied, in order."""
    sites: frozenset[tuple[str, str]] = frozenset()
    """Those of the steps that were on an op of the program, each with what that op was like."""
    tried: frozenset[str] = frozenset()
    is_greedy: bool = False
    """Whether the greedy driver ran."""
    after: str | None = None
    """None if the transform changed nothing or failed."""
    refusal: str = ""
    """Why the transform failed, if it is within its rights to."""
    sighting: Sighting | None = None
    is_valid: bool = True
    """Whether the program verifies."""
    is_slow: bool = False
    """Whether it ran out of time, which is not yet proof of a hang."""


class _Looping(BaseException):
    """Ends a run that has taken far more steps than its program has ops."""


class _Watch(Activity):
    def __init__(self, module: ir.Module, skipped: Skipped) -> None:
        super().__init__(module, {name for name, _ in skipped})
        self.last_user_pattern: PatternId | None = None
        """Of a driver that has not ended, and so the one that raised, if any did."""
        self.pass_name = ""
        """The last that began."""
        self.is_greedy = False
        self._sites = sites_in(module)
        self._most_steps = _LOOP_STEPS + _LOOP_STEPS_PER_OP * _lathe.digest(module, locations=False)[1]

    @property
    def steps(self) -> tuple[str, ...]:
        names = map(name_of, self.applied)
        return tuple(name for name in names if not _IDLE_FOLD.fullmatch(name))

    @property
    def sites(self) -> frozenset[tuple[str, str]]:
        found = ((name_of(step), self._sites.get(str(step.op.location))) for step in self.applied if step.op)
        return frozenset((name, site) for name, site in found if site and not _IDLE_FOLD.fullmatch(name))

    def hear(self, event: events.Action) -> bool:
        match event:
            case events.PassBegan(name):
                self.pass_name = name or self.pass_name
            case events.AttemptBegan(pattern) | events.UserPatternBegan(pattern):
                self.last_user_pattern = pattern if pattern and pattern.source else None
            case events.IterationBegan():
                self.is_greedy = True
            case events.DriverEnded():
                self.last_user_pattern = None
        if len(self.applied) > self._most_steps and self.looping():
            raise _Looping
        return super().hear(event)

    def looping(self) -> PatternId | None:
        """Whichever pattern of a cycle ran last, the same one is to be blamed."""
        counts = Counter(step.pattern for step in self.applied[-_LOOP_STEPS:] if step.pattern)
        return min((each for each in counts if counts[each] > 8), key=_users_first, default=None)


def _users_first(pattern: PatternId) -> tuple[bool, str]:
    return not pattern.source, pattern.name


class _Skipper(ActionListener):
    def __init__(self, skipped: Skipped) -> None:
        self._skipped = set(skipped)

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        yield (pattern.name, False) not in self._skipped

    def around_user_pattern(self, pattern: PatternId) -> Around:
        yield (pattern.name, True) not in self._skipped


def without(transform: Transform, skipped: Skipped) -> Transform:
    """The transform with some patterns switched off, for others to listen to."""

    def change(module: ir.Module) -> ir.Module:
        with closing(_lathe.Listening(module.context, _Skipper(skipped).dispatch)):
            return as_transform(transform, module.context)(module)

    return change if skipped else transform


class Job(NamedTuple):
    text: str
    skipped: Skipped = ()
    is_watched: bool = True
    """Watching takes longer than most transforms do."""


class Runner:
    """For a task, which has entered the target's world."""

    def __init__(self, target: Target) -> None:
        self._target, self._trail = target, Trail()
        self._transform = as_transform(target.transform, target.world.get_context())
        self._helper = Helper(self._run, _MEMORY)

    def run(self, job: Job, cpu_seconds: float) -> Run:
        result = self._helper.call(job, cpu_seconds)
        if not isinstance(result, Died):
            return result
        running = self._trail.whereabouts(self._target.world.get_context())
        where = running.pass_name or "", running.pattern or _NO_PATTERN
        if result.timed_out:
            how = f"did not end within {cpu_seconds:g} s"
            return Run(sighting=self._sight(job, "hang", *where, how), is_slow=True)
        how, words = str(result).partition(" (")[0], last_words(result.errors)
        return Run(
            sighting=self._sight(job, "crash", *where, how, _symptom(words) or how, filter(None, [words]))
        )

    def close(self) -> None:
        self._helper.close()

    def _run(self, job: Job) -> Run:
        self._trail.clear()
        try:
            module = ir.Module.parse(job.text)
        except ir.MLIRError:
            return Run(is_valid=False)
        digest = _lathe.digest(module, locations=False)
        watch = _Watch(module, job.skipped) if job.is_watched else None
        try:
            with ExitStack() as stack:
                for listener in (self._trail, watch) if watch else ():
                    stack.enter_context(listening(module.context, listener))
                module = self._transform(module)
            module.operation.verify()
        except _Looping:
            assert watch
            pattern = watch.looping() or _NO_PATTERN
            run = Run(sighting=self._sight(job, "hang", watch.pass_name, pattern, "never stops matching"))
        except Exception as error:
            run = self._failed(job, module, error, watch)
        else:
            run = Run(after=None if digest == _lathe.digest(module, locations=False) else text_of(module))
        if watch:
            tried = frozenset(watch.tried)
            return run._replace(steps=watch.steps, sites=watch.sites, tried=tried, is_greedy=watch.is_greedy)
        return run

    def _failed(self, job: Job, module: ir.Module, error: BaseException, watch: _Watch | None) -> Run:
        pass_name, raiser = (watch.pass_name, watch.last_user_pattern) if watch else ("", None)
        raiser = raiser or _NO_PATTERN
        if isinstance(error, ir.MLIRError) and error.__cause__:  # It came from a pass in Python.
            error = error.__cause__
        if isinstance(error, RewriteError):
            finding = error.report.findings[0]
            if finding.code not in _KINDS:
                return Run(refusal=finding.summary)
            kind, source = _KINDS[finding.code], re.search(r"\((\S+\.py:\d+)\)", finding.summary)
            culprit = PatternId(finding.pattern or "", source[1] if source else "")
            symptom = _symptom(getattr(finding, "assertion", ""))
            if "failed an assertion" in finding.summary:  # Our drivers outlive one.
                kind, symptom = "crash", f"Assertion `{finding.notes[0]}' failed"
            pass_name = getattr(finding, "pass_name", None) or pass_name
            sighting = self._sight(job, kind, pass_name, culprit, "", symptom, finding.notes)
            sighting.summary = finding.summary
            return Run(sighting=sighting)
        if isinstance(error, ir.MLIRError):
            message = _first_message(error)
            if first_error(error) != why_invalid(module):
                return Run(refusal=message)
            how = f"leaves invalid IR: {message}"
            return Run(sighting=self._sight(job, "invalid-ir", pass_name, _NO_PATTERN, how))
        frame = traceback.extract_tb(error.__traceback__)[-1]
        how, notes = f"raises {type(error).__name__}: {error}", [f"at {frame.filename}:{frame.lineno}"]
        return Run(sighting=self._sight(job, "crash", pass_name, raiser, how, type(error).__name__, notes))

    def _sight(
        self,
        job: Job,
        kind: Kind,
        pass_name: str,
        pattern: PatternId,
        how: str,
        symptom: str = "",
        notes: Iterable[str] = (),
    ) -> Sighting:
        culprit = pattern.name or f"pass {pass_name or self._target.label}"
        if not pattern.name and "Assertion" in symptom:
            culprit = ""  # It is in a folder or a helper, which many passes may call.
        actor = str(pattern) if pattern.name else f"'{pass_name or self._target.label}'"
        cause = Cause(kind, culprit, symptom)
        return Sighting(
            cause, job.text, f"{actor} {how}", pass_name or None, pattern.source, (*notes,), job.skipped
        )


def run_once(target: Target, job: Job, cpu_seconds: float) -> Run:
    with closing(Runner(target)) as runner:
        return runner.run(job, cpu_seconds)


def text_of(module: ir.Module) -> str:
    """The generic form: some ops print their own in a way that does not read back."""
    return str(module.operation.get_asm(print_generic_op_form=True, assume_verified=True))


def _first_message(error: ir.MLIRError) -> str:
    return next((str(each.message) for each in error.error_diagnostics), str(error))


def _symptom(last_words: str) -> str:
    """What stays the same when another program meets the same crash."""
    return last_words if "Assertion" in last_words else re.sub(r"\d+", "N", last_words)[:80]
