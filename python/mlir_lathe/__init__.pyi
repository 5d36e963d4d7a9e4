# The whole public API. `__init__.py` reads this file, and imports each name when it is first used.

from . import analysis
from .analysis.ranged_ops import InferIntRangeInterface
from .analysis.weights import from_numpy, to_numpy
from .bisect.api import bisect
from .bisect.culprit import Culprit
from .cli.lit_config import configure_lit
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
from .dialect.effects import MemoryEffectsOpInterface, ViewLikeOpInterface
from .dialect.fields import Operand, Result
from .dialect.interfaces import (
    BranchOpInterface,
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
from .dialect.mixins import Interface
from .dialect.parser import Parser
from .dialect.printer import Printer
from .dialect.traits import (
    AffineScope,
    AllTypesMatch,
    AlwaysSpeculatable,
    AutomaticAllocationScope,
    CastOpInterface,
    Commutative,
    ConstantLike,
    DefaultDialect,
    Elementwise,
    ElementwiseMappable,
    HasOnlyGraphRegion,
    HasParent,
    IsolatedFromAbove,
    MemAlloc,
    MemFree,
    MemRead,
    MemRefElementTypeInterface,
    MemWrite,
    NoMemoryEffect,
    NoRegionArguments,
    NoTerminator,
    Pure,
    RecursivelySpeculatable,
    RecursiveMemoryEffects,
    SameOperandsAndResultElementType,
    SameOperandsAndResultShape,
    SameOperandsAndResultType,
    SameOperandsElementType,
    SameOperandsShape,
    SameTypeOperands,
    SameVariadicOperandSize,
    SameVariadicResultSize,
    ShapePolymorphic,
    SingleBlock,
    SingleBlockImplicitTerminator,
    Symbol,
    SymbolTable,
    Terminator,
    TypedAttr,
    TypesMatchWith,
    VariadicOfVariadic,
    VectorElementTypeInterface,
    VerifiedBySignature,
)
from .execute.api import evaluate_region, jit
from .execute.program import Program
from .external.tool import OptTool, ToolPasses
from .findings.finding import Finding
from .fuzz.api import fuzz
from .fuzz.results import Campaign, Fault
from .passes.api import register_pass
from .passes.crashes import Crash
from .passes.diagnostics import PassError
from .prove.api import prove_refinement, prove_rule, prove_rules
from .prove.proof import Counterexample, Proof
from .reduce.api import ReduceResult, reduce
from .reduce.command import CommandTest
from .report.report import Report, RewriteError
from .rewrite.builtin_sets import rewrite_pattern_names, rewrite_patterns
from .rewrite.config import GreedyConfig, GreedyRewriteStrictness, GreedySimplifyRegionLevel
from .rewrite.drivers import (
    apply_op_patterns_greedily,
    apply_patterns_greedily,
    canonicalize,
    walk_and_apply_patterns,
)
from .rewrite.pattern_set import PatternSet, canonicalization_patterns
from .rewrite.patterns import Pattern, pattern, rule
from .rewrite.rewriter import Rewriter
from .rewrite.tiling import iteration_domain, tile
from .rewrite.trees import any_of, block, constant, op, var
from .schedule.bufferization import BufferizableOpInterface
from .schedule.consumers import fuse_consumer
from .schedule.driver import apply_schedule
from .schedule.slices import extract_slice
from .schedule.steps import pack, peel, unroll, vectorize
from .schedule.tiling import TilingInterface
from .schedule.transform_ops import (
    DiagnosedSilenceableFailure,
    PatternDescriptorOpInterface,
    TransformOpInterface,
    TransformResults,
    TransformState,
    consumes_handle,
    modifies_payload,
    only_reads_handle,
    only_reads_payload,
    produces_handle,
)
from .support.errors import DeadCodeWarning, UsageError
from .support.parsing import parse_unverified
from .tablegen.api import extend, load_tablegen, opaque_pieces
from .tablegen.pieces import OpaquePiece
from .trace.trace import Trace, TraceStep
from .validate.api import check_results, compare_results
from .validate.report import Miscompile, ResultReport

__all__ = [
    "Adaptor",
    "AffineScope",
    "AllTypesMatch",
    "AlwaysSpeculatable",
    "AutomaticAllocationScope",
    "BranchOpInterface",
    "BufferizableOpInterface",
    "CallOpInterface",
    "CallableOpInterface",
    "Campaign",
    "CastOpInterface",
    "CommandTest",
    "Commutative",
    "ConstantLike",
    "ConversionConfig",
    "ConversionRewriter",
    "ConversionTarget",
    "Counterexample",
    "Crash",
    "Culprit",
    "DeadCodeWarning",
    "DefaultDialect",
    "DestinationStyleOpInterface",
    "DiagnosedSilenceableFailure",
    "Dialect",
    "Elementwise",
    "ElementwiseMappable",
    "Fault",
    "Finding",
    "FunctionOpInterface",
    "GreedyConfig",
    "GreedyRewriteStrictness",
    "GreedySimplifyRegionLevel",
    "HasOnlyGraphRegion",
    "HasParent",
    "InferIntRangeInterface",
    "Interface",
    "IsolatedFromAbove",
    "LLVMTypeConverter",
    "LoopLikeOpInterface",
    "MemAlloc",
    "MemFree",
    "MemRead",
    "MemRefElementTypeInterface",
    "MemWrite",
    "MemoryEffectsOpInterface",
    "Miscompile",
    "NoMemoryEffect",
    "NoRegionArguments",
    "NoTerminator",
    "OpaquePiece",
    "Operand",
    "OptTool",
    "Parser",
    "PassError",
    "Pattern",
    "PatternDescriptorOpInterface",
    "PatternSet",
    "Printer",
    "Program",
    "Proof",
    "Pure",
    "RecursiveMemoryEffects",
    "RecursivelySpeculatable",
    "ReduceResult",
    "RegionBranchOpInterface",
    "RegionBranchTerminatorOpInterface",
    "Report",
    "Result",
    "ResultReport",
    "ReturnLike",
    "RewriteError",
    "Rewriter",
    "SameOperandsAndResultElementType",
    "SameOperandsAndResultShape",
    "SameOperandsAndResultType",
    "SameOperandsElementType",
    "SameOperandsShape",
    "SameTypeOperands",
    "SameVariadicOperandSize",
    "SameVariadicResultSize",
    "ShapePolymorphic",
    "SingleBlock",
    "SingleBlockImplicitTerminator",
    "Symbol",
    "SymbolTable",
    "SymbolUserOpInterface",
    "Terminator",
    "TilingInterface",
    "ToolPasses",
    "Trace",
    "TraceStep",
    "TransformOpInterface",
    "TransformResults",
    "TransformState",
    "TypeConverter",
    "TypedAttr",
    "TypesMatchWith",
    "UsageError",
    "VariadicOfVariadic",
    "VectorElementTypeInterface",
    "VerifiedBySignature",
    "ViewLikeOpInterface",
    "analysis",
    "any_of",
    "apply_analysis_conversion",
    "apply_full_conversion",
    "apply_op_patterns_greedily",
    "apply_partial_conversion",
    "apply_patterns_greedily",
    "apply_schedule",
    "bisect",
    "block",
    "canonicalization_patterns",
    "canonicalize",
    "check_results",
    "compare_results",
    "configure_lit",
    "constant",
    "consumes_handle",
    "conversion_pattern",
    "conversion_pattern_names",
    "conversion_patterns",
    "evaluate_region",
    "extend",
    "extract_slice",
    "from_numpy",
    "fuse_consumer",
    "fuzz",
    "iteration_domain",
    "jit",
    "load_tablegen",
    "modifies_payload",
    "only_reads_handle",
    "only_reads_payload",
    "op",
    "opaque_pieces",
    "pack",
    "parse_unverified",
    "pattern",
    "peel",
    "produces_handle",
    "prove_refinement",
    "prove_rule",
    "prove_rules",
    "reconcile_unrealized_casts",
    "reduce",
    "register_pass",
    "rewrite_pattern_names",
    "rewrite_patterns",
    "rule",
    "tile",
    "to_numpy",
    "unroll",
    "var",
    "vectorize",
    "walk_and_apply_patterns",
]
