"""Small IR, targets and patterns that the tests of conversions share."""

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from rewriting import function

STRUCTURE = ("function-types", "call-types", "return-types", "scf-types", "branch-types")


def add_then_mul():
    return function("%0 = arith.addi %a, %b : i32\n%r = arith.muli %0, %b : i32")


def without(*illegal, unknown_is_legal=True):
    target = lathe.ConversionTarget()
    target.add_illegal_op(*illegal)
    if unknown_is_legal:
        target.mark_unknown_op_dynamically_legal(lambda op: True)
    return target


def llvm_target():
    target = lathe.ConversionTarget()
    target.add_legal_dialect("llvm")
    target.add_legal_op("builtin.module")
    return target


def mapping(**types):
    """A converter such as `mapping(i32="i64")`. A list gives 1:N, and other types stay."""

    def convert(type):
        new = types.get(str(type), str(type))
        return ir.Type.parse(new) if isinstance(new, str) else [ir.Type.parse(each) for each in new]

    converter = lathe.TypeConverter()
    converter.add_conversion(convert)
    return converter


def typed_target(converter):
    """All ops are legal that have only converted types."""
    target = lathe.ConversionTarget()
    target.mark_unknown_op_dynamically_legal(converter.is_legal)
    target.add_dynamically_legal_op("func.func", lambda op: converter.is_signature_legal(op.type))
    return target


def structure(converter):
    return lathe.conversion_patterns(*STRUCTURE, type_converter=converter)


def becomes(old, new, converter=None, **options):
    """A pattern from one binary op to another."""

    def replace(op, adaptor, rewriter):
        rewriter.replace_op(op, new(adaptor.lhs, adaptor.rhs))

    name = f"{old.OPERATION_NAME}_to_{new.OPERATION_NAME}".replace("arith.", "")
    return lathe.conversion_pattern(old, converter, name=name, **options)(replace)


def on_addi(body, converter=None, **options):
    return lathe.conversion_pattern(arith.AddIOp, converter, **options)(body)


def failure(module, target, patterns, driver=lathe.apply_full_conversion, **options):
    """Returns the one finding of a conversion that must fail and change nothing."""
    before = str(module)
    with pytest.raises(lathe.RewriteError) as raised:
        driver(module, target, patterns, **options)
    assert str(module) == before
    assert not raised.value.report.changed
    (finding,) = raised.value.report.findings
    return finding
