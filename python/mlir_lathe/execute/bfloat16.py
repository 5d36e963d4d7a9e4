"""Makes compiled code round to `bf16` as IEEE 754 says, on every CPU."""

import re
from pathlib import Path

from mlir import ir

from ..support.walking import has_body, ops_under, symbols_of, text_of
from .building import element_of
from .machine_code import host_features

# With either, LLVM rounds by x86's `vcvtneps2bf16`, which turns subnormal numbers into zero.
_FLUSHING_FEATURES = ("avx512bf16", "avxneconvert")


def round_exactly(module: ir.Module) -> None:
    """Prepares a module in the `llvm` dialect. One without `bf16` is left as it is."""
    if computes_bf16(module.operation):
        _define_rounding(module)
        _avoid_flushing(module)


def computes_bf16(module: ir.Operation) -> bool:
    """Takes a module in the `llvm` dialect, which computes only on numbers and flat vectors."""
    types = {result.type for op in ops_under(module) for result in op.results}
    return any(isinstance(element_of(type), ir.BF16Type) for type in types)


def _define_rounding(module: ir.Module) -> None:
    support = ir.Module.parse(Path(__file__).with_suffix(".mlir").read_text(), module.context)
    defined = dict(symbols_of(module.operation))
    for name, op in list(symbols_of(support.operation)):
        if name not in defined:
            module.body.append(op)


def _avoid_flushing(module: ir.Module) -> None:
    called = {text_of(op, "callee") for op in ops_under(module.operation) if "callee" in op.attributes}
    for name, op in symbols_of(module.operation):
        if op.name != "llvm.func" or not has_body(op):
            continue
        own = _features_of(op)
        if any(f"+{each}" in own for each in _FLUSHING_FEATURES) or any(map(_asks_to_flush, ops_under(op))):
            continue
        # A function's list replaces the engine's, and of two entries for a feature the last counts.
        features = [*(own or host_features()), *(f"-{each}" for each in _FLUSHING_FEATURES)]
        listed = ", ".join(f'"{feature}"' for feature in features)
        op.attributes["target_features"] = ir.Attribute.parse(
            f"#llvm.target_features<[{listed}]>", op.context
        )
        # The engine calls an entry through a wrapper, which has all the features.
        if name not in called and "always_inline" not in op.attributes:
            op.attributes["no_inline"] = ir.UnitAttr.get(module.context)


def _features_of(function: ir.Operation) -> list[str]:
    """The bindings cannot look into that attribute."""
    has_own = "target_features" in function.attributes
    return re.findall(r'"([^"]+)"', str(function.attributes["target_features"])) if has_own else []


def _asks_to_flush(op: ir.Operation) -> bool:
    """Whether it names an instruction that only those features have."""
    attribute = {"llvm.call": "callee", "llvm.call_intrinsic": "intrin", "llvm.inline_asm": "asm_string"}
    if (name := attribute.get(op.name)) is None or name not in op.attributes:
        return False
    text = text_of(op, name).lower()
    is_x86 = op.name == "llvm.inline_asm" or text.startswith("llvm.x86.")
    return is_x86 and any(word in text for word in ("bf16", "cvtne", "bcstne"))
