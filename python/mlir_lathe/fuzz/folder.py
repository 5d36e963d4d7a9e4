"""A campaign's folder: its state, a lit test for each fault, a summary and a page."""

from __future__ import annotations

import fcntl
import itertools
import json
import os
import re
from pathlib import Path

from ..support.errors import UsageError
from ..support.files import AnyPath, write_file
from .page import render_page
from .results import Campaign, notes_of
from .state import Entry, State
from .target import Target

_STATE, _SUMMARY, _PAGE = "campaign.json", "summary.json", "index.html"


class Folder:
    def __init__(self, path: AnyPath) -> None:
        self.path = Path(path).absolute()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise UsageError(
                f"cannot use {os.fspath(path)} as the campaign's folder: {error.strerror}"
            ) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise UsageError(f"another campaign is at work in {os.fspath(path)}") from None

    def close(self) -> None:
        os.close(self._lock)

    def load(self) -> State:
        state = self.path / _STATE
        if not state.exists():
            if taken := [name for name in (_SUMMARY, _PAGE) if (self.path / name).exists()]:
                raise UsageError(f"{self.path} has a {taken[0]} that is of no campaign; name another folder")
            return State()
        try:
            return State.from_json(state.read_text(encoding="utf-8"))
        except ValueError as error:
            raise UsageError(f"cannot resume from {state}: {error}; delete it to start afresh") from None

    def save(self, state: State, campaign: Campaign) -> None:
        write_file(self.path / _STATE, state.to_json())
        write_file(self.path / _SUMMARY, json.dumps(campaign.summary(), indent=2) + "\n")
        write_file(self.path / _PAGE, render_page(campaign))

    def add_test(self, entry: Entry, target: Target) -> None:
        """No file is written over: it may be the test of a fault that has been mended."""
        cause, text = entry.sighting.cause, lit_test(entry, target)
        culprit = re.sub(r"[^A-Za-z0-9_]+", "-", cause.culprit or entry.sighting.pass_name or "").strip("-")
        stem = f"{cause.kind}-{culprit[:80]}".strip("-")
        for number in itertools.count(1):
            path = self.path / f"{stem}{f'-{number}' * (number > 1)}.mlir"
            if not path.exists() or path.read_bytes() == text.encode():
                write_file(path, text)
                entry.file = path.name
                return


def lit_test(entry: Entry, target: Target) -> str:
    sighting = entry.sighting
    notes = [f"{sighting.cause.kind}: {sighting.summary}", *notes_of(entry)]
    # lit would read a word of its own in a message as a directive.
    lines = [re.sub(r"\b(RUN|XFAIL|REQUIRES|UNSUPPORTED|DEFINE|END)([:.])", r"\1 \2", note) for note in notes]
    lines = [line for note in lines for line in note.splitlines()]
    commands = target.commands(sighting.cause.kind == "miscompile")
    if "%{passes}" in commands[0]:
        lines.append(f"Define %{{passes}} as the flags that make lathe-opt run {target.label}.")
    parts = [f"// RUN: {command}" for command in commands], [f"// {line}" for line in lines]
    return "\n\n".join([*map("\n".join, parts), (sighting.tool_text or sighting.text).strip()]) + "\n"
