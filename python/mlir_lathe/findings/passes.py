"""The findings about MLIR's own passes, from what their actions show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..events.records import Event, Op, PatternId, Step
from .advice import Advice, Help, advise, join
from .finding import Finding, abridge, plural
from .wording import explain_event

_MOST_LISTED = 20
_MOST_INDENTED = 10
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
        advice = join(advice, Help.FOR_LATHE_OPT(options=", ".join(options)))
    elif "GreedyConfig" in advice:
        advice = join(advice, Help.IN_A_PYTHON_PASS())
    return replace(finding, notes=(*finding.notes, f"this was in pass '{name}'"), help=advice)


def dead_code(name: str, ops: Sequence[Op], emptied: bool) -> Finding:
    event = Event("dead-code", None, list(ops[:_MOST_LISTED]), ["emptied"] * emptied, len(ops))
    return in_pass(explain_event(event, strict=False), name)


def invalid_ir(actor: str, pattern: str | None, at: Op, notes: Sequence[str], is_users: bool) -> Finding:
    finding = advise(
        "invalid-ir",
        "error",
        f"{actor} left IR that does not verify",
        at=at,
        notes=notes,
        help=[Help.LEAVE_VALID_IR(), Help.USE_A_CONVERSION()] if is_users else [Help.REPORT_THE_PASS()],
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


def _advice(steps: Sequence[Step], advice: Advice) -> list[Advice]:
    is_users = any(step.pattern and step.pattern.source for step in steps)
    return [advice if is_users else Help.REPORT_THE_PASS()]


def cycle(name: str, lap: Sequence[Step]) -> Finding:
    """The IR came back to a state that it had been in, by the steps of `lap`."""
    actors = {step.actor for step in lap}
    code, summary = "pattern-cycle", "rewrites undo each other"
    if len(actors) == 1:
        code, summary = "self-match", f"{lap[0].actor} never stops matching"
    finding = advise(
        code,
        "error",
        f"{summary} in pass '{name}'",
        at=lap[0].root,
        notes=[
            *_rewriters(lap),
            "with any folds between, that gives the same IR again; the pass was stopped",
        ],
        help=_advice(lap, Help.HAVE_YOURS_DECLINE()),
    )
    return _blaming(finding, lap)


def empty_change(name: str, tried: Sequence[Step]) -> Finding:
    finding = advise(
        "empty-change",
        "error",
        f"a pattern in pass '{name}' keeps announcing a change that changes nothing",
        at=tried[0].root,
        notes=[*_rewriters(tried, "is tried again and again on"), "the pass was stopped"],
        help=_advice(tried, Help.RETURN_EARLY()),
    )
    return _blaming(finding, tried)


def growth(name: str, recent: Sequence[Step], size: int, initial: int) -> Finding:
    finding = advise(
        "no-convergence",
        "error",
        f"pass '{name}' grew the IR from {initial:,} to {size:,} ops, and was stopped",
        at=recent[-1].root,
        notes=_rewriters(recent),
        help=[Help.DECLINE_WHAT_THEY_MADE(), Help.OR_RUN_UNWATCHED()],
    )
    return _blaming(finding, recent)


def out_of_iterations(name: str, iterations: int, recent: Sequence[Step], root: Op) -> Finding:
    finding = advise(
        "no-convergence",
        "warning",
        f"pass '{name}' reached its limit of {plural(iterations, 'iteration')} with work left",
        at=recent[-1].root if recent else root,
        notes=[f"in the last, {line}" for line in _rewriters(recent)],
        help=[Help.RUN_THE_PASS_AGAIN(), Help.RAISE_THE_OPTION()],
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


def _tried(node: Legalization) -> list[str]:
    # A tree may be deeper than Python's stack.
    lines, work = [], [(0, attempt) for attempt in reversed(node.attempts)]
    while work:
        depth, attempt = work.pop()
        indent = "    " * min(depth, _MOST_INDENTED)
        lines.append(f"{indent}tried {attempt.pattern}")
        # The driver stops at the first new op that fails.
        for made in attempt.made[-1:]:
            lines.append(f"{indent}  which applied and was taken back; on the '{made.op.name}' that it made:")
            work += [(depth + 1, each) for each in reversed(made.attempts)]
    return lines


def unlegalized(name: str, node: Legalization) -> Finding:
    op = node.op.name
    if not node.attempts:
        code, cause = "no-pattern", "it has no pattern to try"
        advice = Help.LOWER_IT_EARLIER(op=op)
    else:
        code, cause = "patterns-declined", "each pattern declined, or made an op that is not legal"
        if any(attempt.made for attempt in node.attempts):
            code, cause = "generated-illegal", "a pattern applied, but made an op that is not legal"
        advice = Help.READ_THE_LOG()
    return advise(
        code,
        "error",
        f"pass '{name}' could not legalize '{op}': {cause}",
        at=node.op,
        notes=abridge(_tried(node)),
        help=[advice],
    )
