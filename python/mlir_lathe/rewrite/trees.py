"""Trees of ops, which say what to match and what to build."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import TypeAlias

from mlir import ir

from ..errors import UsageError

OpName: TypeAlias = "str | type[ir.OpView]"
TypeTree: TypeAlias = "Var | ir.Type | str"
AttributeTree: TypeAlias = "Var | ir.Attribute | str"
ValueTree: TypeAlias = "Var | Constant | OpTree | ResultOf"


@dataclass(frozen=True, eq=False)
class Var:
    name: str
    type: TypeTree | None


@dataclass(frozen=True, eq=False)
class Constant:
    value: AttributeTree | int | float | None
    type: TypeTree | None


@dataclass(frozen=True, eq=False)
class OpTree:
    name: str
    operands: tuple[ValueTree, ...]
    more_operands: bool
    attributes: Mapping[str, AttributeTree]
    results: tuple[TypeTree, ...] | None
    bind: Var | None

    def result(self, index: int) -> ResultOf:
        """One result of this op, as an operand. The op itself stands for its first."""
        _expect(isinstance(index, int) and index >= 0, "a result's index", "a number from 0", index)
        return ResultOf(self, index)


@dataclass(frozen=True, eq=False)
class ResultOf:
    op: OpTree
    index: int


def _expect(holds: bool, what: str, expected: str, got: object) -> None:
    if not holds:
        raise UsageError(f"{what} must be {expected}, not {got!r}")


def _check_type(tree: object) -> None:
    _expect(isinstance(tree, Var | ir.Type | str), "a type", "a variable, an ir.Type or its text", tree)


def check_value(tree: object) -> None:
    valid = isinstance(tree, Var | Constant | OpTree | ResultOf)
    _expect(valid, "a value in a tree", "made by lathe.var, lathe.constant or lathe.op", tree)


def op_name(name: object) -> str:
    """The name of an op, given as itself or as its class."""
    text = getattr(name, "OPERATION_NAME", None) if isinstance(name, type) else name
    _expect(isinstance(text, str), "an op", "given by its name or its class", name)
    return str(text)


def var(name: str, *, type: TypeTree | None = None) -> Var:
    """A variable, which binds the value, attribute or type in its place. Repeats must be equal.

    For a value, `type` is a type to require or a variable to bind.
    """
    _expect(isinstance(name, str) and name.isidentifier(), "a variable's name", "an identifier", name)
    if type is not None:
        _check_type(type)
    return Var(name, type)


def constant(value: AttributeTree | int | float | None = None, *, type: TypeTree | None = None) -> Constant:
    """Matches a constant of any dialect, or builds an `arith.constant`.

    A number also stands for a tensor or vector filled with it. A variable binds the constant's attribute.
    A number that is built takes the type of the last variable among its fellow operands, or else of the
    root's result, unless `type` says otherwise.
    """
    valid = value is None or isinstance(value, Var | ir.Attribute | str | int | float)
    _expect(valid, "a constant", "a number, a variable, an ir.Attribute or its text", value)
    if isinstance(value, int):
        _expect(-(2**63) <= value < 2**63, "an integer constant", "of 64 signed bits, or an attribute", value)
        value = int(value)
    if type is not None:
        _check_type(type)
    return Constant(value, type)


def op(
    name: OpName,
    *operands: ValueTree | EllipsisType,
    attributes: Mapping[str, AttributeTree] | None = None,
    results: Sequence[TypeTree] | None = None,
    bind: Var | None = None,
) -> OpTree:
    """An op to match or to build.

    In a match, an op without operands, or with `...` after the last, may have any more. It may always have
    more attributes. `results` lists its result types, and `bind` is a variable for the op itself.
    """
    more = not operands or operands[-1] is ...
    trees = [operand for operand in operands if not isinstance(operand, EllipsisType)]
    _expect(len(operands) - len(trees) <= more, "`...`", "the last operand", operands)
    for tree in trees:
        check_value(tree)
    _expect(isinstance(attributes, Mapping | None), "`attributes`", "a dict", attributes)
    for key, value in (attributes or {}).items():
        valid = isinstance(key, str) and isinstance(value, Var | ir.Attribute | str)
        _expect(valid, f"the attribute {key!r}", "a variable, an ir.Attribute or its text", value)
    _expect(isinstance(results, list | tuple | None), "`results`", "a list of types", results)
    for result in results or ():
        _check_type(result)
    _expect(isinstance(bind, Var | None), "`bind`", "a variable", bind)
    types = None if results is None else tuple(results)
    return OpTree(op_name(name), tuple(trees), more, dict(attributes or {}), types, bind)
