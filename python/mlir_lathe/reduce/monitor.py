"""Keeps the best result on disk and shows how far the search is."""

import os
import shutil
import sys
import time
from pathlib import Path

from ..support.errors import UsageError
from ..support.files import write_file
from .sandbox import Printed
from .search import Status

_SECONDS_PER_FRAME = 0.1


class Monitor:
    def __init__(self, output: str | os.PathLike[str] | None, progress: bool) -> None:
        # A predicate may change the working folder.
        self._output = None if output is None else Path(output).resolve()
        self._progress = progress and sys.stderr.isatty()
        self._shown_at = 0.0
        self.saved: Printed | None = None
        if self._output is not None:
            _check_writable(self._output)

    def observe(self, status: Status) -> None:
        if status.best is not self.saved:
            if self._output is not None:
                write_file(self._output, status.best.text)
            self.saved = status.best
        if self._progress and time.monotonic() - self._shown_at > _SECONDS_PER_FRAME:
            self._shown_at = time.monotonic()
            self._show(f"{status.best.ops} ops after {status.test_runs} test runs: {status.step}")

    def close(self) -> None:
        if self._shown_at:
            self._show("")

    def _show(self, line: str) -> None:
        print(
            f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True
        )


def _check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise UsageError(f"cannot write {path}: it is not a regular file")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: its folder is read-only")
