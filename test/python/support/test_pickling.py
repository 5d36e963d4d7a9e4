"""Results that hold modules can leave a worker process."""

import pickle

from mlir import ir

import mlir_lathe as lathe

SOURCE = "func.func @f(%a: i32) -> i32 { %0 = arith.subi %a, %a : i32 return %0 : i32 }"


def subtracts(module):
    return "arith.subi" in str(module)


def test_a_culprit_and_a_reduction_come_back_whole(context):
    culprit = lathe.bisect(ir.Module.parse(SOURCE), "canonicalize", subtracts)
    text, copy = str(culprit), pickle.loads(pickle.dumps(culprit))
    assert (str(copy), str(copy.after)) == (text, str(culprit.after))

    result = lathe.reduce(ir.Module.parse(SOURCE), subtracts, progress=False)
    assert str(pickle.loads(pickle.dumps(result)).module) == str(result.module)
