"""Builds ops of the `llvm` dialect in the function that is being instrumented."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from typing import NamedTuple, TypeAlias

from mlir import ir

from .. import _lathe
from ..execute.entry import lanes_of
from ..support.walking import Value, text_of
from .monitor import PREFIX

Marks: TypeAlias = "Value | None"
"""An `i8` for each lane of a value, or None if it is known to have no marks."""

_INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
_FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno".split()  # noqa: SIM905


class Site(NamedTuple):
    """A place where a run can end, and what it means if its behaviour is undefined there."""

    location: ir.Location
    problem: str

    @property
    def place(self) -> str:
        where = _lathe.describe_location(self.location)
        return where and f" at {where}"


@cache
def integer(bits: int, lanes: int | None = None) -> ir.Type:
    """Only the monitor's context may be current."""
    scalar = ir.IntegerType.get_signless(bits)
    return scalar if lanes is None else ir.VectorType.get([lanes], scalar)


@cache
def attribute(text: str) -> ir.Attribute:
    return ir.Attribute.parse(text)


@cache
def _number(type: ir.Type, number: float) -> ir.Attribute:
    lanes, scalar = lanes_of(type)
    is_float = isinstance(scalar, ir.FloatType)
    value = ir.FloatAttr.get(scalar, number) if is_float else ir.IntegerAttr.get(scalar, int(number))
    return value if lanes is None else ir.DenseElementsAttr.get_splat(type, value)


@cache
def pointer_type() -> ir.Type:
    return ir.Type.parse("!llvm.ptr")


def lane_count(value: Value) -> int | None:
    return lanes_of(value.type)[0]


def callee_of(op: ir.Operation) -> str | None:
    """None unless it is a direct call."""
    return text_of(op, "callee") if op.name == "llvm.call" and "callee" in op.attributes else None


def is_constant(value: Value) -> bool:
    return not isinstance(value.owner, ir.Block) and value.owner.name == "llvm.mlir.constant"


class Emitter:
    def __init__(self, entry: ir.Block, sites: list[Site]) -> None:
        self._entry, self._sites = entry, sites
        self._constants: dict[tuple[ir.Type, object], Value] = {}
        self._pointers: dict[int, Value] = {}
        self.move_before(entry.operations[0].operation)

    def move_before(self, op: ir.Operation) -> None:
        self.point, self.location = ir.InsertionPoint(op), op.location

    def make(self, name: str, type: ir.Type, *operands: Value, **attributes: ir.Attribute) -> Value:
        op = ir.Operation.create(
            f"llvm.{name}", [type], operands, attributes, loc=self.location, ip=self.point
        )
        return op.results[0]

    def same(self, name: str, *operands: Value) -> Value:
        """An op whose result has the type of its last operand."""
        return self.make(name, operands[-1].type, *operands)

    def call(self, name: str, *operands: Value | int, result: ir.Type | None = None) -> Value:
        """Calls the monitor. A Python integer is passed as an `i64`."""
        values = [self.constant(integer(64), each) if isinstance(each, int) else each for each in operands]
        attributes = {
            "callee": attribute(f"@{PREFIX}{name}"),
            "operandSegmentSizes": attribute(f"array<i32: {len(values)}, 0>"),
            "op_bundle_sizes": attribute("array<i32>"),
        }
        types = [] if result is None else [result]
        op = ir.Operation.create("llvm.call", types, values, attributes, loc=self.location, ip=self.point)
        return op.results[0] if types else None  # type: ignore[return-value]

    def site(self, problem: str = "") -> int:
        self._sites.append(Site(self.location, problem))
        return len(self._sites) - 1

    def constant(self, type: ir.Type, number: float) -> Value:
        if (made := self._constants.get((type, number))) is None:
            start, value = ir.InsertionPoint.at_block_begin(self._entry), {"value": _number(type, number)}
            op = ir.Operation.create("llvm.mlir.constant", [type], [], value, loc=self.location, ip=start)
            made = self._constants[type, number] = op.results[0]
        return made

    def pointer(self, address: int) -> Value:
        if address not in self._pointers:
            number = self.constant(integer(64), address)
            point, self.point = self.point, ir.InsertionPoint.after(number.owner.operation)
            self._pointers[address], self.point = self.make("inttoptr", pointer_type(), number), point
        return self._pointers[address]

    def read(self, address: int, type: ir.Type) -> Value:
        return self.make("load", type, self.pointer(address), alignment=attribute("1 : i64"))

    def write(self, address: int, value: Value) -> None:
        operands, attributes = [value, self.pointer(address)], {"alignment": attribute("1 : i64")}
        ir.Operation.create("llvm.store", [], operands, attributes, loc=self.location, ip=self.point)

    def compare(self, predicate: str, left: Value, right: Value | float) -> Value:
        lanes, scalar = lanes_of(left.type)
        other = self.constant(left.type, right) if isinstance(right, int | float) else right
        is_float = isinstance(scalar, ir.FloatType)
        code = (_FLOAT_PREDICATES if is_float else _INTEGER_PREDICATES).index(predicate)
        name = "fcmp" if is_float else "icmp"
        return self.make(name, integer(1, lanes), left, other, predicate=attribute(f"{code} : i64"))

    def any_lane(self, value: Value) -> Value:
        """The bitwise or of the lanes."""
        lanes, scalar = lanes_of(value.type)
        return value if lanes is None else self.make("intr.vector.reduce.or", scalar, value)

    def shuffle(self, vector: Value, lanes: Sequence[int], other: Value | None = None) -> Value:
        type = ir.VectorType.get([len(lanes)], lanes_of(vector.type)[1])
        mask = ir.DenseI32ArrayAttr.get(list(lanes))
        return self.make("shufflevector", type, vector, vector if other is None else other, mask=mask)

    def spread(self, marks: Marks, lanes: int | None) -> Marks:
        """Marks for that many lanes. If they are for another number, each lane gets them all."""
        if marks is None or lane_count(marks) == lanes:
            return marks
        scalar = self.any_lane(marks)
        return (
            scalar
            if lanes is None
            else self.shuffle(self.make("bitcast", integer(8, 1), scalar), [0] * lanes)
        )

    def join(self, *marks: Marks) -> Marks:
        present = list(dict.fromkeys(each for each in marks if each is not None))
        return reduce(lambda left, right: self.same("or", left, right), present) if present else None

    def explicit(self, marks: Marks, lanes: int | None) -> Value:
        return self.constant(integer(8, lanes), 0) if marks is None else marks

    def mark_if(self, condition: Value, mark: int) -> Value:
        type = integer(8, lane_count(condition))
        # The condition may be computed from what LLVM itself takes for poison.
        bit = self.make("zext", type, self.same("freeze", condition))
        return bit if mark == 1 else self.same("mul", bit, self.constant(type, mark))

    def steer(self, marks: Marks) -> None:
        if marks is not None:
            self.call("steer", self.any_lane(marks), self.site())

    def forbid(self, condition: Value, problem: str) -> None:
        self.call("require", self.compare("eq", self.any_lane(condition), 0), self.site(problem))
