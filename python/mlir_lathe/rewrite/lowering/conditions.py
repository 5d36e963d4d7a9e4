"""Lowers expressions, and checks that each operator is given what it takes."""

from __future__ import annotations

from mlir import ir

from ...support.errors import UsageError
from ..expressions import ALIKE, ATTRIBUTE, CONDITION, NUMBER, OPERATORS, TYPE, TYPED, VALUE, Expr
from ..trees import Var
from .match import ROLES, Match
from .records import Expression

# An attribute may turn out to be a number, an `i1` or a splat of one.
_ACCEPTS = {
    NUMBER: (NUMBER, CONDITION, ATTRIBUTE),
    CONDITION: (CONDITION, ATTRIBUTE),
    ATTRIBUTE: (ATTRIBUTE, NUMBER, CONDITION),
    TYPE: (TYPE,),
    VALUE: (VALUE,),
    TYPED: (TYPE, VALUE, ATTRIBUTE, NUMBER),
}
_LEAVES = {VALUE: "bound_value", TYPE: "bound_type", ATTRIBUTE: "bound_attribute"}


def _sort(tree: object, match: Match) -> str | None:
    """Text has none, since it may be a type or an attribute."""
    if isinstance(tree, Var):
        return ROLES[match.bound(tree, *ROLES.values()).kind]
    if isinstance(tree, Expr):
        result = OPERATORS[tree.operator].result
        return _common_sort(tree, match) if result == ALIKE else result
    if isinstance(tree, int | float):
        return CONDITION if isinstance(tree, bool) else NUMBER
    return None if isinstance(tree, str) else TYPE if isinstance(tree, ir.Type) else ATTRIBUTE


def _common_sort(tree: Expr, match: Match) -> str:
    """The sort of the operands that must be alike."""
    wanted = OPERATORS[tree.operator].operands
    sorts = {
        _sort(operand, match) for operand, sort in zip(tree.operands, wanted, strict=True) if sort == ALIKE
    }
    if tree.operator in ("eq", "ne") and sorts == {VALUE}:
        return VALUE
    if tree.operator in ("eq", "ne", "select") and (TYPE in sorts or sorts == {None}):
        return TYPE
    return NUMBER if NUMBER in sorts else CONDITION if CONDITION in sorts else ATTRIBUTE


def lower(tree: object, wanted: str, match: Match) -> Expression:
    """Lowers a variable, a literal or an expression, which must be able to serve as `wanted`."""
    sort = _sort(tree, match) or (TYPE if wanted in (TYPE, TYPED) else ATTRIBUTE)
    if sort not in _ACCEPTS[wanted] or (wanted == TYPED and isinstance(tree, int | float)):
        subject = f"the variable '{tree}'" if isinstance(tree, Var) else f"`{tree}`"
        hint = f"; lathe.constant({tree}) in the match would bind a constant" * (
            sort == VALUE and wanted != TYPE
        )
        raise UsageError(f"{subject} is {sort}, but is used as {wanted}{hint}")
    if isinstance(tree, Var):
        return Expression(_LEAVES[sort], tree.name, position=match.slot(match.bindings[tree.name]))
    if isinstance(tree, int) and not isinstance(tree, bool):
        tree = int(tree)
    if not isinstance(tree, Expr):
        return Expression("literal", str(tree), literal=match.literal(tree, sort))
    if tree.was_tested:
        raise tree.truth_error()
    sorts = [
        _common_sort(tree, match) if each == ALIKE else each for each in OPERATORS[tree.operator].operands
    ]
    operands = [lower(operand, each, match) for operand, each in zip(tree.operands, sorts, strict=True)]
    return Expression(tree.operator, str(tree), operands)


def lower_conditions(where: object, match: Match) -> list[Expression]:
    """The parts of `where` that must all hold, so that a near miss can name one."""
    if where is None:
        return []
    if isinstance(where, Expr) and where.operator == "and" and _sort(where, match) == CONDITION:
        return [part for operand in where.operands for part in lower_conditions(operand, match)]
    return [lower(where, CONDITION, match)]
