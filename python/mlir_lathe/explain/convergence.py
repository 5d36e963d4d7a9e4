"""Why a run did not converge.

Each chain holds steps that led to one another. A chain is a loop if a step comes round again without having
reached any IR that the chain had not seen or made, and without the IR having shrunk. Anything else may be
progress, and is given the benefit of the doubt.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .events import Link, Op, Outcome, PatternId, Step
from .finding import Finding, Severity, make_finding, plural

_ENDLESS = 100
"""So many steps in a row, in a run that our own generous bound had to end, are a loop even if all differ."""


class Limit(NamedTuple):
    """What ended the run."""

    text: str
    setting: str
    """The field of `GreedyConfig` that lifts it, if any does."""


def _last_lap(chain: Sequence[Link], exhausted: bool) -> Sequence[Link]:
    """The steps of one time round the loop at the end of `chain`, or none."""
    start = max((index for index, link in enumerate(chain) if link.fresh), default=0)
    tail, last = chain[start:], chain[-1]
    for index in reversed(range(len(tail) - 1)):
        if tail[index].signature == last.signature:
            return tail[index + 1 :] if last.growth >= tail[index].growth else ()
    if exhausted and len(tail) >= _ENDLESS:
        earlier = [index for index, link in enumerate(tail[:-1]) if link.step.actor == last.step.actor]
        # Integers that fall towards zero look like a count-down, which ends.
        if earlier and last.weight >= tail[earlier[0]].weight and last.growth >= tail[earlier[0]].growth:
            return tail[earlier[-1] + 1 :]
    return ()


class _Diagnosis:
    def __init__(self, outcome: Outcome, limit: Limit, severity: Severity) -> None:
        self.outcome, self.limit, self.severity = outcome, limit, severity
        self.applied: Counter[PatternId] = Counter()
        for pattern, _, applied in outcome.counts:
            self.applied[PatternId.read(pattern)] += applied

    def _accumulated(self, step: Step) -> list[tuple[str, int]]:
        made = [
            (name, n)
            for pattern, name, n in self.outcome.accumulated
            if PatternId.read(pattern) == step.pattern
        ]
        return sorted(made, key=lambda entry: -entry[1])

    def _how_often(self, step: Step) -> str:
        if not step.pattern:
            return f"it was still folding when the run reached {self.limit.text}"
        applied = self.applied[step.pattern]
        if applied == self.outcome.iterations > 1:
            return f"it applied once in each of {applied} iterations, until the run reached {self.limit.text}"
        return f"it applied {plural(applied, 'time')}, until the run reached {self.limit.text}"

    def _finding(self, code: str, step: Step, summary: str, notes: Sequence[str], advice: str) -> Finding:
        return make_finding(code, self.severity, summary, at=step.root, step=step, notes=notes, help=advice)

    def empty_change(self, step: Step) -> Finding:
        return self._finding(
            "empty-change",
            step,
            f"{step.actor} keeps announcing a change that changes nothing",
            [
                self._how_often(step),
                "an announced change counts as a match, and puts the op back in the queue",
            ],
            "return before modify_in_place if the op is already as you want it",
        )

    def self_match(self, step: Step, in_place: bool) -> Finding:
        notes = [self._how_often(step)]
        accumulated = self._accumulated(step)
        if accumulated:
            notes.append(
                "these pile up, and the IR now has "
                + ", ".join(f"{n:,} of '{name}'" for name, n in accumulated[:5])
            )
            advice = f"decline when the match already holds its result, such as an operand from '{accumulated[0][0]}'"
        elif in_place:
            notes.append(f"each update puts the '{step.root.name}' back in the queue, where it matches again")
            advice = "decline when the op has already been updated"
        else:
            notes.append(f"each time it leaves a '{step.root.name}' that it matches again")
            advice = "decline the ops that the pattern makes, or use walk_and_apply_patterns to apply it once"
        return self._finding("self-match", step, f"{step.actor} never stops matching", notes, advice)

    def cycle(self, lap: Sequence[Link]) -> Finding:
        steps = [link.step for link in lap]
        # The user's own patterns come first, since those are what they can change.
        blamed = min(
            steps, key=lambda step: (not (step.pattern and step.pattern.source), not step.pattern, step.actor)
        )
        start = steps.index(blamed)
        steps = steps[start:] + steps[:start]
        names = [step.pattern.name if step.pattern else f"fold of {step.root.name}" for step in steps]
        return self._finding(
            "pattern-cycle",
            blamed,
            "rewrites undo each other: " + " -> ".join([*names, names[0]]),
            [
                *(f"{step.actor} rewrites '{step.root.name}'" for step in steps),
                f"then it starts over, until the run reached {self.limit.text}",
            ],
            "choose one form and have the others decline it, or apply the patterns in separate runs"
            if all(step.pattern for step in steps)
            else "decline what the folder would turn back, or use GreedyConfig(enable_folding=False)",
        )

    def loop(self, chain: Sequence[Link], lap: Sequence[Link]) -> Finding:
        last, before = lap[-1], chain[-len(lap) - 1]
        if len({link.step.actor for link in lap}) == 1:
            idle = all(link.in_place and link.state == before.state for link in lap)
            return self.empty_change(last.step) if idle else self.self_match(last.step, last.in_place)
        # A pattern whose root just stays, and which makes the IR grow, needs no help from the others.
        unprompted = [link for link in lap if not link.feeds_on_parent and link.step.pattern]
        if unprompted and last.growth > before.growth:
            return self.self_match(unprompted[-1].step, in_place=False)
        return self.cycle(lap)

    def progress(self, at: Op) -> Finding:
        busiest = [(pattern, count) for pattern, count in self.applied.most_common(3) if count]
        raising = (
            f"raise {self.limit.setting} in GreedyConfig" if self.limit.setting else "use the greedy driver"
        )
        return make_finding(
            "no-convergence",
            self.severity,
            f"the run reached {self.limit.text} before it was done",
            at=at,
            notes=[
                "no rewrite was seen to repeat itself, so the run may just be long",
                *(f"{pattern} applied {plural(count, 'time')}" for pattern, count in busiest),
            ],
            help=f"if it is, {raising}; trace=True shows each step",
        )


def explain_non_convergence(outcome: Outcome, limit: Limit, severity: Severity, root: Op) -> list[Finding]:
    diagnosis = _Diagnosis(outcome, limit, severity)
    chains = [[Link.read(link) for link in chain] for chain in outcome.chains]
    findings: list[Finding] = []
    explained: set[str] = set()
    for chain in chains:
        lap = _last_lap(chain, outcome.stop_reason == "rewrite-bound")
        actors = {link.step.actor for link in lap}
        if actors - explained:
            findings.append(diagnosis.loop(chain, lap))
            explained |= actors
    return findings or [diagnosis.progress(chains[0][-1].step.root if chains else root)]
