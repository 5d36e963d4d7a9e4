"""Lets a tool see the runs of our drivers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .report import Report

_observers: list[tuple[Callable[[Report], None], bool]] = []


@contextmanager
def observe_reports(callback: Callable[[Report], None], trace: bool = False) -> Iterator[None]:
    """Hands each report in the process, also of a failed run, to `callback` on the thread of the driver.

    With `trace`, every run is traced.
    """
    observer = (callback, trace)
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


class DriverListener:
    """Is told what MLIR's actions do not show of our drivers, on one thread."""

    def driver_is_given(self, patterns: Iterable[object]) -> None:
        """The patterns and sets of the driver that begins next."""

    def driver_begins(self) -> None:
        pass

    def driver_ends(self, report: Report) -> None:
        """This is not called if the driver raises anything but `RewriteError`."""

    def interface_claims(self, claim: str) -> None:
        """An interface in Python has told MLIR something that MLIR cannot check."""

    overrule: Callable[[Any, object], object] | None = None
    """Gets an op and what a conversion's target says of it, and returns what the driver is to be told."""


driver_listener: ContextVar[DriverListener | None] = ContextVar("driver_listener", default=None)


def wants_trace() -> bool:
    return bool(_observers) and any(trace for _, trace in _observers)


def announce(patterns: Iterable[object]) -> None:
    if listener := driver_listener.get():
        listener.driver_is_given(patterns)
        listener.driver_begins()


def legality_rules(rules: tuple[Any, ...]) -> tuple[Any, ...]:
    """Returns the rules of a conversion target, with the listener's word on top."""
    listener = driver_listener.get()
    overrule = listener and listener.overrule
    if not overrule:
        return rules

    def wrap(rule: Any) -> Any:
        return rule is True or (lambda op: overrule(op, rule(op) if callable(rule) else rule))

    ops, dialects, unknown, recursive = rules
    ops, dialects = ({name: wrap(rule) for name, rule in table.items()} for table in (ops, dialects))
    return ops, dialects, wrap(unknown), recursive


def publish(report: Report) -> None:
    for callback, _ in _observers:
        callback(report)
    if listener := driver_listener.get():
        listener.driver_ends(report)
