"""What a `print` hook writes with."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from mlir import ir

from ..support.errors import UsageError
from .elements import KEYWORD

_PIECES = {ir.Type: "type", ir.Attribute: "attribute", ir.Value: "value", ir.Block: "successor"}


class Printer:
    """Writes MLIR's text for a hook. It adds no spaces of its own, except where a method says so."""

    def __init__(self, subject: Any, implied: Iterable[str] = ()) -> None:
        self._op = subject.operation if isinstance(subject, ir.OpView) else None
        self._implied = implied
        self._has_attr_dict = self._is_abandoned = False
        self._pieces: list[tuple[str, Any, bool]] = []

    def _add(self, what: str, subject: Any, expected: type, option: bool = True) -> None:
        if not isinstance(subject, expected):
            raise UsageError(f"expected {expected.__name__}, but got {subject!r}")
        if self._op is None and issubclass(expected, (ir.Value, ir.Block, ir.Region)):
            raise UsageError(f"only an op can print a {what}")
        self._pieces.append((what, subject, bool(option)))

    def write(self, *items: object) -> None:
        """Writes strings as they are, and numbers, types, attributes, values and blocks as MLIR does.

        The items of a sequence are separated by commas.
        """
        for item in items:
            if isinstance(item, bool):
                self.write("true" if item else "false")
            elif isinstance(item, (str, int)):
                self._add("text", item if isinstance(item, str) else str(int(item)), str)
            elif isinstance(item, float):
                self.print_attribute_without_type(ir.FloatAttr.get(ir.F64Type.get(), item))
            elif cls := next((cls for cls in _PIECES if isinstance(item, cls)), None):
                self._add(_PIECES[cls], item, cls)
            elif isinstance(item, ir.Region):
                raise UsageError("use print_region() for a region")
            elif isinstance(item, Iterable) or hasattr(item, "__getitem__"):
                sequence: Any = item
                for index, element in enumerate(sequence):
                    self.write(*[", "] * bool(index), element)
            else:
                raise UsageError(f"write() cannot print {item!r}")

    def print_keyword_or_string(self, text: str) -> None:
        """Writes `text` in quotes unless it is a keyword."""
        if isinstance(text, str) and KEYWORD.fullmatch(text):
            return self.write(text)
        self.print_string(text)

    def print_string(self, text: str) -> None:
        self.write(ir.StringAttr.get(_encoded(text)))

    def print_symbol_name(self, name: str) -> None:
        self.write("@")
        self.print_keyword_or_string(name)

    def print_newline(self) -> None:
        """Starts a line at the current indentation."""
        self._add("newline", "", str)

    def print_dimension_list(self, sizes: Iterable[int], *, trailing_x: bool = False) -> None:
        """Writes `4x?x8`, or `4x?x8x` before a type."""
        words = ["?" if ir.ShapedType.is_dynamic_size(size) else str(size) for size in sizes]
        self.write("x".join([*words, *[""] * trailing_x]))

    def print_attribute_without_type(self, attribute: ir.Attribute) -> None:
        self._add("attribute", attribute, ir.Attribute, False)

    # The rest is for ops.

    def use_generic_form(self) -> None:
        """Has the op printed in the generic form, since its syntax cannot express it."""
        self._is_abandoned = True

    def print_optional_attr_dict(self, elided: Iterable[str] = (), *, keyword: bool = False) -> None:
        """Writes a space and the op's attributes but for `elided`, if there are any."""
        if self._op is None:
            raise UsageError("only an op has a dictionary of attributes")
        hidden = {*([elided] if isinstance(elided, str) else elided), *self._implied}
        attributes = self._op.attributes
        shown = {name: attributes[name] for name in attribute_names(self._op) if name not in hidden}
        self._add("attributes", ir.DictAttr.get(shown), ir.Attribute, keyword)
        self._has_attr_dict = True

    def print_region_argument(self, argument: ir.Value[Any], *, with_type: bool = True) -> None:
        """Writes `%name: type`, or just `%name`."""
        is_value = isinstance(argument, ir.Value)
        self._add("argument", ir.BlockArgument(argument) if is_value else argument, ir.Value, with_type)

    def print_region(self, region: ir.Region, *, entry_arguments: bool = True) -> None:
        """Writes `{...}`. Turn `entry_arguments` off if they have been written already."""
        self._add("region", region, ir.Region, entry_arguments)
        if region.owner.operation != self._op:
            raise UsageError("an op can print only its own regions")


_being_printed: ContextVar[tuple[object, ...]] = ContextVar("being_printed", default=())


def while_printing(hook: Callable[..., Any]) -> Callable[..., Any]:
    """A hook that prints must not call itself, so there it has no answer.

    Printing one op asks all those around it for names, so the hooks of all ops count as one.
    """

    def ask(subject: Any, *more: Any) -> Any:
        key, outer = ir.OpView if isinstance(subject, ir.OpView) else subject, _being_printed.get()
        if key in outer:
            return None
        token = _being_printed.set((*outer, key))
        try:
            return hook(subject, *more)
        finally:
            _being_printed.reset(token)

    return ask


def _encoded(text: object) -> bytes:
    if not isinstance(text, str):
        raise UsageError(f"expected str, but got {text!r}")
    return text.encode("utf-8", "surrogateescape")


def attribute_names(op: ir.Operation) -> list[str]:
    attributes = op.attributes
    return [attributes[index].name for index in range(len(attributes))]
