"""Compares one function across two versions of a module."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from mlir import ir

from ..execute.arguments import as_arrays
from ..execute.signature import Parameter
from ..external.generic import why_unreadable
from ..prove.api import prove_refinement
from ..report.report import RewriteError
from ..support.errors import DeadCodeWarning, UsageError
from ..support.folding import held_back
from ..support.pipelines import Transform, transformed
from ..support.walking import MLIRError, first_error, ops_under
from .outcome import Case
from .slices import Function, Slice, functions_of
from .trial import Evidence, Settings, replay, run_trial
from .wording import describe_evidence

_KNOWN_DIALECTS = (
    "affine arith bufferization builtin cf complex func index linalg llvm math memref scf tensor"
)
_KNOWN = tuple(f"{name}." for name in (*_KNOWN_DIALECTS.split(), "tosa", "ub", "vector"))
_PROOF_SECONDS = 2.0

Arguments = Sequence[Sequence[object]]


@dataclass(frozen=True)
class Options:
    settings: Settings
    lowering: Transform | None
    given: dict[str, Arguments]
    prove: bool


class Judgement(NamedTuple):
    inputs: int = 0
    is_proved: bool = False
    evidence: Evidence | None = None
    notes: Sequence[str] = ()
    """What differs, if more than rounding does."""
    reason: str = ""
    """Why there is no judgement."""


class Version:
    """A module, and what the user's lowering makes of it."""

    def __init__(self, module: ir.Module | ir.Operation, lowering: Transform | None) -> None:
        self.module, self._lowering = module.operation, lowering
        self._owners = [module]
        self.sources = functions_of(self.module)

    @cached_property
    def _lowered(self) -> dict[str, Function] | str:
        if self._lowering is None:
            return self.sources
        try:
            self._owners.append(lowered := _lower(self.module, self._lowering))
        except MLIRError as error:
            return f"the lowering fails: {first_error(error)}"
        except RewriteError as error:
            return f"the lowering fails: {error.report.findings[0].summary}"
        return functions_of(lowered.operation)

    @property
    def names(self) -> list[str]:
        """Its functions. Those of a user's dialect may be known as such only once they are lowered."""
        made = {} if isinstance(self._lowered, str) else self._lowered
        return [
            *self.sources,
            *(name for name in made if name not in self.sources and not made[name].is_private),
        ]

    def function(self, name: str) -> Function | str:
        """The lowered function, or why there is none."""
        if isinstance(self._lowered, str):
            return self._lowered
        return self._lowered.get(name, "the lowering removes it" if name in self.sources else "it is gone")

    def source(self, name: str) -> Function:
        found = self.sources.get(name) or self.function(name)
        assert isinstance(found, Function)
        return found


def _lower(module: ir.Operation, lowering: Transform) -> ir.Module:
    """Lowers without folding, unless the lowering does not get through without."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeadCodeWarning)
        try:
            with held_back(module.context):
                lowered = transformed(module, lowering)
            if all(op.name.startswith(_KNOWN) for op in ops_under(lowered.operation)):
                lowered.operation.verify()
                return lowered
        except (MLIRError, RewriteError):
            pass
        lowered = transformed(module, lowering)
    lowered.operation.verify()
    return lowered


class _Incomparable(Exception):
    pass


def judge(name: str, before: Version, after: Version, options: Options) -> Judgement:
    try:
        old, new = _functions(name, before, after)
        if options.prove and (proved := _ask_solver(old, new, shrink=True)):
            return proved
        slices = _slices(name, before, after)
    except _Incomparable as error:
        return Judgement(reason=str(error))
    cases = None
    if name in options.given:
        cases = [
            Case(as_arrays(name, slices[0].signature, arguments), {}) for arguments in options.given[name]
        ]
    verdict = run_trial(*slices, options.settings, cases)
    evidence = verdict.evidence
    notes = describe_evidence(evidence) if evidence and not evidence.difference.is_rounding else ()
    return Judgement(verdict.inputs, evidence=evidence, notes=notes, reason=verdict.reason)


def judge_again(
    name: str, before: Version, after: Version, earlier: Judgement, options: Options
) -> Judgement:
    """Whether another version is wrong in the way that `earlier` found."""
    try:
        if earlier.evidence is None:
            proved = _ask_solver(*_functions(name, before, after), shrink=False)
            return proved or Judgement(reason="the solver cannot tell")
        old, new = _slices(name, before, after)
    except _Incomparable as error:
        return Judgement(reason=str(error))
    try:
        difference = None if old.text == new.text else replay(new, earlier.evidence, options.settings)
    except UsageError as error:
        return Judgement(reason=str(error))
    return Judgement(1, notes=[str(difference)] if difference else ())


def _functions(name: str, before: Version, after: Version) -> tuple[Function, Function]:
    old, new = before.function(name), after.function(name)
    for version in before, after:
        if name in version.sources and (reason := why_unreadable(version.sources[name].op)):
            raise _Incomparable(reason)
    if isinstance(old, str):
        raise _Incomparable(old)
    if isinstance(new, str):
        raise _Incomparable(f"after the change, {new}")
    return old, new


def _ask_solver(old: Function, new: Function, shrink: bool) -> Judgement | None:
    if {old.op.name, new.op.name} != {"func.func"} or old.op.context is not new.op.context:
        return None
    proof = prove_refinement(old.op, new.op, time_limit=_PROOF_SECONDS, shrink=shrink)
    if proof.counterexample is not None:
        return Judgement(notes=[proof.counterexample.summary, *proof.counterexample.notes])
    return Judgement(is_proved=True) if proof.status == "proved" else None


def _slices(name: str, before: Version, after: Version) -> tuple[Slice, Slice]:
    old, new = _functions(name, before, after)
    # A function that no longer mentions a global may have lost its store.
    globals = [*old.globals_used(), *new.globals_used()]
    try:
        first = old.slice(before.source(name), globals)
        second = new.slice(old if old.op.name == "func.func" else before.source(name), globals)
    except UsageError as error:
        raise _Incomparable(str(error)) from None
    for was, now in zip(first.signature, second.signature, strict=True):
        if len(was) != len(now) or not all(map(_is_like, was, now)):
            was_types, now_types = (", ".join(each.name for each in side) for side in (was, now))
            raise _Incomparable(f"its signature had ({was_types}), and now has ({now_types})")
    if not all(map(_takes_all, first.signature.arguments, second.signature.arguments)):
        raise _Incomparable("the shapes of its arguments have changed")
    # Only what both have alike can be given the same contents, and compared.
    shared = {
        name: each
        for name, each in first.globals.items()
        if name in second.globals
        and _is_like(each.parameter, second.globals[name].parameter)
        and each.parameter.shape == second.globals[name].parameter.shape
    }
    if lost := [name for name, each in first.globals.items() if name not in shared and not each.is_known]:
        raise _Incomparable(f"the global @{lost[0]} has changed")
    return replace(first, globals=shared), replace(
        second, globals={name: second.globals[name] for name in shared}
    )


def _is_like(was: Parameter, now: Parameter) -> bool:
    """A tensor may have become a memref, and an `index` an `i64`."""
    same_form = was.form == now.form or (was.form, now.form) == ("tensor", "memref")
    return same_form and (was.element.dtype, was.element.bits) == (now.element.dtype, now.element.bits)


def _takes_all(was: Parameter, now: Parameter) -> bool:
    if was.shape is None or now.shape is None:
        return now.shape is None
    return len(was.shape) == len(now.shape) and all(
        new in (None, old) for old, new in zip(was.shape, now.shape, strict=True)
    )
