"""The steps of a reduction, in the order that they are tried."""

from collections.abc import Iterable, Sequence

from . import block_steps, detail_steps, op_steps
from .rewiring import Prefer
from .step import Step

Plan = Sequence[Sequence[Step]]
"""Tiers of steps. A tier is reached only when those before it have nothing left to give."""


def make_plan(own_coarse: Iterable[Step] = (), own_medium: Iterable[Step] = ()) -> Plan:
    """The user's own steps come first in their tiers."""
    coarse = [
        *own_coarse,
        op_steps.DROP_SYMBOLS,
        op_steps.drop_ops(Prefer.EXISTING_VALUES),
        block_steps.FLATTEN_REGIONS,
        block_steps.DROP_BLOCKS,
        op_steps.LIFT_OPS,
    ]
    medium = [
        *own_medium,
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
