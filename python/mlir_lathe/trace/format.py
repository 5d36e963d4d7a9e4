"""A trace as JSON data. docs/trace-format.md describes each field.

Saved traces must open in every later release. So version 1 may gain optional fields, and nothing else.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from .. import _lathe
from ..findings.finding import Finding
from ..support.errors import UsageError
from .outline import Outline
from .recording import Recording
from .tree import Tree

Document: TypeAlias = dict[str, Any]

FORMAT = "mlir-lathe-trace"
VERSION = 1

# MLIR's parser places an op at its name, so this is the text just before that.
_RESULT_NAMES = re.compile(rb"%[\w.$-]+(?::\d+)?(?:, *%[\w.$-]+(?::\d+)?)*(?= *= *$)")
_MAX_NAMES = 200
_MAX_LINE = 400


def _source_lines(file: str) -> list[bytes]:
    try:
        return Path(file).read_bytes().split(b"\n") if os.path.isfile(file) else []
    except OSError:
        return []


def _locate(locations: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    """Groups the ops' locations by file, and adds their lines there and the names of their results."""
    files: dict[str, list[tuple[int, int, int, str]]] = {}
    sources = {file: _source_lines(file) for file in {file for _, file, _, _ in locations}}
    for node, file, line, column in locations:
        source, names = sources[file], None
        if 0 < line <= len(source) and 0 < column <= len(source[line - 1]):
            names = _RESULT_NAMES.search(source[line - 1], max(0, column - _MAX_NAMES), column - 1)
        files.setdefault(file, []).append((node, line, column, names[0].decode() if names else ""))
    return [{"file": file, "ops": ops, "lines": _quote(sources[file], ops)} for file, ops in files.items()]


def _quote(source: Sequence[bytes], ops: Sequence[tuple[int, int, int, str]]) -> list[tuple[int, str]]:
    numbers = sorted({line for _, line, _, _ in ops if 0 < line <= len(source)})
    return [(line, source[line - 1].strip()[:_MAX_LINE].decode(errors="replace")) for line in numbers]


def make_document(recording: Recording, findings: Sequence[Finding], tree: Outline, undone: bool) -> Document:
    return {
        "format": FORMAT,
        "version": VERSION,
        "pass": None,
        "function": recording.function,
        "within": None,
        "order": [],
        "patterns": [pattern._asdict() for pattern in recording.patterns],
        "input": recording.input,
        "locations": _locate(recording.locations),
        "steps": recording.steps,
        "declines": recording.declines,
        "findings": [
            {
                "code": finding.code,
                "severity": finding.severity,
                "step": finding.step,
                "row": tree.row_of(finding),
                "location": _lathe.describe_location(finding.location),
                "text": str(finding),
            }
            for finding in findings
        ],
        "legalization": [row._asdict() for row in tree.rows],
        "undone": undone,
        "cut": {
            "input": recording.input_cut,
            "steps": recording.steps_cut,
            "declines": recording.declines_cut,
            "legalization": tree.cut,
        },
    }


# A shape is a type, a list of one shape, a tuple of types for a list of that length, or a dict of shapes.
_STEP = {"kind": str, "pattern": int | None, "op": str, "location": str, "node": int, "edits": [list]}
_DECLINE = {"step": int, "pattern": int, "node": int, "op": str, "location": str, "reason": str}
_DOCUMENT = {
    "pass": str | None,
    "function": str | None,
    "within": str | None,
    "order": [int],
    "locations": [{"file": str, "ops": [(int, int, int, str)], "lines": [(int, str)]}],
    "patterns": [{"name": str, "source": str}],
    "input": [list],
    "steps": [_STEP],
    "declines": [_DECLINE],
    "findings": [
        {"code": str, "severity": str, "step": int | None, "row": int | None, "location": str, "text": str}
    ],
    "legalization": [
        {
            "depth": int,
            "kind": str,
            "name": str,
            "result": str,
            "detail": str,
            "location": str,
            "step": int | None,
        }
    ],
    "undone": bool,
    "cut": {"input": bool, "steps": int, "declines": int, "legalization": int},
}


def _check_shape(value: Any, shape: Any, name: str) -> None:
    if isinstance(shape, tuple):
        fits = isinstance(value, list) and tuple(map(type, value)) == shape
    else:
        fits = isinstance(value, type(shape) if isinstance(shape, list | dict) else shape)
    if not fits:
        raise ValueError(f"'{name}' is missing or has the wrong type")
    if isinstance(shape, list):
        for element in value:
            _check_shape(element, shape[0], name)
    elif isinstance(shape, dict):
        for key, field in shape.items():
            _check_shape(value.get(key, ...), field, key)


def add_optional_fields(document: Document) -> None:
    """Gives a document the fields that an earlier release did not write."""
    for field, default in (
        ("pass", None),
        ("function", None),
        ("within", None),
        ("order", []),
        ("locations", []),
    ):
        document.setdefault(field, default)
    for records, field, blank in (
        ("steps", "node", 0),
        ("findings", "location", ""),
        ("locations", "lines", []),
    ):
        _check_shape(document.get(records), [dict], records)
        for record in document[records]:
            record.setdefault(field, blank)


def _check(document: Document) -> None:
    _check_shape(document, _DOCUMENT, "trace")
    patterns = range(len(document["patterns"]))
    for record in [*document["steps"], *document["declines"]]:
        if record["pattern"] is not None and record["pattern"] not in patterns:
            raise ValueError(f"there is no pattern {record['pattern']}")
    for decline in document["declines"]:
        if not 0 <= decline["step"] <= len(document["steps"]):
            raise ValueError(f"there is no step {decline['step']}")
    depth = -1
    for row in document["legalization"]:
        if not 0 <= row["depth"] <= depth + 1:
            raise ValueError(f"the row of '{row['name']}' has no parent")
        depth = row["depth"]
    for finding in document["findings"]:
        if finding["row"] is not None and finding["row"] not in range(len(document["legalization"])):
            raise ValueError(f"there is no row {finding['row']}")
    tree = Tree(document["input"])
    for step in document["steps"]:
        for edit in step["edits"]:
            tree.apply(edit)


def read_document(text: str | bytes, name: str) -> Document:
    """`name` is what errors call the text."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is cut short, or is not a trace: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise UsageError(f'{name} is not a trace: its "format" is not "{FORMAT}"')
    if document.get("version") != VERSION:
        raise UsageError(
            f"{name} has version {document.get('version')!r} of the trace format, and this release reads "
            f"version {VERSION}; upgrade mlir-lathe"
        )
    try:
        add_optional_fields(document)
        _check(document)
    except ValueError as error:
        raise UsageError(f"{name} is damaged: {error}") from None
    return document
