"""Spells out alternatives and commutative ops, so that what reads a rule meets only plain trees."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import islice
from typing import Any, NamedTuple

from ..support.errors import UsageError
from .expressions import Expr, Symbolic
from .trees import AnyOf, BlockTree, Constant, OpTree, ResultOf, ValueTree, Var, op_name

_MAX_VARIANTS = 1024

_Made = Mapping[int, Any]
"""By the `id` of each part of the user's match, what first took its place."""


class Variant(NamedTuple):
    """One way for a pattern to match. Its trees hold no `AnyOf`, no commutative op and no `int` attribute."""

    match: OpTree | None
    """A rule always has one. Without one, a pattern is offered every op."""
    replace: ValueTree | Sequence[ValueTree]
    """A part of `match` that appears here, as the same object, is reused."""
    where: Symbolic | None


def _parts(tree: object) -> list[Any] | None:
    if isinstance(tree, Var | Constant | OpTree | ResultOf | BlockTree):
        return [getattr(tree, field.name) for field in fields(tree)]
    if isinstance(tree, dict):
        return list(tree.values())
    return list(tree) if isinstance(tree, list | tuple) else None


def _as_attribute(value: object) -> object:
    """Spells an integer, such as a member of `arith.CmpIPredicate`, as the text of an `i64` attribute."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, int) else value


def _with_parts(tree: Any, parts: Sequence[Any]) -> Any:
    if isinstance(tree, dict):
        return dict(zip(tree, map(_as_attribute, parts), strict=True))
    if isinstance(tree, list | tuple):
        return tuple(parts)
    return OpTree(op_name(parts[0]), *parts[1:]) if isinstance(tree, OpTree) else type(tree)(*parts)


def _expand_all(trees: Sequence[Any], made: _Made) -> Iterator[tuple[list[Any], _Made]]:
    ways: list[tuple[list[Any], _Made]] = [([], made)]
    for tree in trees:
        longer = (([*done, plain], after) for done, before in ways for plain, after in _expand(tree, before))
        ways = list(islice(longer, _MAX_VARIANTS + 1))
    return iter(ways)


def _expand(tree: Any, made: _Made) -> Iterator[tuple[Any, _Made]]:
    if isinstance(tree, AnyOf):
        # The choice is kept apart from what it became, since each place tries its own orders of operands.
        chosen = [made[id(tree.choices)]] if id(tree.choices) in made else tree.choices
        for choice in chosen:
            for plain, after in _expand(choice, {id(tree.choices): choice, **made}):
                yield plain, {id(tree): plain, **after}
    elif (parts := _parts(tree)) is None:
        yield tree, made
    elif isinstance(tree, dict | tuple):
        yield from ((_with_parts(tree, plain), after) for plain, after in _expand_all(parts, made))
    else:
        for plain_parts, after in _expand_all(parts, made):
            for plain in _orders(_with_parts(tree, plain_parts)):
                yield plain, {id(tree): plain, **after}


def _orders(tree: Any) -> list[Any]:
    if not (isinstance(tree, OpTree) and tree.commutative):
        return [tree]
    first, second, *others = tree.operands
    return [
        replace(tree, operands=(*pair, *others), commutative=False)
        for pair in ((first, second), (second, first))
    ]


def _substitute(tree: Any, made: dict[int, Any]) -> Any:
    if id(tree) not in made:
        if isinstance(tree, AnyOf):
            raise UsageError("an `any_of` in the replacement must be one that the match has chosen from")
        if (parts := _parts(tree)) is None:
            return tree
        made[id(tree)] = _with_parts(tree, [_substitute(part, made) for part in parts])
    return made[id(tree)]


def variants(
    match: OpTree | AnyOf | None, replacement: ValueTree | Sequence[ValueTree], where: Expr | Var | None
) -> list[Variant]:
    """In the order in which they are tried."""
    ways = list(islice(_expand(match, {}), _MAX_VARIANTS + 1))
    if len(ways) > _MAX_VARIANTS:
        raise UsageError(
            f"its alternatives and commutative ops make more than {_MAX_VARIANTS} trees; split it"
        )
    return [Variant(plain, _substitute(replacement, dict(made)), where) for plain, made in ways]
