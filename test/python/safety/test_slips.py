import re
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "cases", ["slips.py", "stale_handles.py", "other_erasers.py", "identities.py", "unseen.py"]
)
def test_each_slip_is_an_exception(run, cases):
    process = run(sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", HERE / cases)
    assert process.returncode == 0, process.out[-4000:] + process.err


def test_random_calls_give_valid_ir_or_an_exception(run):
    process = run(sys.executable, HERE / "random_calls.py", "0", "1500", env={"PYTHONPATH": str(HERE.parent)})
    assert process.returncode == 0, f"seed {process.out.split()[-1]}: {process.err}"
    succeeded = int(re.findall(r"(\d+) of 1500", process.out)[0])
    assert 150 < succeeded < 1350


def test_handles_from_before_the_import_expire_too(script):
    text = """
        from mlir import ir
        text = "func.func @f(%a: i32) { %0 = arith.addi %a, %a : i32 return }"
        module = ir.Module.parse(text, ir.Context())
        result = module.body.operations[0].body.blocks[0].operations[0].result
        import mlir_lathe as lathe
        lathe.canonicalize(module)
        try:
            result.type
        except lathe.UsageError as error:
            print(error)
    """
    assert "has been erased" in script(text, imports="")


def test_runs_leave_memory_flat(script):
    text = f"""
        import itertools, sys
        sys.path.insert(0, {str(HERE.parent)!r})
        from heap import growth
        from mlir.dialects import arith
        from rewriting import chain, on_addi

        def succeed(op, rewriter):
            rewriter.replace_op(op, arith.muli(op.lhs, op.rhs))

        def fail(op, rewriter):
            arith.muli(op.lhs, op.rhs)
            raise KeyError(op)

        def misuse(op, rewriter):
            rewriter.erase_op(op)

        def break_ir(op, rewriter):
            rewriter.replace_op(op, arith.constant(ir.IndexType.get(), 0))

        def run():
            try:
                lathe.apply_patterns_greedily(chain(1), on_addi(body), atomic=next(atomic))
            except (KeyError, lathe.UsageError, lathe.RewriteError):
                assert body is not succeed
            else:
                assert body is succeed

        atomic = itertools.cycle([False, True])
        with ir.Context():
            for body in (succeed, fail, misuse, break_ir):
                print(*growth(run))
    """
    growths = [line.split() for line in script(text).splitlines()]
    assert len(growths) == 4
    assert all(int(size) < 32_000 and int(objects) < 1000 for size, objects in growths), growths
