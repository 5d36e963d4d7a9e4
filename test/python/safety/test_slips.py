import re
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_each_slip_is_an_exception(run):
    process = run(sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", HERE / "slips.py")
    assert process.returncode == 0, process.out[-4000:] + process.err


def test_random_calls_give_valid_ir_or_an_exception(run):
    process = run(sys.executable, HERE / "fuzz.py", "0", "1500", env={"PYTHONPATH": str(HERE.parent)})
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
    text = """
        import ctypes, gc, sys
        from mlir.dialects import arith

        class Heap(ctypes.Structure):
            _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped f g used i j".split()]

        mallinfo = ctypes.CDLL(None).mallinfo2
        mallinfo.restype = Heap

        def succeed(op, rewriter):
            rewriter.replace_op(op, arith.muli(op.lhs, op.rhs))

        def fail(op, rewriter):
            arith.muli(op.lhs, op.rhs)
            raise KeyError(op)

        def misuse(op, rewriter):
            rewriter.erase_op(op)

        def break_ir(op, rewriter):
            rewriter.replace_op(op, arith.constant(ir.IndexType.get(), 0))

        def measure(body, count):
            text = "func.func @f(%a: i32) -> i32 { %0 = arith.addi %a, %a : i32 return %0 : i32 }"
            for run in range(count):
                module, pattern = ir.Module.parse(text), lathe.pattern("arith.addi")(body)
                try:
                    lathe.apply_patterns_greedily(module, pattern, atomic=run % 2 == 0)
                except (KeyError, lathe.UsageError, lathe.RewriteError):
                    assert body is not succeed
            gc.collect()
            heap = mallinfo()
            return heap.used + heap.mapped, sys.getallocatedblocks()

        with ir.Context():
            for body in (succeed, fail, misuse, break_ir):
                before, after = measure(body, 200), measure(body, 2000)
                print(after[0] - before[0], after[1] - before[1])
    """
    growth = [line.split() for line in script(text).splitlines()]
    assert len(growth) == 4
    # The smallest leak would be 32 bytes or one object in each of the 2,000 runs.
    assert all(int(size) < 32_000 and int(objects) < 1000 for size, objects in growth), growth
