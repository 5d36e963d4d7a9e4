"""What the classes of an imported dialect read, print, check and give."""

import io
import re

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe

VALUES = "%i: i32, %j: i32, %n: index, %c: !goods.crate<[2] of f32>"
CRATE = "!goods.crate<[2] of f32>"


def function(body, values=VALUES):
    return ir.Module.parse(f"func.func @f({values}) {{\n{body}\nreturn\n}}")


def ops_of(module):
    return list(module.body.operations[0].regions[0].blocks[0])[:-1]


def generic(module):
    return module.operation.get_asm(print_generic_op_form=True)


@pytest.mark.parametrize(
    "text",
    [
        "%0 = shop.add %arg0, %arg1 : i32",
        '%0 = shop.sell  fine %arg3 from 3 label <brandName = "a"> urgent {delay = 4 : i64} : <[2] of f32>',
        "%0:2 = shop.zip %arg0, %arg2, %arg1 : (i32, index, i32) -> (i32, i32)",
        "shop.batch (%arg0, %arg2), (), (%arg1) : (i32, index), (), (i32)",
        "shop.pick [4, %arg2, -1]",
        "shop.stack [[4], %arg0 : i32, [%arg2 : index], 2]",
        "shop.stack []",
        "shop.split into (%arg2, 3)",
        'shop.tune 3 [1, 2] loud <{mode = "on"}>',
        "shop.tune 3 []",
        "shop.shift {\n    }",
        '"shop.count"(%arg0) <{operandSegmentSizes = array<i32: 1, 0>}> : (i32) -> ()',
        '"shop.haggle-over"() <{recipe = #goods.recipe<2 * x + "(" -> 1.5>}> : () -> ()',
    ],
)
def test_an_op_is_printed_as_it_was_written(Shop, text):
    module = function(text, "%arg0: i32, %arg1: i32, %arg2: index, %arg3: " + CRATE)
    assert text in str(module)
    file = io.BytesIO()
    module.operation.write_bytecode(file)
    assert str(ir.Module.parse(generic(module))) == str(ir.Module.parse(file.getvalue())) == str(module)


@pytest.mark.parametrize(
    "text",
    [
        "#goods<grade fine>",
        "#goods.price<250> : i16",
        '#goods.label<brandName = "a", recipe = <1 + x**2>, grade = fine>',
        "#goods.recipe<[a, 0x1F], @f::@g, !goods.blend<3x?x4>> : f32",
        "#goods<recipe without brackets, {k = 1}>",
        "#goods.recipe",
        "memref<2x!goods.blend<(a) -> b>>",
        '!goods.pallet<[<[1, 2] of i8>, <[] of f32>], <brandName = "b">>',
        "#shop.unheard_of<1, 2>",
        "!shop<anything goes>",
    ],
)
def test_a_type_or_an_attribute_is_printed_as_it_was_written(Shop, text):
    assert str(ir.Attribute.parse(text)) == text


def test_opaque_text_keeps_what_its_aliases_and_symbols_mean(Shop):
    module = ir.Module.parse("""
      !alias = tensor<4xi8>
      func.func private @used()
      func.func private @unused()
      "shop.haggle-over"() {recipe = #goods.recipe<!alias by @used>} : () -> ()""")
    PassManager.parse("builtin.module(symbol-dce)").run(module.operation)
    assert "#goods.recipe<tensor<4xi8> by @used>" in str(module)
    assert re.findall(r"private @(\w+)", str(module)) == ["used"]


def test_accessors_give_python_values(Shop, Goods):
    module = function('%0 = shop.sell fine %c from 3 label <brandName = "a"> : ' + CRATE)
    (sell,) = ops_of(module)
    assert isinstance(sell, Shop.SellOp)
    assert (sell.grade, sell.from_, sell.margin, sell.urgent) == (Goods.Grade.Fine, 3, 0.5, False)
    assert (sell.label.brand_name, sell.label.recipe, sell.label.grade) == ("a", None, Goods.Grade.Plain)
    assert (sell.crate.type.shape, str(sell.crate.type.content)) == ([2], "f32")
    # An optional attribute's default is not written into the op, and nor is one that only C++ knows.
    assert (sell.days, sell.delay, sorted(sell.attributes)) == (
        [1, 2],
        None,
        ["from", "grade", "label", "margin"],
    )
    sell.from_, sell.grade = 5, "plain"
    assert "plain %arg3 from 5" in sell.get_asm()
    assert Shop.AddOp.__doc__ == "Adds two numbers"


def test_builders(Shop, Goods):
    module = function("")
    block = module.body.operations[0].regions[0].blocks[0]
    i, j, n, crate = block.arguments
    with ir.InsertionPoint.at_block_terminator(block):
        assert Shop.AddOp(i, j).sum.type == i.type
        assert Shop.SellOp(crate, Goods.Grade.Fine, 2, days=[7]).days == [7]
        zipped = Shop.ZipOp([i.type] * 2, [i.type] * 2, [i, j], n, [j, i])
        assert (zipped.left, zipped.middle, zipped.right) == ([i, j], n, [j, i])
        assert zipped.seconds == list(zipped.results)[2:]
        batch = Shop.BatchOp([[i], [], [j, n]])
        assert (batch.groups, batch.counts) == ([[i], [], [j, n]], [1, 0, 2])
        assert Shop.CountOp(i, [j]).results_ == [j]
        quiet, loud = Shop.TuneOp(1, []), Shop.TuneOp(1, [2], loud=True)
        assert (quiet.loud, loud.loud, loud.mode) == (False, True, "off")
    assert module.operation.verify()
    assert "<{level = 1 : i32, loud = false, mode" in generic(module)
    assert str(Goods.PriceAttr.get(5, type=i.type)) == "#goods.price<5> : i32"


def check(field, type):
    sizes = ", ".join(str(int(field == each)) for each in ("fixed", "flat", "even"))
    return function(
        f'"shop.check"(%x) <{{operandSegmentSizes = array<i32: {sizes}>}}> : ({type}) -> ()', f"%x: {type}"
    )


@pytest.mark.parametrize(
    ("field", "accepted", "rejected"),
    [
        ("fixed", "tensor<2xf32> tensor<ui8>", "tensor<?xf32> tensor<*xf32> tensor<2xi8> vector<2xf32> f32"),
        (
            "flat",
            "tensor<?xcomplex<f32>> tensor<1x2xcomplex<f32>>",
            "tensor<complex<f32>> tensor<2xcomplex<f64>>",
        ),
        ("even", "i7 i8", "f32"),
    ],
)
def test_a_constraint_checks_all_that_is_not_cpp(Shop, field, accepted, rejected):
    for type in accepted.split():
        check(field, type)
    for type in rejected.split():
        with pytest.raises(ir.MLIRError, match=f"'{field}'.* must be"):
            check(field, type)


NO_OPERANDS = "operandSegmentSizes = array<i32: 0, 0, 0>"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"shop.ad"() : () -> ()', "unregistered operation 'shop.ad'"),
        ('"goods.pack"() {k = !goods.crat<1>} : () -> ()', "dialect 'goods' has no type 'crat'"),
        (
            "%0 = shop.sell fine %c from 0 : " + CRATE,
            "'from' must be 32-bit signless integer attribute whose",
        ),
        ("%0 = shop.sell fine %c from 10 : " + CRATE, "'from' must be"),
        ("%0 = shop.sell best %c from 1 : " + CRATE, "one of plain, fine"),
        (f'"shop.check"() <{{{NO_OPERANDS}, sizes = [1]}}> : () -> ()', "at least 2 elements"),
        (f'"shop.check"() <{{{NO_OPERANDS}, kind = i8}}> : () -> ()', "type attribute of floating-point"),
        ('"shop.zip"(%i, %n) : (i32, index) -> ()', "requires the operands (left..., middle, right...)"),
        ('"shop.batch"(%i) <{counts = array<i32: 2>}> : (i32) -> ()', "to share the 1 operands of 'groups'"),
        ('"shop.shift"() ({}) : () -> ()', "to have one block"),
        ("scf.execute_region { shop.yield }", "expects parent op 'shop.shift' or 'func.func'"),
        ("%0 = shop.halve %i 2 : i32", "write it in the generic form"),
    ],
)
def test_what_the_file_rules_out_is_refused(Shop, text, message):
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        function(text)


def test_dead_ops_go_only_if_the_file_says_that_they_may(Shop):
    module = function(
        """%0 = shop.add %i, %j : i32
        %m = "shop.alloc"() : () -> memref<i32>
        %1 = "shop.peek"(%m) : (memref<i32>) -> i32
        %2 = "shop.ring"() : () -> i32
        %3 = "shop.maybe"() : () -> i32
        %4 = "shop.risk"() : () -> i32"""
    )
    PassManager.parse("builtin.module(canonicalize)").run(module.operation)
    assert [op.OPERATION_NAME for op in ops_of(module)] == ["shop.ring", "shop.maybe"]


def test_an_op_is_not_hoisted_if_cpp_would_decide(Shop):
    module = function(
        """scf.for %k = %n to %n step %n {
          %0 = shop.add %i, %j : i32
          %1 = "shop.risk"() : () -> i32
        }"""
    )
    PassManager.parse("builtin.module(loop-invariant-code-motion)").run(module.operation)
    assert [op.OPERATION_NAME for op in ops_of(module)] == ["shop.add", "scf.for"]


def test_functions_and_successors(Shop):
    module = ir.Module.parse("shop.func @f(%x: i32) {\n shop.go ^a, ^a\n^a:\n shop.go\n}")
    (func,) = module.body.operations
    assert lathe.analysis.has_trait(func, lathe.FunctionOpInterface)
    assert len(func.body.blocks[0].operations[0].places) == 2


def test_the_opaque_pieces_are_listed(Shop, Goods):
    pieces = {(each.subject, each.piece) for each in lathe.opaque_pieces(Shop) + lathe.opaque_pieces(Goods)}
    assert pieces == {
        ("shop.add", "its folder"),
        ("shop.add", "its verifier"),
        ("shop.sell", "the default of 'delay'"),
        ("shop.check", "a constraint on 'even'"),
        ("shop.maybe", "its effects"),
        ("shop.risk", "ConditionallySpeculatable"),
        ("shop.func", "its syntax (C++ parses and prints it)"),
        ("shop.halve", "InferTypeOpInterface"),
        ("shop.halve", "its syntax (custom<Fraction>)"),
        ("shop.haggle-over", "its syntax (C++ parses and prints it)"),
        ("#goods.recipe", "its syntax (C++ parses and prints it)"),
        ("!goods.blend", "its syntax (C++ parses and prints it)"),
    }
