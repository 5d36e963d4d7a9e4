"""The exceptions and the warning of the package."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..report.report import Report


class UsageError(Exception):
    """A call was wrong. The message says what to change."""


class RewriteError(Exception):
    """A run failed. Its text is the explanation."""

    def __init__(self, report: Report) -> None:
        super().__init__(report.explain())
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,), vars(self)


class DeadCodeWarning(UserWarning):
    """The driver erased the whole body of the op that it was given."""
