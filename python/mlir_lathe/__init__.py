"""Write MLIR dialects, rewrite patterns and conversions in Python, and run them on MLIR's own drivers."""

# The engine must be loaded and checked before any module loads the extension.
from . import _engine  # noqa: F401

# isort: split
from mlir.rewrite import GreedyRewriteStrictness, GreedySimplifyRegionLevel

from .conversion.adaptor import Adaptor
from .conversion.config import ConversionConfig
from .conversion.converter import LLVMTypeConverter, TypeConverter
from .conversion.drivers import (
    apply_analysis_conversion,
    apply_full_conversion,
    apply_partial_conversion,
    reconcile_unrealized_casts,
)
from .conversion.patterns import conversion_pattern, conversion_pattern_names, conversion_patterns
from .conversion.rewriter import ConversionRewriter
from .conversion.target import ConversionTarget
from .dialect.dialect import Dialect
from .dialect.fields import Operand, Result
from .dialect.interfaces import BranchOpInterface
from .dialect.traits import (
    AllTypesMatch,
    AlwaysSpeculatable,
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
from .errors import DeadCodeWarning, RewriteError, UsageError
from .explain.finding import Finding
from .explain.report import Report
from .explain.trace import Trace, TraceStep
from .reduce.api import ReduceResult, reduce
from .reduce.command import CommandTest
from .reduce.parse import parse_unverified
from .rewrite.config import GreedyConfig
from .rewrite.drivers import (
    apply_op_patterns_greedily,
    apply_patterns_greedily,
    canonicalize,
    walk_and_apply_patterns,
)
from .rewrite.pattern_set import PatternSet, canonicalization_patterns
from .rewrite.patterns import Pattern, pattern, rule
from .rewrite.rewriter import Rewriter
from .rewrite.trees import constant, op, var
from .tools.diagnostics import PassError
from .tools.lit_config import configure_lit
from .tools.passes import register_pass

# isort: split
from ._public.actions import *  # noqa: F403
from ._public.advice import *  # noqa: F403
from ._public.analysis import *  # noqa: F403
from ._public.dialect import *  # noqa: F403
from ._public.prove import *  # noqa: F403
from ._public.rules import *  # noqa: F403
from ._public.trace import *  # noqa: F403
from ._public.validate import *  # noqa: F403

__all__ = [
    "Adaptor",
    "AllTypesMatch",
    "AlwaysSpeculatable",
    "BranchOpInterface",
    "CommandTest",
    "Commutative",
    "ConstantLike",
    "ConversionConfig",
    "ConversionRewriter",
    "ConversionTarget",
    "DeadCodeWarning",
    "Dialect",
    "Finding",
    "GreedyConfig",
    "GreedyRewriteStrictness",
    "GreedySimplifyRegionLevel",
    "HasOnlyGraphRegion",
    "HasParent",
    "IsolatedFromAbove",
    "LLVMTypeConverter",
    "MemAlloc",
    "MemFree",
    "MemRead",
    "MemWrite",
    "NoMemoryEffect",
    "NoTerminator",
    "Operand",
    "PassError",
    "Pattern",
    "PatternSet",
    "Pure",
    "RecursiveMemoryEffects",
    "RecursivelySpeculatable",
    "ReduceResult",
    "Report",
    "Result",
    "RewriteError",
    "Rewriter",
    "SameOperandsAndResultType",
    "SameTypeOperands",
    "SingleBlock",
    "Symbol",
    "SymbolTable",
    "Terminator",
    "Trace",
    "TraceStep",
    "TypeConverter",
    "UsageError",
    "apply_analysis_conversion",
    "apply_full_conversion",
    "apply_op_patterns_greedily",
    "apply_partial_conversion",
    "apply_patterns_greedily",
    "canonicalization_patterns",
    "canonicalize",
    "configure_lit",
    "constant",
    "conversion_pattern",
    "conversion_pattern_names",
    "conversion_patterns",
    "op",
    "parse_unverified",
    "pattern",
    "reconcile_unrealized_casts",
    "reduce",
    "register_pass",
    "rule",
    "var",
    "walk_and_apply_patterns",
]
