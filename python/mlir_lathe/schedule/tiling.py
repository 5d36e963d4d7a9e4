"""Lets MLIR tile an op, and fuse it with its producers and consumers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from mlir import ir

from ..dialect.fields import blame
from ..dialect.models import Method, Model, claiming
from ..rewrite.patterns import source_of
from ..rewrite.rewriter import Rewriter
from ..support.errors import UsageError
from ..support.walking import Value
from .indexing import Indexing, loop_of
from .slices import Index, Tile, as_indices, extract_slice, known, size_of, weighted_sum

_GEOMETRY = ("get_iteration_domain", "get_tiled_implementation", "get_result_tile_position")
_BUILDING = (
    "get_tiled_implementation",
    "get_tiled_implementation_from_operand_tiles",
    "generate_result_tile_value",
)


class TilingInterface(Model):
    """`get_loop_iterator_types(self)` lists the op's loops, each as "parallel" or "reduction".

    A tile is the same op on slices, which `get_indexing_maps(self)` describes if they are not all indexed
    alike. A tile always gets the whole of a reduction, unless the op adds each part to its destination and
    says so with `splits_reductions`. The other methods replace what follows from the maps.
    """

    native_names = ("TilingInterface",)
    DIALECTS = ("affine", "arith", "memref", "scf", "tensor")
    METHODS = {  # noqa: RUF012
        "get_loop_iterator_types": (),
        "get_indexing_maps": (),
        "get_iteration_domain": (),
        "get_tiled_implementation": ("offsets", "sizes"),
        "get_result_tile_position": ("result_number", "offsets", "sizes"),
        "get_iteration_domain_tile_from_result_tile": ("result_number", "offsets", "sizes"),
        "get_iteration_domain_tile_from_operand_tiles": ("operand_numbers", "all_offsets", "all_sizes"),
        "generate_scalar_implementation": ("indices",),
    }

    def __init__(self, *, splits_reductions: bool = False) -> None:
        self._splits_reductions = splits_reductions

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        self.required(methods, "get_loop_iterator_types")

        def building(name: str) -> Method:
            def hook(rewriter: Rewriter, op: ir.OpView, *arguments: Any) -> Any:
                with blame(f"the TilingInterface of '{op.operation.name}'"):
                    tiler = _Tiler(op, methods, self._splits_reductions, rewriter)
                    return getattr(tiler, name)(*arguments)

            return hook

        own = [name for name in self.METHODS if name in methods and not name.startswith("generate_")]
        claim = "says what its tiles are, in " + ", ".join(f"{n}() ({source_of(methods[n])})" for n in own)
        hooks = {name: building(name) for name in (*list(self.METHODS)[2:], *_BUILDING)}
        for name in _BUILDING:
            hooks[name] = claiming("TilingInterface", hooks[name], lambda tile, *_: claim if tile else None)
        return hooks | {"get_loop_iterator_types": lambda op: _reductions(op, methods)}


def _reductions(op: ir.OpView, methods: Mapping[str, Method]) -> list[bool]:
    answer = methods["get_loop_iterator_types"](op)
    kinds = list(map(str, answer)) if isinstance(answer, Iterable) else [""]
    if set(kinds) - {"parallel", "reduction"}:
        raise UsageError(f'get_loop_iterator_types() must list "parallel" and "reduction", not {answer!r}')
    return [kind == "reduction" for kind in kinds]


def _is_whole(offset: Index, size: Index, extent: Index) -> bool:
    """Only a loop that is not tiled starts each tile at 0, so a size that is not known is then all of it."""
    if known(size) is not None and known(extent) is not None:
        return known(size) == known(extent)
    return known(offset) == 0


def _tile(answer: Any, rank: int) -> Tile | None:
    if answer is None:
        return None
    if not isinstance(answer, Sequence) or len(answer) != 2:
        raise UsageError(f"expected a tile as (offsets, sizes), or None, not {answer!r}")
    return Tile(as_indices(answer[0], rank, "offsets"), as_indices(answer[1], rank, "sizes"))


def _tiling_result(op: ir.OpView, values: Sequence[Value]) -> tuple[object, ...]:
    """MLIR goes on to fuse the producers of the slices."""
    owners = [value.owner for value in op.operation.operands if isinstance(value, ir.OpResult)]
    slices = [each for each in owners if each.operation.name in ("tensor.extract_slice", "memref.subview")]
    return [op], values, slices


class _Tiler:
    """Answers one question about `op`. Each public method is the hook of that name. None declines."""

    def __init__(
        self, op: ir.OpView, methods: Mapping[str, Method], splits: bool, rewriter: Rewriter
    ) -> None:
        self._op, self._methods, self._splits, self._rewriter = op, methods, splits, rewriter
        self._reduces = _reductions(op, methods)
        self._loops = range(len(self._reduces))
        # An op that describes its tiles itself may not be indexed as the default has it.
        self._has_maps = "get_indexing_maps" in methods or not methods.keys() & _GEOMETRY

    @cached_property
    def _indexing(self) -> Indexing:
        maps = self._methods.get("get_indexing_maps")
        return Indexing(self._op, len(self._loops), maps and maps(self._op))

    def _ask(self, name: str, default: Callable[[], Any], *arguments: Any) -> Any:
        return self._methods[name](self._op, *arguments) if name in self._methods else default()

    def get_iteration_domain(self) -> list[Index]:
        sizes = self._ask("get_iteration_domain", lambda: map(self._indexing.loop_size, self._loops))
        return as_indices(sizes, len(self._loops), "sizes of loops")

    def _is_parallel(self, loop: int) -> bool:
        return not self._reduces[loop] and (not self._has_maps or all(self._indexing.writes_along(loop)))

    def _may_split(self, loop: int) -> bool:
        if self._splits and self._reduces[loop]:
            return "get_tiled_implementation" in self._methods or not any(self._indexing.writes_along(loop))
        return self._is_parallel(loop)

    def get_tiled_implementation(self, offsets: list[Index], sizes: list[Index]) -> object:
        whole = [loop for loop in self._loops if not self._may_split(loop)]
        domain = self.get_iteration_domain() if whole else []
        for loop in whole:
            if not _is_whole(offsets[loop], sizes[loop], domain[loop]):
                self._op.location.emit_error(
                    f"cannot tile loop {loop} of '{self._op.operation.name}': the op needs all of it at once"
                )
                return None
        tiled = self._build(Tile(offsets, sizes))
        return tiled and _tiling_result(tiled, list(tiled.operation.results))

    def _build(self, tile: Tile) -> ir.OpView | None:
        made = self._ask(
            "get_tiled_implementation", lambda: self._indexing.build_tile(self._rewriter, tile), *tile
        )
        if made is None:
            return None
        op = made.owner if isinstance(made, ir.OpResult) else made
        count = len(self._op.operation.results)
        if not isinstance(op, ir.OpView | ir.Operation) or len(op.operation.results) != count:
            raise UsageError(
                f"get_tiled_implementation() must return an op with {count} results, not {made!r}"
            )
        if op.operation == self._op.operation:
            raise UsageError("get_tiled_implementation() must build a new op, on slices of the operands")
        return op.opview

    def get_result_tile_position(self, number: int, offsets: list[Index], sizes: list[Index]) -> Tile | None:
        def default() -> Tile:
            return self._indexing.part(self._indexing.results[number], Tile(offsets, sizes))

        answer = self._ask("get_result_tile_position", default, number, offsets, sizes)
        return _tile(answer, ir.ShapedType(self._op.operation.results[number].type).rank)

    def _loops_behind(self, parts: Iterable[tuple[int, Tile]]) -> Tile | None:
        """The tile of the loops that touches these parts, of the values at these places in the maps."""
        domain = self.get_iteration_domain()
        chosen: dict[int, tuple[Index, Index]] = {}
        for place, part in parts:
            for position, (weights, offset, size) in enumerate(
                zip(self._indexing.maps[place], *part, strict=True)
            ):
                loop = loop_of(weights)
                if loop is not None and self._is_parallel(loop):
                    if chosen.setdefault(loop, (offset, size)) != (offset, size):
                        return None
                    continue
                extent = size_of(self._indexing.values[place], position)
                if (weights and loop is None) or not _is_whole(offset, size, extent):
                    return None
                if loop is not None:
                    domain[loop] = size
        ranges = [chosen.get(loop, (0, domain[loop])) for loop in self._loops]
        return Tile([offset for offset, _ in ranges], [size for _, size in ranges])

    def get_iteration_domain_tile_from_result_tile(
        self, number: int, offsets: list[Index], sizes: list[Index]
    ) -> Tile | None:
        def default() -> Tile | None:
            if not self._has_maps:
                return None
            tile = self._loops_behind([(self._indexing.results[number], Tile(offsets, sizes))])
            # A consumer may want only the start of a row, and the op must compute all of it.
            for loop, extent in enumerate(self.get_iteration_domain()):
                if tile and not self._is_parallel(loop):
                    tile.sizes[loop] = extent
            return tile

        answer = self._ask("get_iteration_domain_tile_from_result_tile", default, number, offsets, sizes)
        return _tile(answer, len(self._loops))

    def generate_result_tile_value(self, number: int, offsets: list[Index], sizes: list[Index]) -> object:
        tile = self.get_iteration_domain_tile_from_result_tile(number, offsets, sizes)
        computed = tile and self.get_result_tile_position(number, *tile)
        if not tile or not computed or not (tiled := self._build(tile)):
            return None
        value: Value = tiled.operation.results[number]
        if computed.sizes != sizes:
            starts = [
                weighted_sum([(1, a), (-1, b)]) if a != b else 0
                for a, b in zip(offsets, computed.offsets, strict=True)
            ]
            value = extract_slice(value, starts, sizes)
        return _tiling_result(tiled, [value])

    def get_iteration_domain_tile_from_operand_tiles(
        self, numbers: list[int], offsets: list[list[Index]], sizes: list[list[Index]]
    ) -> Tile | None:
        def default() -> Tile | None:
            parts = zip(numbers, map(Tile, offsets, sizes), strict=True)
            return self._loops_behind(parts) if self._has_maps else None

        answer = self._ask("get_iteration_domain_tile_from_operand_tiles", default, numbers, offsets, sizes)
        return _tile(answer, len(self._loops))

    def get_tiled_implementation_from_operand_tiles(self, *operand_tiles: list[Any]) -> object:
        tile = self.get_iteration_domain_tile_from_operand_tiles(*operand_tiles)
        return tile and self.get_tiled_implementation(*tile)

    def generate_scalar_implementation(self, indices: list[Value]) -> bool:
        if "generate_scalar_implementation" not in self._methods:
            raise UsageError("to become loops, it needs generate_scalar_implementation(self, indices)")
        self._methods["generate_scalar_implementation"](self._op, indices)
        return True
