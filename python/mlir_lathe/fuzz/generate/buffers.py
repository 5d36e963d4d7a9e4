"""`tensor` and `memref`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from .builder import NUMBERS, Builder, recipe
from .control import arms, end_with_results
from .scalars import combine, condition, from_integer
from .types import INDEX, Dynamic, Layout, Size, Type, Value, declared, listed, product, types_of

_MOST_ELEMENTS = 96
_FLOAT_UPDATES = ("assign", "addf", "maximumf", "minimumf", "maxnumf", "minnumf")
_INTEGER_UPDATES = ("assign", "addi", "maxs", "maxu", "mins", "minu", "ori", "andi")


def _source(b: Builder, name: str, is_written: bool = False) -> Value:
    """The tensor or the memref that the op works on, after its dialect."""
    form = name.partition(".")[0]
    return b.subject(NUMBERS, (form,), lambda value: not (is_written and value.is_constant))


def _view(b: Builder, text: str, source: Value, type: Type) -> None:
    b.emit(text, type, buffer=source.buffer, is_constant=source.is_constant and type.form == "memref")


def _maybe_dynamic(b: Builder, number: int) -> int | Value:
    return b.index(number) if b.theme.has_dynamic_sizes and b.draw.chance(0.25) else number


class _Slice(NamedTuple):
    text: str
    """The offsets, sizes and strides."""
    type: Type


def _slice(b: Builder, whole: Type) -> _Slice:
    """A part of `whole`. It is often the last one again, so that slices meet their like."""
    earlier = b.remembered.get(whole)
    if earlier and b.draw.chance(0.4):
        return _Slice(*earlier)
    offsets: list[int | Value] = []
    steps: list[int | Value] = []
    sizes: list[Size] = []
    for size, least in zip(whole.shape, whole.sizes, strict=True):
        count = b.draw.between(1, least) if least and b.draw.chance(0.65) else 0
        step = 2 if count and 2 * count - 1 <= least and b.draw.chance(0.4) else 1
        room = least - (count - 1) * step if count else 1
        offsets.append(
            b.unknown_below(room)
            if room > 1 and b.draw.chance(0.2)
            else _maybe_dynamic(b, b.draw.below(room))
        )
        steps.append(_maybe_dynamic(b, step))
        sizes += b.blurred([count or size])
    kept = list(range(whole.rank))
    if 1 in sizes and b.draw.chance(0.35):
        kept.remove(b.draw.pick([axis for axis in kept if sizes[axis] == 1]))
    type = whole.shaped(sizes[axis] for axis in kept)
    if whole.form == "memref":
        strides, offset = whole.strides
        terms = [
            offset,
            *(0 if at == 0 else _times(at, stride) for at, stride in zip(offsets, strides, strict=True)),
        ]
        offset = None if None in terms else sum(term or 0 for term in terms)
        type = type._replace(
            layout=Layout(tuple(_times(steps[axis], strides[axis]) for axis in kept), offset)
        )
    b.remembered[whole] = found = _Slice(f"[{listed(offsets)}] [{listed(sizes)}] [{listed(steps)}]", type)
    return found


def _times(factor: int | Value, stride: int | None) -> int | None:
    return product([factor if isinstance(factor, int) else None, stride])


@recipe("tensor", "extract")
@recipe("memref", "load")
def _read(b: Builder, name: str) -> None:
    source = _source(b, name)
    b.emit(f"{name} {source}[{b.indices(source.type)}] : {source.type}", source.type.scalar)


@recipe("tensor", "insert")
def _insert(b: Builder, name: str) -> None:
    target = _source(b, name)
    type = target.type
    b.emit(f"{name} {b.value(type.scalar)} into {target}[{b.indices(type)}] : {type}", type)


@recipe("memref", "store")
def _store(b: Builder, name: str) -> None:
    target = _source(b, name, is_written=True)
    b.do(f"{name} {b.value(target.type.scalar, 0.7)}, {target}[{b.indices(target.type)}] : {target.type}")


@recipe("memref", "atomic_rmw")
def _update(b: Builder, name: str) -> None:
    target = _source(b, name, is_written=True)
    type = target.type.scalar
    if type.element in ("index", "bf16", "f16"):
        return
    kind = b.draw.pick(_FLOAT_UPDATES if type.kind == "float" else _INTEGER_UPDATES)
    operands = f"{b.value(type)}, {target}[{b.indices(target.type)}]"
    b.emit(f"{name} {kind} {operands} : ({type}, {target.type}) -> {type}", type)


@recipe("tensor", "dim")
@recipe("memref", "dim")
def _dim(b: Builder, name: str) -> None:
    source = _source(b, name)
    if source.type.rank:
        b.emit(f"{name} {source}, {b.index(b.draw.below(source.type.rank))} : {source.type}", INDEX)


@recipe("tensor", "extract_slice")
@recipe("memref", "subview")
def _extract_slice(b: Builder, name: str) -> None:
    source = _source(b, name)
    if source.type.rank:
        text, type = _slice(b, source.type)
        _view(b, f"{name} {source}{text} : {source.type} to {type}", source, type)


@recipe("tensor", "insert_slice")
def _insert_slice(b: Builder, name: str) -> None:
    target = _source(b, name)
    if target.type.rank:
        text, type = _slice(b, target.type)
        b.emit(f"{name} {b.value(type, 0.7)} into {target}{text} : {type} into {target.type}", target.type)


@recipe("tensor", "cast")
@recipe("memref", "cast")
def _cast(b: Builder, name: str) -> None:
    source = _source(b, name)
    if b.is_helper:
        return
    shape = [
        (size.least or size) if isinstance(size, Dynamic) else Dynamic(b.index(size).name, size)
        for size in source.type.shape
    ]
    type = source.type._replace(shape=tuple(map(b.draw.pick, zip(shape, source.type.shape, strict=True))))
    if type.form == "memref" and b.draw.chance(0.4):
        type = type._replace(layout=Layout((None,) * type.rank, None))
    _view(b, f"{name} {source.typed} to {type}", source, type)


def _groups(sizes: Sequence[int]) -> str:
    starts = [0, *itertools.accumulate(sizes)]
    return f"[{listed(list(range(*ends)) for ends in itertools.pairwise(starts))}]"


@recipe("tensor", "collapse_shape")
@recipe("memref", "collapse_shape")
def _collapse(b: Builder, name: str) -> None:
    source = _source(b, name)
    old = source.type
    if old.rank < 2 or old.layout:
        return
    count = b.draw.between(2, old.rank)
    first = b.draw.between(0, old.rank - count)
    merged, size = old.shape[first : first + count], math.prod(old.sizes[first : first + count])
    if not size:
        return
    new = size if all(isinstance(each, int) for each in merged) else Dynamic(b.index(size).name, size)
    type = old.shaped((*old.shape[:first], new, *old.shape[first + count :]))
    groups = _groups([count if axis == first else 1 for axis in range(type.rank)])
    _view(b, f"{name} {source} {groups} : {old} into {type}", source, type)


@recipe("tensor", "expand_shape")
@recipe("memref", "expand_shape")
def _expand(b: Builder, name: str) -> None:
    source = _source(b, name)
    old = source.type
    if not 0 < old.rank < 4 or (old.layout and not old.is_static):
        return
    axis = b.draw.below(old.rank)
    size, least = old.shape[axis], old.sizes[axis]
    factor = b.draw.pick([n for n in range(1, least + 1) if least % n == 0] or [1])
    rest: Size = least // factor
    if isinstance(size, Dynamic):
        rest = Dynamic(b.index(least // factor).name, least // factor) if least else size
    type = old.shaped((*old.shape[:axis], *b.draw.shuffled([factor, rest]), *old.shape[axis + 1 :]))
    if old.layout and old.layout != Layout((1,), 0):  # MLIR takes that one for no layout.
        strides = list(old.layout.strides)
        strides.insert(axis, _times(type.sizes[axis + 1], strides[axis]))
        type = type._replace(layout=Layout(tuple(strides), old.layout.offset))
    groups = _groups([1 + (each == axis) for each in range(old.rank)])
    _view(
        b, f"{name} {source} {groups} output_shape [{listed(type.shape)}] : {old} into {type}", source, type
    )


@recipe("tensor", "reshape")
def _reshape(b: Builder, name: str) -> None:
    source = _source(b, name)
    if source.type.rank and 0 not in source.type.sizes:
        sizes = b.draw.pick((b.draw.shuffled(source.type.sizes), [math.prod(source.type.sizes)]))
        type, list_type = source.type.shaped(b.blurred(sizes)), Type("index", "tensor", (len(sizes),))
        shape = b.hoisted(f"tensor.from_elements {listed(map(b.index, sizes))} : {list_type}", list_type)
        b.emit(f"{name} {source}({shape}) : ({source.type}, {list_type}) -> {type}", type)


@recipe("tensor", "from_elements splat generate")
def _make(b: Builder, name: str) -> None:
    type = b.type(NUMBERS, ("tensor",))
    if name == "tensor.from_elements":
        type = type.shaped(min(size, 3) for size in type.sizes[:2])
        b.emit(
            f"{name} {listed([b.value(type.scalar) for _ in range(math.prod(type.sizes))])} : {type}", type
        )
        return
    type = type.shaped(b.blurred(type.shape))
    if name == "tensor.splat":
        b.emit(
            f"{name} {b.value(type.scalar)}{f'[{type.dynamic_sizes}]' * (not type.is_static)} : {type}", type
        )
    else:
        b.emit(f"{name} {type.dynamic_sizes} {_by_position(b, type, 1)} : {type}", type)


def _by_position(b: Builder, type: Type, chance: float) -> str:
    """A region that gives an element for its indices, and with the given chance looks at them."""
    indices = [b.new(INDEX) for _ in type.shape]
    with b.region(is_scalar=True) as body:
        b.do(f"^bb0({declared(indices)}):")
        result = b.value(type.scalar)
        if b.draw.chance(chance):
            result = combine(b, from_integer(b, b.draw.pick(indices), type.scalar), result)
        b.do(f"tensor.yield {result.typed}")
    return str(body)


def _grown(b: Builder, size: Size, more: int, is_shown: bool = True) -> Size:
    if isinstance(size, int) or size.least:
        total = more + (size if isinstance(size, int) else size.least)
        return total if isinstance(size, int) and is_shown else Dynamic(b.index(total).name, total)
    return Dynamic(b.hoisted(f"arith.addi {size}, {b.index(more)} : index", INDEX).name, 0) if more else size


@recipe("tensor", "pad")
def _pad(b: Builder, name: str) -> None:
    source = _source(b, name)
    old = source.type
    if not old.rank or math.prod(old.sizes) > _MOST_ELEMENTS // 4:
        return
    lows, highs, shape = [], [], []
    for size in old.shape:
        low, high = b.draw.pick((0, 0, 1, 2)), b.draw.pick((0, 0, 1, 2))
        is_shown = b.is_helper or not (b.theme.has_dynamic_sizes and b.draw.chance(0.3))
        lows.append(low if is_shown else b.index(low))
        highs.append(high)
        shape.append(_grown(b, size, low + high, is_shown))
    type = old.shaped(shape)
    head = f"{name} {source} {'nofold ' * b.draw.chance(0.1)}low[{listed(lows)}] high[{listed(highs)}]"
    b.emit(f"{head} {_by_position(b, type, 0.25)} : {old} to {type}", type)


@recipe("tensor", "concat")
def _concat(b: Builder, name: str) -> None:
    first = _source(b, name)
    old = first.type
    if not old.rank or math.prod(old.sizes) > _MOST_ELEMENTS // 2:
        return
    axis = b.draw.below(old.rank)
    lengths = [
        b.draw.pick((old.sizes[axis] or 1, *b.theme.sizes)) for _ in range(b.draw.pick((0, 1, 1, 1, 2)))
    ]

    def with_size(size: Size) -> Type:
        return old.shaped((*old.shape[:axis], size, *old.shape[axis + 1 :]))

    parts = b.draw.shuffled([first, *(b.value(with_size(length)) for length in lengths)])
    type = with_size(_grown(b, old.shape[axis], sum(lengths)))
    b.emit(f"{name} dim({axis}) {listed(parts)} : ({types_of(parts)}) -> {type}", type)


@recipe("memref", "alloc alloca")
def _allocate(b: Builder, name: str) -> None:
    type = _source(b, name).type
    b.allocate(type.shaped(b.blurred(type.shape)), name)


@recipe("memref", "dealloc")
def _temporary(b: Builder, name: str) -> None:
    source = _source(b, name)
    mark = b.mark
    with b.scope():
        buffer = b.allocate(source.type)
        b.statements(b.draw.between(1, 2))
        if 0 not in source.type.sizes:
            b.emit(f"memref.load {buffer}[{b.indices(buffer.type)}] : {buffer.type}", buffer.type.scalar)
        results = b.unused(mark)
    b.admit(results)
    b.do(f"{name} {buffer.typed}")


@recipe("memref", "alloca_scope")
def _scoped(b: Builder, name: str) -> None:
    if b.may_nest:
        (body,), types = arms(b, 1, "memref.alloca_scope.return")
        end_with_results(b, f"{name} -> ({listed(types)}) {body}", types)


def apart(b: Builder, shape: Type, others: Sequence[Value]) -> Value:
    """A buffer to write that overlaps none of `others`."""
    buffers = [other.buffer for other in others]
    known = b.visible(
        lambda value: (
            value.type._replace(layout=None) == shape
            and not value.is_constant
            and value.buffer not in (None, *buffers)
            and None not in buffers
        )
    )
    if known and b.draw.chance(0.7):
        return b.draw.late(known)
    return b.argument(shape) if shape.is_static and not b.is_helper else b.allocate(shape)


@recipe("memref", "copy")
def _copy(b: Builder, name: str) -> None:
    source = _source(b, name)
    target = apart(b, source.type._replace(layout=None), [source])
    if not source.is_constant and b.draw.chance(0.4):
        source, target = target, source
    b.do(f"{name} {source}, {target} : {source.type} to {target.type}")


@recipe("memref", "transpose")
def _transpose(b: Builder, name: str) -> None:
    source = _source(b, name)
    old = source.type
    if old.rank > 1:
        order, (strides, offset) = b.draw.shuffled(range(old.rank)), old.strides
        type = old.shaped(old.shape[axis] for axis in order)
        type = type._replace(layout=Layout(tuple(strides[axis] for axis in order), offset))
        map = f"({listed(f'd{n}' for n in range(old.rank))}) -> ({listed(f'd{n}' for n in order)})"
        _view(b, f"{name} {source} {map} : {old} to {type}", source, type)


@recipe("memref", "reinterpret_cast")
def _reinterpret(b: Builder, name: str) -> None:
    source = _source(b, name)
    old = source.type
    # Offsets count from the start of the allocation. Of a view, only the first row is sure to be there.
    count, gap, start = math.prod(old.sizes), 1, 0
    if old.layout:
        if not old.rank or old.layout.strides[-1] is None or old.layout.offset is None:
            return
        count, gap, start = min(count, old.sizes[-1]), old.layout.strides[-1], old.layout.offset
    if not count:
        return
    step, offset = b.draw.between(1, 2), b.draw.below(min(count, 3))
    size = b.draw.between(1, (count - offset + step - 1) // step)
    step, offset = step * gap, start + offset * gap
    at, stride, shape = _maybe_dynamic(b, offset), _maybe_dynamic(b, step), b.blurred([size])
    type = Type(source.type.element, "memref", shape, Layout((_times(stride, 1),), _times(at, 1)))
    where = f"offset: [{at}], sizes: [{shape[0]}], strides: [{stride}]"
    _view(b, f"{name} {source} to {where} : {source.type} to {type}", source, type)


@recipe("memref", "extract_strided_metadata")
def _metadata(b: Builder, name: str) -> None:
    source = _source(b, name)
    base = b.new(source.type.shaped(()), buffer=source.buffer)
    numbers = [b.new(INDEX) for _ in range(1 + 2 * source.type.rank)]
    results = [base, *numbers]
    b.do(f"{listed(each.name for each in results)} = {name} {source.typed} -> {types_of(results)}")
    b.admit(numbers)


@recipe("memref", "get_global")
def _global(b: Builder, name: str) -> None:
    type, symbol, is_constant = b.type(NUMBERS, ("memref",)), b.name("@global"), b.draw.chance(0.4)
    kind = '"private" ' * b.draw.chance(0.6) + "constant " * is_constant
    b.theme.symbols.append(f"memref.global {kind}{symbol} : {type} = {b.theme.literals.dense(type)}")
    for _ in range(b.draw.between(1, 2)):
        b.emit(f"{name} {symbol} : {type}", type, buffer=symbol, is_constant=is_constant)


@recipe("memref", "select")
def _alias(b: Builder, name: str) -> None:
    """Not an op: it is a buffer that may be either of two."""
    first = _source(b, name, is_written=True)
    others = b.visible(lambda value: value.type == first.type and not value.is_constant)
    b.emit(f"arith.select {condition(b)}, {first}, {b.draw.pick(others)} : {first.type}", first.type)
