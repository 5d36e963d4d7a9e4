"""Compares one function across two versions of a module."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from mlir import ir

from ..execute.evaluation import cast
from ..execute.signature import Parameter, Signature
from ..external.generic import why_unreadable
from ..prove.api import prove_refinement
from ..prove.proof import Counterexample
from ..support.errors import UsageError
from .bench import Bench, in_child, in_one_child
from .comparison import Inconclusive
from .options import Options
from .pair import Pair
from .scalable import VSCALES
from .search import run_trial
from .slices import Function, Slice
from .trial import Trial
from .verdict import Evidence, Incomparable, Verdict
from .versions import Version

_PROOF_SECONDS = 2.0
_HINT_SECONDS = 1.0
_SURELY_MORE_THAN_ROUNDING = 2.0**-5
_MOST_WRITERS = 8


class _Lost(Exception):
    """The change has removed something that other modules can use."""


def judge(name: str, before: Version, after: Version, options: Options | None = None) -> Verdict:
    return judge_all([(name, before, after)], options or before.options)[0]


def judge_all(functions: Sequence[tuple[str, Version, Version]], options: Options) -> list[Verdict]:
    """Each is a name and the two versions that have it. Together they cost less than one by one."""
    prepared = [_prepare(*function, options) for function in functions]
    pairs = [each for each in prepared if isinstance(each, Pair)]
    verdicts: list[Verdict | None] = [None] * len(pairs)
    if len(pairs) > 1 and not options.shared_libs:
        pieces = [piece for pair in pairs for piece in (pair.before, pair.after)]
        verdicts = in_one_child([partial(run_trial, pair) for pair in pairs], pieces, options.time_limit)
    found = iter(verdicts)
    return [
        _completed(next(found) or _run(each), each, before, after) if isinstance(each, Pair) else each
        for each, (_, before, after) in zip(prepared, functions, strict=True)
    ]


def _prepare(name: str, before: Version, after: Version, options: Options) -> Pair | Verdict:
    """Returns a verdict if that needs no run."""
    try:
        hints: Sequence[Counterexample] = ()
        if options.prove and name not in (options.reference or ()):
            verdict, hints = _ask_solver(*_functions(name, before, after), options, shrink=True)
            if verdict:
                return verdict
        pair = pair_of(name, before, after, options)
        for hint in hints:
            if (call := _call_of(hint, pair)) and (verdict := _run(replace(pair, calls=[call]))).notes:
                return verdict
        return pair
    except Incomparable as error:
        return Verdict(reason=str(error))
    except _Lost as error:
        return Verdict(notes=[str(error)])


def _completed(verdict: Verdict, pair: Pair, before: Version, after: Version) -> Verdict:
    if pair.vscale and not verdict.notes and not pair.is_unchanged:
        return _with_other_vscales(verdict, pair, before, after)
    if verdict.missed_edges and not verdict.remarks and (hint := _hint(pair, before, after)):
        hinted = _run(replace(pair, calls=[hint]))
        return hinted._replace(inputs=verdict.inputs + 1) if hinted.notes else verdict
    return verdict


def _with_other_vscales(verdict: Verdict, first: Pair, before: Version, after: Version) -> Verdict:
    verdicts = {first.vscale: verdict}
    for vscale in VSCALES[1:]:
        try:
            pair = pair_of(first.name, before, after, first.options, vscale=vscale)
        except Incomparable as error:
            verdicts[vscale] = Verdict(reason=str(error))
            continue
        # The user's vectors have one length.
        if pair.calls is None or pair.before.signature.arguments == first.before.signature.arguments:
            verdicts[vscale] = _run(pair)
            if verdicts[vscale].notes:
                return verdicts[vscale]
    compared = [each for each in verdicts.values() if not each.reason]
    if not compared:
        return verdict
    gaps = [f"with vscale = {vscale}, {each.reason}" for vscale, each in verdicts.items() if each.reason]
    shortfall = "; ".join(filter(None, [compared[0].shortfall, *gaps]))
    return compared[0]._replace(inputs=sum(each.inputs for each in compared), shortfall=shortfall)


def _run(pair: Pair) -> Verdict:
    try:
        return in_child(partial(run_trial, pair), [pair.before, pair.after], pair.options.time_limit)
    except Incomparable as error:
        return Verdict(reason=str(error))


def judge_again(name: str, before: Version, after: Version, earlier: Verdict) -> Verdict:
    """Whether another version is wrong in the way that `earlier` found."""
    options = before.options
    try:
        is_by_solver = earlier.evidence is None and options.prove
        if is_by_solver and (
            proof := _ask_solver(*_functions(name, before, after), options, shrink=False)[0]
        ):
            return proof
        vscale = (earlier.evidence and earlier.evidence.vscale) or VSCALES[0]
        pair = pair_of(name, before, after, options, with_writers=False, vscale=vscale)
        if earlier.evidence is None:
            return Verdict(reason="the solver cannot tell") if is_by_solver else Verdict()
        if pair.is_unchanged:
            return Verdict(1)
        return in_child(partial(_replay, pair, earlier.evidence), [pair.after], options.time_limit)
    except Incomparable as error:
        return Verdict(reason=str(error))
    except _Lost as error:
        return Verdict(notes=[str(error)])


def _replay(pair: Pair, evidence: Evidence, bench: Bench) -> Verdict:
    try:
        difference = Trial(bench, pair).replay(evidence)
    except Inconclusive as error:
        return Verdict(reason=str(error))
    return Verdict(1, notes=[difference.text] if difference else ())


def _function(name: str, version: Version, when: str = "") -> Function:
    if name in version.sources and (reason := why_unreadable(version.sources[name].op)):
        raise Incomparable(reason)
    if isinstance(function := version.function(name), str):
        raise Incomparable(when + function)
    return function


def _functions(name: str, before: Version, after: Version) -> tuple[Function, Function]:
    return _function(name, before), _function(name, after, "after the change, ")


def _ask_solver(
    old: Function, new: Function, options: Options, shrink: bool
) -> tuple[Verdict | None, list[Counterexample]]:
    """Returns a verdict, or else inputs on which floats differ. A run must tell whether that is rounding."""
    if {old.op.name, new.op.name} != {"func.func"} or old.op.context is not new.op.context:
        return None, []
    hints: list[Counterexample] = []
    for tolerance in 0, options.tolerance or _SURELY_MORE_THAN_ROUNDING:
        proof = prove_refinement(
            old.op,
            new.op,
            time_limit=_PROOF_SECONDS,
            shrink=shrink,
            tolerance=tolerance,
            finite_inputs=options.finite_inputs,
        )
        if proof and not hints:
            return Verdict(is_proved=True), []
        # The solver does not know which values the user rules out.
        if (example := proof.counterexample) is None or options.valid_values:
            break
        if not hints and (options.tolerance == 0 or not example.is_numeric):
            return Verdict(notes=[example.summary, *example.notes]), []
        hints.append(example)
    return None, hints


def _call_of(example: Counterexample, pair: Pair) -> Sequence[object] | None:
    """The arguments that the solver has found. Zero stands for poison, and a dynamic size is 1."""
    parameters = pair.before.signature.arguments
    if len(example.inputs) != len(parameters) or not all(
        each.form != "memref" and each.shape is not None for each in parameters
    ):
        return None
    arguments = []
    for parameter, given in zip(parameters, example.inputs.values(), strict=True):
        numbers = [
            0 if each == "poison" else each for each in (given if isinstance(given, list) else [given])
        ]
        shape = [1 if size is None else size for size in parameter.shape or ()]
        arguments.append(np.resize(cast(numbers, parameter.element), shape))
    return arguments


def _hint(pair: Pair, before: Version, after: Version) -> Sequence[object] | None:
    """An input from the solver, for a function of integers with a comparison that no run had at its edge."""
    parameters = pair.before.signature.arguments
    if pair.reference or pair.options.prove or any(each is not None for each in pair.valid):
        return None
    if not all(each.form == "scalar" and each.element.kind == "integer" for each in parameters):
        return None
    old, new = _functions(pair.name, before, after)
    if {old.op.name, new.op.name} != {"func.func"} or old.op.context is not new.op.context:
        return None
    example = prove_refinement(old.op, new.op, time_limit=_HINT_SECONDS, shrink=False).counterexample
    return None if example is None else _call_of(example, pair)


def pair_of(
    name: str,
    before: Version,
    after: Version,
    options: Options,
    with_writers: bool = True,
    vscale: int = VSCALES[0],
) -> Pair:
    """Raises `Incomparable` if the two versions cannot be given the same inputs."""
    reference, writers = (options.reference or {}).get(name), []
    try:
        if reference:
            second = _function(name, after, "after the change, ").slice(before.source(name), vscale)
            first = replace(second, signature=_signature_for_reference(before.source(name), second))
        else:
            first, second = _slices(name, before, after, vscale)
            if with_writers and first.digest != second.digest:
                writers = _writers(_functions(name, before, after), first, vscale)
    except UsageError as error:
        raise Incomparable(str(error)) from None
    calls = options.calls_of(name, before.is_helper(name))
    valid = _valid_values(before.source(name), first.signature, options)
    is_scalable = first.facts.is_scalable or second.facts.is_scalable
    return Pair(
        name, first, second, options, calls, reference, valid, writers, vscale if is_scalable else None
    )


def _signature_for_reference(source: Function, lowered: Slice) -> Signature:
    """A tensor that has become a memref is still no business of the caller's afterwards."""
    try:
        signature = Signature.of(source.op)
        _check_signatures(signature, lowered.signature)
    except (UsageError, Incomparable):
        return lowered.signature
    return signature


def _valid_values(source: Function, signature: Signature, options: Options) -> list[Sequence[float] | None]:
    if options.valid_values is None:
        return []
    types = [argument.type for argument in source.op.regions[0].blocks[0].arguments]
    valid = [
        options.valid_values(each.element_type if isinstance(each, ir.ShapedType) else each) for each in types
    ]
    for type, numbers in zip(types, valid, strict=True):
        if not (
            numbers is None or (isinstance(numbers, Sequence) and numbers and not isinstance(numbers, str))
        ):
            raise UsageError(
                f"for {type}, valid_values must give None or a range or list of numbers, not {numbers!r}"
            )
    if len(types) != len(signature.arguments) and any(each is not None for each in valid):
        raise Incomparable("the lowering changes the number of its arguments, so valid_values does not apply")
    return valid if len(types) == len(signature.arguments) else []


def _slices(name: str, before: Version, after: Version, vscale: int) -> tuple[Slice, Slice]:
    old, new = _functions(name, before, after)
    # A function that no longer mentions a global may have lost its store.
    globals = [*old.globals_used(), *new.globals_used()]
    first = old.slice(before.source(name), vscale, globals)
    second = new.slice(old if old.op.name == "func.func" else before.source(name), vscale, globals)
    _check_signatures(first.signature, second.signature)
    # Only what both have alike can be given the same contents, and compared.
    shared = {}
    for symbol, was in first.globals.items():
        now = second.globals.get(symbol)
        if now and _is_like(was.parameter, now.parameter) and was.parameter.shape == now.parameter.shape:
            shared[symbol] = replace(was, is_observed=was.is_public or new.is_read_here(symbol))
        elif was.is_public and was.is_known and not new.has_symbol(symbol):
            raise _Lost(f"it used the public global @{symbol}, which is gone")
        elif was.is_public or not was.is_known:
            raise Incomparable(f"the global @{symbol} has changed")
        elif not new.has_symbol(symbol):  # The original may still read what its earlier calls left there.
            shared[symbol] = replace(was, is_observed=False)
    alike = {symbol: second.globals[symbol] for symbol in shared if symbol in second.globals}
    return replace(first, globals=shared), replace(second, globals=alike)


def _writers(functions: tuple[Function, Function], piece: Slice, vscale: int) -> list[Slice | None]:
    old, new = functions
    private = [name for name, each in piece.globals.items() if each.is_known and not each.is_public]
    read = [name for name in private if old.reads(name) or new.reads(name)]
    writers = old.writers_of(read) if read else []
    try:
        return (
            [each.slice(each, vscale, private) for each in writers]
            if len(writers) <= _MOST_WRITERS
            else [None]
        )
    except UsageError:
        return [None]


def _check_signatures(first: Signature, second: Signature) -> None:
    for was, now in zip(first, second, strict=True):
        if len(was) != len(now) or not all(map(_is_like, was, now)):
            was_types, now_types = (", ".join(each.name for each in side) for side in (was, now))
            raise Incomparable(f"its signature had ({was_types}), and now has ({now_types})")
    if not all(map(_takes_all, first.arguments, second.arguments)):
        raise Incomparable("the shapes of its arguments have changed")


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
