"""Turns the predicates of ODS into constraints.

A predicate is a tree with C++ at its leaves. A leaf that is not one of those that MLIR's own files write
is taken to accept, so a constraint never rejects what the predicate would accept.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mlir import ir

from ..dialect.constraints import (
    AllOf,
    AnyOf,
    ArrayOf,
    Constraint,
    ExactType,
    InRange,
    NativeClass,
    Not,
    OfClass,
    WithInnerType,
)
from .records import Record

ANYTHING = AllOf(())


class Translation(NamedTuple):
    constraint: Constraint
    is_exact: bool = True
    """If not, the constraint accepts more than the predicate does."""


_UNKNOWN = Translation(ANYTHING, False)


def _classes(*classes: type) -> Constraint:
    return AnyOf(tuple(map(OfClass, classes)))


_INTEGER, _INDEX = OfClass(ir.IntegerType), OfClass(ir.IndexType)
_SIGNLESS = InRange("signedness", 0, 0)
_TENSOR = _classes(ir.RankedTensorType, ir.UnrankedTensorType)

_RENAMED = {
    "BFloat16Type": "BF16Type",
    "DenseIntOrFPElementsAttr": "DenseElementsAttr",
    "DictionaryAttr": "DictAttr",
    "Float16Type": "F16Type",
    "Float32Type": "F32Type",
    "Float64Type": "F64Type",
}
_WITHOUT_PYTHON_CLASS = {
    "BaseMemRefType": _classes(ir.MemRefType, ir.UnrankedMemRefType),
    "ElementsAttr": NativeClass("ElementsAttr"),
    "Float80Type": ExactType("f80"),
    "Float128Type": ExactType("f128"),
    "TensorType": _TENSOR,
}
# The classes that stand for more than these, each of which needs C++ to tell.
_AT_MOST = {"FixedVectorType": ir.VectorType, "ScalableVectorType": ir.VectorType}
_QUESTIONS = {
    "hasRank()": InRange("rank"),
    "hasStaticShape()": InRange("dynamic sizes", 0, 0),
    "hasTrait<ValueSemantics>()": AnyOf((_TENSOR, OfClass(ir.VectorType))),
    "isBF16()": OfClass(ir.BF16Type),
    "isF16()": OfClass(ir.F16Type),
    "isF32()": OfClass(ir.F32Type),
    "isF64()": OfClass(ir.F64Type),
    "isF80()": ExactType("f80"),
    "isF128()": ExactType("f128"),
    "isIndex()": _INDEX,
    "isInteger()": _INTEGER,
    "isIntOrIndex()": AnyOf((_INTEGER, _INDEX)),
    "isSignedInteger()": InRange("signedness", 1, 1),
    "isSignlessInteger()": _SIGNLESS,
    "isSignlessIntOrIndex()": AnyOf((_SIGNLESS, _INDEX)),
    "isUnsignedInteger()": InRange("signedness", 2, 2),
    "getValue().isNegative()": InRange("value", high=-1),
    "getValue().isStrictlyPositive()": InRange("value", low=1),
}
_MEASURES = {"getRank": "rank", "getInt": "value", "size": "length"}
_PREFIXES = {"Signless": "i", "Signed": "si", "Unsigned": "ui"}

# Each step leads to what `WithInnerType` calls the inner type.
_PATH = r"\$_self(?P<steps>(?:\.get(?:Type|ElementType|Value)\(\))*?)"


def builtin_class(cpp_name: str) -> Constraint | None:
    """Returns the constraint that is one of MLIR's builtin classes."""
    name = re.sub(r"^(::)?mlir::", "", cpp_name.strip())
    if name in _WITHOUT_PYTHON_CLASS:
        return _WITHOUT_PYTHON_CLASS[name]
    cls = getattr(ir, _RENAMED.get(name, name), None)
    is_class = isinstance(cls, type) and issubclass(cls, (ir.Type, ir.Attribute))
    return OfClass(cls) if is_class and OfClass.can_stand_for(cls) else None


def _all_of(parts: Iterable[Translation]) -> Translation:
    parts = list(parts)
    flat = [each for part, _ in parts for each in (part.conditions if isinstance(part, AllOf) else [part])]
    inner = [each for each in flat if isinstance(each, WithInnerType) and each.outer == ANYTHING]
    outer = tuple(each for each in flat if each not in inner)
    constraint = outer[0] if len(outer) == 1 else AllOf(outer)
    for each in inner:
        constraint = WithInnerType(constraint, each.inner)
    return Translation(constraint, all(part.is_exact for part in parts))


def _any_of(parts: Iterable[Translation]) -> Translation:
    parts = list(parts)
    flat = [each for part, _ in parts for each in (part.choices if isinstance(part, AnyOf) else [part])]
    choices = tuple(dict.fromkeys(flat))
    constraint = ANYTHING if ANYTHING in choices else choices[0] if len(choices) == 1 else AnyOf(choices)
    return Translation(constraint, all(part.is_exact for part in parts))


def _negated(part: Translation) -> Translation:
    return Translation(Not(part.constraint)) if part.is_exact else _UNKNOWN


def _inside(steps: str, part: Translation) -> Translation:
    constraint = part.constraint
    for _ in range(steps.count(".") if constraint != ANYTHING else 0):
        constraint = WithInnerType(ANYTHING, constraint)
    return Translation(constraint, part.is_exact)


def _normalized(code: str) -> str:
    """Leaves out spaces, casts, and the namespace of `isa`."""
    code = re.sub(r"\s|(?:::)?\b(?:llvm|mlir)::(?=isa<|cast<|ValueSemantics)", "", code)
    count = 1
    while count:
        code, count = re.subn(r"\bcast<[\w:]+>\((\$_self(?:\.\w+\(\))*)\)", r"\1", code)
    return code


def _is_balanced(code: str) -> bool:
    depth = 0
    for character in code:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return False
    return depth == 0


class Predicates:
    def __init__(self, find_class: Callable[[str], type | None]) -> None:
        """`find_class` gives the imported class that has a name in C++."""
        self._find_class = find_class
        self._known: dict[Record, Translation] = {}

    def translate(self, predicate: Record | None) -> Translation:
        if predicate is None:
            return Translation(ANYTHING)
        if predicate not in self._known:
            self._known[predicate] = self._translate(predicate)
        return self._known[predicate]

    def _translate(self, predicate: Record) -> Translation:
        if predicate.is_a("CPred"):
            return self._leaf(_normalized(predicate["predExpr"]))
        children = predicate["children"] or []
        if predicate.is_a("And"):
            return _all_of(map(self.translate, children))
        if predicate.is_a("Or"):
            return _any_of(map(self.translate, children))
        if predicate.is_a("Neg"):
            return _negated(self.translate(children[0]))
        if predicate.is_a("SubstLeaves") and predicate["pattern"] == "$_self":
            path = re.fullmatch(_PATH, _normalized(predicate["replacement"]))
            return _inside(path["steps"], self.translate(children[0])) if path else _UNKNOWN
        if predicate.is_a("Concat") and children[0].is_a("SubstLeaves"):
            return self._lambda(predicate, self.translate(children[0]["children"][0]))
        return _UNKNOWN

    def _lambda(self, concat: Record, body: Translation) -> Translation:
        """A lambda that is called with the inner type, or with each element of an array."""
        prefix, suffix = _normalized(concat["prefix"]), _normalized(concat["suffix"])
        if prefix.endswith("elementType){return") and (path := re.fullmatch(rf";\}}\({_PATH}\)", suffix)):
            return _inside(path["steps"], body)
        if re.fullmatch(r"(::)?llvm::all_of\(\$_self,.*Attributeattr\)\{returnattr&&\(", prefix):
            return Translation(ArrayOf(body.constraint), body.is_exact) if suffix == ");})" else _UNKNOWN
        return _UNKNOWN

    def _leaf(self, code: str) -> Translation:
        while code[:1] == "(" and code[-1] == ")" and _is_balanced(code[1:-1]):
            code = code[1:-1]
        if "||" in code or "?" in code:
            return _UNKNOWN
        if len(parts := code.split("&&")) > 1:
            return _all_of(map(self._leaf, parts)) if all(map(_is_balanced, parts)) else _UNKNOWN
        if code in ("", "true"):
            return Translation(ANYTHING)
        if code[0] == "!":
            return (
                _negated(self._leaf(code[1:]))
                if code[-1] == ")" and not re.search("[=<>]=", code)
                else _UNKNOWN
            )
        if found := re.fullmatch(rf"isa<(?P<names>[\w:,]+)>\({_PATH}\)", code):
            return _inside(found["steps"], _any_of(map(self._instance_of, found["names"].split(","))))
        for found in re.finditer(r"\.", code):
            path = re.fullmatch(_PATH, code[: found.start()])
            if path and (constraint := _question(code[found.end() :])):
                return _inside(path["steps"], Translation(constraint))
        return _UNKNOWN

    def _instance_of(self, name: str) -> Translation:
        if cls := self._find_class(name):
            return Translation(OfClass(cls))
        if constraint := builtin_class(name):
            return Translation(constraint)
        if cls := _AT_MOST.get(name.rpartition("mlir::")[2]):
            return Translation(OfClass(cls), False)
        if "mlir::quant::" in name:
            scalars = _classes(ir.IntegerType, ir.IndexType, ir.FloatType, ir.ComplexType)
            return Translation(Not(scalars), False)
        return _UNKNOWN


def _question(call: str) -> Constraint | None:
    """Returns the constraint that a call of a method stands for."""
    if found := re.fullmatch(r"is(Signless|Signed|Unsigned|)Integer\((\d+)\)", call):
        width = int(found[2])
        return ExactType(f"{_PREFIXES[found[1]]}{width}") if found[1] else InRange("width", width, width)
    if found := re.fullmatch(r"(getRank|getInt|size)\(\)(==|>=|<=|>|<)(-?\d{1,18})", call):
        measure, comparison, bound = _MEASURES[found[1]], found[2], int(found[3])
        if comparison == "==":
            return InRange(measure, bound, bound)
        if comparison[0] == ">":
            return InRange(measure, low=bound + (comparison == ">"))
        return InRange(measure, high=bound - (comparison == "<"))
    return _QUESTIONS.get(call)
