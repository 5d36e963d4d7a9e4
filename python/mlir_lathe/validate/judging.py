"""Compares one function across two versions of a module."""

from __future__ import annotations

from dataclasses import replace

from ..execute.arguments import as_arrays
from ..execute.signature import Parameter
from ..external.generic import why_unreadable
from ..prove.api import prove_refinement
from ..support.errors import UsageError
from .options import Options
from .outcome import Case
from .slices import Function, Slice
from .trial import replay, run_trial
from .verdict import Verdict
from .versions import Version

_PROOF_SECONDS = 2.0


class _Incomparable(Exception):
    pass


def judge(name: str, before: Version, after: Version, options: Options | None = None) -> Verdict:
    options = options or before.options
    try:
        old, new = _functions(name, before, after)
        if options.prove and (proved := _ask_solver(old, new, shrink=True)):
            return proved
        slices = _slices(name, before, after)
    except _Incomparable as error:
        return Verdict(reason=str(error))
    calls = options.calls_of(name, before.is_helper(name))
    cases = (
        None if calls is None else [Case(as_arrays(name, slices[0].signature, each), {}) for each in calls]
    )
    return run_trial(*slices, options, cases)


def judge_again(name: str, before: Version, after: Version, earlier: Verdict) -> Verdict:
    """Whether another version is wrong in the way that `earlier` found."""
    try:
        if earlier.evidence is None:
            proved = _ask_solver(*_functions(name, before, after), shrink=False)
            return proved or Verdict(reason="the solver cannot tell")
        old, new = _slices(name, before, after)
    except _Incomparable as error:
        return Verdict(reason=str(error))
    try:
        difference = None if old.text == new.text else replay(new, earlier.evidence, before.options)
    except UsageError as error:
        return Verdict(reason=str(error))
    return Verdict(1, notes=[difference.text] if difference else ())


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


def _ask_solver(old: Function, new: Function, shrink: bool) -> Verdict | None:
    if {old.op.name, new.op.name} != {"func.func"} or old.op.context is not new.op.context:
        return None
    proof = prove_refinement(old.op, new.op, time_limit=_PROOF_SECONDS, shrink=shrink)
    if proof.counterexample is not None:
        return Verdict(notes=[proof.counterexample.summary, *proof.counterexample.notes])
    return Verdict(is_proved=True) if proof.status == "proved" else None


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
