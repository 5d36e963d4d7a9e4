"""Patterns and rules."""

from __future__ import annotations

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mlir import ir

from .. import _lathe
from ..errors import UsageError
from .expressions import Expr
from .lowering import Match, Replacement, Term, Test
from .rewriter import Rewriter
from .trees import OpName, OpTree, ValueTree, Var, check_value, choices_of, op
from .variants import variants

_MAX_BENEFIT = 65_534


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


class _Call(NamedTuple):
    function: Callable[..., object]
    variables: list[int]
    keywords: tuple[str, ...]
    """The names under which the last variables are passed."""


class _Lowered(NamedTuple):
    name: str
    source: str
    benefit: int
    root: str | None
    tests: list[Test]
    variables: list[Term]
    body: _Call | None
    guard: _Call | None
    replacement: Replacement | None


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

    def lower(self, match: Match) -> _Call:
        slots = [match.slot(match.bindings[name]) for name in self.names]
        return _Call(self.function, slots, () if self.by_position else tuple(self.names))


def source_of(function: object) -> str:
    """The file and line that define `function`, or else those of the first caller outside this package."""
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    if code:
        return f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
    frame = inspect.currentframe()
    assert frame
    while frame.f_back and frame.f_globals["__name__"].startswith("mlir_lathe."):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


def check_identity(name: object, benefit: object) -> None:
    if not isinstance(name, str) or not name:
        raise UsageError(f"a pattern's name must be a string, not {name!r}")
    if not isinstance(benefit, int) or not 0 <= benefit <= _MAX_BENEFIT:
        raise UsageError(f"a benefit must be an integer from 0 to {_MAX_BENEFIT}, not {benefit!r}")


class Pattern(PatternSource):
    """What `pattern` and `rule` return. It belongs to no context."""

    def __init__(
        self,
        name: str,
        tree: OpTree | None,
        benefit: int,
        guard: Callable[..., object] | None,
        function: Callable[..., object] | None = None,
        replacement: ValueTree | Sequence[ValueTree] = (),
        where: Expr | Var | None = None,
    ) -> None:
        check_identity(name, benefit)
        self.name, self.benefit = name, benefit
        self._tree, self._replacement = tree, replacement
        self._guard = None
        self._is_native = function is None and guard is None
        self._source = source_of(function)
        try:
            self._variants = variants(tree, replacement, where) if tree else []
            if len(self._variants) > 1 or where is not None:
                return
            bound = list(Match(tree, None).bindings)
            self._guard = None if guard is None else _Parameters(guard, [], bound)
            self._body = None if function is None else _Parameters(function, ["op", "rewriter"], bound)
            self._lower(None)
        except UsageError as error:
            raise UsageError(f"{self}: {error}") from None

    def _lower(self, context: ir.Context | None) -> _Lowered:
        match = Match(self._tree, context)
        return _Lowered(
            name=self.name,
            source=self._source,
            benefit=self.benefit,
            root=self._tree.name if self._tree else None,
            tests=match.tests,
            variables=match.variables,
            body=self._body.lower(match) if self._body else None,
            guard=self._guard.lower(match) if self._guard else None,
            replacement=None if self._body else Replacement(self._replacement, match),
        )

    def _add_to(self, library: _lathe.Library) -> object:
        if not hasattr(self, "_body"):
            raise UsageError(f"{self}: conditions and alternatives cannot run yet")
        try:
            lowered = self._lower(library.context)
            library.add_pattern(lowered, Rewriter)
        except UsageError as error:
            raise UsageError(f"{self}: {error}") from None
        return lowered.body, lowered.guard

    def _names(self) -> Sequence[str]:
        return (self.name,)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls the function, so that one pattern can build on another."""
        if not self._body:
            raise UsageError(f"{self} has no function to call")
        return self._body.function(*arguments, **keywords)

    def __str__(self) -> str:
        return f"pattern '{self.name}' ({self._source})"

    def __repr__(self) -> str:
        return f"<{self}>"


def pattern(
    root: OpName | OpTree,
    *,
    benefit: int = 1,
    name: str | None = None,
    guard: Callable[..., object] | None = None,
) -> Callable[[Callable[..., object]], Pattern]:
    """Makes a pattern of a function `(op, rewriter)`. It matches by changing IR through the rewriter.

    `root` is an op's class or name, `ir.OpView` for any op, or a tree. The function and `guard` get those
    variables of the tree that they have parameters for. A higher `benefit` is tried first.
    """
    if inspect.isfunction(root):
        raise UsageError("@lathe.pattern needs a root, as in @lathe.pattern(arith.AddIOp)")
    tree = root if isinstance(root, OpTree) else None if root in (ir.OpView, ir.Operation) else op(root)

    def decorate(function: Callable[..., object]) -> Pattern:
        if function is None:
            raise UsageError("expected a function, not None")
        default = getattr(function, "__name__", type(function).__name__)
        return Pattern(default if name is None else name, tree, benefit, guard, function=function)

    return decorate


def rule(
    name: str,
    match: OpTree,
    replace: ValueTree | Sequence[ValueTree],
    *,
    benefit: int = 1,
    where: Expr | Var | None = None,
    guard: Callable[..., object] | None = None,
) -> Pattern:
    """A pattern that replaces what `match` matches without entering Python, unless it has a `guard`.

    `replace` is an op, which takes the root's result types unless it names its own, or one value for each of
    the root's results. An empty list erases a root that has none.
    """
    if not all(isinstance(choice, OpTree) for choice in choices_of(match)):
        raise UsageError(f"rule {name!r}: `match` must be made by lathe.op, not {match!r}")
    for value in replace if isinstance(replace, list | tuple) else [replace]:
        check_value(value)
    return Pattern(name, match, benefit, guard, replacement=replace, where=where)
