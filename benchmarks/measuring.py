"""Timing contenders side by side."""

import ctypes
import gc
import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from mlir import ir

from inputs import chain

Driver = Callable[[ir.Module], object]
Key = TypeVar("Key")


def compact_heap() -> None:
    """IR that is parsed into the holes that other IR left is scattered, and up to twice as slow to walk."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def race(
    source: str,
    drivers: Mapping[Key, Driver],
    rounds: int,
    clock: Callable[[], float] = time.process_time,
) -> tuple[dict[Key, list[float]], str]:
    """The times of each driver on a fresh parse of `source`, and the IR, on which they must all agree.

    The drivers take turns, so that a busy spell slows them alike.
    """
    times: dict[Key, list[float]] = {name: [] for name in drivers}
    results = {}
    for _ in range(rounds):
        for name, driver in drivers.items():
            compact_heap()
            module = ir.Module.parse(source)
            start = clock()
            driver(module)
            times[name].append(clock() - start)
            if name not in results:
                results[name] = str(module)
            del module
    expected = next(iter(results.values()))
    if different := [name for name, result in results.items() if result != expected]:
        lines = itertools.zip_longest(expected.splitlines(), results[different[0]].splitlines())
        first = next(pair for pair in lines if pair[0] != pair[1])
        raise SystemExit(f"{different} give other IR than {next(iter(results))!r}, first at {first}")
    return times, expected


def ratio(times: Mapping[Key, Sequence[float]], dividend: Key, divisor: Key) -> float:
    """The median of the ratios in each round."""
    return statistics.median(a / b for a, b in zip(times[dividend], times[divisor], strict=False))


def time_calls(driver: Driver, handles: int) -> float:
    """The best time of a call on a chain of ten ops, while the program holds that many other handles."""
    crowd = ir.Module.parse(chain(handles))
    held = list(crowd.body.operations[0].regions[0].blocks[0])
    best = float("inf")
    for _ in range(10):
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
