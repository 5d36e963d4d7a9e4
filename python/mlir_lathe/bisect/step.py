"""One step of a transform."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from mlir import ir

from ..events.causes import Cause

State: TypeAlias = Callable[[], ir.Module | None]
"""Makes a new module each time, or None if there is no such IR to be had."""


class Step(NamedTuple):
    cause: Cause
    after: State
    is_sampled: bool = False
    """Whether the run itself had this IR. The others are made by replaying folds or cutting a run short."""
    split: Callable[[], list[Step]] | None = None
    """For a step that stands for many: lists them, or nothing if the transform does not repeat itself."""
    regroup: Callable[[], list[Step]] | None = None
    """For a step of a conversion: lists all its steps in another order, from the module before it."""
    suspects: tuple[Cause, ...] = ()
    """For a cause of the kind `several`: who had a part in it."""
    note: str = ""
    """What the user should know if this step is blamed."""
    pass_run: str | None = None
    """Which run of its pass it is in, if there are several. None for a part of a step that has said so."""


def describe_run(number: int, total: int, text: str) -> str:
    """`text` is the pass with its options."""
    if total < 2:
        return ""
    options = " ".join(text.partition("{")[2].removesuffix("}").split())
    return f"run {number} of {total}" + (f", with {options}" if options else "")
