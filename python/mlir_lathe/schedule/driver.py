"""MLIR's transform interpreter as a driver, in which each transform op is a step."""

from __future__ import annotations

import mmap
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from mlir import ir

from .. import _lathe
from ..events.records import Op, Outcome
from ..findings.finding import Finding
from ..findings.schedules import matches_nothing, transform_broke_ir, transform_said
from ..passes.survival import find_crash
from ..report import observe
from ..report.actions import Around, is_error, listening, on_diagnostics, sketch
from ..report.report import Report, RewriteError
from ..rewrite.running import Checks
from ..rewrite.running import Root as Payload
from ..support.errors import UsageError
from ..support.walking import erase_blocks, top_of, why_invalid
from ..trace.builder import Root, TraceBuilder
from .failures import Failures, read_diagnostic
from .scripts import Script, copy_around, load_script

TIME_LIMIT = 300

_SUCCEEDS, _FAILS, _BREAKS_THE_IR = range(3)


class _Run(Failures):
    """One run of the script at `entry`. With `verifies_steps`, it knows which step broke the IR."""

    def __init__(self, entry: ir.Operation, checks: Checks, verifies_steps: bool, traces: bool) -> None:
        super().__init__()
        self._entry, self._checks, self._verifies_steps, self._traces = entry, checks, verifies_steps, traces
        self._builder: TraceBuilder | None = None
        self._step: int | None = None
        self._tried: Counter[str] = Counter()
        self._declined: Counter[str] = Counter()
        self._broken: Finding | None = None
        self._remarks: list[Finding] = []
        self.is_invalid = False

    def apply(self, payload: ir.Operation, atomic: bool = False) -> Report:
        """With `atomic`, a failure is reported as undone. To undo it is left to the caller."""
        top = self._top = top_of(payload)
        before = _lathe.digest(top, locations=False)[0]
        self._builder = TraceBuilder(top) if self._traces else None
        outer = observe.driver_listener.get()
        with on_diagnostics(top.context, self._note), listening(top.context, self):
            observe.driver_listener.set(outer)  # It also hears of our drivers in the script's passes.
            succeeded = _lathe.apply_transform(payload, self._entry)

        findings = []
        if self._broken and (succeeded or self._checks == "full"):
            findings.append(self._broken)
        elif not succeeded:
            findings.append(replace(self.finding(top, sketch(self._entry)), step=self._step))
        elif self._checks != "off" and (complaint := why_invalid(top)):
            findings.append(transform_broke_ir(sketch(self._entry), complaint))
            self.is_invalid = True
        if succeeded:
            self._remarks += [transform_said(sketch(self._entry), each, "warning") for each in self.errors]
        findings += sorted(dict.fromkeys(self._remarks), key=lambda finding: finding.severity != "warning")
        counts = [
            ((name, "", ""), tried, tried - self._declined[name]) for name, tried in self._tried.items()
        ]
        undone = atomic and any(finding.severity == "error" for finding in findings)
        changed = not undone and _lathe.digest(top, locations=False)[0] != before
        trace = self._builder.finish(findings, undone=undone) if self._builder else None
        return Report(Outcome(changed, counts=counts), (), findings, trace)

    def _note(self, diagnostic: ir.Diagnostic) -> bool:
        message = read_diagnostic(diagnostic)
        if is_error(diagnostic):
            self.errors.append(message)
        else:
            step = self.running[-1] if self.running else sketch(self._entry)
            is_warning = diagnostic.severity == ir.DiagnosticSeverity.WARNING
            self._remarks.append(transform_said(step, message, "warning" if is_warning else "remark"))
        return True

    def around_transform(self, op: ir.Operation) -> Around:
        if self._broken and self._checks == "full":
            yield False
            return
        step = sketch(op)
        self._tried[step.name] += 1
        count = self._tried.total()
        if step.name == "transform.structured.match" and not op.context.allow_unregistered_dialects:
            self._look_for_misspelling(op)
        yield from super().around_transform(op)
        if self._builder and self._tried.total() == count:
            place = _lathe.describe_location(step.location)
            self._step = self._builder.step("pattern", Root(step.name, place), step.name, place)
        elif self._builder:
            self._builder.sync()
        if self._verifies_steps:
            self._verify_after(step)

    def _look_for_misspelling(self, match: ir.Operation) -> None:
        """Its handle would be empty, and all that is done to that would succeed."""
        listed: Any = dict(match.attributes.items()).get("ops", ())
        for name in (each.value for each in listed):
            if not match.context.is_registered_operation(name):
                self._remarks.append(matches_nothing(sketch(match), name))

    def _verify_after(self, step: Op) -> None:
        if not (complaint := why_invalid(self._top)):
            self._broken = None
        elif not self._broken:
            self._broken = replace(transform_broke_ir(step, complaint), step=self._step)

    def around_transform_failure(self, op: ir.Operation, message: str) -> Around:
        self._declined[op.name] += 1
        return super().around_transform_failure(op, message)


def _has_failed(report: Report) -> bool:
    return any(finding.severity == "error" for finding in report.findings)


def _restore(top: ir.Operation, copy: ir.Operation) -> None:
    erase_blocks([block for region in top.regions for block in region])
    for source, region in zip(copy.regions, top.regions, strict=True):
        for block in list(source):
            block.append_to(region)
    for name in [name for name in top.attributes if name not in copy.attributes]:
        del top.attributes[name]
    for name, attribute in copy.attributes.items():
        top.attributes[name] = attribute


def _rehearse(payload: ir.Operation, entry: ir.Operation, checks: Checks, seconds: float) -> int:
    """Runs the script in a child process and says how that went. Raises if it aborts or never ends."""
    outcome = mmap.mmap(-1, 1)

    def work() -> None:
        outcome[0] = _FAILS
        run = _Run(entry, checks, verifies_steps=checks == "full", traces=False)
        report = run.apply(payload)
        outcome[0] = _BREAKS_THE_IR if run.is_invalid else _FAILS if _has_failed(report) else _SUCCEEDS

    if crash := find_crash(payload.context, work, seconds):
        report = Report(Outcome(changed=False), (), [crash])
        observe.publish(report)
        raise RewriteError(report)
    return outcome[0]


def apply_schedule(
    op: Payload,
    script: Script | None = None,
    *,
    entry_point: str = "__transform_main",
    libraries: Iterable[Script] = (),
    checks: Checks = "default",
    trace: bool = False,
    atomic: bool = False,
    time_limit: float = TIME_LIMIT,
) -> Report:
    """Runs a script of the transform dialect on `op`, and names the transform op behind any failure.

    Unless `checks` is "off", the script first runs in a child process, so an op that aborts or never ends
    gives a finding and leaves `op` as it was. What the script calls in Python then runs twice.

    Args:
        script: A module, its text, a path, or the transform op to start at. By default the entry point is
            sought in the module of `op`.
        libraries: Modules with the sequences that the script only declares.
        checks: "default" verifies the input and the result, and "full" the IR after each transform op.
        atomic: On any failure, put the IR back as it was.
        time_limit: The seconds of CPU time after which the script counts as endless.
    """
    _lathe.context_of(op)  # Raises for anything but a live op.
    if checks not in ("off", "default", "full"):
        raise UsageError(f'checks must be "default", "full" or "off", not {checks!r}')
    if not isinstance(trace, bool) or not isinstance(atomic, bool):
        raise UsageError(f"trace and atomic must be True or False, not {trace!r} and {atomic!r}")
    if not isinstance(time_limit, int | float) or not 0 < time_limit < 1e9:
        raise UsageError(f"time_limit must be a positive number of seconds, not {time_limit!r}")
    payload = op.operation
    top = top_of(payload)
    if checks != "off" and (complaint := why_invalid(top)):
        raise UsageError(f"apply_schedule was given invalid IR: {complaint}")

    with payload.context, payload.location:
        loaded = load_script(payload, script, entry_point, libraries)
        observe.announce(())
        foreseen = _SUCCEEDS if checks == "off" else _rehearse(payload, loaded.op, checks, time_limit)
        verifies_steps = checks == "full" or foreseen == _BREAKS_THE_IR
        run = _Run(loaded.op, checks, verifies_steps, trace or observe.wants_trace())
        copy = copy_around(payload) if atomic else None
        # A failure that is foreseen is explained on the copy, so the handles into `op` stay valid.
        spares_payload = copy is not None and foreseen != _SUCCEEDS
        report = None
        try:
            report = run.apply(copy.op if copy and spares_payload else payload, atomic)
            if spares_payload and not _has_failed(report):
                raise UsageError(
                    "the script failed in its trial run and then succeeded: it must repeat itself"
                )
        finally:
            if copy and not spares_payload and (report is None or _has_failed(report)):
                _restore(top, copy.top)
    observe.publish(report)
    if _has_failed(report):
        raise RewriteError(report)
    return report
