"""The unrealized casts that stay after reconciling."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial

from mlir import ir

from .. import _lathe
from ..findings.casts import explain_remaining_casts
from ..findings.finding import Finding
from .converter import TypeConverter

casts_may_stay = ContextVar("casts_may_stay", default=False)


@contextmanager
def leaving_casts() -> Iterator[None]:
    """Has each conversion meanwhile act as with `build_materializations=False`."""
    token = casts_may_stay.set(True)
    try:
        yield
    finally:
        casts_may_stay.reset(token)


class RemainingCasts(list[ir.OpView]):
    """A list of casts that can say why they stay. Ask it before you change the IR again."""

    _converter: TypeConverter | None = None

    @cached_property
    def findings(self) -> list[Finding]:
        """A `leftover-cast` warning for each kind of op that still has an old type."""
        if not self:
            return []
        is_legal = self._converter.is_legal if self._converter else None
        return explain_remaining_casts(self, is_legal, partial(_lathe.sets_for, self[0].context))

    def explain(self) -> str:
        """The findings as text."""
        if not self:
            return "no casts remain"
        return "\n\n".join(map(str, self.findings)) or "the casts that remain are used only by each other"
