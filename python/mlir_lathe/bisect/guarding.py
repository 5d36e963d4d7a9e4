"""Keeps a transform that aborts or never ends from taking the caller with it, and reduces such a case."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from mlir import ir

from .. import _lathe
from ..external.tool import ToolPasses
from ..passes.crashes import Crash, crash_in, failure
from ..passes.survival import survive
from ..reduce.api import reduce
from ..report.report import RewriteError
from ..support.pipelines import Transform, transformed

# Most candidates of a hang hang too, and each takes the whole limit.
_SECONDS_PER_HANG = 3


def transformed_safely(module: ir.Operation, transform: Transform, seconds: float) -> ir.Module:
    """Like `transformed`, but raises `RewriteError` with a `Crash` if the transform aborts or hangs."""
    guard(module, transform, seconds)
    with _offering_reduction(module, transform, seconds):
        return transformed(
            module, _within(transform, seconds) if isinstance(transform, ToolPasses) else transform
        )


def guard(module: ir.Operation, transform: Transform, seconds: float) -> None:
    """Returns only if it is safe to run `transform` on `module` in this process."""
    if not isinstance(transform, ToolPasses):
        with _offering_reduction(module, transform, seconds):
            survive(module, transform, seconds)


@contextmanager
def _offering_reduction(module: ir.Operation, transform: Transform, seconds: float) -> Iterator[None]:
    try:
        yield
        return
    except RewriteError as error:
        if not (crash := crash_in(error)):
            raise
    reducer = partial(_reduce, _lathe.copy_module(module), transform, seconds, crash)
    advice = "this finding's reduce() gives a small module that shows it"
    if crash.code == "hang":
        advice += "; if it is only slow, raise the time limit"
    raise failure(replace(crash, help=advice, _reduce=reducer)) from None


def _within(passes: ToolPasses, seconds: float) -> ToolPasses:
    return replace(passes, tool=passes.tool.with_time_limit(min(seconds, passes.tool.limits.seconds)))


def _reduce(module: ir.Module, transform: Transform, seconds: float, crash: Crash) -> ir.Module:
    def find(candidate: ir.Module, limit: float) -> Crash | None:
        try:
            transformed_safely(candidate.operation, transform, limit)
        except RewriteError as error:
            return crash_in(error)
        except Exception:  # The transform was not written for what is left of the module.
            pass
        return None

    def is_same(candidate: ir.Module, limit: float) -> bool:
        found = find(candidate, limit)
        return found is not None and found.cause == crash.cause

    if crash.code == "hang" and seconds > _SECONDS_PER_HANG:
        quick = reduce(module, partial(is_same, limit=_SECONDS_PER_HANG), rehearse=False).module
        if is_same(quick, seconds):  # Or else it was only slow.
            return quick
    return reduce(module, partial(is_same, limit=seconds), rehearse=False).module
