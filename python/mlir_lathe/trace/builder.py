"""Traces what no driver of ours runs, such as one of MLIR's passes, by comparing the IR between steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from mlir import ir

from .. import _lathe
from ..findings.finding import Finding
from .format import Recording, make_document
from .outline import Outline
from .trace import Trace

_Mirror = _lathe.Mirror


class Root(NamedTuple):
    """The op that a step or a decline began at. It outlives the op."""

    name: str = ""
    location: str = ""
    node: int = 0


class TraceBuilder:
    """Takes `op` as the input. It must live until the last step, and need not be valid.

    Ops are told apart by address, name and location. So an op that is erased, and made again in the same step
    with all three equal, counts as one.
    """

    def __init__(self, op: ir.Operation, *, pass_name: str | None = None) -> None:
        mirror = _Mirror()
        self._input_cut = not mirror.start(op)
        self._input, self._locations = mirror.take_edits()
        self._mirror = None if self._input_cut else mirror
        self._pass_name, self._function = pass_name, _lathe.function_around(op)
        self._patterns: dict[tuple[str, str, str], int] = {}
        self._steps: list[tuple[Any, ...]] = []
        self._declines: list[tuple[Any, ...]] = []
        self._step_cost = self._decline_cost = self._steps_cut = self._declines_cut = 0

    def identify(self, op: ir.Operation) -> Root:
        """Call this before the attempt on `op`, which may erase it."""
        node = self._mirror.lookup(op) if self._mirror else 0
        return Root(op.operation.name, _lathe.describe_location(op.operation.location), node)

    def step(self, kind: str, root: Root, pattern: str | None = None, source: str = "") -> int:
        """Keeps all that has changed since the last call as one step, and returns its number."""
        who = None if pattern is None else self._number(pattern, source, root)
        return self._keep(kind, who, root, *self._compare())

    def sync(self, kind: str = "driver") -> int | None:
        """Like `step`, for changes that began at no known op. If there are none, it keeps no step."""
        edits, locations = self._compare()
        return self._keep(kind, None, Root(), edits, locations) if edits else None

    def decline(self, root: Root, pattern: str, reason: str = "", source: str = "") -> None:
        reason = reason[: _Mirror.MAX_REASON_LENGTH]
        self._decline_cost += _Mirror.RECORD_COST + len(reason)
        if self._steps_cut or self._decline_cost > _Mirror.DECLINE_BUDGET:
            self._declines_cut += 1
            return
        who = self._number(pattern, source, root)
        self._declines.append((len(self._steps), who, root.node, root.name, root.location, reason))

    def finish(self, findings: Sequence[Finding] = ()) -> Trace:
        """Does not look at the IR. The `step` of a finding is a number that `step` or `sync` returned."""
        self._mirror = None
        recording = Recording(
            patterns=list(self._patterns),
            input=self._input,
            steps=self._steps,
            declines=self._declines,
            input_cut=self._input_cut,
            steps_cut=self._steps_cut,
            declines_cut=self._declines_cut,
            locations=self._locations,
            function=self._function,
        )
        document = make_document(recording, findings, Outline((), int), undone=False)
        return Trace(document).labelled(pass_name=self._pass_name)

    def _number(self, pattern: str, source: str, root: Root) -> int:
        return self._patterns.setdefault((pattern, source, root.name), len(self._patterns))

    def _compare(self) -> tuple[Sequence[Any], Sequence[Any]]:
        if self._mirror is None:
            return (), ()
        self._mirror.resynchronize()
        return self._mirror.take_edits()

    def _keep(
        self, kind: str, pattern: int | None, root: Root, edits: Sequence[Any], locations: Sequence[Any]
    ) -> int:
        texts = (edit[-1] for edit in edits if isinstance(edit[-1], str))
        self._step_cost += _Mirror.RECORD_COST + _Mirror.EDIT_COST * len(edits) + sum(map(len, texts))
        if self._step_cost <= _Mirror.STEP_BUDGET:
            self._steps.append((kind, pattern, *root, edits))
            self._locations += locations
        else:
            self._steps_cut += 1
            self._mirror = None
        return len(self._steps) + self._steps_cut - 1
