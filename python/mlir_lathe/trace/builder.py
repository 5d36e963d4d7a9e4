"""Traces what no driver of ours runs, such as one of MLIR's passes, by comparing the IR between steps."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from .. import _lathe
from ..events.records import Op, PatternId
from ..findings.finding import Finding
from .format import make_document
from .mirror import Edit, Mirror
from .outline import Outline
from .recording import Recording, Root, without_bare_replacements
from .trace import Trace

__all__ = ["Root", "TraceBuilder"]


class TraceBuilder:
    """Takes `op` as the input. It must live until the last step, and need not be valid.

    Ops are told apart by address, name and location. So an op that is erased, and made again in the same step
    with all three equal, counts as one.
    """

    def __init__(self, op: ir.Operation, *, pass_name: str | None = None) -> None:
        self._source, self._recording, self._pass_name = _lathe.Mirror(op), Recording(), pass_name
        self._recording.read(self._source.take_events())
        self._replacing: set[int] = set()

    @property
    def kinds(self) -> set[str]:
        """Of the steps so far."""
        return {step["kind"] for step in self._recording.steps}

    def identify(self, op: ir.Operation) -> Root:
        """Call this before the attempt on `op`, which may erase it."""
        return self.root_at(Op(op.operation.name, op.location), _lathe.address_of(op))

    def root_at(self, op: Op, address: int) -> Root:
        return Root.of(op, 0 if self._recording.is_cut else self._source.lookup(address))

    def compare(self) -> list[Edit]:
        """All that has changed since the last call. The next steps must have these edits."""
        if not self._recording.is_cut:
            self._source.compare()
            self._recording.read(self._source.take_events())
        return self._recording.take_edits()

    def keep(
        self, kind: str, pattern: PatternId | None, root: Root, edits: list[Edit], replaces: bool = False
    ) -> int:
        """Returns the number of the step. If it `replaces` its root, a later step has the edits that erase
        that, as the commit of a conversion does."""
        number = self._recording.keep_step(kind, pattern, root, edits)
        if replaces:
            self._replacing.add(number)
        return number

    def step(self, kind: str, root: Root, pattern: str | None = None, source: str = "") -> int:
        """Keeps all that has changed since the last call as one step, and returns its number."""
        return self.keep(kind, None if pattern is None else PatternId(pattern, source), root, self.compare())

    def sync(self, kind: str = "driver") -> int | None:
        """Like `step`, for changes that began at no known op. If there are none, it keeps no step."""
        edits = self.compare()
        return self.keep(kind, None, Root(), edits) if edits else None

    def decline(self, root: Root, pattern: str, reason: str = "", source: str = "") -> None:
        self._recording.keep_decline(PatternId(pattern, source), root, reason)

    def finish(self, findings: Sequence[Finding] = (), *, undone: bool = False) -> Trace:
        """Does not look at the IR. The `step` of a finding is a number that `step` or `sync` returned."""
        if self._replacing:
            self._erase_early()
        document = make_document(self._recording, findings, Outline((), int), undone=undone)
        return Trace(document).labelled(pass_name=self._pass_name)

    def _erase_early(self) -> None:
        """Goes through the steps again, and has each take away the root that it replaces."""
        mirror = Mirror()
        _replay(mirror, self._recording.input)
        mirror.take_edits()
        for number, step in enumerate(self._recording.steps):
            _replay(mirror, step["edits"])
            if number in self._replacing:
                mirror.replace(step["node"], "")
                mirror.retire(step["node"])
            step["edits"] = without_bare_replacements(mirror.take_edits())


def _replay(mirror: Mirror, edits: Sequence[Edit]) -> None:
    for verb, node, *rest in edits:
        if verb in ("insert", "update"):
            mirror.draw(node, rest[-1])
        if verb in ("insert", "move"):
            mirror.place(node, *rest[:2])
        elif verb == "erase":
            mirror.drop(node)
