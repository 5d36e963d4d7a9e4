"""Finds what earlier calls can leave in the private globals of a module, by making such calls."""

from __future__ import annotations

import itertools
from dataclasses import replace

from .bench import Bench, Side
from .inputs import Inputs, State
from .monitor import POISON
from .outcome import USUAL
from .pair import Pair
from .values import STYLES
from .verdict import Incomparable

_STEPS = 2_000_000
_ENOUGH_STEPS = 20_000_000


def states_of(pair: Pair, bench: Bench) -> list[State] | None:
    """None if one of the functions that write them cannot run, so that they may hold anything."""
    callers = []
    for piece in pair.writers:
        if piece is None:
            return None
        # It is given the constants of the function that is checked, too.
        own = replace(pair, before=piece, after=replace(piece, facts=pair.after.facts), valid=(), writers=())
        callers.append((Side(bench, piece, bench.world(own, piece), is_original=True), Inputs(own, ())))
    states: list[State] = [{}]
    have_run, steps = set(), 0
    for style in itertools.islice(itertools.cycle(STYLES), pair.options.count if callers else 0):
        for side, inputs in callers[0][1].rng.sample(callers, len(callers)):
            case = inputs.fill(inputs.fresh(style, is_tame=False))
            try:
                outcome = side.runs(case._replace(globals=case.globals | states[-1]), _STEPS, 0)[USUAL]
            except Incomparable:
                return None
            steps += outcome.steps + sum(each.values.nbytes for each in outcome.observed.values())
            if not outcome.fault:
                have_run.add(side)
                left = {
                    label.removeprefix("the global @"): each.values
                    for label, each in outcome.observed.items()
                    if label.startswith("the global @") and not (each.marks & POISON).any()
                }
                states.append(states[-1] | left)
        if steps > _ENOUGH_STEPS:
            break
    if len(have_run) < len(callers):
        return None
    own_globals = [name for name, each in pair.before.globals.items() if not each.is_public]
    return [{name: state[name] for name in own_globals if name in state} for state in states if callers]
