"""Write MLIR dialects, rewrite patterns and conversions in Python, and run them on MLIR's own drivers."""

# The engine must be loaded and checked before any module loads the extension.
from . import _engine  # noqa: F401

# isort: split
from .dialect.dialect import Dialect
from .dialect.fields import Operand, Result
from .dialect.traits import (
    AllTypesMatch,
    AlwaysSpeculatable,
    BranchOpInterface,
    Commutative,
    ConstantLike,
    HasOnlyGraphRegion,
    HasParent,
    IsolatedFromAbove,
    MemAlloc,
    MemFree,
    MemRead,
    MemWrite,
    NoMemoryEffect,
    NoTerminator,
    Pure,
    RecursivelySpeculatable,
    RecursiveMemoryEffects,
    SameOperandsAndResultType,
    SameTypeOperands,
    SingleBlock,
    Symbol,
    SymbolTable,
    Terminator,
)
from .errors import UsageError
from .reduce.api import ReduceResult, reduce
from .reduce.command import CommandTest
from .reduce.parse import parse_unverified
from .tools.diagnostics import PassError
from .tools.lit_config import configure_lit
from .tools.passes import register_pass

__all__ = [
    "AllTypesMatch",
    "AlwaysSpeculatable",
    "BranchOpInterface",
    "CommandTest",
    "Commutative",
    "ConstantLike",
    "Dialect",
    "HasOnlyGraphRegion",
    "HasParent",
    "IsolatedFromAbove",
    "MemAlloc",
    "MemFree",
    "MemRead",
    "MemWrite",
    "NoMemoryEffect",
    "NoTerminator",
    "Operand",
    "PassError",
    "Pure",
    "RecursiveMemoryEffects",
    "RecursivelySpeculatable",
    "ReduceResult",
    "Result",
    "SameOperandsAndResultType",
    "SameTypeOperands",
    "SingleBlock",
    "Symbol",
    "SymbolTable",
    "Terminator",
    "UsageError",
    "configure_lit",
    "parse_unverified",
    "reduce",
    "register_pass",
]
