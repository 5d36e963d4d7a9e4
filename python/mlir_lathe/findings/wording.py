"""The finding for each kind of note."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from typing import Literal, NamedTuple

from ..events import notes as noted
from ..events.records import Op, Step
from .advice import Advice, Help, advise
from .finding import Finding, Severity, plural, quote


class Placement(NamedTuple):
    """Where the ops that a step has placed should have gone.

    - `before`, `after`: there, relative to the anchor.
    - `at-start`: at the start of a block of the anchor.
    - `nowhere`: nothing works. They need a value of the first anchor, and the second needs them earlier.
    - `conflict`: nothing works but moving the first anchor, which is one of them, past the second, and that
      may change what the IR computes.
    - `itself`: an op uses its own result.
    - `unknown`: the step placed neither the user nor the producer.
    """

    verdict: Literal["before", "after", "at-start", "nowhere", "conflict", "itself", "unknown"]
    anchors: tuple[Op, ...] = ()
    is_replaced: bool = False
    """Whether the step replaced the anchor."""


def _listing(event: noted.Cleanup) -> list[str]:
    lines = [f"  {quote(op)}" for op in event.ops]
    unlisted = event.times - len(event.ops)
    return [*lines, f"  and {unlisted:,} more"] if unlisted else lines


def _actor(step: Step | None) -> str:
    return step.actor if step else "a rewrite"


def _unblamed(step: Step | None, converting: bool) -> list[str]:
    # A conversion is only verified at its end, whatever the checks.
    return [] if step or converting else ['run with checks="full" to learn which rewrite did it']


def _is_by_mlir(step: Step | None) -> bool:
    return bool(step and step.pattern and not step.pattern.source)


def dead_code(event: noted.DeadCodeErased, emptied: bool) -> Finding:
    """`emptied` says that nothing is left in the root."""
    first = event.ops[0]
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


def _constants_moved(event: noted.ConstantsMoved) -> Finding:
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


def _blocks_merged(event: noted.BlocksMerged) -> Finding:
    return advise(
        "blocks-merged",
        "remark",
        "the driver merged blocks that did the same",
        at=event.ops[0],
        notes=["no pattern asked for this; these branches now go elsewhere:", *_listing(event)],
        help=[Help.KEEP_BLOCKS()],
    )


def _root_not_visited(event: noted.RootNotVisited) -> Finding:
    op = event.op
    finding = advise(
        "root-not-visited",
        "warning",
        f"{event.pattern} was never tried, since its root '{op.name}' is the op that the driver was given",
        at=op,
        notes=["this driver rewrites what is in the regions of that op, and never the op itself"],
        help=[Help.LIST_THE_ROOT()],
    )
    return replace(finding, pattern=event.pattern.name)


def _dominance_advice(placement: Placement) -> tuple[list[str], Advice]:
    verdict, anchors, replaced = placement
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


def dominance(event: noted.UndominatedUse, placement: Placement, converting: bool) -> Finding:
    user, producer = event.user, event.producer
    notes, advice = (
        ([], Help.LOWER_AROUND_IT_FIRST()) if _is_by_mlir(event.step) else _dominance_advice(placement)
    )
    return advise(
        "dominance",
        "error",
        f"{_actor(event.step)} put a use before its definition",
        at=user,
        step=event.step,
        notes=[
            f"{user} uses a value of {producer}, which does not dominate it",
            *notes,
            *_unblamed(event.step, converting),
        ],
        help=[advice],
    )


def _complaint(event: noted.InvalidIR | noted.UnresolvedSymbol) -> list[str]:
    return [event.message, *(textwrap.shorten(note[:1000], 300, placeholder=" ...") for note in event.notes)]


def invalid_ir(event: noted.InvalidIR | noted.UnresolvedSymbol, converting: bool) -> Finding:
    if isinstance(event, noted.UnresolvedSymbol):
        return _unresolved_symbol(event)
    if _is_by_mlir(event.step):
        advice = [Help.LOWER_AROUND_IT_FIRST(), *[Help.OR_MAKE_IT_ILLEGAL(op=event.op.name)] * converting]
    elif converting:
        advice = [Help.MEND_THE_PATTERN()]
    else:
        advice = [Help.LEAVE_VALID_IR(), Help.USE_A_CONVERSION()]
    return advise(
        "invalid-ir",
        "error",
        f"{_actor(event.step)} left IR that does not verify",
        at=event.op,
        step=event.step,
        notes=[*_complaint(event), *_unblamed(event.step, converting)],
        help=advice,
    )


def _unresolved_symbol(event: noted.UnresolvedSymbol) -> Finding:
    return advise(
        "invalid-ir",
        "warning",
        f"{_actor(event.step)} left a use of a symbol that does not verify",
        at=event.op,
        step=event.step,
        notes=[*_complaint(event), "the symbol lies outside the op that the driver was given"],
        help=[Help.CORRECT_THE_USE(), Help.OR_DECLARE_THE_SYMBOL()],
    )


def _left_illegal(event: noted.LeftIllegal) -> Finding:
    op, built = event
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


def _assertion(event: noted.AssertionFailed) -> Finding:
    finding = advise(
        "invalid-ir",
        "error",
        f"{_actor(event.step)} failed an assertion on '{event.step.root.name}'",
        at=event.step.root,
        step=event.step,
        notes=[
            event.condition,
            "it was cut short, so unless the run was atomic the IR may be half rewritten",
        ],
        help=[Help.REWRITE_IT_FIRST()],
    )
    return replace(finding, step=None)


def _endless_fold(op: Op) -> Finding:
    return advise(
        "empty-change",
        "error",
        f"the folder of '{op.name}' keeps reporting a change in place",
        at=op,
        notes=["a folder that gives the op's own result says that it changed the op, and is asked again"],
        help=[Help.NO_FOLDING()],
    )


def _endless_cycle(op: Op) -> Finding:
    return advise(
        "no-convergence",
        "error",
        f"one of MLIR's folders or patterns follows a cycle of uses for ever, through '{op.name}'",
        at=op,
        notes=["the op depends on its own result, which only a graph region or an unreachable block allows"],
        help=[Help.BREAK_THE_CYCLE()],
    )


def unreported_change(event: noted.UnreportedChange, times: int, strict: bool) -> Finding:
    """`event` is the first of its pattern. `strict` says that the run had full checks."""
    op, own = event.op, not _is_by_mlir(event.step)
    severity: Severity = "error" if strict and own else "warning"
    return advise(
        "unreported-change",
        severity,
        f"{_actor(event.step)} changed '{op.name}' without telling the rewriter",
        at=op,
        step=event.step,
        notes=[
            *([f"it made {times:,} such changes"] if times > 1 else []),
            "to the driver this did not happen: it does not revisit the op, and so may stop early",
        ],
        help=[Help.ANNOUNCE_THE_CHANGE() if own else Help.RUN_AGAIN()],
    )


def explain_note(note: noted.Note) -> Finding:
    """For those that need nothing else to be explained."""
    match note:
        case noted.ConstantsMoved():
            return _constants_moved(note)
        case noted.BlocksMerged():
            return _blocks_merged(note)
        case noted.RootNotVisited():
            return _root_not_visited(note)
        case noted.AssertionFailed():
            return _assertion(note)
        case noted.EndlessFold():
            return _endless_fold(note.op)
        case noted.EndlessCycle():
            return _endless_cycle(note.op)
        case noted.LeftIllegal():
            return _left_illegal(note)
    raise TypeError(f"{type(note).__name__} has a function of its own")
