"""The verdicts on a suite, as text and as JUnit XML."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from xml.etree import ElementTree

from ..findings.finding import plural
from .checking import Kind, Verdict
from .known import Known

_LISTED_PLACES = 5
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Summary:
    def __init__(self, verdicts: list[Verdict], known: Known, allow_unchecked: bool) -> None:
        self._verdicts, self._known = verdicts, known
        self._failing = ("different", "broken") if allow_unchecked else ("different", "broken", "unchecked")
        self._new = [verdict for verdict in verdicts if not known.accepts(verdict)]

    @property
    def is_empty(self) -> bool:
        return all(verdict.kind == "passed over" for verdict in self._verdicts)

    @property
    def has_failed(self) -> bool:
        return self.is_empty or any(verdict.kind in self._failing for verdict in self._new)

    def by_cause(self, kind: str) -> dict[str, list[Verdict]]:
        """Those that are not known, the most frequent cause first."""
        groups = defaultdict(list)
        for verdict in self._new:
            if verdict.kind == kind:
                groups[verdict.cause].append(verdict)
        return dict(sorted(groups.items(), key=lambda item: -len(item[1])))

    def text(self, reduced: Mapping[str, str], verbose: bool) -> str:
        """`reduced` says of each cause where its small case is."""
        parts = []
        for cause, (first, *others) in self.by_cause("different").items():
            help = reduced.get(cause, "--reduce FOLDER writes a small test for each cause")
            elsewhere = [each for each in others if each.place != first.place]  # Not other RUN lines.
            lines = [_explain(first, help), *(f"  also {place}" for place in _places(elsewhere, verbose))]
            parts.append("\n".join(lines))
        for kind, label in ("broken", "error"), ("unchecked", "unchecked"), ("passed over", "passed over"):
            for cause, group in self.by_cause(kind).items():
                notes = group[0].finding.notes if group[0].finding else ()
                lines = [f"{label}: {cause}".replace("\n", "\n  "), *notes]
                parts.append("\n  ".join([*lines, *_places(group, verbose)]))
        if needless := self._known.needless(self._verdicts):
            parts.append("\n  ".join(["note: these known findings are gone", *map(str, needless)]))
        return "\n\n".join([*parts, self._counts()]) + "\n"

    def junit(self) -> str:
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(root, "testsuite", name="lathe-check", tests=str(len(self._verdicts)))
        counts: Counter[str] = Counter()
        for verdict in self._verdicts:
            name = (
                f"RUN {verdict.run_line}, line {verdict.line}{verdict.function and ': @'}{verdict.function}"
            )
            case = ElementTree.SubElement(suite, "testcase", classname=str(verdict.path), name=name)
            case.set("time", f"{verdict.seconds:.3f}")
            if verdict.kind == "same":
                continue
            is_known = self._known.accepts(verdict)
            tag = "failure" if verdict.kind == "different" else "error"
            tag = tag if verdict.kind in self._failing and not is_known else "skipped"
            counts[tag] += 1
            message = f"{'known' if is_known else verdict.kind}: {verdict.cause}"
            detail = _explain(verdict, "") if verdict.finding else verdict.note
            ElementTree.SubElement(case, tag, message=message).text = detail
        for attribute, tag in ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
            suite.set(attribute, str(counts[tag]))
        ElementTree.indent(root)
        text = ElementTree.tostring(root, encoding="unicode")
        return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_IN_XML.sub("?", text)}\n'

    def _counts(self) -> str:
        total, new = (Counter(each.kind for each in group) for group in (self._verdicts, self._new))
        for counts in total, new:
            counts["unchecked"] += counts["broken"]

        def count(kind: Kind) -> str:
            known = total[kind] - new[kind]
            return f"{total[kind]:,} {kind}" + (f" ({known:,} known)" if known else "")

        line = f"{count('same')}, {count('different')}, {count('unchecked')}"
        line += f" in {plural(len({verdict.path for verdict in self._verdicts}), 'test')}"
        if total["passed over"]:
            line += f"; {plural(total['passed over'], 'run')} passed over"
        return f"error: there was nothing to check\n{line}" if self.is_empty else line


def _explain(verdict: Verdict, help: str) -> str:
    lines = str(verdict.finding).split("\n")[:-1]  # Its own help is for Python.
    lines += [f"  {note}" for note in (verdict.note, help and f"help: {help}") if note]
    return "\n".join(lines)


def _places(verdicts: Iterable[Verdict], verbose: bool) -> Iterator[str]:
    places = list(dict.fromkeys(", ".join(filter(None, [each.place, each.note])) for each in verdicts))
    shown = len(places) if verbose or len(places) == _LISTED_PLACES + 1 else _LISTED_PLACES
    yield from places[:shown]
    if len(places) > shown:
        yield f"and {len(places) - shown:,} more; -v lists them"
