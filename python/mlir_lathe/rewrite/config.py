"""The settings of the greedy driver."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from mlir import ir
from mlir.rewrite import GreedyRewriteStrictness, GreedySimplifyRegionLevel

from ..errors import UsageError

NO_LIMIT = -1


@dataclass(frozen=True, kw_only=True)
class GreedyConfig:
    """MLIR's `GreedyRewriteConfig`, with its defaults. An enum's member may be given by name."""

    max_iterations: int = 10
    """How often the whole IR is scanned, or -1 for no limit. The last scan must find nothing to do."""

    max_num_rewrites: int | None = None
    """How many patterns may apply in one scan, or -1 for no limit.

    By default the whole run may make 50,000 rewrites (2,000 with full checks), and 20 more for each op.
    """

    use_top_down_traversal: bool = False
    """Whether a scan starts at the first op, as opposed to the last."""

    enable_folding: bool = True

    enable_constant_cse: bool = True
    """Whether constants are gathered at the start of their function, and equal ones merged."""

    strictness: GreedyRewriteStrictness | str = GreedyRewriteStrictness.ANY_OP
    """Which ops a change puts back in the queue: `ANY_OP`, `EXISTING_AND_NEW_OPS` or `EXISTING_OPS`."""

    region_simplification_level: GreedySimplifyRegionLevel | str = GreedySimplifyRegionLevel.AGGRESSIVE
    """`NORMAL` erases dead blocks and block arguments, and `AGGRESSIVE` also merges blocks. Or `DISABLED`."""

    scope: ir.Region | None = None
    """Only ops in this region are rewritten."""

    def __post_init__(self) -> None:
        self._check_limit("max_iterations")
        if self.max_num_rewrites is not None:
            self._check_limit("max_num_rewrites")
        for field in ("use_top_down_traversal", "enable_folding", "enable_constant_cse"):
            self._check(field, isinstance(getattr(self, field), bool), "True or False")
        self._check("scope", isinstance(self.scope, ir.Region | None), "an ir.Region")
        self._resolve("strictness", GreedyRewriteStrictness)
        self._resolve("region_simplification_level", GreedySimplifyRegionLevel)

    def _check(self, field: str, holds: bool, expected: str) -> None:
        if not holds:
            raise UsageError(f"GreedyConfig.{field} must be {expected}, not {getattr(self, field)!r}")

    def _check_limit(self, field: str) -> None:
        limit = getattr(self, field)
        self._check(field, type(limit) is int and NO_LIMIT <= limit < 2**63, "a count, or -1 for no limit")

    def _resolve(self, field: str, choices: type[Enum]) -> None:
        value = getattr(self, field)
        if isinstance(value, str):
            value = choices.__members__.get(value.upper().replace("-", "_"))
        self._check(field, isinstance(value, choices), f"one of {', '.join(choices.__members__)}")
        object.__setattr__(self, field, value)

    @cached_property
    def _fields(self) -> tuple[object, ...]:
        """The fields in order, as the extension reads them."""
        values = (getattr(self, field) for field in self.__dataclass_fields__)
        return tuple(value.value if isinstance(value, Enum) else value for value in values)
