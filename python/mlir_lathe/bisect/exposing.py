"""Takes apart what cannot be cut short, by showing it only some of the ops.

An op is hidden under a name that no dialect has, so a pass must leave it alone. Then it gets its name back.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from mlir import ir

from .. import _lathe
from ..events.causes import Cause
from ..report.actions import sketch
from ..support.walking import ops_under
from .differences import differing_ops, moved_ops
from .step import Step

RunHiding: TypeAlias = Callable[[Collection[int]], ir.Module | None]
"""Runs one pass, with the ops at some positions of `ops_under` hidden. Returns None if that fails."""


def steps_by_op(before: ir.Module, after: ir.Module, cause: Cause, run: RunHiding) -> list[Step]:
    """Splits a step that has no patterns into one for each op that it moved or changed."""
    touched = {*differing_ops(before, after)[0], *moved_ops(before, after)}
    # The op around a terminator is invalid without it.
    ops = [
        (at, op) for at, op in enumerate(ops_under(before.operation)) if op in touched and not _is_last(op)
    ]
    if len(ops) < 2 or not reproduces(run(()), after):
        return []
    positions = [at for at, _ in ops]
    steps = [Step(cause, partial(run, frozenset(positions)))]
    for count, (_, op) in enumerate(ops, 1):
        steps.append(Step(replace(cause, op=sketch(op)), partial(_from, run, positions, count)))
    return [*steps[:-1], steps[-1]._replace(after=partial(_lathe.copy_module, after))]


def reproduces(found: ir.Module | None, expected: ir.Module | None) -> bool:
    return (
        found is not None
        and expected is not None
        and _lathe.digest(found, locations=False)[0] == _lathe.digest(expected, locations=False)[0]
    )


def _from(run: RunHiding, positions: list[int], start: int) -> ir.Module | None:
    return run(frozenset(positions[start:]))


def _is_last(op: ir.Operation) -> bool:
    return op.parent is None or (
        op.parent.name != "builtin.module" and op.block.operations[-1].operation == op
    )
