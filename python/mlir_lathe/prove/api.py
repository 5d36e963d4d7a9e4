"""The prover's entry points. They import the solver only when they are called, as most programs never do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from mlir import ir

from ..rewrite.pattern_set import PatternSet
from ..rewrite.patterns import Pattern
from ..support.errors import UsageError
from .proof import Proof

if TYPE_CHECKING:
    from ..rewrite.pattern_set import Patterns


def _check_time_limit(seconds: object) -> None:
    if not isinstance(seconds, int | float) or not seconds > 0:
        raise UsageError(f"`time_limit` must be a positive number of seconds, not {seconds!r}")


def prove_refinement(
    before: ir.Module | ir.Operation | ir.OpView,
    after: ir.Module | ir.Operation | ir.OpView,
    *,
    lowering: str | Callable[[ir.Module], object] | None = None,
    time_limit: float = 10.0,
    shrink: bool = True,
    tolerance: float = 0,
    finite_inputs: bool = False,
) -> Proof:
    """Whether `after` may replace `before`, for every input. They are two modules, or two functions.

    `lowering` is a pipeline or a function that takes copies of both down to ops with a meaning. `time_limit`
    is the solver's CPU time for each function. Without `shrink`, a counterexample is the first one found.
    A float result may be off by `tolerance`: relatively, or absolutely if it is below 1. With
    `finite_inputs`, no argument is NaN or infinite.
    """
    from .functions import Question, prove_functions

    _check_time_limit(time_limit)
    if not isinstance(tolerance, int | float) or not tolerance >= 0:
        raise UsageError(f"`tolerance` must be a number that is not negative, not {tolerance!r}")
    return prove_functions(before, after, lowering, Question(time_limit, shrink, tolerance, finite_inputs))


def prove_rule(
    rule: Pattern,
    *,
    types: Sequence[str | ir.Type] | None = None,
    lowering: str | Callable[[ir.Module], object] | None = None,
    time_limit: float = 10.0,
) -> Proof:
    """Whether the replacement refines the match, for all values, constants, flags and predicates.

    `types` are those to try where the rule leaves one open. `lowering` is a pipeline or a function that gives
    your own ops their meaning; load their dialect in the current context. `time_limit` is the solver's CPU
    time for each choice of types.
    """
    from .rules import prove_pattern

    if not isinstance(rule, Pattern):
        raise UsageError(f"expected what lathe.rule makes, not {rule!r}; lathe.prove_rules takes several")
    _check_time_limit(time_limit)
    return prove_pattern(rule, types, lowering, time_limit)


def prove_rules(
    rules: Patterns,
    *,
    types: Sequence[str | ir.Type] | None = None,
    lowering: str | Callable[[ir.Module], object] | None = None,
    time_limit: float = 10.0,
    check: bool = True,
) -> list[Proof]:
    """Proves each rule of a list or set. With `check`, raises `AssertionError` unless all are proved.

    MLIR's own sets of patterns are left out.
    """
    __tracebackhide__ = True
    patterns = [source for source in PatternSet(rules) if isinstance(source, Pattern)]
    if check and not patterns:
        raise UsageError("there are no rules to prove")
    proofs = [prove_rule(rule, types=types, lowering=lowering, time_limit=time_limit) for rule in patterns]
    if check and (failed := [str(proof) for proof in proofs if not proof]):
        raise AssertionError("\n\n".join([f"{len(failed)} of {len(proofs)} rules are not proved", *failed]))
    return proofs
