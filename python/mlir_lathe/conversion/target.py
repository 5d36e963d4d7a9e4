"""Which ops a conversion may leave."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

from ..rewrite.trees import OpName, op_name
from ..support.errors import UsageError

Predicate: TypeAlias = Callable[[Any], object]
DialectName: TypeAlias = "str | type"
_Rule: TypeAlias = "bool | Predicate"


def _dialect_name(dialect: object) -> str:
    """Takes a name, a dialect's class, or a module such as `mlir.dialects.arith`."""
    if inspect.ismodule(dialect) and dialect.__name__.startswith("mlir.dialects."):
        ops = (getattr(member, "OPERATION_NAME", None) for member in vars(dialect).values())
        own = dialect.__name__.rsplit(".", 1)[1]
        dialect = next((own for name in ops if str(name).startswith(f"{own}.")), dialect)
    name = getattr(dialect, "DIALECT_NAMESPACE", dialect)
    if not isinstance(name, str) or not name:
        raise UsageError(f"expected a dialect's name or class, not {dialect!r}")
    if "." in name:
        raise UsageError(f"'{name}' is the name of an op, not of a dialect")
    return name


def _always_true(predicate: Predicate) -> bool:
    """Whether `predicate` is `lambda op: True`, which is common and need not be called for each op."""
    if not inspect.isfunction(predicate) or predicate.__code__.co_argcount != 1:
        return False
    code = [(i.opname, i.argval) for i in dis.get_instructions(predicate) if i.opname != "RESUME"]
    return code in ([("RETURN_CONST", True)], [("LOAD_CONST", True), ("RETURN_VALUE", None)])


def _chain(predicate: Predicate, earlier: _Rule | None) -> _Rule:
    """As in MLIR, a predicate that returns None leaves the answer to the one added before it."""
    if not callable(predicate):
        raise UsageError(f"expected a function from an op to True, False or None, not {predicate!r}")
    if _always_true(predicate):
        return True
    if earlier is None:
        return predicate

    def ask(op: Any) -> object:
        answer = predicate(op)
        if answer is not None:
            return answer
        return earlier(op) if callable(earlier) else earlier

    return ask


class _Rules(dict[str, _Rule]):
    """The rule in force for each name."""

    def __init__(self) -> None:
        super().__init__()
        self._predicates: dict[str, _Rule] = {}

    def add_predicate(self, name: str, predicate: Predicate) -> None:
        self[name] = self._predicates[name] = _chain(predicate, self._predicates.get(name))


class ConversionTarget:
    """Says which ops are legal. It belongs to no context.

    The rule for an op comes before the rule for its dialect. An op with neither is unknown: a partial
    conversion may leave it, but no pattern may make it. A predicate gets the op and returns True, False,
    or None for no answer.
    """

    def __init__(self) -> None:
        self._ops, self._dialects, self._recursive = _Rules(), _Rules(), _Rules()
        self._unknown: _Rule | None = None

    def add_legal_op(self, *ops: OpName) -> None:
        self._ops.update(dict.fromkeys(map(op_name, ops), True))

    def add_illegal_op(self, *ops: OpName) -> None:
        self._ops.update(dict.fromkeys(map(op_name, ops), False))

    def add_dynamically_legal_op(self, op: OpName, predicate: Predicate) -> None:
        self._ops.add_predicate(op_name(op), predicate)

    def add_legal_dialect(self, *dialects: DialectName) -> None:
        self._dialects.update(dict.fromkeys(map(_dialect_name, dialects), True))

    def add_illegal_dialect(self, *dialects: DialectName) -> None:
        self._dialects.update(dict.fromkeys(map(_dialect_name, dialects), False))

    def add_dynamically_legal_dialect(self, dialect: DialectName, predicate: Predicate) -> None:
        self._dialects.add_predicate(_dialect_name(dialect), predicate)

    def mark_unknown_op_dynamically_legal(self, predicate: Predicate) -> None:
        """Asks `predicate` about each op that has no other rule."""
        self._unknown = _chain(predicate, self._unknown)

    def mark_op_recursively_legal(self, op: OpName, predicate: Predicate | None = None) -> None:
        """Makes all that is inside a legal `op` legal too, unless `predicate` returns False for it."""
        name = op_name(op)
        if not self._ops.get(name, self._dialects.get(name.split(".")[0], self._unknown)):
            raise UsageError(f"'{name}' must be legal or dynamically legal before it is recursively so")
        self._recursive.add_predicate(name, (lambda op: True) if predicate is None else predicate)

    def _may_accept(self, dialect: str) -> bool:
        """Whether some op of `dialect` could be legal."""
        rules = [rule for name, rule in self._ops.items() if name.startswith(f"{dialect}.")]
        return any([*rules, self._dialects.get(dialect, self._unknown)])

    def _rules(self) -> tuple[object, ...]:
        """A copy, since a callback could change the target while the extension borrows from it."""
        return dict(self._ops), dict(self._dialects), self._unknown, dict(self._recursive)
