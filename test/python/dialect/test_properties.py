"""Attributes are properties, however text and bytecode have them."""

import io
from collections.abc import Sequence
from pathlib import Path

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

STORED = Path(__file__).parent / "stored"


def generic(module):
    return module.operation.get_asm(print_generic_op_form=True)


def bytecode(module):
    file = io.BytesIO()
    module.operation.write_bytecode(file)
    return file.getvalue()


def define():
    class D(lathe.Dialect, name="d"): ...

    class Count(D.Operation, name="count", traits=[lathe.Pure]):
        n: int
        step: int = 1
        label: str | None
        result: Result[ir.IndexType]

    class Pair(D.Operation, name="pair"):
        first: Sequence[Operand]
        second: Sequence[Operand]

    class Short(D.Operation, name="short", assembly_format="$n prop-dict attr-dict"):
        n: int
        label: str | None

    D.load()
    return Count


@pytest.mark.parametrize("written", ["<{n = 1}> {d.note}", "{n = 1, d.note}", "<{step = 1}> {n = 1, d.note}"])
def test_both_forms_are_read(context, written):
    define()
    module = ir.Module.parse(f'"d.count"() {written} : () -> index')
    assert '"d.count"() <{n = 1 : i64, step = 1 : i64}> {d.note} :' in str(module)
    assert str(ir.Module.parse(bytecode(module))) == str(module) == str(module.operation.clone())


class TestProperties:
    @pytest.fixture(autouse=True)
    def Count(self, context):
        return define()

    def test_segment_sizes_may_be_properties(self):
        module = ir.Module.parse("""
          %0 = "d.count"() <{n = 1}> : () -> index
          "d.pair"(%0, %0, %0) <{operandSegmentSizes = array<i32: 1, 2>}> : (index, index, index) -> ()
        """)
        assert len(module.body.operations[1].second) == 2

    def test_the_accessors_change_them(self, Count):
        op = Count(3, label="a")
        op.n, op.label = 4, None
        assert (op.n, op.label, sorted(op.attributes)) == (4, None, ["n", "step"])

    def test_cse_tells_ops_apart_by_them(self, run_passes, op_names):
        source = "".join(f'%{i} = "d.count"() <{{n = {n}}}> : () -> index\n' for i, n in enumerate([1, 2, 1]))
        source += (
            '"d.pair"(%0, %1, %2) <{operandSegmentSizes = array<i32: 3, 0>}> : (index, index, index) -> ()'
        )
        assert op_names(run_passes(source, "cse")) == ["d.count", "d.count", "d.pair"]

    def test_a_failed_conversion_restores_them(self, Count):
        module = ir.Module.parse('%0 = "d.count"() <{n = 1}> : () -> index')
        before = str(module)

        @lathe.conversion_pattern(Count)
        def increment(op, adaptor, rewriter):
            with rewriter.modify_in_place(op):
                op.n += 1

        target = lathe.ConversionTarget()
        target.add_illegal_op(Count)
        with pytest.raises(lathe.RewriteError):
            lathe.apply_partial_conversion(
                module, target, [increment], lathe.ConversionConfig(folding_mode="never")
            )
        assert str(module) == before

    def test_upstream_infers_with_them(self):
        attributes = {"n": ir.Attribute.parse("1"), "d.note": ir.UnitAttr.get()}
        op = ir.Operation.create("d.count", attributes=attributes, infer_type=True)
        assert (str(op.result.type), op.opview.n) == ("index", 1)

    def test_prop_dict(self):
        assert 'd.short 1 <{label = "a"}> {d.note}' in str(ir.Module.parse('d.short 1 {label = "a", d.note}'))
        assert ir.Operation.parse('d.short 1 <{label = "a"}>').label == "a"

    @pytest.mark.parametrize(
        ("source", "message"),
        [
            ('"d.count"() <{n = 1, m = 2}> : () -> index', "the op has no attribute 'm'"),
            ('"d.count"() <{n = "one"}> : () -> index', "attribute 'n' must be a 64-bit integer"),
            ('"d.count"() <[1]> : () -> index', "expected a dictionary of properties"),
            ("d.short 1 <{m = 2}>", "the op has no attribute 'm'"),
        ],
    )
    def test_wrong_properties(self, invalid, source, message):
        with invalid(message):
            ir.Module.parse(source)

    def test_bytecode_goes_through_a_tool_without_the_dialect(self):
        module = ir.Module.parse('"d.count"() <{n = 7}> {d.note} : () -> index')
        with ir.Context() as other:
            other.allow_unregistered_dialects = True
            passed_on = bytecode(ir.Module.parse(bytecode(module)))
        assert str(ir.Module.parse(passed_on)) == str(module)


@pytest.mark.parametrize("name", ["custom.mlir", "generic.mlir", "bytecode.mlirbc"])
@pytest.mark.parametrize("release", ["43981b3", "e8ef36f-dictionary", "e8ef36f-properties"])
def test_what_a_release_stored(context, import_file, name, release):
    import_file(STORED / "store.py").Store.load()
    module = ir.Module.parse((STORED / release / name).read_bytes())
    assert str(module) == (STORED / "e8ef36f-properties/custom.mlir").read_text()
    assert generic(module) == (STORED / "e8ef36f-properties/generic.mlir").read_text()
