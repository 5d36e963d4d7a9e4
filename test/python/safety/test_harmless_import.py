"""The import leaves correct programs as they were, and mends what the engine gets wrong."""

import random
import signal

import pytest
from mlir import ir
from mlir.dialects import arith
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from rewriting import chain, find, square, walk

pytestmark = pytest.mark.usefixtures("context")

MANY = "".join(
    f"func.func @f{i}(%a: i32) -> i32 {{ %r = arith.addi %a, %a : i32 return %r : i32 }}" for i in range(20)
)


def apply(module, pipeline):
    PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
    return module


def test_daemon_threads_may_be_anywhere_at_exit(script):
    script(f"""
        import threading, time
        lathe.register_pass("nap", op="func.func")(lambda op: time.sleep(0.001))
        nap = lathe.pattern("arith.addi")(lambda op, rewriter: time.sleep(0.001))
        def passes(text):
            return lambda module: PassManager.parse(text).run(module.operation)
        def work(step, started):
            with ir.Context():
                while True:
                    step(ir.Module.parse({MANY!r}))
                    started.set()
        for step in (
            passes("builtin.module(func.func(cse))"),
            passes("builtin.module(func.func(nap))"),
            lambda module: lathe.apply_patterns_greedily(module, [nap]),
        ):
            started = threading.Event()
            threading.Thread(target=work, args=[step, started], daemon=True).start()
            started.wait()
    """)


def test_a_signal_handler_runs_during_a_nested_python_pass():
    handled = []

    @lathe.register_pass("raise-signal", op="func.func", replace=True)
    def raise_signal(op):
        before = len(handled)
        signal.raise_signal(signal.SIGUSR1)
        assert len(handled) == before + 1

    before = signal.signal(signal.SIGUSR1, lambda *_: handled.append(True))
    try:
        apply(ir.Module.parse(MANY), "func.func(raise-signal)")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert len(handled) == 20


def test_a_python_pass_may_be_named_in_an_option():
    seen = []
    lathe.register_pass("note-function", replace=True)(lambda op: seen.append(op.sym_name.value))
    apply(ir.Module.parse(MANY), "inline{default-pipeline=note-function}")
    assert len(set(seen)) == 20


def test_handles_follow_blocks_that_mlirs_threads_move():
    loop = "(%n: index) { scf.for %i = %n to %n step %n { vector.print %i : index } return }"
    module = ir.Module.parse("".join(f"func.func @f{i}{loop}" for i in range(20)))
    variables = [op.induction_variable for op in walk(module) if op.operation.name == "scf.for"]
    apply(module, "func.func(convert-scf-to-cf)")
    assert [variable.owner.owner for variable in variables] == list(module.body)


def test_an_op_in_no_block_may_outlive_what_it_uses():
    module = chain(1)
    loose = arith.MulIOp(*2 * [find(module, "arith.addi").result], ip=False)
    del module
    with pytest.raises(lathe.UsageError, match="erased"):
        str(loose.operands[0])


def test_a_driver_refuses_ir_that_an_op_in_no_block_uses():
    module = chain(1)
    loose = arith.MulIOp(*2 * [find(module, "arith.addi").result], ip=False)
    with pytest.raises(lathe.UsageError, match=r"'arith\.muli'.* is in no block"):
        lathe.apply_patterns_greedily(module, [square])
    lathe.apply_patterns_greedily(chain(1), [square])
    loose.erase()
    assert lathe.apply_patterns_greedily(module, [square]).changed


@pytest.mark.parametrize("width", [8, 63, 64, 65, 128, 300])
@pytest.mark.parametrize("kind", ["i", "si", "ui"])
def test_integer_attributes_hold_any_value_of_their_type(kind, width):
    low, high = (0, 2**width) if kind == "ui" else (-(2 ** (width - 1)), 2 ** (width - 1))
    type = ir.Type.parse(f"{kind}{width}")
    for value in low, low + 5, high - 1, 0, (low + high) // 2 - 5, random.Random(0).randrange(low, high):
        made = ir.IntegerAttr.get(type, value)
        assert made == ir.Attribute.parse(f"{value} : {type}")
        assert made.value == int(made) == value


def test_a_wrong_integer_attribute_is_refused():
    with pytest.raises(OverflowError, match="128 bits"):
        ir.IntegerAttr.get(ir.IntegerType.get_signless(128), 2**128)
    with pytest.raises(TypeError):
        ir.IntegerAttr.get(ir.IndexType.get(), 1.5)
    with pytest.raises(ValueError, match="integer or index type"):
        ir.IntegerAttr.get(ir.F32Type.get(), 1)


@pytest.mark.parametrize("width", [1, 8, 32, 64])
def test_a_switch_reads_what_it_prints(width):
    text = f"""func.func @f(%a: i{width}) {{
        cf.switch %a : i{width}, [default: ^a, -1: ^b(%a : i{width}), 0: ^a] {{note}}
    ^a: cf.switch %a : i{width}, [default: ^b(%a : i{width})]
    ^b(%x: i{width}): return }}"""
    module = ir.Module.parse(text)
    assert f"{2**width - 1}: ^bb2(" in str(module)
    generic = module.operation.get_asm(print_generic_op_form=True)
    assert ir.Module.parse(str(module)).operation.get_asm(print_generic_op_form=True) == generic


NARROW = """func.func @f(%m: memref<8xTYPE>, %i: index) {
  %v = memref.load %m[%i] : memref<8xTYPE>
  memref.store %v, %m[%i] : memref<8xTYPE>
  return }"""


@pytest.mark.parametrize("lowering", ["finalize-memref-to-llvm", "convert-to-llvm"])
@pytest.mark.parametrize("element", ["i1", "i4"])
def test_narrow_elements_each_have_an_address(lowering, element, run):
    source = NARROW.replace("TYPE", element)
    lowered = str(apply(ir.Module.parse(source), lowering))
    assert lowered.count(f"-> !llvm.ptr, {element}") == 2
    assert "llvm.shl" not in lowered
    assert run("lathe-opt", f"--{lowering}", input=source).out.strip() == lowered.strip()
