"""What a `parse` hook reads with."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from mlir import ir

from ..support.errors import UsageError
from ..support.walking import ops_under
from .elements import KEYWORD, PUNCTUATION

_T = TypeVar("_T")


class SyntaxFailure(BaseException):
    """Ends a hook after an error has been emitted. The parser cannot back up, so nothing may catch it."""


@dataclass(frozen=True, eq=False)
class Unresolved:
    """A region, a successor or a `%name` that has been parsed, and that the hook can only pass on."""

    kind: str
    _parser: Parser = dataclasses.field(repr=False)
    _index: int = dataclasses.field(repr=False)
    type: ir.Type | None = None

    def with_type(self, type: ir.Type) -> Unresolved:
        """Returns this `%name` with the type of its value."""
        if not isinstance(type, ir.Type):
            raise UsageError(f"with_type() takes an ir.Type, not {type!r}")
        return dataclasses.replace(self, type=type)


class Parser:
    """Reads MLIR's text for a hook. A method that does not find what it expects ends the hook with an error.

    One with `optional` in its name returns None instead, and has read nothing.
    """

    def __init__(self, read: Callable[..., list[Any] | None], num_values: int) -> None:
        self.num_values = num_values
        """How many values a custom directive is to return, for one that ops use with different arguments."""
        self._native = read
        self._regions = 0

    def _read(self, what: str, *options: Any) -> Any:
        found = self._native(what, *options)
        if found is None:
            raise SyntaxFailure
        return found[0]

    def _require(self, found: _T | None, expected: str) -> _T:
        return self.error(f"expected {expected}") if found is None else found

    def _index_of(self, item: object, kind: str) -> int:
        if not isinstance(item, Unresolved) or item.kind != kind or item._parser is not self:
            raise UsageError(f"expected a {kind} that this call has parsed, but got {item!r}")
        return item._index

    def error(self, message: str) -> NoReturn:
        """Ends the hook with an error at the next token."""
        self._read("error", str(message))
        raise SyntaxFailure

    def accept(self, token: str) -> bool:
        """Reads a keyword or a punctuation mark if it is next, and says whether it was."""
        if token not in PUNCTUATION and not KEYWORD.fullmatch(token):
            raise UsageError(f"{token!r} is not one keyword or one punctuation mark")
        return self._read("punctuation" if token in PUNCTUATION else "keyword", token) is not None

    def expect(self, *tokens: str) -> None:
        """Reads these keywords and punctuation marks."""
        for token in tokens:
            if not self.accept(token):
                self.error(f"expected '{token}'")

    def parse_comma_separated_list(self, parse_item: Callable[[], _T], brackets: str = "") -> list[_T]:
        """Reads one or more items, or any number between `brackets` such as "()"."""
        if brackets not in ("", "()", "[]", "<>", "{}"):
            raise UsageError(f'brackets must be "()", "[]", "<>" or "{{}}", not {brackets!r}')
        self.expect(*brackets[:1])
        if brackets and self.accept(brackets[1]):
            return []
        items = [parse_item()]
        while self.accept(","):
            items.append(parse_item())
        self.expect(*brackets[1:])
        return items

    def parse_optional_keyword(self) -> str | None:
        word: str | None = self._read("keyword")
        return word

    def parse_keyword(self) -> str:
        return self._require(self.parse_optional_keyword(), "a keyword")

    def parse_optional_string(self) -> str | None:
        text: str | None = self._read("string")
        return text

    def parse_string(self) -> str:
        return self._require(self.parse_optional_string(), "a string")

    def parse_optional_symbol_name(self) -> str | None:
        """Reads `@name`."""
        name: str | None = self._read("symbol")
        return name

    def parse_symbol_name(self) -> str:
        return self._require(self.parse_optional_symbol_name(), "a @symbol")

    def parse_optional_integer(self) -> int | None:
        digits = self._read("integer")
        return None if digits is None else int(digits, 16)

    def parse_integer(self) -> int:
        return self._require(self.parse_optional_integer(), "an integer")

    def parse_float(self) -> float:
        return float(self._read("float"))

    def parse_dimension_list(self, *, trailing_x: bool = False) -> list[int]:
        """Reads `4x?x8`, or `4x?x8x` before a type. A `?` gives `ir.ShapedType.get_dynamic_size()`."""
        return list(self._read("dimensions", bool(trailing_x)))

    def parse_optional_type(self) -> ir.Type | None:
        found: ir.Type | None = self._read("type")
        return found

    def parse_type(self) -> ir.Type:
        return self._require(self.parse_optional_type(), "a type")

    def parse_optional_arrow_type_list(self) -> list[ir.Type]:
        """Reads `-> i32` or `-> (i32, f32)`. Without an arrow, the list is empty."""
        if not self.accept("->"):
            return []
        if not self.accept("("):
            return [self.parse_type()]
        if self.accept(")"):
            return []
        types = self.parse_comma_separated_list(self.parse_type)
        self.expect(")")
        return types

    def parse_optional_attribute(self, type: ir.Type | None = None) -> ir.Attribute | None:
        found: ir.Attribute | None = self._read("attribute", type, True)
        return found

    def parse_attribute(self, type: ir.Type | None = None) -> ir.Attribute:
        """With `type`, the attribute is written without its own."""
        found: ir.Attribute = self._read("attribute", type, False)
        return found

    # The rest is for ops.

    def parse_optional_attr_dict(self, *, keyword: bool = False) -> None:
        """Reads `{...}`, or with `keyword` `attributes {...}`, and gives those attributes to the op."""
        self._read("attributes", bool(keyword))

    def parse_optional_operand(self) -> Unresolved | None:
        """Reads `%name`."""
        index = self._read("operand")
        return None if index is None else Unresolved("name", self, index)

    def parse_operand(self) -> Unresolved:
        return self._require(self.parse_optional_operand(), "a %value")

    def parse_argument(self, *, with_type: bool = True) -> Unresolved:
        """Reads `%name: type`, or just `%name`, which is to be an entry argument of a region."""
        index, type = self._require(self._read("argument", bool(with_type)), "a %name")
        return Unresolved("name", self, index, type)

    def parse_optional_region(self, arguments: Iterable[Unresolved] = ()) -> Unresolved | None:
        """Reads `{...}`. Each of its entry `arguments` must have a type."""
        given = [(self._index_of(argument, "name"), argument.type) for argument in arguments]
        if any(type is None for _, type in given):
            raise UsageError("an argument of the region has no type: use argument.with_type(type)")
        index = self._read("region", *given)
        self._regions += index is not None
        return None if index is None else Unresolved("region", self, index)

    def parse_region(self, arguments: Iterable[Unresolved] = ()) -> Unresolved:
        return self._require(self.parse_optional_region(arguments), "'{' to begin a region")

    def copy_region(self, region: ir.Region) -> Unresolved:
        """Reads nothing, and returns a copy of `region` for a syntax that only implies one."""
        if not isinstance(region, ir.Region):
            raise UsageError(f"copy_region() takes an ir.Region, not {region!r}")
        blocks = list(region)
        ops = [op for block in blocks for view in block for op in ops_under(view.operation)]
        blocks += [block for op in ops for inner in op.regions for block in inner]
        own = {
            *(value for b in blocks for value in b.arguments),
            *(value for op in ops for value in op.results),
        }
        if region.owner.context is not ir.Context.current or any({*op.operands} - own for op in ops):
            raise UsageError("copy_region() needs a region of this context that uses no value from outside")
        self._regions += 1
        return Unresolved("region", self, self._read("copy", region))

    def parse_successor(self) -> Unresolved:
        """Reads `^name`."""
        return Unresolved("successor", self, self._require(self._read("successor"), "a ^block"))
