"""Conversions that see a value, and conversions of the attributes in types."""

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from converting import llvm_target, mapping, on_addi, structure, typed_target, without
from rewriting import find, function, names

pytestmark = pytest.mark.usefixtures("context")


def widening_marked():
    """Widens the results of ops with the attribute `wide`."""
    converter = mapping()

    @converter.add_value_conversion
    def widen(value):
        if isinstance(value, ir.OpResult) and "wide" in value.owner.attributes:
            return ir.IntegerType.get_signless(64)

    return converter


MARKED = "%0 = arith.addi %a, %b {wide} : i32\n%r = arith.muli %0, %b : i32"


class TestValues:
    def test_values_of_one_type_can_differ(self):
        module, converter = function(MARKED), widening_marked()
        add, mul = find(module, "arith.addi"), find(module, "arith.muli")
        assert [str(t) for t in converter.convert_types([add.result, mul.result, add.result.type])] == [
            "i64",
            "i32",
            "i32",
        ]
        assert [converter.is_legal(each) for each in (add.result, mul.result, mul, add.result.type)] == [
            False,
            True,
            False,
            True,
        ]

    def test_answers_are_not_cached(self):
        module, converter = function(MARKED), widening_marked()
        add = find(module, "arith.addi")
        assert not converter.is_legal(add.result)
        del add.attributes["wide"]
        assert converter.is_legal(add.result)

    def test_the_function_added_last_is_asked_first(self):
        converter, module = widening_marked(), function(MARKED)
        converter.add_conversion(lambda t: [t, t])
        assert len(converter.convert_type(find(module, "arith.addi").result)) == 2

    def test_the_adaptor_follows_them(self):
        converter, seen = widening_marked(), []
        converter.add_target_materialization(lambda type, inputs: arith.extsi(type, inputs[0]))

        @lathe.conversion_pattern(arith.MulIOp, converter)
        def wide_product(op, adaptor, rewriter):
            seen.extend(str(value.type) for value in adaptor.operands)
            product = arith.MulSIExtendedOp(adaptor.lhs, arith.extsi(adaptor.lhs.type, adaptor.rhs))
            rewriter.replace_op(op, arith.trunci(op.result.type, product.low))

        module = function(MARKED)
        lathe.apply_full_conversion(module, without("arith.muli"), wide_product)
        assert seen == ["i64", "i32"]
        assert list(lathe.compare_results(function(MARKED), module, inputs=20).compared) == ["f"]

    def test_the_arguments_of_a_converted_block_are_seen_in_their_new_place(self):
        converter, owners = mapping(i8="i16"), []

        @converter.add_value_conversion
        def look(value):
            if isinstance(value, ir.BlockArgument):
                owners.append(value.owner.owner.operation.name)

        def subtract(op, adaptor, rewriter):
            rewriter.replace_op(op, arith.subi(adaptor.lhs, adaptor.rhs))

        module, target = (
            function("%0 = arith.addi %c, %c : i8\n%r = arith.addi %a, %a : i32", "%a: i32, %c: i8"),
            typed_target(converter),
        )
        target.add_illegal_op(arith.AddIOp)
        never = lathe.ConversionConfig(folding_mode="never")
        lathe.apply_full_conversion(
            module, target, [structure(converter), on_addi(subtract, converter)], never
        )
        assert (set(owners), names(module)) == ({"func.func"}, ["arith.subi"] * 2)
        assert "i8" not in str(module)

    def test_the_regions_of_an_op_follow_them(self):
        converter = mapping()
        converter.add_value_conversion(
            lambda v: [] if isinstance(v, ir.BlockArgument) and not list(v.uses) else None
        )

        @lathe.conversion_pattern("func.func")
        def drop_unused(op, adaptor, rewriter):
            entry = rewriter.convert_region_types(op.body, converter)
            with rewriter.modify_in_place(op):
                type = ir.FunctionType.get(list(entry.arguments.types), op.type.results)
                op.attributes["function_type"] = ir.TypeAttr.get(type)

        module, target = function("%r = arith.addi %b, %b : i32"), without()
        target.add_dynamically_legal_op("func.func", lambda op: len(op.type.inputs) == 1)
        lathe.apply_full_conversion(module, target, drop_unused)
        assert lathe.jit(module).call("f", 4) == 8

    @pytest.mark.parametrize(
        ("slip", "error"),
        [
            (lambda value: 1 / 0, ZeroDivisionError),
            (lambda value: value, lathe.UsageError),
            (lambda value: next(iter(value.uses)).owner.erase(), lathe.UsageError),
        ],
        ids=["raises", "returns no type", "changes the IR"],
    )
    def test_a_slip_raises_and_changes_nothing(self, slip, error):
        converter, module = mapping(), function("%0 = arith.addi %a, %b : i32\n%r = arith.ori %a, %b : i32")
        converter.add_value_conversion(slip)
        before, pattern = str(module), on_addi(lambda op, adaptor, rewriter: rewriter.erase_op(op), converter)
        with pytest.raises(error):
            lathe.apply_full_conversion(module, without("arith.addi"), pattern)
        assert str(module) == before


class TestAttributes:
    SOURCE = """func.func @f(%m: memref<i32, "shared">) -> i32 {
        %r = memref.load %m[] : memref<i32, "shared">
        return %r : i32 }"""

    def test_a_memory_space_becomes_an_address_space(self):
        converter, module = lathe.LLVMTypeConverter(), ir.Module.parse(self.SOURCE)
        patterns = lathe.conversion_patterns("func-to-llvm", "memref-to-llvm", type_converter=converter)
        with pytest.raises(lathe.RewriteError):
            lathe.apply_full_conversion(module, llvm_target(), patterns)

        @converter.add_type_attribute_conversion
        def shared(type, space):
            if isinstance(type, ir.MemRefType) and space == ir.StringAttr.get("shared"):
                return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 3)

        lathe.apply_full_conversion(module, llvm_target(), patterns)
        assert "!llvm.ptr<3> -> i32" in str(module)

    def test_your_own_conversions_can_ask(self):
        converter, type = lathe.TypeConverter(), ir.Type.parse('tensor<2xi8, "a">')
        a, b, c = map(ir.StringAttr.get, "abc")
        converter.add_type_attribute_conversion(lambda type, attribute: b if attribute == a else None)
        assert [converter.convert_type_attribute(type, each) for each in (a, b)] == [b, None]
        converter.add_type_attribute_conversion(lambda type, attribute: c)
        converter.add_conversion(
            lambda t: ir.RankedTensorType.get(
                t.shape, t.element_type, converter.convert_type_attribute(t, t.encoding)
            )
        )
        assert str(converter.convert_type(type)) == 'tensor<2xi8, "c">'

    @pytest.mark.parametrize(
        "answer", [lambda: 3, lambda: ir.UnitAttr.get(ir.Context())], ids=["int", "foreign"]
    )
    def test_a_wrong_answer_raises(self, answer):
        converter = lathe.TypeConverter()
        converter.add_type_attribute_conversion(lambda type, attribute: answer())
        with pytest.raises(lathe.UsageError, match=r"ir\.Attribute|another context"):
            converter.convert_type_attribute(ir.IndexType.get(), ir.UnitAttr.get())

    def test_a_function_with_other_parameters_is_refused(self):
        with pytest.raises(lathe.UsageError, match="type, attribute"):
            lathe.TypeConverter().add_type_attribute_conversion(lambda attribute: None)
