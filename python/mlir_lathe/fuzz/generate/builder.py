"""Writes one function, and finds or makes the values that its ops need."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ..choices import Choices
from .literals import Literals
from .types import FLOATS, INDEX, Dynamic, Size, Type, Value, declared, kind_of, listed, typed, types_of

NUMBERS = ("integer", "index", "float")
INTEGERS = ("integer", "index")
VALUE_FORMS = ("", "vector", "tensor")

_INTEGER_TYPES = ("i1", "i8", "i8", "i8", "i16", "i32", "i32", "i32", "i64", "i4", "i7", "i33", "index")
# The others are packed in a vector and padded in memory, so what a load of them means is not agreed.
STORABLE = ("i8", "i16", "i32", "i64", "index", *FLOATS)
_MOST_ARGUMENTS = 6
_MOST_RESULTS = 8
_MOST_DEPTH = 3
_LARGE = 24
"""Ops. A check takes longer with each, and a fault needs only a few."""

Write: TypeAlias = "Callable[[Builder, str], object]"


class Recipe(NamedTuple):
    write: Write
    """Writes the op of the given name, with whatever it needs, or gives up and writes nothing."""
    is_scalar: bool
    """Whether it can do with scalars and without effects, as in the body of a `linalg.generic`."""


RECIPES: dict[str, Recipe] = {}


def recipe(dialect: str, ops: str, is_scalar: bool = False) -> Callable[[Write], Write]:
    def register(write: Write) -> Write:
        RECIPES.update({f"{dialect}.{op}": Recipe(write, is_scalar) for op in ops.split()})
        return write

    return register


class Theme:
    """What the functions of one program share. Few ops, types and sizes make related ops meet often."""

    def __init__(self, draw: Choices, menu: Sequence[tuple[str, Recipe]], forms: Sequence[str]) -> None:
        self.draw, self.menu, self.forms = draw, menu, forms
        self.literals = Literals(draw)
        self.elements = [draw.pick(_INTEGER_TYPES), draw.pick(("f32", "f32", "f32", "f64", "f16", "bf16"))]
        self.elements.append(draw.pick((*self.elements, *self.elements, *_INTEGER_TYPES[:5])))
        self.sizes = [draw.pick((2, 3, 4, 4)), draw.pick((1, 2, 2, 3, 4, 6)), draw.pick((1, 1, 2, 4))]
        self.has_flags, self.has_dynamic_sizes = draw.chance(0.4), draw.chance(0.4)
        self.has_plain_loops = draw.chance(0.4)
        """From 0 in steps of 1, with few tricks in their subscripts. Many loop passes take no others."""
        self.symbols: list[str] = []
        """The functions and globals that have been written."""
        self.numbers = itertools.count()
        self.size = 0


@dataclass
class Body:
    """The text of a region, once its `with` block has ended."""

    text: str = ""

    def __str__(self) -> str:
        return f"{{\n{self.text}\n}}"


class Builder:
    def __init__(self, theme: Theme, is_helper: bool = False) -> None:
        self.theme, self.draw, self.is_helper = theme, theme.draw, is_helper
        self.arguments: list[Value] = []
        self.depth = 0
        self.is_scalar = False
        self.allows_blocks = True
        self.local_buffers: list[Value] = []
        self.remembered: dict[object, Any] = {}
        """Choices that a recipe may want to make again. They name only values that are visible everywhere."""
        self._prologue: list[str] = []
        self._lines: list[str] = []
        self._everywhere: list[Value] = []
        """Arguments, and what the prologue defines."""
        self._scope: list[Value] = []
        self._constants: dict[str, Value] = {}
        self._indices: dict[int, Value] = {}

    # Writing

    def name(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self.theme.numbers)}"

    def new(self, type: Type, **facts: Any) -> Value:
        return Value(self.name(), type, **facts)

    def do(self, text: str) -> None:
        self._lines.append(text)
        self.theme.size += 1

    def define(self, text: str, results: Sequence[Value]) -> None:
        self.do(f"{listed(value.name for value in results)} = {text}" if results else text)
        self.admit(results)

    def admit(self, values: Sequence[Value]) -> None:
        self._scope += values

    def forget(self, value: Value) -> None:
        self._scope.remove(value)

    def emit(self, text: str, type: Type, **facts: Any) -> Value:
        self.define(text, [result := self.new(type, **facts)])
        return result

    def hoisted(self, text: str, type: Type, **facts: Any) -> Value:
        """Writes an op at the start of the function."""
        result = self.new(type, **facts)
        self._prologue.append(f"{result.name} = {text}")
        return result

    @contextmanager
    def scope(self, *arguments: Value) -> Iterator[None]:
        """What is defined in it is forgotten at its end."""
        size = len(self._scope)
        self._scope += arguments
        self.depth += 1
        yield
        self.depth -= 1
        del self._scope[size:]

    @contextmanager
    def region(
        self, *arguments: Value, is_scalar: bool = False, allows_blocks: bool = False
    ) -> Iterator[Body]:
        outer, body = (self._lines, self.is_scalar, self.allows_blocks), Body()
        self._lines, self.is_scalar, self.allows_blocks = [], is_scalar or self.is_scalar, allows_blocks
        with self.scope(*arguments):
            yield body
        body.text = "\n".join(self._lines)
        self._lines, self.is_scalar, self.allows_blocks = outer

    @property
    def may_nest(self) -> bool:
        return self.depth < _MOST_DEPTH and self.theme.size < _LARGE and self.draw.chance(0.5**self.depth)

    def statements(self, count: int) -> None:
        menu = [entry for entry in self.theme.menu if entry[1].is_scalar or not self.is_scalar]
        for _ in range(count if menu and self.theme.size < _LARGE else 0):
            for _ in range(3):
                written = len(self._lines)
                name, chosen = self.draw.pick(menu)
                chosen.write(self, name)
                if len(self._lines) > written:
                    break

    def write(self, name: str) -> None:
        RECIPES[name].write(self, name)

    def function(self, name: str) -> tuple[str, list[Value]]:
        """Ends the function. Returns its text, and its results: all that nothing else has used."""
        for buffer in self.local_buffers:
            if buffer.type.is_static and self.draw.chance(0.75):
                self.do(
                    f"memref.copy {buffer}, {self.argument(buffer.type)} : {buffer.type} to {buffer.type}"
                )
        values = [value for value in self._scope if value.type.form != "memref"]
        results = [value for value in values if not value.is_used][-_MOST_RESULTS:]
        if values and (not results or self.draw.chance(0.2)):
            results.append(self.draw.pick(values))
        head = f"func.func {'private ' * self.is_helper}{name}({declared(self.arguments)})"
        lines = [f"{head} -> ({types_of(results)}) {{", *self._prologue, *self._lines]
        return "\n".join([*lines, f"func.return {typed(results)}", "}"]), results

    # Types

    def element(self, kinds: Collection[str] = NUMBERS, form: str = "") -> str:
        if "complex" in kinds:
            return "complex<f64>" if "f64" in self.theme.elements else "complex<f32>"
        fitting = [each for each in self.theme.elements if kind_of(each) in kinds]
        element = self.draw.pick(fitting or ["i32" if "integer" in kinds else "index"])
        return element if form != "memref" or element in STORABLE else "i8"

    def shape(self, rank: int | None = None) -> tuple[int, ...]:
        rank = self.draw.pick((1, 1, 1, 2, 2, 2, 2, 3)) if rank is None else rank
        return tuple(min(self.draw.pick(self.theme.sizes), 6 if rank < 3 else 3) for _ in range(rank))

    def type(self, kinds: Collection[str] = NUMBERS, forms: Sequence[str] = ("",)) -> Type:
        form = self.draw.pick([each for each in self.theme.forms if each in forms] or forms)
        return Type(self.element(kinds, form), form, self.shape() if form else ())

    def blurred(self, shape: Sequence[Size]) -> tuple[Size, ...]:
        """The same sizes, with some no longer shown in the type."""
        if not self.theme.has_dynamic_sizes or self.is_helper:
            return tuple(shape)
        return tuple(
            Dynamic(self.index(size).name, size) if isinstance(size, int) and self.draw.chance(0.4) else size
            for size in shape
        )

    # Values

    def visible(self, accepts: Callable[[Value], object]) -> list[Value]:
        """The latest come last."""
        values = itertools.chain(self._everywhere, self._scope)
        return [value for value in values if accepts(value) and not (self.is_scalar and value.type.form)]

    def unused(self, since: int) -> list[Value]:
        return [value for value in self._scope[since:] if not value.is_used and value.type.form != "memref"]

    @property
    def mark(self) -> int:
        return len(self._scope)

    def argument(self, type: Type, **facts: Any) -> Value:
        result = self.new(type, **facts)
        # A caller may give one buffer twice.
        result.buffer = None if self.is_helper else result.name
        self.arguments.append(result)
        self._everywhere.append(result)
        return result

    def constant(self, type: Type, literal: object = None) -> Value:
        literals = self.theme.literals
        if type.kind == "complex":
            part = type.element[8:-1]
            text = f"complex.constant [{listed(f'{literals.float(part)} : {part}' for _ in 'ri')}] : {type}"
        elif type.form:
            text = (
                f"arith.constant {literals.dense(type) if literal is None else f'dense<{literal}>'} : {type}"
            )
        else:
            literal = literals.scalar(type.element) if literal is None else literal
            text = f"arith.constant {literal}" + f" : {type}" * (literal not in ("true", "false"))
        if text not in self._constants:
            self._constants[text] = self.hoisted(text, type, is_constant=True)
        return self._constants[text]

    def index(self, number: int) -> Value:
        constant = self.constant(INDEX, number)
        constant.span, constant.is_symbol = (number, number), True
        return constant

    def unknown_below(self, count: int) -> Value:
        """An index from 0 that no pass can know."""
        if count not in self._indices or self.draw.chance(0.25):
            sources = [value for value in self.arguments if value.type == INDEX]
            source = self.draw.pick(sources) if sources and self.draw.chance(0.5) else self.argument(INDEX)
            text = f"arith.remui {source}, {self.index(count)} : index"
            self._indices[count] = self.hoisted(text, INDEX, span=(0, count - 1), is_symbol=True)
        return self._indices[count]

    def unknown_step(self) -> Value:
        """An index from 1 to 3 that no pass can know."""
        if "step" not in self.remembered:
            text = f"arith.addi {self.unknown_below(3)}, {self.index(1)} : index"
            self.remembered["step"] = self.hoisted(text, INDEX, span=(1, 3), is_symbol=True)
        step: Value = self.remembered["step"]
        return step

    def index_below(self, size: Size) -> Value:
        """An index that is in bounds, unless the size turns out to be 0."""
        count = max(size if isinstance(size, int) else size.least, 1)
        known = self.visible(lambda value: value.span and value.span[0] >= 0 and value.span[1] < count)
        if known and self.draw.chance(0.75):
            return self.draw.late(known)
        if isinstance(size, Dynamic) and not size.least and self.draw.chance(0.5):
            return self.emit(f"arith.remui {self.value(INDEX)}, {size} : index", INDEX)
        if count > 1 and self.draw.chance(0.3):
            return self.unknown_below(count)
        return self.index(self.draw.pick((0, count - 1, self.draw.below(count))))

    def indices(self, type: Type) -> str:
        return listed([self.index_below(size) for size in type.shape])

    def allocate(self, type: Type, op: str = "memref.alloc") -> Value:
        """A new buffer, with something in it."""
        type = type._replace(layout=None)
        buffer = self.emit(f"{op}({type.dynamic_sizes}) : {type}", type)
        buffer.buffer = buffer.name
        sources = self.visible(lambda value: value.type == type and value is not buffer)
        if type.is_static and self.draw.chance(0.7):
            source = self.draw.late(sources) if sources else self.argument(type)
            self.do(f"memref.copy {source}, {buffer} : {type} to {type}")
        else:
            self.do(f"linalg.fill ins({self.value(type.scalar).typed}) outs({buffer.typed})")
        if not self.depth:
            self.local_buffers.append(buffer)
        return buffer

    def fresh(self, type: Type, constant: float = 0.5) -> Value:
        """A value that nothing has computed from others. `constant` is the chance that it is one."""
        if type.form == "memref":
            return self.argument(type) if type.is_static else self.allocate(type)
        if not type.is_static:
            return self.emit(f"tensor.splat {self.value(type.scalar)}[{type.dynamic_sizes}] : {type}", type)
        if type.kind != "other" and (self.draw.chance(constant) or len(self.arguments) >= _MOST_ARGUMENTS):
            return self.constant(type)
        return self.argument(type)

    def value(self, type: Type, reuse: float = 0.55) -> Value:
        """Any value of the type, and most likely one that was just in use."""
        known = self.visible(lambda value: value.type == type and not value.is_constant)
        if known and self.draw.chance(reuse):
            return self.draw.late(known) if self.draw.chance(0.4) else self.draw.pick(known)
        return self.fresh(type, 0.65 if known else 0.4)

    def latest(self, type: Type) -> Value:
        """What a region should yield, so that its work is not lost."""
        known = self.visible(lambda value: value.type == type and not value.is_constant)
        return self.draw.late(known) if known and self.draw.chance(0.85) else self.value(type)

    def subject(
        self,
        kinds: Collection[str] = NUMBERS,
        forms: Sequence[str] = VALUE_FORMS,
        accepts: Callable[[Value], object] | None = None,
    ) -> Value:
        """The main operand of an op: most often the last value that `accepts` takes, or else a new one."""
        known = self.visible(
            lambda value: (
                value.type.form in forms and value.type.kind in kinds and (not accepts or accepts(value))
            )
        )
        if known and self.draw.chance(0.88):
            return self.draw.late(known)
        type = self.type(kinds, ("",) if self.is_scalar or "complex" in kinds else forms)
        has_sizes = type.form in ("tensor", "memref") and self.theme.has_dynamic_sizes and not self.is_helper
        if has_sizes and self.draw.chance(0.5):
            return self._dynamic_argument(type)
        return self.fresh(type, constant=0.25)

    def _dynamic_argument(self, type: Type) -> Value:
        axis, size = self.draw.below(type.rank), Dynamic(self.name(), 0)
        result = self.argument(type.shaped((*type.shape[:axis], size, *type.shape[axis + 1 :])))
        self._prologue.append(f"{size} = {type.form}.dim {result}, {self.index(axis)} : {result.type}")
        return result
