"""The properties through which a class shows the fields of its op."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from .fields import Arity, Field, Kind, count_flexible, has_segments, of_kind

Picker = Callable[[Any, Any], Any]
"""Takes all the elements of a kind, and something with the op's `attributes`. Returns those of one field."""


def make_picker(field: Field, fields: Sequence[Field]) -> Picker:
    pick = _make_flat_picker(field, fields)
    if field.group_sizes is None:
        return pick

    def pick_groups(elements: Any, op: Any) -> list[list[Any]]:
        flat = iter(pick(elements, op))
        return [list(itertools.islice(flat, max(size, 0))) for size in op.attributes[field.group_sizes]]

    return pick_groups


def _make_flat_picker(field: Field, fields: Sequence[Field]) -> Picker:
    peers = of_kind(fields, field.kind)
    index = field.index

    def shape(elements: Any, start: int, size: int) -> Any:
        if field.arity is Arity.VARIADIC:
            return [elements[i] for i in range(start, start + size)]
        return elements[start] if size else None

    if has_segments(fields, field.kind):

        def pick_by_sizes(elements: Any, op: Any) -> Any:
            sizes = list(op.attributes[f"{field.kind}SegmentSizes"])
            return shape(elements, sum(sizes[:index]), sizes[index])

        return pick_by_sizes
    if (flexible := count_flexible(fields, field.kind)) > 1:
        before = count_flexible(peers[:index], field.kind)

        def pick_evenly(elements: Any, _: Any) -> Any:
            size = (len(elements) - len(peers)) // flexible + 1
            return shape(elements, index + before * (size - 1), 1 if field.is_single else size)

        return pick_evenly
    if not field.is_single:
        return lambda elements, _: shape(elements, index, len(elements) - len(peers) + 1)
    if all(peer.is_single for peer in peers[:index]):
        return lambda elements, _: elements[index]
    return lambda elements, _: elements[len(elements) - len(peers) + index]


def read_attribute(field: Field, attributes: Any) -> Any:
    if field.is_single or field.key in attributes:
        return field.from_attribute(attributes[field.key])
    return field.from_attribute(None)


def make_accessor(field: Field, fields: Sequence[Field]) -> property:
    # Conversion adaptors run these on a stand-in, so they reach the op through `self.operation` alone.
    if field.kind is not Kind.ATTRIBUTE:
        pick, container = make_picker(field, fields), f"{field.kind}s"

        def get_elements(self: Any) -> Any:
            op = self.operation
            return pick(getattr(op, container), op)

        return property(get_elements)

    def set_attribute(self: Any, value: Any = None) -> None:
        op = self.operation
        # A new number keeps the type of the old one.
        old = op.attributes[field.key] if field.key in op.attributes else None  # noqa: SIM401
        is_number = isinstance(value, (int, float)) and type(getattr(old, "value", None)) is type(value)
        attribute = field.to_attribute(value, op.context, old.type if old is not None and is_number else None)
        if attribute is not None:
            op.attributes[field.key] = attribute
        elif old is not None:
            del op.attributes[field.key]

    return property(
        lambda self: read_attribute(field, self.operation.attributes), set_attribute, set_attribute
    )
