"""The dialect of the files beside this one, which it wrote when run by the release that names their folder.

Release e8ef36f could keep attributes in an op's dictionary or as properties, and has a folder for each.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

T = TypeVar("T")


class Store(lathe.Dialect, name="store"): ...


class Ring(Store.Type, name="ring"):
    size: int
    element: ir.Type
    strides: Sequence[int]
    align: int = 1
    name: str | None


class Window(Store.Attribute, name="window", assembly_format="`<` $begin `to` $end `>`"):
    begin: int
    end: int


class Make(Store.Operation, name="make", assembly_format="$window $mode attr-dict `:` type($ring)"):
    window: Window
    mode: Literal["up", "down"]
    stride: int = 1
    fast: ir.UnitAttr
    ring: Result[Ring]


class Gather(Store.Operation, name="gather"):
    first: Sequence[Operand]
    second: Operand | None
    weight: Annotated[ir.FloatAttr, T]
    total: Result[T]


class Same(Store.Operation, name="same", traits=[lathe.SameOperandsAndResultType]):
    inputs: Sequence[Operand]
    outputs: Sequence[Result]


class Spread(Store.Operation, name="spread", traits=[lathe.AllTypesMatch("inputs", "outputs")]):
    inputs: Sequence[Operand]
    outputs: Sequence[Result]


class Table(
    Store.Operation,
    name="table",
    traits=[lathe.Symbol, lathe.SymbolTable, lathe.NoTerminator],
    assembly_format="$sym_name attr-dict-with-keyword $body",
):
    sym_name: str
    body: ir.Region


SOURCE = """
!ring = !store.ring<4, !store.ring<2, f32, [] name = "inner">, [1, 2] align = 8>
store.table @outer attributes {sym_visibility = "private", note = #store.window<1 to 2>} {
  store.table @inner {}
}
%0 = store.make <0 to 8> up : !ring
%1 = store.make <1 to 9> down {fast, stride = 3, store.other = [!ring]} : !ring
%2 = "store.gather"(%0, %1) {operandSegmentSizes = array<i32: 2, 0>, weight = 1.5 : f32}
  : (!ring, !ring) -> f32
%3 = "store.same"() : () -> i8
%4:2 = "store.spread"(%3) : (i8) -> (i8, i8)
"""

if __name__ == "__main__":
    folder = Path(__file__).parent
    with ir.Context():
        Store.load()
        op = ir.Module.parse(SOURCE).operation
        (folder / "custom.mlir").write_text(str(op))
        (folder / "generic.mlir").write_text(op.get_asm(print_generic_op_form=True))
        with (folder / "bytecode.mlirbc").open("wb") as file:
            op.write_bytecode(file)
