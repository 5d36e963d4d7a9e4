"""Reduces a module without losing the fault that was blamed."""

from __future__ import annotations

import warnings
from collections.abc import Callable

from mlir import ir

from ..reduce.api import reduce
from ..report.report import RewriteError
from ..support.errors import DeadCodeWarning, UsageError
from ..support.pipelines import Transform
from .api import Question, blame
from .culprit import Culprit


def reduce_to_same_culprit(
    module: ir.Module,
    transform: Transform,
    examine: Callable[[ir.Module], Question | None],
    culprit: Culprit | None,
) -> ir.Module:
    """Returns a small module in which `transform` has a fault, and `culprit` is to blame for it.

    `examine` returns None for a candidate without the fault, and else the question by which to blame it.
    """

    def has_fault(candidate: ir.Module) -> bool:
        return examine(candidate) is not None

    def has_same_fault(candidate: ir.Module) -> bool:
        is_good = examine(candidate)
        try:
            return is_good is not None and _is_same(blame(candidate, transform, is_good), culprit)
        except (ir.MLIRError, RewriteError, UsageError):
            return False

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeadCodeWarning)
        # To blame takes many checks, and most reductions never stray.
        small = reduce(module, has_fault, rehearse=False).module
        return small if has_same_fault(small) else reduce(module, has_same_fault, rehearse=False).module


def _is_same(found: Culprit, culprit: Culprit | None) -> bool:
    if culprit is None or (culprit.kind == "several" and culprit.pass_name in (None, found.pass_name)):
        return True
    return found.actor == culprit.actor
