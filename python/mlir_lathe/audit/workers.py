"""Works through a list of tasks in several processes."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Sequence
from typing import Any, TypeVar

from ..support.isolation import Channel, Child, Died, wait_for

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")


def in_workers(
    work: Callable[[_Task], _Result], tasks: Sequence[_Task], jobs: int, kind: Callable[[_Task], Hashable]
) -> Generator[tuple[int, _Result | Died]]:
    """Yields the index and the result of each task as it ends. A worker serves only tasks of one `kind`.

    A `KeyboardInterrupt` has the tasks that were running as its arguments.
    """

    def serve(parent: Channel) -> None:
        while True:
            parent.send(work(tasks[parent.receive()]))

    waiting = list(range(len(tasks)))[::-1]
    busy: dict[Child, int] = {}
    try:
        while waiting and len(busy) < jobs:
            _assign(Child(serve), waiting.pop(), busy)
        while busy:
            for worker in wait_for(list(busy)):
                index = busy[worker]
                try:
                    result: Any = worker.receive()
                except Died as death:
                    result = death
                if not waiting or isinstance(result, Died) or kind(tasks[waiting[-1]]) != kind(tasks[index]):
                    worker.close()
                    del busy[worker]
                if waiting:
                    _assign(worker if worker in busy else Child(serve), waiting.pop(), busy)
                yield index, result
    except KeyboardInterrupt:
        raise KeyboardInterrupt(*(tasks[index] for index in busy.values())) from None
    finally:
        for worker in busy:
            worker.close()


def _assign(worker: Child, index: int, busy: dict[Child, int]) -> None:
    busy[worker] = index
    worker.send(index)
