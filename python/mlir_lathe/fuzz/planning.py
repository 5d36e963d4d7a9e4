"""Decides what a batch is to try, from what the campaign has learnt."""

from __future__ import annotations

import math
import random
import re
from collections.abc import Sequence

from .batch import Plan
from .generate.builder import RECIPES
from .generate.forms import Vocabulary
from .guide import Corpus, Guide
from .making import Material
from .seeds import Subject
from .state import State

# The first batches of a target are small, so that the later ones soon have something to go by.
_FIRST_LAPS, _FIRST_SIZE, _SIZE, _EXTERNAL_SIZE = 4, 128, 320, 24
_CHECKS, _FIRST_CHECKS = 24, 12
_SEEDS_EACH_LAP, _EXTERNAL_SEEDS_EACH_LAP, _LAPS_BETWEEN_TURNS = 64, 12, 8


def plan_batch(
    subject: Subject, vocabulary: Vocabulary, state: State, seed: str, lap: int, most: float, is_checked: bool
) -> Plan:
    """`lap` counts the batches that the subject has had, and `most` limits the programs."""
    target, rng, is_early = subject.target, random.Random(seed), lap < _FIRST_LAPS
    known = {cause: bool(entry.sighting.source) for cause, entry in state.entries.items()}
    # The ops that have no recipe are the user's, and so are their folders.
    own = {aim.replace("op ", "fold ", 1) if aim.startswith("op ") else aim for aim in vocabulary.aims}
    guilty = {cause.culprit for cause in known if cause.kind in ("miscompile", "hang")}
    corpus = state.corpora.get(target.label, Corpus())
    guide = Guide(state.hits[:], frozenset(own), frozenset(guilty), corpus.fold_weight)

    aims = [aim for aim, trees in vocabulary.aims.items() if trees]
    weights = [0.1 if aim.startswith("op ") else math.sqrt(guide.need(aim)) for aim in aims]
    material = Material(
        vocabulary,
        aims=rng.choices(aims, weights, k=64) if aims else _hinted_ops(target.label),
        parents=corpus.sample(32, guide, rng),
        seeds=subject.seeds and rng.choices(subject.seeds, k=24),
        untried=_seeds_in_turn(subject, lap),
        donors=subject.donors and rng.choices(subject.donors, k=8),
    )
    size = _EXTERNAL_SIZE if target.is_external else _FIRST_SIZE if is_early else _SIZE
    checks = _FIRST_CHECKS if is_early else _CHECKS
    return Plan(seed, target, int(min(size, most)), checks, is_checked, material, guide, known)


def _hinted_ops(label: str) -> list[str]:
    """The ops of the dialects that the passes are named after, and more often the ops that they name."""
    words = set(re.findall(r"[a-z]+", re.sub(r"\w+\.\w+\(|-to-\w+|\{.*?\}", " ", label)))
    words |= {"for"} if "loop" in words else set()
    ops = [name for name in RECIPES if name.partition(".")[0] in words]
    named = [name for name in ops if name.partition(".")[2] in words]
    return ops + named * (len(ops) // (len(named) or 1))


def _seeds_in_turn(subject: Subject, lap: int) -> Sequence[str]:
    """Each comes round again, as there may have been no check to spare for it."""
    count = _EXTERNAL_SEEDS_EACH_LAP if subject.target.is_external else _SEEDS_EACH_LAP
    first = count * (lap % max(math.ceil(len(subject.seeds) / count), _LAPS_BETWEEN_TURNS))
    return subject.seeds[first : first + count]
