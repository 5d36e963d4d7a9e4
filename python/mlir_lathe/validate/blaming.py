"""Finds the step that is to blame for a function that changed its meaning, and reduces the case."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

from mlir import ir

from .. import _lathe
from ..bisect.api import Culprit, Question, blame
from ..bisect.reducing import reduce_to_same_culprit
from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.pipelines import Transform
from .judging import judge, judge_again
from .options import Options
from .report import Miscompile
from .verdict import Verdict
from .versions import Version
from .wording import explain_miscompile

_FEW_INPUTS = 30


def find_culprit(name: str, before: Version, transform: Transform | None, verdict: Verdict) -> Miscompile:
    culprit, reducer, notes = None, None, list(verdict.notes)
    if transform is not None:
        try:
            culprit = blame(before.module, transform, partial(_is_good, name, before, verdict))
        except UsageError as error:
            notes.append(f"no step can be blamed: {error}")
        module = _lathe.copy_module(before.module)
        reducer = partial(_reduce, name, module, transform, verdict, before.options, culprit)
    location = before.source(name).op.location
    return explain_miscompile(name, location, notes, verdict.evidence, culprit, reducer)


def _reduce(
    name: str,
    module: ir.Module,
    transform: Transform,
    verdict: Verdict,
    options: Options,
    culprit: Culprit | None,
) -> ir.Module:
    if name in (options.reference or ()):
        raise UsageError(f"@{name} cannot be reduced, since its reference would not shrink with it")
    # Most candidates lack the fault, and each of those takes all its inputs.
    count = min(options.count, max(_FEW_INPUTS, 3 * verdict.inputs)) if verdict.evidence else options.count
    choices = [replace(options, inputs=count)]
    if verdict.evidence:
        choices.insert(0, replace(options, inputs={name: [verdict.evidence.arguments]}))

    def examine(candidate: ir.Module) -> Question | None:
        before = Version(candidate, options)
        if name not in before.names:
            return None
        try:
            after = before.transformed(transform)
        except (ir.MLIRError, RewriteError, UsageError):
            return None
        if after.digest(name) == before.digest(name):
            return None
        for choice in choices:
            with suppress(UsageError):  # The candidate takes other arguments.
                found = judge(name, before, after, choice)
                if found.notes and _is_undefined(found) == _is_undefined(verdict):
                    return partial(_is_good, name, before, found)
        return None

    return reduce_to_same_culprit(module, transform, examine, culprit)


def _is_undefined(verdict: Verdict) -> bool:
    """A wrong value and new undefined behaviour are different faults."""
    return any("undefined behaviour" in note for note in verdict.notes)


def _is_good(name: str, before: Version, verdict: Verdict, module: ir.Module) -> bool | None:
    again = judge_again(name, before, Version(module, before.options), verdict)
    return None if again.reason else not again.notes
