"""The finding for each kind of event."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import replace

from ..events.records import Event
from .advice import Advice, Help, advise
from .finding import Finding, Severity, plural, quote


def _listing(event: Event) -> list[str]:
    lines = [f"  {quote(op)}" for op in event.ops]
    unlisted = event.times - len(event.ops)
    return [*lines, f"  and {unlisted:,} more"] if unlisted else lines


def _actor(event: Event) -> str:
    return event.step.actor if event.step else "a rewrite"


def _unblamed(event: Event, converting: bool) -> list[str]:
    # A conversion is only verified at its end, whatever the checks.
    return [] if event.step or converting else ['run with checks="full" to learn which rewrite did it']


def _is_by_mlir(event: Event) -> bool:
    return bool(event.step and event.step.pattern and not event.step.pattern.source)


def _dead_code(event: Event) -> Finding:
    first, emptied = event.ops[0], "emptied" in event.details
    return advise(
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
        help=[Help.USE_THE_RESULT()],
    )


def _constants_moved(event: Event) -> Finding:
    return advise(
        "constants-moved",
        "remark",
        f"the driver moved {plural(event.times, 'constant')} to the start of the function or module",
        at=event.ops[0],
        step=event.step,
        notes=[
            "no pattern asked for this; it gathers constants there to merge equal ones:",
            *_listing(event),
        ],
        help=[Help.KEEP_CONSTANTS()],
    )


def _blocks_merged(event: Event) -> Finding:
    return advise(
        "blocks-merged",
        "remark",
        "the driver merged blocks that did the same",
        at=event.ops[0],
        notes=["no pattern asked for this; these branches now go elsewhere:", *_listing(event)],
        help=[Help.KEEP_BLOCKS()],
    )


def _root_not_visited(event: Event) -> Finding:
    op = event.ops[0]
    finding = advise(
        "root-not-visited",
        "warning",
        f"{_actor(event)} was never tried, since its root '{op.name}' is the op that the driver was given",
        at=op,
        step=event.step,
        notes=["this driver rewrites what is in the regions of that op, and never the op itself"],
        help=[Help.LIST_THE_ROOT()],
    )
    return replace(finding, step=None)


def _dominance_advice(event: Event) -> tuple[list[str], Advice]:
    """`explainDominance` in `cpp/engine/check/Dominance.h` describes the event."""
    verdict, anchors = event.details[0], event.ops[2:]
    if verdict == "itself":
        return [], Help.SPARE_THE_NEW_OP()
    if verdict == "unknown":
        return [], Help.USE_AN_EARLIER_VALUE()
    if verdict == "nowhere":
        notes = [
            "no insertion point works:",
            f"  the new ops need a value of {quote(anchors[0])}",
            f"  but would have to come before {quote(anchors[1])}",
        ]
        return notes, Help.DECLINE_THE_MATCH()
    if verdict == "conflict":
        notes = [
            "no insertion point is safe:",
            f"  '{anchors[0].name}' would have to move past {quote(anchors[1])}",
            "  which may change what it reads or writes, or whether it runs",
        ]
        return notes, Help.DECLINE_THE_CONFLICT(op=anchors[0].name, obstacle=anchors[1].name)

    replaced = "replaced" in event.details
    where, advice = {
        "at-start": ("at the start of the block that holds their inputs and users, in", Help.INSERT_AT_START),
        "before": ("before the op that they replace," if replaced else "before", Help.INSERT_BEFORE),
        "after": (
            f"after the last {'op of the match' if replaced else 'of their inputs'},",
            Help.INSERT_AFTER,
        ),
    }[verdict]
    notes = [
        f"the new ops belong {where} {quote(anchors[0])}",
        "new ops go before the matched op unless the insertion point is moved; a location does not move it",
    ]
    return notes, advice(op=anchors[0].name)


def _dominance(event: Event, converting: bool) -> Finding:
    user, producer = event.ops[:2]
    notes, advice = ([], Help.LOWER_AROUND_IT_FIRST()) if _is_by_mlir(event) else _dominance_advice(event)
    return advise(
        "dominance",
        "error",
        f"{_actor(event)} put a use before its definition",
        at=user,
        step=event.step,
        notes=[
            f"{user} uses a value of {producer}, which does not dominate it",
            *notes,
            *_unblamed(event, converting),
        ],
        help=[advice],
    )


def _complaint(event: Event) -> list[str]:
    message, *notes = event.details
    return [message, *(textwrap.shorten(note[:1000], 300, placeholder=" ...") for note in notes)]


def _invalid_ir(event: Event, converting: bool) -> Finding:
    if _is_by_mlir(event):
        advice = [Help.LOWER_AROUND_IT_FIRST(), *[Help.OR_MAKE_IT_ILLEGAL(op=event.ops[0].name)] * converting]
    elif converting:
        advice = [Help.MEND_THE_PATTERN()]
    else:
        advice = [Help.LEAVE_VALID_IR(), Help.USE_A_CONVERSION()]
    return advise(
        "invalid-ir",
        "error",
        f"{_actor(event)} left IR that does not verify",
        at=event.ops[0],
        step=event.step,
        notes=[*_complaint(event), *_unblamed(event, converting)],
        help=advice,
    )


def _unresolved_symbol(event: Event) -> Finding:
    return advise(
        "invalid-ir",
        "warning",
        f"{_actor(event)} left a use of a symbol that does not verify",
        at=event.ops[0],
        step=event.step,
        notes=[*_complaint(event), "the symbol lies outside the op that the driver was given"],
        help=[Help.CORRECT_THE_USE(), Help.OR_DECLARE_THE_SYMBOL()],
    )


def _left_illegal(event: Event) -> Finding:
    op, built = event.ops[0], "materialized" in event.details
    return advise(
        "generated-illegal",
        "error",
        f"the conversion ended with '{op.name}' still illegal",
        at=op,
        notes=[
            "a materialization built it, and the driver does not legalize what those build"
            if built
            else "the driver had found it legal, or never saw it, before a change nearby made it illegal"
        ],
        help=[Help.MATERIALIZE_LEGAL_OPS() if built else Help.UPDATE_IT_TOO()],
    )


def _assertion(event: Event) -> Finding:
    finding = advise(
        "invalid-ir",
        "error",
        f"{_actor(event)} failed an assertion on '{event.ops[0].name}'",
        at=event.ops[0],
        step=event.step,
        notes=[
            event.details[0],
            "it was cut short, so unless the run was atomic the IR may be half rewritten",
        ],
        help=[Help.REWRITE_IT_FIRST()],
    )
    return replace(finding, step=None)


def _endless_fold(event: Event) -> Finding:
    op = event.ops[0]
    return advise(
        "empty-change",
        "error",
        f"the folder of '{op.name}' keeps reporting a change in place",
        at=op,
        notes=["a folder that gives the op's own result says that it changed the op, and is asked again"],
        help=[Help.NO_FOLDING()],
    )


def _endless_cycle(event: Event) -> Finding:
    op = event.ops[0]
    return advise(
        "no-convergence",
        "error",
        f"one of MLIR's folders or patterns follows a cycle of uses for ever, through '{op.name}'",
        at=op,
        notes=["the op depends on its own result, which only a graph region or an unreachable block allows"],
        help=[Help.BREAK_THE_CYCLE()],
    )


def _unreported_change(event: Event, strict: bool) -> Finding:
    assert event.step
    assert event.step.pattern
    op, own = event.ops[0], bool(event.step.pattern.source)
    severity: Severity = "error" if strict and own else "warning"
    return advise(
        "unreported-change",
        severity,
        f"{_actor(event)} changed '{op.name}' without telling the rewriter",
        at=op,
        step=event.step,
        notes=[
            *([f"it made {event.times:,} such changes"] if event.times > 1 else []),
            "to the driver this did not happen: it does not revisit the op, and so may stop early",
        ],
        help=[Help.ANNOUNCE_THE_CHANGE() if own else Help.RUN_AGAIN()],
    )


_WORDINGS: dict[str, Callable[[Event], Finding]] = {
    "assertion": _assertion,
    "blocks-merged": _blocks_merged,
    "constants-moved": _constants_moved,
    "dead-code": _dead_code,
    "endless-cycle": _endless_cycle,
    "endless-fold": _endless_fold,
    "left-illegal": _left_illegal,
    "root-not-visited": _root_not_visited,
    "unresolved-symbol": _unresolved_symbol,
}


def explain_event(event: Event, *, strict: bool, converting: bool = False) -> Finding:
    """`strict` says that the run had full checks."""
    if event.kind == "unreported-change":
        return _unreported_change(event, strict)
    if event.kind == "dominance":
        return _dominance(event, converting)
    if event.kind == "invalid-ir":
        return _invalid_ir(event, converting)
    return _WORDINGS[event.kind](event)
