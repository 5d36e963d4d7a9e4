"""Patterns and rules."""

from __future__ import annotations

import inspect
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlir import ir

from .. import _lathe
from ..dialect.mixins import implementing_ops, is_op_mixin
from ..support.errors import UsageError
from ..support.pickling import Decorated
from .expressions import Expr
from .lowering.conditions import lower_conditions
from .lowering.match import Match
from .lowering.records import Call, LoweredPattern, LoweredVariant
from .lowering.replacement import lower_replacement
from .rewriter import Rewriter
from .trees import AnyOf, OpName, OpTree, ValueTree, Var, check_value, choices_of, op, op_name
from .variants import Variant, variants

_MAX_BENEFIT = 65_534

live_patterns: weakref.WeakSet[Pattern] = weakref.WeakSet()


class PatternSource(ABC):
    """Something that a driver takes in its list of patterns."""

    @abstractmethod
    def _add_to(self, library: _lathe.Library) -> object:
        """Adds the patterns, and returns whatever the library now borrows."""

    def _names(self) -> Sequence[str]:
        """The names to list in a report even if they were never tried."""
        return ()

    def _version(self, context: ir.Context) -> object:
        """Changes when `_add_to` would add something else."""
        return None


def check_function(function: object) -> None:
    if not callable(function):
        raise UsageError(f"expected a function, not {function!r}")
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise UsageError("its function is a generator or a coroutine, so calling it would do nothing")


class _Parameters:
    """Which variables of a tree a function takes, after its `leading` arguments."""

    def __init__(self, function: Callable[..., object], leading: Sequence[str], bound: Sequence[str]) -> None:
        check_function(function)
        self.function = function
        signature = inspect.signature(function)
        kinds = {parameter.kind for parameter in signature.parameters.values()}
        names = list(signature.parameters)[len(leading) :]
        self.names = [name for name in names if name in bound]
        self.by_position = (
            self.names == names[: len(self.names)] and inspect.Parameter.KEYWORD_ONLY not in kinds
        )
        if inspect.Parameter.VAR_KEYWORD in kinds:
            self.names, self.by_position = list(bound), False
        elif inspect.Parameter.VAR_POSITIONAL in kinds and not self.names:
            self.names, self.by_position = list(bound), True
        try:
            if self.by_position:
                signature.bind(*leading, *self.names)
            else:
                signature.bind(*leading, **dict.fromkeys(self.names))
        except TypeError as error:
            expected = ", ".join([*leading, *(f"[{name}]" for name in bound)])
            raise UsageError(f"its function must take ({expected}): {error}") from None

    def lower(self, match: Match) -> Call:
        slots = [match.slot(match.bindings[name]) for name in self.names]
        return Call(self.function, slots, () if self.by_position else tuple(self.names))


def source_of(function: object) -> str:
    """The file and line that define `function`, or else those of the first caller outside this package."""
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    if code:
        return f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
    frame = inspect.currentframe()
    assert frame
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("mlir_lathe."):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


def check_identity(name: object, benefit: object) -> None:
    if not isinstance(name, str) or not name:
        raise UsageError(f"a pattern's name must be a string, not {name!r}")
    if not isinstance(benefit, int) or not 0 <= benefit <= _MAX_BENEFIT:
        raise UsageError(f"a benefit must be an integer from 0 to {_MAX_BENEFIT}, not {benefit!r}")


class Pattern(PatternSource, Decorated):
    """What `pattern` and `rule` return. It belongs to no context."""

    def __init__(
        self,
        name: str,
        tree: OpTree | AnyOf | type | None,
        benefit: int,
        guard: Callable[..., object] | None,
        function: Callable[..., object] | None = None,
        replacement: ValueTree | Sequence[ValueTree] = (),
        where: Expr | Var | None = None,
    ) -> None:
        check_identity(name, benefit)
        self.name, self.benefit = name, benefit
        self._guard, self._body = guard, function
        self._is_native = function is None and guard is None
        self._source = source_of(function)
        with self._blamed():
            if not isinstance(where, Expr | Var | None):
                hint = "; a function goes in `guard=`" * callable(where)
                raise UsageError(f"`where` must be made of the match's variables, not {where!r}{hint}")
            self._mixin = tree if isinstance(tree, type) else None
            self._variants = variants(None if isinstance(tree, type) else tree, replacement, where)
            self._lower(None)
        live_patterns.add(self)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            raise UsageError(f"{self}: {error}") from None

    def _lower(self, context: ir.Context | None, is_for_conversion: bool = False) -> list[LoweredPattern]:
        """One for each op that it is rooted at."""
        by_root: dict[str | None, list[LoweredVariant]] = {}
        order: dict[str, None] = {}
        for variant in self._variants:
            match = Match(variant.match, context)
            order |= dict.fromkeys(match.bindings)
            bound = [name for name in order if name in match.bindings]
            lowered = self._lower_variant(variant, match, bound, is_for_conversion)
            by_root.setdefault(op_name(variant.match.name) if variant.match else None, []).append(lowered)
        if self._mixin and context is not None:
            by_root = dict.fromkeys(implementing_ops(self._mixin, context), by_root[None])
        return [LoweredPattern(self.name, self._source, self.benefit, *entry) for entry in by_root.items()]

    def _lower_variant(
        self, variant: Variant, match: Match, bound: Sequence[str], is_for_conversion: bool
    ) -> LoweredVariant:
        conditions = lower_conditions(variant.where, match)
        guard = None if self._guard is None else _Parameters(self._guard, [], bound).lower(match)
        if self._body is None:
            body, replacement = None, lower_replacement(variant.replace, match, is_for_conversion)
        else:
            body, replacement = _Parameters(self._body, ["op", "rewriter"], bound).lower(match), None
        return LoweredVariant(match.tests, match.variables, conditions, body, guard, replacement)

    def _add_to(self, library: _lathe.Library) -> object:
        with self._blamed():
            lowered = self._lower(library.context, library.is_for_conversion)
            for each in lowered:
                library.add_pattern(each, Rewriter)
        return [(variant.body, variant.guard) for each in lowered for variant in each.variants]

    def _names(self) -> Sequence[str]:
        return (self.name,)

    def _version(self, context: ir.Context) -> object:
        return _lathe.count_registered_ops(context) if self._mixin else None

    def why_not(self, op: ir.OpView | ir.Operation) -> str | None:
        """Why this would not apply to `op`, or `None` if it would. It changes nothing.

        A guard is called, but the function of a pattern is not, and may yet decline.
        """
        if not isinstance(op, ir.OpView | ir.Operation):
            raise UsageError(f"expected an op, not {op!r}")
        name = op.operation.name
        with self._blamed():
            lowered = self._lower(op.context)
        for each in lowered:
            if each.root in (name, None):
                return _lathe.rehearse_pattern(each, op)
        roots = " or ".join(f"'{each.root}'" for each in lowered)
        if self._mixin:
            roots = f"one that derives from {self._mixin.__name__}"
        return f"its tree does not match: the op is '{name}', not {roots}"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls the function, so that one pattern can build on another."""
        if self._body is None:
            raise UsageError(f"{self} has no function to call")
        return self._body(*arguments, **keywords)

    def __str__(self) -> str:
        return f"pattern '{self.name}' ({self._source})"

    def __repr__(self) -> str:
        return f"<{self}>"


def _as_tree(root: object) -> OpTree | AnyOf:
    if isinstance(root, AnyOf):
        return AnyOf(tuple(map(_as_tree, root.choices)))
    return root if isinstance(root, OpTree) else op(op_name(root))


def pattern(
    root: OpName | OpTree | AnyOf | type,
    *,
    benefit: int = 1,
    name: str | None = None,
    where: Expr | Var | None = None,
    guard: Callable[..., object] | None = None,
) -> Callable[[Callable[..., object]], Pattern]:
    """Makes a pattern of a function `(op, rewriter)`. It matches by changing IR through the rewriter.

    `root` is an op's class or name, a tree, or `any_of` several. It may also be `ir.OpView` for any op, or an
    interface or base class of yours for each op that derives from it. `where` is a condition on the tree's
    variables, which is tested natively. The function and `guard` get those variables that they have
    parameters for. A higher `benefit` is tried first.
    """
    if inspect.isfunction(root):
        raise UsageError("@lathe.pattern needs a root, as in @lathe.pattern(arith.AddIOp)")
    tree: OpTree | AnyOf | type | None = None
    if isinstance(root, type) and is_op_mixin(root):
        tree = root
    elif root not in (ir.OpView, ir.Operation):
        tree = _as_tree(root)

    def decorate(function: Callable[..., object]) -> Pattern:
        if function is None:
            raise UsageError("expected a function, not None")
        default = getattr(function, "__name__", type(function).__name__)
        return Pattern(default if name is None else name, tree, benefit, guard, function, where=where)

    return decorate


def rule(
    name: str,
    match: OpTree | AnyOf,
    replace: ValueTree | Sequence[ValueTree],
    *,
    benefit: int = 1,
    where: Expr | Var | None = None,
    guard: Callable[..., object] | None = None,
) -> Pattern:
    """A pattern that replaces what `match` matches without entering Python, unless it has a `guard`.

    `replace` is an op, which takes the root's result types unless it names its own, or one value for each of
    the root's results. An empty list erases a root that has none. The rule declines unless the condition
    `where` holds and the replacement can be built for the types at hand.
    """
    if not all(isinstance(choice, OpTree) for choice in choices_of(match)):
        raise UsageError(f"rule {name!r}: `match` must be made by lathe.op, not {match!r}")
    for value in replace if isinstance(replace, list | tuple) else [replace]:
        check_value(value)
    return Pattern(name, match, benefit, guard, replacement=replace, where=where)
