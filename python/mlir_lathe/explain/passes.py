"""The findings about MLIR's own passes, from what their actions show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from .events import Event, Op, PatternId, Step
from .finding import Finding, make_finding, plural
from .wording import explain_event

_MOST_LISTED = 20
_ITS_OWN = "this is a fault of the pass: lathe-reduce makes a small case to report"
_OPTIONS = {
    "max_iterations": "the pass's option max-iterations",
    "max_num_rewrites": "the pass's option max-num-rewrites",
    "region_simplification_level": "the pass's option region-simplify=normal",
    "trace=True": "--trace-html",
}


def in_pass(finding: Finding, name: str) -> Finding:
    """Adapts a finding of one of our drivers to a reader who has only a pipeline."""
    advice = finding.help
    if options := [option for setting, option in _OPTIONS.items() if setting in advice]:
        advice += f" (for lathe-opt: {', '.join(options)})"
    elif "GreedyConfig" in advice:
        advice += " (in a Python pass that calls lathe.canonicalize)"
    return replace(finding, notes=(*finding.notes, f"this was in pass '{name}'"), help=advice)


def dead_code(name: str, ops: Sequence[Op], emptied: bool) -> Finding:
    event = Event("dead-code", None, list(ops[:_MOST_LISTED]), ["emptied"] * emptied, len(ops))
    return in_pass(explain_event(event, strict=False), name)


def invalid_ir(actor: str, pattern: str | None, at: Op, notes: Sequence[str], is_users: bool) -> Finding:
    advice = "each rewrite must leave valid IR; to change types step by step, use a conversion"
    finding = make_finding(
        "invalid-ir",
        "error",
        f"{actor} left IR that does not verify",
        at=at,
        notes=notes,
        help=advice if is_users else _ITS_OWN,
    )
    return replace(finding, pattern=pattern)


#
# Loops
#


def _blaming(finding: Finding, steps: Sequence[Step]) -> Finding:
    # The user's own patterns come first, since those are what they can change.
    patterns = sorted((step.pattern for step in steps if step.pattern), key=lambda each: not each.source)
    return replace(finding, pattern=patterns[0].name if patterns else None)


def _rewriters(steps: Sequence[Step], verb: str = "rewrites") -> list[str]:
    return list(dict.fromkeys(f"{step.actor} {verb} '{step.root.name}'" for step in steps))[:_MOST_LISTED]


def _advice(steps: Sequence[Step], advice: str) -> str:
    return advice if any(step.pattern and step.pattern.source for step in steps) else _ITS_OWN


def cycle(name: str, lap: Sequence[Step]) -> Finding:
    """The IR came back to a state that it had been in, by the steps of `lap`."""
    actors = {step.actor for step in lap}
    code, summary = "pattern-cycle", "rewrites undo each other"
    if len(actors) == 1:
        code, summary = "self-match", f"{lap[0].actor} never stops matching"
    finding = make_finding(
        code,
        "error",
        f"{summary} in pass '{name}'",
        at=lap[0].root,
        notes=[
            *_rewriters(lap),
            "with any folds between, that gives the same IR again; the pass was stopped",
        ],
        help=_advice(lap, "choose one form, and have your patterns decline it"),
    )
    return _blaming(finding, lap)


def empty_change(name: str, tried: Sequence[Step]) -> Finding:
    finding = make_finding(
        "empty-change",
        "error",
        f"a pattern in pass '{name}' keeps announcing a change that changes nothing",
        at=tried[0].root,
        notes=[*_rewriters(tried, "is tried again and again on"), "the pass was stopped"],
        help=_advice(tried, "return before modify_in_place if the op is already as you want it"),
    )
    return _blaming(finding, tried)


def growth(name: str, recent: Sequence[Step], size: int, initial: int) -> Finding:
    finding = make_finding(
        "no-convergence",
        "error",
        f"pass '{name}' grew the IR from {initial:,} to {size:,} ops, and was stopped",
        at=recent[-1].root,
        notes=_rewriters(recent),
        help="have those patterns decline what they made; if the IR is meant to grow so much, run without "
        "--explain and --trace-html",
    )
    return _blaming(finding, recent)


def out_of_iterations(name: str, iterations: int, recent: Sequence[Step], root: Op) -> Finding:
    finding = make_finding(
        "no-convergence",
        "warning",
        f"pass '{name}' reached its limit of {plural(iterations, 'iteration')} with work left",
        at=recent[-1].root if recent else root,
        notes=[f"in the last, {line}" for line in _rewriters(recent)],
        help="run the pass again: if that never ends either, those patterns match what they made",
    )
    return _blaming(finding, recent)


#
# Conversions
#


@dataclass
class Attempt:
    pattern: PatternId
    made: list[Legalization] = field(default_factory=list)
    """The ops that the pattern made, as far as patterns were tried on them in turn."""


@dataclass
class Legalization:
    op: Op
    attempts: list[Attempt] = field(default_factory=list)


def _tried(node: Legalization, depth: int = 0) -> Iterator[str]:
    indent = "  " * depth
    for attempt in node.attempts:
        yield f"{indent}tried {attempt.pattern}"
        # The driver stops at the first new op that fails.
        for made in attempt.made[-1:]:
            yield f"{indent}  which applied and was taken back; on the '{made.op.name}' that it made:"
            yield from _tried(made, depth + 2)


def unlegalized(name: str, node: Legalization) -> Finding:
    op = node.op.name
    if not node.attempts:
        code, cause = "no-pattern", "it has no pattern to try"
        advice = f"lower '{op}' with an earlier pass"
    else:
        code, cause = "patterns-declined", "each pattern declined, or made an op that is not legal"
        if any(attempt.made for attempt in node.attempts):
            code, cause = "generated-illegal", "a pattern applied, but made an op that is not legal"
        advice = "add --debug-only=dialect-conversion to learn the reasons, which MLIR gives only to its log"
    return make_finding(
        code,
        "error",
        f"pass '{name}' could not legalize '{op}': {cause}",
        at=node.op,
        notes=list(_tried(node)),
        help=advice,
    )
