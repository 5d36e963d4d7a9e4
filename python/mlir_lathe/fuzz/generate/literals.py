"""The numbers on which rewrites tend to go wrong."""

from __future__ import annotations

from collections.abc import Sequence

from ..choices import Choices
from .types import Type, kind_of, listed, width_of

_USUAL_FLOATS = ("0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "0.0", "1.0", "-0.0")
_OTHER_FLOATS = ("3.0", "-2.0", "-0.5", "1.5", "2.5", "-2.5", "0.1", "0.25", "4.0", "10.0", "255.0", "-3.0")
_WIDE_FLOATS = ("0.49999997", "8388609.0", "-8388609.0", "1.0e10", "-1.0e10", "1.0e-10", "60000.0", "-100.0")
_MANTISSA_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}


class Literals:
    """Those of one program. They often repeat or nearly repeat, as many patterns compare two constants."""

    def __init__(self, draw: Choices) -> None:
        self._draw = draw
        self._last = 1

    def integer(self, bits: int) -> int:
        draw, top = self._draw, 1 << bits - 1
        power, small = 1 << draw.below(bits), draw.between(2, 9)
        number = draw.pick(
            (
                *(0, 0, 1, 1, -1, -1, 2, 2, 4, small, small, small, -small, -2),
                *(top - 1, -top, power, -power, power - 1, bits - 1, bits, top - small),
                *(self._last, self._last, self._last, -self._last, self._last + 1, ~self._last),
            )
        )
        self._last = (number + top) % (2 * top) - top
        return self._last

    def float(self, element: str) -> str:
        bits, mantissa = width_of(element), _MANTISSA_BITS[element]
        sign = 1 << bits - 1
        infinity = sign - (1 << mantissa)
        nan = infinity | 1 << mantissa - 1
        edge = hex(self._draw.pick((infinity, infinity | sign, nan, infinity - 1, 1, 1 << mantissa)))
        usual, other = self._draw.pick(_USUAL_FLOATS), self._draw.pick(_OTHER_FLOATS)
        wide = self._draw.pick(_WIDE_FLOATS)
        return self._draw.pick((*[usual] * 6, *[other] * 3, wide, edge, edge))

    def scalar(self, element: str) -> str:
        if kind_of(element) == "float":
            return self.float(element)
        if element == "i1":
            return self._draw.pick(("true", "false"))
        return str(self.integer(width_of(element)))

    def dense(self, type: Type) -> str:
        if 0 in type.sizes:
            return "dense<>"
        if not type.rank or self._draw.chance(0.5):
            return f"dense<{self.scalar(type.element)}>"
        return f"dense<{self._nested(type.element, type.sizes)}>"

    def _nested(self, element: str, sizes: Sequence[int]) -> str:
        if not sizes:
            return self.scalar(element)
        return f"[{listed(self._nested(element, sizes[1:]) for _ in range(sizes[0]))}]"
