import re
from collections.abc import Sequence
from typing import Annotated, TypeVar

import pytest
from mlir import ir
from mlir.dialects import arith
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

T = TypeVar("T")

SUM = """func.func @f(%x: i32, %wide: i64) -> i32 {
  %a = arith.constant 2 : i32
  %b = arith.constant 3 : i32
  %r = d.add %a, OPERAND : i32
  return %r : i32
}"""


def define_add(D, folder):
    class Add(
        D.Operation, name="add", traits=[lathe.Pure], assembly_format="$lhs `,` $rhs attr-dict `:` type($sum)"
    ):
        lhs: Operand[T]
        rhs: Operand[T]
        sum: Result[T]
        note: str | None
        fold = folder

    D.load()


def add_constants(op, adaptor):
    if adaptor.lhs is not None and adaptor.rhs is not None:
        return ir.IntegerAttr.get(op.sum.type, adaptor.lhs.value + adaptor.operands[1].value)
    return None


@pytest.mark.parametrize("pipeline", ["canonicalize", "sccp,cse"])
def test_a_folder_computes_a_constant(D, run_passes, op_names, pipeline):
    define_add(D, add_constants)
    folded = run_passes(SUM.replace("OPERAND", "%b"), pipeline)
    assert op_names(folded) == ["arith.constant"]
    assert "arith.constant 5 : i32" in str(folded)
    assert "d.add" in op_names(run_passes(SUM.replace("OPERAND", "%x"), pipeline))


def test_a_folder_forwards_an_operand(D, run_passes):
    define_add(D, lambda op, adaptor: op.rhs)
    assert "return %arg0 : i32" in str(run_passes(SUM.replace("OPERAND", "%x"), "canonicalize"))


def test_a_folder_changes_its_op_in_place_and_the_driver_stops(D, run_passes):
    def fold(op, adaptor):
        op.note = "seen"
        return op.sum

    define_add(D, fold)
    module = run_passes(SUM.replace("OPERAND", "%x"), "canonicalize{test-convergence}")
    assert 'note = "seen"' in str(module)


def test_a_folder_with_several_results(D, run_passes):
    class Pass(D.Operation, name="pass", traits=[lathe.Pure]):
        inputs: Sequence[Operand]
        outputs: Sequence[Result]

        def fold(self, adaptor):
            return [constant or value for constant, value in zip(adaptor.inputs, self.inputs, strict=True)]

    D.load()
    source = """func.func @f(%x: i8) -> (i8, i1) {
      %c = arith.constant true
      %r:2 = "d.pass"(%x, %c) : (i8, i1) -> (i8, i1)
      return %r#0, %r#1 : i8, i1
    }"""
    assert "return %arg0, %true" in str(run_passes(source, "canonicalize"))


def test_the_dialects_own_constant_is_preferred(D, run_passes, op_names):
    class Constant(
        D.Operation,
        name="constant",
        traits=[lathe.Pure, lathe.ConstantLike],
        assembly_format="$value attr-dict",
    ):
        value: Annotated[ir.IntegerAttr, T]
        result: Result[T]

    define_add(D, add_constants)
    source = SUM.replace("OPERAND", "%b").replace("arith.constant 2", "d.constant 2")
    module = run_passes(source, "canonicalize")
    assert op_names(module) == ["d.constant"]
    assert "d.constant 5 : i32" in str(module)


def other_context_attribute():
    with ir.Context():
        return ir.Attribute.parse("1 : i32")


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        (lambda op, _: 1 // 0, "ZeroDivisionError"),
        (
            lambda op, _: 5,
            "must return an ir.Attribute or an existing ir.Value for each result, or None, not int",
        ),
        (lambda op, _: [None], "not NoneType"),
        (lambda op, _: [], "returned 0 replacements for 1 results"),
        (lambda op, _: [op.lhs, op.rhs], "returned 2 replacements for 1 results"),
        (lambda op, _: op.rhs.owner.arguments[1], "a value of type 'i64' for a result of type 'i32'"),
        (
            lambda op, _: ir.Attribute.parse("5 : i64"),
            "'5 : i64' for a result of type 'i32', and no constant",
        ),
        (lambda op, _: ir.StringAttr.get("five"), "no constant op can hold that"),
        (lambda op, _: arith.constant(op.sum.type, 5), "A folder cannot build ops"),
        (lambda op, _: other_context_attribute(), "another context"),
    ],
)
def test_a_wrong_folder_fails_the_pipeline_and_changes_nothing(D, op_names, folder, message):
    define_add(D, folder)
    module = ir.Module.parse(SUM.replace("OPERAND", "%x"))
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        PassManager.parse("builtin.module(canonicalize)").run(module.operation)
    assert "d.add" in op_names(module)
    assert module.operation.verify()


def test_a_folder_cannot_return_a_value_that_comes_later(D, run_passes):
    define_add(D, lambda op, _: next(iter(op.sum.uses)).owner.result)
    source = SUM.replace("OPERAND", "%x").replace("return %r", "%s = arith.muli %r, %x : i32\nreturn %s")
    with pytest.raises(ir.MLIRError, match="not defined above the op"):
        run_passes(source, "canonicalize")


@pytest.mark.usefixtures("context")
@pytest.mark.parametrize(
    ("materialize", "outcome"),
    [
        (lambda value, type: arith.constant(type, value.value * 10), "arith.constant 50 : i32"),
        (lambda value, type: arith.ConstantOp(type, value), "arith.constant 5 : i32"),
        (lambda value, type: None, "d.add"),
        (lambda value, type: arith.constant(ir.IndexType.get(), 5), "asked for type 'i32'"),
        (lambda value, type: ir.Operation.create("ub.unreachable"), "expected an ir.Value"),
        (lambda value, type: ir.Operation.create("memref.alloc", [type]), "must return a ConstantLike op"),
    ],
)
def test_materialize_constant(run_passes, materialize, outcome):
    class D(lathe.Dialect, name="d"):
        materialize_constant = staticmethod(materialize)

    define_add(D, add_constants)
    try:
        text = str(run_passes(SUM.replace("OPERAND", "%b"), "canonicalize"))
    except ir.MLIRError as error:
        text = error.error_diagnostics[0].message
    assert outcome in text


@pytest.mark.parametrize(
    ("verifier", "message"),
    [
        (lambda op: f"has the odd size {op.size}", "'d.op' op has the odd size 3"),
        (lambda op: f"is wrong: {op}", "'d.op' op is wrong: "),
        (lambda op: {}["missing"], "KeyError: 'missing'"),
        (lambda op: False, "must return None or what is wrong, as a string, not False"),
    ],
)
def test_a_verifier_fails_with_its_message(D, verifier, message):
    class Op(D.Operation, name="op"):
        size: int

        def verify_invariants(self):
            return verifier(self) if self.size % 2 else None

    D.load()
    assert Op(2).verify()
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        Op(3).verify()


def test_verifiers_see_only_what_passed_the_earlier_checks(D):
    calls = []

    class Op(D.Operation, name="op", traits=[lathe.NoTerminator]):
        size: int
        body: ir.Region

        def verify_invariants(self):
            calls.append(f"op {self.size}")

        def verify_regions(self):
            calls.append(f"regions {self.size}")

    D.load()
    nest = '"d.op"() ({{ "d.op"() ({{}}) {} : () -> () }}) {{size = 1}} : () -> ()'
    ir.Module.parse(nest.format("{size = 2}"))
    assert calls == ["op 1", "op 2", "regions 2", "regions 1"]
    calls.clear()
    with pytest.raises(ir.MLIRError, match="requires attribute 'size'"):
        ir.Module.parse(nest.format(""))
    assert calls == ["op 1"]


def test_hooks_do_not_deadlock_whatever_the_threading(run_script):
    script = """
        from mlir.passmanager import PassManager

        class D(lathe.Dialect, name="d"): ...

        class Op(D.Operation, name="op"):
            x: lathe.Operand
            y: lathe.Result

            def verify_invariants(self):
                str(self)

            def fold(self, adaptor):
                return self.x

        function = 'func.func @f{}(%x: i8) -> i8 {{ %y = "d.op"(%x) : (i8) -> i8 return %y : i8 }}'
        pool = ir.ThreadPool()
        for set_up in (id, lambda c: c.enable_multithreading(True), lambda c: c.set_thread_pool(pool)):
            with ir.Context() as context:
                D.load()
                set_up(context)
                module = ir.Module.parse("".join(map(function.format, range(40))))
                module.operation.verify()
                before = str(module).count("d.op")
                PassManager.parse("builtin.module(func.func(canonicalize))").run(module.operation)
                print(before, str(module).count("d.op"), context.get_num_threads())
    """
    assert run_script(script) == "40 0 1\n" * 3


def test_a_dialect_without_hooks_leaves_threading_alone(D, context):
    class Op(D.Operation, name="op", traits=[lathe.Pure]): ...

    threads = context.get_num_threads()
    D.load()
    assert context.get_num_threads() == threads
