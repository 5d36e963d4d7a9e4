"""The custom directives that a format can use without defining them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from mlir import ir

from .parser import Parser, Unresolved
from .printer import Printer

_T = TypeVar("_T")


class Directives:
    @staticmethod
    def parse_dynamic_index_list(parser: Parser) -> tuple[list[Unresolved], list[int]]:
        """`[4, %n]`, in which an operand stands for each integer that is dynamic."""
        items = parser.parse_comma_separated_list(
            lambda: parser.parse_optional_operand() or parser.parse_integer(), "[]"
        )
        dynamic = ir.ShapedType.get_dynamic_size()
        return (
            [item for item in items if isinstance(item, Unresolved)],
            [dynamic if isinstance(item, Unresolved) else item for item in items],
        )

    def print_dynamic_index_list(self, printer: Printer, values: Sequence[Any], integers: Any) -> None:
        items, operands = list(integers), list(values)
        places = [index for index, item in enumerate(items) if ir.ShapedType.is_dynamic_size(item)]
        if len(places) != len(operands):
            return printer.use_generic_form()
        for index, operand in zip(places, operands, strict=True):
            items[index] = operand
        printer.write("[", items, "]")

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
