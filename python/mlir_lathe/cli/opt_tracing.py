"""Traces one run of a pass through its actions."""

from __future__ import annotations

from dataclasses import dataclass

from mlir import ir

from .. import _lathe
from ..events.records import PatternId
from ..findings.finding import Finding
from ..report.actions import Around, noting_errors, unobserved
from ..trace.builder import Root, TraceBuilder
from ..trace.trace import Trace
from .opt_parts import Part


@dataclass
class _Attempt:
    root: Root
    address: int
    pattern: PatternId
    has_applied: bool = False
    """Whether the conversion has gone on to the ops that the pattern made."""


class Tracing(Part):
    _OPS_READ = 100_000_000
    """After so many, all that the pass goes on to do is one step."""

    def __init__(self, name: str, root: ir.Operation) -> None:
        super().__init__(name, root)
        self._builder = TraceBuilder(root, pass_name=name)
        self._in_iteration = self._in_conversion = False
        self._open: list[_Attempt] = []
        self._declined: _Attempt | None = None
        """The last attempt, if it changed nothing. In a conversion it may yet have replaced its op."""

    def _keep_unannounced(self, kind: str = "") -> None:
        if self._work < self._OPS_READ and self._has_changed():
            self._builder.sync(kind or ("driver" if self._in_iteration else "pass"))

    def _keep_decline(self) -> None:
        if last := self._declined:
            self._builder.decline(last.root, last.pattern.name, source=last.pattern.source)
        self._declined = None

    def _keep_step(self, attempt: _Attempt) -> bool:
        if not self._has_changed():
            return False
        if attempt.has_applied and self._in_conversion:
            self._builder.sync("rollback")
        else:
            self._builder.step("pattern", attempt.root, attempt.pattern.name, attempt.pattern.source)
        return True

    def around_transform(self, op: ir.Operation) -> Around:
        if self._open or self._work >= self._OPS_READ:
            yield True
            return
        self._keep_unannounced()
        yield True
        if self._has_changed():
            place = _lathe.describe_location(op.location)
            self._builder.step("pattern", Root(op.name, place), op.name, place)

    def around_iteration(self, number: int) -> Around:
        if self._open:
            yield True
            return
        self._keep_unannounced("driver" if number > 1 else "")
        self._in_iteration = True
        yield True
        self._keep_unannounced()
        self._in_iteration = False

    def around_conversion(self) -> Around:
        self._keep_unannounced()
        outer, self._in_conversion = self._in_conversion, True
        with noting_errors(self._root.context) as errors:
            yield True
        if errors:
            self._keep_decline()
        self._declined = None
        self._keep_unannounced("rollback" if errors else "commit")
        self._in_conversion = outer

    def around_attempt(self, pattern: PatternId, op: ir.Operation) -> Around:
        if self._work >= self._OPS_READ or (self._open and not self._in_conversion):
            yield True
            return
        if self._declined and self._declined.address == hash(op):
            self._keep_decline()
        elif self._open and not self._open[-1].has_applied:
            self._keep_step(self._open[-1])
            self._open[-1].has_applied = True
        else:
            self._keep_unannounced("driver" if self._in_conversion else "")
        attempt = _Attempt(self._builder.identify(op), hash(op), pattern)
        self._declined = None
        self._open.append(attempt)
        yield True
        self._open.pop()
        self._declined = None if self._keep_step(attempt) or attempt.has_applied else attempt
        if not self._in_conversion:
            self._keep_decline()

    def around_user_pattern(self, pattern: PatternId) -> Around:
        if self._open:
            self._open[-1].pattern = pattern
        return unobserved()

    def trace(self, findings: list[Finding]) -> Trace:
        self._builder.sync("pass")
        return self._builder.finish(findings)
