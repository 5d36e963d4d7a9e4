"""Passes that stay within the `semi` dialect.

They take the semiring laws as exact, as `-ffast-math` would, so the rounding of a result may change.
"""

from functools import partial

from mlir.dialects import func

import mlir_lathe as lathe

from .dialect import Add, Matmul, Power

a, b, c = lathe.var("a"), lathe.var("b"), lathe.var("c")
add, matmul = partial(lathe.op, Add), partial(lathe.op, Matmul)

FACTORING = [
    lathe.rule("factor-left", match=add(matmul(a, b), matmul(a, c)), replace=matmul(a, add(b, c))),
    lathe.rule("factor-right", match=add(matmul(a, c), matmul(b, c)), replace=matmul(add(a, b), c)),
]


@lathe.pattern(matmul(matmul(a, b), c))
def multiply_right_first(op, rewriter, a, b, c):
    """(ab)c becomes a(bc) if that takes fewer multiplications."""
    if len(list(op.lhs.uses)) > 1:
        return rewriter.no_match("the inner product is needed anyway")
    (m, n), (p, q) = a.type.shape, c.type.shape
    if n * q * (m + p) >= m * p * (n + q):
        return rewriter.no_match("it would be no cheaper")
    rewriter.replace_op(op, Matmul(a, Matmul(b, c)))


@lathe.register_pass("semi-reassociate", op=func.FuncOp)
def reassociate(function, factor: bool = True):
    """Regroups sums and products to save multiplications."""
    lathe.apply_patterns_greedily(function, [multiply_right_first, *(FACTORING if factor else [])])


@lathe.pattern(Power)
def square_and_multiply(op, rewriter):
    """Halves the exponent. The driver comes back for the new power, and the folder ends it at 1."""
    half = Power(op.base, op.exponent // 2)
    square = Matmul(half, half)
    rewriter.replace_op(op, Matmul(square, op.base) if op.exponent % 2 else square)


@lathe.register_pass("semi-expand-powers", op=func.FuncOp)
def expand_powers(function):
    """Turns each power into a logarithmic number of products."""
    lathe.apply_patterns_greedily(function, [square_and_multiply])
