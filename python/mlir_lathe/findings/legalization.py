"""The legalization tree of a conversion, and the findings that come of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from ..events.records import Op, PatternId, Step
from .advice import Advice, Help, advise
from .finding import Finding, Severity, abridge, plural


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
        # A tree may be deeper than Python's stack.
        roots: list[Legalization] = []
        work = [(fields, roots)]
        while work:
            (op, legality, legalized, attempts, *rest), siblings = work.pop()
            node = cls(Op(*op), legality, legalized, [], *rest)
            siblings.append(node)
            for pattern, result, reason, step, generated, made in attempts:
                attempt = Attempt(pattern and PatternId.read(pattern), result, reason, step, [], made)
                node.attempts.append(attempt)
                work += [(each, attempt.generated) for each in reversed(generated)]
        return roots[0]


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


def _advise_pattern(node: Legalization, setting: Setting) -> list[Advice]:
    name = node.op.name
    # Only a predicate on types makes sense of the sets that change nothing but types.
    retyping = node.legality == "dynamically-illegal"
    sets = sorted(setting.sets_for(name), key=lambda set: set.endswith("-types") != retyping)
    if sets and (retyping or not sets[0].endswith("-types")):
        converter = ", type_converter=..." if sets[0].endswith("-types") else ""
        add = Help.ADD_A_SET(set=sets[0], converter=converter, op=name)
    else:
        add = Help.ADD_A_PATTERN(op=name)
    return [add, Help.OR_MAKE_IT_LEGAL(op=name)]


def _advise_declined(node: Legalization) -> list[Advice]:
    if any(attempt.result == "left-root" for attempt in node.attempts):
        return [Help.REPLACE_THE_ROOT()]
    if any("has no conversion for" in attempt.reason for attempt in node.attempts):
        return [Help.ADD_A_CONVERSION()]
    if any("1:N" in attempt.reason for attempt in node.attempts):
        return [Help.TAKE_SEVERAL_VALUES()]
    advice = [Help.COVER_THE_CASE(), Help.OR_ACCEPT_THE_OP(op=node.op.name)]
    if any(attempt.pattern and attempt.pattern.source and not attempt.reason for attempt in node.attempts):
        advice.append(Help.GIVE_A_REASON())
    return advice


def _advise_recursion(leaf: Legalization, maker: Attempt, busy: PatternId) -> list[Advice]:
    """For an op that came of the pattern `busy`, which is the one that could legalize it."""
    name = leaf.op.name
    if not busy.source:
        is_function = "SignatureConversion" in busy.name
        return [(Help.ASK_ONLY_THE_SIGNATURE if is_function else Help.ACCEPT_WHAT_IT_MAKES)(op=name)]
    if leaf.legality == "dynamically-illegal":
        mend = Help.MAKE_A_LEGAL_ONE(op=name)
    elif name in maker.made:
        mend = Help.MAKE_ANOTHER_OP(op=name)
    else:
        return [Help.REPLACE_THE_ILLEGAL(op=name)]
    return [mend, Help.OR_ACCEPT_THIS_ONE(), Help.ALLOW_RECURSION()]


def _cause(
    chain: list[tuple[Legalization, Attempt]], leaf: Legalization, setting: Setting
) -> tuple[str, list[Advice]]:
    """Why the last op of a chain stays, and what to do about it."""
    name, first, maker = leaf.op.name, chain[0][0].op.name, chain[-1][1]
    if leaf.attempts:
        return "every pattern for it declined:", _advise_declined(leaf)
    busy = [attempt.pattern for node, attempt in chain if attempt.pattern and node.op.name == name]
    if busy:
        return f"{busy[-1]} is not applied again to what came of it", _advise_recursion(leaf, maker, busy[-1])
    advice = _advise_pattern(leaf, setting)
    has_patterns = any(pattern[2] == leaf.parent for pattern in setting.patterns)
    if leaf.is_terminator and leaf.parent in maker.made and has_patterns:
        advice = [
            Help.MAKE_THE_TERMINATOR_LEGAL(op=name, parent=leaf.parent),
            Help.OR_CONVERT_IN_STAGES(op=first),
        ]
    elif leaf.legality == "unknown":
        advice.append(Help.OR_MAKE_UNKNOWN_LEGAL())
    return "it has no pattern", advice


def _generated_illegal(node: Legalization, setting: Setting) -> tuple[str, list[str], list[Advice]]:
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
    notes = abridge(notes)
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
    finding = advise(code, severity, f"{lead}: {cause}", at=node.op, step=step, notes=notes, help=advice)
    return replace(finding, step=blamed and blamed.step)
