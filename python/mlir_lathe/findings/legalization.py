"""The findings that come of the legalization tree of a conversion."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..events.legalization import Attempt, Legalization
from ..events.records import PatternId, Step
from .advice import Advice, Help, advise
from .finding import Finding, Severity, abridge, plural


class Setting(NamedTuple):
    """What the advice depends on besides the tree."""

    roots: Container[str | None]
    """The ops that the run has a pattern for."""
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
    has_patterns = leaf.parent in setting.roots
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


def _explain(node: Legalization, times: int, severity: Severity, setting: Setting) -> Finding:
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
    if times > 1:
        notes.append(f"the same goes for {plural(times - 1, 'more op')} of this name")
    if severity == "error":
        notes += [f"MLIR also reported: {error}" for error in setting.errors[:5]]
    lead = f"failed to legalize '{name}'" if severity == "error" else f"'{name}' was not converted"
    step = _step(blamed, node) if blamed else None
    finding = advise(code, severity, f"{lead}: {cause}", at=node.op, step=step, notes=notes, help=advice)
    return replace(finding, step=blamed.step if blamed else None)


def explain_failures(trees: Iterable[Legalization], setting: Setting) -> list[Finding]:
    """An error for the op that failed the conversion, if one did."""
    return [_explain(tree, 1, "error", setting) for tree in trees if tree.is_fatal]


def explain_setbacks(trees: Iterable[Legalization], setting: Setting) -> list[Finding]:
    """A warning for each kind of op that stayed as it was although a pattern had applied."""
    alike: dict[tuple[str, PatternId], list[Legalization]] = {}
    for tree in trees:
        patterns = [each.pattern for each in tree.attempts if each.pattern and each.result != "declined"]
        if patterns and not tree.legalized and not tree.is_fatal:
            alike.setdefault((tree.op.name, patterns[0]), []).append(tree)
    return [_explain(group[0], len(group), "warning", setting) for group in alike.values()]
