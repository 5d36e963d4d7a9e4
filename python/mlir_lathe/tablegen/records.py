"""Has `llvm-tblgen` turn a file into records, and remembers them for as long as no source changes."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mlir

from ..support.errors import UsageError
from ..support.files import write_file

_MISSING_INCLUDE = re.compile(r"^(.+?):\d+:\d+: error: could not find include file '(.+)'", re.M | re.I)


class Record:
    """A `def`. Indexing gives a field: a record for a reference, and (value, name) pairs for a dag."""

    def __init__(self, dump: Dump, data: dict[str, Any]) -> None:
        self._dump, self._data = dump, data
        self.name: str = data["!name"]

    def __getitem__(self, field: str) -> Any:
        """A field that is unset, or that the record lacks, is None."""
        return self._resolve(self._data.get(field))

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._resolve(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value["kind"] == "dag":
            return [(self._resolve(item), name) for item, name in value["args"]]
        return self._dump.record(value["def"]) if value["kind"] == "def" else None

    def is_a(self, *classes: str) -> bool:
        return any(each in self._data["!superclasses"] for each in classes)

    @property
    def location(self) -> str:
        """The name of its file, without the folder, and the line."""
        return str(self._data["!locs"][-1])

    @property
    def line(self) -> tuple[str, int]:
        file, _, line = self.location.rpartition(":")
        return file, int(line)


class Dump:
    """All the records of a file and of what it includes."""

    def __init__(self, data: dict[str, Any], sources: dict[str, str]) -> None:
        self._data = data
        self._records: dict[str, Record] = {}
        self.sources = sources
        """The digest of each file that was read, by its path."""
        self._paths: dict[str, set[str]] = defaultdict(set)
        for path in sources:
            self._paths[os.path.basename(path)].add(os.path.realpath(path))

    def record(self, name: str) -> Record:
        if name not in self._records:
            self._records[name] = Record(self, self._data[name])
        return self._records[name]

    def instances(self, cls: str) -> list[Record]:
        """Returns the records of a class, in the order of their files and lines."""
        return sorted(map(self.record, self._data["!instanceof"].get(cls, ())), key=lambda each: each.line)

    def paths_of(self, record: Record) -> set[str]:
        """Returns the file of `record`, or all the sources that have its name."""
        return self._paths[record.line[0]]


def read_records(path: Path, include_dirs: Sequence[Path]) -> Dump:
    if not path.is_file():
        raise UsageError(f"there is no file {path}")
    for folder in include_dirs:
        if not folder.is_dir():
            raise UsageError(f"there is no folder {folder} to include files from")
    path = path.absolute()
    folders = [str(folder.absolute()) for folder in (*include_dirs, path.parent, *_engine_includes())]
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    cache = home / "mlir-lathe" / "tablegen" / f"{_digest(repr([str(path), folders]).encode())}.json"
    # A cache that is missing, damaged or read-only only costs time.
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        entry = json.loads(cache.read_bytes())
        if _is_current(entry["sources"], entry["folders"]):
            return Dump(entry["records"], entry["sources"])
    entry = _run_tblgen(path, folders)
    with contextlib.suppress(OSError):
        cache.parent.mkdir(parents=True, exist_ok=True)
        write_file(cache, json.dumps(entry))
    return Dump(entry["records"], entry["sources"])


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _is_current(sources: dict[str, str], folders: list[str]) -> bool:
    """Whether each source is unchanged, and no new file in an earlier folder hides it."""
    for source, digest in sources.items():
        if _digest(Path(source).read_bytes()) != digest:
            return False
        index = next((i for i, folder in enumerate(folders) if source.startswith(folder + os.sep)), 0)
        name = source.removeprefix(folders[index] + os.sep)
        if any(os.path.exists(os.path.join(folder, name)) for folder in folders[:index]):
            return False
    return True


def _engine_includes() -> list[Path]:
    folders = (Path(package) / "include" for package in mlir.__path__)
    return [folder for folder in folders if (folder / "mlir/IR/OpBase.td").is_file()]


def _run_tblgen(path: Path, folders: list[str]) -> dict[str, Any]:
    import subprocess
    import tempfile

    import llvm  # type: ignore[import-untyped]

    (program,) = (file for folder in llvm.__path__ for file in Path(folder).glob("bin/llvm-tblgen"))
    # It looks for includes in its working directory first, so that is an empty one.
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(program), "--dump-json", str(path), "-o", "records", "-d", "sources"]
        includes = [f"-I={folder}" for folder in folders]
        done = subprocess.run([*command, *includes], cwd=scratch, capture_output=True, errors="replace")
        if not done.returncode:
            listed = Path(scratch, "sources").read_text().removeprefix("records:").strip()
            sources = [str(path), *filter(None, re.split(r" (?=/)", listed))]
            return {
                "folders": folders,
                "sources": {source: _digest(Path(source).read_bytes()) for source in sources},
                "records": json.loads(Path(scratch, "records").read_bytes()),
            }

    advice = ""
    if missing := _MISSING_INCLUDE.search(done.stderr):
        beside = Path(missing[1]).parent
        if (beside / missing[2]).is_file() and str(beside) not in folders:
            return _run_tblgen(path, [*folders, str(beside)])
        if missing[2].startswith("mlir/") and not _engine_includes():
            advice = "\nhelp: MLIR's own .td files come with the extra: install 'mlir-lathe[tablegen]'"
        else:
            advice = f"\nhelp: name the folder that holds '{missing[2]}', with -I or include_dirs"
    # What follows the first error is mostly its echo.
    first = re.search(r"^.*error: .*(\n(?!.*error: |Included from).*)*", done.stderr, re.M)
    raise UsageError(
        (first[0] if first else f"llvm-tblgen failed on {path}: {done.stderr}").rstrip() + advice
    )
