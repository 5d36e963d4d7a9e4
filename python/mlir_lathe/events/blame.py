"""Which step broke an op, for a fault that shows only at the end of a run.

That is a fault of one of MLIR's patterns, of a conversion, or in the uses of a symbol.
"""

from __future__ import annotations

from collections.abc import Sequence

from .changes import Inserted, Modified, Moved, Rewired, Rewrite, Surroundings, SymbolChanged
from .records import Step


def _last_on_symbols(rewrites: Sequence[Rewrite], op: Surroundings) -> Step | None:
    for rewrite in reversed(rewrites):
        for change in rewrite.changes:
            if isinstance(change, SymbolChanged) and (
                change.address == op.address or {change.old_name, change.new_name} & {*op.symbols}
            ):
                return rewrite.step
    return None


def _last_near(rewrites: Sequence[Rewrite], op: Surroundings) -> Step | None:
    steps: list[Step] = []
    last_touch: dict[int, int] = {}
    for rewrite in rewrites:
        if rewrite.step and rewrite.step.pattern:
            last_touch |= dict.fromkeys(rewrite.addresses(Inserted, Moved, Modified, Rewired), len(steps))
            steps.append(rewrite.step)
    for ring in (op.address,), op.producers, op.children, op.ancestors:
        if touches := [last_touch[address] for address in ring if address in last_touch]:
            return steps[max(touches)]
    # Nothing near the op was touched. A name is only certain if it is the one.
    return steps[-1] if len({step.pattern for step in steps}) == 1 else None


def find_culprit(rewrites: Sequence[Rewrite], address: int) -> Step | None:
    """The step to blame for a fault in the op at `address`, if there is one."""
    for change in rewrites[-1].changes:
        if isinstance(change, Surroundings) and change.address == address:
            return (_last_on_symbols(rewrites, change) if change.symbols else None) or _last_near(
                rewrites, change
            )
    return None
