"""Judges each function of a module, and finds who is to blame for those that changed their meaning."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from mlir import ir

from .. import _lathe
from ..bisect.api import Culprit, Question, blame
from ..bisect.guarding import transformed_safely
from ..bisect.halfway import lowered_safely
from ..bisect.reducing import reduce_to_same_culprit
from ..findings.finding import Finding
from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.pipelines import Transform
from ..support.walking import MLIRError, checked_module
from .report import ResultReport
from .slices import functions_of
from .trial import Settings
from .versions import Arguments, Judgement, Options, Version, judge, judge_again
from .wording import explain_miscompile, explain_rounding

_INPUTS = 300


def check(
    module: ir.Operation,
    change: ir.Operation | Transform,
    lowering: Transform | None,
    inputs: object,
    prove: bool,
    *,
    seed: int,
    tolerance: float | None,
    time_limit: float,
) -> ResultReport:
    """`change` is the other version of the module, or what makes it."""
    if type(seed) is not int:
        raise UsageError(f"seed must be an integer, not {seed!r}")
    if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise UsageError(f"tolerance must be a number that is not negative, not {tolerance!r}")
    if not (isinstance(time_limit, int | float) and 0 < time_limit <= 86400):
        raise UsageError(f"time_limit must be a number of seconds from above 0 to a day, not {time_limit!r}")
    transform = None if isinstance(change, ir.Operation) else change
    if lowering is not None:
        lowering = partial(lowered_safely, lowering, time_limit)
    before = Version(module, lowering)
    after = Version(
        change if isinstance(change, ir.Operation) else _apply(module, change, time_limit), lowering
    )
    count, given = _read_inputs(inputs, before)
    options = Options(Settings(count, seed, tolerance, time_limit), lowering, given, prove)

    findings: list[Finding] = []
    compared, proved, skipped = {}, [], {}
    for name in before.names:
        origin, judgement = before, judge(name, before, after, options)
        if judgement.notes and before.source(name).is_private:
            origin, judgement = _judge_as_public(name, before, transform, judgement, options)
        if judgement.reason:
            skipped[name] = judgement.reason
            continue
        compared[name] = judgement.inputs
        if judgement.is_proved:
            proved.append(name)
        elif judgement.notes:
            findings.append(_explain(name, origin, transform, judgement, options))
        elif judgement.evidence:
            findings.append(explain_rounding(name, before.source(name).op.location, judgement.evidence))

    if not compared:
        reasons = "".join(f"\n  @{name}: {reason}" for name, reason in skipped.items())
        raise UsageError(f"no function could be compared:{reasons or ' the module has none with a body'}")
    changed = _lathe.digest(module, locations=False) != _lathe.digest(after.module, locations=False)
    report = ResultReport(findings, changed, compared, proved, skipped)
    if any(finding.severity == "error" for finding in findings):
        raise RewriteError(report)
    return report


def _apply(module: ir.Operation, transform: Transform, seconds: float) -> ir.Module:
    result = transformed_safely(module, transform, seconds)
    checked_module(result, "after the transform, the check")
    return result


def _read_inputs(inputs: object, version: Version) -> tuple[int, dict[str, Arguments]]:
    if inputs is None or (type(inputs) is int and inputs > 0):
        return inputs or _INPUTS, {}
    names = version.names
    if isinstance(inputs, list | tuple):
        # Helpers have signatures of their own.
        public = [name for name in names if not version.source(name).is_private]
        inputs = dict.fromkeys(public or names, inputs)
    if not isinstance(inputs, Mapping):
        raise UsageError(
            "inputs must be a count above 0, a list with a tuple of arguments for each call, "
            f"or a dict from the names of functions to such lists, not {inputs!r}"
        )
    for name, calls in inputs.items():
        if name not in names:
            raise UsageError(
                f"inputs names the function {name!r}, but the module has {', '.join(names) or 'none'}"
            )
        if not isinstance(calls, list | tuple) or not all(isinstance(call, list | tuple) for call in calls):
            raise UsageError(f"the inputs of @{name} must be a list with a tuple of arguments for each call")
    return _INPUTS, dict(inputs)


def _judge_as_public(
    name: str, before: Version, transform: Transform | None, judgement: Judgement, options: Options
) -> tuple[Version, Judgement]:
    """A pass may fit a private function to the arguments that its callers give, and that is no fault."""
    if transform is None:
        if not before.source(name).is_called:
            return before, judgement
        reason = "it is private, and differs on an input that its callers may never give"
        return before, Judgement(reason="; ".join([reason, *judgement.notes]))
    copy = _lathe.copy_module(before.module)
    del functions_of(copy.operation)[name].op.attributes["sym_visibility"]
    public = Version(copy, options.lowering)
    after = Version(_apply(copy.operation, transform, options.settings.time_limit), options.lowering)
    return public, judge(name, public, after, options)


def _explain(
    name: str, before: Version, transform: Transform | None, judgement: Judgement, options: Options
) -> Finding:
    culprit, reducer, notes = None, None, list(judgement.notes)
    if transform is not None:
        try:
            culprit = blame(before.module, transform, partial(_is_good, name, before, judgement, options))
        except UsageError as error:
            notes.append(f"no step can be blamed: {error}")
        module = _lathe.copy_module(before.module)
        reducer = partial(_reduce, name, module, transform, judgement, options, culprit)
    return explain_miscompile(
        name, before.source(name).op.location, notes, judgement.evidence, culprit, reducer
    )


def _reduce(
    name: str,
    module: ir.Module,
    transform: Transform,
    judgement: Judgement,
    options: Options,
    culprit: Culprit | None,
) -> ir.Module:
    choices = [replace(options, given={})]
    if judgement.evidence:
        choices.insert(0, replace(options, given={name: [judgement.evidence.case.arguments]}))

    def examine(candidate: ir.Module) -> Question | None:
        before = Version(candidate, options.lowering)
        if name not in before.names:
            return None
        try:
            after = Version(
                _apply(candidate.operation, transform, options.settings.time_limit), options.lowering
            )
        except (MLIRError, RewriteError, UsageError):
            return None
        if str(after.module) == str(before.module):
            return None
        for choice in choices:
            with suppress(UsageError):  # The candidate takes other arguments.
                found = judge(name, before, after, choice)
                if found.notes and _is_undefined(found) == _is_undefined(judgement):
                    return partial(_is_good, name, before, found, options)
        return None

    return reduce_to_same_culprit(module, transform, examine, culprit)


def _is_undefined(judgement: Judgement) -> bool:
    """A wrong value and new undefined behaviour are different faults."""
    return any("undefined behaviour" in note for note in judgement.notes)


def _is_good(
    name: str, before: Version, judgement: Judgement, options: Options, module: ir.Module
) -> bool | None:
    again = judge_again(name, before, Version(module, options.lowering), judgement, options)
    return None if again.reason else not again.notes
