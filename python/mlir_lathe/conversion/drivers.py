"""The conversion drivers.

Each visits `op` and all in it, outer ops first, and takes `checks` and `trace` as the other drivers do. A
conversion that fails leaves the IR as it was. The IR is only valid again at the end, so that is when it is
verified, also with full checks.
"""

from __future__ import annotations

import dataclasses
from functools import partial

from mlir import ir

from .. import _lathe
from ..events.legalization import legalizations
from ..events.notes import CastRemains, ErrorReported
from ..events.records import Outcome
from ..findings.casts import explain_leftover_cast
from ..findings.finding import Finding
from ..findings.legalization import Setting, explain_failures, explain_setbacks
from ..report import observe
from ..report.report import Report
from ..rewrite.pattern_set import Patterns, compile_patterns
from ..rewrite.running import Checks, Job, Root, conclude, make_job
from ..support import folding
from ..support.errors import UsageError
from .casts import RemainingCasts, casts_may_stay
from .config import ConversionConfig
from .converter import TypeConverter, check_converter
from .provenance import Provenance
from .target import ConversionTarget

_FULL, _PARTIAL, _ANALYSIS = range(3)


def _explain(
    mode: int, target: ConversionTarget, job: Job, outcome: Outcome, roots: list[ir.Operation]
) -> list[Finding]:
    def sets_for(op: str) -> list[str]:
        sets = _lathe.sets_for(job.library.context, op)
        return [name for name in sets if not name.endswith("-to-llvm") or target._may_accept("llvm")]

    events = list(outcome.events)
    errors = [event.message for event in events if isinstance(event, ErrorReported)]
    trees, provenance = legalizations(events), Provenance(roots, outcome.changes, job.is_strict)
    setting = Setting(set(filter(None, job.library.roots)) if trees else (), sets_for, errors)
    findings = explain_failures(trees, setting)
    casts = (provenance.leftover_cast(event) for event in events if isinstance(event, CastRemains))
    findings += [explain_leftover_cast(cast, sets_for) for cast in casts]
    # What a failed conversion left behind for the verifier is no news.
    findings = findings or provenance.findings(events)
    return findings if mode == _FULL else findings + explain_setbacks(trees, setting)


def _convert(
    mode: int,
    op: Root,
    target: ConversionTarget,
    patterns: Patterns,
    config: ConversionConfig | None,
    checks: Checks,
    trace: bool,
) -> tuple[Job, Outcome, list[Finding]]:
    if not isinstance(target, ConversionTarget):
        raise UsageError(
            f"expected a lathe.ConversionTarget before the patterns, not {type(target).__name__}"
        )
    if not isinstance(config, ConversionConfig | None):
        raise UsageError(f"config must be a lathe.ConversionConfig, not {type(config).__name__}")
    compiled = compile_patterns(patterns, _lathe.context_of(op), share_matching=False)
    job = make_job(compiled, checks, trace, atomic=True, explain=partial(_explain, mode, target))
    config = config or ConversionConfig()
    if casts_may_stay.get():
        config = dataclasses.replace(config, build_materializations=False)
    if folding.is_held_back(op) and config.folding_mode != "never":
        config = dataclasses.replace(config, folding_mode="after-patterns")
    (outcome, findings), ops = _lathe.apply_conversion(
        op, job, observe.legality_rules(target._rules()), mode, config._fields()
    )
    outcome = outcome._replace(
        legalizable_ops=ops if mode == _ANALYSIS else (), unlegalized_ops=ops if mode == _PARTIAL else ()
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
) -> Report:
    """Makes `op` and all in it legal, or raises `RewriteError`."""
    return conclude(*_convert(_FULL, op, target, patterns, config, checks, trace), converting=True)


def apply_partial_conversion(
    op: Root,
    target: ConversionTarget,
    patterns: Patterns,
    config: ConversionConfig | None = None,
    *,
    checks: Checks = "default",
    trace: bool = False,
) -> Report:
    """Makes as many ops legal as it can. Illegal ops must go, and unknown ones may stay."""
    return conclude(*_convert(_PARTIAL, op, target, patterns, config, checks, trace), converting=True)


def apply_analysis_conversion(
    op: Root,
    target: ConversionTarget,
    patterns: Patterns,
    config: ConversionConfig | None = None,
    *,
    checks: Checks = "default",
    trace: bool = False,
) -> Report:
    """Changes nothing, and lists in `report.legalizable_ops` the ops that are legal or could be made so."""
    return conclude(*_convert(_ANALYSIS, op, target, patterns, config, checks, trace), converting=True)


def reconcile_unrealized_casts(op: Root, type_converter: TypeConverter | None = None) -> RemainingCasts:
    """Erases the unrealized casts in `op` that are unused or cancel out, and returns those that remain.

    `explain()` of that list names the ops that still have old types. `type_converter` tells it which those
    are; without one, ops of the `llvm` dialect count as converted.
    """
    check_converter(type_converter)
    casts = RemainingCasts(_lathe.reconcile_casts(op))
    casts._converter = type_converter
    return casts
