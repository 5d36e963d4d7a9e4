"""Prints the CPU seconds and the peak bytes, IR included, of one driver on a chain of ops.

Usage: python benchmarks/scaling.py DRIVER SIZE. Each measurement needs a process of its own.
"""

import re
import sys
import time
from pathlib import Path

from mlir import ir

import mlir_lathe as lathe
from inputs import chain
from measuring import compact_heap
from workloads import converting, square


def first_op(module: ir.Module) -> ir.OpView:
    return module.body.operations[0].regions[0].blocks[0].operations[0]


DRIVERS = {
    "greedy": lambda module: lathe.apply_patterns_greedily(module, square),
    "op list": lambda module: lathe.apply_op_patterns_greedily([first_op(module)], square),
    "walk": lambda module: lathe.walk_and_apply_patterns(module, square),
    "canonicalize": lambda module: lathe.canonicalize(module, square),
    "conversion": converting(square),
}


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


if __name__ == "__main__":
    driver, size = DRIVERS[sys.argv[1]], int(sys.argv[2])
    with ir.Context():
        driver(ir.Module.parse(chain(10)))
        baseline = memory("VmRSS")
        module = ir.Module.parse(chain(size))
        # Forget the peak of the parser, and give back what it has freed.
        compact_heap()
        Path("/proc/self/clear_refs").write_text("5")
        start = time.process_time()
        report = driver(module)
        print(time.process_time() - start, memory("VmHWM") - baseline)
        assert report.stats["square"].applied == size
