"""The order in which the sites of a step are tried."""

from collections.abc import Iterator
from typing import NamedTuple


class Chunk(NamedTuple):
    start: int
    stop: int
    width: int
    """The size of the chunks of this sweep. The first sites may not fill one."""
    inert: bytes
    """For each site, whether the step is known to change nothing there."""


class Bisection:
    """Yields all the sites, then halves, and so on down to single sites, as if nothing ever succeeded.

    A sweep goes from the end to the start: users come before what they use, and an edit does not renumber
    the sites that are still to come.
    """

    def __init__(self, count: int) -> None:
        self._inert = bytearray(count)
        self._width = self._stop = count

    def __iter__(self) -> Iterator[Chunk]:
        count, width, first_stop = len(self._inert), self._width, self._stop
        tried = set()  # A chunk that did not fill its width may come up again in the next sweep.
        while count:
            for stop in range(first_stop, 0, -width):
                start = max(stop - width, 0)
                if (start, stop) not in tried and not all(self._inert[start:stop]):
                    tried.add((start, stop))
                    yield Chunk(start, stop, width, bytes(self._inert))
            if width == 1:
                return
            width, first_stop = (min(width, count) + 1) // 2, count

    def skip_parts_of(self, chunk: Chunk) -> None:
        """Notes that the step changed nothing in `chunk`."""
        self._inert[chunk.start : chunk.stop] = [True] * (chunk.stop - chunk.start)

    def resume_after(self, chunk: Chunk, count: int) -> None:
        """Goes on from a chunk whose edit was kept and left `count` sites.

        What was learned from later chunks is forgotten, since it depends on how far the jobs ran ahead.
        """
        before, after = chunk.inert[: chunk.start], chunk.inert[chunk.stop :]
        fresh = count - len(before) - len(after)
        self._inert = bytearray(before + bytes(fresh) + after if fresh >= 0 else count)
        self._width, self._stop = chunk.width, min(chunk.start, count)
