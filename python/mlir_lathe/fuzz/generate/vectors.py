"""`vector`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .builder import NUMBERS, STORABLE, Builder, recipe
from .types import INDEX, Type, Value, listed, types_of, width_of

_MOST_LANES = 36
_INTEGER_KINDS = ("add", "add", "mul", "minsi", "maxsi", "minui", "maxui", "and", "or", "xor")
_FLOAT_KINDS = ("add", "add", "mul", "minimumf", "maximumf", "minnumf", "maxnumf")


def _vector(b: Builder) -> Value:
    return b.subject(NUMBERS, ("vector",), lambda value: value.type.rank)


def _row(b: Builder) -> Value:
    """A vector of one dimension."""
    source = _vector(b)
    if source.type.rank == 1:
        return source
    type = source.type.shaped(source.type.shape[-1:])
    place = [b.draw.below(size) for size in source.type.sizes[:-1]]
    return b.emit(f"vector.extract {source}{place} : {type} from {source.type}", type)


def _sized(type: Type, shape: Sequence[int]) -> Type:
    return Type(type.element, "vector" if shape else "", tuple(shape))


def _kind(b: Builder, type: Type) -> str:
    return b.draw.pick(_FLOAT_KINDS if type.kind == "float" else _INTEGER_KINDS)


def _mask(b: Builder, shape: Sequence[int]) -> Value:
    type, roll = Type("i1", "vector", tuple(shape)), b.draw.below(4)
    if roll == 0:
        return b.value(type)
    if roll == 1:
        counts = [b.draw.pick((size, b.draw.between(1, size))) for size in shape]
        return b.emit(
            f"vector.constant_mask {b.draw.pick((counts, counts, [0] * len(shape)))} : {type}", type
        )
    return b.emit(f"vector.create_mask {listed([_mask_end(b, size) for size in shape])} : {type}", type)


def _mask_end(b: Builder, size: int) -> Value:
    """Any number will do, as it is clamped to the size."""
    if b.draw.chance(0.25):
        return b.value(INDEX)
    return b.unknown_below(size + 2) if b.draw.chance(0.4) else b.index(b.draw.between(-1, size + 1))


@recipe("vector", "create_mask constant_mask")
def _any_mask(b: Builder, name: str) -> None:
    _mask(b, b.shape())


@recipe("vector", "step")
def _step(b: Builder, name: str) -> None:
    type = Type("index", "vector", b.shape(1))
    b.emit(f"{name} : {type}", type)


@recipe("vector", "broadcast")
def _broadcast(b: Builder, name: str) -> None:
    source = b.subject(NUMBERS, b.draw.pick((("",), ("vector",), ("vector",))))
    stretched = [b.draw.pick(b.theme.sizes) if size == 1 else size for size in source.type.sizes]
    shape = [*b.shape(b.draw.below(2) if stretched else None), *stretched]
    if math.prod(shape) <= _MOST_LANES and len(shape) < 4:
        type = _sized(source.type, shape)
        b.emit(f"{name} {source.typed} to {type}", type)


@recipe("vector", "extract insert")
def _access(b: Builder, name: str) -> None:
    whole = _vector(b)
    sizes = whole.type.sizes
    count = b.draw.between(1, len(sizes))
    place: list[int | Value] = [b.draw.pick((0, size - 1, b.draw.below(size))) for size in sizes[:count]]
    if b.draw.chance(0.2):
        place[-1] = b.index_below(sizes[count - 1])
    part = _sized(whole.type, sizes[count:])
    if name == "vector.extract":
        b.emit(f"{name} {whole}[{listed(place)}] : {part} from {whole.type}", part)
    else:
        b.emit(
            f"{name} {b.value(part, 0.7)}, {whole}[{listed(place)}] : {part} into {whole.type}", whole.type
        )


@recipe("vector", "extract_strided_slice")
def _extract_slice(b: Builder, name: str) -> None:
    whole = _vector(b)
    old = whole.type.sizes
    sizes = [b.draw.between(1, size) for size in old[: b.draw.between(1, len(old))]]
    offsets = [b.draw.between(0, size - part) for size, part in zip(old, sizes, strict=False)]
    type = _sized(whole.type, [*sizes, *old[len(sizes) :]])
    where = f"{{offsets = {offsets}, sizes = {sizes}, strides = {[1] * len(sizes)}}}"
    b.emit(f"{name} {whole} {where} : {whole.type} to {type}", type)


@recipe("vector", "insert_strided_slice")
def _insert_slice(b: Builder, name: str) -> None:
    whole = _vector(b)
    old = whole.type.sizes
    sizes = [b.draw.between(1, size) for size in old[b.draw.below(len(old)) :]]
    padded = [1] * (len(old) - len(sizes)) + sizes
    offsets = [b.draw.between(0, size - part) for size, part in zip(old, padded, strict=True)]
    part = b.value(_sized(whole.type, sizes), 0.7)
    where = f"{{offsets = {offsets}, strides = {[1] * len(sizes)}}}"
    b.emit(f"{name} {part}, {whole} {where} : {part.type} into {whole.type}", whole.type)


@recipe("vector", "shuffle")
def _shuffle(b: Builder, name: str) -> None:
    first = _vector(b)
    rows, *rest = first.type.sizes
    second = b.value(_sized(first.type, [b.draw.pick((rows, rows, b.draw.pick(b.theme.sizes))), *rest]))
    total = rows + second.type.sizes[0]
    mask = [b.draw.between(-b.draw.chance(0.2), total - 1) for _ in range(b.draw.pick((rows, rows, 1, 2)))]
    mask = b.draw.pick((mask, mask, mask, b.draw.shuffled(range(rows)), list(range(rows, total))))
    type = _sized(first.type, [len(mask), *rest])
    b.emit(f"{name} {first}, {second} {mask} : {first.type}, {second.type}", type)


@recipe("vector", "transpose")
def _transpose(b: Builder, name: str) -> None:
    source = _vector(b)
    order = b.draw.shuffled(range(source.type.rank))
    type = _sized(source.type, [source.type.sizes[axis] for axis in order])
    b.emit(f"{name} {source}, {order} : {source.type} to {type}", type)


@recipe("vector", "shape_cast")
def _shape_cast(b: Builder, name: str) -> None:
    source = _vector(b)
    left, shape = math.prod(source.type.sizes), []
    for _ in range(b.draw.below(3)):
        shape.append(b.draw.pick([n for n in range(1, left + 1) if left % n == 0]))
        left //= shape[-1]
    type = _sized(source.type, b.draw.shuffled([*shape, left]))
    b.emit(f"{name} {source.typed} to {type}", type)


@recipe("vector", "bitcast")
def _bitcast(b: Builder, name: str) -> None:
    source, element = _vector(b), b.draw.pick(("i8", "i16", "i32", "i64", "f32", "f16"))
    *outer, last = source.type.sizes
    bits = last * width_of(source.type.element)
    if source.type.kind != "index" and bits % width_of(element) == 0:
        type = Type(element, "vector", (*outer, bits // width_of(element)))
        if math.prod(type.sizes) <= _MOST_LANES:
            b.emit(f"{name} {source.typed} to {type}", type)


@recipe("vector", "interleave deinterleave")
def _interleave(b: Builder, name: str) -> None:
    source = _vector(b)
    *outer, last = source.type.sizes
    if name == "vector.interleave" and 2 * math.prod(source.type.sizes) <= _MOST_LANES:
        type = _sized(source.type, [*outer, 2 * last])
        b.emit(f"{name} {source}, {b.value(source.type)} : {source.type} -> {type}", type)
    elif name == "vector.deinterleave" and last % 2 == 0 and not outer:
        type = _sized(source.type, [last // 2])
        b.define(f"{name} {source.typed} -> {type}", [b.new(type), b.new(type)])


@recipe("vector", "from_elements to_elements")
def _elements(b: Builder, name: str) -> None:
    source = _vector(b)
    type, count = source.type, math.prod(source.type.sizes)
    if count > 6:
        return
    parts = [b.new(type.scalar) for _ in range(count)]
    if name == "vector.to_elements":
        b.define(f"{name} {source.typed}", parts)
    elif b.draw.chance(0.5):
        recent = b.visible(lambda value: value.type == type.scalar)[-count:]
        parts = recent + [b.value(type.scalar) for _ in range(count - len(recent))]
        b.emit(f"{name} {listed(b.draw.pick((parts, b.draw.shuffled(parts))))} : {type}", type)
    else:
        b.emit(f"{name} {listed([b.value(type.scalar, 0.8) for _ in parts])} : {type}", type)


def _masked(text: str, mask: Value, results: Sequence[Value]) -> str:
    return f"vector.mask {mask} {{ {text} }} : {mask.type}" + f" -> {types_of(results)}" * bool(results)


def _maybe_masked(b: Builder, text: str, shape: Sequence[int], type: Type) -> None:
    results = [b.new(type)]
    b.define(_masked(text, _mask(b, shape), results) if b.draw.chance(0.3) else text, results)


@recipe("vector", "reduction")
def _reduction(b: Builder, name: str) -> None:
    source = _row(b)
    type = source.type.scalar
    start = f", {b.value(type)}" if b.draw.chance(0.5) else ""
    text = f"{name} <{_kind(b, type)}>, {source}{start} : {source.type} into {type}"
    _maybe_masked(b, text, source.type.sizes, type)


@recipe("vector", "multi_reduction")
def _multi_reduction(b: Builder, name: str) -> None:
    source = _vector(b)
    sizes = source.type.sizes
    axes = b.draw.some(range(len(sizes)), b.draw.between(1, len(sizes)))
    type = _sized(source.type, [size for axis, size in enumerate(sizes) if axis not in axes])
    text = f"{name} <{_kind(b, type)}>, {source}, {b.value(type)} {axes} : {source.type} to {type}"
    _maybe_masked(b, text, sizes, type)


@recipe("vector", "fma")
def _fma(b: Builder, name: str) -> None:
    first = b.subject(("float",), ("vector",))
    b.emit(f"{name} {first}, {b.value(first.type)}, {b.value(first.type)} : {first.type}", first.type)


@recipe("vector", "outerproduct")
def _outer_product(b: Builder, name: str) -> None:
    left = _row(b)
    right = b.value(_sized(left.type, b.shape(b.draw.pick((1, 1, 0)))))
    type = _sized(left.type, [*left.type.sizes, *right.type.sizes])
    if math.prod(type.sizes) <= _MOST_LANES:
        rest = f", {b.value(type)} {{kind = #vector.kind<{_kind(b, type)}>}}" if b.draw.chance(0.6) else ""
        b.emit(f"{name} {left}, {right}{rest} : {left.type}, {right.type}", type)


@recipe("vector", "contract")
def _contract(b: Builder, name: str) -> None:
    left = _vector(b)
    if left.type.rank > 2 or left.type.kind == "index" or math.prod(left.type.sizes) > 12:
        return
    own = b.draw.shuffled("km"[: left.type.rank])
    other = b.draw.shuffled("kn"[: b.draw.between(1, 2)])
    kept = b.draw.shuffled([axis for axis in (*own, *other) if axis != "k"])
    sizes = {"n": min(b.draw.pick(b.theme.sizes), 3), **dict(zip(own, left.type.sizes, strict=True))}
    right, start = (b.value(_sized(left.type, [sizes[axis] for axis in axes])) for axes in (other, kept))
    loops = [*sorted(kept), "k"]
    maps = listed(f"affine_map<({listed(loops)}) -> ({listed(axes)})>" for axes in (own, other, kept))
    iterators = listed('"reduction"' if axis == "k" else '"parallel"' for axis in loops)
    kind = _kind(b, left.type) if b.draw.chance(0.3) else "add"
    traits = f"{{indexing_maps = [{maps}], iterator_types = [{iterators}], kind = #vector.kind<{kind}>}}"
    text = f"{name} {traits} {left}, {right}, {start} : {left.type}, {right.type} into {start.type}"
    _maybe_masked(b, text, [sizes[axis] for axis in loops], start.type)


def _memory(b: Builder, forms: Sequence[str], is_written: bool) -> Value | None:
    def fits(value: Value) -> bool:
        type = value.type
        is_dense = type.rank > 0 and type.strides.strides[-1] == 1
        return is_dense and type.element in STORABLE and not (is_written and value.is_constant)

    found = b.subject(NUMBERS, forms, fits)
    return found if fits(found) else None


@recipe("vector", "transfer_read transfer_write")
def _transfer(b: Builder, name: str) -> None:
    is_write = name == "vector.transfer_write"
    if not (memory := _memory(b, ("tensor", "memref"), is_write)):
        return
    whole = memory.type
    # Transfers that follow each other often have the same place, or the same shape.
    earlier = b.remembered.get((name[:15], whole))
    if earlier and b.draw.chance(0.65):
        axes, starts, sizes = earlier
        starts = starts if b.draw.chance(0.7) else [b.index_below(size) for size in whole.shape]
    else:
        rank = b.draw.between(1, 2)
        axes = b.draw.some(range(whole.rank), rank) if b.draw.chance(0.2) else list(range(whole.rank))[-rank:]
        axes = b.draw.shuffled(axes) if b.draw.chance(0.3) else axes
        starts = [b.index(0) if b.draw.chance(0.5) else b.index_below(size) for size in whole.shape]
        sizes = [b.draw.pick((min(whole.sizes[axis], 6) or 2, *b.theme.sizes)) for axis in axes]
    if all(start.is_symbol for start in starts) and not b.depth:
        b.remembered[name[:15], whole] = axes, starts, sizes

    def is_inside(axis: int, size: int) -> bool:
        span = starts[axis].span
        return span is not None and span[1] + size <= whole.sizes[axis] and b.draw.chance(0.7)

    inside = [str(is_inside(axis, size)).lower() for axis, size in zip(axes, sizes, strict=True)]
    results = [f"d{axis}" for axis in axes]
    mask = None
    if b.draw.chance(0.3):
        mask = _mask(b, [size for _, size in sorted(zip(axes, sizes, strict=True))])
    elif not is_write and b.draw.chance(0.15):
        at = b.draw.below(len(axes))
        results[at], inside[at] = "0", "true"
    is_wrapped = b.draw.chance(0.4)
    type, place = Type(whole.element, "vector", tuple(sizes)), f"{memory}[{listed(starts)}]"
    map = f"affine_map<({listed(f'd{n}' for n in range(whole.rank))}) -> ({listed(results)})>"
    rest = f", {mask}" if mask and not is_wrapped else ""
    rest += f" {{in_bounds = [{listed(inside)}], permutation_map = {map}}}"
    if is_write:
        text = f"{name} {b.value(type, 0.7)}, {place}{rest} : {type}, {whole}"
        made = [b.new(whole)] if whole.form == "tensor" else []
    else:
        text, made = f"{name} {place}, {b.value(type.scalar)}{rest} : {whole}, {type}", [b.new(type)]
    b.define(_masked(text, mask, made) if mask and is_wrapped else text, made)


@recipe("vector", "load store maskedload maskedstore expandload compressstore gather scatter")
def _load_or_store(b: Builder, name: str) -> None:
    is_write = name.endswith(("store", "scatter"))
    memory = _memory(b, ("memref",), is_write)
    if not memory or 0 in memory.type.sizes:
        return
    whole, room = memory.type, memory.type.sizes[-1]
    count = b.draw.between(1, min(room, 6))
    is_scattered = name in ("vector.gather", "vector.scatter")
    skipped = b.draw.below(room - count + 1) if is_scattered else 0
    first = b.index(skipped) if is_scattered else b.index_below(room - count + 1)
    place = f"{memory}[{listed([*(b.index_below(size) for size in whole.shape[:-1]), first])}]"
    type = Type(whole.element, "vector", (count,))
    if name == "vector.load":
        b.emit(f"{name} {place} : {whole}, {type}", type)
        return
    if name == "vector.store":
        b.do(f"{name} {b.value(type, 0.7)}, {place} : {whole}, {type}")
        return
    operands = [_mask(b, [count]), b.value(type)]
    text = f"{name} {place}, {listed(operands)}"
    if is_scattered:
        lanes = b.draw.pick((b.draw.shuffled(range(room - skipped)), list(range(count))))[:count]
        offsets = b.constant(type.of(b.draw.pick(("index", "i32"))), lanes)
        text = f"{name} {place} [{offsets}], {listed(operands)}"
        operands.insert(0, offsets)
    text += f" : {whole}, {types_of(operands)}"
    b.define(text if is_write else f"{text} into {type}", [] if is_write else [b.new(type)])
