import os
import re
import sys
from pathlib import Path

HERE = Path(__file__).parent
PATH = {"PYTHONPATH": os.pathsep.join(map(str, [HERE.parent, HERE.parent / "safety"]))}


def test_each_slip_is_an_exception(run):
    process = run(
        sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", HERE / "conversion_slips.py"
    )
    assert process.returncode == 0, process.out[-4000:] + process.err


def test_random_calls_give_valid_ir_or_the_old_ir(run):
    process = run(sys.executable, HERE / "fuzz_conversions.py", "0", "500", env=PATH)
    assert process.returncode == 0, f"seed {process.out.split()[-1]}: {process.err}"
    assert 50 < int(re.findall(r"(\d+) of 500", process.out)[0]) < 450


def test_conversions_leave_memory_flat(run, write):
    text = """
        from converting import *
        from heap import growth

        def fail(op, adaptor, rewriter):
            arith.muli(adaptor.lhs, adaptor.rhs)
            raise KeyError(op, adaptor.lhs)

        def convert(body, bridged=True, illegal=(), error=()):
            converter = mapping(i32="i64")
            converter.add_conversion(lambda type: converter and None)  # A cycle, as recursive types need.
            converter.add_target_materialization(lambda type, inputs: arith.extsi(type, inputs[0]))
            if bridged:
                converter.add_source_materialization(lambda type, inputs: arith.trunci(type, inputs[0]))
            target = without("arith.addi", *illegal)
            try:
                lathe.apply_full_conversion(add_then_mul(), target, on_addi(body, converter))
            except error:
                return
            assert not error

        with ir.Context():
            good = becomes(arith.AddIOp, arith.SubIOp)
            print(*growth(lambda: convert(good)))
            print(*growth(lambda: convert(fail, error=KeyError)))
            print(*growth(lambda: convert(good, bridged=False, error=lathe.RewriteError)))
            print(*growth(lambda: convert(good, illegal=["arith.subi"], error=lathe.RewriteError)))
    """
    process = run(sys.executable, write("script.py", text), env=PATH)
    growth = [line.split() for line in process.out.splitlines()]
    assert len(growth) == 4, process.err
    assert all(int(size) < 32_000 and int(objects) < 1000 for size, objects in growth), growth
