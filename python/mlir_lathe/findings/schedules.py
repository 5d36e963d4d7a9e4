"""The findings about scripts in the transform dialect, and about ops that lack an interface."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..events.records import Op
from .finding import Finding, Severity, make_finding

# How MLIR says that an op lacks an interface. Bufferization does not say which.
_LACKS = {
    "BufferizableOpInterface": re.compile(r"op was not bufferized"),
    "TilingInterface": re.compile(r"(only|implement) (ops implementing )?TilingInterface|not a Tileable"),
}
_STALE = re.compile(r"uses a handle (invalidated by|associated with empty payload and invalidated)")


class Message(NamedTuple):
    """A diagnostic of MLIR's."""

    text: str
    at: Op
    """The name is empty unless an op is known to have that location."""
    notes: Sequence[Message] = ()

    def lines(self, known: Op) -> list[str]:
        """Leaves out the place of `known`, and MLIR's print of the op."""
        where = str(self.at).removeprefix("''") if self.at.location != known.location else ""
        own = f"{self.text} ({where.strip()})" if where else self.text
        notes = (note for note in self.notes if not note.text.startswith("see current operation"))
        return [own, *(line for note in notes for line in note.lines(known))]


def interface_behind(message: str) -> str | None:
    """The interface that an op lacks, if that is what MLIR means by `message`."""
    return next((interface for interface, text in _LACKS.items() if text.search(message)), None)


def _give(interface: str) -> str:
    return f"list lathe.{interface} among the op's traits, or attach it if the op is not yours"


def missing_interface(op: Op, interface: str, notes: Sequence[str] = ()) -> Finding:
    summary = f"'{op.name}' has no {interface}"
    return make_finding("missing-interface", "error", summary, at=op, notes=notes, help=_give(interface))


def _about(code: str, severity: Severity, step: Op, what: str, notes: Sequence[str], help: str) -> Finding:
    finding = make_finding(code, severity, f"the transform op {step} {what}", at=step, notes=notes, help=help)
    return replace(finding, pattern=step.name)


def transform_failed(step: Op, errors: Sequence[Message], lacking: Sequence[tuple[Op, str]]) -> Finding:
    """`lacking` has the payload ops that are known to lack an interface, each with its name."""
    notes = [line for error in errors for line in error.lines(step)] or ["MLIR gave no reason"]
    if any(_STALE.search(error.text) for error in errors):
        help = "use a result of the op that consumed the handle, or match the payload op again"
        return _about("stale-handle", "error", step, "uses a stale handle", notes, help)
    if interface := next(filter(None, (interface_behind(error.text) for error in errors)), None):
        what = f"needs the {interface} of {lacking[0][0] if lacking else 'its target'}, which has none"
        return _about("missing-interface", "error", step, what, notes, _give(interface))
    help = "to see the payload as this op found it, put a transform.print before it or use a trace"
    return _about("transform-failed", "error", step, "failed", notes, help)


def matches_nothing(step: Op, name: str) -> Finding:
    what = f"looks for '{name}', and there is no such op"
    return _about("transform-warning", "warning", step, what, (), "correct the name, or load its dialect")


def transform_broke_ir(step: Op, complaint: str) -> Finding:
    help = "leave this step out, or correct the op or the Python methods that it relies on"
    return _about("invalid-ir", "error", step, "left IR that does not verify", [complaint], help)


def transform_said(step: Op, message: Message, severity: Severity) -> Finding:
    help = "check the result with check_results" if severity == "warning" else "none is needed"
    first, *notes = message.lines(step)
    return _about(f"transform-{severity}", severity, step, f"says: {first}", notes, help)
