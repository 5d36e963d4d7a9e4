"""Collections of patterns, and their compiled form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .patterns import Pattern, PatternSource

Patterns: TypeAlias = "PatternSource | Iterable[Patterns]"

_KEPT = "_lathe_canonicalization"


class Compiled(NamedTuple):
    library: _lathe.Library
    sources: Sequence[PatternSource]
    names: Sequence[str]
    native: bool
    """Whether all are rules that never enter Python."""
    borrowed: object
    """What the library points at but does not own."""


def _flatten(patterns: Patterns) -> Iterator[PatternSource]:
    if isinstance(patterns, PatternSource):
        yield patterns
    elif isinstance(patterns, Iterable) and not isinstance(patterns, str | bytes):
        for entry in patterns:
            yield from _flatten(entry)
    else:
        hint = "; decorate it with @lathe.pattern(root), or call it if it makes patterns" * callable(patterns)
        raise UsageError(f"expected patterns, rules or sets of them, not {patterns!r}{hint}")


class PatternSet:
    """Patterns that are compiled once for many runs. A set belongs to no context.

    It keeps what it compiled for the last context that it was used in, and so keeps that context alive.
    """

    def __init__(self, patterns: Patterns = ()) -> None:
        self._sources: list[PatternSource] = []
        self._changeable: list[PatternSource] = []
        self._cache: tuple[object, Compiled] | None = None
        self.add(patterns)

    def add(self, *patterns: Patterns) -> None:
        """Adds patterns, rules, or what other sets now hold."""
        added = list(_flatten(patterns))
        self._sources += added
        self._changeable += [source for source in added if not isinstance(source, Pattern) or source._mixin]
        self._cache = None

    def __iter__(self) -> Iterator[PatternSource]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def __reduce__(self) -> tuple[object, ...]:
        return PatternSet, (self._sources,)

    def _compile(self, context: ir.Context, share_matching: bool) -> Compiled:
        versions = [source._version(context) for source in self._changeable] if self._changeable else []
        key = (context, share_matching, versions)
        cache = self._cache
        if cache is None or cache[0] != key:
            library = _lathe.Library(context, share_matching)
            borrowed = [source._add_to(library) for source in self._sources]
            names = [name for source in self._sources for name in source._names()]
            native = all(isinstance(source, Pattern) and source._is_native for source in self._sources)
            cache = self._cache = (key, Compiled(library, tuple(self._sources), names, native, borrowed))
        return cache[1]


def compile_patterns(patterns: Patterns, context: ir.Context, *, share_matching: bool = True) -> Compiled:
    pattern_set = patterns if isinstance(patterns, PatternSet) else PatternSet(patterns)
    return pattern_set._compile(context, share_matching)


def populate(library: _lathe.Library, patterns: Patterns, borrowed: list[object]) -> None:
    """Adds `patterns` to a set of MLIR's, for the extension."""
    borrowed += [source._add_to(library) for source in _flatten(patterns)]


class _Canonicalization(PatternSource):
    def _add_to(self, library: _lathe.Library) -> None:
        library.add_canonicalization_patterns()

    def _version(self, context: ir.Context) -> object:
        return _lathe.count_registered_ops(context)

    def __repr__(self) -> str:
        return "canonicalization_patterns()"


def compile_canonicalization(context: ir.Context) -> Compiled:
    """MLIR's patterns alone. They take a millisecond to make, so the context keeps them."""
    # The contexts that MLIR itself makes have no attributes.
    kept: dict[str, tuple[int, Compiled]] = getattr(context, "__dict__", {})
    version = _lathe.count_registered_ops(context)
    known, compiled = kept.get(_KEPT, (None, None))
    if compiled is None or known != version:
        compiled = compile_patterns(_Canonicalization(), context)
        # The garbage collector could not see this cycle.
        compiled.library.release_context()
        kept[_KEPT] = (version, compiled)
    return compiled


def canonicalization_patterns() -> PatternSource:
    """The patterns of the `canonicalize` pass, for every dialect that is loaded when they are run."""
    return _Canonicalization()
