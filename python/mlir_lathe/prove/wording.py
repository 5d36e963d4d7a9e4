"""Puts the input that the solver has found into words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import count

from .element import Cause, Lane, bits_of
from .execution import Execution, Inputs, Step, Value, refines
from .floats import Format
from .program import Sort
from .proof import Counterexample
from .terms import Solver

_MAX_LINES = 40
"""Of a side with more ops, only the last and those where poison begins are shown."""


def _shortest(number: float, format: Format) -> str:
    """The fewest digits that stand for this float."""
    if not math.isfinite(number) or number == 0:
        return repr(number)
    exponent = max(math.frexp(number)[1] - 1, 1 - format.bias)
    error = math.ldexp(0.25, exponent - format.fraction)
    candidates = (float(f"{number:.{digits}g}") for digits in count(1))
    return repr(next(near for near in candidates if near == number or abs(near - number) < error))


class _Reading:
    def __init__(self, solver: Solver) -> None:
        self._solver = solver

    def element(self, lane: Lane, sort: Sort) -> int | float | str:
        if self._solver.number(lane.poison):
            return "poison"
        bits = self._solver.number(lane.term)
        if sort.format:
            return sort.format.decode(bits)
        if sort.element == "i1":
            return bool(bits)
        negative = bits >> sort.width - 1 and not sort.element.startswith("u")
        return bits - (1 << sort.width) if negative else bits

    def data(self, value: Value, sort: Sort) -> object:
        elements = [self.element(lane, sort) for lane in value.lanes]
        return elements[0] if len(elements) == 1 else elements

    def text(self, value: Value, sort: Sort) -> str:
        def spell(element: int | float | str) -> str:
            if isinstance(element, float) and sort.format:
                return _shortest(element, sort.format)
            return str(element).lower()

        if sort.is_opaque:
            return "anything"
        text = ", ".join(spell(self.element(lane, sort)) for lane in value.lanes)
        if sort.shape is None:
            return text
        sizes = "x".join(str(self._solver.number(size)) for size in value.sizes)
        return (f"all {text}" if len(value.lanes) == 1 else f"[{text}]") + (sizes and f" (size {sizes})")

    def cause(self, causes: list[Cause]) -> str | None:
        return next((text for condition, text in causes if self._solver.number(condition)), None)

    def op(self, step: Step) -> str:
        node = step.node
        shown = {setting: setting.show(self._solver.number(term)) for setting, term in step.settings.items()}
        words = [
            ", ".join(result.name for result in node.results) + " =" * bool(node.results),
            node.name,
            node.callee.name if node.callee else "" if (node.symbol or "_").isidentifier() else node.symbol,
            *(f"{text}," for setting, text in shown.items() if setting.required),
            ", ".join(operand.name for operand in node.operands[: 1 if node.successors else None]),
            *(text for setting, text in shown.items() if not setting.required),
            *(f": {result.sort.text}" for result in node.results[:1]),
        ]
        return " ".join(filter(None, words))

    def side(self, execution: Execution) -> Iterator[str]:
        steps = [step for step in execution.steps if self._solver.number(step.reached)]
        rows = []
        for index, step in enumerate(steps):
            if why := self.cause(step.undefined):
                rows.append((self.op(step), f"is undefined behaviour: {why}"))
                break
            why = self.cause(step.poison)
            if step.results and (why or index >= len(steps) - _MAX_LINES):
                pairs = zip(step.results, step.node.results, strict=True)
                values = ", ".join(self.text(value, result.sort) for value, result in pairs)
                rows.append((self.op(step), f"is {values}" + (f", which begins here: {why}" if why else "")))
        width = max((len(op) for op, _ in rows), default=0)
        yield from ["  ..."] * (len(steps) > _MAX_LINES)
        yield from (f"  {op:{width}}  {outcome}" for op, outcome in rows)


def describe(solver: Solver, inputs: Inputs, old: Execution, new: Execution) -> Counterexample:
    reading = _Reading(solver)
    data: dict[str, object] = {}
    lines = []

    def add(name: str, value: Value, sort: Sort) -> None:
        data[name] = reading.data(value, sort)
        lines.append(f"%{name} = {reading.text(value, sort)} : {sort.text}")

    for register, value in inputs.arguments.items():
        add(register.name.lstrip("%"), value, register.sort)
    for name, (number, kind, is_free) in inputs.symbols.items():
        if is_free and isinstance(kind, Sort):
            add(name, Value((Lane(number, inputs.poisons[name]),)), kind)
        elif is_free and not isinstance(kind, Sort) and name.isidentifier():
            data[name] = kind.spell(solver.number(bits_of(number)))
            lines.append(f"{name} = {data[name]}")

    if solver.number(new.undefined):
        summary = "behaviour is undefined after, and was not before"
    else:
        index = next(
            i
            for i, (a, b) in enumerate(zip(old.results, new.results, strict=True))
            if not solver.number(refines(inputs.terms, a, b, inputs.tolerance))
        )
        sort = old.program.results[index]
        before, after = (reading.text(side.results[index], sort) for side in (old, new))
        which = "the result" if len(old.results) == 1 else f"result {index}"
        summary = f"{which} is {before} before, and {after} after"

    notes = [f"with {', '.join(lines)}"] if lines else []
    for title, side in (("before", old), ("after", new)):
        rows = list(reading.side(side))
        if not solver.number(side.undefined):
            returned = [
                node.operands for block in side.program.blocks if not (node := block.nodes[-1]).successors
            ]
            rows += [f"  return {', '.join(r.name for r in returned[0])}"] * (len(returned) == 1)
        notes += [f"{title}:", *rows]
    sorts = [register.sort for register in inputs.arguments] + old.program.results
    is_numeric = not solver.number(new.undefined) and all(
        solver.number(refines(inputs.terms, a, b, math.inf))
        for a, b in zip(old.results, new.results, strict=True)
    )
    types = tuple(dict.fromkeys(sort.text for sort in sorts))
    return Counterexample(types, data, summary, tuple(notes), is_numeric)
