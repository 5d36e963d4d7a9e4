"""Each type that the extension records, which it looks up here by name."""

# ruff: noqa: F401

from .actions import AttemptBegan, AttemptEnded
from .changes import (
    BlockMade,
    Bridge,
    Erased,
    Inserted,
    Matched,
    Modified,
    Moved,
    OpState,
    Replaced,
    Rewired,
    RolledBack,
    StepEnded,
    Surroundings,
    SymbolChanged,
)
from .legalization import Asked, LegalizationFailed
from .lines import (
    Compared,
    Declined,
    Drawn,
    Dropped,
    InputTraced,
    Listed,
    Located,
    Placed,
    Retired,
    StepTraced,
    Superseded,
    TraceCut,
)
from .notes import (
    AssertionFailed,
    BlocksMerged,
    CastRemains,
    ConstantsMoved,
    DeadCodeErased,
    EndlessCycle,
    EndlessFold,
    ErrorReported,
    InvalidIR,
    LeftIllegal,
    RootNotVisited,
    UndominatedUse,
    UnreportedChange,
    UnresolvedSymbol,
)
from .records import Op, PatternId, Step
