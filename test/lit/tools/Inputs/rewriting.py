from mlir.dialects import arith

import mlir_lathe as lathe


@lathe.pattern(arith.AddIOp)
def swap_operands(op, rewriter):
    rewriter.replace_op(op, arith.addi(op.rhs, op.lhs))


@lathe.register_pass("clean", op="func.func")
def clean(op):
    lathe.apply_patterns_greedily(op, [])


@lathe.register_pass("swap", op="func.func")
def swap(op, recover: bool = False):
    try:
        lathe.apply_patterns_greedily(op, [swap_operands], atomic=True)
    except lathe.RewriteError:
        if not recover:
            raise
