"""Scheduled code beside NumPy, on one thread: the best checked matmul, and the model of the manual."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from mlir import ir

import mlir_lathe as lathe
from measuring import print_table

EXAMPLES = Path(__file__).parents[1] / "examples"
sys.path.append(str(EXAMPLES))

import matmul_search  # noqa: E402

# No tile divides the second, which is prime.
SIZES = 512, 509


def time_ratio(ours: Callable[[], object], peer: Callable[[], object]) -> float:
    """The two take turns, so that a busy spell slows them alike."""
    best = partial(matmul_search.best_time, rounds=5)
    return statistics.median(best(ours) / best(peer) for _ in range(21))


def matmul_row(size: int) -> list[str]:
    trials = list(matmul_search.search(size))
    best = matmul_search.fastest_right(trials)
    numpy = partial(np.matmul, *matmul_search.operands(size))
    rejected = [f"{each.candidate} ({time_ratio(each.call, numpy):.2f})" for each in trials if each.fault]
    return [f"{size}³", str(best.candidate), f"{time_ratio(best.call, numpy):.2f}", ", ".join(rejected)]


def model_row(batch: int) -> list[str]:
    """The steps are those of docs/fast-model.md."""
    model = ir.Module.parseFile(str(EXAMPLES / "inputs" / "onnx-mlp.mlir"))
    x = np.random.default_rng(0).standard_normal((batch, 16), np.float32)
    plain = partial(lathe.jit(model, opt_level=3).call, "main", x)
    lathe.apply_patterns_greedily(model, [fold_transpose])
    lathe.apply_schedule(model, EXAMPLES / "inputs" / "onnx-mlp-schedule.mlir")
    fast = partial(lathe.jit(model, opt_level=3).call, "main", x)
    np.testing.assert_allclose(fast(), plain(), atol=1e-4)
    return [f"{batch:,} rows", f"{time_ratio(fast, plain):.2f}"]


@lathe.pattern(lathe.op("linalg.transpose", lathe.constant(lathe.var("weights")), ...))
def fold_transpose(op: ir.OpView, rewriter: lathe.Rewriter, weights: ir.Attribute) -> None:
    value = lathe.from_numpy(lathe.to_numpy(weights).T, op.results[0].type)
    rewriter.replace_op(op, rewriter.create("arith.constant", attributes={"value": value}))


def main() -> None:
    with ir.Context(), ir.Location.unknown():
        header = ["f32 matmul", "Best checked tile", "Time over NumPy's", "Rejected, with that ratio"]
        print_table(header, map(matmul_row, SIZES))
        print_table(["Perceptron", "Time over that of the unscheduled model"], [model_row(16_387)])


if __name__ == "__main__":
    main()
