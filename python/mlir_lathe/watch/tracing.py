"""Traces one run of a pass through its actions."""

from __future__ import annotations

from dataclasses import dataclass, field

from mlir import ir

from ..events.actions import (
    Action,
    AttemptBegan,
    AttemptEnded,
    ConversionBegan,
    ConversionEnded,
    DriverEnded,
    PassEnded,
    UserPatternBegan,
)
from ..events.causes import Cause, Causes
from ..events.records import PatternId
from ..findings.finding import Finding
from ..trace.builder import Root, TraceBuilder
from ..trace.mirror import Edit
from ..trace.trace import Trace
from .parts import Lookout, Part

_MOST_OPS_READ = 100_000_000
"""After so many, all that the pass goes on to do is one step."""


class _Watch:
    def __init__(self, name: str, root: ir.Operation) -> None:
        self.builder, self.lookout = TraceBuilder(root, pass_name=name), Lookout(root)

    @property
    def is_weary(self) -> bool:
        return self.lookout.ops_read >= _MOST_OPS_READ

    def edits(self) -> list[Edit] | None:
        """None if nothing has changed. They are empty once the trace has reached its cap."""
        return self.builder.compare() if self.lookout.has_changed() else None


@dataclass
class _Step:
    kind: str
    pattern: PatternId | None = None
    root: Root = field(default_factory=Root)
    edits: list[Edit] | None = None
    digest: int = 0
    """Of the IR before it."""
    has_gone_on: bool = False
    """Whether the conversion has gone on to the ops that the pattern made."""


class _Conversion:
    """Only the commit shows which patterns have replaced their ops, so the steps wait for that."""

    def __init__(self, watch: _Watch) -> None:
        self._watch, self._start = watch, watch.lookout.digest
        self._steps: list[_Step] = []
        self._open: list[_Step] = []

    def hear(self, event: Action) -> None:
        watch = self._watch
        match event if not watch.is_weary else None:
            case AttemptBegan(pattern, op, address):
                self._catch_up()
                if self._open:
                    self._open[-1].has_gone_on = True
                root = watch.builder.root_at(op, address)
                self._steps.append(_Step("pattern", pattern, root, digest=watch.lookout.digest))
                self._open.append(self._steps[-1])
            case UserPatternBegan(pattern) if self._open:
                self._open[-1].pattern = pattern
            case AttemptEnded():
                self._catch_up()
                attempt, last = self._open.pop(), self._steps[-1]
                if last.kind == "driver" and last is not attempt and watch.lookout.digest == attempt.digest:
                    last.kind = "rollback"

    def _catch_up(self) -> None:
        edits = self._watch.edits()
        if self._open and not self._open[-1].has_gone_on:
            self._open[-1].edits = edits
        elif edits is not None:
            self._steps.append(_Step("driver", edits=edits))

    def end(self) -> None:
        builder, edits = self._watch.builder, self._watch.edits()
        is_undone = self._watch.lookout.digest == self._start
        gone = set() if is_undone else {edit[1] for edit in edits or () if edit[0] == "erase"}
        last_on = {step.root.node: step for step in self._steps}
        for step in self._steps:
            replaces = step.root.node in gone and last_on[step.root.node] is step
            if replaces or step.has_gone_on or step.edits is not None:
                builder.keep(step.kind, step.pattern, step.root, step.edits or [], replaces)
            elif step.pattern:
                builder.decline(step.root, step.pattern.name, source=step.pattern.source)
        if edits is not None:
            builder.keep("rollback" if is_undone else "commit", None, Root(), edits)


class Tracing(Part):
    def __init__(self, name: str, root: ir.Operation) -> None:
        super().__init__(name, root)
        self._watch, self._causes = _Watch(name, root), Causes()
        self._conversion: _Conversion | None = None
        self._attempt: Root | None = None
        """The root of the attempt that is under way, until that has changed something."""
        self._has_run_driver = False

    def hear(self, event: Action) -> None:
        cause = self._causes.advance(event)
        if self._conversion and cause and isinstance(event, ConversionEnded):
            self._conversion.end()
            self._conversion = None
        elif self._conversion:
            self._conversion.hear(event)
        elif cause and not self._watch.is_weary:
            self._has_run_driver |= isinstance(event, DriverEnded)
            self._reach(event, cause)

    def _reach(self, event: Action, cause: Cause) -> None:
        builder, edits = self._watch.builder, self._watch.edits()
        if edits is None:
            if isinstance(event, AttemptEnded) and self._attempt and cause.pattern:
                builder.decline(self._attempt, cause.pattern.name, source=cause.pattern.source)
        elif cause.pattern:
            builder.keep("pattern", cause.pattern, self._attempt or Root(), edits)
            self._attempt = None
        elif cause.kind == "transform" and cause.op:
            root = Root.of(cause.op, 0)
            builder.keep("pattern", PatternId(root.name, root.location), root, edits)
        elif edits:
            # A pass or a driver that this one runs has a trace of its own.
            own = "pass" if cause.kind == "pass" else "driver"
            builder.keep("nested" if isinstance(event, PassEnded | DriverEnded) else own, None, Root(), edits)

        if isinstance(event, AttemptBegan):
            self._attempt = builder.root_at(event.op, event.address)
        elif isinstance(event, ConversionBegan):
            self._conversion = _Conversion(self._watch)

    def trace(self, findings: list[Finding]) -> Trace | None:
        """None for a pass that has left all its work to our drivers."""
        self._watch.builder.sync("pass")
        is_idle = self._has_run_driver and self._watch.builder.kinds <= {"nested"}
        return None if is_idle else self._watch.builder.finish(findings)
