"""Lets a tool see the report of every run in the process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .report import Report

_observers: list[tuple[Callable[[Report], None], bool]] = []


@contextmanager
def observe_reports(callback: Callable[[Report], None], trace: bool = False) -> Iterator[None]:
    """Hands each report, also of a failed run, to `callback` on the thread that ran the driver.

    With `trace`, every run is traced.
    """
    observer = (callback, trace)
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def wants_trace() -> bool:
    return bool(_observers) and any(trace for _, trace in _observers)


def publish(report: Report) -> None:
    for callback, _ in _observers:
        callback(report)
