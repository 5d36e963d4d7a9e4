"""A trace as JSON data. docs/traces.md describes each field.

Saved traces must open in every later release. So version 1 may gain optional fields, and nothing else.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from ..errors import UsageError
from .events import PatternId
from .finding import Finding
from .trace_outline import Outline
from .trace_tree import Tree

Document: TypeAlias = dict[str, Any]

FORMAT = "mlir-lathe-trace"
VERSION = 1


class Recording(NamedTuple):
    """What the extension hands over."""

    patterns: Sequence[Sequence[str]] = ()
    input: Sequence[Sequence[Any]] = ()
    steps: Sequence[Sequence[Any]] = ()
    declines: Sequence[Sequence[Any]] = ()
    input_cut: bool = False
    steps_cut: int = 0
    declines_cut: int = 0


def make_document(recording: Recording, findings: Sequence[Finding], tree: Outline, undone: bool) -> Document:
    return {
        "format": FORMAT,
        "version": VERSION,
        "patterns": [PatternId.read(pattern)._asdict() for pattern in recording.patterns],
        "input": recording.input,
        "steps": [dict(zip(_STEP, step, strict=True)) for step in recording.steps],
        "declines": [dict(zip(_DECLINE, decline, strict=True)) for decline in recording.declines],
        "findings": [
            {
                "code": finding.code,
                "severity": finding.severity,
                "step": finding.step,
                "row": tree.row_of(finding),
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


# A shape is a type, a list of one shape, or a dict of shapes.
_STEP = {"kind": str, "pattern": int | None, "op": str, "location": str, "edits": [list]}
_DECLINE = {"step": int, "pattern": int, "node": int, "op": str, "location": str, "reason": str}
_DOCUMENT = {
    "patterns": [{"name": str, "source": str}],
    "input": [list],
    "steps": [_STEP],
    "declines": [_DECLINE],
    "findings": [{"code": str, "severity": str, "step": int | None, "row": int | None, "text": str}],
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
    expected: Any = type(shape) if isinstance(shape, list | dict) else shape
    if not isinstance(value, expected):
        raise ValueError(f"'{name}' is missing or has the wrong type")
    if isinstance(shape, list):
        for element in value:
            _check_shape(element, shape[0], name)
    elif isinstance(shape, dict):
        for key, field in shape.items():
            _check_shape(value.get(key, ...), field, key)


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
        _check(document)
    except ValueError as error:
        raise UsageError(f"{name} is damaged: {error}") from None
    return document
