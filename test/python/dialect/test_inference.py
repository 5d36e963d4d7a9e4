"""Rules and `rewriter.create` infer result types wherever the op's builder does."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

T = TypeVar("T")
x = lathe.var("x")


@pytest.fixture
def module(D):
    class Sink(D.Operation, name="sink"):
        x: Operand

    class Root(Sink, name="root"): ...

    class Same(D.Operation, name="same", traits=[lathe.SameOperandsAndResultType]):
        xs: Sequence[Operand]
        result: Result

    class Compare(D.Operation, name="compare"):
        x: Operand[T]
        equal: Result[Literal["i1"]]
        larger: Result[T]

    class Like(D.Operation, name="like"):
        x: Operand
        value: Annotated[ir.IntegerAttr, T] = lambda: ir.Attribute.parse("1 : i16")
        result: Result[T]

    class Splat(D.Operation, name="splat", assembly_format="$x attr-dict `:` type($x)"):
        x: Operand[ir.IntegerType]
        bits: int = 32
        result: Result

        @staticmethod
        def infer_return_types(x, bits):
            return ir.VectorType.get([bits // x.width], x)

    class Cast(D.Operation, name="cast"):
        x: Operand
        result: Result

    D.load()
    return ir.Module.parse('func.func @f(%x: i8) { "d.root"(%x) : (i8) -> () return }')


def replace_root(module, tree):
    rule = lathe.rule("wrap", match=lathe.op("d.root", x), replace=lathe.op("d.sink", tree))
    lathe.walk_and_apply_patterns(module, [rule])


def result_types(module):
    return [str(type) for op in module.body.operations[0].entry_block for type in op.results.types]


@pytest.mark.parametrize(
    ("name", "types"),
    [("d.same", ["i8"]), ("d.compare", ["i1", "i8"]), ("d.like", ["i16"]), ("d.splat", ["vector<4xi8>"])],
)
def test_a_nested_op_of_a_rule(module, name, types):
    replace_root(module, lathe.op(name, x))
    assert result_types(module) == types


def test_create(module):
    @lathe.pattern("d.root")
    def wrap(op, rewriter):
        splat = rewriter.create("d.splat", [op.x], attributes={"bits": ir.Attribute.parse("64")})
        rewriter.create("d.sink", [splat.result])
        rewriter.erase_op(op)

    lathe.walk_and_apply_patterns(module, [wrap])
    assert result_types(module) == ["vector<8xi8>"]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (lathe.op("d.cast", x), "cannot infer the result types of 'd.cast'"),
        (lathe.op("d.splat", x, x), "'d.splat' has 1 operand, not 2"),
        (
            lathe.op("d.splat", x, attributes={"bits": "unit"}),
            "'d.splat' cannot have bits = unit: it must be",
        ),
    ],
)
def test_types_that_can_never_be_inferred(module, tree, message):
    with pytest.raises(lathe.UsageError, match=message):
        replace_root(module, tree)


@pytest.mark.parametrize("tree", [lathe.op("d.same"), lathe.op("d.splat", lathe.op("d.splat", x))])
def test_a_rule_declines_where_types_cannot_be_inferred(module, tree):
    root = module.body.operations[0].entry_block.operations[0]
    reason = lathe.rule("wrap", lathe.op("d.root", x), lathe.op("d.sink", tree)).why_not(root)
    assert f"cannot infer the result types of '{tree.name}'" in reason


def test_an_exception_in_the_method_reaches_the_caller(module):
    with pytest.raises(ir.MLIRError, match="vector types must have positive constant sizes"):
        replace_root(module, lathe.op("d.splat", x, attributes={"bits": "0"}))


@pytest.mark.parametrize(
    ("text", "message"),
    [("%f : f32", r"operand #0 \('x'\) must be"), ("%i {bits} : i8", "attribute 'bits' must be")],
)
@pytest.mark.usefixtures("module")
def test_the_parser_checks_what_it_gives_the_method(text, message):
    with pytest.raises(ir.MLIRError, match=message):
        ir.Module.parse(f"func.func @f(%i: i8, %f: f32) {{ %0 = d.splat {text} return }}")


@pytest.mark.parametrize(
    ("name", "types"), [("d.compare", ["i1", "i8"]), ("d.like", ["i16"]), ("d.splat", ["vector<4xi8>"])]
)
def test_mlirs_own_interface(module, name, types):
    operands = list(module.body.operations[0].arguments)
    inference = ir.InferTypeOpInterface(type(name, (ir.OpView,), {"OPERATION_NAME": name}))
    assert list(map(str, inference.inferReturnTypes(operands=operands))) == types
    created = ir.Operation.create(name, operands=operands, infer_type=True)
    assert list(map(str, created.results.types)) == types
    created.erase()


def test_compatible_types(D):
    class Sum(D.Operation, name="sum"):
        n: int
        result: Result

        @staticmethod
        def infer_return_types(n):
            return ir.Type.parse(f"tensor<{n}xf32>")

        @staticmethod
        def is_compatible_return_types(inferred, actual):
            return inferred == actual or not actual[0].has_static_shape

    D.load()
    ir.Module.parse('"d.sum"() {n = 2} : () -> tensor<?xf32>')
    with pytest.raises(ir.MLIRError, match=r"but \('tensor<2xf32>'\) are inferred"):
        ir.Module.parse('"d.sum"() {n = 2} : () -> tensor<3xf32>')


def test_a_verifier_of_types_gets_the_fields_that_it_names(D, invalid):
    seen = []

    class Join(D.Operation, name="join"):
        first: Operand | None
        rest: Sequence[Operand]
        axes: Sequence[int]
        note: str | None
        joined: Result

        @staticmethod
        def verify_types(joined, note, rest, axes, first):
            seen.append((str(joined), note, list(map(str, rest)), axes, first))
            return None if axes else "needs an axis"

    D.load()
    text = """%0 = arith.constant true
      %1 = "d.join"(%0, %0) <{{axes = {}, operandSegmentSizes = array<i32: 0, 2>}}> : (i1, i1) -> f32"""
    ir.Module.parse(text.format([3, 4]))
    assert seen == [("f32", None, ["i1", "i1"], [3, 4], None)]
    with invalid("'d.join' op needs an axis"):
        ir.Module.parse(text.format([]))


def test_a_verifier_of_types_is_static(D, refused):
    with refused("verify_types: it is called without an op: make it a staticmethod"):

        class Slip(D.Operation, name="slip"):
            def verify_types(self): ...


def test_only_types_that_differ_are_asked_about(D, invalid):
    asked = []

    def same_width(types):
        asked.append(list(map(str, types)))
        return types[0].width == types[1].width

    class Copy(
        D.Operation,
        name="copy",
        traits=[lathe.AllTypesMatch("x", "y", compatible=same_width)],
        assembly_format="$x attr-dict `:` type($x)",
    ):
        x: Operand
        y: Result

    D.load()
    text = '%0 = arith.constant 1 : i32\n%1 = "d.copy"(%0) : (i32) -> {}'
    assert "d.copy %c1_i32 : i32" in str(ir.Module.parse(text.format("i32")))
    assert asked == []
    assert '"d.copy"(%c1_i32) : (i32) -> f32' in str(ir.Module.parse(text.format("f32")))
    assert asked[0] == ["i32", "f32"]
    with invalid("requires the same type for 'x' and 'y', but got 'i32' and 'i8'"):
        ir.Module.parse(text.format("i8"))


def test_inference_may_say_what_is_wrong(D, invalid, refused):
    class Halve(D.Operation, name="halve", assembly_format="$x attr-dict `:` type($x)"):
        x: Operand[ir.IntegerType]
        half: Result

        @staticmethod
        def infer_return_types(x):
            return "needs an even width" if x.width % 2 else ir.IntegerType.get_signless(x.width // 2)

    D.load()
    for text in ("d.halve %x : i7", '"d.halve"(%x) : (i7) -> i3'):
        with invalid("needs an even width"):
            ir.Module.parse(f"func.func @f(%x: i7) {{ %0 = {text} return }}")
    module = ir.Module.parse("%0 = arith.constant 1 : i7\n%1 = arith.addi %0, %0 : i7")
    constant, add = module.body
    with refused("Halve(): the op needs an even width"):
        Halve(constant)
    reason = lathe.rule(
        "halve", lathe.op("arith.addi", x, x), lathe.op("arith.extsi", lathe.op(Halve, x), results=["i7"])
    ).why_not(add)
    assert "cannot infer the result types of 'd.halve'" in reason
