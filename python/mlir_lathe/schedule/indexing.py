"""Which part of each operand and result a tile of an op's loops touches, from its indexing maps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from mlir import ir

from .. import _lathe
from ..rewrite.rewriter import Rewriter
from ..support.errors import UsageError
from ..support.walking import Value
from .slices import Index, Tile, extract_slice, size_of, static_shape, weighted_sum

Dimension: TypeAlias = dict[int, int]
"""The weight of each loop in the index. With no loops, each tile gets the whole dimension."""


def _rank(value: Value) -> int:
    type = value.type
    if isinstance(type, ir.UnrankedTensorType | ir.UnrankedMemRefType):
        raise UsageError(f"it has a value of the unranked type {type}")
    return type.rank if isinstance(type, ir.RankedTensorType | ir.MemRefType) else 0


def _weights(expression: Any) -> Dimension:
    """A tile indexes its slice as the op indexes the whole, which holds only for sums of multiples."""
    if isinstance(expression, ir.AffineDimExpr):
        return {expression.position: 1}
    if isinstance(expression, ir.AffineMulExpr) and isinstance(expression.rhs, ir.AffineConstantExpr):
        if (factor := expression.rhs.value) > 0:
            return {loop: weight * factor for loop, weight in _weights(expression.lhs).items()}
    elif isinstance(expression, ir.AffineAddExpr):
        left, right = _weights(expression.lhs), _weights(expression.rhs)
        return {loop: left.get(loop, 0) + right.get(loop, 0) for loop in left | right}
    raise UsageError(f"an index must be a sum of positive multiples of loops, but has the term {expression}")


def _read_map(map: Any, value: Value, num_loops: int) -> list[Dimension]:
    if map is None:
        return [{} for _ in range(_rank(value))]
    map = map.value if isinstance(map, ir.AffineMapAttr) else map
    if isinstance(map, ir.AffineMap):
        dimensions = [{} if isinstance(e, ir.AffineConstantExpr) else _weights(e) for e in map.results]
    elif isinstance(map, Iterable):
        dimensions = [{} if loop is None else {loop: 1} for loop in map]
    else:
        raise UsageError(f"an indexing map is an ir.AffineMap or a list of loop numbers, not {map!r}")
    if len(dimensions) != _rank(value) or any(set(each) - set(range(num_loops)) for each in dimensions):
        raise UsageError(f"the map {map} does not lead from its {num_loops} loops to a value of {value.type}")
    return dimensions


def loop_of(dimension: Dimension) -> int | None:
    """The loop that is the index by itself, if there is one."""
    return next(iter(dimension)) if [*dimension.values()] == [1] else None


class Indexing:
    """`maps` has one entry for each operand, and unless the op is in destination style for each result.

    If it is None, each tensor and memref is indexed by all the loops in order.
    """

    def __init__(self, op: ir.OpView, num_loops: int, maps: Sequence[Any] | None) -> None:
        self._op = op.operation
        self._operands, results = list(self._op.operands), list(self._op.results)
        destinations = _lathe.destination_numbers(op)
        values = self._operands if destinations else self._operands + results
        if maps is None:
            if any(_rank(value) not in (0, num_loops) for value in values):
                raise UsageError(
                    f"not all its values have {num_loops} dimensions: define get_indexing_maps()"
                )
            maps = [range(_rank(value)) for value in values]
        if not isinstance(maps, Iterable) or len(maps := list(maps)) != len(values):
            noun = "operand" if destinations else "operand and result"
            raise UsageError(f"get_indexing_maps() must return a map for each {noun}, not {maps!r}")
        self.values: list[Any] = values
        self.maps = [_read_map(map, value, num_loops) for map, value in zip(maps, values, strict=True)]
        self.outputs = destinations or list(range(len(self._operands), len(values)))
        """The places in `maps` of what the op writes."""
        self.results = [i for i in self.outputs if isinstance(values[i].type, ir.RankedTensorType)]
        if len(self.results) != len(results):
            raise UsageError("each of its results must be a tensor")
        for output in self.outputs:
            loops = [loop_of(dimension) for dimension in self.maps[output] if dimension]
            if None in loops or len(set(loops)) < len(loops):
                raise UsageError("each dimension that it writes must be indexed by a loop of its own")

    def writes_along(self, loop: int) -> list[bool]:
        """For each output, whether the tiles of `loop` go to different parts of it."""
        return [{loop: 1} in self.maps[output] for output in self.outputs]

    def loop_size(self, loop: int) -> Index:
        places = [
            (value, position)
            for value, map in zip(self.values, self.maps, strict=True)
            for position, dimension in enumerate(map)
            if loop_of(dimension) == loop
        ]
        static = {v.type.shape[position] for v, position in places if not v.type.is_dynamic_dim(position)}
        if len(static) > 1:
            raise UsageError(f"its indexing maps give loop {loop} the sizes {sorted(static)}")
        if static:
            return int(static.pop())
        if not places or places[0][0] not in self._operands:
            raise UsageError(f"no operand has the size of loop {loop}: define get_iteration_domain()")
        return size_of(*places[0])

    def part(self, place: int, tile: Tile) -> Tile:
        """What `tile` touches of the value at `place` in `maps`."""
        part = Tile([], [])
        for position, weights in enumerate(self.maps[place]):
            part.offsets.append(weighted_sum((weight, tile.offsets[i]) for i, weight in weights.items()))
            sizes = ((weight, tile.sizes[i]) for i, weight in weights.items())
            part.sizes.append(
                weighted_sum(sizes, 1 - sum(weights.values()))
                if weights
                else size_of(self.values[place], position)
            )
        return part

    def build_tile(self, rewriter: Rewriter, tile: Tile) -> ir.OpView:
        """Builds a copy of the op that works on slices."""
        operands = [
            extract_slice(value, *self.part(place, tile)) if self.maps[place] else value
            for place, value in enumerate(self._operands)
        ]
        types = []
        for place in self.results:
            if place < len(operands):
                types.append(operands[place].type)
            else:
                whole, shape = self.values[place].type, static_shape(self.part(place, tile).sizes)
                types.append(ir.RankedTensorType.get(shape, whole.element_type, whole.encoding))
        copy = rewriter.clone(self._op)
        for number, operand in enumerate(operands):
            copy.operation.operands[number] = operand
        for result, type in zip(copy.operation.results, types, strict=True):
            result.set_type(type)
        return copy
