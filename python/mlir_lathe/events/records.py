"""What events are made of, and what a run hands over."""

from __future__ import annotations

import copyreg
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from mlir import ir

from .. import _lathe
from ..support.parsing import parse_unverified

_CXX_NOISE = re.compile(r"\{anonymous\}::|\(anonymous namespace\)::|\bmlir::")


@cache
def _context_for_unpickling() -> ir.Context:
    context = ir.Context()
    context.allow_unregistered_dialects = True
    return context


def _parse_location(text: str) -> ir.Location:
    context = _context_for_unpickling()
    return ir.Location.from_attr(ir.Attribute.parse(text, context), context)


def _parse_module(text: bytes) -> ir.Module:
    return parse_unverified(text, context=_context_for_unpickling())


def _reduce_module(module: ir.Module) -> tuple[Any, ...]:
    text = module.operation.get_asm(binary=True, print_generic_op_form=True, enable_debug_info=True)
    return _parse_module, (text,)


# Results hold locations and modules, and have to leave a worker process.
copyreg.pickle(ir.Module, _reduce_module)
copyreg.pickle(ir.Location, lambda location: (_parse_location, (str(location),)))


class Op(NamedTuple):
    """An op that may be gone."""

    name: str
    location: ir.Location

    def __str__(self) -> str:
        where = _lathe.describe_location(self.location)
        return f"'{self.name}' at {where}" if where else f"'{self.name}'"


class PatternId(NamedTuple):
    name: str
    source: str
    """The Python file and line, or empty for one of MLIR's own patterns."""

    @classmethod
    def read(cls, fields: Sequence[str]) -> PatternId:
        name, source, root = fields
        if source:
            return cls(name, source)
        # A pattern that is a plain function has no name of its own in C++.
        anonymous = not name or "FnPattern" in name
        return cls(f"{root} canonicalizer" if anonymous else _CXX_NOISE.sub("", name), source)

    def __str__(self) -> str:
        return f"pattern '{self.name}' ({self.source})" if self.source else f"MLIR's pattern '{self.name}'"


class Step(NamedTuple):
    kind: str
    """`pattern`, `fold`, `dead-code` or `constants`."""
    pattern: PatternId | None
    number: int
    root: Op

    @property
    def actor(self) -> str:
        """Who made the step, as the subject of a sentence."""
        if self.pattern:
            return str(self.pattern)
        return f"the folder of '{self.root.name}'" if self.kind == "fold" else "the driver's clean-up"


STOP_REASONS = (
    "finished",
    "unreported-change",
    "max-iterations",
    "max-num-rewrites",
    "rewrite-bound",
    "endless-loop",
    "analyzed",
    "not-legalized",
    "invalid-ir",
)
"""`StopReason` of `cpp/engine/run/Events.h`, in its order: from the best to the worst."""


class Outcome(NamedTuple):
    """Each log is read anew whenever it is iterated over, and is false if it is empty."""

    changed: bool
    stop_reason: str = "finished"
    """One of `STOP_REASONS`."""
    iterations: int = 0
    limit: int = 0
    """The number that the run reached, if a limit stopped it."""
    counts: Sequence[tuple[Sequence[str], int, int]] = ()
    """For each pattern that was tried: its identity, and how often it was tried and applied."""
    events: Iterable[Any] = ()
    """Of `notes` and `legalization`."""
    changes: Iterable[Any] = ()
    """Of `changes`, for the last steps."""
    trace: Iterable[Any] = ()
    """Of `lines`, if the run was traced."""
    legalizable_ops: Sequence[ir.OpView] = ()
    unlegalized_ops: Sequence[ir.OpView] = ()
