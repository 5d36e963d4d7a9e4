import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from converting import (
    add_then_mul,
    becomes,
    failure,
    llvm_target,
    mapping,
    on_addi,
    structure,
    typed_target,
    without,
)
from rewriting import codes, function, names

pytestmark = pytest.mark.usefixtures("context")
add_to_sub = becomes(arith.AddIOp, arith.SubIOp)


def test_no_pattern_names_the_set_that_has_one():
    module, patterns = add_then_mul(), [lathe.conversion_patterns("func-to-llvm")]
    finding = failure(module, llvm_target(), patterns)
    assert (finding.code, finding.pattern) == ("no-pattern", None)
    assert "'arith.addi'" in finding.summary
    assert 'conversion_patterns("arith-to-llvm")' in finding.help
    lathe.apply_full_conversion(module, llvm_target(), [patterns, lathe.conversion_patterns("arith-to-llvm")])


def test_no_pattern_and_no_set():
    assert "add a pattern for 'builtin.module'" in failure(add_then_mul(), lathe.ConversionTarget(), []).help


def test_each_pattern_that_declined_gives_its_reason():
    def picky(op, adaptor, rewriter):
        return rewriter.no_match("the operands differ")

    def silent(op, adaptor, rewriter):
        pass

    x = lathe.var("x")
    rule = lathe.rule("twice", lathe.op("arith.addi", x, x), x)
    patterns = [on_addi(silent, lathe.TypeConverter(), name="typed"), rule, on_addi(silent), on_addi(picky)]
    finding = failure(add_then_mul(), without("arith.addi"), patterns)
    assert (finding.code, finding.pattern) == ("patterns-declined", "picky")
    reasons = ["the operands differ", "without a reason", "tree does not match", "no conversion for i32"]
    for name, reason, note in zip(
        ["picky", "silent", "twice", "typed"], reasons, finding.notes[1:], strict=True
    ):
        assert f"'{name}' (test_conversion_findings.py:" in note
        assert reason in note
    assert "add_conversion(lambda t: t)" in finding.help


def test_a_pattern_of_mlir_declines_several_values():
    converter, target = lathe.LLVMTypeConverter(), without("arith.addi")
    converter.add_conversion(lambda t: [ir.IntegerType.get_signless(16)] * 2 if str(t) == "i32" else None)
    finding = failure(
        add_then_mul(), target, lathe.conversion_patterns("arith-to-llvm", type_converter=converter)
    )
    assert finding.code == "patterns-declined"
    assert "does not support 1:N" in finding.message


def test_the_chain_leads_to_the_op_that_is_stuck():
    def never(op, adaptor, rewriter):
        return rewriter.no_match("not today")

    patterns = [
        add_to_sub,
        becomes(arith.SubIOp, arith.XOrIOp),
        lathe.conversion_pattern(arith.XOrIOp)(never),
    ]
    finding = failure(add_then_mul(), without("arith.addi", "arith.subi", "arith.xori"), patterns)
    assert (finding.code, finding.pattern) == ("generated-illegal", "addi_to_subi")
    links = [
        "'arith.addi' -> pattern 'addi_to_subi'",
        "'arith.subi' -> pattern 'subi_to_xori'",
        "'arith.xori' is",
    ]
    assert all(note.startswith(link) for note, link in zip(finding.notes, links, strict=False))
    assert "not today" in finding.notes[-1]


def test_a_folder_can_make_the_illegal_op():
    module, target = function("%r = arith.subi %a, %a : i32"), without("arith.subi", "arith.constant")
    finding = failure(module, target, [])
    assert finding.code == "generated-illegal"
    assert "the folder of 'arith.subi' led to 'arith.constant'" in finding.summary


def test_a_generated_op_that_is_merely_unknown():
    module, target = add_then_mul(), without("arith.addi", unknown_is_legal=False)
    finding = failure(module, target, add_to_sub, lathe.apply_partial_conversion)
    assert finding.code == "generated-illegal"
    assert "unknown is not legal" in finding.message
    assert 'target.add_legal_op("arith.subi")' in finding.help
    target.add_legal_op("arith.subi")
    assert lathe.apply_partial_conversion(module, target, add_to_sub).changed


def test_a_partial_conversion_warns_once_of_patterns_that_came_to_nothing():
    module = function(
        "%0 = arith.addi %a, %b : i32\n%1 = arith.addi %0, %b : i32\n%r = arith.addi %1, %b : i32"
    )
    config = lathe.ConversionConfig(folding_mode="never")
    report = lathe.apply_partial_conversion(module, lathe.ConversionTarget(), add_to_sub, config)
    assert [(finding.code, finding.severity) for finding in report.findings] == [
        ("generated-illegal", "warning")
    ]
    assert "2 more ops" in report.explain()
    assert not report.changed


def test_a_pattern_that_rewires_the_users_and_leaves_its_root():
    def rewire(op, adaptor, rewriter):
        rewriter.replace_all_uses_with(op.result, arith.subi(adaptor.lhs, adaptor.rhs))

    finding = failure(add_then_mul(), without("arith.addi"), on_addi(rewire))
    assert (finding.code, finding.pattern) == ("patterns-declined", "rewire")
    assert "left it in place" in finding.summary
    assert "rewriter.replace_op(op, values)" in finding.help


def test_a_pattern_that_reads_the_operands_of_the_op():
    def careless(op, adaptor, rewriter):
        rewriter.replace_op(op, arith.extsi(ir.IntegerType.get_signless(64), op.lhs))

    converter = mapping(i32="i64")
    target = typed_target(converter)
    target.add_legal_op(arith.ExtSIOp)
    module = function("%r = arith.addi %a, %b : i32")
    finding = failure(module, target, [on_addi(careless, converter), structure(converter)])
    assert (finding.code, finding.pattern) == ("leftover-cast", "careless")
    assert "from i64 to i32" in finding.summary
    assert "'func.func'" in finding.notes[0]
    assert "'arith.extsi'" in finding.notes[1]
    assert "read operands from the adaptor" in finding.help


def test_a_signature_that_keeps_its_old_types():
    module, converter = (
        ir.Module.parse("func.func @f(%a: i32) { %0 = arith.addi %a, %a : i32 return }"),
        mapping(i32="i64"),
    )
    pattern = becomes(arith.AddIOp, arith.MulIOp, converter)
    finding = failure(module, without("arith.addi"), pattern)
    assert finding.code == "leftover-cast"
    assert "block argument of 'func.func'" in finding.message
    assert "is_signature_legal" in finding.help
    assert '"function-types"' in finding.help
    assert '"function-types"' in failure(module, typed_target(converter), pattern).help
    lathe.apply_full_conversion(module, typed_target(converter), [pattern, structure(converter)])
    assert "i32" not in str(module)


def test_a_user_that_was_not_converted():
    converter = mapping(i32="i64")
    converter.add_target_materialization(lambda type, inputs: arith.extsi(type, inputs[0]))
    finding = failure(add_then_mul(), without("arith.addi"), becomes(arith.AddIOp, arith.SubIOp, converter))
    assert (finding.code, finding.pattern) == ("leftover-cast", None)
    assert "i64 comes from 'arith.subi'" in finding.notes[0]
    assert "i32 is used by 'arith.muli'" in finding.notes[1]
    assert "add_source_materialization" in finding.help


def test_invalid_ir_is_blamed_on_its_pattern_and_undone():
    def lopsided(op, adaptor, rewriter):
        rewriter.replace_op(op, rewriter.create("arith.subi", [adaptor.lhs], [op.result.type]))

    patterns = [on_addi(lopsided), becomes(arith.MulIOp, arith.XOrIOp)]
    finding = failure(add_then_mul(), without("arith.addi", "arith.muli"), patterns)
    assert (finding.code, finding.pattern) == ("invalid-ir", "lopsided")


def test_invalid_ir_from_a_pattern_of_mlir_is_undone_too():
    module = ir.Module.parse("""
        func.func @f(%c: i1, %m: memref<i1>) {
          affine.for %i = 0 to 4 { scf.if %c { memref.store %c, %m[] : memref<i1> } }
          return
        }""")
    assert failure(module, without("scf.if"), lathe.conversion_patterns("scf-to-cf")).code == "invalid-ir"


def test_a_type_that_was_set_in_place_cannot_be_rolled_back():
    def retype(op, adaptor, rewriter):
        with rewriter.modify_in_place(op):
            op.result.set_type(ir.IndexType.get())

    def only_i32(op, adaptor, rewriter):
        if str(op.result.type) == "i32":
            add_to_sub(op, adaptor, rewriter)

    module = add_then_mul()
    finding = failure(module, without("arith.addi"), [on_addi(retype, benefit=2), on_addi(only_i32)])
    assert (finding.code, finding.pattern) == ("generated-illegal", "retype")
    assert codes(lathe.apply_full_conversion(module, without("arith.addi"), add_to_sub)) == []
    assert names(module) == ["arith.subi", "arith.muli"]
