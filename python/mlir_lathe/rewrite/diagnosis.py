"""Reads what a run has noted into findings, while the IR is still as the run left it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from mlir import ir

from .. import _lathe
from ..events import notes
from ..events.blame import find_culprit
from ..events.changes import ChangeLog, Erased, Inserted, Moved, Replaced, Rewrite, rewrites
from ..events.records import Step
from ..findings import wording
from ..findings.finding import Finding
from ..findings.wording import Placement
from ..support.walking import Value, ops_under
from .placement import find_placement


def is_emptied(root: ir.Operation) -> bool:
    left = (op.operation for region in root.regions for block in region for op in block)
    return all(_lathe.has_trait(op, "Terminator") and not len(op.operands) for op in left)


class Diagnosis:
    """`strict` says that the run had full checks."""

    converting = False

    def __init__(self, roots: Sequence[ir.Operation], changes: ChangeLog, strict: bool) -> None:
        self._roots, self._changes, self._strict = roots, changes, strict

    @cached_property
    def rewrites(self) -> list[Rewrite]:
        return rewrites(self._changes)

    @cached_property
    def live(self) -> dict[int, ir.Operation]:
        """The ops by address, outer ones first."""
        return {_lathe.address_of(op): op for root in self._roots for op in ops_under(root)}

    def heirs(self, rewrite: Rewrite) -> dict[int, ir.Operation]:
        """For each op that `rewrite` erased, the op that now stands where it stood."""
        heirs: dict[int, int] = {}
        for change in reversed(rewrite.changes):
            if isinstance(change, Erased):
                heirs[change.address] = heirs.get(change.next, change.next)
        return {gone: self.live[heir] for gone, heir in heirs.items() if heir in self.live}

    def findings(self, events: Iterable[object]) -> list[Finding]:
        """One for each note among `events`, or for each group of them that has one cause."""
        groups: dict[object, list[notes.Note]] = {}
        for event in events:
            if isinstance(event, notes.RootNotVisited):
                groups[event.pattern] = [event]
            elif isinstance(event, notes.UnreportedChange):
                groups.setdefault((type(event), event.step.pattern), []).append(event)
            elif isinstance(event, notes.Note):
                groups.setdefault(type(event), []).append(event)  # Each thread has notes of its own.
        return [self._explain(group) for group in groups.values()]

    def count_ops(self) -> Counter[str]:
        return Counter(op.name for op in self.live.values())

    def _explain(self, group: list[notes.Note]) -> Finding:
        note = group[0]
        if isinstance(note, notes.Cleanup):
            note = note._replace(times=sum(each.times for each in group if isinstance(each, notes.Cleanup)))
        match note:
            case notes.DeadCodeErased():
                return wording.dead_code(note, all(map(is_emptied, self._roots)))
            case notes.UnreportedChange():
                return wording.unreported_change(note, len(group), self._strict)
            case notes.UndominatedUse():
                step, placement = note.step, Placement("unknown")
                if (user := self.live.get(note.address)) is not None:
                    step, placement = self._place(note.step, user, user.operands[note.operand])
                step = step or find_culprit(self.rewrites, note.address)
                return wording.dominance(note._replace(step=step), placement, self.converting)
            case notes.InvalidIR() | notes.UnresolvedSymbol():
                note = note._replace(step=note.step or find_culprit(self.rewrites, note.address))
                return wording.invalid_ir(note, self.converting)
        return wording.explain_note(note)

    def _place(self, step: Step | None, user: ir.Operation, value: Value) -> tuple[Step | None, Placement]:
        """Returns whom to blame if `value` does not dominate `user`, and what would have worked."""
        rewrite = next((each for each in reversed(self.rewrites) if step and each.step == step), Rewrite())
        heir, heirs = None, self.heirs(rewrite)
        for change in rewrite.changes:
            if isinstance(change, Replaced):
                stand_in = heirs.get(change.address, self.live.get(change.address))
                heir = None if stand_in is None else (change.op, stand_in)
        return step, find_placement(user, value, {*rewrite.addresses(Inserted, Moved)}, heir)
