"""What the definitions of ops say about a tree. A tree that they rule out is refused."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from mlir import ir

from ...dialect.fields import Kind
from ...findings.finding import plural
from ...support.errors import UsageError
from ..trees import FASTMATH_FLAGS, OVERFLOW_FLAGS, BlockTree, Constant, OpTree, ResultOf, Var, op_name
from .registry import OpFacts

SEGMENTS = "operandSegmentSizes"
_SINGLE, _OPTIONAL = 1, 0
_FLAG_ATTRIBUTES = ("fastmath", "overflowFlags", "isExact")
_IRREGULAR_BODIES = ("linalg.elementwise", "linalg.fill_rng_2d")
"""One needs its kind and the other mixed types, so neither can be asked how many operands it has."""


def flag_attributes(flags: frozenset[str]) -> dict[str, str]:
    """The attributes that hold `flags`, as text."""
    fastmath = ", ".join(flag for flag in FASTMATH_FLAGS if flag in flags)
    overflow = ", ".join(flag for flag in OVERFLOW_FLAGS if flag in flags)
    texts = (
        fastmath and f"#arith.fastmath<{fastmath}>",
        overflow and f"#arith.overflow<{overflow}>",
        "unit" if "exact" in flags else "",
    )
    return {name: text for name, text in zip(_FLAG_ATTRIBUTES, texts, strict=True) if text}


def segments_attribute(sizes: Sequence[int]) -> str:
    return f"array<i32: {', '.join(map(str, sizes))}>"


class Definition:
    """The definition of the op of a tree, in one context."""

    def __init__(self, tree: OpTree, context: ir.Context) -> None:
        self.name = op_name(tree.name)
        self.facts = OpFacts(self.name, context)
        self.registered, self._context = self.facts.registered, context

    @cached_property
    def num_segments(self) -> int:
        return self.facts.count_segments(Kind.OPERAND)

    def check_count(self, noun: str, count: int, *, or_more: bool = False) -> None:
        least, most = self.facts.count(Kind[noun.upper()])
        if (count < least and not or_more) or (most is not None and count > most):
            allowed = plural(least if most is None else most, noun)
            bound = "" if least == most else "at least " if most is None else f"from {least} to "
            raise UsageError(f"'{self.name}' has {bound}{allowed}, not {count}{' or more' * or_more}")
        is_named = self.registered.has_implicit_body and self.name not in _IRREGULAR_BODIES
        if noun == "operand" and is_named and not or_more and not self.facts.has_body_for(count):
            raise UsageError(f"'{self.name}' does not have {plural(count, noun)}; its `outs` count too")

    def check_attribute(self, key: str, value: object) -> None:
        # One of another context is refused later.
        if not isinstance(value, ir.Attribute) or value.context is not self._context:
            return
        if reason := self.facts.why_not(key, value):
            raise UsageError(f"'{self.name}' cannot have {key} = {value}: {reason}")

    def check_flags(self, flags: frozenset[str]) -> None:
        for flag in sorted(flags):
            (key,) = flag_attributes(frozenset([flag]))
            if self.facts.is_registered and key not in self.registered.attributes:
                raise UsageError(f"'{self.name}' has no attribute '{key}' to hold the flag '{flag}'")

    def check_required_attributes(self, given: Sequence[str]) -> None:
        others = (*given, *_FLAG_ATTRIBUTES, SEGMENTS)
        for key in self.registered.attributes:
            if key not in others and self.facts.requires(key):
                raise UsageError(f"'{self.name}' cannot be built without the attribute '{key}'")

    def _arities(self) -> Sequence[int] | None:
        return getattr(self.registered.cls, "_ODS_OPERAND_SEGMENTS", None)

    def check_groups(self, sizes: Sequence[int]) -> None:
        wanted = self.num_segments
        if len(sizes) != wanted:
            raise UsageError(f"'{self.name}' has {wanted} segments of operands, not {len(sizes)}")
        for index, (size, arity) in enumerate(zip(sizes, self._arities() or (), strict=False)):
            if (arity == _SINGLE and size != 1) or (arity == _OPTIONAL and size > 1):
                allowed = "one operand" if arity == _SINGLE else "one operand or none"
                raise UsageError(f"segment {index} of '{self.name}' holds {allowed}, not {size}")

    def only_groups(self, count: int) -> list[int] | None:
        """The sizes of the segments, if `count` operands can fill them in just one way."""
        if self.registered.has_implicit_body:
            return [count - 1, 1] if count else None
        arities = self._arities()
        if not arities:
            return None
        spare = count - arities.count(_SINGLE)
        flexible = [arity for arity in arities if arity != _SINGLE]
        if spare == 0:
            return [int(arity == _SINGLE) for arity in arities]
        return [1] * len(arities) if flexible == [_OPTIONAL] * spare else None

    def domain(self) -> str | None:
        return self.facts.domain()


class Domains:
    """Finds a value that would have to be an integer for one op and a float for another."""

    def __init__(self, context: ir.Context) -> None:
        self._context = context
        self._known: dict[object, Definition] = {}

    def _note(self, key: object, subject: str, definition: Definition | None) -> None:
        if definition:
            first = self._known.setdefault(key, definition)
            if first.domain() != definition.domain():
                raise UsageError(
                    f"{subject} cannot suit both '{first.name}', which works on {first.domain()}, "
                    f"and '{definition.name}', which works on {definition.domain()}"
                )

    def visit(self, tree: object, user: Definition | None = None) -> Definition | None:
        """`user` takes the value of `tree`. Returns the definition of `tree`, if that has a domain."""
        if isinstance(tree, Var):
            self._note(tree.name, f"the variable '{tree}'", user)
        elif isinstance(tree, Constant):
            if isinstance(tree.value, float) and user and user.domain() == "integers":
                raise UsageError(
                    f"the constant {tree.value} does not fit i32 or any other type of '{user.name}'"
                )
            self.visit(tree.value, user)
        elif isinstance(tree, ResultOf):
            self.visit(tree.op, user)
        elif isinstance(tree, BlockTree):
            self.visit(tree.terminator)
        elif isinstance(tree, OpTree):
            definition = Definition(tree, self._context)
            own = definition if definition.domain() else None
            for each in (own, user):
                self._note(id(tree), "one value", each)
            for part in (*tree.operands, *(tree.regions or ())):
                self.visit(part, own)
            return own
        return None
