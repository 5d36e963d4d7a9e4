"""Dialects that are declared in part, and what ODS has for large ones."""

from collections.abc import Sequence

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result


def test_a_partial_dialect_keeps_what_it_does_not_define(context, run_passes, invalid):
    class D(lathe.Dialect, name="d", partial=True): ...

    class Known(D.Operation, name="known", traits=[lathe.Pure]):
        result: Result[ir.IndexType]

    D.load()
    other = '"d.other"() <{k = #d.mode<a | b> : i8}> : () -> memref<2x!d.cell<4x4>>'
    module = run_passes(f'%0 = "d.known"() : () -> index\n%1 = {other}', "canonicalize")
    assert [str(op) for op in module.body] == [f"%0 = {other}"]
    with invalid("must be IndexType"):
        ir.Module.parse('%0 = "d.known"() : () -> i8')


def test_a_verifier_of_signatures_sees_each_once(D, invalid):
    seen = []

    class Make(D.Operation, name="make", traits=[lathe.VerifiedBySignature]):
        n: int
        result: Result

        def verify_invariants(self):
            seen.append((self.n, str(self.result.type)))
            return "is negative" if self.n < 0 else None

    D.load()
    line = '%{} = "d.make"() <{{n = {}}}> : () -> {}\n'
    ir.Module.parse(
        "".join(line.format(i, *each) for i, each in enumerate([(1, "i8"), (2, "i8"), (1, "i1")] * 2))
    )
    assert seen == [(1, "i8"), (2, "i8"), (1, "i1")]
    for _ in range(2):
        with invalid("is negative"):
            ir.Module.parse(line.format(0, -1, "i8"))


def test_a_verifier_that_compares_sizes_sees_each_pattern_once(D, invalid):
    seen = []

    class Flip(D.Operation, name="flip", traits=[lathe.ShapePolymorphic]):
        x: Operand
        flipped: Result

        @staticmethod
        def verify_types(x, flipped):
            seen.append(str(x))
            return None if flipped.shape == x.shape[::-1] else "must reverse the shape"

    def parse(old, new):
        ir.Module.parse(f'func.func @f(%x: {old}) {{ %0 = "d.flip"(%x) : ({old}) -> {new} return }}')

    D.load()
    asked = ["2x3xi8", "2x2xi8", "1x3xi8", "?x3xi8", "2x3xi1", '2x3xi8, "sparse"']
    for text in (*asked, "7x5xi8", "9x9xi8", "1x8xi8", "?x4xi8"):
        rows, columns, rest = text.split("x")
        parse(f"tensor<{text}>", f"tensor<{columns}x{rows}x{rest}>")
    assert seen == [f"tensor<{text}>" for text in asked]
    for new in ("tensor<7x5xi8>", "tensor<5x6xi8>", "tensor<5x7x1xi8>"):
        with invalid("must reverse the shape"):
            parse("tensor<7x5xi8>", new)


def test_a_hook_may_imply_a_region_or_decline_to_print(D, invalid):
    class Hold(D.Operation, name="hold", traits=[lathe.NoTerminator]):
        body: ir.Region

        @staticmethod
        def parse_assembly(parser):
            module = ir.Module.parse(f"arith.constant {parser.parse_integer()} : i8")
            return {"body": parser.copy_region(module.operation.regions[0])}

        def print_assembly(self, printer):
            printer.use_generic_form()

    D.load()
    assert str(ir.Operation.parse("d.hold 3")).startswith('"d.hold"() ({\n  %c3_i8 = arith.constant 3 : i8')


def test_a_typed_attribute_gives_its_type_to_a_result(D):
    class Zero(D.Attribute, name="zero", traits=[lathe.TypedAttr]):
        type: ir.Type

    class Constant(
        D.Operation,
        name="c",
        traits=[lathe.AllTypesMatch("value", "result")],
        assembly_format="$value attr-dict",
    ):
        value: Zero
        result: Result

    D.load()
    assert str(ir.Operation.parse("d.c #d.zero : f16").result.type) == "f16"


def test_complex_constants_can_be_read(D):
    class Data(D.Operation, name="data"):
        value: ir.DenseElementsAttr

    D.load()
    op = ir.Operation.parse('"d.data"() {value = dense<(1.0, 2.0)> : tensor<complex<f32>>} : () -> ()')
    assert lathe.to_numpy(op.value) == lathe.to_numpy(op.attributes[0].attr) == 1 + 2j


@pytest.mark.parametrize(
    ("trait", "types", "message"),
    [
        (lathe.SameOperandsShape, "tensor<2xi8>, tensor<3xi8>) -> (i8", "same shape for all operands"),
        (lathe.SameOperandsElementType, "tensor<2xi8>, i1) -> (i8", "same element type for all operands"),
        (lathe.SameOperandsAndResultShape, "tensor<2xi8>, tensor<2xi1>) -> (tensor<1xi8>", "same shape"),
        (lathe.SameOperandsAndResultElementType, "i8, i8) -> (i1", "same element type"),
        (lathe.ElementwiseMappable, "tensor<2xi8>, i8) -> (i8", "at least one non-scalar result"),
    ],
)
def test_traits_of_shapes_and_elements(D, invalid, trait, types, message):
    class X(D.Operation, name="x", traits=[trait]):
        inputs: Sequence[Operand]
        result: Result

    D.load()
    first, second = types.partition(")")[0].split(", ")
    with invalid(message):
        ir.Module.parse(f'func.func @f(%a: {first}, %b: {second}) {{ "d.x"(%a, %b) : ({types})\nreturn }}')
