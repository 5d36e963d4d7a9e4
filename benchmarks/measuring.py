"""Timing contenders side by side."""

import gc
import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from mlir import ir

from inputs import chain

Driver = Callable[[ir.Module], object]
Key = TypeVar("Key")


def race(
    source: str,
    drivers: Mapping[Key, Driver],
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


def time_calls(driver: Driver, handles: int, rounds: int) -> float:
    """The best time of a call on a chain of ten ops, while the program holds that many other handles."""
    crowd = ir.Module.parse(chain(handles))
    held = list(crowd.body.operations[0].regions[0].blocks[0])
    best = float("inf")
    for _ in range(4 * rounds):
        modules = [ir.Module.parse(chain(10)) for _ in range(300)]
        start = time.process_time()
        for module in modules:
            driver(module)
        best = min(best, (time.process_time() - start) / len(modules))
    del held
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(row), "|", flush=True)
    print()
