"""Whether a transform changed what a program computes, and who is to blame for a fault."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from mlir import ir

from ..bisect.api import Culprit, blame
from ..prove.api import prove_refinement
from ..prove.proof import Status
from ..support.errors import UsageError
from ..support.isolation import Died
from ..support.pipelines import transformed
from ..support.walking import verifies
from ..validate.judging import judge, judge_again, judge_all
from ..validate.options import Options
from ..validate.verdict import Verdict
from ..validate.versions import Version
from .helper import isolated
from .records import Cause, Sighting
from .running import Skipped, text_of, without
from .target import Target

INPUTS = 30
"""For each function. More programs find more than more inputs do."""
CHECK_SECONDS = 5
_PROOF_SECONDS = 0.03
_BLAME_SECONDS = 60


class Comparison(NamedTuple):
    status: Literal["same", "different", "unchecked"]
    notes: tuple[str, ...] = ()
    """The input and the results, or the reason."""


def _options(target: Target, inputs: int | None) -> Options:
    return replace(target.options, inputs=inputs, time_limit=CHECK_SECONDS)


def _changed(before: Version, after: Version) -> list[str] | None:
    """None if it has no public function. A pass may fit a private one to its callers."""
    names = [name for name in before.names if not before.source(name).is_private]
    return [name for name in names if before.digest(name) != after.digest(name)] if names else None


def _ask_solver(name: str, before: Version, after: Version) -> Status:
    """A proof covers all inputs, and most take less time than compiling the function would."""
    old, new = before.function(name), after.function(name)
    if isinstance(old, str) or isinstance(new, str) or {old.op.name, new.op.name} != {"func.func"}:
        return "unknown"
    return prove_refinement(old.op, new.op, time_limit=_PROOF_SECONDS, shrink=False).status


def compare_all(target: Target, texts: Sequence[tuple[str, str]]) -> list[Comparison]:
    """Each pair is a program before and after the transform."""
    options, results = _options(target, INPUTS), [Comparison("same")] * len(texts)
    to_run: list[tuple[int, tuple[str, Version, Version]]] = []
    verdicts: list[tuple[int, Verdict]] = []
    for at, pair in enumerate(texts):
        try:
            before, after = (Version(ir.Module.parse(text), options) for text in pair)
            names = _changed(before, after)
            after.names  # noqa: B018  # It runs the lowering.
        except Exception as error:  # A user's lowering may raise anything.
            results[at] = Comparison("unchecked", (f"{type(error).__name__}: {error}",))
            continue
        if names is None:
            results[at] = Comparison("unchecked", ("it has no public function",))
        for name in names or ():
            status = _ask_solver(name, before, after)
            if status == "refuted":  # It may be a matter of rounding, or of an input that is hard to hit.
                verdicts.append((at, judge(name, before, after, _options(target, None))))
            elif status == "unknown":
                to_run.append((at, (name, before, after)))
    ran = judge_all([function for _, function in to_run], options)
    for at, verdict in [*verdicts, *zip((at for at, _ in to_run), ran, strict=True)]:
        if verdict.notes:
            results[at] = Comparison("different", tuple(verdict.notes))
        elif verdict.reason and results[at].status == "same":
            results[at] = Comparison("unchecked", (verdict.reason,))
    return results


def blame_miscompile(target: Target, text: str, skipped: Skipped, is_final: bool = False) -> Sighting | None:
    """Runs and compares anew. None if the program is not miscompiled. The final check is a lit test's."""

    def work() -> Sighting | None:
        module, transform = ir.Module.parse(text), without(target.transform, skipped)
        options = _options(target, None)
        before, after = Version(module, options), Version(transformed(module.operation, transform), options)
        efforts = [options] if is_final else [_options(target, INPUTS), options]
        names = _changed(before, after) or ()
        verdicts = ((name, judge(name, before, after, effort)) for effort in efforts for name in names)
        name, verdict = next((each for each in verdicts if each[1].notes), ("", Verdict()))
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
        result = replace(sighting)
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
