"""The finding for each kind of event."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import replace

from .events import Event
from .finding import Finding, Severity, make_finding, plural, quote


def _listing(event: Event) -> list[str]:
    lines = [f"  {quote(op)}" for op in event.ops]
    unlisted = event.times - len(event.ops)
    return [*lines, f"  and {unlisted:,} more"] if unlisted else lines


def _actor(event: Event) -> str:
    return event.step.actor if event.step else "a rewrite"


def _unblamed(event: Event) -> list[str]:
    return [] if event.step else ['run with checks="full" to learn which rewrite did it']


def _dead_code(event: Event) -> Finding:
    first, emptied = event.ops[0], "emptied" in event.details
    return make_finding(
        "dead-code",
        "warning" if emptied else "remark",
        f"the driver erased {plural(event.times, 'op')} as dead code"
        + (", which left the body empty" if emptied else ""),
        at=first,
        step=event.step,
        notes=[
            f"it began with '{first.name}', which has no effects and no result that anything uses",
            "each erasure can leave more results unused; in order, it erased:",
            *_listing(event),
        ],
        help="give the result that you want a use that has effects, such as a return or a print, and declare "
        "the writes of ops that have them; only taking Pure off the last op still loses what writes to "
        "its inputs",
    )


def _constants_moved(event: Event) -> Finding:
    return make_finding(
        "constants-moved",
        "remark",
        f"the driver moved {plural(event.times, 'constant')} to the start of the function or module",
        at=event.ops[0],
        step=event.step,
        notes=[
            "no pattern asked for this; it gathers constants there to merge equal ones:",
            *_listing(event),
        ],
        help="to leave them in place, use GreedyConfig(enable_constant_cse=False)",
    )


def _blocks_merged(event: Event) -> Finding:
    return make_finding(
        "blocks-merged",
        "remark",
        "the driver merged blocks that did the same",
        at=event.ops[0],
        notes=["no pattern asked for this; these branches now go elsewhere:", *_listing(event)],
        help="to keep the blocks apart, use "
        "GreedyConfig(region_simplification_level=GreedySimplifyRegionLevel.NORMAL)",
    )


def _root_not_visited(event: Event) -> Finding:
    op = event.ops[0]
    finding = make_finding(
        "root-not-visited",
        "warning",
        f"{_actor(event)} was never tried, since its root '{op.name}' is the op that the driver was given",
        at=op,
        step=event.step,
        notes=["this driver rewrites what is in the regions of that op, and never the op itself"],
        help="use apply_op_patterns_greedily([op], patterns), which visits the ops that it is given",
    )
    return replace(finding, step=None)


def _dominance_advice(event: Event) -> tuple[list[str], str]:
    advice, anchors = event.details[0], event.ops[2:]
    if advice == "itself":
        return [], "leave the new op out of the replacement, with rewriter.replace_all_uses_except"
    if advice == "unknown":
        return [], "use a value that is defined earlier, or move one op with rewriter.move_op_before"
    if advice == "nowhere":
        notes = [
            "no insertion point works:",
            f"  the new ops need a value of {quote(anchors[0])}",
            f"  but would have to come before {quote(anchors[1])}",
        ]
        return notes, "decline this match, or move those ops first"

    anchor = anchors[0]
    if advice == "at-start":
        where, call = (
            "at the start of the block that holds their inputs and users, in",
            "insert_at_start(block)",
        )
    else:
        where, call = advice, f"insert_{advice}(...)"
        if "replaced" in event.details:
            where += " the op that they replace," if advice == "before" else " the last op of the match,"
        elif advice == "after":
            where += " the last of their inputs,"
    notes = [
        f"the new ops belong {where} {quote(anchor)}",
        "new ops go before the matched op unless the insertion point is moved; a location does not move it",
    ]
    return (
        notes,
        f"insert {advice.replace('-start', ' the start of')} '{anchor.name}': `with rewriter.{call}:`",
    )


def _dominance(event: Event) -> Finding:
    user, producer = event.ops[:2]
    notes, advice = _dominance_advice(event)
    return make_finding(
        "dominance",
        "error",
        f"{_actor(event)} put a use before its definition",
        at=user,
        step=event.step,
        notes=[f"{user} uses a value of {producer}, which does not dominate it", *notes, *_unblamed(event)],
        help=advice,
    )


def _complaint(event: Event) -> list[str]:
    message, *notes = event.details
    return [message, *(textwrap.shorten(note[:1000], 300, placeholder=" ...") for note in notes)]


def _invalid_ir(event: Event) -> Finding:
    return make_finding(
        "invalid-ir",
        "error",
        f"{_actor(event)} left IR that does not verify",
        at=event.ops[0],
        step=event.step,
        notes=[*_complaint(event), *_unblamed(event)],
        help="each rewrite must leave valid IR; to change types step by step, use a conversion",
    )


def _unresolved_symbol(event: Event) -> Finding:
    return make_finding(
        "invalid-ir",
        "warning",
        f"{_actor(event)} left a use of a symbol that does not verify",
        at=event.ops[0],
        step=event.step,
        notes=[*_complaint(event), "the symbol lies outside the op that the driver was given"],
        help="correct the use, or declare the symbol after the run",
    )


def _left_illegal(event: Event) -> Finding:
    op, built = event.ops[0], "materialized" in event.details
    return make_finding(
        "generated-illegal",
        "error",
        f"the conversion ended with '{op.name}' still illegal",
        at=op,
        notes=[
            "a materialization built it, and the driver does not legalize what those build"
            if built
            else "the driver had found it legal, or was never told of it, before a change nearby made it illegal"
        ],
        help="build only legal ops in materializations"
        if built
        else "have the pattern that changes its operands or its surroundings update this op too, "
        "inside `with rewriter.modify_in_place(...)`",
    )


def _assertion(event: Event) -> Finding:
    finding = make_finding(
        "invalid-ir",
        "error",
        f"{_actor(event)} failed an assertion on '{event.ops[0].name}'",
        at=event.ops[0],
        step=event.step,
        notes=[
            event.details[0],
            "it was cut short, so unless the run was atomic the IR may be half rewritten",
        ],
        help="MLIR's code does not expect this op as it is; rewrite the op first, in a run of its own",
    )
    return replace(finding, step=None)


def _endless_fold(event: Event) -> Finding:
    op = event.ops[0]
    return make_finding(
        "empty-change",
        "error",
        f"the folder of '{op.name}' keeps reporting a change in place",
        at=op,
        notes=["a folder that gives the op's own result says that it changed the op, and is asked again"],
        help='turn folding off, with ConversionConfig(folding_mode="never") or GreedyConfig(enable_folding=False)',
    )


def _endless_cycle(event: Event) -> Finding:
    op = event.ops[0]
    return make_finding(
        "no-convergence",
        "error",
        f"one of MLIR's folders or patterns follows a cycle of uses for ever, through '{op.name}'",
        at=op,
        notes=["the op depends on its own result, which only a graph region or an unreachable block allows"],
        help="take the cycle out of the input",
    )


def _unreported_change(event: Event, strict: bool) -> Finding:
    assert event.step
    assert event.step.pattern
    op, own = event.ops[0], bool(event.step.pattern.source)
    severity: Severity = "error" if strict and own else "warning"
    return make_finding(
        "unreported-change",
        severity,
        f"{_actor(event)} changed '{op.name}' without telling the rewriter",
        at=op,
        step=event.step,
        notes=[
            *([f"it made {event.times:,} such changes"] if event.times > 1 else []),
            "to the driver this did not happen: it does not revisit the op, and so may stop early",
        ],
        help="make the change inside `with rewriter.modify_in_place(op):`, and replace uses with "
        "rewriter.replace_all_uses_with"
        if own
        else "this is a fault in MLIR; running the driver again picks up what it missed",
    )


_WORDINGS: dict[str, Callable[[Event], Finding]] = {
    "assertion": _assertion,
    "blocks-merged": _blocks_merged,
    "constants-moved": _constants_moved,
    "dead-code": _dead_code,
    "dominance": _dominance,
    "endless-cycle": _endless_cycle,
    "endless-fold": _endless_fold,
    "invalid-ir": _invalid_ir,
    "left-illegal": _left_illegal,
    "root-not-visited": _root_not_visited,
    "unresolved-symbol": _unresolved_symbol,
}


def explain_event(event: Event, *, strict: bool) -> Finding:
    """`strict` says that the run had full checks."""
    if event.kind == "unreported-change":
        return _unreported_change(event, strict)
    return _WORDINGS[event.kind](event)
