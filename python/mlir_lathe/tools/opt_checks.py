"""What `lathe-opt` does beside its pipeline: compare results, find who broke the IR, and prove rules."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Sequence
from typing import Any

from mlir import ir

from ..dialect.dialect import Dialect
from ..errors import RewriteError, UsageError
from ..explain.events import Op
from ..explain.finding import plural
from ..explain.passes import invalid_ir
from ..prove.api import prove_rule
from ..rewrite.patterns import Pattern
from ..validate.bisect import blame
from .actions import on_diagnostics, verifies
from .diagnostics import emit, emit_finding
from .plugins import subclasses

_CHECK_OPTIONS = {"inputs": int, "seed": int, "tolerance": float, "prove": lambda _: True}


def check_options(flags: dict[str, str]) -> dict[str, Any] | None:
    """Returns the keywords for `check_results`, or None without `--check-results`."""
    options: dict[str, Any] = {"lowering": flags.get("lowering-pipeline")}
    for name, convert in _CHECK_OPTIONS.items():
        flag = f"check-results-{name}"
        if flag not in flags:
            continue
        if "check-results" not in flags:
            raise UsageError(f"--{flag} does nothing without --check-results")
        try:
            options[name] = convert(flags[flag])  # type: ignore[operator]
        except ValueError:
            wanted = "a whole number" if convert is int else "a number"
            raise UsageError(f"--{flag} takes {wanted}, not '{flags[flag]}'") from None
    return options if "check-results" in flags else None


def check_pipeline(
    before: ir.Module | None,
    after: ir.Operation | None,
    pipeline: str,
    options: dict[str, Any],
    explains: bool,
) -> None:
    from ..validate.api import check_results, compare_results

    if after is None:
        raise UsageError("--check-results has nothing to compare, since no pass ran")
    if before is None:
        raise UsageError(f"--check-results needs a module, and the top-level op is '{after.name}'")
    try:
        report = compare_results(before, after, **options)
    except RewriteError as difference:
        # Only now is the pipeline run again, since its passes may print or count.
        with on_diagnostics(after.context, lambda diagnostic: True):
            check_results(before, pipeline, **options)
        raise difference from None
    if explains:
        for finding in report.findings:
            emit_finding(finding, after.location)
        emit("remark", after.location, f"compared the results of {plural(len(report.compared), 'function')}")
    for name, reason in report.skipped.items():
        emit("remark", _place_of(name, before), f"the results of @{name} were not compared: {reason}")


def _place_of(function: str, module: ir.Module) -> ir.Location:
    symbols = ir.SymbolTable(module.operation)
    if function in symbols:
        return symbols[function].location
    return module.operation.location


def explain_invalid_ir(before: ir.Module | None, after: ir.Operation | None, pipeline: str) -> None:
    """Names the step that made a pipeline fail, if it failed in the verifier."""
    if before is None or after is None or verifies(after):
        return
    with on_diagnostics(after.context, lambda diagnostic: True):
        culprit = blame(before, pipeline, verifies)
    try:
        culprit.after.operation.verify()
    except ir.MLIRError as error:  # type: ignore[attr-defined]
        at = Op(culprit.op, culprit.location)
        notes = [
            error.error_diagnostics[0].message,
            *(f"it may have been {each}" for each in culprit.suspects),
        ]
        notes += culprit.changes
        emit_finding(
            invalid_ir(culprit.actor, culprit.pattern, at, notes, bool(culprit.source)), after.location
        )


def prove_plugin_rules(dialects: Sequence[type[Dialect]], lowering: str | None) -> bool:
    """Prints a verdict on each rule that the plug-ins hold, and returns whether all are proved."""
    with ir.Context(), ir.Location.unknown():
        canonicalizers = []
        for dialect in dialects:
            dialect.load()
            hooks = (
                getattr(op, "get_canonicalization_patterns", None) for op in subclasses(dialect.Operation)
            )
            canonicalizers += [list(hook() or ()) for hook in hooks if hook]
        # This finds a rule wherever it is kept, and nothing from before the plug-ins, which is frozen.
        gc.collect()
        patterns = [each for each in gc.get_objects() if issubclass(type(each), Pattern)]
        rules = sorted((each for each in patterns if each._body is None), key=_place_in_python)
        if not rules:
            raise UsageError("--prove-rules found no rule; name a plug-in that has some with --load")
        counts: Counter[str] = Counter()
        for rule in rules:
            proof = prove_rule(rule, lowering=lowering)
            counts[proof.status] += 1
            print(proof)
    summary = ", ".join(f"{counts[status]:,} {status}" for status in ("proved", "refuted", "unknown"))
    if left := len(patterns) - len(rules):
        summary += f"; {plural(left, 'pattern')} with a Python body left out"
    print(summary)
    return counts["proved"] == len(rules)


def _place_in_python(rule: Pattern) -> tuple[str, int, str]:
    file, _, line = rule._source.rpartition(":")
    return file, int(line), rule.name
