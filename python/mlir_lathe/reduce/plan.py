"""The steps of a reduction, in the order that they are tried."""

from collections.abc import Sequence

from mlir import ir
from mlir.passmanager import PassManager

from ..errors import UsageError
from . import block_steps, detail_steps, op_steps
from .editing import MLIRError
from .rewiring import Prefer
from .step import Step, StepFailed

Plan = Sequence[Sequence[Step]]
"""Tiers of steps. A tier is reached only when those before it have nothing left to give."""


def full_plan(own_steps: Sequence[Step] = ()) -> Plan:
    coarse = [
        *own_steps,
        op_steps.DROP_SYMBOLS,
        op_steps.drop_ops(Prefer.EXISTING_VALUES),
        block_steps.FLATTEN_REGIONS,
        block_steps.DROP_BLOCKS,
        op_steps.LIFT_OPS,
    ]
    medium = [
        op_steps.drop_ops(Prefer.ARGUMENTS),
        op_steps.drop_ops(Prefer.CONSTANTS),
        block_steps.CUT_BRANCHES,
        block_steps.MERGE_BLOCKS,
        block_steps.LIFT_BLOCKS,
        op_steps.EMPTY_REGIONS,
        op_steps.DROP_WHOLE_OPS,
    ]
    fine = [
        detail_steps.DROP_FUNCTION_RESULTS,
        detail_steps.DROP_RESULTS,
        detail_steps.DROP_OPERANDS,
        detail_steps.DROP_ARGUMENTS,
        detail_steps.DROP_DECLARED_INPUTS,
        detail_steps.DROP_ATTRIBUTES,
    ]
    return [coarse, medium, fine]


def pass_step(pipeline: str, context: ir.Context) -> Step:
    """Makes a step that runs a pipeline, such as `cse` or `func.func(cse)`, on the whole module."""
    text = pipeline if pipeline.startswith("builtin.module(") else f"builtin.module({pipeline})"
    try:
        PassManager.parse(text, context)
    except ValueError as error:
        raise UsageError(f"cannot use the pass pipeline '{pipeline}': {str(error).strip()}") from None

    def run(root: ir.Operation, _: object) -> None:
        try:
            PassManager.parse(text).run(root)
        except MLIRError as error:
            raise StepFailed from error

    return Step(f"run {pipeline}", lambda root: [root], run)
