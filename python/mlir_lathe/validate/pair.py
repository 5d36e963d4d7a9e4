"""Two versions of a function that can be given the same inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from .options import Calls, Options
from .slices import Slice
from .values import Numbers, Values

_MOST_CONSTANTS = 48
_AFFINE_INDICES = 1 << 24
_SAFE_INDICES = 1 << 56
_ONLY_MOVING = {
    *("func.func", "func.return", "arith.constant", "ub.poison"),
    *(f"vector.{name}" for name in ("extract", "insert", "extract_strided_slice", "insert_strided_slice")),
    *(f"vector.{name}" for name in ("from_elements", "to_elements", "interleave", "deinterleave")),
    *(f"vector.{name}" for name in ("broadcast", "shape_cast", "shuffle", "transpose")),
}


@dataclass(frozen=True)
class Pair:
    name: str
    before: Slice
    """With a reference, only its signature counts."""
    after: Slice
    options: Options
    calls: Calls | None = None
    """The user's inputs."""
    reference: Callable[..., object] | None = None
    valid: Sequence[Sequence[float] | None] = ()
    """For each argument, the only numbers that it may hold."""
    writers: Sequence[Slice | None] = ()
    """The functions that may have left something in its private globals. None is one that cannot run."""
    vscale: int | None = None
    """What its scalable vectors have been fixed for, if it has any."""

    @property
    def is_unchanged(self) -> bool:
        return self.reference is None and self.before.digest == self.after.digest

    @property
    def has_inputs(self) -> bool:
        return bool(self.before.signature.arguments or self.before.globals or self.before.externals)

    @property
    def has_fixed_poison(self) -> bool:
        """Whether the original has poison in the same places on all inputs."""
        takes_index = any(each.element.name == "index" for each in self.before.signature.arguments)
        return not self.has_inputs or (self.before.facts.ops <= _ONLY_MOVING and not takes_index)

    @property
    def bufferizes(self) -> bool:
        """Whether tensors have become buffers, and it is left to a later pass to free those."""
        old, new = self.before.facts, self.after.facts
        return new.tensors < old.tensors and new.frees == old.frees

    @cached_property
    def constants(self) -> list[float]:
        """The numbers in the two, beginning with those that only one has."""
        old, new = ([*piece.facts.numbers, *piece.facts.sizes] for piece in (self.before, self.after))
        return sorted(dict.fromkeys(new + old), key=(set(old) & set(new)).__contains__)[:_MOST_CONSTANTS]

    @cached_property
    def numbers(self) -> Numbers:
        bound = None
        if self.has("affine."):  # Its maps are simplified as if no index overflowed.
            largest = max((abs(each) for each in self.constants if isinstance(each, int)), default=0)
            factors = sorted([1, 1, *self.before.facts.factors, *self.after.facts.factors])
            safe = _SAFE_INDICES // max(factors[-1] * factors[-2], 1)
            bound = min(max(safe, _AFFINE_INDICES, 4 * largest), 1 << 62)
        return Numbers(self.constants, bound, self.options.finite_inputs)

    def values_of(self, argument: int) -> Values:
        parameter = self.before.signature.arguments[argument]
        reaches_maps = any(argument in piece.facts.affine_arguments for piece in (self.before, self.after))
        return self.numbers.of(parameter.element, is_bounded=reaches_maps or parameter.form != "scalar")

    def has(self, *prefixes: str) -> bool:
        """Whether either version has such an op."""
        return self.before.facts.has(*prefixes) or self.after.facts.has(*prefixes)
