"""The greedy and walk drivers.

Each takes these keywords:

- `checks`: `"default"` never returns invalid IR and names the pattern that made it, `"full"` also verifies
  everything after each rewrite, and `"off"` verifies nothing.
- `trace`: keep every step in `report.trace`.
- `atomic`: on any failure, put the IR back as it was.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from functools import partial

from mlir import ir

from .. import _lathe
from ..events.records import Outcome, PatternId
from ..findings.convergence import Limit, Progress, explain_non_convergence
from ..findings.finding import Finding, Severity
from ..report.actions import sketch
from ..report.report import LIMITS, Report
from ..support import folding
from ..support.errors import UsageError
from ..trace.recording import Recording
from ..trace.trace import make_trace
from .config import GreedyConfig
from .diagnosis import Diagnosis
from .pattern_set import (
    Patterns,
    PatternSet,
    canonicalization_patterns,
    compile_canonicalization,
    compile_patterns,
)
from .running import Checks, Job, Root, conclude, make_job

_DEFAULT = GreedyConfig()
_CANONICALIZE = GreedyConfig(use_top_down_traversal=True, region_simplification_level="normal")


def _config(config: GreedyConfig | None, default: GreedyConfig = _DEFAULT) -> GreedyConfig:
    if config is None:
        return default
    if not isinstance(config, GreedyConfig):
        raise UsageError(f"config must be a lathe.GreedyConfig, not {type(config).__name__}")
    return config


def _limit(outcome: Outcome, config: GreedyConfig | None) -> Limit:
    if outcome.stop_reason == "rewrite-bound" or config is None:
        return Limit(
            "the default bound on rewrites", ["max_num_rewrites"] if config else [], is_generous=True
        )
    limits = {"max_iterations": outcome.iterations or None, "max_num_rewrites": config.max_num_rewrites}
    reached = {name: limit for name, limit in limits.items() if limit not in (None, -1)}
    return Limit(" with ".join(f"{name}={limit}" for name, limit in reached.items()), list(reached))


def _explain(
    config: GreedyConfig | None, unconverged: Severity, job: Job, outcome: Outcome, roots: list[ir.Operation]
) -> list[Finding]:
    diagnosis = Diagnosis(roots, outcome.changes, job.is_strict)
    findings = diagnosis.findings(outcome.events)
    if outcome.stop_reason in LIMITS:
        progress = Progress(diagnosis.count_ops, iterations=outcome.iterations)
        for pattern, _, applied in outcome.counts:
            progress.applied[PatternId.read(pattern)] += applied
        limit = _limit(outcome, config)
        findings += explain_non_convergence(outcome.changes, progress, limit, unconverged, sketch(roots[0]))
    return findings


def apply_patterns_greedily(
    op: Root,
    patterns: Patterns,
    config: GreedyConfig | None = None,
    *,
    checks: Checks = "default",
    trace: bool = False,
    atomic: bool = False,
    threads: int = 1,
) -> Report:
    """Rewrites, folds and erases dead ops in the regions of `op` until nothing changes.

    `op` must be isolated from above, and is not itself visited. With `threads`, the functions of a module
    are divided among at most so many, if the patterns are rules without guards and the result is the same.
    """
    if type(threads) is not int or not 1 <= threads <= 1024:
        raise UsageError(f"threads must be a number from 1 to 1024, not {threads!r}")
    config = _config(config)
    if folding.is_held_back(op):
        config = dataclasses.replace(config, enable_folding=False)
    compiled = compile_patterns(patterns, _lathe.context_of(op))
    job = make_job(compiled, checks, trace, atomic, partial(_explain, config, "error"))
    if threads > 1:
        from .threads import apply_on_threads, divide  # Its imports are slow, and few runs need them.

        if shares := divide(op.operation, job, config, threads):
            return conclude(job, *apply_on_threads(op.operation, shares, job, config))
    return conclude(job, *_lathe.apply_greedily(op, job, config._fields, True))


def apply_op_patterns_greedily(
    ops: Iterable[Root],
    patterns: Patterns,
    config: GreedyConfig | None = None,
    *,
    checks: Checks = "default",
    trace: bool = False,
    atomic: bool = False,
) -> Report:
    """Rewrites `ops`, and whatever their changes put in the queue, until nothing changes.

    The scope is the closest region around them, or none if one is top-level. A top-level op may only change
    in place.
    """
    if not isinstance(ops, Iterable):
        raise UsageError(f"expected a list of ops, not {type(ops).__name__}; put a single op in brackets")
    config, ops = _config(config), list(ops)
    if not ops:
        names = [name for source in PatternSet(patterns) for name in source._names()]
        empty = make_trace(Recording(), []) if trace else None
        return Report(Outcome(changed=False), names, [], empty)
    compiled = compile_patterns(patterns, _lathe.context_of(ops[0]))
    job = make_job(compiled, checks, trace, atomic, partial(_explain, config, "error"))
    return conclude(job, *_lathe.apply_to_ops(ops, job, config._fields))


def walk_and_apply_patterns(
    op: Root, patterns: Patterns, *, checks: Checks = "default", trace: bool = False, atomic: bool = False
) -> Report:
    """Offers each op in the regions of `op` to the patterns once, inner ops first.

    Nothing is folded, erased as dead or revisited.
    """
    compiled = compile_patterns(patterns, _lathe.context_of(op))
    job = make_job(compiled, checks, trace, atomic, partial(_explain, None, "error"))
    return conclude(job, *_lathe.walk_and_apply(op, job))


def canonicalize(
    op: Root,
    patterns: Patterns = (),
    config: GreedyConfig | None = None,
    *,
    checks: Checks = "default",
    trace: bool = False,
    atomic: bool = False,
) -> Report:
    """Does what the `canonicalize` pass does, with `patterns` added.

    Like the pass, it goes top-down and merges no blocks unless `config` is given, and not converging is no
    failure: the report says so.
    """
    config = _config(config, _CANONICALIZE)
    context, extra = _lathe.context_of(op), PatternSet(patterns)
    compiled = (
        compile_patterns([canonicalization_patterns(), extra], context)
        if extra
        else compile_canonicalization(context)
    )
    job = make_job(compiled, checks, trace, atomic, partial(_explain, config, "warning"))
    return conclude(job, *_lathe.apply_greedily(op, job, config._fields, False))
