"""A notebook's cell can be run again, and slips in a definition are refused with the fix."""

import copy
import pickle
from collections.abc import Sequence

import cloudpickle
import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

OP = "class Use(D.Operation, name='use'):\n    {}\n"
TYPE = "class Box(D.Type, name='box'):\n    {}\n"


@pytest.fixture
def cell():
    """Runs code as a notebook does, and returns the notebook's variables."""
    namespace = {"__name__": "__main__", "lathe": lathe, "ir": ir}

    def cell(text):
        exec(compile(text, "<cell>", "exec"), namespace)
        return namespace

    cell("class D(lathe.Dialect, name='d'): ...")
    return cell


def test_an_op_is_redefined_for_new_contexts(cell):
    with ir.Context() as old, ir.Location.unknown():
        first = cell(OP.format("n: int") + "D.load()")["Use"]
        names = cell(OP.format("word: str"))
        assert first(3).n == 3
        for slip in names["D"].load, lambda: names["Use"]("a"):
            with pytest.raises(lathe.UsageError, match=r"earlier definition of 'd\.use'.*new ir\.Context"):
                slip()
    with ir.Context(), ir.Location.unknown():
        names["D"].load()
        assert names["Use"]("a").word == "a"
        with pytest.raises(lathe.UsageError, match=r"another definition of 'd\.use'"):
            first(3)
    assert ir.Operation.parse('"d.use"() {n = 1} : () -> ()', context=old).n == 1


def test_an_op_that_names_a_redefined_type_must_follow_it(cell):
    for text in TYPE.format("pass"), OP.format("x: lathe.Result[Box]"), TYPE.format("size: int"):
        dialect = cell(text)["D"]
    with pytest.raises(lathe.UsageError, match="Use: Box was defined again since"):
        dialect.load(ir.Context())
    cell(OP.format("x: lathe.Result[Box]"))
    with ir.Context():
        dialect.load()
        assert ir.Operation.parse('"d.use"() : () -> !d.box<2>').x.type.size == 2


def test_a_name_that_is_used_twice_is_still_refused(cell):
    with pytest.raises(lathe.UsageError, match="already defines"):
        cell(OP.format("pass") * 2)
    with pytest.raises(lathe.UsageError, match="already defines"):
        cell("class Other(D.Operation, name='use'): ...")


def test_a_pass_is_redefined(cell, context):
    for word in "old", "new":
        names = cell(f"calls = []\n@lathe.register_pass('of-a-cell')\ndef run(op): calls.append('{word}')")
    PassManager.parse("any(of-a-cell)").run(ir.Module.parse("").operation)
    assert names["calls"] == ["new"]
    with pytest.raises(lathe.UsageError, match="already registered"):
        cell("@lathe.register_pass('of-a-cell')\ndef other(op): ...")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Operand[ir.F32Type], r"Operand\[ir.F32Type\]"),
        (Sequence[Result], r".*Sequence\[Result\]"),
        (ir.Region, "ir.Region"),
        (ir.IntegerAttr | None, r"ir.IntegerAttr \| None"),
        (int, "int"),
    ],
)
def test_a_field_with_an_equals_sign_is_refused(cell, value, shown):
    cell("")["value"] = value
    with pytest.raises(lathe.UsageError, match=f"write a colon, as in 'x: {shown}'"):
        cell(OP.format("x = value"))


def test_a_canonicalize_method_is_refused(cell):
    with pytest.raises(lathe.UsageError, match="get_canonicalization_patterns"):
        cell(OP.format("def canonicalize(self, rewriter): ..."))


@pytest.mark.parametrize("call", ["Box()", "Box(3)", "Box(size=3)", "Box(ir.IndexType.get())"])
def test_calling_a_type_class_points_to_get(cell, context, call):
    with pytest.raises((TypeError, ValueError), match=r"call Box\.get"):
        cell(TYPE.format("size: int") + f"D.load()\n{call}")


PATTERNS = """
converter = lathe.TypeConverter()
converter.add_conversion(lambda type: type)

@lathe.pattern("arith.addi")
def first(op, rewriter):
    rewriter.replace_op(op, op.operands[0])

@lathe.conversion_pattern("arith.muli", converter)
def second(op, adaptor, rewriter):
    rewriter.replace_op(op, adaptor.operands[1])
"""
APPLY = """
import pickle
with ir.Context():
    module = ir.Module.parse('''func.func @f(%a: i8, %b: i8) -> i8 {
        %0 = arith.addi %a, %b : i8  %1 = arith.muli %b, %0 : i8  return %1 : i8 }''')
    target = lathe.ConversionTarget()
    target.add_illegal_dialect("arith")
    lathe.apply_partial_conversion(module, target, pickle.loads(open("patterns.pickle", "rb").read()))
    print("return %arg0" in str(module))
"""


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_a_decorated_pattern_reaches_another_process_as_its_function_would(script, pickler):
    dump = f"open('patterns.pickle', 'wb').write(__import__('{pickler.__name__}').dumps([first, second]))"
    script(PATTERNS + dump)
    assert script(PATTERNS * (pickler is pickle) + APPLY) == "True\n"


def test_a_pattern_of_a_local_function_can_be_copied():
    assert copy.copy(lathe.pattern("arith.addi", name="local")(lambda op, rewriter: None)).name == "local"
