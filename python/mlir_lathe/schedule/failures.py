"""Finds the transform op behind a failure, whoever runs the script."""

from __future__ import annotations

from collections.abc import Iterable

from mlir import ir

from .. import _lathe
from ..analysis.calls import lookup_symbol
from ..events.records import Op
from ..findings.finding import Finding
from ..findings.schedules import Message, interface_behind, missing_interface, transform_failed
from ..report.actions import ActionListener, Around, sketch
from ..support.walking import ops_under


def read_diagnostic(diagnostic: ir.Diagnostic) -> Message:
    notes = [read_diagnostic(note) for note in diagnostic.notes]
    return Message(str(diagnostic.message).strip(), Op("", diagnostic.location), notes)


def ops_lacking(payload: ir.Operation, errors: Iterable[Message]) -> list[tuple[Op, str]]:
    """The ops that `errors` are about if they lack an interface that is needed, each with its name."""
    lacking = []
    for error in errors:
        if interface := interface_behind(error.text):
            places = [each.at.location for each in (error, *error.notes)]
            suspects = [op for op in ops_under(payload) if op.location in places]
            # Ops that a pass has made share the location of the one that they came from.
            if interface == "BufferizableOpInterface":
                suspects = [op for op in suspects if _has_tensors(op)]
            else:
                suspects = suspects if len(suspects) == 1 else []
            lacking += [(sketch(op), interface) for op in suspects if not _lathe.has_interface(op, interface)]
    return lacking


def _has_tensors(op: ir.Operation) -> bool:
    kinds = ir.RankedTensorType | ir.UnrankedTensorType
    return any(isinstance(value.type, kinds) for value in (*op.operands, *op.results))


def _stranger_in(op: ir.Operation) -> ir.Operation | None:
    """An op that `op` would run as a step and that is no transform op. MLIR's verifier lets that pass."""
    if op.name == "transform.include" and (callee := lookup_symbol(op, op.attributes["target"])):
        op = callee.operation
    if op.name != "transform.named_sequence":
        return None
    steps = (each.operation for block in op.regions[0] for each in list(block)[:-1])
    return next((each for each in steps if not _lathe.has_interface(each, "TransformOpInterface")), None)


class Failures(ActionListener):
    """Give it the transform actions, and each error in `errors`."""

    def __init__(self) -> None:
        self.errors: list[Message] = []
        self.running: list[Op] = []
        """From the outermost transform op in."""
        self._script: dict[str, Op] = {}
        """By location, the ops in those that have run. A stale handle fails an op before it begins."""
        self._failed: tuple[Op, str] | None = None
        """The op whose failure is on its way out, with what it said if that can be silenced."""
        self._has_just_failed = False
        self._stranger: Op | None = None

    @property
    def has_failed(self) -> bool:
        """Whether the outermost transform op has."""
        return self._has_just_failed and not self.running

    def around_transform(self, op: ir.Operation) -> Around:
        if op.regions and str(op.location) not in self._script:
            self._learn(op)
        self._has_just_failed, self._failed = False, None
        self.running.append(sketch(op))
        if stranger := _stranger_in(op):
            self._stranger = sketch(stranger)
        yield stranger is None
        self.running.pop()
        # A failure goes on only if the op around it now fails too.
        self._failed = self._failed if self._has_just_failed else None
        self._has_just_failed = False

    def _learn(self, op: ir.Operation) -> None:
        while op.parent is not None and "transform.with_named_sequence" not in op.attributes:
            op = op.parent
        scripted = (each for each in ops_under(op) if _lathe.has_interface(each, "TransformOpInterface"))
        self._script |= {str(each.location): sketch(each) for each in scripted}

    def around_transform_failure(self, op: ir.Operation, message: str) -> Around:
        if not self._failed or self._failed[1] != message:
            self._failed = sketch(op), message
        self._has_just_failed = True
        yield True

    def finding(self, payload: ir.Operation, entry: Op) -> Finding:
        """Explains why the script that starts at `entry` has failed."""
        if self._stranger:
            return missing_interface(self._stranger, "TransformOpInterface", ["it is a step of a script"])
        step = self._failed[0] if self._failed else entry
        if self.errors and self.errors[-1].at.location != step.location:
            step = self._script.get(str(self.errors[-1].at.location), step)
        return transform_failed(
            step, [self._named(each) for each in self.errors], ops_lacking(payload, self.errors)
        )

    def _named(self, message: Message) -> Message:
        at = self._script.get(str(message.at.location), message.at)
        return Message(message.text, at, [self._named(note) for note in message.notes])
