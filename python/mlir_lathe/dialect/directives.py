"""The custom directives that a format can use without defining them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from mlir import ir

from .elements import Element, Piece
from .fields import Kind
from .format_parser import FormatError
from .parser import Parser, Unresolved
from .printer import Printer

_T = TypeVar("_T")

INDEX_LISTS = {"dynamic_index_list": "[]", "dynamic_index_list_in_parens": "()"}
"""The names of `IndexList`, with the brackets of each."""


class IndexList:
    """`[4, %n]`, in which an operand stands for each integer that is dynamic.

    With flags, a scalable item has brackets of its own, as in `[[4], %n]`. With types it is `[4, %n : i32]`.
    """

    def __init__(self, brackets: str, arguments: Sequence[Element]) -> None:
        self._brackets = brackets
        given = [(each.kind, each.field and each.field.kind) for each in arguments]
        attribute = (Piece.VARIABLE, Kind.ATTRIBUTE)
        self._has_flags = given[2:3] == [attribute]
        self._has_types = given[-1:] == [(Piece.TYPES, Kind.OPERAND)]
        expected = [(Piece.VARIABLE, Kind.OPERAND), attribute, *[attribute] * self._has_flags]
        if given[: len(given) - self._has_types] != expected:
            raise FormatError(
                "custom<DynamicIndexList> takes $values, $integers, and perhaps $scalable and type($values)"
            )

    def parse(self, parser: Parser) -> list[Any]:
        values: list[Unresolved] = []
        flags: list[bool] = []
        types: list[ir.Type] = []

        def parse_item() -> int:
            flags.append(self._has_flags and parser.accept("["))
            integer = ir.ShapedType.get_dynamic_size()
            if operand := parser.parse_optional_operand():
                values.append(operand)
                if self._has_types:
                    parser.expect(":")
                    types.append(parser.parse_type())
            else:
                integer = parser.parse_integer()
            if flags[-1]:
                parser.expect("]")
            return integer

        integers = parser.parse_comma_separated_list(parse_item, self._brackets)
        return [values, integers, *[flags] * self._has_flags, *[types] * self._has_types]

    def print(self, _: object, printer: Printer, values: Sequence[Any], integers: Any, *more: Any) -> None:
        items, operands = list(integers or ()), iter(values)
        flags = list(more[0] or ()) if self._has_flags else []
        is_dynamic = list(map(ir.ShapedType.is_dynamic_size, items))
        if sum(is_dynamic) != len(values) or len(flags) not in (0, len(items)):
            return printer.use_generic_form()
        printer.write(self._brackets[0])
        for index, item in enumerate(items):
            is_scalable = bool(flags and flags[index])
            shown = next(operands) if is_dynamic[index] else item
            printer.write(", " * (index > 0) + "[" * is_scalable, shown)
            if is_dynamic[index] and self._has_types:
                printer.write(" : ", shown.type)
            printer.write("]" * is_scalable)
        printer.write(self._brackets[1])


class Directives:
    @staticmethod
    def parse_groups(parser: Parser) -> tuple[list[Unresolved], list[int]]:
        groups = _parse_groups(parser, parser.parse_operand)
        return [item for group in groups for item in group], [len(group) for group in groups]

    def print_groups(self, printer: Printer, groups: Iterable[Any], sizes: object) -> None:
        _print_groups(printer, groups)

    @staticmethod
    def parse_type_groups(parser: Parser) -> list[ir.Type]:
        return [item for group in _parse_groups(parser, parser.parse_type) for item in group]

    def print_type_groups(self, printer: Printer, groups: Iterable[Any]) -> None:
        _print_groups(printer, groups)


def _parse_groups(parser: Parser, parse_item: Callable[[], _T]) -> list[list[_T]]:
    groups: list[list[_T]] = []
    while parser.accept("("):
        groups.append([])
        if not parser.accept(")"):
            groups[-1] = parser.parse_comma_separated_list(parse_item)
            parser.expect(")")
        if not parser.accept(","):
            break
    return groups


def _print_groups(printer: Printer, groups: Iterable[Any]) -> None:
    for index, group in enumerate(groups):
        printer.write(", (" if index else "(", group, ")")
