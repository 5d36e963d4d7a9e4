"""The attributes that change what an op of the table computes, each as a small number."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from mlir import ir

from ..rewrite.trees import FASTMATH_FLAGS, OVERFLOW_FLAGS

WIDTH = 8
"""The bits of the term that holds a setting."""


@dataclass(frozen=True)
class Setting:
    attribute: str
    names: tuple[str, ...]
    """Of the bits of a set of flags, or else of the numbers."""
    form: str
    """How an op shows it."""
    syntax: str
    """Of the attribute, given its `number` and its `name`."""
    is_flags: bool = True
    required: bool = False

    @property
    def count(self) -> int:
        return 1 << len(self.names) if self.is_flags else len(self.names)

    def read(self, attribute: ir.Attribute | None) -> int:
        if attribute is None:
            return 0
        if isinstance(attribute, ir.UnitAttr):
            return 1
        if isinstance(attribute, ir.IntegerAttr):
            return int(attribute.value)
        # The bindings cannot look into an enum, but equal attributes are one object.
        with attribute.context:
            return next(number for number in range(self.count) if self.to_attribute(number) == attribute)

    def has_kind_of(self, attribute: ir.Attribute) -> bool:
        with attribute.context:
            example = self.to_attribute(1)
        return example is not None and example.typeid == attribute.typeid

    def spell(self, number: int) -> str:
        if not self.is_flags:
            return self.names[number]
        return ",".join(name for bit, name in enumerate(self.names) if number >> bit & 1) or "none"

    def to_attribute(self, number: int) -> ir.Attribute | None:
        if self.syntax == "unit" and not number:
            return None
        return ir.Attribute.parse(self.syntax.format(number=number, name=self.spell(number)))

    def mask(self, flags: Container[str]) -> int:
        return sum(1 << bit for bit, name in enumerate(self.names) if self.is_flags and name in flags)

    def show(self, number: int) -> str:
        return self.form.format(self.spell(number)) if number or self.required else ""


OVERFLOW = Setting("overflowFlags", OVERFLOW_FLAGS, "overflow<{}>", "#arith.overflow<{name}>")
EXACT = Setting("isExact", ("exact",), "{}", "unit")
FASTMATH = Setting("fastmath", FASTMATH_FLAGS, "fastmath<{}>", "#arith.fastmath<{name}>")

_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")
_ORDERS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_RELATIONS = ("eq", "gt", "ge", "lt", "le", "ne")
_FLOAT_ORDERS = (
    "false",
    *(f"o{r}" for r in _RELATIONS),
    "ord",
    *(f"u{r}" for r in _RELATIONS),
    "uno",
    "true",
)

ROUNDING = Setting("roundingmode", _MODES, "{}", "{number} : i32", is_flags=False)
CMPI = Setting("predicate", _ORDERS, "{}", "{number} : i64", is_flags=False, required=True)
CMPF = Setting("predicate", _FLOAT_ORDERS, "{}", "{number} : i64", is_flags=False, required=True)
INDEX_CMP = Setting("pred", _ORDERS, "{}", "#index<cmp_predicate {name}>", is_flags=False, required=True)
