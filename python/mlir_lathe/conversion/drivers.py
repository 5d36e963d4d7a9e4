"""The conversion drivers.

Each visits `op` and all in it, outer ops first, and takes the keywords of the other drivers. A conversion
that fails leaves the IR as it was, whatever `atomic` says. The IR is only valid again at the end, so that is
when it is verified, also with full checks.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from mlir import ir

from .. import _lathe
from ..events.records import Event, Outcome
from ..findings.casts import explain_leftover_cast
from ..findings.finding import Finding
from ..findings.legalization import Legalization, Setting, explain_failure
from ..report import observe
from ..report.report import Report
from ..rewrite.pattern_set import Patterns, compile_patterns
from ..rewrite.running import Checks, Job, Root, conclude, explain_events, make_job
from ..support import folding
from ..support.errors import UsageError
from .casts import RemainingCasts, casts_may_stay
from .config import ConversionConfig
from .converter import TypeConverter, check_converter
from .target import ConversionTarget

_FULL, _PARTIAL, _ANALYSIS = range(3)


class _Seen(NamedTuple):
    """`ConversionResult` in `cpp/engine/conversion/Conversion.h` describes the fields."""

    trees: Sequence[Sequence[Any]]
    rolled_back: Sequence[Sequence[Any]]
    failure: Sequence[Sequence[Any]]
    errors: Sequence[str]
    ops: Sequence[ir.OpView]
    patterns: Sequence[Sequence[str]]


def _findings(job: Job, outcome: Outcome, seen: _Seen, mode: int, target: ConversionTarget) -> list[Finding]:
    def sets_for(op: str) -> list[str]:
        sets = _lathe.sets_for(job.library.context, op)
        return [name for name in sets if not name.endswith("-to-llvm") or target._may_accept("llvm")]

    setting = Setting(seen.patterns, sets_for, seen.errors)
    findings = [explain_failure(Legalization.read(tree), "error", setting) for tree in seen.failure]
    casts = [event for event in outcome.events if event[0] == "leftover-cast"]
    findings += [explain_leftover_cast(Event.read(event), setting.sets_for) for event in casts]
    # What a failed conversion left behind for the verifier is no news.
    if not findings:
        findings = explain_events(job, outcome.events, converting=True)
    if mode != _FULL:
        findings += [
            explain_failure(Legalization.read(tree), "warning", setting) for tree in seen.rolled_back
        ]
    return findings


def _convert(
    mode: int,
    op: Root,
    target: ConversionTarget,
    patterns: Patterns,
    config: ConversionConfig | None,
    *options: Any,
) -> tuple[Job, Outcome, list[Finding]]:
    if not isinstance(target, ConversionTarget):
        raise UsageError(
            f"expected a lathe.ConversionTarget before the patterns, not {type(target).__name__}"
        )
    if not isinstance(config, ConversionConfig | None):
        raise UsageError(f"config must be a lathe.ConversionConfig, not {type(config).__name__}")
    compiled = compile_patterns(patterns, _lathe.context_of(op), share_matching=False)
    job = make_job(compiled, *options)._replace(atomic=True)
    config = config or ConversionConfig()
    if casts_may_stay.get():
        config = dataclasses.replace(config, build_materializations=False)
    if folding.is_held_back(op) and config.folding_mode != "never":
        config = dataclasses.replace(config, folding_mode="after-patterns")
    fields, extras = _lathe.apply_conversion(
        op, job, observe.legality_rules(target._rules()), mode, config._fields()
    )
    outcome, seen = Outcome(*fields), _Seen(*extras)
    findings = _findings(job, outcome, seen, mode, target)
    outcome = outcome._replace(
        legalization=seen.trees,
        legalizable_ops=seen.ops if mode == _ANALYSIS else (),
        unlegalized_ops=seen.ops if mode == _PARTIAL else (),
    )
    return job, outcome, findings


def apply_full_conversion(
    op: Root,
    target: ConversionTarget,
    patterns: Patterns,
    config: ConversionConfig | None = None,
    *,
    checks: Checks = "default",
    trace: bool = False,
    atomic: bool = True,
) -> Report:
    """Makes `op` and all in it legal, or raises `RewriteError`."""
    return conclude(*_convert(_FULL, op, target, patterns, config, checks, trace, atomic))


def apply_partial_conversion(
    op: Root,
    target: ConversionTarget,
    patterns: Patterns,
    config: ConversionConfig | None = None,
    *,
    checks: Checks = "default",
    trace: bool = False,
    atomic: bool = True,
) -> Report:
    """Makes as many ops legal as it can. Illegal ops must go, and unknown ones may stay."""
    return conclude(*_convert(_PARTIAL, op, target, patterns, config, checks, trace, atomic))


def apply_analysis_conversion(
    op: Root,
    target: ConversionTarget,
    patterns: Patterns,
    config: ConversionConfig | None = None,
    *,
    checks: Checks = "default",
    trace: bool = False,
    atomic: bool = True,
) -> Report:
    """Changes nothing, and lists in `report.legalizable_ops` the ops that are legal or could be made so."""
    return conclude(*_convert(_ANALYSIS, op, target, patterns, config, checks, trace, atomic))


def reconcile_unrealized_casts(op: Root, type_converter: TypeConverter | None = None) -> RemainingCasts:
    """Erases the unrealized casts in `op` that are unused or cancel out, and returns those that remain.

    `explain()` of that list names the ops that still have old types. `type_converter` tells it which those
    are; without one, ops of the `llvm` dialect count as converted.
    """
    check_converter(type_converter)
    casts = RemainingCasts(_lathe.reconcile_casts(op))
    casts._converter = type_converter
    return casts
