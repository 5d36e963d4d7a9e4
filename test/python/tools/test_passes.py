import threading

import pytest
from mlir import ir
from mlir.dialects import func
from mlir.passmanager import PassManager

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")


def functions(count):
    return ir.Module.parse("\n".join(f"func.func @f{i}() {{ return }}" for i in range(count)))


def run_nested(name, module):
    PassManager.parse(f"builtin.module(func.func({name}))").run(module.operation)


def test_a_nested_pass_runs_on_each_function_on_the_callers_thread(name):
    threads = set()

    @lathe.register_pass(name, op=func.FuncOp)
    def mark(op):
        threads.add(threading.current_thread())
        op.attributes["seen"] = ir.StringAttr.get(op.sym_name.value)

    module = functions(50)
    run_nested(name, module)
    assert [op.attributes["seen"].value for op in module.body] == [f"f{i}" for i in range(50)]
    assert threads == {threading.current_thread()}


def test_an_exception_fails_the_pipeline_with_its_traceback(name):
    @lathe.register_pass(name)
    def divide(op):
        if op.sym_name.value == "f3":
            return 1 / 0

    with pytest.raises(ir.MLIRError) as raised:
        run_nested(name, functions(8))
    (error,) = raised.value.error_diagnostics
    assert error.message.startswith(f"pass '{name}' raised ZeroDivisionError: division by zero\nTraceback")
    assert "return 1 / 0" in error.message
    assert error.location.start_line == 4
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_pass_error_is_a_plain_diagnostic(name):
    @lathe.register_pass(name)
    def refuse(op):
        raise lathe.PassError("no returns", op.entry_block.operations[0])

    with pytest.raises(ir.MLIRError) as raised:
        run_nested(name, functions(2))
    errors = [
        (e.message, e.location.start_line, e.location.start_col) for e in raised.value.error_diagnostics
    ]
    assert errors == [("no returns", 1, 19), ("no returns", 2, 19)]


def test_an_emitted_error_fails_the_pipeline(name):
    lathe.register_pass(name)(lambda op: op.location.emit_error("unhappy"))
    with pytest.raises(ir.MLIRError, match="unhappy"):
        run_nested(name, functions(2))


@pytest.mark.parametrize("kind", [KeyboardInterrupt, SystemExit])
def test_a_request_to_stop_is_raised_as_itself(name, kind):
    calls = []

    @lathe.register_pass(name)
    def stop(op):
        calls.append(1)
        raise kind

    with pytest.raises(kind):
        run_nested(name, functions(20))
    assert len(calls) < 20


def test_invalid_ir_is_an_error(name):
    lathe.register_pass(name)(lambda op: op.entry_block.operations[0].erase())
    with pytest.raises(ir.MLIRError, match="empty block"):
        run_nested(name, functions(2))


def test_a_name_is_registered_once(name):
    calls = []
    first = lathe.register_pass(name)(lambda op: calls.append("first"))
    assert lathe.register_pass(name)(first) is first
    with pytest.raises(lathe.UsageError, match=r"already registered at .*test_passes.py:\d+"):
        lathe.register_pass(name)(lambda op: None)

    old = PassManager.parse(f"any({name})")
    lathe.register_pass(name, replace=True)(lambda op, word="second": calls.append(word))
    for manager in old, PassManager.parse(f"any({name})"):
        manager.run(functions(0).operation)
    assert calls == ["first", "second"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("cse", "MLIR already has"),
        ("buffer-deallocation-pipeline", "MLIR already has"),
        ("two words", "cannot name a pass"),
        ("--flag", "cannot name a pass"),
        (print, "takes the name of the pass"),
    ],
)
def test_a_wrong_name_is_refused(wrong, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.register_pass(wrong, replace=True)(lambda op: None)


def test_a_pass_runs_only_on_its_op(name):
    lathe.register_pass(name, op="func.func")(lambda op: None)
    with pytest.raises(ValueError, match=r"restricted to 'func\.func'"):
        PassManager.parse(f"builtin.module({name})")


def test_a_misspelt_op_is_an_error(name):
    lathe.register_pass(name, op="func.fun")(lambda op: None)
    with pytest.raises(ir.MLIRError, match=r"'func\.fun', which no loaded dialect defines"):
        PassManager.parse(f"builtin.module(func.fun({name}))").run(functions(1).operation)


def test_a_pipeline_from_another_context_is_refused():
    with ir.Context():
        module = functions(1)
    with pytest.raises(lathe.UsageError, match="different contexts"):
        run_nested("cse", module)


def test_a_nested_pass_keeps_off_a_pool_that_the_user_made(script):
    source = """
        import threading

        threads = []
        lathe.register_pass("note")(lambda op: threads.append(threading.current_thread()))
        pool = ir.ThreadPool()
        with ir.Context(thread_pool=pool):
            module = ir.Module.parse("".join(f"func.func @f{i}() {{ return }}" for i in range(20)))
            PassManager.parse("builtin.module(func.func(note))").run(module.operation)
        print(len(threads), threading.main_thread() in threads)
    """
    assert script(source) == "20 True\n"
