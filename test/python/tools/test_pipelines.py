"""What could crash or deadlock, when MLIR's threads call Python. Each runs in a process."""

import pytest

SET_UP = """
        ir.Context().__enter__()
        module = ir.Module.parse("".join(f"func.func @f{i}() {{ return }}" for i in range(200)))
        def run(pipeline):
            PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
"""
TEAR_DOWN = """
        ir.Context.current.__exit__(None, None, None)
"""


@pytest.fixture
def check(script):
    return lambda body: script(SET_UP + body + TEAR_DOWN)


@pytest.mark.parametrize("pipeline", ["spin", "func.func(spin)"])
def test_ctrl_c_stops_a_pass_that_never_ends(check, pipeline):
    output = check(f"""
        import os, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)

        @lathe.register_pass("spin")
        def spin(op):
            os.kill(os.getpid(), signal.SIGINT)
            while True:
                pass

        try:
            run("{pipeline}")
        except KeyboardInterrupt:
            print("interrupted")
        run("func.func(cse)")
    """)
    assert output == "interrupted\n"


def test_each_pass_gets_its_own_diagnostics(check):
    output = check("""
        caught, handled = [], []
        ir.Context.current.attach_diagnostic_handler(lambda d: handled.append(d.message) or True)

        @lathe.register_pass("probe")
        def probe(op):
            with op.context.attach_diagnostic_handler(lambda d: caught.append(d.message) or True):
                op.location.emit_error("mine")
            try:
                ir.Type.parse("nonsense")
            except ir.MLIRError as error:
                caught.append(len(error.error_diagnostics))
            lathe._lathe.emit_diagnostic(ir.DiagnosticSeverity.REMARK, op.location, op.sym_name.value)

        run("func.func(probe,cse,probe)")
        print(caught == ["mine", 1] * 400, handled == [f"f{i // 2}" for i in range(400)])
    """)
    assert output == "True True\n"


def test_a_pass_may_run_a_pipeline(check):
    output = check("""
        failures = []
        lathe.register_pass("inner")(lambda op: 1 / 0)

        @lathe.register_pass("outer")
        def outer(op):
            try:
                PassManager.parse("func.func(cse,inner)").run(op)
            except ir.MLIRError as error:
                failures.append((len(error.error_diagnostics), type(error.__cause__).__name__))

        run("func.func(outer)")
        print(len(failures), set(failures))
    """)
    assert output == "200 {(1, 'ZeroDivisionError')}\n"


def test_upstream_passes_still_work(script):
    output = script(
        """
        from mlir import ir
        from mlir.passmanager import PassManager
        with ir.Context():
            manager = PassManager()
            manager.add(lambda op, _: print(op.name))
            manager.add(lambda op, _: 1 / 0)
            import mlir_lathe
            module = ir.Module.parse("")
            try:
                manager.run(module.operation)
            except ZeroDivisionError:
                print("raised")
        """,
        imports="",
    )
    assert output == "builtin.module\nraised\n"
