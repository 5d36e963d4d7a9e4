"""Turns a class's `parse` and `print` methods into the hooks of its custom directives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from mlir import ir

from ..support.errors import UsageError
from .definitions import Hooks
from .directives import INDEX_LISTS, Directives, IndexList
from .elements import WHOLE, Element, Piece, Syntax, walk
from .fields import Arity, Field, Kind, blame, find_field
from .hooks import find_method
from .parser import Parser, SyntaxFailure, Unresolved
from .printer import Printer, attribute_names, while_printing

_TOKENS = {Kind.OPERAND: "name", Kind.REGION: "region", Kind.SUCCESSOR: "successor"}
_SEGMENT_SIZES = ("operandSegmentSizes", "resultSegmentSizes")


def syntax_hooks(cls: type, syntax: Syntax) -> Hooks:
    hooks: Hooks = {}
    for element in walk(syntax.elements or ()):
        if element.kind is Piece.CUSTOM:
            directive = (_Whole if element.text == WHOLE else _Directive)(cls, element)
            hooks[f"parse {element.text}"] = directive.parse
            hooks[f"print {element.text}"] = while_printing(directive.print)
    return hooks


def _field_of(argument: Element) -> Field:
    assert argument.field
    return argument.field


def _as_list(field: Field, given: Any) -> list[Any]:
    if field.arity is not Arity.VARIADIC:
        if given is None and field.is_single and field.kind is not Kind.REGION:
            raise UsageError("it is required, but got None")
        return [] if given is None else [given]
    if given is not None and not isinstance(given, (list, tuple)):
        raise UsageError(f"expected a list, but got {given!r}")
    return list(given or ())


def _by_arity(field: Field, items: list[Any]) -> Any:
    return items if field.arity is Arity.VARIADIC else next(iter(items), None)


class _Directive:
    """`custom<Name>(...)`, which calls `parse_name` and `print_name`."""

    def __init__(self, cls: type, element: Element) -> None:
        self._name = element.text.partition("@")[0]
        children = element.children
        self._references = [child.children[0] for child in children if child.kind is Piece.REFERENCE]
        self._parsed = [child for child in children if child.kind is not Piece.REFERENCE]
        self._printed = [child.children[0] if child.kind is Piece.REFERENCE else child for child in children]
        if element.text == WHOLE:
            self._printed = []
        self._children = children
        self._parse = self._find(cls, "parse", ("parser",), self._references)
        self._print = self._find(cls, "print", ("self", "printer"), self._printed)

    def _find(self, cls: type, verb: str, first: tuple[str, ...], rest: list[Element]) -> Callable[..., Any]:
        name = f"{verb}_{self._name}"
        arguments = (*first, *(_field_of(e).name + "_type" * (e.kind is Piece.TYPES) for e in rest))
        method = find_method(cls, name, arguments) or find_method(Directives, name, arguments)
        if method is None and self._name in INDEX_LISTS:
            method = getattr(IndexList(INDEX_LISTS[self._name], self._children), verb)
        if method is None:
            raise UsageError(f"its syntax needs {name}({', '.join(arguments)}): define it")
        return method

    def parse(self, references: list[Any], read: Callable[..., Any]) -> list[Any] | None:
        parser = Parser(read, len(self._parsed))
        values = [
            _by_arity(field, given) if element.kind is Piece.TYPES else field.from_attribute(given)
            for element, given in zip(self._references, references, strict=True)
            for field in [_field_of(element)]
        ]
        try:
            answer = self._parse(parser, *values)
        except SyntaxFailure:
            return None
        with blame(f"parse_{self._name}()"):
            entries = self._entries(parser, answer)
            regions = [
                index
                for element, entry in zip(self._parsed, entries, strict=True)
                if _field_of(element).kind is Kind.REGION
                for index in entry
            ]
            if sorted(regions) != list(range(parser._regions)):
                raise UsageError("it must return each region that it parses, once")
        return entries

    def _entries(self, parser: Parser, answer: Any) -> list[Any]:
        count = len(self._parsed)
        answers = [answer] if count == 1 else () if answer is None else answer
        if not isinstance(answers, (list, tuple)) or len(answers) != count:
            raise UsageError(f"it must return {count} values, one for each argument, not {answer!r}")
        return [_entry(parser, element, given) for element, given in zip(self._parsed, answers, strict=True)]

    def print(self, subject: Any) -> list[Any] | None:
        printer = Printer(subject, _SEGMENT_SIZES)
        answer = self._print(subject, printer, *(_value(subject, element) for element in self._printed))
        if answer is not None:
            raise UsageError(f"print_{self._name}() must write to the printer, and not return {answer!r}")
        return printer._pieces if self._is_complete(subject, printer) and not printer._is_abandoned else None

    def _is_complete(self, subject: Any, printer: Printer) -> bool:
        return True


class _Whole(_Directive):
    """`parse_assembly` and `print_assembly`: one directive that has every field as an argument."""

    def _entries(self, parser: Parser, answer: Any) -> list[Any]:
        fields = list(dict.fromkeys(map(_field_of, self._parsed)))
        answer = {} if answer is None and not fields else answer
        if not isinstance(answer, Mapping):
            raise UsageError(f"it must return a dictionary with the fields by name, not {answer!r}")
        for name in answer:
            find_field(fields, name, *Kind)
        entries = []
        for element in self._parsed:
            field = _field_of(element)
            given = answer.get(field.name)
            if element.kind is Piece.VARIABLE or (field.kind is Kind.RESULT and given is not None):
                entries.append(_entry(parser, element, given))
            else:
                entries.append(_types_of(field, _as_list(field, given)) if given is not None else [])
        return entries

    def _is_complete(self, subject: Any, printer: Printer) -> bool:
        """An op whose syntax has no place for one of its attributes is printed in the generic form."""
        if printer._has_attr_dict or not isinstance(subject, ir.OpView):
            return True
        return {*attribute_names(subject.operation)} <= {*type(subject)._op_definition.traits.inherent}  # type: ignore[attr-defined]


def _types_of(field: Field, names: Sequence[Unresolved]) -> list[ir.Type]:
    """Returns no types if they are all to be deduced."""
    types = [name.type for name in names if name.type is not None]
    if types and len(types) != len(names):
        raise UsageError(f"'{field.name}': either each of the names has a type, or none has")
    return types


def _entry(parser: Parser, argument: Element, given: Any) -> Any:
    """Returns what the extension takes for one argument of a directive."""
    field = _field_of(argument)
    if field.kind is Kind.ATTRIBUTE:
        return None if given is None else field.to_attribute(given, cast(ir.Context, ir.Context.current))
    with blame(f"'{field.name}'"):
        items = _as_list(field, given)
        if argument.kind is Piece.VARIABLE:
            return [parser._index_of(item, _TOKENS[field.kind]) for item in items]
        if not all(isinstance(item, ir.Type) for item in items):
            raise UsageError(f"expected {'a type' if field.is_single else 'types'}, but got {given!r}")
        return items


def _value(subject: Any, argument: Element) -> Any:
    field = _field_of(argument)
    value = getattr(subject, field.name)
    if argument.kind is Piece.VARIABLE:
        return value
    if field.group_sizes:
        return [[each.type for each in group] for group in value]
    return _by_arity(field, [each.type for each in _as_list(field, value)])
