"""Decides how each program of a batch comes about."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from .choices import Choices, varied
from .generate.forms import Vocabulary
from .generate.program import generate
from .mutate import mutate
from .records import Program


@dataclass
class Material:
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    aims: Sequence[str] = ()
    """The patterns and ops to generate programs for. One that is listed twice comes twice as often."""
    parents: Sequence[Program] = ()
    """Programs that have reached something rare."""
    seeds: Sequence[str] = ()
    """Seeds to mutate."""
    untried: Sequence[str] = ()
    """Seeds to run as they are."""
    donors: Sequence[str] = ()
    """Seeds to take ops from."""


def make_program(material: Material, number: int, rng: random.Random) -> Program | None:
    if number < len(material.untried):
        return Program(material.untried[number])
    if material.parents and rng.random() < 0.45:
        parent = rng.choice(material.parents)
    elif material.seeds and rng.random() < 0.7:
        parent = Program(rng.choice(material.seeds))
    else:
        parent = Program("", b"", rng.choice(material.aims) if material.aims and rng.random() < 0.75 else "")
    if parent.tape is None:
        text = mutate(parent.text, material.donors or [parent.text], rng)
        return Program(text) if text else None
    draw = Choices(rng, varied(parent.tape, rng))
    return Program(generate(draw, material.vocabulary.menu(parent.aim)), draw.tape, parent.aim)
