"""The types that a rule may match besides those for which it is proved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass

from ..rewrite.expressions import Expr
from ..rewrite.patterns import Pattern
from ..rewrite.trees import OpTree, Var
from .floats import FORMATS
from .meanings import MEANINGS

_ABOUT_SHAPES = ("rank", "dim", "num_elements", "has_static_shape", "has_shape_of", "is_vector", "is_tensor")
_SHAPES = ("vector<2x{}>", "vector<[2]x{}>", "vector<2x3x{}>", "tensor<{}>", "tensor<3x{}>", "tensor<?x{}>")
_WIDEST = 1024


def _parts(tree: object) -> Iterator[object]:
    yield tree
    if is_dataclass(tree):
        tree = [getattr(tree, field.name) for field in fields(tree)]
    for part in (
        tree.values() if isinstance(tree, Mapping) else tree if isinstance(tree, list | tuple) else ()
    ):
        yield from _parts(part)


def _minds_shapes(rule: Pattern) -> bool:
    """Otherwise it does to each element of a vector or tensor what it does to a scalar."""
    for part in _parts(rule._variants):
        if isinstance(part, OpTree) and part.name not in (*MEANINGS, "arith.constant"):
            return True
        # Two constants may differ, and yet agree in some elements.
        if isinstance(part, Expr) and (
            part.operator in _ABOUT_SHAPES
            or (part.operator in ("eq", "ne") and all(isinstance(each, Var) for each in part.operands))
        ):
            return True
    return False


def unusual_types(rule: Pattern) -> Iterator[list[str]]:
    """Groups of types to try together. A number in a rule matters as a width, and where it just fits one."""
    numbers = {abs(part) for part in _parts(rule._variants) if type(part) is int and abs(part) > 1}
    widths = {4, 24, 128} | {edge + more for n in numbers for edge in (n, n.bit_length()) for more in (0, 1)}
    yield ["i8", "f32", *(f"i{width}" for width in sorted(widths) if width <= _WIDEST)]
    if _minds_shapes(rule):
        sizes = [
            f"vector<{number + more}x{{}}>"
            for number in sorted(numbers)
            if number <= _WIDEST
            for more in (0, 1)
        ]
        for shape in dict.fromkeys((*_SHAPES, *sizes)):
            yield [shape.format(element) for element in ("i8", "i16", "f16", "f32")]


def uncovered(rule: Pattern, proved: Sequence[str], is_usual: bool, has_open_type: bool) -> tuple[str, ...]:
    """`is_usual` says that the prover chose the types."""
    if not has_open_type:
        return ()
    if not is_usual:
        return ("other types",)
    types = {type for combination in proved for type in combination.split("/")}
    gaps = {
        "integers of other widths": any(type[0] == "i" and type[1:].isdigit() for type in types),
        "other floats": bool(types & FORMATS.keys()),
        "vectors and tensors": _minds_shapes(rule),
    }
    return tuple(gap for gap, is_open in gaps.items() if is_open)
