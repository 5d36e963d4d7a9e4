"""Twins of `func` and `scf`: ops with their syntax, which MLIR's passes treat as they treat the originals.

lathe-opt --load twins.py --inline --loop-invariant-code-motion input.mlir
"""

from collections.abc import Sequence
from typing import Annotated, Any, Generic, Literal, TypeVar

from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

TERMINATOR_FORMAT = "attr-dict ($operands^ `:` type($operands))?"
Bound = TypeVar("Bound", bound=ir.IntegerType | ir.IndexType)


class TwinFunc(lathe.Dialect, name="twinfunc"):
    """All of this is declared, so MLIR never enters Python for it."""


class Func(
    TwinFunc.Operation,
    name="func",
    traits=[
        lathe.FunctionOpInterface,
        lathe.IsolatedFromAbove,
        lathe.AffineScope,
        lathe.AutomaticAllocationScope,
        lathe.DefaultDialect(TwinFunc),
    ],
):
    sym_name: str
    function_type: Annotated[ir.TypeAttr, ir.FunctionType]
    sym_visibility: str | None
    no_inline: ir.UnitAttr
    body: ir.Region


class Call(
    TwinFunc.Operation,
    name="call",
    traits=[lathe.CallOpInterface, lathe.SymbolUserOpInterface(callee=Func)],
    assembly_format="$callee `(` $operands `)` attr-dict `:` functional-type($operands, $results)",
):
    callee: ir.FlatSymbolRefAttr
    operands: Sequence[Operand]
    no_inline: ir.UnitAttr
    results: Sequence[Result]


class Return(
    TwinFunc.Operation,
    name="return",
    traits=[lathe.Pure, lathe.Terminator, lathe.ReturnLike, lathe.HasParent(Func)],
    assembly_format=TERMINATOR_FORMAT,
):
    operands: Sequence[Operand]


class TwinScf(lathe.Dialect, name="twinscf"): ...


class Yield(
    TwinScf.Operation,
    name="yield",
    traits=[lathe.Pure, lathe.Terminator, lathe.ReturnLike, lathe.HasParent("twinscf.for", "twinscf.if")],
    assembly_format=TERMINATOR_FORMAT,
):
    operands: Sequence[Operand]


class Structured(
    TwinScf.Operation,
    traits=[
        lathe.SingleBlockImplicitTerminator(Yield),
        lathe.RecursiveMemoryEffects,
        lathe.RecursivelySpeculatable,
    ],
):
    results: Sequence[Result]


class If(
    Structured,
    name="if",
    traits=[
        lathe.NoRegionArguments,
        lathe.RegionBranchOpInterface(
            {"parent": ["then", "otherwise"], "then": "parent", "otherwise": "parent"}, condition="condition"
        ),
    ],
    assembly_format="$condition custom<Arrow>(type($results)) $then (`else` $otherwise^)? attr-dict",
):
    condition: Operand[Literal["i1"]]
    then: ir.Region
    otherwise: ir.Region

    @staticmethod
    def parse_arrow(parser: lathe.Parser) -> list[ir.Type]:
        return parser.parse_optional_arrow_type_list()

    def print_arrow(self, printer: lathe.Printer, types: list[ir.Type]) -> None:
        if types:
            printer.write("-> (", types, ")")

    def verify_invariants(self) -> str | None:
        return None if len(self.then.blocks) else "needs a block in its first region"


class For(
    Structured,
    Generic[Bound],
    name="for",
    traits=[
        lathe.AutomaticAllocationScope,
        lathe.TypesMatchWith("inits", "results"),
        lathe.LoopLikeOpInterface(inits="inits", bounds=("lower", "upper", "step")),
        lathe.RegionBranchOpInterface(
            {"parent": ["body", "parent"], "body": ["body", "parent"]}, inits="inits"
        ),
    ],
):
    lower: Operand[Bound]
    upper: Operand[Bound]
    step: Operand[Bound]
    inits: Sequence[Operand]
    unsignedCmp: ir.UnitAttr
    body: ir.Region

    def is_speculatable(self) -> bool:
        """With another step, the loop may never end."""
        source = self.step.owner
        if isinstance(source, ir.Block) or source.name not in ("arith.constant", "index.constant"):
            return False
        return ir.IntegerAttr(source.attributes["value"]).value == 1

    @staticmethod
    def parse_assembly(parser: lathe.Parser) -> dict[str, Any]:
        def parse_assignment() -> tuple[Any, Any]:
            argument = parser.parse_argument(with_type=False)
            parser.expect("=")
            return argument, parser.parse_operand()

        is_unsigned = parser.accept("unsigned")
        counter, lower = parse_assignment()
        parser.expect("to")
        upper = parser.parse_operand()
        parser.expect("step")
        step = parser.parse_operand()

        carried = (
            parser.parse_comma_separated_list(parse_assignment, "()") if parser.accept("iter_args") else []
        )
        types = parser.parse_optional_arrow_type_list()
        if len(types) != len(carried):
            parser.error(f"expected {len(carried)} result types, one for each value that the loop carries")
        counter_type = parser.parse_type() if parser.accept(":") else ir.IndexType.get()

        typed = [[name.with_type(type) for name in pair] for pair, type in zip(carried, types, strict=True)]
        body = parser.parse_region([counter.with_type(counter_type), *(argument for argument, _ in typed)])
        parser.parse_optional_attr_dict()
        return {
            "lower": lower.with_type(counter_type),
            "upper": upper,
            "step": step,
            "inits": [init for _, init in typed],
            "unsignedCmp": is_unsigned,
            "body": body,
        }

    def print_assembly(self, printer: lathe.Printer) -> None:
        counter, *carried = self.body.blocks[0].arguments
        printer.write(" unsigned " if self.unsignedCmp else " ")
        printer.write(counter, " = ", self.lower, " to ", self.upper, " step ", self.step)
        for index, (argument, init) in enumerate(zip(carried, self.inits, strict=True)):
            printer.write(", " if index else " iter_args(", argument, " = ", init)
        if carried:
            printer.write(") -> (", [argument.type for argument in carried], ")")
        printer.write(" ")
        if not isinstance(counter.type, ir.IndexType):
            printer.write(" : ", counter.type, " ")
        printer.print_region(self.body, entry_arguments=False)
        printer.print_optional_attr_dict(["unsignedCmp"])
