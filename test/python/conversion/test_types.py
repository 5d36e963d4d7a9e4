import pytest
from mlir import ir
from mlir.dialects import arith, func, scf

import mlir_lathe as lathe
from converting import add_then_mul, becomes, failure, llvm_target, mapping, structure, typed_target, without
from rewriting import find, function, names

pytestmark = pytest.mark.usefixtures("context")


def parse(*texts):
    return [ir.Type.parse(text) for text in texts]


def test_the_last_conversion_is_asked_first():
    i1, i8, i32, f32 = parse("i1", "i8", "i32", "f32")
    converter = lathe.TypeConverter()
    assert converter.convert_type(i32) is None
    converter.add_conversion(lambda t: t if isinstance(t, ir.IntegerType) else None)
    converter.add_conversion(lambda t: [i8, i8] if t == i32 else [] if t == i1 else None)
    assert [converter.convert_type(t) for t in (i1, i8, i32, f32)] == [[], i8, [i8, i8], None]
    assert converter.convert_types([i1, i8, i32]) == [i8] * 3
    assert converter.convert_types([i8, f32]) is None


def test_is_legal_takes_whatever_has_types():
    module = add_then_mul()
    f, add = find(module, "func.func"), find(module, "arith.addi")
    things = [add.result.type, add.result, add, add.operands, f.entry_block, f.body, f.regions]
    assert [mapping().is_legal(thing) for thing in things] == [True] * 7
    assert [mapping(i32="i64").is_legal(thing) for thing in things] == [False] * 7
    assert mapping().is_signature_legal(f.type)
    assert not mapping(i32="i64").is_signature_legal(f.type)


def test_an_answer_that_was_cut_short_is_not_cached():
    failures = [KeyError()]

    def flaky(type):
        if failures:
            raise failures.pop()
        return ir.F32Type.get()

    converter = mapping()
    converter.add_conversion(flaky)
    with pytest.raises(KeyError):
        converter.convert_type(ir.IndexType.get())
    assert converter.convert_type(ir.IndexType.get()) == ir.F32Type.get()


FLOW = """
func.func private @g(f32, i1) -> f32
func.func @f(%x: f32, %c: i1, %n: i32) -> f32 {
  %0 = scf.if %c -> f32 { scf.yield %x : f32 } else { scf.yield %x : f32 }
  cf.cond_br %c, ^call(%0, %c : f32, i1), ^end(%x : f32)
^call(%y: f32, %d: i1):
  %1 = call @g(%y, %d) : (f32, i1) -> f32
  cf.switch %n : i32, [default: ^end(%1 : f32), 1: ^call(%1, %d : f32, i1)]
^end(%z: f32):
  return %z : f32
}
"""


@pytest.mark.parametrize(
    ("new", "signature"),
    [("f64", "(f64, i1) -> f64"), (["i8", "i16"], "(i8, i16, i1) -> (i8, i16)"), ([], "(i1)\n")],
    ids=["1:1", "1:N", "dropped"],
)
def test_the_ready_made_patterns_carry_types_through_control_flow(new, signature):
    module, converter = ir.Module.parse(FLOW), mapping(f32=new)
    config = lathe.ConversionConfig(folding_mode="never")
    lathe.apply_full_conversion(module, typed_target(converter), structure(converter), config)
    assert f"@g{signature}" in str(module)
    assert "f32" not in str(module)


def widening():
    converter = mapping(i32="i64")
    return converter, becomes(arith.AddIOp, arith.SubIOp, converter)


def test_materializations_bridge_what_was_not_converted():
    module, (converter, pattern) = add_then_mul(), widening()
    originals = []
    converter.add_source_materialization(lambda type, inputs: arith.trunci(type, inputs[0]))
    converter.add_source_materialization(lambda type, inputs: None)

    @converter.add_target_materialization
    def extend(type, inputs, original_type):
        originals.append(str(original_type))
        return arith.extsi(type, inputs[0])

    lathe.apply_full_conversion(module, without("arith.addi"), pattern)
    assert names(module) == ["arith.extsi", "arith.extsi", "arith.subi", "arith.trunci", "arith.muli"]
    assert originals == ["i32", "i32"]


def test_a_target_materialization_can_give_several_values():
    @lathe.conversion_pattern(arith.AddIOp, converter := mapping(i32=["i8", "i16"]))
    def first(op, adaptor, rewriter):
        assert adaptor.flat_operands == [*adaptor.lhs, *adaptor.rhs]
        assert rewriter.get_remapped_value(op.lhs) == adaptor.lhs
        rewriter.replace_op_with_multiple(op, [adaptor.lhs])

    converter.add_target_materialization(lambda types, inputs: [arith.trunci(t, inputs[0]) for t in types])
    converter.add_source_materialization(lambda type, inputs: arith.extsi(type, inputs[1]))
    module = add_then_mul()
    lathe.apply_full_conversion(module, without("arith.addi"), first)
    assert "arith.addi" not in names(module)
    assert "unrealized" not in str(module)


def test_casts_can_stay_and_be_reconciled_later():
    module, (converter, pattern) = add_then_mul(), widening()
    config = lathe.ConversionConfig(build_materializations=False, attach_debug_materialization_kind=True)
    lathe.apply_partial_conversion(module, without("arith.addi"), pattern, config)
    assert str(module).count('__kind__ = "target"') == 2
    cast = find(module, "builtin.unrealized_conversion_cast")
    assert len(lathe.reconcile_unrealized_casts(module)) == 3

    target = typed_target(converter)
    target.add_legal_op("builtin.unrealized_conversion_cast")
    rest = [becomes(arith.MulIOp, arith.XOrIOp, converter), structure(converter)]
    lathe.apply_partial_conversion(module, target, rest, config)
    assert lathe.reconcile_unrealized_casts(module) == []
    assert names(module) == ["arith.subi", "arith.xori"]
    with pytest.raises(RuntimeError, match="invalidated"):
        str(cast)


def test_a_pattern_converts_the_regions_that_it_moves():
    converter = mapping(f32="f64")

    @lathe.conversion_pattern(scf.ForOp, converter)
    def loop(op, adaptor, rewriter):
        types = converter.convert_types(op.results.types)
        new = rewriter.create(scf.ForOp, adaptor.operands, types, regions=1)
        rewriter.inline_region_before(op.region, new.region)
        entry = rewriter.convert_region_types(new.region, converter)
        assert entry == new.body
        rewriter.replace_op(op, new)

    text = "%r = scf.for %i = %n to %n step %n iter_args(%x = %a) -> f32 { scf.yield %x : f32 }"
    module = function(text, "%a: f32, %n: index", "f32")
    target, config = typed_target(converter), lathe.ConversionConfig(folding_mode="never")
    loop = lathe.conversion_pattern(scf.ForOp, converter, benefit=2, name="loop")(loop)
    assert (
        lathe.apply_full_conversion(module, target, [loop, structure(converter)], config)
        .stats["loop"]
        .applied
    )
    assert "f32" not in str(module)


def test_a_signature_can_drop_split_and_add_arguments():
    @lathe.conversion_pattern(func.FuncOp)
    def reshape(op, adaptor, rewriter):
        i32, i8 = parse("i32", "i8")
        block = rewriter.apply_signature_conversion(op.entry_block, [i32, [], [i8, i8], i8])
        with rewriter.modify_in_place(op):
            op.function_type = ir.TypeAttr.get(ir.FunctionType.get(block.arguments.types, [i32]))

    module, target = function("%r = arith.addi %a, %a : i32", "%a: i32, %b: f32, %c: i16"), without()
    target.add_dynamically_legal_op(func.FuncOp, lambda op: len(op.arguments) == 4)
    lathe.apply_full_conversion(module, target, reshape)
    assert "(%arg0: i32, %arg1: i8, %arg2: i8, %arg3: i8)" in str(module)


def test_the_llvm_converter_takes_options_and_types_of_ours():
    class Mine(lathe.Dialect, name="mine"): ...

    class Token(Mine.Type, name="token"): ...

    Mine.load()
    converter = lathe.LLVMTypeConverter(index_bitwidth=32, use_bare_ptr_call_conv=True)
    patterns = lathe.PatternSet(lathe.conversion_patterns("func-to-llvm", type_converter=converter))
    module = ir.Module.parse("func.func private @f(!mine.token, index, memref<4xf32>)")
    assert failure(module, llvm_target(), patterns).code == "patterns-declined"
    converter.add_conversion(lambda t: ir.IntegerType.get_signless(8) if isinstance(t, Token) else None)
    lathe.apply_full_conversion(module, llvm_target(), patterns)
    assert "llvm.func @f(i8, i32, !llvm.ptr)" in str(module)
