"""Proves all the rules that a program has defined, wherever it keeps them."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Callable, Iterable

from ..dialect.dialect import Dialect
from ..findings.finding import plural
from ..rewrite.patterns import Pattern, live_patterns
from ..support.errors import UsageError
from .api import prove_rule


def prove_loaded_rules(
    dialects: Iterable[type[Dialect]], lowering: str | None, say: Callable[[object], None]
) -> bool:
    """Loads `dialects`, says each verdict and a summary, and returns whether all rules are proved."""
    canonicalizers = []
    for dialect in dialects:
        dialect.load()
        pending = [dialect.Operation]
        for op in pending:
            pending += op.__subclasses__()
            canonicalizers += list(getattr(op, "get_canonicalization_patterns", tuple)() or ())
    gc.collect()  # A rule that nothing holds is never applied.
    patterns = list(live_patterns)
    rules = sorted((each for each in patterns if each._body is None), key=_place_in_python)
    if not rules:
        raise UsageError("--prove-rules found no rule; name a plug-in that has some with --load")
    counts: Counter[str] = Counter()
    for rule in rules:
        proof = prove_rule(rule, lowering=lowering)
        counts[proof.status] += 1
        say(proof)
    summary = ", ".join(f"{counts[status]:,} {status}" for status in ("proved", "refuted", "unknown"))
    if left := len(patterns) - len(rules):
        summary += f"; {plural(left, 'pattern')} with a Python body left out"
    say(summary)
    return counts["proved"] == len(rules)


def _place_in_python(rule: Pattern) -> tuple[str, int, str]:
    file, _, line = rule._source.rpartition(":")
    return file, int(line), rule.name
