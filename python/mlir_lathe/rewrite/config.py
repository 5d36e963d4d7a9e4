"""The settings of the greedy driver."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from mlir import ir
from mlir.rewrite import GreedyRewriteStrictness as GreedyRewriteStrictness
from mlir.rewrite import GreedySimplifyRegionLevel as GreedySimplifyRegionLevel

from ..support.errors import UsageError

_NO_LIMIT = -1
_ENUMS: dict[str, type[Enum]] = {
    "strictness": GreedyRewriteStrictness,
    "region_simplification_level": GreedySimplifyRegionLevel,
}


def _checked(field: str, given: object) -> object:
    value = given
    if choices := _ENUMS.get(field):
        if isinstance(given, str):
            value = choices.__members__.get(given.upper().replace("-", "_"))
        valid, expected = isinstance(value, choices), f"one of {', '.join(choices.__members__)}"
    elif field in ("max_iterations", "max_num_rewrites"):
        valid = (type(value) is int and -1 <= value < 2**63) or (field, value) == ("max_num_rewrites", None)
        expected = "a count, or -1 for no limit"
    elif field == "scope":
        valid, expected = isinstance(value, ir.Region | None), "an ir.Region"
    elif field in GreedyConfig.__dataclass_fields__:
        valid, expected = isinstance(value, bool), "True or False"
    else:
        raise UsageError(f"GreedyConfig has no field '{field}'")
    if not valid:
        raise UsageError(f"GreedyConfig.{field} must be {expected}, not {given!r}")
    return value


@dataclass(kw_only=True)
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

    def __setattr__(self, field: str, value: object) -> None:
        self.__dict__.pop("_fields", None)
        self.__dict__[field] = _checked(field, value)

    @cached_property
    def _fields(self) -> tuple[object, ...]:
        """The fields in order and the allowance, as the extension reads them."""
        values = {field: getattr(self, field) for field in self.__dataclass_fields__}
        if self.max_num_rewrites is None:
            values["max_num_rewrites"] = _NO_LIMIT
        plain = (value.value if isinstance(value, Enum) else value for value in values.values())
        return (*plain, self._allowance())

    def _allowance(self) -> int:
        """Rewrites allowed by name do not count against our bound, which still ends a loop of folds."""
        allowed = (self.max_num_rewrites or 0) * max(self.max_iterations, 1)
        return allowed if 0 <= allowed < 2**62 else _NO_LIMIT
