"""Proves a rule, for each of its alternatives and each choice of types."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

from mlir import ir

from ..rewrite.pattern_set import compile_patterns
from ..rewrite.patterns import Pattern
from ..rewrite.variants import Variant
from ..support.errors import UsageError
from .coverage import uncovered, unusual_types
from .functions import Lowering
from .instance import Instance
from .operators import Declines
from .program import OutOfReach
from .proof import Counterexample, Proof
from .search import Verdict, decide
from .sketch import USUAL_TYPES, Sketch, Typing, parse
from .terms import Deadline, OutOfTime, Solver

_GUARD = "its Python guard cannot be read"

_SECONDS_FOR_PROBES = 1.0


class _Case(NamedTuple):
    variant: Variant
    sketch: Sketch
    typing: Typing


def _cases(rule: Pattern, types: Sequence[ir.Type] | None) -> dict[tuple[str, ...], list[_Case]]:
    """By the types that they have."""
    cases: dict[tuple[str, ...], list[_Case]] = {}
    for variant in rule._variants:
        assert variant.match
        sketch = Sketch(variant.match)
        for typing in sketch.typings(types):
            chosen = tuple(dict.fromkeys(map(str, sketch.chosen_types(typing))))
            cases.setdefault(chosen, []).append(_Case(variant, sketch, typing))
    return cases


def _decide(cases: list[_Case], lowering: Lowering, limit: float) -> Verdict | None:
    """The worst of their verdicts, or None if the rule applies in none."""
    verdicts = []
    for case in cases:
        try:
            instance = Instance(*case, lowering)
            inputs = instance.inputs
            if Solver(inputs.terms, inputs.assumption).satisfiable(Deadline(limit)):
                verdicts.append(decide(instance.before, instance.after, inputs, limit, shrink=True))
        except Declines:
            continue
        except OutOfReach as error:
            verdicts.append(Verdict(reason=str(error)))
        except OutOfTime:
            verdicts.append(Verdict.out_of_time(limit))
        if verdicts and (verdicts[-1].counterexample or verdicts[-1].timed_out):
            return verdicts[-1]
    return max(verdicts, key=lambda verdict: verdict.reason is not None, default=None)


def _probe(rule: Pattern, lowering: Lowering, limit: float) -> Counterexample | None:
    """Looks briefly for a counterexample at the types where a rule that holds for the usual ones may not."""
    deadline = Deadline(min(limit, _SECONDS_FOR_PROBES))
    for types in unusual_types(rule):
        with suppress(OutOfReach):
            for chosen, cases in _cases(rule, [parse(ir.Type, type) for type in types]).items():
                if deadline():
                    return None
                if set(chosen) <= set(USUAL_TYPES):
                    continue
                verdict = _decide(cases, lowering, min(limit, _SECONDS_FOR_PROBES) / 10)
                if verdict and verdict.counterexample:
                    return replace(verdict.counterexample, types=chosen)
    return None


def _refuted(rule: Pattern, proof: Proof, example: Counterexample) -> Proof:
    if rule._guard is not None:
        reason = f"{_GUARD}, and without it the rule is wrong: {example.summary}"
        advice = "help: say the condition with `where=`, which can be proved"
        return replace(proof, status="unknown", reason=reason, notes=(*example.notes, advice))
    widths = [int(type[1:]) for type in example.types if type[1:].isdigit() and type[0] == "i"]
    notes: tuple[str, ...] = ()
    if proof.proved and widths and (min(widths) < 8 or max(widths) > 64):
        condition = f"> {min(widths)}" if min(widths) < 8 else "<= 64"
        odd = min(widths) if min(widths) < 8 else max(widths)
        notes = (f"help: a condition such as `where=x.bit_width() {condition}` leaves i{odd} out",)
    return replace(proof, status="refuted", counterexample=example, notes=notes)


def _prove(rule: Pattern, types: Sequence[ir.Type] | None, lowering: Lowering, limit: float) -> Proof:
    proof = Proof(f"rule '{rule.name}' ({rule._source})", "unknown")
    try:
        all_cases = _cases(rule, types)
    except OutOfReach as error:
        return replace(proof, reason=str(error))
    # A rule that the drivers would refuse is refused here in the same words.
    compile_patterns(rule, ir.Location.unknown().context)
    unknown: dict[str, list[str]] = {}
    has_timed_out = False
    for chosen, cases in all_cases.items():
        # What was too hard is no easier when wider, but an easy counterexample should still be found.
        verdict = _decide(cases, lowering, limit / 10 if has_timed_out else limit)
        if verdict is None:
            continue
        if verdict.counterexample:
            return _refuted(rule, proof, replace(verdict.counterexample, types=chosen))
        if verdict.reason:
            unknown.setdefault(verdict.reason, []).append("/".join(chosen))
            has_timed_out |= verdict.timed_out
        else:
            proof = replace(proof, proved=(*proof.proved, "/".join(chosen)))

    if types is None and (example := _probe(rule, lowering, limit)):
        return _refuted(rule, proof, example)
    if unknown:
        return replace(proof, reason="; ".join(f"for {', '.join(at)}, {why}" for why, at in unknown.items()))
    if not proof.proved:
        tried = "the usual types" if types is None else "these types"
        reason = f"it never applies at {tried}: an op does not verify, or `where` never holds"
        return replace(proof, reason=reason, notes=("help: name types that fit it, as `types`",))
    notes = () if rule._guard is None else (f"{_GUARD}, and the proof does not need it",)
    sketches = [case.sketch for cases in all_cases.values() for case in cases]
    gaps = uncovered(rule, proof.proved, types is None, any(sketch.has_open_type for sketch in sketches))
    return replace(proof, status="proved", notes=notes, uncovered=gaps)


def prove_pattern(
    rule: Pattern, types: Sequence[str | ir.Type] | None, lowering: Lowering, time_limit: float
) -> Proof:
    if types is not None and not (isinstance(types, list | tuple) and types):
        raise UsageError(f"`types` must be a list of one or more types or their texts, not {types!r}")
    if rule._body is not None:
        notes = ("help: lathe.check_results(module, transform, prove=True) proves what it does to a module",)
        return Proof(str(rule), "unknown", reason="a Python function cannot be read", notes=notes)
    with nullcontext() if ir.Context.current else ir.Context(), ir.Location.unknown():
        parsed = None if types is None else [parse(ir.Type, type) for type in types]
        return _prove(rule, parsed, lowering, time_limit)
