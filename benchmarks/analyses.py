"""What it costs to ask about dominance in each rewrite as the IR grows, and to read a constant of 1 GB."""

import itertools
import time
from collections.abc import Callable

import numpy as np
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from inputs import chain
from measuring import Driver, print_table, race, ratio
from mlir_lathe import analysis
from scaling import memory

SIZES = (1_000, 10_000, 100_000)


def with_branches(size: int) -> str:
    """A chain of blocks with ten ops each, whose results the branches pass on."""
    lines = ["func.func @f(%v0: i32, %c: i1) -> i32 {"]
    for i in range(size):
        lines.append(f"%v{i + 1} = arith.addi %v{i}, %v{i} : i32")
        if i % 10 == 9:
            lines.append(f"cf.cond_br %c, ^b{i}, ^end(%v{i + 1} : i32)\n^b{i}:")
    return "\n".join([*lines, f"return %v{size} : i32\n^end(%r: i32):\nreturn %r : i32\n}}"])


def rewriting(ask: Callable[[ir.OpView, ir.OpView], object], hoist: bool) -> Driver:
    """Replaces each `x + x` with two ops, and asks about them and an earlier replacement, near or far."""

    def driver(module: ir.Module) -> None:
        made, steps = [], itertools.count()

        @lathe.pattern(arith.AddIOp)
        def square(op: arith.AddIOp, rewriter: lathe.Rewriter) -> None:
            inner = rewriter.create("arith.muli", [op.lhs, op.lhs], [op.lhs.type])
            made.append(rewriter.create("arith.subi", [inner.result, op.lhs], [op.lhs.type]))
            if hoist:
                rewriter.move_op_before(inner, made[-1])
            ask(made[next(steps) * 7919 % 10007 * len(made) // 10007], inner)
            rewriter.replace_op(op, made[-1])

        config = lathe.GreedyConfig(region_simplification_level="disabled")
        assert lathe.apply_patterns_greedily(module, [square], config).stats["square"].applied == len(made)

    return driver


def dominance() -> None:
    rows = []
    for title, source, hoist in [
        ("One block", chain, False),
        ("One block, and an op moves", chain, True),
        ("A block for each ten ops", with_branches, False),
    ]:
        drivers = {
            "asking": rewriting(analysis.dominates, hoist),
            "silent": rewriting(lambda a, b: None, hoist),
        }
        cells = []
        for size in SIZES:
            times, _ = race(source(size), drivers, rounds=3)
            cells.append(
                f"{ratio(times, 'asking', 'silent'):.2f} ({1e6 * min(times['asking']) / size:.0f} µs)"
            )
        rows.append([title, *cells])
    print_table(
        ["With a question in each rewrite ÷ without", *(f"{size:,} rewrites" for size in SIZES)], rows
    )


def weights() -> None:
    array = np.arange(2**28, dtype=np.float32)
    rows = []

    def measure(title: str, work: Callable[[], object]) -> object:
        before, start = memory("VmRSS"), time.process_time()
        result = work()
        seconds, grown = time.process_time() - start, memory("VmRSS") - before
        rows.append([title, f"{1e3 * seconds:.2f} ms", f"{grown / 2**20:.0f} MB"])
        return result

    lathe.to_numpy(lathe.from_numpy(array[:2]))
    measure("NumPy's own copy", array.copy)
    for kind, resource in [("dense", None), ("dense_resource", "weights")]:
        attribute = measure(
            f"`from_numpy`, `{kind}`", lambda name=resource: lathe.from_numpy(array, resource=name)
        )
        view = measure(f"`to_numpy`, `{kind}`", lambda attribute=attribute: lathe.to_numpy(attribute))
        assert np.array_equal(view[::4099], array[::4099])
    print_table(["1 GB of `f32`", "CPU time", "Added memory"], rows)


if __name__ == "__main__":
    with ir.Context():
        dominance()
        weights()
