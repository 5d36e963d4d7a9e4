"""Times upstream's own Python API, and prints the results as JSON.

It runs in a process of its own, since importing mlir_lathe hooks into the bindings that it measures.
Usage: upstream_peer.py chain SIZE ONE_IN, or upstream_peer.py calls HANDLES
"""

import json
import sys
from typing import Any

from mlir import ir, rewrite
from mlir.dialects import arith

from inputs import chain
from measuring import Driver, race, time_calls

CALLBACK, PDL = "Upstream's Python callback", "Upstream's PDL"

SQUARE_IN_PDL = """
pdl.pattern : benefit(1) {
  %x = operand
  %type = type
  %root = operation "arith.addi"(%x, %x : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  rewrite %root {
    %new = operation "arith.muli"(%x, %x : !pdl.value, !pdl.value) -> (%type : !pdl.type)
    replace %root with %new
  }
}
"""


def square_for_upstream(op: arith.AddIOp, rewriter: Any) -> bool | None:
    value = op.lhs
    if value != op.rhs:
        return True
    with rewriter.ip:
        product = arith.MulIOp(value, value, loc=op.location)
    rewriter.replace_op(op, product.operation)
    return None


def callback() -> Driver:
    patterns = rewrite.RewritePatternSet()
    patterns.add(arith.AddIOp, square_for_upstream)
    frozen = patterns.freeze()
    return lambda module: rewrite.apply_patterns_and_fold_greedily(module, frozen)


def pdl() -> Driver:
    source = ir.Module.parse(SQUARE_IN_PDL)
    # The pattern set does not keep its module alive.
    frozen = rewrite.PDLModule(source).freeze()
    return lambda module, keep=source: rewrite.apply_patterns_and_fold_greedily(module, frozen)


if __name__ == "__main__":
    numbers = map(int, sys.argv[2:])
    with ir.Context():
        if sys.argv[1] == "chain":
            print(json.dumps(race(chain(*numbers), {CALLBACK: callback(), PDL: pdl()}, rounds=1)))
        else:
            print(time_calls(callback(), *numbers))
