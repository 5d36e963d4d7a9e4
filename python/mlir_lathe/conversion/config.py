"""The settings of a conversion."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..support.errors import UsageError

_FOLDING_MODES = ("never", "before-patterns", "after-patterns")


@dataclass(frozen=True, kw_only=True)
class ConversionConfig:
    """MLIR's `ConversionConfig`, with its defaults.

    Patterns can always be rolled back: without that, a pattern whose output is illegal ends the process.
    """

    folding_mode: Literal["never", "before-patterns", "after-patterns"] = "before-patterns"
    """When to try folding an op that is not legal."""

    build_materializations: bool = True
    """Whether a cast that stays live must be materialized. If not, it stays an unrealized cast."""

    attach_debug_materialization_kind: bool = False
    """Whether each such cast gets a `__kind__` attribute, "source" or "target"."""

    def __post_init__(self) -> None:
        if self.folding_mode not in _FOLDING_MODES:
            choices = ", ".join(map(repr, _FOLDING_MODES))
            raise UsageError(f"folding_mode must be one of {choices}, not {self.folding_mode!r}")
        for field in ("build_materializations", "attach_debug_materialization_kind"):
            if not isinstance(getattr(self, field), bool):
                raise UsageError(f"{field} must be True or False, not {getattr(self, field)!r}")

    def _fields(self) -> tuple[int, bool, bool]:
        mode = _FOLDING_MODES.index(self.folding_mode)
        return mode, self.build_materializations, self.attach_debug_materialization_kind
