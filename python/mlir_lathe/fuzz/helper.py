"""Does many small pieces of work in one child process, and outlives those that crash or hang."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Generic, TypeVar

from ..support.isolation import Channel, Child, Died, limit_cpu

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Helper(Generic[_Item, _Result]):
    """A fork takes longer than most pieces of work, so there is a new one only after a death."""

    def __init__(self, work: Callable[[_Item], _Result], memory: int | None = None) -> None:
        self._work, self._memory = work, memory
        self._child: Child | None = None

    def call(self, item: _Item, cpu_seconds: float) -> _Result | Died:
        """The item and the result must be picklable."""
        self._child = self._child or Child(self._serve, memory=self._memory)
        self._child.send((item, cpu_seconds))
        try:
            return self._child.receive(30 + 20 * cpu_seconds)  # type: ignore[no-any-return]
        except Died as death:
            self._child = None
            return death

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def _serve(self, parent: Channel) -> None:
        warnings.simplefilter("ignore")
        while True:
            item, cpu_seconds = parent.receive()
            limit_cpu(cpu_seconds)
            parent.send(self._work(item))


def each_isolated(
    items: Sequence[_Item], work: Callable[[_Item], _Result], cpu_seconds: float
) -> Iterator[_Result | Died]:
    """The items need not be picklable."""
    with closing(Helper[int, _Result](lambda index: work(items[index]))) as helper:
        for index in range(len(items)):
            yield helper.call(index, cpu_seconds)


def isolated(work: Callable[[], _Result], cpu_seconds: float) -> _Result | Died:
    (result,) = each_isolated([work], lambda work: work(), cpu_seconds)
    return result
