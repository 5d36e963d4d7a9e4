"""`scf`, `cf` and calls. Every loop ends, and no counter overflows."""

from __future__ import annotations

from collections.abc import Sequence

from .builder import NUMBERS, Body, Builder, recipe
from .scalars import combine, condition, from_integer, overflow
from .types import BOOL, INDEX, Type, Value, declared, listed, typed, types_of, width_of


def carried(b: Builder, forms: Sequence[str] = ("", "vector", "tensor")) -> list[Value]:
    """Values to hand from one iteration or block to the next."""
    return [b.subject(NUMBERS, forms) for _ in range(b.draw.pick((0, 1, 1, 1, 2, 2, 3)))]


def advance(b: Builder, state: Sequence[Value], counter: Value | None = None) -> list[Value]:
    """Writes the body of a loop, and returns the next state."""
    b.statements(b.draw.between(0, 3))
    results = []
    for value in state:
        type, roll = value.type, b.draw.below(8)
        if roll == 0:
            results.append(b.draw.pick([other for other in state if other.type == type]))
        elif roll == 1:
            results.append(b.value(type))
        elif roll < 4 and counter and not type.form:
            term = combine(b, counter, b.value(counter.type)) if b.draw.chance(0.4) else counter
            results.append(combine(b, value, from_integer(b, term, type)))
        elif roll < 6:
            results.append(combine(b, value, b.latest(type)))
        else:
            results.append(b.latest(type))
    return results


def with_state(starts: Sequence[Value], state: Sequence[Value]) -> str:
    pairs = listed(f"{value.name} = {start}" for value, start in zip(state, starts, strict=True))
    return f" iter_args({pairs}) -> ({types_of(state)})" if state else ""


def end_with_results(b: Builder, text: str, types: Sequence[Type]) -> None:
    results = [b.new(type) for type in types]
    b.define(text, results)
    if len(results) > 1 and b.draw.chance(0.3):
        b.draw.pick(results).is_used = True  # It is then not returned.


def arms(
    b: Builder, count: int, terminator: str, allows_blocks: bool = False
) -> tuple[list[Body], list[Type]]:
    """Regions that yield the same types, which the first one chooses."""
    bodies: list[Body] = []
    types: list[Type] = []
    for _ in range(count):
        mark = b.mark
        with b.region(allows_blocks=allows_blocks) as body:
            b.statements(b.draw.between(0, 2))
            if bodies:
                results = [b.latest(type) for type in types]
            else:
                results = b.unused(mark)[-2:]
                results += [b.subject() for _ in range(b.draw.between(0, 2 - len(results)))]
                types = [value.type for value in results]
            b.do(f"{terminator} {typed(results)}")
        bodies.append(body)
    return bodies, types


@recipe("scf", "if", is_scalar=True)
def _if(b: Builder, name: str) -> None:
    if b.may_nest:
        test = condition(b)
        (then, otherwise), types = arms(b, 2, "scf.yield")
        rest = f" else {otherwise}" if types or b.draw.chance(0.5) else ""
        end_with_results(b, f"{name} {test} -> ({listed(types)}) {then}{rest}", types)


@recipe("scf", "index_switch", is_scalar=True)
def _index_switch(b: Builder, name: str) -> None:
    if b.may_nest:
        chosen = b.index_below(4) if b.draw.chance(0.6) else b.value(INDEX)
        labels = b.draw.some((0, 1, 2, 3, 7, 2**32), b.draw.between(1, 2))
        (default, *bodies), types = arms(b, len(labels) + 1, "scf.yield")
        cases = "\n".join(f"case {label} {body}" for label, body in zip(labels, bodies, strict=True))
        end_with_results(
            b, f"{name} {chosen}{f' -> {listed(types)}' * bool(types)}\n{cases}\ndefault {default}", types
        )


@recipe("scf", "execute_region")
def _execute_region(b: Builder, name: str) -> None:
    if b.may_nest:
        (body,), types = arms(b, 1, "scf.yield", allows_blocks=True)
        end_with_results(b, f"{name} -> ({listed(types)}) {body}", types)


def _index_range(b: Builder) -> tuple[Value, Value, Value, Value]:
    """The bounds, the step and the counter of a loop that runs a few times, or never."""
    low = b.unknown_below(3) if b.draw.chance(0.15) else b.index(b.draw.pick((0, 0, 0, 0, 1, 2, -2)))
    size = b.draw.pick((*b.theme.sizes, *b.theme.sizes, 0, 1, 5, 7))
    high = b.unknown_below(size + 1) if b.draw.chance(0.35) else b.index(size)
    assert low.span
    counter = b.new(INDEX, span=(low.span[0], max(size - 1, low.span[0])), is_affine=False)
    step = b.unknown_step() if b.draw.chance(0.1) else b.index(b.draw.pick((1, 1, 1, 2, 3)))
    return low, high, step, counter


def _integer_range(b: Builder, type: Type, is_unsigned: bool) -> tuple[Value, Value, Value, Value]:
    """A range that may be as wide as the type."""
    top = 1 << width_of(type.element) - 1
    first, last = (0, 2 * top - 1) if is_unsigned else (-top, top - 1)
    step = b.draw.pick((1, 2, 3, top // 2, top // 3, top - 1))
    trips = min(b.draw.below(4), (last - first) // step)
    low = min(b.draw.pick((0, 1, first, first // 2, last // 2, last)), last - trips * step)
    high = max(low + trips * step - b.draw.pick((0, 1, step - 1)) * (step > 1), first)
    low_value, high_value, step_value = (
        b.constant(type, (n + top) % (2 * top) - top) for n in (low, high, step)
    )
    return low_value, high_value, step_value, b.new(type)


def _open_range(b: Builder, type: Type) -> tuple[Value, Value, Value, Value]:
    """A range from any value. It has few numbers in it, and a step of 1 cannot pass its end."""
    low = b.value(type)
    if b.draw.chance(0.6):
        length = b.constant(type, b.theme.literals.integer(width_of(type.element)))
        high = b.emit(f"arith.addi {low}, {length}{overflow(b)} : {type}", type)
    else:
        high = b.value(type)
    return low, high, b.constant(type, 1), b.new(type)


@recipe("scf", "for", is_scalar=True)
def _for(b: Builder, name: str) -> None:
    if not b.may_nest:
        return
    type = Type(b.draw.pick(("i4", "i8", "i8", "i32", "i64"))) if b.draw.chance(0.35) else INDEX
    is_unsigned = type != INDEX and b.draw.chance(0.4)
    if type == INDEX:
        low, high, step, counter = _index_range(b)
    elif width_of(type.element) <= 8 and b.draw.chance(0.4):
        low, high, step, counter = _open_range(b, type)
    else:
        low, high, step, counter = _integer_range(b, type, is_unsigned)
    starts = carried(b)
    state = [b.new(value.type) for value in starts]
    with b.region(counter, *state) as body:
        b.do(f"scf.yield {typed(advance(b, state, counter))}")
    head = f"{name} {'unsigned ' * is_unsigned}{counter.name} = {low} to {high} step {step}"
    head += with_state(starts, state) + f" : {type}" * (type != INDEX)
    end_with_results(b, f"{head} {body}", [value.type for value in state])


@recipe("scf", "while", is_scalar=True)
def _while(b: Builder, name: str) -> None:
    if not b.may_nest:
        return
    low, high, step, _ = _index_range(b)
    starts = [low, *carried(b, ("", "vector"))]
    state = [b.new(value.type) for value in starts]
    with b.region(*state) as before:
        b.statements(b.draw.below(2))
        compared = b.draw.pick(
            (f"slt, {state[0]}, {high}", f"sgt, {high}, {state[0]}", f"sle, {state[0]}, {high}")
        )
        test = b.emit(f"arith.cmpi {compared} : index", BOOL)
        extra = [b.draw.pick([test, *state, b.subject(NUMBERS, ("",))]) for _ in range(b.draw.below(2))]
        passed = b.draw.shuffled([*state, *extra]) if b.draw.chance(0.4) else [*state, *extra]
        b.do(f"scf.condition({test}) {typed(passed)}")
    given = [b.new(value.type) for value in passed]
    counter, *others = (given[passed.index(value)] for value in state)
    with b.region(*given) as after:
        b.do(f"^bb0({declared(given)}):")
        results = advance(b, others, counter)
        b.do(f"scf.yield {typed([b.emit(f'arith.addi {counter}, {step} : index', INDEX), *results])}")
    pairs = listed(f"{value.name} = {start}" for value, start in zip(state, starts, strict=True))
    text = f"{name} ({pairs}) : ({types_of(state)}) -> ({types_of(given)}) {before} do {after}"
    end_with_results(b, text, [value.type for value in given])


def _parallel_stores(b: Builder, name: str) -> None:
    """Loops over one range. Each writes its own element of one buffer, and reads any of the others."""
    type = Type(b.element(form="memref"), "memref", b.shape(b.draw.between(1, 2)))
    buffers = [b.allocate(type) if b.draw.chance(0.3) else b.argument(type) for _ in range(3)]
    lows = [b.index(b.draw.pick((0, 0, 1))) for _ in type.sizes]
    highs = [b.unknown_below(size + 1) if b.draw.chance(0.25) else b.index(size) for size in type.sizes]
    steps = [b.index(b.draw.pick((1, 1, 2))) for _ in type.sizes]
    for _ in range(b.draw.between(1, 2)):
        target, *sources = b.draw.shuffled(buffers)
        counters = [b.new(INDEX, span=(0, size - 1), is_affine=False) for size in type.sizes]
        with b.region(*counters, is_scalar=True) as body:
            place = listed(counters) if b.draw.chance(0.6) else b.indices(type)
            old = b.emit(f"memref.load {b.draw.pick(sources)}[{place}] : {type}", type.scalar)
            new = combine(b, old, b.value(type.scalar))
            b.do(f"memref.store {new}, {target}[{listed(counters)}] : {type}")
        head = f"({listed(counters)}) = ({listed(lows)}) to ({listed(highs)}) step ({listed(steps)})"
        b.do(f"{name} {head} {body}")


@recipe("scf", "parallel")
def _parallel(b: Builder, name: str) -> None:
    if not b.may_nest:
        return
    if b.draw.chance(0.4) and not b.is_helper:
        _parallel_stores(b, name)
        return
    lows, highs, steps, counters = zip(*(_index_range(b) for _ in range(b.draw.between(1, 2))), strict=True)
    # Passes may use the start more than once, or not at all, so it is neutral.
    type = b.draw.pick((INDEX, Type(b.element(("integer",)))))
    op, neutral = b.draw.pick((("addi", 0), ("xori", 0), ("muli", 1), ("maxui", 0)))
    with b.region(*counters, is_scalar=True) as body:
        term = combine(b, counters[0], counters[-1])
        from_integer(b, term, type)
        b.statements(b.draw.below(3))
        term, left, right = b.latest(type), b.new(type), b.new(type)
        with b.region() as reduction:
            b.do(f"^bb0({declared([left, right])}):")
            b.do(f"scf.reduce.return {b.emit(f'arith.{op} {left}, {right} : {type}', type).typed}")
        b.do(f"scf.reduce({term.typed}) {reduction}")
    head = f"({listed(counters)}) = ({listed(lows)}) to ({listed(highs)}) step ({listed(steps)})"
    b.emit(f"{name} {head} init ({b.constant(type, neutral)}) -> {type} {body}", type)


@recipe("scf", "forall")
def _forall(b: Builder, name: str) -> None:
    """Each iteration writes rows of its own, in one tensor or two."""
    first = b.subject(NUMBERS, ("tensor",))
    type = first.type
    if not type.rank or 0 in type.sizes or not b.may_nest:
        return
    targets = b.draw.shuffled([first, *(b.value(type) for _ in range(b.draw.below(2)))])
    rows, step = type.sizes[0], b.draw.pick((1, 1, 2))
    low = b.draw.pick((0, 0, 1, rows))
    piece = type.shaped((1, *type.sizes[1:]))
    counter, shared = (
        b.new(INDEX, span=(0, max(rows - 1, 0)), is_affine=False),
        [b.new(type) for _ in targets],
    )
    rest = type.rank - 1
    where = f"[{listed([counter.name, *[0] * rest])}] [{listed(piece.shape)}] [{listed([1] * type.rank)}]"
    with b.region(counter) as body:
        insertions = []
        for each in b.draw.shuffled(shared):
            source = b.draw.pick((*shared, *targets))
            old = b.emit(f"tensor.extract_slice {source}{where} : {type} to {piece}", piece)
            new = combine(b, old, b.value(piece))
            insertions.append(f"tensor.parallel_insert_slice {new} into {each}{where} : {piece} into {type}")
        b.do("\n".join(["scf.forall.in_parallel {", *insertions, "}"]))
    high = b.draw.pick((rows, b.index(rows), b.unknown_below(rows + 1)))
    pairs = listed(f"{each.name} = {target}" for each, target in zip(shared, targets, strict=True))
    head = f"({counter.name}) = ({low}) to ({high}) step ({step}) shared_outs({pairs})"
    end_with_results(b, f"{name} {head} -> ({types_of(shared)}) {body}", [type] * len(shared))


def _jump(label: str, values: Sequence[Value]) -> str:
    return f"{label}({typed(values)})" if values else label


def _begin(b: Builder, label: str, arguments: Sequence[Value]) -> None:
    b.do(f"{label}({declared(arguments)}):" if arguments else f"{label}:")


@recipe("cf", "cond_br switch")
def _branch(b: Builder, name: str) -> None:
    if not b.allows_blocks or not b.may_nest:
        return
    types = [value.type for value in carried(b, ("", "vector"))]
    end, labels = b.name("^b"), [b.name("^b") for _ in range(b.draw.between(1, 2))]

    def target() -> str:
        return _jump(b.draw.pick([*labels, *labels, end]), [b.value(type, 0.7) for type in types])

    if name == "cf.cond_br":
        b.do(f"{name} {condition(b)}, {target()}, {target()}")
    else:
        flag = b.value(Type(b.draw.pick(("i8", "i32", "i32"))), 0.8)
        cases = [f"{label}: {target()}" for label in b.draw.some((0, 1, 2, 4, 127), b.draw.below(3))]
        b.do(f"{name} {flag.typed}, [{listed([f'default: {target()}', *cases])}]")
    for label in labels:
        arguments = [b.new(type) for type in types]
        with b.scope(*arguments):
            _begin(b, label, arguments)
            b.statements(b.draw.below(3))
            b.do(f"cf.br {_jump(end, [b.latest(type) for type in types])}")
    results = [b.new(type) for type in types]
    _begin(b, end, results)
    b.admit(results)


@recipe("cf", "br")
def _back_edge(b: Builder, name: str) -> None:
    if not b.allows_blocks or not b.may_nest:
        return
    low, high, step, _ = _index_range(b)
    starts = [low, *carried(b, ("", "vector"))]
    head, body, end = (b.name("^b") for _ in range(3))
    counter, *others = state = [b.new(value.type) for value in starts]
    b.do(f"{name} {_jump(head, starts)}")
    _begin(b, head, state)
    with b.scope(*state):
        b.do(f"cf.cond_br {b.emit(f'arith.cmpi slt, {counter}, {high} : index', BOOL)}, {body}, {end}")
        _begin(b, body, ())
        results = advance(b, others, counter)
        b.do(f"{name} {_jump(head, [b.emit(f'arith.addi {counter}, {step} : index', INDEX), *results])}")
    _begin(b, end, ())
    for value in others:
        value.is_used = False
    b.admit(state)


@recipe("func", "call")
def _call(b: Builder, name: str) -> None:
    if b.is_helper:
        return
    helper, symbol = Builder(b.theme, is_helper=True), b.name("@helper")
    helper.statements(b.draw.between(1, 3))
    text, results = helper.function(symbol)
    b.theme.symbols.append(text)
    for _ in range(b.draw.pick((1, 1, 2))):
        given = [b.index_below(8) if each.span else b.value(each.type, 0.7) for each in helper.arguments]
        call = f"func.call {symbol}({listed(given)}) : ({types_of(given)}) -> ({types_of(results)})"
        end_with_results(b, call, [value.type for value in results])
