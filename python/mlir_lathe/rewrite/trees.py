"""Trees of ops, which say what to match and what to build."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from types import EllipsisType
from typing import Any, TypeAlias

from mlir import ir

from ..support.errors import UsageError
from .expressions import Expr, Symbolic

OpName: TypeAlias = "str | type[ir.OpView]"
TypeTree: TypeAlias = "Var | Expr | AnyOf | ir.Type | str"
AttributeTree: TypeAlias = "Var | Expr | AnyOf | ir.Attribute | str"
ValueTree: TypeAlias = "Var | Constant | OpTree | ResultOf | AnyOf"

FASTMATH_FLAGS = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
OVERFLOW_FLAGS = ("nsw", "nuw")
_FLAGS = (*FASTMATH_FLAGS, "fast", *OVERFLOW_FLAGS, "exact")


@dataclass(frozen=True, eq=False)
class Var(Symbolic):
    name: str
    type: TypeTree | None

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Constant:
    value: AttributeTree | int | float | None
    type: TypeTree | None


@dataclass(frozen=True, eq=False)
class OpTree:
    name: str | AnyOf
    operands: tuple[ValueTree, ...]
    more_operands: bool
    attributes: Mapping[str, AttributeTree | int | None]
    """`None` stands for an attribute that the op does not have."""
    results: tuple[TypeTree, ...] | None
    bind: Var | None
    groups: tuple[int, ...] | None = None
    """How many of `operands` are in each segment, if the user has grouped them."""
    flags: frozenset[str] = frozenset()
    """A match has at least these, and what is built just these. `fast` is spelt out."""
    regions: tuple[Var | BlockTree, ...] | None = None
    one_use: bool = False
    commutative: bool = False

    def result(self, index: int) -> ResultOf:
        """One result of this op, as an operand. The op itself stands for its first."""
        _expect(isinstance(index, int) and index >= 0, "a result's index", "a number from 0", index)
        return ResultOf(self, index)


@dataclass(frozen=True, eq=False)
class ResultOf:
    op: OpTree
    index: int


@dataclass(frozen=True, eq=False)
class BlockTree:
    arguments: tuple[Var, ...]
    terminator: OpTree


@dataclass(frozen=True, eq=False)
class AnyOf:
    choices: tuple[Any, ...]


def _expect(holds: bool, what: str, expected: str, got: object) -> None:
    if not holds:
        raise UsageError(f"{what} must be {expected}, not {got!r}")


def choices_of(tree: object) -> list[Any]:
    """What `tree` may stand for: itself, unless it is made by `any_of`."""
    return (
        [leaf for choice in tree.choices for leaf in choices_of(choice)]
        if isinstance(tree, AnyOf)
        else [tree]
    )


def _check(tree: object, classes: Any, what: str, expected: str) -> None:
    for choice in choices_of(tree):
        _expect(isinstance(choice, classes), what, expected, choice)


def _check_type(tree: object) -> None:
    _check(tree, Symbolic | ir.Type | str, "a type", "a variable, an ir.Type or its text")


def check_value(tree: object) -> None:
    if isinstance(tree, Expr):
        raise UsageError(f"`{tree}` is no value; lathe.constant(...) makes one of it")
    expected = "made by lathe.var, lathe.constant or lathe.op"
    _check(tree, Var | Constant | OpTree | ResultOf, "a value in a tree", expected)


def op_name(name: object) -> str:
    """The name of an op, given as itself or as its class."""
    text = getattr(name, "OPERATION_NAME", None) if isinstance(name, type) else name
    _expect(isinstance(text, str), "an op", "given by its name or its class", name)
    return str(text)


def _flag_set(flags: str | Iterable[str]) -> frozenset[str]:
    _expect(isinstance(flags, Iterable), "`flags`", "a flag's name or a list of them", flags)
    names = [name.strip() for name in flags.split(",")] if isinstance(flags, str) else list(flags)
    for name in names:
        if name not in _FLAGS:
            near = get_close_matches(str(name), _FLAGS, 1)
            hint = f"did you mean '{near[0]}'?" if near else f"the flags are {', '.join(_FLAGS)}"
            raise UsageError(f"there is no flag {name!r}; {hint}")
    return frozenset(flag for name in names for flag in (FASTMATH_FLAGS if name == "fast" else [name]))


def var(name: str, *, type: TypeTree | None = None) -> Var:
    """A variable, which binds the value, attribute, type or region in its place. Repeats must be equal.

    For a value, `type` is a type to require or a variable to bind. Operators and methods of variables make
    the expressions for `where=` and for computed constants.
    """
    _expect(isinstance(name, str) and name.isidentifier(), "a variable's name", "an identifier", name)
    if type is not None:
        _check_type(type)
    return Var(name, type)


def constant(value: AttributeTree | int | float | None = None, *, type: TypeTree | None = None) -> Constant:
    """Matches a constant of any dialect, or builds an `arith.constant`.

    A number also stands for a tensor or vector filled with it. A variable binds the constant's attribute,
    and an expression computes one. A number that is built takes the type of the last variable among its
    fellow operands, or else of the root's result, unless `type` says otherwise.
    """
    expected = "a number, a variable, an expression, an ir.Attribute or its text"
    _check(value, Symbolic | ir.Attribute | str | int | float | None, "a constant", expected)
    for number in choices_of(value):
        fits = not isinstance(number, int) or -(2**63) <= number < 2**64
        _expect(fits, "an integer constant", "of 64 signed bits or 64 unsigned ones, or an attribute", number)
    if type is not None:
        _check_type(type)
    return Constant(int(value) if isinstance(value, int) else value, type)


def op(
    name: OpName | AnyOf,
    *operands: ValueTree | Sequence[ValueTree] | EllipsisType,
    attributes: Mapping[str, AttributeTree | int | None] | None = None,
    results: Sequence[TypeTree] | None = None,
    bind: Var | None = None,
    flags: str | Iterable[str] = (),
    regions: Sequence[Var | BlockTree] | None = None,
    one_use: bool = False,
    commutative: bool = False,
) -> OpTree:
    """An op to match or to build.

    In a match, an op without operands, or with `...` after the last, may have any more. It may always have
    more attributes and flags. Lists among the operands divide them into the op's segments. `results` lists
    its result types, `regions` its regions, and `bind` is a variable for the op itself. `commutative` also
    tries the first two operands the other way round.
    """
    more = not operands or operands[-1] is ...
    given = [operand for operand in operands if not isinstance(operand, EllipsisType)]
    _expect(len(operands) - len(given) <= more, "`...`", "the last operand", operands)
    groups = [tuple(operand) if isinstance(operand, Sequence) else (operand,) for operand in given]
    grouped = any(isinstance(operand, list | tuple) for operand in given)
    for operand, group in zip(given, groups, strict=True):
        for tree in group if isinstance(operand, list | tuple) else [operand]:
            check_value(tree)
    trees = tuple(tree for group in groups for tree in group)
    _expect(
        not (grouped and more), "operands that are grouped in lists", "given in full, without `...`", operands
    )
    _expect(not commutative or len(trees) >= 2, "the operands of a commutative op", "two or more", operands)

    _expect(isinstance(attributes, Mapping | None), "`attributes`", "a dict", attributes)
    for key, value in (attributes or {}).items():
        _expect(isinstance(key, str), "an attribute's name", "a string", key)
        expected = "a variable, an integer, an ir.Attribute or its text"
        _check(value, Symbolic | ir.Attribute | str | int | None, f"the attribute {key!r}", expected)
    _expect(isinstance(results, list | tuple | None), "`results`", "a list of types", results)
    for result in results or ():
        _check_type(result)
    _expect(isinstance(regions, list | tuple | None), "`regions`", "a list", regions)
    for region in regions or ():
        _check(region, Var | BlockTree, "a region", "made by lathe.var or lathe.block")
    _expect(isinstance(bind, Var | None), "`bind`", "a variable", bind)
    for choice in choices_of(name):
        op_name(choice)
    return OpTree(
        name=name if isinstance(name, AnyOf) else op_name(name),
        operands=trees,
        more_operands=more,
        attributes=dict(attributes or {}),
        results=None if results is None else tuple(results),
        bind=bind,
        groups=tuple(map(len, groups)) if grouped else None,
        flags=_flag_set(flags),
        regions=None if regions is None else tuple(regions),
        one_use=one_use,
        commutative=commutative,
    )


def block(arguments: Sequence[Var], terminator: OpTree) -> BlockTree:
    """Matches a region of one block, such as the body of a `linalg.generic`, by what its terminator is given.

    No other op in it may have a memory effect.
    """
    valid = isinstance(arguments, list | tuple) and all(isinstance(argument, Var) for argument in arguments)
    _expect(valid, "a block's arguments", "a list of variables", arguments)
    _check(terminator, OpTree, "a block's terminator", "made by lathe.op")
    return BlockTree(tuple(arguments), terminator)


def any_of(*choices: object) -> AnyOf:
    """Alternatives for a tree, an op's name, a type or an attribute. They are tried in order.

    Where the same `any_of` appears again, in the match or in the replacement, it makes the same choice.
    """
    _expect(bool(choices), "the alternatives", "one or more", choices)
    return AnyOf(choices)
