"""Rewrites the module on standard input with xDSL. Prints the seconds that it took, and then the module.

It runs with its own PYTHONPATH, since xDSL's wheel also installs packages named `benchmarks` and `tests`.
"""

import sys
import time

from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.parser import Parser
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)


class Square(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.AddiOp, rewriter: PatternRewriter) -> None:
        if op.lhs is op.rhs:
            rewriter.replace(op, arith.MuliOp(op.lhs, op.lhs))


if __name__ == "__main__":
    context = Context()
    for dialect in (arith.Arith, builtin.Builtin, func.Func):
        context.load_dialect(dialect)
    module = Parser(context, sys.stdin.read()).parse_module()
    start = time.process_time()
    PatternRewriteWalker(Square()).rewrite_module(module)
    print(time.process_time() - start)
    print(module)
