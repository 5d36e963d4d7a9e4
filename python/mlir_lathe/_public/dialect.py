from ..dialect.interfaces import (
    CallableOpInterface,
    CallOpInterface,
    DestinationStyleOpInterface,
    FunctionOpInterface,
    LoopLikeOpInterface,
    RegionBranchOpInterface,
    RegionBranchTerminatorOpInterface,
    ReturnLike,
    SymbolUserOpInterface,
)
from ..dialect.mixins import Interface
from ..dialect.parser import Parser
from ..dialect.printer import Printer
from ..dialect.traits import (
    AffineScope,
    AutomaticAllocationScope,
    CastOpInterface,
    DefaultDialect,
    MemRefElementTypeInterface,
    NoRegionArguments,
    SingleBlockImplicitTerminator,
    TypesMatchWith,
    VectorElementTypeInterface,
)

__all__ = [
    "AffineScope",
    "AutomaticAllocationScope",
    "CallOpInterface",
    "CallableOpInterface",
    "CastOpInterface",
    "DefaultDialect",
    "DestinationStyleOpInterface",
    "FunctionOpInterface",
    "Interface",
    "LoopLikeOpInterface",
    "MemRefElementTypeInterface",
    "NoRegionArguments",
    "Parser",
    "Printer",
    "RegionBranchOpInterface",
    "RegionBranchTerminatorOpInterface",
    "ReturnLike",
    "SingleBlockImplicitTerminator",
    "SymbolUserOpInterface",
    "TypesMatchWith",
    "VectorElementTypeInterface",
]
