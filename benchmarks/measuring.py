"""Timing contenders side by side."""

import gc
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from mlir import ir

Key = TypeVar("Key")


def race(
    source: str,
    drivers: Mapping[Key, Callable[[ir.Module], object]],
    rounds: int,
    clock: Callable[[], float] = time.process_time,
) -> tuple[dict[Key, float], str]:
    """The best time of each driver on a fresh parse of `source`, and the IR, on which they must all agree.

    The drivers take turns, so that a busy spell slows them alike.
    """
    best = dict.fromkeys(drivers, float("inf"))
    results = {}
    for _ in range(rounds):
        for name, driver in drivers.items():
            module = ir.Module.parse(source)
            gc.collect()
            start = clock()
            driver(module)
            best[name] = min(best[name], clock() - start)
            if name not in results:
                results[name] = str(module)
    expected = next(iter(results.values()))
    if different := [name for name, result in results.items() if result != expected]:
        raise SystemExit(f"{different} give other IR than {next(iter(results))!r}")
    return best, expected


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(row), "|")
    print(flush=True)
