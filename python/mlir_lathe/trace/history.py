"""What happened to each op of a trace, and the queries that find one. page_history.js does the same."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .format import Document
from .tree import BLOCK, OP

_HEAD = re.compile(r'(?:%\S+ = )?(?:"([^"]*)"?|(\S*))(?: @(?:"([^"]*)|(\S+)))?')
_WORD = re.compile(r'(?:"[^"]*"|\S)+(?: = (?:"[^"]*"|\S)+)?')
_PLACE = re.compile(r"(.*?):([0-9]+)(?::([0-9]+))?")
_LINE = re.compile(r'(?:%[^=]*= *)?"?([\w.$]+)')
# A trace keeps only the start of a long line of the input.
_QUOTED = 200
_ACTIONS = {
    "insert": "inserted",
    "update": "modified",
    "move": "moved",
    "replace": "replaced",
    "erase": "erased",
    "match": "matched",
}


def _read_head(text: str) -> tuple[str, str | None]:
    """The name of the op on a line, and that of the symbol that it defines."""
    match = _HEAD.match(text)
    assert match
    return match[1] or match[2] or "", match[3] or match[4]


class TracedOp(NamedTuple):
    name: str
    text: str
    """The op on one line, without its regions."""

    @classmethod
    def read(cls, text: str) -> TracedOp:
        return cls(_read_head(text)[0], text)


class Decline(NamedTuple):
    pattern: str
    op: TracedOp
    location: str
    reason: str
    """Empty if the pattern gave none."""


class OpChange(NamedTuple):
    step: int
    action: str
    """`inserted`, `modified`, `moved`, `replaced`, `erased`, `restored` by a rollback, or `matched` for a
    step that began at the op and left it as it was."""
    text: str
    """The op after the change. For `replaced`, the values that took the place of its results."""


@dataclass(frozen=True)
class OpHistory:
    """One op of a trace, from the input or the step that made it to the result or the step that erased it."""

    name: str
    text: str
    """The op as it first appeared."""
    function: str | None
    """The closest symbol that was or held it then."""
    location: str
    source_names: str
    """What the file calls the results of the op at `location`, if it could be read."""
    source_line: str
    """The line of the file at `location`, if it could be read."""
    changes: tuple[OpChange, ...]
    declines: tuple[Decline, ...]
    """The patterns that were offered this op and did not apply."""
    steps_inside: tuple[int, ...]
    """The steps that changed something in its regions."""


class _Node:
    """An op, region or block while the edits are gone through."""

    def __init__(self, kind: int, text: str, function: str | None) -> None:
        self.kind, self.first_text, self.text = kind, text, text
        self.parent: _Node | None = None
        self.steps_inside: list[int] = []
        self.function = (_read_head(text)[1] if kind == OP else None) or function
        self.changes: list[OpChange] = []
        self.declines: list[Decline] = []

    def tell_ancestors(self, step: int) -> None:
        node = self.parent
        while node and step not in node.steps_inside[-1:]:
            node.steps_inside.append(step)
            node = node.parent


def _edits(document: Document) -> Iterator[tuple[int | None, Sequence[Any]]]:
    yield from ((None, edit) for edit in document["input"])
    for number, step in enumerate(document["steps"]):
        if step["node"] and all(edit[1] != step["node"] for edit in step["edits"]):
            yield number, ("match", step["node"])
        yield from ((number, edit) for edit in step["edits"])


def make_histories(document: Document, declines: Sequence[Decline]) -> list[OpHistory]:
    nodes = {0: _Node(BLOCK, "", document["function"])}
    for step, (verb, id, *rest) in _edits(document):
        action = "restored" if verb == "insert" and id in nodes else _ACTIONS[verb]
        if id not in nodes:
            if verb == "match":  # Loading does not check a step's node.
                continue
            parent = nodes[rest[0]]
            nodes[id] = _Node((parent.kind + 1) % 3, rest[-1], parent.function)
        node = nodes[id]
        if verb == "move" and step is not None:
            node.tell_ancestors(step)
        if verb in ("insert", "move"):
            node.parent = nodes[rest[0]]
        if verb in ("insert", "update"):
            node.text = rest[-1]
        if step is None:
            continue
        if verb != "match":
            node.tell_ancestors(step)
        change = OpChange(step, action, rest[0] if verb == "replace" else node.text)
        if node.changes and node.changes[-1][:2] == change[:2]:
            node.changes.pop()
        node.changes.append(change)

    records = sorted(document["declines"], key=lambda record: record["step"])
    for record, decline in zip(records, declines, strict=True):
        nodes.get(record["node"], nodes[0]).declines.append(decline)
    places = {}
    for source in document["locations"]:
        lines = dict(source["lines"])
        for id, line, column, names in source["ops"]:
            places[id] = f"{source['file']}:{line}:{column}", names, lines.get(line, "")
    return [
        OpHistory(
            *TracedOp.read(node.first_text),
            node.function,
            *places.get(id, ("", "", "")),
            tuple(node.changes),
            tuple(node.declines),
            tuple(node.steps_inside),
        )
        for id, node in nodes.items()
        if node.kind == OP
    ]


def _texts(op: OpHistory) -> str:
    return "\n".join([op.text, *(change.text for change in op.changes if change.action == "modified")])


def _make_test(word: str) -> Callable[[OpHistory], object]:
    whole = re.escape(word) + r"(?![\w.$-])"
    if word.startswith("%"):
        search = re.compile(whole, re.ASCII).search
        return lambda op: search(_texts(op)) or search(op.source_names)
    if word.startswith("@"):
        search = re.compile(whole, re.ASCII).search
        return lambda op: op.function == word[1:].strip('"') or search(_texts(op))
    if place := _PLACE.fullmatch(word):
        file, line, column = place[1].strip('"'), place[2], place[3] or "[0-9]+"
        search = re.compile(f"{file and '(^|/)' + re.escape(file)}:{line}:{column}$").search
        return lambda op: search(op.location) or (file and word in _texts(op))
    return lambda op: word.lower() in _texts(op).lower()


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def find_ops(ops: Sequence[OpHistory], query: str) -> list[OpHistory]:
    """The ops that match each word of `query`, or that have all of it in a line of the trace or the input."""
    tests, line = [_make_test(word) for word in _WORD.findall(query)], _squeezed(query)
    is_line = " " in line

    def has_line(op: OpHistory) -> bool:
        return is_line and (line in _texts(op) or line[:_QUOTED] in _squeezed(op.source_line))

    found = [op for op in ops if all(test(op) for test in tests) or has_line(op)]
    if found or not (" : " in line or line.endswith("{")) or not (head := _LINE.match(line)):
        return found
    # It is a line of IR. Without the input's text, its op's name is all there is to go by.
    return [op for op in ops if not op.source_line and f".{op.name}".endswith(f".{head[1]}")]
