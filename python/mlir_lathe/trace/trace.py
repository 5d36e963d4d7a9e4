"""The steps of a run, to read, save and look at."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, overload

from ..events.legalization import Legalization
from ..findings.finding import Finding, plural
from ..support.errors import UsageError
from ..support.files import write_file
from . import page
from .format import Document, add_optional_fields, make_document, read_document
from .history import Decline, OpHistory, TracedOp, find_ops, make_histories
from .outline import LegalizationRow, Outline
from .recording import Recording
from .tree import OP, Tree

_BLOCK_NAME = re.compile(r"\^bb\d+")


@dataclass(frozen=True)
class TraceStep:
    """One change to the IR, and who made it."""

    number: int
    kind: str
    """`pattern`, `fold`, `dead-code`, `constants`, `driver` for what changed without notice, `pass` for
    the work of a pass that has no patterns, `nested` for that of a run which has its own trace, and in
    a conversion `rollback` and `commit`."""
    pattern: str | None
    op: str
    """The name of the op that the step began at. Empty for the last five kinds."""
    location: str
    inserted: tuple[TracedOp, ...]
    replaced: tuple[TracedOp, ...]
    erased: tuple[TracedOp, ...]
    """Those that were replaced too. Both show an op as it was before the step."""
    modified: tuple[TracedOp, ...]
    moved: tuple[TracedOp, ...]
    declines: tuple[Decline, ...]
    """The patterns that declined between the step before and this one."""


class CutOff(NamedTuple):
    """What the cap has left out. It is false if that is nothing."""

    input: bool
    """Whether the input is incomplete. If so, steps list no ops."""
    steps: int
    declines: int
    legalization: int

    def __bool__(self) -> bool:
        return any(self)


def _replay(tree: Tree, edits: Sequence[Sequence[Any]]) -> list[tuple[TracedOp, ...]]:
    """Applies the edits of a step, and returns its lists of ops in the order of `TraceStep`."""
    before = {id: tree.nodes[id].text for _, id, *_ in edits if id in tree.nodes}
    touched: dict[str, dict[int, None]] = {
        verb: {} for verb in ("insert", "replace", "erase", "update", "move")
    }
    for edit in edits:
        verb, id, *_ = edit
        node = tree.nodes.get(id)
        tree.apply(edit)
        if (node or tree.nodes[id]).kind == OP and (verb == "insert" or id in before):
            touched[verb][id] = None

    def ops(verb: str, ids: dict[int, None]) -> Iterator[TracedOp]:
        for id in ids:
            if verb in ("replace", "erase"):
                yield TracedOp.read(before[id])
            elif id in tree.nodes:
                yield TracedOp.read(tree.nodes[id].text)

    return [tuple(ops(verb, ids)) for verb, ids in touched.items()]


class Trace(Sequence[TraceStep]):
    """The steps of one run. It holds no MLIR objects, and so outlives the IR and its context.

    A driver makes one for `trace=True`, and `Trace.load` reads one back.
    """

    def __init__(self, document: Document) -> None:
        self._document = document

    def __getstate__(self) -> dict[str, Document]:
        return {"_document": self._document}

    def __setstate__(self, state: dict[str, Document]) -> None:
        self._document = state["_document"]
        add_optional_fields(self._document)

    def __len__(self) -> int:
        return len(self._document["steps"])

    @overload
    def __getitem__(self, index: int) -> TraceStep: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[TraceStep]: ...
    def __getitem__(self, index: int | slice) -> TraceStep | Sequence[TraceStep]:
        return self._replayed[0][index]

    @property
    def pass_name(self) -> str | None:
        """The pass that the run was part of, if that is known."""
        return self._document["pass"]  # type: ignore[no-any-return]

    @property
    def function(self) -> str | None:
        """The function that the run was confined to, without its `@`."""
        return self._document["function"]  # type: ignore[no-any-return]

    def labelled(self, *, pass_name: str | None = None, function: str | None = None) -> Trace:
        """The same trace under another `pass_name`, another `function`, or both."""
        if not isinstance(pass_name, str | None) or not isinstance(function, str | None):
            raise UsageError(f"pass_name and function must be strings, not {pass_name!r} and {function!r}")
        labels = {"pass": pass_name or self.pass_name, "function": function or self.function}
        return Trace(self._document | labels)

    def _in_pipeline(self, within: str | None, order: tuple[int, int]) -> Trace:
        """`order` says when the run began and ended, on a clock that all runs of the pipeline share."""
        return Trace(self._document | {"within": within, "order": list(order)})

    def find(self, query: str) -> list[OpHistory]:
        """What happened to each op that matches all the words of `query`, oldest op first.

        A word is a `%value`, a `@function`, a `file:line`, or else part of an op's text. A whole line of the
        trace or of the input finds its op too.
        """
        if not isinstance(query, str):
            raise UsageError(f"a query is a string such as 'arith.addi @main', not {query!r}")
        return find_ops(self._histories, query)

    @cached_property
    def _histories(self) -> Sequence[OpHistory]:
        return make_histories(self._document, self.declines)

    @property
    def declines(self) -> Sequence[Decline]:
        """All of them in order, also those after the last step."""
        return self._replayed[1]

    @cached_property
    def legalization(self) -> Sequence[LegalizationRow]:
        """The legalization tree of a conversion, parents first."""
        rows = self._document["legalization"]
        return tuple(LegalizationRow(*map(row.get, LegalizationRow._fields)) for row in rows)

    @property
    def cut_off(self) -> CutOff:
        return CutOff(*(self._document["cut"][field] for field in CutOff._fields))

    @cached_property
    def _replayed(self) -> tuple[tuple[TraceStep, ...], tuple[Decline, ...]]:
        document = self._document
        names = {index: entry["name"] for index, entry in enumerate(document["patterns"])}
        waiting: dict[int, list[dict[str, Any]]] = {}
        for decline in document["declines"]:
            waiting.setdefault(decline["step"], []).append(decline)
        tree = Tree(document["input"])

        def declined_before(number: int) -> Iterator[Decline]:
            for entry in waiting.get(number, ()):
                text = tree.nodes[entry["node"]].text if entry["node"] in tree.nodes else ""
                op = TracedOp(entry["op"], text or entry["op"])
                yield Decline(names[entry["pattern"]], op, entry["location"], entry["reason"])

        steps = []
        for number, step in enumerate(document["steps"]):
            declines = tuple(declined_before(number))
            who = (step["kind"], names.get(step["pattern"]), step["op"], step["location"])
            inserted, replaced, erased, modified, moved = _replay(tree, step["edits"])
            steps.append(TraceStep(number, *who, inserted, replaced, erased, modified, moved, declines))
        earlier = [decline for step in steps for decline in step.declines]
        return tuple(steps), (*earlier, *declined_before(len(steps)))

    def ir(self, steps: int | None = None) -> str:
        """The IR after the first `steps` steps, or after all, one op to a line. It does not parse."""
        if steps is not None and steps not in range(len(self) + 1):
            raise UsageError(f"steps must be from 0 to {len(self)}, not {steps!r}")
        tree = Tree(self._document["input"])
        for step in self._document["steps"][:steps]:
            for edit in step["edits"]:
                tree.apply(edit)
        return "\n".join(tree.lines())

    def to_json(self) -> str:
        return json.dumps(self._document, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Trace:
        return cls(read_document(text, "the text"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON, which every later release can load."""
        write_file(path, self.to_json() + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Trace:
        return cls(read_document(Path(path).read_bytes(), f"'{path}'"))

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        return page.render_html([self])

    def save_html(self, path: str | os.PathLike[str]) -> None:
        write_file(path, self.to_html())

    def _repr_html_(self) -> str:
        return page.render_frame(self)

    def __repr__(self) -> str:
        return f"<Trace of {plural(len(self), 'step')}{', cut off' if self.cut_off else ''}>"


def _find_unannounced(recording: Recording, code: str) -> int | None:
    """The first `driver` step that does what a finding with `code` is about."""
    tree = Tree(recording.input)
    for number, step in enumerate(recording.steps):
        for edit in step["edits"]:
            match edit if step["kind"] == "driver" else None:
                case ["move", id, parent, _] if code == "constants-moved":
                    if tree.nodes[id].kind == OP and tree.nodes[id].parent is not tree.nodes[parent]:
                        return number
                case ["update", id, text] if code == "blocks-merged" and tree.nodes[id].kind == OP:
                    if _BLOCK_NAME.findall(text) != _BLOCK_NAME.findall(tree.nodes[id].text):
                        return number
            tree.apply(edit)
    return None


def make_trace(
    recording: Recording, findings: list[Finding], trees: Sequence[Legalization] = (), undone: bool = False
) -> Trace:
    """Also gives `findings` their steps in the trace, which has more steps than the run has counted."""
    for index, finding in enumerate(findings):
        if finding.step is not None:
            findings[index] = replace(finding, step=recording.renumber(finding.step))
        elif finding.code in ("constants-moved", "blocks-merged"):
            findings[index] = replace(finding, step=_find_unannounced(recording, finding.code))
    return Trace(make_document(recording, findings, Outline(trees, recording.renumber), undone))
