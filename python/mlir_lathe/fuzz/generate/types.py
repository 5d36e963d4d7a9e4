"""Types and values, with what the generator knows about them beyond their text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

FLOATS = ("f16", "bf16", "f32", "f64")


class Dynamic(NamedTuple):
    """A size that the type shows as `?`. Equal ones are equal when the program runs."""

    name: str
    """The value that holds it. It is visible in all of the function."""
    least: int

    def __str__(self) -> str:
        return self.name


Size: TypeAlias = int | Dynamic


class Layout(NamedTuple):
    """None is a dynamic stride or offset."""

    strides: tuple[int | None, ...]
    offset: int | None


class Type(NamedTuple):
    element: str
    """A type that the generator does not know is all here."""
    form: str = ""
    """`vector`, `tensor` or `memref`, or nothing for a scalar."""
    shape: tuple[Size, ...] = ()
    layout: Layout | None = None

    def __str__(self) -> str:
        if not self.form:
            return self.element
        sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in self.shape)
        if self.layout is None:
            return f"{self.form}<{sizes}{self.element}>"
        *strides, offset = ("?" if n is None else n for n in (*self.layout.strides, self.layout.offset))
        return f"memref<{sizes}{self.element}, strided<[{listed(strides)}], offset: {offset}>>"

    @classmethod
    def read(cls, text: str) -> Type:
        if found := re.fullmatch(r"(vector|tensor|memref)<((?:\d+x)*)(\w+)>", text):
            return cls(found[3], found[1], tuple(map(int, found[2].split("x")[:-1])))
        return cls(text)

    @property
    def kind(self) -> str:
        return kind_of(self.element)

    @property
    def scalar(self) -> Type:
        return Type(self.element)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return all(isinstance(size, int) for size in self.shape)

    @property
    def sizes(self) -> tuple[int, ...]:
        """How large it is at least."""
        return tuple(size if isinstance(size, int) else size.least for size in self.shape)

    @property
    def dynamic_sizes(self) -> str:
        return listed(size for size in self.shape if isinstance(size, Dynamic))

    @property
    def strides(self) -> Layout:
        if self.layout:
            return self.layout
        static = [size if isinstance(size, int) else None for size in self.shape]
        return Layout(tuple(product(static[axis + 1 :]) for axis in range(self.rank)), 0)

    def of(self, element: str) -> Type:
        return self._replace(element=element)

    def shaped(self, shape: Iterable[Size]) -> Type:
        return Type(self.element, self.form, tuple(shape))


INDEX, BOOL = Type("index"), Type("i1")


@dataclass(eq=False)
class Value:
    name: str
    type: Type
    span: tuple[int, int] | None = None
    """The least and the greatest value of an index, if they are small enough for an affine map."""
    is_affine: bool = True
    """Whether affine maps may take it, if it has a span."""
    is_symbol: bool = False
    """Whether affine maps may take it as a symbol."""
    buffer: str | None = None
    """The allocation that a memref lies in, if that is known."""
    is_constant: bool = False
    """Whether it is a constant, or a buffer that must not be written."""
    is_used: bool = False

    def __str__(self) -> str:
        """Whoever writes a value uses it."""
        self.is_used = True
        return self.name

    @property
    def typed(self) -> str:
        return f"{self} : {self.type}"


@cache
def kind_of(element: str) -> str:
    """`integer`, `index`, `float`, `complex` or `other`."""
    if re.fullmatch(r"i[1-9]\d*", element):
        return "integer"
    if element in FLOATS:
        return "float"
    return {"index": "index", "complex<f32>": "complex", "complex<f64>": "complex"}.get(element, "other")


def width_of(element: str) -> int:
    return 64 if element == "index" else int(element.lstrip("ibf"))


def product(numbers: Sequence[int | None]) -> int | None:
    return None if None in numbers else math.prod(number or 0 for number in numbers)


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def types_of(values: Iterable[Value]) -> str:
    return listed(value.type for value in values)


def typed(values: Sequence[Value]) -> str:
    """As in `%a, %b : i32, f32`, or nothing."""
    return f"{listed(values)} : {types_of(values)}" if values else ""


def declared(values: Iterable[Value]) -> str:
    """As in `%a: i32, %b: f32`."""
    return listed(f"{value.name}: {value.type}" for value in values)
