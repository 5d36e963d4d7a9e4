"""`affine`. Only small numbers go into maps, as MLIR simplifies them as if nothing overflowed."""

from __future__ import annotations

import math
from typing import NamedTuple

from .builder import Builder, recipe
from .control import advance, arms, carried, end_with_results, with_state
from .scalars import combine, from_integer
from .types import INDEX, Type, Value, listed, typed

_LARGEST = 1 << 24
_DIVISIONS = ("mod", "floordiv", "ceildiv")
_ARGUMENT_SPAN = (-(1 << 15), 1 << 15)


class _Expression(NamedTuple):
    text: str
    low: int
    high: int


class _Map:
    """Gathers the operands of the expressions that it makes."""

    def __init__(self, b: Builder, is_semi_affine: bool = False) -> None:
        """A map that is semi-affine also multiplies and divides by a symbol."""
        self._b, self._is_semi_affine = b, is_semi_affine
        self._dimensions: list[Value] = []
        self._symbols: list[Value] = []

    @property
    def head(self) -> str:
        dimensions = listed(f"d{n}" for n in range(len(self._dimensions)))
        return f"({dimensions})[{listed(f's{n}' for n in range(len(self._symbols)))}]"

    @property
    def operands(self) -> str:
        return f"({listed(self._dimensions)})[{listed(self._symbols)}]"

    def applied(self, results: list[_Expression]) -> str:
        return f"affine_map<{self.head} -> ({listed(each.text for each in results)})>{self.operands}"

    def leaf(self) -> _Expression:
        value = operand(self._b)
        return self._named(value, is_symbol=value.is_symbol and self._b.draw.chance(0.7))

    def _named(self, value: Value, is_symbol: bool) -> _Expression:
        group = self._symbols if is_symbol else self._dimensions
        if value not in group or self._b.draw.chance(0.1):
            group.append(value)
        assert value.span
        return _Expression(f"{'s' if is_symbol else 'd'}{group.index(value)}", *value.span)

    def expression(self, depth: int = 2) -> _Expression:
        draw = self._b.draw
        if not depth or draw.chance(0.2):
            return self.leaf()
        text, low, high = self.expression(depth - 1)
        if self._is_semi_affine and draw.chance(0.5):
            step, op = self._named(self._b.unknown_step(), True), draw.pick(("*", "*", *_DIVISIONS))
            most = max(-low, high, 1) * step.high
            return _Expression(f"({text} {op} {step.text})", -most, most)
        n = draw.pick((2, 2, 3, 4, 4, 8, *self._b.theme.sizes))
        match draw.below(8):
            case 0 | 1:
                other = self.expression(depth - 1)
                return _Expression(f"({text} + {other.text})", low + other.low, high + other.high)
            case 2:
                n = draw.pick((n, -n, 1, -1))
                return _Expression(f"({text} + {n})", low + n, high + n)
            case 3 | 4:
                n = draw.pick((n, n, -n, -1))
                return _Expression(f"({text} * {n})", *sorted((low * n, high * n)))
            case 5:
                return _Expression(f"({text} mod {n})", 0, n - 1)
            case 6:
                return _Expression(f"({text} floordiv {n})", low // n, high // n)
        return _Expression(f"({text} ceildiv {n})", -(-low // n), -(-high // n))


def operand(b: Builder) -> Value:
    known = b.visible(lambda value: value.span and value.is_affine and max(map(abs, value.span)) < _LARGEST)
    if known and b.draw.chance(0.8):
        return b.draw.late(known)
    if b.draw.chance(0.4):
        return b.argument(INDEX, span=_ARGUMENT_SPAN, is_symbol=True)
    return b.unknown_below(b.draw.pick((3, 5, 8))) if b.draw.chance(0.5) else b.index(b.draw.between(-4, 8))


@recipe("affine", "apply", is_scalar=True)
def _apply(b: Builder, name: str) -> None:
    map = _Map(b, is_semi_affine=b.draw.chance(0.25))
    result = map.expression(b.draw.between(1, 3))
    b.emit(f"{name} {map.applied([result])}", INDEX, span=(result.low, result.high), is_symbol=not b.depth)


@recipe("affine", "min max", is_scalar=True)
def _extreme(b: Builder, name: str) -> None:
    map = _Map(b, is_semi_affine=b.draw.chance(0.15))
    results = [map.expression() for _ in range(b.draw.between(1, 2))]
    if b.draw.chance(0.6):
        results.append(_Expression(str(number := b.draw.between(-2, 8)), number, number))
    choose = min if name == "affine.min" else max
    span = choose(each.low for each in results), choose(each.high for each in results)
    b.emit(f"{name} {map.applied(results)}", INDEX, span=span, is_symbol=not b.depth, is_affine=not b.depth)


@recipe("affine", "delinearize_index linearize_index", is_scalar=True)
def _mixed_radix(b: Builder, name: str) -> None:
    sizes = b.shape(b.draw.between(1, 3))
    hides_first = len(sizes) > 1 and b.draw.chance(0.3)
    basis = listed([b.index(size) if b.draw.chance(0.15) else size for size in sizes[hides_first:]])
    facts = {"is_symbol": not b.depth, "is_affine": not b.depth}
    if name == "affine.delinearize_index":
        source = operand(b) if hides_first else b.index_below(math.prod(sizes))
        results = [b.new(INDEX, span=(0, size - 1), **facts) for size in sizes]
        if hides_first:  # Then the first result has no bound.
            results[0].span = None
        b.define(f"{name} {source} into ({basis}) : {listed(['index'] * len(sizes))}", results)
        return
    is_disjoint = b.draw.chance(0.6)
    limits = [size if is_disjoint else 2 * size for size in sizes]
    last = sum((limit - 1) * math.prod(sizes[axis + 1 :]) for axis, limit in enumerate(limits))
    parts = listed([b.index_below(limit) for limit in limits])
    b.emit(
        f"{name} {'disjoint ' * is_disjoint}[{parts}] by ({basis}) : index", INDEX, span=(0, last), **facts
    )


@recipe("affine", "if", is_scalar=True)
def _if(b: Builder, name: str) -> None:
    if b.may_nest:
        map = _Map(b)
        tests = [
            f"{map.expression(1).text} + {b.draw.between(-3, 2)} {b.draw.pick(('>=', '>=', '=='))} 0"
            for _ in range(b.draw.between(1, 2))
        ]
        (then, otherwise), types = arms(b, 2, "affine.yield")
        head = f"{name} affine_set<{map.head} : ({listed(tests)})>{map.operands}"
        end_with_results(b, f"{head} -> ({listed(types)}) {then} else {otherwise}", types)


def _subscript(b: Builder, size: int) -> str:
    counters = b.visible(lambda value: value.span and value.is_affine and not value.is_symbol)
    if not counters or b.draw.chance(0.12):
        return str(b.draw.below(size))
    counter = b.draw.pick(counters[-3:])
    assert counter.span
    low, high = counter.span
    shift = b.draw.pick((1, 1, -1, -1, 2))
    text, low, high = b.draw.pick(
        (
            *[(f"{counter}", low, high)] * (12 if b.theme.has_plain_loops else 5),
            *[(f"{counter} + {shift}", low + shift, high + shift)] * 2,
            (f"{size - 1} - {counter}", size - 1 - high, size - 1 - low),
            (f"{counter} * 2", 2 * low, 2 * high),
            (f"{counter} floordiv 2", low // 2, high // 2),
        )
    )
    return text if low >= 0 and high < size else f"({text}) mod {size}"


def _buffer(b: Builder, is_written: bool) -> Value:
    known = b.visible(lambda value: value.type.form == "memref" and not (is_written and value.is_constant))
    if known and b.draw.chance(0.9 if len(known) > 1 else 0.6):
        return b.draw.pick(known[-3:])
    type = Type(b.element(form="memref"), "memref", tuple(size + 2 for size in b.shape()[:2]))
    return b.argument(known[-1].type if known and known[-1].type.is_static else type)


def _place(b: Builder, is_written: bool) -> tuple[str, Type] | None:
    """An element of a buffer, as in `%m[%i + 1] : memref<4xi32>`, and its type."""
    buffer = _buffer(b, is_written)
    if 0 in buffer.type.sizes:
        return None
    subscripts = listed([_subscript(b, size) for size in buffer.type.sizes])
    return f"{buffer}[{subscripts}] : {buffer.type}", buffer.type.scalar


@recipe("affine", "load")
def _load(b: Builder, name: str) -> None:
    if place := _place(b, is_written=False):
        b.emit(f"{name} {place[0]}", place[1])


@recipe("affine", "store")
def _store(b: Builder, name: str) -> None:
    if place := _place(b, is_written=True):
        text, type = place
        value = b.latest(type)
        if b.draw.chance(0.6):
            old = b.emit(f"affine.load {text}", type) if b.draw.chance(0.4) else b.value(type)
            value = combine(b, old, value)
        b.do(f"{name} {value}, {text}")


@recipe("affine", "vector_load vector_store")
def _vector_access(b: Builder, name: str) -> None:
    is_write = name == "affine.vector_store"
    buffer = _buffer(b, is_write)
    whole = buffer.type
    if whole.rank and 0 not in whole.sizes and not whole.layout:
        *outer, room = whole.sizes
        type = Type(whole.element, "vector", (count := b.draw.between(1, min(room, 4)),))
        place = f"{buffer}[{listed([_subscript(b, size) for size in (*outer, room - count + 1)])}]"
        if is_write:
            b.do(f"{name} {b.value(type, 0.7)}, {place} : {whole}, {type}")
        else:
            b.emit(f"{name} {place} : {whole}, {type}", type)


def _bounds(b: Builder) -> tuple[str, Value]:
    """They are often those of an earlier loop, as fusion wants."""
    earlier = b.remembered.get(("bounds", b.depth))
    if not earlier or b.draw.chance(0.5):
        earlier = _new_bounds(b)
    text, span = earlier
    if "%" not in text:
        b.remembered["bounds", b.depth] = earlier
    counter = b.new(INDEX, span=span)
    return f"{counter.name} = {text}", counter


def _new_bounds(b: Builder) -> tuple[str, tuple[int, int]]:
    if b.theme.has_plain_loops:
        size = b.draw.pick(b.theme.sizes[:2])
        return f"0 to {b.unknown_below(size + 1) if b.draw.chance(0.1) else size}", (0, size - 1)
    low = b.draw.pick((0, 0, 0, 0, 1, 1, 2, -1))
    high = b.draw.pick((*b.theme.sizes[:2], b.theme.sizes[0], b.theme.sizes[0] + 1, b.draw.below(8)))
    lower, upper = str(low), str(high)
    if b.draw.chance(0.3):
        map = _Map(b)
        limit = map.expression(1)
        upper = f"min {map.applied([limit, _Expression(upper, high, high)])}"
    elif b.draw.chance(0.2):
        upper = str(b.unknown_below(high + 1))
    if b.draw.chance(0.12):
        map = _Map(b)
        lower = f"max {map.applied([map.expression(1), _Expression(lower, low, low)])}"
    return f"{lower} to {upper} step {b.draw.pick((1, 1, 1, 1, 2, 3))}", (low, max(low, high - 1))


def _nest(b: Builder, depth: int) -> None:
    """Loops that work on buffers, as the passes for affine loops expect."""
    bounds, counter = _bounds(b)
    with b.region(counter) as body:
        if depth > 1:
            _nest(b, depth - 1)
        if depth == 1 or b.draw.chance(0.25):
            for _ in range(b.draw.pick((1, 1, 2))):
                b.write("affine.load")
                b.statements(b.draw.below(2))
                b.write("affine.store")
    b.do(f"affine.for {bounds} {body}")


@recipe("affine", "for")
def _for(b: Builder, name: str) -> None:
    if not b.may_nest:
        return
    if b.draw.chance(0.6):
        for _ in range(b.draw.pick((1, 1, 2))):
            _nest(b, b.draw.pick((1, 1, 2)))
        return
    bounds, counter = _bounds(b)
    starts = carried(b, ("", "vector"))
    state = [b.new(value.type) for value in starts]
    with b.region(counter, *state) as body:
        b.do(f"affine.yield {typed(advance(b, state, counter))}")
    end_with_results(b, f"{name} {bounds}{with_state(starts, state)} {body}", [value.type for value in state])


@recipe("affine", "parallel")
def _parallel(b: Builder, name: str) -> None:
    if not b.may_nest:
        return
    low, high = b.draw.below(2), b.draw.below(6)
    counter, type = b.new(INDEX, span=(low, max(low, high - 1))), Type(b.element(("integer",)))
    with b.region(counter, is_scalar=True) as body:
        term = from_integer(b, counter, type)
        b.do(f"affine.yield {combine(b, term, b.value(type)).typed}")
    kind = b.draw.pick(("addi", "muli", "andi", "ori"))
    head = f"({counter.name}) = ({low}) to ({high}) step ({b.draw.between(1, 2)})"
    b.emit(f'{name} {head} reduce ("{kind}") -> {type} {body}', type)
