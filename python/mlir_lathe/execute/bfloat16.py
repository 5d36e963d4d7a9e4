"""Makes compiled code round to `bf16` as IEEE 754 says, on every CPU."""

from pathlib import Path

from mlir import ir

from ..support.walking import has_body, ops_under, symbols_of, text_of
from .machine_code import host_features

# With either, LLVM rounds by x86's `vcvtneps2bf16`, which turns subnormal numbers into zero.
_FLUSHING_FEATURES = ("avx512bf16", "avxneconvert")


def round_exactly(module: ir.Module) -> None:
    """Prepares a module in the `llvm` dialect. One without `bf16` is left as it is."""
    types = {result.type for op in ops_under(module.operation) for result in op.results}
    if any("bf16" in str(type) for type in types):
        _define_rounding(module)
        _avoid_flushing(module)


def _define_rounding(module: ir.Module) -> None:
    support = ir.Module.parse(Path(__file__).with_suffix(".mlir").read_text(), module.context)
    defined = dict(symbols_of(module.operation))
    for name, op in list(symbols_of(support.operation)):
        if name not in defined:
            module.body.append(op)


def _avoid_flushing(module: ir.Module) -> None:
    ops = ops_under(module.operation)
    called = {text_of(op, name) for op in ops for name in ("callee", "intrin") if name in op.attributes}
    if any(name.startswith("llvm.x86.") for name in called) or any(
        op.name == "llvm.inline_asm" or "target_features" in op.attributes for op in ops
    ):
        return  # The module picks instructions itself, and may need the features.

    # A function's list replaces the engine's, and of two entries for a feature the last counts.
    features = [*host_features(), *(f"-{name}" for name in _FLUSHING_FEATURES)]
    listed = ", ".join(f'"{feature}"' for feature in features)
    attribute = ir.Attribute.parse(f"#llvm.target_features<[{listed}]>", module.context)
    for name, op in symbols_of(module.operation):
        if op.name == "llvm.func" and has_body(op):
            op.attributes["target_features"] = attribute
            # The engine calls an entry through a wrapper, which has all the features.
            if name not in called and "always_inline" not in op.attributes:
                op.attributes["no_inline"] = ir.UnitAttr.get(module.context)
