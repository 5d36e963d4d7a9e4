"""Why a run did not converge, whether our driver or one of MLIR's passes made it.

Each chain holds steps that led to one another. A chain is a loop if a step comes round again and either
leaves all the IR as it was the last time, or has only made it grow without reaching any that the chain had
not seen or made. Anything else may be progress, and is given the benefit of the doubt.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ..events.changes import ChangeLog, Matched, StepEnded
from ..events.lineage import Lineage, Link
from ..events.records import Op, PatternId, Step
from .advice import Advice, Help, advise
from .finding import Finding, Severity, plural

_ENDLESS = 100
"""So many steps of growth, in a run that our own generous bound had to end, are a loop even if all differ."""
_TAIL = 50_000


class Limit(NamedTuple):
    """What ended the run."""

    text: str
    settings: Sequence[str] = ()
    """The fields of `GreedyConfig` that lift it."""
    is_generous: bool = False
    """Whether it is a bound of ours, which no honest run should reach."""


@dataclass
class Progress:
    """What is known of the whole run."""

    count_ops: Callable[[], Mapping[str, int]]
    """By name, in the IR as it is now."""
    applied: Counter[PatternId] = field(default_factory=Counter)
    iterations: int = 0
    in_pass: bool = False
    """Whether MLIR's patterns were chosen by one of its passes."""


def _repeating_lap(chain: Sequence[Link]) -> Sequence[Link]:
    """The steps at the end of `chain` that brought the IR back to an earlier state, or none."""
    last = chain[-1]
    for index in reversed(range(len(chain) - 1)):
        link = chain[index]
        if (link.signature, link.state, link.growth) == (last.signature, last.state, last.growth):
            return chain[index + 1 :]
    return ()


def _growing_lap(chain: Sequence[Link], exhausted: bool) -> Sequence[Link]:
    """The steps of the last round, if each round at the end of `chain` made the IR larger, or none."""
    start = max((index for index, link in enumerate(chain) if link.fresh), default=0)
    tail, last = chain[start:], chain[-1]
    rounds = [index for index, link in enumerate(tail) if link.signature == last.signature]
    if len(rounds) < 2 and exhausted and len(tail) >= _ENDLESS:
        rounds = [index for index, link in enumerate(tail) if link.step.actor == last.step.actor]
        # Integers that fall towards zero look like a count-down, which ends.
        if last.weight < tail[rounds[0]].weight:
            return ()
    if len(rounds) < 2 or any(tail[a].growth >= tail[b].growth for a, b in pairwise(rounds)):
        return ()
    lap = tail[rounds[-2] + 1 :]
    # Otherwise the growth is the work of others.
    return () if all(link.in_place for link in lap) else lap


class _Diagnosis:
    def __init__(self, lineage: Lineage, progress: Progress, limit: Limit, severity: Severity) -> None:
        self.lineage, self.progress, self.limit, self.severity = lineage, progress, limit, severity

    def _accumulated(self, step: Step) -> list[tuple[str, int]]:
        names = self.lineage.piled_up(step.pattern)
        counts = self.progress.count_ops() if names else {}
        return sorted(((name, counts.get(name, 0)) for name in names), key=lambda entry: -entry[1])

    def _how_often(self, step: Step) -> str:
        applied = self.progress.applied[step.pattern] if step.pattern else 0
        if not applied:
            doing = "applying" if step.pattern else "folding"
            return f"it was still {doing} when the run reached {self.limit.text}"
        if applied == self.progress.iterations > 1:
            return f"it applied once in each of {applied} iterations, until the run reached {self.limit.text}"
        return f"it applied {plural(applied, 'time')}, until the run reached {self.limit.text}"

    def _finding(self, code: str, step: Step, summary: str, notes: Sequence[str], *advice: Advice) -> Finding:
        if self.progress.in_pass and step.pattern and not step.pattern.source:
            advice = (Help.REPORT_THE_PASS(),)
        return advise(code, self.severity, summary, at=step.root, step=step, notes=notes, help=advice)

    def empty_change(self, step: Step) -> Finding:
        return self._finding(
            "empty-change",
            step,
            f"{step.actor} keeps announcing a change that changes nothing",
            [
                self._how_often(step),
                "an announced change counts as a match, and puts the op back in the queue",
            ],
            Help.RETURN_EARLY(),
        )

    def endless_fold(self, step: Step, idle: bool) -> Finding:
        return self._finding(
            "empty-change" if idle else "self-match",
            step,
            f"{step.actor} " + ("keeps announcing a change that changes nothing" if idle else "never stops"),
            [self._how_often(step), "an op that was folded in place goes back in the queue"],
            Help.MEND_THE_FOLDER(),
            Help.OR_NO_GREEDY_FOLDING(),
        )

    def self_match(self, step: Step, in_place: bool) -> Finding:
        notes = [self._how_often(step)]
        accumulated = self._accumulated(step)
        if accumulated:
            notes.append(
                "these pile up, and the IR now has "
                + ", ".join(f"{n:,} of '{name}'" for name, n in accumulated[:5])
            )
            advice = [Help.DECLINE_ITS_RESULT(op=accumulated[0][0])]
        elif in_place:
            notes.append(f"each update puts the '{step.root.name}' back in the queue, where it matches again")
            advice = [Help.DECLINE_THE_UPDATED()]
        else:
            notes.append(f"each time it leaves a '{step.root.name}' that it matches again")
            advice = [Help.DECLINE_WHAT_IT_MAKES(), *[Help.OR_WALK()] * bool(self.limit.settings)]
        return self._finding("self-match", step, f"{step.actor} never stops matching", notes, *advice)

    def cycle(self, lap: Sequence[Link]) -> Finding:
        steps = [link.step for link in lap]
        # The user's own patterns come first, since those are what they can change.
        blamed = min(
            steps, key=lambda step: (not (step.pattern and step.pattern.source), not step.pattern, step.actor)
        )
        start = steps.index(blamed)
        steps = steps[start:] + steps[:start]
        names = [step.pattern.name if step.pattern else f"fold of {step.root.name}" for step in steps]
        if all(step.pattern for step in steps):
            advice = Help.CHOOSE_ONE_FORM(), Help.OR_SEPARATE_RUNS()
        else:
            mend = Help.YIELD_TO_THE_FOLDER if blamed.pattern else Help.MEND_THE_FOLDER
            advice = mend(), Help.OR_NO_GREEDY_FOLDING()
        return self._finding(
            "pattern-cycle",
            blamed,
            "rewrites undo each other: " + " -> ".join([*names, names[0]]),
            [
                *(f"{step.actor} rewrites '{step.root.name}'" for step in steps),
                f"then it starts over, until the run reached {self.limit.text}",
            ],
            *advice,
        )

    def loop(self, chain: Sequence[Link], lap: Sequence[Link]) -> Finding:
        last, before = lap[-1], chain[-len(lap) - 1]
        if len({link.step.actor for link in lap}) == 1:
            idle = all(link.in_place and link.state == before.state for link in lap)
            if not last.step.pattern:
                return self.endless_fold(last.step, idle)
            return self.empty_change(last.step) if idle else self.self_match(last.step, last.in_place)
        # A pattern whose root just stays, and which makes the IR grow, needs no help from the others.
        unprompted = [link for link in lap if not link.feeds_on_parent and link.step.pattern]
        if unprompted and last.growth > before.growth:
            return self.self_match(unprompted[-1].step, in_place=False)
        return self.cycle(lap)


def find_loops(lineage: Lineage, progress: Progress, limit: Limit, severity: Severity) -> list[Finding]:
    diagnosis = _Diagnosis(lineage, progress, limit, severity)
    findings: list[Finding] = []
    explained: set[str] = set()
    for chain in lineage.chains():
        lap = _repeating_lap(chain) or _growing_lap(chain, limit.is_generous)
        actors = {link.step.actor for link in lap}
        if actors - explained:
            findings.append(diagnosis.loop(chain, lap))
            explained |= actors
    return findings


def explain_non_convergence(
    log: ChangeLog, progress: Progress, limit: Limit, severity: Severity, root: Op
) -> list[Finding]:
    # Most loops are short, and show at the very end of a log that may be long. What comes before its steps
    # were recorded in detail is of no use.
    tail = deque(log, maxlen=_TAIL)
    kinds = Counter(map(type, tail))
    has_more = len(tail) == _TAIL and kinds[StepEnded] <= kinds[Matched] + 1
    for stretch in [tail, log] if has_more else [tail]:
        lineage = Lineage(stretch)
        if findings := find_loops(lineage, progress, limit, severity):
            return findings
    busiest = [(pattern, count) for pattern, count in progress.applied.most_common(3) if count]
    finding = advise(
        "no-convergence",
        severity,
        f"the run reached {limit.text} before it was done",
        at=next((chain[-1].step.root for chain in lineage.chains()), root),
        notes=[
            "no rewrite was seen to repeat itself, so the run may just be long",
            *(f"{pattern} applied {plural(count, 'time')}" for pattern, count in busiest),
        ],
        help=[
            Help.RAISE_THE_LIMIT(limit.settings) if limit.settings else Help.LEAVE_THE_WALK(),
            Help.TRACE_IT(),
        ],
    )
    return [finding]
