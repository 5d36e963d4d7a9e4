"""The legalization tree of a conversion, and the findings that come of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from .events import Event, Op, PatternId, Step
from .finding import Finding, Severity, make_finding, plural, quote


class Attempt(NamedTuple):
    """One try at legalizing an op."""

    pattern: PatternId | None
    """None for a fold. A fold that does nothing is not listed."""
    result: Literal["applied", "declined", "rolled-back", "left-root"]
    """`rolled-back`: the last of `generated` could not be legalized. `left-root`: it changed other ops
    only, and was rolled back too. What applied below a rolled-back attempt was undone with it."""
    reason: str
    """What the pattern gave as its reason for declining, if anything."""
    step: int | None
    generated: list[Legalization]
    """The ops that it updated or made, as far as the driver got with them."""
    made: list[str]
    """If it was rolled back, the names of all the ops that it made."""

    @classmethod
    def read(cls, fields: Sequence[Any]) -> Attempt:
        pattern, result, reason, step, generated, made = fields
        nodes = [Legalization.read(node) for node in generated]
        return cls(pattern and PatternId.read(pattern), result, reason, step, nodes, made)


class Legalization(NamedTuple):
    """An op that the driver asked the target about, and what it then tried."""

    op: Op
    legality: Literal["legal", "illegal", "dynamically-illegal", "unknown"]
    legalized: bool
    attempts: list[Attempt]
    parent: str | None
    """The name of the op around it. Like the next field, it is only known for an op that was not legal."""
    is_terminator: bool
    times: int
    """How many ops of the input fared alike, where only one is kept."""

    @classmethod
    def read(cls, fields: Sequence[Any]) -> Legalization:
        op, legality, legalized, attempts, *rest = fields
        return cls(Op(*op), legality, legalized, [Attempt.read(attempt) for attempt in attempts], *rest)


class Setting(NamedTuple):
    """What the advice depends on besides the tree."""

    patterns: Sequence[Sequence[str]]
    """The name, source and root of each pattern of the run."""
    sets_for: Callable[[str], list[str]]
    """The built-in sets that have a pattern for an op."""
    errors: Sequence[str]
    """What MLIR's patterns reported on the way."""


_WHY_NOT_LEGAL = {
    "illegal": "the target marks it illegal",
    "dynamically-illegal": "the target's predicate rejects it",
    "unknown": "the target does not know it, and unknown is not legal",
}


def _actor(attempt: Attempt, node: Legalization) -> str:
    return str(attempt.pattern) if attempt.pattern else f"the folder of '{node.op.name}'"


def _step(attempt: Attempt, node: Legalization) -> Step:
    return Step("pattern" if attempt.pattern else "fold", attempt.pattern, attempt.step or 0, node.op)


def _setback(node: Legalization) -> Attempt | None:
    """The attempt that got somewhere and was rolled back. One of the user's says more than a fold."""
    setbacks = [attempt for attempt in node.attempts if attempt.result == "rolled-back" and attempt.generated]
    return next((attempt for attempt in setbacks if attempt.pattern), setbacks[0] if setbacks else None)


def _outcome(attempt: Attempt) -> str:
    if attempt.result == "left-root":
        return "changed other ops but left this one in place, and was rolled back"
    if attempt.result == "rolled-back" and attempt.generated:
        return f"made '{attempt.generated[-1].op.name}', which could not be legalized"
    return f"declined: {attempt.reason}" if attempt.reason else "declined without a reason"


def _attempts(node: Legalization, but: Attempt | None = None) -> list[str]:
    return [f"  {_actor(each, node)} {_outcome(each)}" for each in node.attempts if each is not but]


def _advise_pattern(node: Legalization, setting: Setting) -> str:
    name = node.op.name
    # Only a predicate on types makes sense of the sets that change nothing but types.
    retyping = node.legality == "dynamically-illegal"
    sets = sorted(setting.sets_for(name), key=lambda set: set.endswith("-types") != retyping)
    if sets and (retyping or not sets[0].endswith("-types")):
        converter = ", type_converter=..." if sets[0].endswith("-types") else ""
        add = f"add lathe.conversion_patterns(\"{sets[0]}\"{converter}), which has a pattern for '{name}'"
    else:
        add = f"add a pattern for '{name}'"
    return f'{add}; or, if it may stay, use target.add_legal_op("{name}")'


def _advise_declined(node: Legalization) -> str:
    if any(attempt.result == "left-root" for attempt in node.attempts):
        return (
            "a pattern must replace, erase or update its root: use rewriter.replace_op(op, values), "
            "which also rewires the users"
        )
    if any("has no conversion for" in attempt.reason for attempt in node.attempts):
        return (
            "add a conversion for that type; converter.add_conversion(lambda t: t), added first, keeps "
            "all types that have no other"
        )
    if any("1:N" in attempt.reason for attempt in node.attempts):
        return "an operand became several values or none, which that pattern cannot take; write one that can"
    advice = f"add a pattern for this case, or let the target accept this '{node.op.name}'"
    if any(attempt.pattern and attempt.pattern.source and not attempt.reason for attempt in node.attempts):
        advice += '; to give a reason, return rewriter.no_match("...")'
    return advice


def _cause(
    chain: list[tuple[Legalization, Attempt]], leaf: Legalization, setting: Setting
) -> tuple[str, str]:
    """Why the last op of a chain stays, and what to do about it."""
    name, first, maker = leaf.op.name, chain[0][0].op.name, chain[-1][1]
    if leaf.attempts:
        return "every pattern for it declined:", _advise_declined(leaf)
    busy = [attempt.pattern for node, attempt in chain if attempt.pattern and node.op.name == name]
    if busy:
        return (
            f"{busy[-1]} is not applied again to what came of it",
            f"make the pattern produce a '{name}' that is legal, or let the target accept this one; "
            "if it takes several rounds, give the pattern has_bounded_rewrite_recursion=True",
        )
    advice = _advise_pattern(leaf, setting)
    staged = (
        f"first run a partial conversion with '{first}' illegal and "
        "target.mark_unknown_op_dynamically_legal(lambda op: True)"
    )
    has_patterns = any(pattern[2] == leaf.parent for pattern in setting.patterns)
    if leaf.is_terminator and leaf.parent in maker.made and has_patterns:
        advice = (
            f"mark it legal with target.add_legal_op(\"{name}\"), since it goes when its '{leaf.parent}' is "
            f"converted; or {staged}"
        )
    elif leaf.legality == "unknown":
        advice += ", or target.mark_unknown_op_dynamically_legal(lambda op: True)"
    return "it has no pattern", advice


def _generated_illegal(node: Legalization, setting: Setting) -> tuple[str, list[str], str]:
    chain, notes, leaf = [], [], node
    while attempt := _setback(leaf):
        chain.append((leaf, attempt))
        made = attempt.generated[-1]
        if made.op.name not in attempt.made:
            what = f"updated '{made.op.name}' in place"
        elif made.parent in attempt.made:
            what = f"made '{made.parent}', which holds '{made.op.name}'"
        else:
            what = f"made '{made.op.name}'"
        notes += [f"'{leaf.op.name}' -> {_actor(attempt, leaf)} -> {what}", *_attempts(leaf, but=attempt)]
        leaf = made
    cause, advice = _cause(chain, leaf, setting)
    notes += [f"'{leaf.op.name}' is not legal: {_WHY_NOT_LEGAL[leaf.legality]}", cause, *_attempts(leaf)]
    summary = f"{_actor(chain[0][1], node)} led to '{leaf.op.name}', which cannot be legalized"
    return summary, notes, advice


def explain_failure(node: Legalization, severity: Severity, setting: Setting) -> Finding:
    """Explains an op of the input that stayed. With a `warning`, the conversion went on without it."""
    name = node.op.name
    blamed = _setback(node) or next((each for each in node.attempts if each.result == "left-root"), None)
    why = f"'{name}' is not legal: {_WHY_NOT_LEGAL[node.legality]}"
    if _setback(node):
        code, (cause, notes, advice) = "generated-illegal", _generated_illegal(node, setting)
    elif node.attempts:
        code, notes, advice = "patterns-declined", [why, *_attempts(node)], _advise_declined(node)
        cause = f"{_actor(blamed, node)} left it in place" if blamed else "every pattern for it declined"
        blamed = blamed or next(
            (each for each in node.attempts if each.pattern and each.pattern.source), None
        )
        blamed = blamed or node.attempts[0]
    else:
        code, notes, advice = "no-pattern", [why], _advise_pattern(node, setting)
        cause = "it has no pattern"
    if node.times > 1:
        notes.append(f"the same goes for {plural(node.times - 1, 'more op')} of this name")
    if severity == "error":
        notes += [f"MLIR also reported: {error}" for error in setting.errors[:5]]
    lead = f"failed to legalize '{name}'" if severity == "error" else f"'{name}' was not converted"
    step = blamed and _step(blamed, node)
    finding = make_finding(
        code, severity, f"{lead}: {cause}", at=node.op, step=step, notes=notes, help=advice
    )
    return replace(finding, step=blamed and blamed.step)


def explain_leftover_cast(event: Event) -> Finding:
    """`explainLeftoverCast` in `cpp/engine/conversion/Casts.h` describes the event."""
    (user, producer), (source, result, origin, side) = event.ops, event.details
    maker = event.step.pattern if event.step else None
    produced = {
        "result": f"the {source} comes from {quote(producer)}",
        "argument": f"the {source} is a block argument of {quote(producer)}",
        "nothing": "the value was erased or dropped, and nothing took its place",
    }[origin]
    used = f"the {result} is used by {quote(user)}"
    used += f", which {maker} made" if maker else ", which was not converted"

    if not maker and side == "source":
        advice = f"make the target reject '{user.name}' while it has old types, and add a pattern for it"
    elif side == "source":
        advice = (
            "in that pattern, read operands from the adaptor, as in adaptor.operands, and not from the op"
        )
    elif origin == "argument":
        advice = (
            f"convert the signature of '{producer.name}' too: make it legal only if "
            "converter.is_signature_legal(op.type) and converter.is_legal(op.regions), and add "
            'lathe.conversion_patterns("function-types", "call-types", "return-types", '
            "type_converter=converter), "
            "or for another op a pattern that calls rewriter.convert_region_types"
        )
    else:
        advice = f"convert '{producer.name}' too, so that it gives {result}"
    finding = make_finding(
        "leftover-cast",
        "error",
        f"a cast from {source} to {result} is still needed after the conversion",
        at=user,
        step=event.step,
        notes=[produced, used, *([f"there are {event.times:,} such casts"] if event.times > 1 else [])],
        help=f"{advice}; or build the cast with converter.add_{side}_materialization",
    )
    return replace(finding, step=None)
