"""The findings about MLIR's own passes, from what their actions show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..events.legalization import Legalization
from ..events.records import Op, Step
from .advice import Help, advise, join
from .finding import Finding, abridge, plural

_MOST_LISTED = 20
_MOST_INDENTED = 10
_OPTIONS = {
    "max_iterations": "the pass's option max-iterations",
    "max_num_rewrites": "the pass's option max-num-rewrites",
    "region_simplification_level": "the pass's option region-simplify=normal",
    "trace": "--trace-html",
}


def in_pass(finding: Finding, name: str) -> Finding:
    """Adapts a finding of one of our drivers to a reader who has only a pipeline."""
    advice = finding.help
    if options := [option for setting, option in _OPTIONS.items() if setting in finding.settings]:
        advice = join(advice, Help.FOR_LATHE_OPT(options=", ".join(options)))
    elif finding.settings:
        advice = join(advice, Help.IN_A_PYTHON_PASS())
    return replace(finding, notes=(*finding.notes, f"this was in pass '{name}'"), help=advice)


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


def _rewriters(steps: Sequence[Step]) -> list[str]:
    return list(dict.fromkeys(f"{step.actor} rewrites '{step.root.name}'" for step in steps))[:_MOST_LISTED]


def stopped(name: str, reason: str, recent: Sequence[Step]) -> Finding:
    """For a pass that did not end, and in which no loop was found."""
    finding = advise(
        "no-convergence",
        "error",
        f"pass '{name}' {reason}, and was stopped",
        at=recent[-1].root,
        notes=_rewriters(recent),
        help=[Help.DECLINE_WHAT_THEY_MADE()],
    )
    return _blaming(finding, recent)


def out_of_iterations(name: str, iterations: int, recent: Sequence[Step], root: Op) -> Finding:
    finding = advise(
        "no-convergence",
        "warning",
        f"pass '{name}' reached its limit of {plural(iterations, 'iteration')} with work left",
        at=recent[-1].root if recent else root,
        notes=[f"towards the end, {line}" for line in _rewriters(recent)],
        help=[Help.RUN_THE_PASS_AGAIN(), Help.RAISE_THE_OPTION()],
    )
    return _blaming(finding, recent)


#
# Conversions
#


def _tried(node: Legalization) -> list[str]:
    # A tree may be deeper than Python's stack.
    lines, work = [], [(0, attempt) for attempt in reversed(node.attempts)]
    while work:
        depth, attempt = work.pop()
        indent = "    " * min(depth, _MOST_INDENTED)
        lines.append(f"{indent}tried {attempt.pattern}")
        # The driver stops at the first new op that fails.
        for made in attempt.generated[-1:]:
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
        if any(attempt.generated for attempt in node.attempts):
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
