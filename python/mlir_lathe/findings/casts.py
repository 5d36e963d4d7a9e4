"""The findings about casts that stay, after a conversion or after reconciling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from mlir import ir

from ..events.records import Op, Step
from .advice import Advice, Help, advise
from .finding import Finding, plural, quote

SetsFor = Callable[[str], list[str]]
"""The built-in sets that have a pattern for an op."""

_CAST = "builtin.unrealized_conversion_cast"


def _advise_producer(producer: Op, origin: str, new_type: str, sets_for: SetsFor) -> Advice:
    """For an old value that no pattern made."""
    if origin == "result":
        return Help.CONVERT_THE_PRODUCER(op=producer.name, type=new_type)
    if origin == "inner-argument":
        return Help.CONVERT_THE_BRANCHES()
    sets = sets_for(producer.name)
    if "function-types" in sets:
        return Help.CONVERT_THE_SIGNATURE(op=producer.name)
    if "scf-types" in sets:
        return Help.CONVERT_THE_LOOP(op=producer.name)
    return Help.CONVERT_THE_ARGUMENTS(op=producer.name)


class LeftoverCast(NamedTuple):
    """A cast of the driver's that nothing could materialize."""

    user: Op
    producer: Op
    """Or the op whose block argument the input is."""
    source: str
    result: str
    origin: str
    """What the input is: a `result`, an `argument` of an entry block, an `inner-argument`, or `nothing`."""
    side: str
    """`source` or `target`, for the materialization."""
    step: Step | None
    role: str
    """Whether that step made the `user` or gave it the `value`."""
    times: int
    """How many casts there are between these types."""


def explain_leftover_cast(cast: LeftoverCast, sets_for: SetsFor) -> Finding:
    user, producer, source, result, origin, side, step, role, times = cast
    pattern = step.pattern if step else None
    # Only your patterns can be mended, and one that gave the new type did its job.
    guilty = pattern and pattern.source and (role == "user" or side != "source" or origin == "nothing")

    if origin == "nothing":
        by = f"by {pattern}" if pattern else "earlier"
        produced = f"the value was erased or dropped {by}, and nothing took its place"
    else:
        verb = "comes from" if origin == "result" else "is a block argument of"
        produced = f"the {source} {verb} {quote(producer)}" + (f", which {pattern} made" * (role == "value"))
    used = f"the {result} is used by {quote(user)}"
    if role == "user":
        used += f", which {pattern} made"
    elif side == "source":
        used += ", which was not converted"

    if origin == "nothing" and role != "user":
        advice = Help.REPLACE_EACH_RESULT() if guilty else Help.CONVERT_THE_USER(op=user.name)
    elif side == "source":
        advice = Help.READ_THE_ADAPTOR() if guilty else Help.CONVERT_THE_USER(op=user.name)
    elif not guilty:
        advice = _advise_producer(producer, origin, result, sets_for)
    elif origin == "result":
        advice = Help.GIVE_THE_NEW_TYPE(type=result)
    else:
        advice = Help.CONVERT_THE_REGION(op=producer.name)
    finding = advise(
        "leftover-cast",
        "error",
        f"a cast from {source} to {result} is still needed after the conversion",
        at=user,
        step=step if guilty else None,
        notes=[produced, used, *([f"there are {times:,} such casts"] if times > 1 else [])],
        # A cast from nothing would have to invent a value.
        help=[advice] if origin == "nothing" else [advice, Help.OR_MATERIALIZE(side=side)],
    )
    return replace(finding, step=None)


#
# After reconciling
#


class _Gap(NamedTuple):
    """A use that reaches its values only through casts."""

    producer: Op
    is_argument: bool
    sources: list[ir.Type]
    user: Op
    result: ir.Type
    old_side: str
    """`producer`, `user`, or empty if that is not known."""


def _sketch(op: ir.OpView | ir.Operation) -> Op:
    return Op(op.operation.name, op.location)


def _is_cast(owner: object) -> bool:
    return isinstance(owner, ir.OpView | ir.Operation) and owner.operation.name == _CAST


def _first_of_chain(cast: ir.OpView) -> ir.OpView:
    # A graph region lets a chain be a circle.
    seen = {cast.operation}
    while cast.operands and _is_cast(earlier := cast.operands[0].owner) and earlier.operation not in seen:
        cast = earlier
        seen.add(cast.operation)
    return cast


def _gaps(cast: ir.OpView, is_legal: Callable[[object], bool] | None) -> Iterator[_Gap]:
    inputs = list(_first_of_chain(cast).operands)
    owner = inputs[0].owner if inputs else cast
    producer = _sketch(owner.owner if isinstance(owner, ir.Block) else owner)
    for result in cast.results:
        for user in (_sketch(use.owner) for use in result.uses if not _is_cast(use.owner)):
            if is_legal:
                is_new = is_legal(inputs), is_legal(result)
            else:
                is_new = producer.name.startswith("llvm."), user.name.startswith("llvm.")
            old_side = "" if is_new[0] == is_new[1] else "user" if is_new[0] else "producer"
            types = [value.type for value in inputs]
            yield _Gap(producer, isinstance(owner, ir.Block), types, user, result.type, old_side)


def _explain_gaps(gaps: list[_Gap], sets_for: SetsFor) -> Finding:
    gap = gaps[0]
    source = (
        ", ".join(map(str, gap.sources)) if len(gap.sources) == 1 else f"({', '.join(map(str, gap.sources))})"
    )
    verb = "is a block argument of" if gap.is_argument else "comes from"
    notes = [f"the {source} {verb} {quote(gap.producer)}", f"the {gap.result} is used by {quote(gap.user)}"]
    if len(gaps) > 1:
        notes.append(f"the same goes for {plural(len(gaps) - 1, 'more use')}")
    if not gap.old_side:
        at, summary = (
            gap.user,
            f"'{gap.producer.name}' gives {source}, but '{gap.user.name}' uses {gap.result}",
        )
        notes.append(
            "reconcile_unrealized_casts can tell which type is the old one if it has the type_converter"
        )
        advice = [Help.CONVERT_ONE_SIDE(producer=gap.producer.name, user=gap.user.name)]
    else:
        at = gap.user if gap.old_side == "user" else gap.producer
        old = f"uses the old type {gap.result}" if at is gap.user else f"gives the old type {source}"
        summary, advice = f"'{at.name}' still {old}", [Help.CONVERT_THE_REST(op=at.name)]
        if (gap.producer if at is gap.user else gap.user).name.startswith("llvm."):
            sets = [name for name in sets_for(at.name) if name.endswith("-to-llvm")]
            advice += [Help.WITH_A_SET(set=name, op=at.name) for name in sets[:1]]
    return advise(
        "leftover-cast", "warning", f"a cast stays, since {summary}", at=at, notes=notes, help=advice
    )


def explain_remaining_casts(
    casts: Iterable[ir.OpView], is_legal: Callable[[object], bool] | None, sets_for: SetsFor
) -> list[Finding]:
    """One finding for each kind of op and old type. Without `is_legal`, ops of `llvm` count as converted."""
    groups: dict[object, list[_Gap]] = defaultdict(list)
    for cast in casts:
        for gap in _gaps(cast, is_legal):
            sides = {"producer": (gap.producer.name, *gap.sources), "user": (gap.user.name, gap.result)}
            groups[gap.old_side, sides.get(gap.old_side, tuple(sides.values()))].append(gap)
    return [_explain_gaps(gaps, sets_for) for gaps in groups.values()]
