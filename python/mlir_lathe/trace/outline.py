"""The legalization tree of a conversion as a flat list, which is how a trace keeps it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .. import _lathe
from ..events.legalization import Attempt, Legalization
from ..findings.finding import Finding
from .recording import DECLINE_BUDGET, LONGEST_REASON, LONGEST_TEXT, shorten

_MAX_ROWS = 100_000


class LegalizationRow(NamedTuple):
    """An op, or one level below it an attempt to legalize it. Below an attempt are the ops that it made."""

    depth: int
    kind: str
    """`op`, `pattern` or `fold`."""
    name: str
    result: str
    """For an op `legal`, `legalized` or `failed`. Otherwise `applied`, `declined`, `rolled-back` or
    `left-root`."""
    detail: str
    """For an op, what the target says of it. For a pattern, its reason for declining."""
    location: str
    """In the IR or, for a pattern, in Python."""
    step: int | None


class Outline:
    def __init__(self, trees: Sequence[Legalization], renumber: Callable[[int], int]) -> None:
        self.rows: list[LegalizationRow] = []
        self.cut = 0
        """How many ops of the input were left out."""
        self._renumber = renumber
        self._room_for_reasons = DECLINE_BUDGET
        self._failures: list[tuple[int, Legalization]] = []
        for index, tree in enumerate(trees):
            # If the conversion failed, the last tree says why.
            if len(self.rows) >= _MAX_ROWS and index != len(trees) - 1:
                self.cut += 1
                continue
            if not tree.legalized:
                self._failures.append((len(self.rows), tree))
            self.rows += self._flatten(tree)

    def _flatten(self, tree: Legalization) -> Iterator[LegalizationRow]:
        # A tree may be deeper than Python's stack.
        work: list[tuple[int, Legalization | Attempt]] = [(0, tree)]
        while work:
            depth, node = work.pop()
            yield (
                self._op_row(node, depth)
                if isinstance(node, Legalization)
                else self._attempt_row(node, depth)
            )
            if isinstance(node, Legalization):
                work += [(depth + 1, attempt) for attempt in reversed(node.attempts)]
            else:
                work += [(depth + 1, op) for op in reversed(node.generated)]

    def _op_row(self, node: Legalization, depth: int) -> LegalizationRow:
        result = "legal" if node.legality == "legal" else "legalized" if node.legalized else "failed"
        where = _lathe.describe_location(node.op.location)[:LONGEST_TEXT]
        return LegalizationRow(depth, "op", node.op.name, result, node.legality, where, None)

    def _attempt_row(self, attempt: Attempt, depth: int) -> LegalizationRow:
        kind, (name, source) = ("pattern", attempt.pattern) if attempt.pattern else ("fold", ("fold", ""))
        step = None if attempt.step is None else self._renumber(attempt.step)
        return LegalizationRow(depth, kind, name, attempt.result, self._keep(attempt.reason), source, step)

    def _keep(self, reason: str) -> str:
        limit = LONGEST_REASON if self._room_for_reasons > 0 else LONGEST_TEXT
        self._room_for_reasons -= min(len(reason), limit)
        return shorten(reason, limit)

    def row_of(self, finding: Finding) -> int | None:
        """The row of the op of the input that `finding` says could not be legalized."""
        if finding.code not in ("no-pattern", "patterns-declined", "generated-illegal"):
            return None
        if finding.severity == "error":
            return self._failures[-1][0] if self._failures else None
        # Ops may share a location, but a warning is only ever about one on which a pattern got somewhere.
        setbacks = (
            row
            for row, tree in self._failures
            if tree.op.location == finding.location
            and any(each.pattern and each.result != "declined" for each in tree.attempts)
            and finding.pattern in [None, *(each.pattern.name for each in tree.attempts if each.pattern)]
        )
        return next(setbacks, None)
