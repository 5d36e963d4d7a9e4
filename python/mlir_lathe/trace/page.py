"""Traces and reports as HTML.

IR text and names reach the page as JSON, and its scripts only ever make text nodes of them.
"""

from __future__ import annotations

import base64
import hashlib
import html
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Protocol

_SCRIPTS = ("tree", "history", "widgets", "ir", "legalization", "search", "viewer", "address", "main")
# A notebook saves each output, and becomes hard to open with larger ones.
_MAX_FRAME_SIZE = 4 << 20


class Renderable(Protocol):
    def to_json(self) -> str: ...


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def render_html(traces: Iterable[Renderable]) -> str:
    """One self-contained page for any number of traces."""
    script = "\n".join(['"use strict";', *(_read(f"page_{name}.js") for name in _SCRIPTS)])
    # Only `<` can end a script element, and JSON has it only in strings.
    documents = (trace.to_json().replace("<", "\\u003c") for trace in traces)
    return Template(_read("page.html")).substitute(
        style=_read("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        traces="\n".join(f'<script type="application/json">{document}</script>' for document in documents),
    )


def render_frame(trace: Renderable) -> str:
    """The page for a notebook, in a frame that cannot reach the notebook."""
    page = render_html([trace])
    if len(page) > _MAX_FRAME_SIZE:
        return "<p>The trace is too large for a notebook. Write it to a file with <code>save_html</code>.</p>"
    style = "width: 100%; height: 560px; border: 1px solid #8886; border-radius: 6px"
    attributes = f'title="Trace" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"'
    return f"<iframe {attributes}></iframe>"


def render_report(explanation: str, trace: Renderable | None) -> str:
    text = f'<pre style="white-space: pre-wrap">{html.escape(explanation)}</pre>'
    return text if trace is None else text + render_frame(trace)
