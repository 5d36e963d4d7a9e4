"""Modular arithmetic, in the syntax of the `mod_arith` and `rns` dialects of the HEIR compiler.

lathe-opt --load modular.py input.mlir
"""

import abc
import enum
import math
from collections.abc import Sequence
from typing import Annotated, Any, Generic, TypeVar

from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result


class ModArith(lathe.Dialect, name="mod_arith"): ...


class Rns(lathe.Dialect, name="rns"): ...


class Ring(lathe.Interface):
    """A type of the integers modulo some number."""

    @property
    @abc.abstractmethod
    def order(self) -> int: ...


class Int(ModArith.Type, Ring, name="int", traits=[lathe.MemRefElementTypeInterface]):
    modulus: ir.IntegerAttr

    @property
    def order(self) -> int:
        # `value` gives at most 64 bits.
        return int(str(self.modulus).partition(" ")[0])

    def verify_invariants(self) -> str | None:
        storage = self.modulus.type
        if not isinstance(storage, ir.IntegerType) or storage.width < 2:
            return f"cannot be stored in {storage}"
        return (
            None
            if self.order > 0
            else f"needs a positive modulus that leaves the sign bit of {storage} clear"
        )

    def get_alias(self) -> str:
        return f"Z{self.order}_{self.modulus.type}"


class Residues(Rns.Type, Ring, name="rns", assembly_format="`<` list($basis) `>`"):
    basis: Sequence[Int]

    @property
    def order(self) -> int:
        return math.prod(ring.order for ring in self.basis)

    def verify_invariants(self) -> str | None:
        orders = [ring.order for ring in self.basis]
        return None if orders and math.lcm(*orders) == self.order else "needs moduli without a common factor"


Modular = TypeVar("Modular", bound=Ring | Annotated[ir.RankedTensorType, Ring])
Integer = TypeVar("Integer", bound=ir.IntegerType | Annotated[ir.RankedTensorType, ir.IntegerType])


def element_of(type: ir.Type) -> Any:
    return type.element_type if isinstance(type, ir.ShapedType) else type


def shape_of(type: ir.Type) -> list[int] | None:
    return type.shape if isinstance(type, ir.ShapedType) else None


def storage_of(type: ir.Type) -> ir.Type | None:
    """Returns the integer type, or the tensor of them, that holds a value of a modular `type`."""
    element, shape = element_of(type), shape_of(type)
    if not isinstance(element, Int):
        return None
    return element.modulus.type if shape is None else ir.RankedTensorType.get(shape, element.modulus.type)


class Op(ModArith.Operation, traits=[lathe.Pure]): ...


class Constant(Op, Generic[Modular], name="constant", traits=[lathe.ConstantLike]):
    """The text gives the modular type, and the attribute has the type that stores it."""

    value: ir.IntegerAttr | ir.DenseIntElementsAttr
    output: Result[Modular]

    def verify_invariants(self) -> str | None:
        if self.value.type != storage_of(self.output.type):
            return f"cannot make {self.output.type} from {self.value.type}"
        return None

    @staticmethod
    def parse_assembly(parser: lathe.Parser) -> dict[str, Any]:
        def parse_numbers() -> Any:
            number = parser.parse_optional_integer()
            return parser.parse_comma_separated_list(parse_numbers, "[]") if number is None else number

        if parser.accept("dense"):
            parser.expect("<")
            # MLIR writes a large tensor as a string of hexadecimal digits.
            digits = parser.parse_optional_string()
            literal = f"dense<{parse_numbers()}>" if digits is None else f'dense<"{digits}">'
            parser.expect(">")
        else:
            literal = str(parser.parse_integer())
        parser.parse_optional_attr_dict()
        parser.expect(":")
        type = parser.parse_type()
        try:
            value = ir.Attribute.parse(f"{literal} : {storage_of(type)}")
        except ir.MLIRError:
            parser.error(f"{literal} is not a constant of {type}")
        return {"value": value, "output": type}

    def print_assembly(self, printer: lathe.Printer) -> None:
        printer.write(" ")
        printer.print_attribute_without_type(self.value)
        printer.print_optional_attr_dict(["value"])
        printer.write(" : ", self.output.type)


class Encapsulate(
    Op,
    Generic[Modular, Integer],
    name="encapsulate",
    assembly_format="$input attr-dict `:` type($input) `->` type($output)",
):
    input: Operand[Integer]
    output: Result[Modular]

    def verify_invariants(self) -> str | None:
        is_stored = self.input.type == storage_of(self.output.type)
        return None if is_stored else f"cannot make {self.output.type} from {self.input.type}"


class Representative(enum.IntEnum):
    standard = 0
    centered = 1


class Lift(
    Op,
    Generic[Modular, Integer],
    name="lift",
    assembly_format="$kind $input attr-dict `:` type($input) `->` type($output)",
):
    kind: Representative
    input: Operand[Modular]
    output: Result[Integer]

    def verify_invariants(self) -> str | None:
        is_stored = self.output.type == storage_of(self.input.type)
        return None if is_stored else f"cannot make {self.output.type} from {self.input.type}"


class ModSwitch(
    Op,
    Generic[Modular],
    name="mod_switch",
    assembly_format="$input attr-dict `:` type($input) `to` type($output)",
):
    input: Operand[Ring | Annotated[ir.RankedTensorType, Ring]]
    output: Result[Modular]

    def verify_invariants(self) -> str | None:
        return None if shape_of(self.input.type) == shape_of(self.output.type) else "cannot change the shape"


class Elementwise(Op, assembly_format="operands attr-dict `:` type($output)"): ...


class Reduce(Elementwise, Generic[Modular], name="reduce"):
    input: Operand[Modular]
    output: Result[Modular]


class Binary(Elementwise, Generic[Modular]):
    lhs: Operand[Modular]
    rhs: Operand[Modular]
    output: Result[Modular]


class Add(Binary, name="add", traits=[lathe.Commutative]): ...


class Sub(Binary, name="sub"): ...


class Mul(Binary, name="mul", traits=[lathe.Commutative]): ...


class Mac(Binary, Generic[Modular], name="mac"):
    accumulator: Operand[Modular]


class BarrettReduce(Elementwise, Generic[Integer], name="barrett_reduce"):
    input: Operand[Integer]
    modulus: ir.IntegerAttr
    output: Result[Integer]


class SubIfGe(Elementwise, Generic[Integer], name="subifge"):
    lhs: Operand[Integer]
    rhs: Operand[Integer]
    output: Result[Integer]
