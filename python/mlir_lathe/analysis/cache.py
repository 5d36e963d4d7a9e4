"""Results that are kept until the IR changes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from .. import _lathe

_Result = TypeVar("_Result")


class Cache(Generic[_Result]):
    """The results of one analysis, for each scope. It keeps no IR alive."""

    def __init__(self, analyze: Callable[[_lathe.Scope], _Result]) -> None:
        self._analyze = analyze
        # One attribute, so that no thread sees a version with the results of another.
        self._kept: tuple[int, dict[int, _Result]] = (0, {})

    def __getitem__(self, scope: _lathe.Scope) -> _Result:
        version, results = self._kept
        if version == _lathe.ir_version() and scope.address in results:
            return results[scope.address]
        result = self._analyze(scope)
        if version != (now := _lathe.ir_version()):
            results = {}
        results[scope.address] = result
        self._kept = (now, results)
        return result
