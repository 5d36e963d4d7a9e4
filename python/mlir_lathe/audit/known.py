"""The list of differences that a project knows of and accepts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..support.errors import UsageError
from .checking import Verdict

_HEADER = (
    "# Findings that lathe-check accepts: the test, the function and the cause. A * stands for any text.\n"
)
_ENTRY = re.compile(r"(.+?)\s+(?:@(.*?)|(\*))\s+((?:miscompile|crash|hang|unchecked|\*).*)")


class Entry(NamedTuple):
    """It has no line number, so it outlasts edits of the test."""

    test: str
    """Relative to the folder of the list."""
    function: str
    cause: str

    @classmethod
    def of(cls, verdict: Verdict, folder: Path) -> Entry:
        # The reason why something is unchecked has numbers and wording that may change.
        cause = verdict.cause if verdict.kind == "different" else "unchecked"
        return cls(os.path.relpath(verdict.path, folder), verdict.function, cause)

    def covers(self, other: Entry) -> bool:
        return all(_matches(pattern, text) for pattern, text in zip(self, other, strict=True))

    def __str__(self) -> str:
        return f"{self.test} @{self.function} {self.cause}"


class Known:
    def __init__(self, path: Path | None) -> None:
        self._folder = path.parent if path else Path()
        self._entries: list[Entry] = []
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines() if path else (), 1):
            if not (text := re.sub(r"(^|\s)#.*", "", line).strip()):
                continue
            if not (found := _ENTRY.fullmatch(text)):
                raise UsageError(
                    f"{path}:{number}: expected a test, a function and a cause, as in "
                    "'fold.mlir @f miscompile in canonicalize by FoldAdd' or 'gpu/* * unchecked'"
                )
            self._entries.append(Entry(found[1], found[3] or found[2], found[4]))

    def accepts(self, verdict: Verdict) -> bool:
        if verdict.kind not in ("different", "unchecked"):
            return False
        entry = Entry.of(verdict, self._folder)
        return any(known.covers(entry) for known in self._entries)

    def needless(self, verdicts: Iterable[Verdict]) -> list[Entry]:
        """The entries for tests that were checked, and that no longer have such a finding."""
        seen = [(verdict.kind, Entry.of(verdict, self._folder)) for verdict in verdicts]
        tests = {entry.test for _, entry in seen}
        found = {entry for kind, entry in seen if kind in ("different", "unchecked")}
        return [known for known in self._entries if known.test in tests and not any(map(known.covers, found))]


def list_of(verdicts: Iterable[Verdict], folder: Path) -> str:
    """The text of a list in `folder` that accepts all of `verdicts`."""
    entries = {
        Entry.of(verdict, folder) for verdict in verdicts if verdict.kind in ("different", "unchecked")
    }
    return _HEADER + "".join(f"{entry}\n" for entry in sorted(entries))


def _matches(pattern: str, text: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text) is not None
