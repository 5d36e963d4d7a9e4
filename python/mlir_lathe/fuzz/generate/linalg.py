"""`linalg`, on tensors and on buffers that do not overlap."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence

from .buffers import apart
from .builder import NUMBERS, Builder, recipe
from .scalars import combine, from_integer
from .types import INDEX, Size, Type, Value, declared, listed, typed

_MOST_ELEMENTS = 48
_WIDER = {"i8": "i32", "i16": "i32", "i32": "i64", "f16": "f32"}


def _input(b: Builder) -> Value:
    return b.subject(
        NUMBERS, ("tensor", "memref"), lambda value: math.prod(value.type.sizes) <= _MOST_ELEMENTS
    )


def _output(b: Builder, type: Type, inputs: Sequence[Value], is_read: bool = False) -> Value:
    type = type._replace(layout=None)
    if type.form == "memref":
        return apart(b, type, inputs)
    if b.draw.chance(0.6 if is_read else 0.35):
        return b.value(type, 0.7)
    empty = b.emit(f"tensor.empty({type.dynamic_sizes}) : {type}", type)
    b.forget(empty)  # What it holds is not defined, so nothing else may read it.
    if is_read:
        return b.emit(f"linalg.fill ins({b.value(type.scalar).typed}) outs({empty.typed}) -> {type}", type)
    return empty


def _finish(b: Builder, text: str, output: Value, shows_result: bool = True) -> None:
    if output.type.form == "memref":
        b.do(text)
    else:
        b.emit(f"{text} -> {output.type}" if shows_result else text, output.type)


def _operands(inputs: Sequence[Value], output: Value) -> str:
    return f"{f'ins({typed(inputs)}) ' * bool(inputs)}outs({output.typed})"


def _body(b: Builder, arguments: Sequence[Value]) -> Value:
    """Computes a number from all the arguments."""
    result, *others = b.draw.shuffled(arguments)
    for other in others:
        result = combine(b, result, other)
    b.statements(b.draw.below(3))
    if not others and b.draw.chance(0.6):
        return combine(b, result, b.value(result.type))
    return b.latest(result.type) if b.draw.chance(0.7) else result


@recipe("linalg", "fill")
def _fill(b: Builder, name: str) -> None:
    output = _output(b, _input(b).type, [])
    _finish(b, f"{name} {_operands([b.value(output.type.scalar)], output)}", output)


@recipe("linalg", "copy add sub mul max min")
def _elementwise(b: Builder, name: str) -> None:
    inputs = [first := _input(b)]
    if first.type.element in ("i1", "index"):
        return
    inputs += [b.value(first.type._replace(layout=None))] * (name != "linalg.copy")
    output = _output(b, first.type, inputs)
    _finish(b, f"{name} {_operands(inputs, output)}", output)


@recipe("linalg", "elementwise")
def _any_elementwise(b: Builder, name: str) -> None:
    inputs = [first := _input(b)]
    if first.type.element in ("i1", "index"):
        return
    kind = b.draw.pick(("add", "sub", "mul", "max_signed", *("negf", "abs") * (first.type.kind == "float")))
    if kind not in ("negf", "abs"):
        inputs = b.draw.shuffled([first, b.value(first.type._replace(layout=None))])
    output = _output(b, first.type, inputs)
    _finish(b, f"{name} kind=#linalg.elementwise_kind<{kind}> {_operands(inputs, output)}", output)


@recipe("linalg", "transpose")
def _transpose(b: Builder, name: str) -> None:
    source = _input(b)
    if source.type.rank:
        order = b.draw.shuffled(range(source.type.rank))
        output = _output(b, source.type.shaped(source.type.shape[axis] for axis in order), [source])
        _finish(b, f"{name} {_operands([source], output)} permutation = {order}", output, shows_result=False)


@recipe("linalg", "broadcast")
def _broadcast(b: Builder, name: str) -> None:
    source = _input(b)
    if source.type.rank < 3:
        shape = list(source.type.shape)
        added = b.draw.some(range(len(shape) + (count := b.draw.pick((1, 1, 2)))), count)
        for axis in added:
            shape.insert(axis, min(b.draw.pick(b.theme.sizes), 3))
        output = _output(b, source.type.shaped(shape), [source])
        _finish(b, f"{name} {_operands([source], output)} dimensions = {added}", output, shows_result=False)


@recipe("linalg", "map")
def _map(b: Builder, name: str) -> None:
    inputs = [first := _input(b)]
    inputs += [b.value(first.type._replace(layout=None)) for _ in range(b.draw.below(2))]
    output = _output(b, first.type, inputs)
    arguments = [b.new(first.type.scalar) for _ in inputs]
    with b.region(*arguments, is_scalar=True) as body:
        b.do(f"linalg.yield {_body(b, arguments).typed}")
    names = declared([*arguments, b.new(first.type.scalar)])
    _finish(b, f"{name} {_operands(inputs, output)} ({names}) {body}", output, shows_result=False)


@recipe("linalg", "reduce")
def _reduce(b: Builder, name: str) -> None:
    source = _input(b)
    old = source.type
    if not old.rank:
        return
    axes = b.draw.some(range(old.rank), b.draw.between(1, old.rank))
    shape = [size for axis, size in enumerate(old.shape) if axis not in axes]
    output = _output(b, old.shaped(shape), [source], is_read=True)
    term, total = arguments = b.new(old.scalar), b.new(old.scalar)
    with b.region() as body:
        b.do(f"linalg.yield {combine(b, term, total, is_reduction=True).typed}")
    text = f"{name} {_operands([source], output)} dimensions = {axes} ({declared(arguments)}) {body}"
    _finish(b, text, output, shows_result=False)


def _irregular_input(b: Builder, like: Type, sizes: Mapping[int, Size]) -> tuple[Value, list[str]]:
    """An operand whose map is no permutation of the loops, and the results of that map."""
    static = [(f"d{axis}", size) for axis, size in sizes.items() if isinstance(size, int)]
    choices = [("0", 1), ("0", 2), ("1", 2), *static]
    for (loop, size), (other, more) in itertools.product(static, static):
        choices.append((f"{loop} + {other}", size + more - 1) if loop != other else (f"{loop} + 1", size + 1))
    chosen = [b.draw.pick(choices) for _ in range(b.draw.below(3))]
    type = like.shaped(size for _, size in chosen) if chosen or b.draw.chance(0.5) else like.scalar
    return b.value(type, 0.7), [place for place, _ in chosen]


@recipe("linalg", "generic")
def _generic(b: Builder, name: str) -> None:
    first = _input(b)
    type = first.type
    orders = [b.draw.shuffled(range(type.rank)) if b.draw.chance(0.35) else list(range(type.rank))]
    sizes: dict[int, Size] = dict(zip(orders[0], type.shape, strict=True))
    if type.rank < 2 and b.draw.chance(0.3):
        sizes[type.rank] = b.draw.pick(b.theme.sizes)
    loops = range(len(sizes))
    reduced = b.draw.some(range(type.rank), b.draw.pick((0, 0, 0, 1, 1, 2)))

    def order_of(axes: Sequence[int]) -> list[int]:
        return b.draw.shuffled(axes) if b.draw.chance(0.3) else list(axes)

    orders += [order_of(b.draw.some(loops, b.draw.between(1, 3))) for _ in range(b.draw.below(3))]
    orders.append(order_of([axis for axis in loops if axis not in reduced]))
    subscripts = [[f"d{axis}" for axis in order] for order in orders]
    *types, result = (type.shaped(sizes[axis] for axis in order) for order in orders[1:])
    inputs, is_read = [first, *(b.value(each, 0.7) for each in types)], bool(reduced) or b.draw.chance(0.25)
    if b.draw.chance(0.3):
        extra, places = _irregular_input(b, type, sizes)
        inputs.append(extra)
        subscripts.insert(-1, places)
    output = _output(b, result, inputs, is_read)

    *terms, old = arguments = [b.new(type.scalar) for _ in subscripts]
    with b.region(*terms, is_scalar=True) as body:
        b.do(f"^bb0({declared(arguments)}):")
        if loops and b.draw.chance(0.3):
            terms.append(
                from_integer(b, b.emit(f"linalg.index {b.draw.pick(loops)} : index", INDEX), type.scalar)
            )
        value = _body(b, terms)
        b.do(f"linalg.yield {(combine(b, old, value, bool(reduced)) if is_read else value).typed}")
    head = listed(f"d{axis}" for axis in loops)
    maps = listed(f"affine_map<({head}) -> ({listed(each)})>" for each in subscripts)
    iterators = listed('"reduction"' if axis in reduced else '"parallel"' for axis in loops)
    traits = f"{{indexing_maps = [{maps}], iterator_types = [{iterators}]}}"
    _finish(b, f"{name} {traits} {_operands(inputs, output)} {body}", output)


@recipe("linalg", "matmul conv_1d")
def _product(b: Builder, name: str) -> None:
    """The op depends on the rank of the operand."""
    left = _input(b)
    type, size = left.type, b.draw.pick(b.theme.sizes)
    shapes: tuple[Sequence[Size], Sequence[Size]]
    match type.shape:
        case [int(length)] if name == "linalg.conv_1d" and size <= length:
            shapes = [size], [length - size + 1]
        case [inner]:
            name, shapes = b.draw.pick(
                (("linalg.dot", ([inner], [])), ("linalg.vecmat", ([inner, size], [size])))
            )
        case [rows, inner] if b.draw.chance(0.7):
            name, shapes = "linalg.matmul", ([inner, size], [rows, size])
        case [rows, inner]:
            name, shapes = "linalg.matvec", ([inner], [rows])
        case [batch, rows, inner]:
            name, shapes = "linalg.batch_matmul", ([batch, inner, size], [batch, rows, size])
        case _:
            return
    if type.kind != "index":
        inputs = [left, b.value(type.shaped(shapes[0]))]
        element = _WIDER.get(type.element, type.element) if b.draw.chance(0.25) else type.element
        output = _output(b, type.of(element).shaped(shapes[1]), inputs, is_read=True)
        is_unsigned = name == "linalg.matmul" and type.kind == "integer" and b.draw.chance(0.3)
        cast = "{cast = #linalg.type_fn<cast_unsigned>} " * is_unsigned
        _finish(b, f"{name} {cast}{_operands(inputs, output)}", output)


@recipe("linalg", "conv_1d_nwc_wcf depthwise_conv_1d_nwc_wc pooling_nwc_sum pooling_nwc_max pooling_nwc_min")
def _windowed(b: Builder, name: str) -> None:
    like = _input(b).type
    if like.element in ("i1", "index"):
        return
    length, window, channels, stride, dilation = (b.draw.between(1, 2) for _ in range(5))
    source = like.shaped((1, (length - 1) * stride + (window - 1) * dilation + 1, channels))
    rank = 1 if "pooling" in name else 2 if "depthwise" in name else 3
    inputs = [b.value(source), b.value(like.shaped((window, channels, channels)[:rank]))]
    output = _output(b, like.shaped((1, length, channels)), inputs, is_read=True)
    steps = f"{{strides = dense<{stride}> : tensor<1xi64>, dilations = dense<{dilation}> : tensor<1xi64>}}"
    _finish(b, f"{name} {steps} {_operands(inputs, output)}", output)


@recipe("linalg", "pack unpack")
def _pack(b: Builder, name: str) -> None:
    source = b.subject(NUMBERS, ("tensor",))
    old = source.type
    if not (0 < old.rank < 3 and old.is_static):
        return

    # Packs that follow each other often have the same tiles.
    if ("tiles", old) not in b.remembered or b.draw.chance(0.4):
        axes = b.draw.shuffled(b.draw.some(range(old.rank), b.draw.between(1, old.rank)))
        b.remembered["tiles", old] = {axis: b.draw.pick((1, 2, 2, 3, old.sizes[axis])) for axis in axes}
    tiles: dict[int, int] = b.remembered["tiles", old]
    order = b.draw.shuffled(range(old.rank)) if b.draw.chance(0.5) else list(range(old.rank))
    packed = old.shaped([*(-(-old.sizes[axis] // tiles.get(axis, 1)) for axis in order), *tiles.values()])
    text = f"outer_dims_perm = {order} inner_dims_pos = {list(tiles)} inner_tiles = {list(tiles.values())}"
    is_padded = any(old.sizes[axis] % tile for axis, tile in tiles.items()) or b.draw.chance(0.2)
    padding = f"padding_value({b.value(old.scalar).typed}) " if is_padded else ""
    if name == "linalg.pack" or b.draw.chance(0.5):
        source = b.emit(
            f"linalg.pack {source} {padding}{text} into {_output(b, packed, [])} : {old} -> {packed}", packed
        )
    else:
        source = b.value(packed)
    if name == "linalg.unpack":
        b.emit(f"{name} {source} {text} into {_output(b, old, [])} : {packed} -> {old}", old)
