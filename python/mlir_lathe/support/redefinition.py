"""Tells a definition that is run again, as in a notebook or a reload, from a second use of its name."""

from __future__ import annotations

import sys
from types import CodeType
from typing import Any, NamedTuple


class Origin(NamedTuple):
    """Where a class or a function was defined."""

    name: str
    namespace: dict[str, Any]
    run: CodeType
    """The top-level code that was running. Each run of a cell compiles its own."""

    @classmethod
    def of(cls, definition: object) -> Origin:
        """Call this while `definition` is being defined."""
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        return cls(getattr(definition, "__qualname__", ""), frame.f_globals, frame.f_code)

    def repeats(self, earlier: Origin) -> bool:
        same_name = self.name == earlier.name and self.namespace is earlier.namespace
        return same_name and self.run is not earlier.run
