"""Proves that functions refine others."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from mlir import ir

from ..report.report import RewriteError
from ..support.errors import UsageError
from ..support.parsing import parse_unverified
from ..support.pipelines import transformed
from ..support.walking import first_error, ops_under, text_of
from .execution import Inputs
from .program import OutOfReach, Program
from .proof import Proof
from .reader import Reader, symbol_name
from .search import Verdict, decide

Lowering: TypeAlias = "str | Callable[[ir.Module], object] | None"


class Question(NamedTuple):
    """How two functions are compared."""

    time_limit: float
    shrink: bool
    tolerance: float
    finite_inputs: bool


def lower(module: ir.Operation, lowering: Lowering) -> ir.Operation:
    """A lowered copy, or the module itself if there is no lowering."""
    if lowering is None:
        return module
    try:
        copy = transformed(module, lowering)
    except ir.MLIRError as error:
        raise OutOfReach(f"the lowering fails: {first_error(error)}") from None
    except RewriteError as error:
        raise OutOfReach(f"the lowering fails: {error.report.findings[0].summary}") from None
    _verify(copy.operation, "the result of `lowering`")
    return copy.operation


def _verify(op: ir.Operation, what: str) -> None:
    try:
        op.verify()
    except ir.MLIRError as error:
        raise UsageError(f"{what} is not valid IR: {error.error_diagnostics[0].message}") from None


def check_signatures(before: Program, after: Program) -> None:
    old, new = ([[r.sort for r in program.arguments], program.results] for program in (before, after))
    if old != new:
        raise OutOfReach("the two have different types")


def _functions(module: ir.Operation, prefix: str = "") -> dict[str, ir.Operation]:
    """All that has a name and code in it, in nested modules too."""
    found = {}
    for index, view in enumerate(module.regions[0].blocks[0].operations):
        op = view.operation
        name = prefix + (symbol_name(op) if "sym_name" in op.attributes else f"<{op.name} {index}>")
        if op.name == "builtin.module":
            found.update(_functions(op, f"{name}::@"))
        elif any(len(region.blocks) for region in op.regions):
            found[name] = op
    return found


def _is_private(function: ir.Operation) -> bool:
    attributes = function.attributes
    return "sym_visibility" in attributes and ir.StringAttr(attributes["sym_visibility"]).value == "private"


def _entry_points(
    before: ir.Operation, after: ir.Operation
) -> dict[str, tuple[ir.Operation, ir.Operation | None]]:
    """A private function may be removed, or fitted to its callers. It is then proved as a part of them."""
    called = {text_of(op, "callee") for op in ops_under(before) if op.name == "func.call"}
    new = _functions(after)
    return {
        name: (function, new.get(name))
        for name, function in _functions(before).items()
        if not _is_private(function) or (name in new and symbol_name(function) not in called)
    }


def _operation(given: object, role: str) -> ir.Operation:
    op = given.operation if isinstance(given, ir.Module | ir.OpView | ir.Operation) else None
    if op is None or not (op.name == "builtin.module" or ("sym_name" in op.attributes and len(op.regions))):
        what = f"'{op.name}'" if op else repr(given)
        raise UsageError(f"`{role}` must be a module or a function, not {what}")
    _verify(op, f"`{role}`")
    return op


def _module_of(op: ir.Operation) -> ir.Operation:
    module = op if op.name == "builtin.module" else op.parent
    if module is None or module.name != "builtin.module":
        raise UsageError(f"@{symbol_name(op)} must be in a module to be lowered")
    return module


def _beside(op: ir.Operation, other: ir.Operation) -> tuple[ir.Operation, object]:
    """`op` in the context of `other`, where attributes can be compared, and what keeps it alive there."""
    if op.context is other.context:
        return op, None
    top = op
    while top.parent is not None:
        top = top.parent
    top.write_bytecode(data := io.BytesIO())
    try:
        module = parse_unverified(data.getvalue(), context=other.context)
    except ir.MLIRError as error:
        raise OutOfReach(f"the context of `before` cannot hold `after`: {first_error(error)}") from None
    # An op that is no module comes back inside one.
    return ops_under(module.operation)[ops_under(top).index(op) + (top.name != "builtin.module")], module


def _prove(before: ir.Operation | None, after: ir.Operation | None, question: Question) -> Verdict:
    try:
        if before is None or after is None:
            raise OutOfReach("there is no such function afterwards")
        old, new = Reader().read(before), Reader().read(after)
        check_signatures(old, new)
    except OutOfReach as error:
        return Verdict(reason=str(error))
    inputs = Inputs(question.tolerance)
    inputs.add_arguments(old, new)
    if question.finite_inputs:
        inputs.assume_finite()
    return decide(old, new, inputs, question.time_limit, question.shrink)


def prove_functions(before: object, after: object, lowering: Lowering, question: Question) -> Proof:
    old, new = _operation(before, "before"), _operation(after, "after")
    if (old.name == "builtin.module") != (new.name == "builtin.module"):
        raise UsageError("`before` and `after` must be two modules or two functions, not one of each")
    proof = Proof("the new code refines the old", "proved")
    try:
        # A function's handle does not keep its module alive.
        modules = [op if lowering is None else lower(_module_of(op), lowering) for op in (old, new)]
        modules[1], _owner = _beside(modules[1], modules[0])
    except OutOfReach as error:
        return replace(proof, status="unknown", reason=str(error))
    pairs: Mapping[str, Sequence[ir.Operation | None]]
    if old.name == "builtin.module":
        pairs = _entry_points(*modules)
    elif lowering is None:
        pairs = {symbol_name(old): modules}
    else:
        lowered = [_functions(m).get(symbol_name(op)) for m, op in zip(modules, (old, new), strict=True)]
        pairs = {symbol_name(old): lowered}

    reasons = {}
    for name, (first, second) in pairs.items():
        verdict = _prove(first, second, question)
        if verdict.counterexample:
            return replace(proof, subject=f"@{name}", status="refuted", counterexample=verdict.counterexample)
        if verdict.reason:
            reasons[f"@{name}"] = verdict.reason
        else:
            proof = replace(proof, proved=(*proof.proved, name))
    if not pairs:
        reasons["the module"] = "it has no function to compare"
    if not reasons:
        return proof
    (subject, reason), *others = reasons.items()
    notes = tuple(f"{name} is unknown too: {why}" for name, why in others)
    return replace(proof, subject=subject, status="unknown", reason=reason, notes=notes)
