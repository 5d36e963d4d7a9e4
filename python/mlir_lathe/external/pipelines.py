"""Takes the text of a pipeline apart. Only the tool that has its passes could parse it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[(){},]""")


class Element(NamedTuple):
    anchors: tuple[str, ...]
    """The names of the ops that it is nested in, outermost first."""
    text: str
    """The pass, with its options."""

    @property
    def name(self) -> str:
        return self.text.partition("{")[0]


def flatten(pipeline: str) -> list[Element]:
    elements = []
    anchors: list[str] = []
    start = braces = 0
    for token in _TOKEN.finditer(pipeline):
        braces += (token[0] == "{") - (token[0] == "}")
        if braces or token[0] not in ("(", ")", ","):
            continue
        text, start = pipeline[start : token.start()].strip(), token.end()
        if token[0] == "(":
            anchors.append(text)
        elif text:
            elements.append(Element(tuple(anchors), text))
        if token[0] == ")":
            del anchors[-1:]
    return elements


def nest(elements: Sequence[Element]) -> str:
    """The reverse of `flatten`."""
    parts = []
    for anchor, group in groupby(elements, key=lambda element: element.anchors[:1]):
        inner = [Element(element.anchors[1:], element.text) for element in group]
        parts += [f"{anchor[0]}({nest(inner)})"] if anchor else [element.text for element in inner]
    return ",".join(parts)
