"""Pickles what a decorator has made of a function."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, SupportsIndex


def _call(function: Callable[[], object]) -> object:
    return function()


class Decorated:
    """Stands under the name of a function, where `pickle` would look for that function in vain."""

    _body: Callable[..., object] | None

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        found: object = sys.modules.get(getattr(self._body, "__module__", ""))
        for name in getattr(self._body, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        return (_call, (self._copy,)) if found is self else super().__reduce_ex__(protocol)

    @functools.cached_property
    def _copy(self) -> Callable[[], object]:
        """A function, so that each pickler treats it as it would the user's: by name, or else by value."""
        cls, state = type(self), dict(vars(self))

        def copy() -> object:
            made = cls.__new__(cls)
            vars(made).update(state)
            return made

        assert self._body
        copy.__module__, copy.__qualname__ = self._body.__module__, f"{self._body.__qualname__}._copy"
        return copy
