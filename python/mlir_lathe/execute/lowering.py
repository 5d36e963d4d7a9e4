"""The default lowering: from MLIR's usual dialects to the `llvm` dialect, without folding."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache

from mlir import ir

from .. import _lathe
from ..conversion.config import ConversionConfig
from ..conversion.drivers import apply_partial_conversion, reconcile_unrealized_casts
from ..conversion.patterns import conversion_patterns
from ..conversion.target import ConversionTarget
from ..report.report import RewriteError
from ..rewrite.patterns import PatternSource
from ..support.errors import UsageError
from ..support.pipelines import parse_pipeline
from ..support.walking import erase_blocks, first_error, ops_under, place_of, reachable_from, why_invalid
from .bufferization import (
    BUFFERIZE,
    after_bufferizing,
    before_bufferizing,
    mark_printers,
    replace_tensor_bitcasts,
    replace_whole_selects,
)
from .building import element_of
from .expansions import LIBM, expand_arithmetic, mend_affine_ceilings
from .fences import fenced
from .memrefs import allowing_negative_strides, expand_memref_ops, without_memory_space
from .retyping import retype, values_under
from .transfers import can_unroll_transfers, straighten_masked_transfers
from .vectors import (
    expand_dynamic_rows,
    expand_predicated_divisions,
    flatten_arithmetic,
    order_masked_contractions,
    unmask_extremes,
    unroll_accesses,
    widen_accesses,
)

# Each step is a pipeline, and the prefixes of the ops that need it.
_Steps = list[tuple[str, tuple[str, ...]]]

_TO_LINALG: _Steps = [
    (
        "func.func(tosa-to-scf,tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith{include-apply-rescale},"
        "tosa-to-tensor)",
        ("tosa.",),
    ),
    ("convert-elementwise-to-linalg", ("arith.", "math.", "complex.")),
]
# No pass takes these apart.
_AGGREGATES = ("linalg.pack", "linalg.unpack", "linalg.softmax")
_DECOMPOSE = """
!any = !transform.any_op
!pack = !transform.op<"linalg.pack">
!unpack = !transform.op<"linalg.unpack">
module attributes {transform.with_named_sequence} {
  transform.named_sequence @decompose(%root: !any {transform.readonly}) {
    %packs = transform.structured.match ops{["linalg.pack"]} in %root : (!any) -> !pack
    transform.structured.lower_pack %packs {lowerPadLikeWithInsertSlice = false} : (!pack)
      -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">,
          !transform.op<"linalg.transpose">)
    %unpacks = transform.structured.match ops{["linalg.unpack"]} in %root : (!any) -> !unpack
    transform.structured.lower_unpack %unpacks {lowerUnpadLikeWithExtractSlice = false} : (!unpack)
      -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">,
          !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)
    %softmaxes = transform.structured.match ops{["linalg.softmax"]} in %root : (!any) -> !any
    transform.structured.decompose_interface %softmaxes : (!any) -> !any
    transform.yield
  }
}"""
# By default, the bound of a mask would be cut to 32 bits, and a contraction would sum across lanes.
_VECTORS_TO_LLVM = (
    "convert-vector-to-llvm{force-32bit-vector-indices=false vector-contract-lowering=outerproduct}"
)
_TO_LOOPS: _Steps = [
    ("bufferization-lower-deallocations,convert-bufferization-to-memref", ("bufferization.",)),
    ("convert-linalg-to-loops", ("linalg.",)),
    ("func.func(lower-vector-mask,lower-vector-multi-reduction)", ("vector.",)),
]
_TO_SIMPLE_OPS: _Steps = [
    ("expand-realloc", ("memref.realloc",)),
    ("memref-expand", ("memref.reshape",)),
    (
        "expand-strided-metadata",
        ("memref.subview", "memref.collapse_", "memref.extract_", "memref.realloc"),
    ),
    ("convert-complex-to-standard", ("complex.",)),
    ("math-expand-ops{ops=clampf}", ("math.clampf",)),
    ("convert-math-to-funcs", ("math.ipowi", "math.fpowi")),
    (_VECTORS_TO_LLVM, ("vector.",)),
]
_TO_LLVM = tuple(
    f"{name}-to-llvm"
    for name in ("arith", "cf", "complex", "func", "index", "math", "memref", "ub", "vector")
)
_CAST = "builtin.unrealized_conversion_cast"


def lower_to_llvm(module: ir.Operation, on_buffers: Callable[[ir.Operation], None] | None = None) -> None:
    """Lowers a `builtin.module` in place, or raises a `UsageError` that names what is in the way.

    `on_buffers` is called when the tensors and `affine` ops are gone, and `linalg` ops are still whole.
    """
    with module.context, module.location:
        try:
            _lower(module, on_buffers)
        except ir.MLIRError as error:
            raise UsageError(f"cannot lower the module: {first_error(error)}") from error
        except RewriteError as error:
            raise UsageError(f"cannot lower the module: {error.report.findings[0].summary}") from error
        _check_lowered(module)


def run_passes(module: ir.Operation, pipeline: str) -> None:
    manager = parse_pipeline(pipeline, module.context)
    manager.enable_verifier(False)  # The last conversion verifies.
    manager.run(module)


def _lower(module: ir.Operation, on_buffers: Callable[[ir.Operation], None] | None) -> None:
    _erase_schedules(module)
    types = {value.type for value in values_under(module)}
    _check_index_width(module, types)
    for op in ops_under(module):
        if not module.context.is_registered_operation(op.name):
            raise _cannot_lower(op)
    _erase_unreachable_blocks(module)
    if _has(module, _AGGREGATES):
        _decompose(module)
    _lower_affine(module)
    if any(isinstance(type, ir.RankedTensorType | ir.UnrankedTensorType) for type in types):
        replace_tensor_bitcasts(module)
        replace_whole_selects(module)
        with fenced(module):
            _run_steps(module, _TO_LINALG)
        before_bufferizing(module)
        try:
            run_passes(module, BUFFERIZE)
        except ir.MLIRError as error:
            if "cannot avoid RaW conflict" not in str(error):  # Its analysis says so, before any change.
                raise
            mark_printers(module)
            run_passes(module, BUFFERIZE)
        after_bufferizing(module)
    # What is on the other side of a cast may have pointers into that space.
    if any(without_memory_space(type) != type for type in types) and not _has(module, (_CAST,)):
        retype(module, without_memory_space)
    expand_memref_ops(ops_under(module))
    if on_buffers:
        on_buffers(module)
    _lower_affine(module)
    expand_arithmetic(ops_under(module))
    flatten_arithmetic(ops_under(module))
    expand_dynamic_rows(ops_under(module))
    unroll_accesses(ops_under(module))
    needed = _has(
        module, LIBM + tuple(each for _, prefixes in _TO_LOOPS + _TO_SIMPLE_OPS for each in prefixes)
    )
    with fenced(module) if needed else nullcontext():
        _run_steps(module, _TO_LOOPS if needed else [])
        if _has(module, ("vector.",)):
            unmask_extremes(ops_under(module))
            order_masked_contractions(ops_under(module))
            widen_accesses(ops_under(module))
            straighten_masked_transfers(ops_under(module))
            unrolls = can_unroll_transfers(ops_under(module))
            run_passes(module, f"convert-vector-to-scf{{full-unroll={str(unrolls).lower()}}}")
        _run_steps(module, _TO_SIMPLE_OPS if needed else [])
        if _has(module, LIBM):
            _convert(module, ("math-to-llvm",), lambda op: _is_for_libm(op.operation.name))
            run_passes(module, f"convert-math-to-libm,{_VECTORS_TO_LLVM}")
    with allowing_negative_strides(module):
        _convert(module, ("affine-to-standard", "scf-to-cf", *_TO_LLVM))
    reconcile_unrealized_casts(module)
    expand_predicated_divisions(ops_under(module))


def _lower_affine(module: ir.Operation) -> None:
    if not _has(module, ("affine.",)):
        return
    old = {op for op in ops_under(module) if op.name == "arith.select"}
    _convert(module, ("affine-to-standard",), lambda op: not op.operation.name.startswith("affine."))
    mend_affine_ceilings([op for op in ops_under(module) if op not in old])


def _erase_schedules(module: ir.Operation) -> None:
    """A script of the transform dialect says how to compile the program, and is no part of it."""
    for op in [view.operation for view in module.regions[0].blocks[0]]:
        if op.name.startswith("transform."):
            op.erase()
        elif op.name == "builtin.module":
            _erase_schedules(op)
            if not len(op.regions[0].blocks[0].operations):
                op.erase()


def _check_index_width(module: ir.Operation, types: set[ir.Type]) -> None:
    if (width := _lathe.index_width(module)) != 64 and any(
        isinstance(element_of(type), ir.IndexType) for type in types
    ):
        raise UsageError(
            f"cannot lower the module: its data layout gives index {width} bits, and here it has 64"
        )


def _decompose(module: ir.Operation) -> None:
    from mlir.dialects.transform.interpreter import apply_named_sequence

    for op in ops_under(module):
        if op.name in _AGGREGATES and not len(op.results):  # MLIR takes apart only those on tensors.
            raise _cannot_lower(op)
    script = ir.Module.parse(_DECOMPOSE)
    try:
        apply_named_sequence(module, script.body.operations[0], script)  # type: ignore[no-untyped-call]
    except ValueError:
        raise _cannot_lower(next(op for op in ops_under(module) if op.name in _AGGREGATES)) from None


def _erase_unreachable_blocks(module: ir.Operation) -> None:
    """A conversion would leave them as they are."""
    regions = [region for op in ops_under(module) for region in op.regions if len(region.blocks) > 1]
    for region in reversed(regions):
        reachable = set(reachable_from(region.blocks[0]))
        if unreachable := [block for block in region.blocks if block not in reachable]:
            erase_blocks(unreachable)


def _is_for_libm(name: str) -> bool:
    return name in LIBM or not name.startswith("math.")


def _has(module: ir.Operation, prefixes: tuple[str, ...]) -> bool:
    return any(op.name.startswith(prefixes) for op in ops_under(module))


def _run_steps(module: ir.Operation, steps: _Steps) -> None:
    names = None
    for pipeline, prefixes in steps:
        names = names or {op.name for op in ops_under(module)}
        if any(name.startswith(prefixes) for name in names):
            run_passes(module, pipeline)
            names = None


@cache
def _patterns(sets: tuple[str, ...]) -> PatternSource:
    return conversion_patterns(*sets)


def _convert(
    module: ir.Operation, sets: tuple[str, ...], may_stay: Callable[[ir.OpView], bool] | None = None
) -> None:
    target = ConversionTarget()
    target.add_legal_dialect("llvm")
    # These terminators have no pattern of their own: they go when their loops do.
    target.add_legal_op("builtin.module", _CAST, "scf.yield", "scf.reduce", "scf.reduce.return")
    if may_stay:
        target.mark_unknown_op_dynamically_legal(may_stay)
    try:
        apply_partial_conversion(module, target, [_patterns(sets)], ConversionConfig(folding_mode="never"))
    except UsageError:
        # The driver would blame its input, which is ours and not the user's.
        if problem := why_invalid(module):
            raise UsageError(f"cannot lower the module: a step leaves it invalid: {problem}") from None
        raise


def _check_lowered(module: ir.Operation) -> None:
    left = [op for op in ops_under(module)[1:] if not op.name.startswith(("llvm.", "builtin.module"))]
    # An op that stays keeps the casts around it, and a function or terminator may stay for its sake.
    left.sort(key=lambda op: (op.name == _CAST, op.name.startswith(("func.", "cf.", "scf."))))
    if left:
        raise _cannot_lower(left[0])


def _cannot_lower(op: ir.Operation) -> UsageError:
    sources, results = (
        ", ".join(str(value.type) for value in values) for values in (op.operands, op.results)
    )
    if op.name == _CAST:
        return UsageError(
            f"an unrealized_conversion_cast from ({sources}) to ({results}) is left{place_of(op)}: "
            "a conversion changed the type on one side of it only"
        )
    types = op.attributes["function_type"] if op.name == "func.func" else f"({sources}) -> ({results})"
    return UsageError(
        f"cannot lower '{op.name}' of type {types}{place_of(op)}; "
        "if it is of a dialect of yours, give a lowering that converts it, or give it an evaluate method"
    )
