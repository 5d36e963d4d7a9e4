"""Whether a transform changed what a program computes, and who is to blame for a fault."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from mlir import ir

from ..bisect.api import Culprit, blame
from ..report.actions import verifies
from ..support.errors import UsageError
from ..support.isolation import Died
from ..support.pipelines import transformed
from ..validate.judging import judge, judge_again
from ..validate.verdict import Verdict
from ..validate.versions import Version
from .helper import isolated
from .records import Cause, Sighting
from .running import Skipped, text_of, without
from .target import Target

INPUTS = 30
"""For each function. More programs find more than more inputs do."""
CHECK_SECONDS = 5
_BLAME_SECONDS = 60


class Comparison(NamedTuple):
    status: Literal["same", "different", "unchecked"]
    notes: tuple[str, ...] = ()
    """The input and the results, or the reason."""


def _versions(
    target: Target, before: ir.Module, after: ir.Module, inputs: int | None
) -> tuple[Version, Version]:
    options = replace(target.options, inputs=inputs, time_limit=CHECK_SECONDS)
    return Version(before, options), Version(after, options)


def _worst(before: Version, after: Version) -> tuple[str, Verdict]:
    """A pass may fit a private function to its callers, so it is judged only through them."""
    names = [name for name in before.names if not before.source(name).is_private]
    worst = "", Verdict(reason="" if names else "it has no public function")
    for name in names:
        if before.digest(name) != after.digest(name):
            verdict = judge(name, before, after)
            if verdict.notes:
                return name, verdict
            worst = (name, verdict) if verdict.reason else worst
    return worst


def compare(target: Target, before: str, after: str, inputs: int | None = INPUTS) -> Comparison:
    try:
        _, verdict = _worst(*_versions(target, ir.Module.parse(before), ir.Module.parse(after), inputs))
    except Exception as error:  # A user's lowering may raise anything.
        return Comparison("unchecked", (f"{type(error).__name__}: {error}",))
    if verdict.reason:
        return Comparison("unchecked", (verdict.reason,))
    return Comparison("different" if verdict.notes else "same", tuple(verdict.notes))


def blame_miscompile(
    target: Target, text: str, skipped: Skipped, inputs: int | None = INPUTS
) -> Sighting | None:
    """Runs and compares anew. None if the program is not miscompiled."""

    def work() -> Sighting | None:
        module, transform = ir.Module.parse(text), without(target.transform, skipped)
        before, after = _versions(target, module, transformed(module.operation, transform), inputs)
        name, verdict = _worst(before, after)
        if not verdict.notes:
            return None

        def is_good(later: ir.Module) -> bool | None:
            again = judge_again(name, before, Version(later, before.options), verdict)
            return None if again.reason else not again.notes

        cause, summary = Cause("miscompile", f"pass {target.label}"), f"'{target.label}' changes the results"
        found = Sighting(cause, text, summary, notes=tuple(verdict.notes), skipped=skipped)
        return _blamed(target, found, is_good, f"changes what @{name} computes")

    result = isolated(work, _BLAME_SECONDS)
    return None if isinstance(result, Died) else result


def blame_invalid_ir(target: Target, sighting: Sighting) -> Sighting:
    """Our drivers name the pattern themselves. MLIR verifies only after a pass."""
    _, mark, message = sighting.summary.partition("leaves invalid IR")
    if sighting.cause.pattern or not mark:
        return sighting
    result = isolated(lambda: _blamed(target, sighting, verifies, mark + message), _BLAME_SECONDS)
    if isinstance(result, Died):
        return sighting
    if result.cause.culprit.startswith("pass "):  # Then the op that is wrong tells its faults apart.
        result.cause = result.cause._replace(
            symptom=re.sub(r"\d+|'?\w*<.*", "", message.removeprefix(": "))[:60]
        )
    return result


def _blamed(
    target: Target, sighting: Sighting, is_good: Callable[[ir.Module], object], what: str
) -> Sighting:
    try:
        culprit = blame(ir.Module.parse(sighting.text), without(target.transform, sighting.skipped), is_good)
    except UsageError as error:
        return replace(sighting, notes=(*sighting.notes, f"no step can be blamed: {error}"))
    return replace(
        sighting,
        cause=Cause(sighting.cause.kind, _name_of(culprit, target)),
        summary=f"{culprit.actor} {what}",
        pass_name=culprit.pass_name,
        source=culprit.source,
        notes=(*culprit.changes, *sighting.notes),
        before=text_of(culprit.before),
    )


def _name_of(culprit: Culprit, target: Target) -> str:
    if culprit.kind == "fold" and culprit.op:
        return f"fold {culprit.op}"
    return culprit.pattern or f"pass {culprit.pass_name or target.label}"
