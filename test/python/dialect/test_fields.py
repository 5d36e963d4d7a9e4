import inspect
import re
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Annotated, Literal, Optional, TypeVar

import pytest
from mlir import ir
from mlir.dialects import arith, builtin

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

I32 = Literal["i32"]


@pytest.fixture
def module(context):
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        yield module


def values(*types):
    return list(builtin.UnrealizedConversionCastOp([ir.Type.parse(type) for type in types], []).results)


def test_a_class_is_the_builder_and_the_view(D, module):
    class Conv(D.Operation, name="conv", traits=[lathe.Pure]):
        input: Operand[ir.RankedTensorType]
        weights: Operand[ir.RankedTensorType]
        mode: ir.IntegerAttr
        output: Result[ir.RankedTensorType]

    D.load()
    x, w = values("tensor<4xi8>", "tensor<2xi8>")
    conv = Conv(x.type, x, w, 3)
    assert str(inspect.signature(Conv)) == "(output, input, weights, mode, *, loc=None, ip=None)"
    assert (Conv.OPERATION_NAME, D.DIALECT_NAMESPACE) == ("d.conv", "d")
    assert (conv.input, conv.weights, conv.mode.value, conv.output) == (x, w, 3, conv.result)
    assert module.operation.verify()
    for view in (module.body.operations[1], conv.operation.opview, conv.output.owner, conv.clone()):
        assert type(view) is Conv


def test_loc_and_ip(D, module):
    class Mark(D.Operation, name="mark"): ...

    D.load()
    last = Mark()
    first = Mark(loc=ir.Location.name("here"), ip=ir.InsertionPoint(last))
    assert list(module.body.operations) == [first, last]
    assert first.location == ir.Location.name("here")
    assert not Mark(ip=False).attached


@pytest.mark.parametrize("count", [0, 1, 3])
def test_one_variadic_operand_needs_no_segments(D, module, count):
    class Op(D.Operation, name="op"):
        head: Operand
        middle: Sequence[Operand[ir.IntegerType]]
        tail: Operand

    D.load()
    head, *middle, tail = values("f32", *["i8"] * count, "f64")
    op = Op(head, middle, tail)
    assert (op.head, op.middle, op.tail) == (head, middle, tail)
    assert Op._ODS_OPERAND_SEGMENTS is None
    assert op.verify()


def test_several_flexible_fields_have_segments(D, module):
    class Op(D.Operation, name="op"):
        a: Optional[Operand]  # noqa: UP045
        b: Operand
        c: list[Operand]
        x: Result | None
        y: Sequence[Result]

    D.load()
    a, b, *c = values("i1", "i2", "i3", "i4")
    full, bare = Op([a.type], b, c, a=a, x=b.type), Op([], b, [])
    assert (full.a, full.b, full.c, full.x.type, [y.type for y in full.y]) == (a, b, c, b.type, [a.type])
    assert (bare.a, bare.b, bare.c, bare.x, bare.y) == (None, b, [], None, [])
    assert Op._ODS_OPERAND_SEGMENTS == [0, 1, -1]
    assert module.operation.verify()

    stand_in = SimpleNamespace(operation=SimpleNamespace(operands=list("abcd"), attributes=full.attributes))
    assert [field.fget(stand_in) for field in (Op.a, Op.b, Op.c)] == ["a", "b", ["c", "d"]]


def test_regions_and_successors(D, module):
    class Switch(D.Operation, name="switch"):
        default: ir.Region
        cases: Sequence[ir.Region]

    class Try(D.Operation, name="try"):
        cleanup: ir.Region | None
        body: ir.Region

    class Jump(D.Operation, name="jump", traits=[lathe.Terminator]):
        first: ir.Block
        others: Sequence[ir.Block]

    D.load()
    switch = Switch(num_cases=2)
    assert [switch.default, *switch.cases] == list(switch.regions)
    assert len(switch.regions) == 3
    assert Try().cleanup is None
    with_cleanup = Try(num_cleanup=1)
    assert [with_cleanup.cleanup, with_cleanup.body] == list(with_cleanup.regions)
    entry, a, b = (switch.default.blocks.append() for _ in range(3))
    jump = Jump(a, [b, a], ip=ir.InsertionPoint(entry))
    assert (jump.first, jump.others) == (a, [b, a])


@pytest.mark.parametrize(
    ("annotation", "value", "text", "is_plain"),
    [
        (int, -3, "-3 : i64", True),
        (float, 0.5, "5.000000e-01 : f64", True),
        (str, "é", r'"\C3\A9"', True),
        (bool, False, "false", True),
        (int | str, "a", '"a"', True),
        (Literal["up", "down"], "down", '"down"', True),
        (Sequence[int], [1, 2], "[1, 2]", True),
        (ir.UnitAttr, True, "unit", True),
        (ir.Attribute, 1.0, "1.000000e+00 : f64", False),
        (Annotated[ir.IntegerAttr, I32], 7, "7 : i32", False),
        (Annotated[ir.IntegerAttr, Literal["ui128"]], 2**100, f"{2**100} : ui128", False),
        (Annotated[ir.FloatAttr, ir.F32Type], 2, "2.000000e+00 : f32", False),
        (ir.ArrayAttr, [1, "a"], '[1, "a"]', False),
        (ir.DictAttr, {"a": True}, "{a = true}", False),
        (ir.DenseI64ArrayAttr, [4, 2], "array<i64: 4, 2>", False),
        (ir.FlatSymbolRefAttr, "f", "@f", False),
        (ir.SymbolRefAttr, ["m", "f"], "@m::@f", False),
    ],
)
def test_python_values_become_attributes(D, annotation, value, text, is_plain):
    class Op(D.Operation, name="op"):
        field: annotation

    D.load()
    op = Op(field=value)
    assert op.verify()
    assert str(op.attributes["field"]) == text
    assert op.field == (value if is_plain else op.attributes["field"])


def test_optional_and_default_attributes(D):
    class Op(D.Operation, name="op"):
        label: str | None
        stride: int = 1
        map: ir.AffineMapAttr = lambda: ir.AffineMap.get_identity(1)

    D.load()
    for op in (Op(), ir.Operation.parse('"d.op"() : () -> ()'), ir.Operation.create("d.op").opview):
        assert (op.label, op.stride, str(op.map)) == (None, 1, "affine_map<(d0) -> (d0)>")
    op.label, op.stride = "x", 2
    assert (op.label, op.stride) == ("x", 2)
    del op.label
    op.stride = None
    assert ("label" in op.attributes, op.stride) == (False, 1)


def test_result_types_are_inferred(D, module):
    T = TypeVar("T", bound=ir.IntegerType)

    class Compare(D.Operation, name="compare"):
        lhs: Operand[T]
        rhs: Operand[T]
        larger: Result[T]
        equal: Result[Literal["i1"]]

    class Constant(D.Operation, name="constant"):
        value: Annotated[ir.IntegerAttr, T]
        result: Result[T]

    class Concat(D.Operation, name="concat"):
        parts: Sequence[Operand[ir.VectorType]]
        padding: int = 0
        result: Result[ir.VectorType]

        @staticmethod
        def infer_return_types(parts, padding):
            return ir.VectorType.get([sum(part.shape[0] for part in parts) + padding], parts[0].element_type)

    D.load()
    i8 = ir.IntegerType.get_signless(8)
    small = Constant(1, results=[i8])
    assert str(small.value) == "1 : i8"
    small.value = 2
    assert str(small.value) == "2 : i8"
    assert str(Constant(1).result.type) == "i64"
    assert list(map(str, Compare(small, arith.constant(i8, 2)).results.types)) == ["i8", "i1"]
    parts = values("vector<2xf32>", "vector<3xf32>")
    assert str(Concat(parts, padding=1).result.type) == "vector<6xf32>"
    assert module.operation.verify()
    with pytest.raises(ir.MLIRError, match=r"\('vector<2xf32>'\), but \('vector<5xf32>'\) are inferred"):
        Concat(parts, results=[parts[0].type]).verify()


@pytest.mark.parametrize(
    ("answer", "message"), [([], "returned 0 types for 1 results"), ("i8", "must return types")]
)
def test_a_wrong_inference(D, answer, message):
    class Op(D.Operation, name="op"):
        result: Result
        infer_return_types = staticmethod(lambda: answer)

    D.load()
    with pytest.raises(lathe.UsageError, match=message):
        Op()


def test_a_base_without_a_name_shares_fields_traits_and_syntax(D, module):
    class Binary(
        D.Operation,
        traits=[lathe.SameOperandsAndResultType],
        assembly_format="$x `,` $y attr-dict `:` type($z)",
    ):
        x: Operand
        y: Operand
        z: Result

    class Add(Binary, name="add"):
        def __init__(self, x, y=None, **kwargs):
            super().__init__(x, y or x, **kwargs)

    D.load()
    Add(*values("i8"))
    assert "%1 = d.add %0, %0 : i8" in str(module)
    assert isinstance(module.body.operations[1], Binary)
    with pytest.raises(lathe.UsageError, match="Binary defines no op"):
        Binary()


@pytest.mark.parametrize(
    ("constraint", "accepted", "refused", "summary"),
    [
        (ir.IntegerType, "si7", "index", "IntegerType"),
        (ir.FloatType, "bf16", "i16", "FloatType"),
        (ir.ShapedType, "memref<*xf32>", "f32", "ShapedType"),
        (ir.IndexType | I32, "i32", "i64", "IndexType or i32"),
        (Literal["i1", "i8"], "i8", "ui8", "i1 or i8"),
        (Annotated[ir.VectorType, ir.FloatType], "vector<2xf32>", "vector<2xi8>", "VectorType of FloatType"),
        (TypeVar("T", ir.F32Type, ir.F64Type), "f64", "f16", "F32Type or F64Type"),
    ],
)
def test_type_constraints(D, module, constraint, accepted, refused, summary):
    class Op(D.Operation, name="op"):
        x: Operand[constraint]

    D.load()
    assert Op(*values(accepted)).verify()
    message = f"'d.op' op operand #0 ('x') must be {summary}, but got '{refused}'"
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        Op(*values(refused)).verify()


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ('"d.plain"() {n = 1} : () -> i32', "requires the operands (x, rest...), but has 0"),
        ('"d.plain"(%x) {n = 1} : (i32) -> ()', "requires the results (y), but has 0"),
        ('"d.plain"(%x) ({}) {n = 1} : (i32) -> i32', "requires the regions (), but has 1"),
        ('"d.plain"(%x) : (i32) -> i32', "requires attribute 'n'"),
        ('"d.plain"(%x) {n = 1 : i8} : (i32) -> i32', "'n' must be a 64-bit integer, but got 1 : i8"),
        ('"d.plain"(%x) {n = 1} : (i32) -> i8', "same type for 'x' and 'y', but got 'i32' and 'i8'"),
        ('"d.plain"(%x) <{n = 1, m = 2}> : (i32) -> i32', "the op has no attribute 'm'"),
        ('"d.sized"(%x) : (i32) -> ()', "shares its 1 operands among (a?, b...)"),
        ('"d.sized"(%x) {operandSegmentSizes = array<i32: 1>} : (i32) -> ()', "shares its"),
        ('"d.sized"(%x) {operandSegmentSizes = array<i32: 1, 1>} : (i32) -> ()', "shares its"),
        ('"d.sized"(%x) {operandSegmentSizes = array<i32: 2, -1>} : (i32) -> ()', "shares its"),
        ('"d.other"() : () -> ()', "unregistered operation 'd.other'"),
        ("d.sized %x", "has no assembly_format"),
    ],
)
def test_the_verifier_checks_the_structure(D, op, message):
    class Plain(D.Operation, name="plain", traits=[lathe.AllTypesMatch("x", "y")]):
        x: Operand
        rest: Sequence[Operand]
        n: int
        y: Result

    class Sized(D.Operation, name="sized"):
        a: Operand[ir.Type] | None
        b: Sequence[Operand]

    D.load()
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        ir.Module.parse(f"%x = arith.constant 0 : i32\n{op}")


def test_wrong_arguments_name_the_field_and_build_nothing(D, module):
    class Op(D.Operation, name="op"):
        x: Operand
        rest: Sequence[Operand]
        n: Annotated[ir.IntegerAttr, Literal["i8"]]
        y: Result

    D.load()
    x, _ = values("i8", "i8")
    with ir.Context():
        foreign, foreign_one = ir.IndexType.get(), ir.Attribute.parse("1 : i8")
    for arguments, message in [
        ((x.type, 1, [], 1), "Op(): 'x' must be an ir.Value, but got int"),
        ((x.type, x.owner, [], 1), "'x' must be one value, but got an op with 2 results"),
        ((x.type, x, x, 1), "'rest' takes a sequence"),
        ((x.type, x, [], "1"), "'n' must be IntegerAttr of i8, but got '1'"),
        ((x.type, x, [], 300), "'n' must be IntegerAttr of i8, but got 300"),
        ((x.type, x, [], None), "'n' is required"),
        ((x, x, [], 1), "'y' must be an ir.Type"),
        ((x.type, x, [], foreign_one), "1 : i8 belongs to another context"),
        ((foreign, x, [], 1), "'y' belongs to another context"),
    ]:
        with pytest.raises(lathe.UsageError, match=re.escape(message)):
            Op(*arguments)
    with pytest.raises(TypeError, match=r"Op\(\) missing 1 required positional argument: 'n'"):
        Op(x.type, x, [])
    assert len(module.body.operations) == 1
