"""Searches for the fastest schedule of a matmul, and checks each candidate at full size before it counts.

    python matmul_search.py [SIZE]

The last candidate is the fastest, and wrong. It cuts each sum in two with `fuse`, which also moves the
zeroing of the sum into each half. The first half is then dead code.
"""

import sys
import time
import timeit
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from mlir import ir
from numpy.typing import NDArray

import mlir_lathe as lathe

PAYLOAD = """
!m = tensor<{0}x{0}xf32>
func.func @matmul(%a: !m, %b: !m) -> !m {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !m
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !m) -> !m
  %c = linalg.matmul ins(%a, %b : !m, !m) outs(%zeros : !m) -> !m
  return %c : !m
}}
"""

SCHEDULE = """
!op = !transform.any_op
!for = !transform.op<"scf.for">
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @clean(%f: !op {{transform.readonly}}) {{
    transform.apply_patterns to %f {{ transform.apply_patterns.canonicalization }} : !op
    transform.apply_cse to %f : !op
    transform.yield
  }}

  // Gives what a loop's step leaves over a loop of its own, so that all shapes are static. There may be none.
  transform.named_sequence @peel(%loop: !for {{transform.consumed}}) {{
    %main, %rest = transform.loop.peel %loop : (!for) -> (!op, !op)
    transform.yield
  }}

  transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{
    %f = transform.structured.match ops{{["func.func"]}} in %root : (!op) -> !op
    %whole = transform.structured.match ops{{["linalg.matmul"]}} in %f : (!op) -> !op
    %panel, %columns = transform.structured.fuse %whole tile_sizes [0, {columns}] : (!op) -> (!op, !for)
    transform.include @peel failures(suppress) (%columns) : (!for) -> ()
    transform.include @clean failures(propagate) (%f) : (!op) -> ()

    // The last panel is padded to the full width, since LLVM keeps only such vectors in registers.
    %narrow = transform.structured.match ops{{["linalg.matmul"]}} in %f : (!op) -> !op
    transform.structured.pad %narrow pad_to_multiple_of [{columns}] {{
      padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], padding_dimensions = [1], copy_back_op = "none"
    }} : (!op) -> (!op, !op, !op)
    transform.include @clean failures(propagate) (%f) : (!op) -> ()

    %panels = transform.structured.match ops{{["linalg.matmul"]}} in %f : (!op) -> !op
    transform.foreach %panels : !op {{
    ^bb0(%each: !op):
      // The panel of B is copied, so that it lies in one piece in the cache.
      %b = transform.get_operand %each[1] : (!op) -> !transform.any_value
      %copy = transform.structured.promote_tensor %b : !transform.any_value
      %tile, %rows = transform.structured.fuse %each tile_sizes [{rows}] : (!op) -> (!op, !for)
      transform.include @peel failures(suppress) (%rows) : (!for) -> ()
    }}
    transform.include @clean failures(propagate) (%f) : (!op) -> ()
{halving}
    // A tile of C stays in registers, and gains the product of a column and a row in each round.
    %tiles = transform.structured.match ops{{["linalg.matmul"]}} in %f : (!op) -> !op
    %round, %sum = transform.structured.tile_using_for %tiles tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    transform.include @clean failures(propagate) (%f) : (!op) -> ()
    %kernels = transform.structured.match ops{{["linalg.fill", "linalg.matmul"]}} in %f : (!op) -> !op
    transform.structured.vectorize %kernels {{create_named_contraction}} : !op
    transform.include @clean failures(propagate) (%f) : (!op) -> ()
    %loops = transform.structured.match ops{{["scf.for"]}} in %f : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %loops : !op
    transform.include @clean failures(propagate) (%f) : (!op) -> ()
    transform.apply_patterns to %f {{
      transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers
      transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
      transform.apply_patterns.vector.lower_outerproduct
    }} : !op
    transform.yield
  }}
}}
"""

HALVING = """
    %long = transform.structured.match ops{{["linalg.matmul"]}} in %f : (!op) -> !op
    %half, %halves = transform.structured.{how} %long tile_sizes [0, 0, {half}] : (!op) -> (!op, !op)
    transform.loop.unroll %halves {{factor = 2}} : !op
    transform.include @clean failures(propagate) (%f) : (!op) -> ()
"""


@dataclass(frozen=True)
class Candidate:
    rows: int
    columns: int
    """The tile of C that is kept in registers."""
    halves_by: str | None = None
    """The transform op that cuts each sum in two, if one does."""

    def script(self, size: int) -> str:
        halving = HALVING.format(how=self.halves_by, half=(size + 1) // 2) if self.halves_by else ""
        return SCHEDULE.format(rows=self.rows, columns=self.columns, halving=halving)

    def __str__(self) -> str:
        return f"{self.rows} x {self.columns}" + (f", halved by {self.halves_by}" if self.halves_by else "")


# Which is best depends on how many vector registers the CPU has, and how wide they are.
CANDIDATES = [
    Candidate(4, 16),
    Candidate(6, 16),
    Candidate(12, 32),
    Candidate(4, 64),
    Candidate(6, 64),
    Candidate(12, 32, halves_by="tile_using_for"),
    Candidate(12, 32, halves_by="fuse"),
]


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    call: Callable[[], object]
    seconds: float
    fault: lathe.Finding | None


def operands(size: int) -> list[NDArray[np.float32]]:
    return list(np.random.default_rng(0).standard_normal((2, size, size), np.float32))


def best_time(call: Callable[[], object], rounds: int = 20) -> float:
    return min(timeit.repeat(call, timer=time.thread_time, number=1, repeat=rounds))


def search(size: int, candidates: Iterable[Candidate] = CANDIDATES) -> Iterator[Trial]:
    a, b = operands(size)
    original = ir.Module.parse(PAYLOAD.format(size))
    for candidate in candidates:
        module, fault = ir.Module.parse(PAYLOAD.format(size)), None
        lathe.apply_schedule(module, candidate.script(size))
        try:
            # A search needs only the verdict. `check_results` would go on to look for the guilty step.
            lathe.compare_results(original, module, inputs=[(a, b)])
        except lathe.RewriteError as error:
            fault = error.report.findings[0]
        call = partial(lathe.jit(module, opt_level=3).call, "matmul", a, b)
        yield Trial(candidate, call, best_time(call), fault)


def fastest_right(trials: Iterable[Trial]) -> Trial:
    return min((trial for trial in trials if trial.fault is None), key=lambda trial: trial.seconds)


def main(size: int = 512, candidates: Iterable[Candidate] = CANDIDATES) -> None:
    with ir.Context(), ir.Location.unknown():
        trials = []
        for trial in search(size, candidates):
            verdict = f"rejected: {trial.fault.code}" if trial.fault else "checked"
            print(f"{trial.candidate!s:34} {trial.seconds * 1e3:7.2f} ms  {verdict}", flush=True)
            trials.append(trial)
        print(f"the best is {fastest_right(trials).candidate}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
