"""Runs that could hang or abort, on threads and in other processes."""

import pickle

import pytest
from mlir import ir

import mlir_lathe as lathe
from converting import without
from rewriting import chain, square

SETUP = """
        import atexit
        atexit.register(ir.Context().__enter__().__exit__, None, None, None)
        def functions(body, count):
            text = [f"func.func @f{i}(%n: index) {{ {body} return }}" for i in range(count)]
            return ir.Module.parse("".join(text))
"""

CYCLES = {
    "fold": "%one = arith.constant 1 : i64 %p = arith.muli %p, %one : i64 vector.print %p : i64",
    "fold without constants": "%p = arith.andi %p, %p : i64 vector.print %p : i64",
    "chase": "%p = vector.extract %p[] : vector<2xi8> from vector<2xi8> vector.print %p : vector<2xi8>",
    "chase through two": """%i = arith.constant 0 : index
        %p = tensor.cast %q : tensor<?xi8> to tensor<?xi8> %q = tensor.cast %p : tensor<?xi8> to tensor<?xi8>
        %d = tensor.dim %p, %i : tensor<?xi8> vector.print %d : index""",
    "chase of inserts": """%x = arith.constant 1 : i8
        %p = vector.insert %x, %p[0] : i8 into vector<2xi8>
        %e = vector.extract %p[1] : i8 from vector<2xi8> vector.print %e : i8""",
}


def test_every_driver_ends_on_an_op_that_uses_its_own_result(script):
    output = script(f"""{SETUP}
        import warnings
        warnings.simplefilter("ignore")
        target = lathe.ConversionTarget()
        target.add_illegal_dialect("arith", "tensor")
        for name, source in {CYCLES!r}.items():
            for driver in (
                lambda m: lathe.apply_patterns_greedily(m, [], checks="full"),
                lambda m: lathe.canonicalize(m, checks="full"),
                lambda m: lathe.apply_op_patterns_greedily(list(m.body), [], checks="full"),
                lambda m: lathe.apply_partial_conversion(m, target, []),
            ):
                try:
                    print(name, driver(ir.Module.parse(source)).explain().split("]")[0])
                except lathe.RewriteError as error:
                    print(name, error.report.findings[0].summary)
    """)
    lines = output.splitlines()
    assert len(lines) == 4 * len(CYCLES)
    assert all("folder of 'arith.muli'" in line for line in (lines[0], lines[2]))
    assert "keeps reporting a change in place" in lines[7]
    assert "follows a cycle of uses" in lines[-4]


def test_an_assertion_in_one_of_mlirs_patterns_is_a_finding(script):
    output = script(f"""{SETUP}
        module = ir.Module.parse('''func.func @f(%x: index) -> index {{
            %one = arith.constant 1 : index
            %low, %high = arith.mulsi_extended %x, %one : index
            return %high : index }}''')
        before = str(module)
        try:
            lathe.canonicalize(module, atomic=True)
        except lathe.RewriteError as error:
            print(error.report.findings[0].summary, str(module) == before)
    """)
    assert output.endswith("failed an assertion on 'arith.extsi' True\n")


def test_ctrl_c_ends_a_loop_of_folds(script):
    assert "interrupted" in script(f"""{SETUP}
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        module = ir.Module.parse({CYCLES["fold"]!r})
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            lathe.apply_patterns_greedily(module, [], lathe.GreedyConfig(max_num_rewrites=-1))
        except KeyboardInterrupt:
            print("interrupted")
    """)


def test_an_assertion_in_a_verifier_is_an_error_on_any_thread(script):
    output = script(f"""{SETUP}
        for count in (1, 20):
            module = functions("scf.for %i = %n to %n step %n {{}}", count)
            module.body.operations[count - 1].entry_block.operations[0].body.erase_argument(0)
            on_threads = lambda m: lathe.apply_patterns_greedily(m, [], threads=2)
            for call in (lathe.canonicalize, lambda m: m.operation.verify(), on_threads):
                try:
                    call(module)
                except (lathe.UsageError, ir.MLIRError) as error:
                    print("its verifier asserted" in str(error))
            print('"scf.for"' in str(module))
    """)
    assert output.split() == ["True"] * 8


def test_handles_stay_right_while_other_threads_free_memory(script):
    output = script(f"""{SETUP}
        import threading
        busy = functions("%0 = arith.addi %n, %n : index vector.print %0 : index", 3000)
        manager = PassManager.parse("builtin.module(func.func(" + ",".join(40 * ["cse"]) + "))")
        module = ir.Module.parse("func.func private @f(%a: i1, %b: i1) {{ arith.ori %a, %b : i1 return }}")
        operands = module.body.operations[0].entry_block.operations[0].operands
        thread = threading.Thread(target=manager.run, args=[busy.operation])
        thread.start()
        wrong = 0
        while thread.is_alive():
            first = operands[0]
            wrong += first != operands[0]
            wrong += first == operands[1]
        print(wrong)
    """)
    assert output == "0\n"


def test_a_forked_child_has_threads_of_its_own(script):
    output = script(f"""{SETUP}
        import os, warnings
        warnings.simplefilter("ignore")
        module = functions("%0 = arith.addi %n, %n : index", 50)
        used = ir.Context()
        ir.Module.parse(str(module), used).operation.verify()
        if not (child := os.fork()):
            del used
            lathe.canonicalize(module)
            PassManager.parse("builtin.module(func.func(cse))").run(module.operation)
            os._exit("addi" in str(module))
        print(os.waitpid(child, 0)[1])
    """)
    assert output == "0\n"


@pytest.mark.usefixtures("context")
def test_errors_and_reports_can_be_pickled():
    with pytest.raises(lathe.RewriteError) as raised:
        lathe.apply_full_conversion(chain(1), without("arith.addi", "arith.muli"), [square], trace=True)
    error, copy = raised.value, pickle.loads(pickle.dumps(raised.value))
    assert str(copy) == str(error)
    assert copy.report.stats == error.report.stats
    assert str(copy.report.findings[0].location) == str(error.report.findings[0].location)
    assert copy.report.trace.to_json() == error.report.trace.to_json()

    report = lathe.apply_partial_conversion(chain(1), lathe.ConversionTarget(), [])
    twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(report))))
    assert [op.name for op in twice.unlegalized_ops][-2:] == ["arith.addi", "func.return"]
    assert isinstance(report.unlegalized_ops[0], ir.OpView)
