"""What the extension reads. The headers in `cpp/engine/rules` describe each record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple


class _Named(str, Enum):
    """The extension finds its own member by the name."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name


class HopKind(_Named):
    OPERAND = auto()
    TERMINATOR = auto()
    ARGUMENT = auto()


class TermKind(_Named):
    OP = auto()
    OP_NAME = auto()
    NUM_OPERANDS = auto()
    NUM_RESULTS = auto()
    NUM_REGIONS = auto()
    ONE_USE = auto()
    RESULT_TYPE = auto()
    REGION = auto()
    ATTRIBUTE = auto()
    NO_ATTRIBUTE = auto()
    FLAGS = auto()
    CONSTANT = auto()
    NEGATIVE = auto()
    NATURAL = auto()
    FLOAT = auto()
    NUM_ARGUMENTS = auto()
    NO_EFFECTS = auto()
    VALUE = auto()
    VISIBLE = auto()
    RESULT_NUMBER = auto()
    TYPE = auto()


class ResultTypes(_Named):
    GIVEN = auto()
    INFERRED = auto()
    SAME_AS_ROOT = auto()


Path = tuple[tuple[HopKind, int], ...]


class Term(NamedTuple):
    kind: TermKind
    path: Path
    position: int = 0
    name: str = ""
    number: float = 0.0

    @property
    def is_in_a_body(self) -> bool:
        return any(kind == HopKind.TERMINATOR for kind, _ in self.path)


class Test(NamedTuple):
    term: Term
    complaint: str
    expected: object = None
    twin: Term | None = None


class Expression(NamedTuple):
    operator: str
    text: str
    operands: Sequence[Expression] = ()
    position: int = 0
    literal: object = None


class Source(NamedTuple):
    position: int
    result: int | None = None


class BuiltConstant(NamedTuple):
    value: Expression
    type: Expression | None
    insists_on_type: bool


class Build(NamedTuple):
    name: str
    constant: BuiltConstant | None = None
    operands: Sequence[Source] = ()
    rest: tuple[int, int] | None = None
    attributes: Sequence[tuple[str, Expression]] = ()
    types: ResultTypes = ResultTypes.INFERRED
    result_types: Sequence[Expression] = ()
    regions: Sequence[int] = ()


class Call(NamedTuple):
    function: Callable[..., object]
    variables: list[int]
    keywords: tuple[str, ...]
    """The names under which the last variables are passed."""


class LoweredReplacement(NamedTuple):
    ops: list[Build]
    results: list[Source] | None
    may_change_types: bool


class LoweredVariant(NamedTuple):
    tests: list[Test]
    variables: list[Term]
    conditions: list[Expression]
    body: Call | None
    guard: Call | None
    replacement: LoweredReplacement | None


class LoweredPattern(NamedTuple):
    name: str
    source: str
    benefit: int
    root: str | None
    variants: list[LoweredVariant]
