"""The page of a campaign: its faults, and the patterns that it reached."""

from __future__ import annotations

from html import escape
from typing import get_args
from urllib.parse import quote

from .records import Kind
from .results import Campaign, Fault

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>lathe-fuzz</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
pre { overflow-x: auto; padding: .75rem; border-radius: 6px; background: #8882; font-size: 13px }
details { padding: .4rem 0; border-top: 1px solid #8884 }
summary { cursor: pointer }
summary, li, td { overflow-wrap: anywhere }
b { padding: 0 .4rem; border-radius: 4px; background: #d334 }
small { opacity: .75; white-space: nowrap }
summary code { display: block; margin-left: 1rem; font-size: 13px; opacity: .75 }
table { border-collapse: collapse }
th { text-align: left }
td:first-child { padding-right: 1rem; text-align: right; white-space: nowrap }
</style>"""


def render_page(campaign: Campaign) -> str:
    rows = (f"<tr><td>{count:,}</td><td>{escape(name)}</td></tr>" for name, count in campaign.applied.items())
    counts = f"{campaign.programs:,} programs were tried and {campaign.checked:,} compared"
    parts = [
        _HEAD,
        "<h1>lathe-fuzz</h1>",
        f"<p>In the last run of {campaign.seconds:,.0f} s, {counts}.</p>",
        f"<h2>Faults ({len(campaign.faults):,})</h2>",
        *map(_fault, sorted(campaign.faults, key=lambda fault: get_args(Kind).index(fault.kind))),
        *(
            [f"<h2>Fixed ({len(campaign.fixed):,})</h2>", *map(_fault, campaign.fixed)]
            if campaign.fixed
            else []
        ),
        f"<h2>Patterns that never applied ({len(campaign.never_applied):,})</h2>",
        f"<ul>{''.join(f'<li>{escape(name)}</li>' for name in campaign.never_applied)}</ul>",
        f"<h2>Patterns and folds that applied ({len(campaign.applied):,})</h2>",
        f"<table><tr><th>Programs</th><th>Name</th></tr>{''.join(rows)}</table>",
    ]
    return "\n".join([*parts, "</html>\n"])


def _fault(fault: Fault) -> str:
    facts = f"{'new, ' * fault.is_new}{fault.count:,} seen"
    link = f'<p><a href="{quote(fault.path.name)}">{escape(fault.path.name)}</a></p>' if fault.path else ""
    notes = escape("\n".join([f"in {fault.transform}", *fault.notes]))
    # One pass may crash in several ways, which only its last words tell apart.
    words = f"<code>{escape(fault.notes[0])}</code>" if fault.kind == "crash" and fault.notes else ""
    head = f"<summary><b>{fault.kind}</b> {escape(fault.summary)} <small>{facts}</small>{words}</summary>"
    return f"<details>{head}<pre>{notes}</pre><pre>{escape(fault.text)}</pre>{link}</details>"
