"""All that a campaign has learnt, as it is kept between runs."""

from __future__ import annotations

import base64
import json
import zlib
from array import array
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from .batch import Harvest
from .guide import Corpus, add_hits, no_hits
from .records import Cause, Program, Sighting

_VERSION = 1


@dataclass
class Entry:
    """One cause, and the best program for it."""

    sighting: Sighting
    target: str
    count: int = 0
    is_confirmed: bool = False
    is_reported: bool = False
    """Whether a campaign that knew of it has come to its end."""
    file: str = ""


@dataclass
class State:
    batches: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    reasons: dict[str, str] = field(default_factory=dict)
    applied: Counter[str] = field(default_factory=Counter)
    """For each pattern and fold, in how many programs."""
    patterns: set[str] = field(default_factory=set)
    """Those that are known to exist."""
    hits: array[int] = field(default_factory=no_hits)
    corpora: dict[str, Corpus] = field(default_factory=dict)
    """By the label of the target."""
    entries: dict[Cause, Entry] = field(default_factory=dict)
    laps: Counter[str] = field(default_factory=Counter)
    """How many batches each target has had, by its label."""

    def merge(self, target: str, harvest: Harvest) -> list[Entry]:
        """Returns the new faults."""
        self.batches += 1
        self.laps[target] += 1
        self.counts += harvest.counts
        self.reasons |= harvest.reasons
        self.applied += harvest.applied
        self.patterns |= harvest.tried
        add_hits(self.hits, harvest.slots)
        for step, program in harvest.kept:
            self.corpora.setdefault(target, Corpus()).add(step, program)
        new = [Entry(each, target) for each in harvest.sightings if each.cause not in self.entries]
        self.entries |= {entry.sighting.cause: entry for entry in new}
        for cause, count in harvest.seen.items():
            if cause in self.entries:
                self.entries[cause].count += count
        return new

    def to_json(self) -> str:
        corpora = {
            target: {step: [*map(_written, programs)] for step, programs in corpus.programs.items()}
            for target, corpus in self.corpora.items()
        }
        fields = {
            **vars(self),
            "patterns": sorted(self.patterns),
            "hits": base64.b64encode(zlib.compress(bytes(self.hits))).decode(),
            "corpora": corpora,
            "entries": [asdict(entry) for entry in self.entries.values()],
        }
        return json.dumps({"version": _VERSION, **fields})

    @classmethod
    def from_json(cls, text: str) -> State:
        """Raises `ValueError` if it is no such state."""
        try:
            fields = json.loads(text)
            if fields["version"] != _VERSION:
                raise ValueError(f"it has the version {fields['version']}, and this release reads {_VERSION}")
            entries = [
                Entry(**each | {"sighting": _sighting(each["sighting"])}) for each in fields["entries"]
            ]
            corpora = {
                target: Corpus({step: [*map(_read, programs)] for step, programs in corpus.items()})
                for target, corpus in fields["corpora"].items()
            }
            return cls(
                fields["batches"],
                Counter(fields["counts"]),
                fields["reasons"],
                Counter(fields["applied"]),
                set(fields["patterns"]),
                array("H", zlib.decompress(base64.b64decode(fields["hits"]))),
                corpora,
                {entry.sighting.cause: entry for entry in entries},
                Counter(fields.get("laps", {})),
            )
        except (KeyError, TypeError, AttributeError, zlib.error) as error:
            raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from None


def _written(program: Program) -> list[str | None]:
    return [program.text, None if program.tape is None else program.tape.hex(), program.aim]


def _read(fields: list[Any]) -> Program:
    text, tape, aim = fields
    return Program(text, None if tape is None else bytes.fromhex(tape), aim)


def _sighting(fields: dict[str, Any]) -> Sighting:
    fields["cause"], fields["notes"] = Cause(*fields["cause"]), tuple(fields["notes"])
    fields["skipped"] = tuple(map(tuple, fields["skipped"]))
    return Sighting(**fields)
