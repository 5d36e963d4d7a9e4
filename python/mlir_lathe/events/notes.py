"""What a run notes for the user. A `step` is None where the run does not know whom to blame."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from mlir import ir

from .records import Op, PatternId, Step


class DeadCodeErased(NamedTuple):
    """Ops that the input never used, in order of erasure."""

    step: Step | None
    ops: tuple[Op, ...]
    """The first few."""
    times: int


class ConstantsMoved(NamedTuple):
    """Constants that the greedy driver took out of their block."""

    step: Step | None
    ops: tuple[Op, ...]
    times: int


class BlocksMerged(NamedTuple):
    """Branches whose target the greedy driver merged with another block."""

    step: Step | None
    ops: tuple[Op, ...]
    times: int


class RootNotVisited(NamedTuple):
    """The pattern could only match the op that the driver was given."""

    pattern: PatternId
    op: Op


class UnreportedChange(NamedTuple):
    step: Step
    op: Op


class InvalidIR(NamedTuple):
    step: Step | None
    address: int
    op: Op
    message: str
    """The verifier's, like the notes."""
    notes: tuple[str, ...]


class UnresolvedSymbol(NamedTuple):
    """Like `InvalidIR`, for a symbol that the run could not see, and that its caller may yet declare."""

    step: Step | None
    address: int
    op: Op
    message: str
    notes: tuple[str, ...]


class UndominatedUse(NamedTuple):
    step: Step | None
    address: int
    user: Op
    operand: int
    producer: Op
    """Or the op that owns the block argument."""


class AssertionFailed(NamedTuple):
    step: Step
    condition: str


class EndlessFold(NamedTuple):
    op: Op


class EndlessCycle(NamedTuple):
    """MLIR's code follows a cycle of uses through the op."""

    op: Op


class LeftIllegal(NamedTuple):
    """A conversion has succeeded although the op is illegal."""

    op: Op
    is_materialized: bool


class CastRemains(NamedTuple):
    """The error with which a conversion failed after its commit."""

    location: ir.Location
    message: str


class ErrorReported(NamedTuple):
    """By one of MLIR's patterns, in a conversion that then failed."""

    message: str


Cleanup: TypeAlias = DeadCodeErased | ConstantsMoved | BlocksMerged
Note: TypeAlias = (
    Cleanup
    | RootNotVisited
    | UnreportedChange
    | InvalidIR
    | UnresolvedSymbol
    | UndominatedUse
    | AssertionFailed
    | EndlessFold
    | EndlessCycle
    | LeftIllegal
)
