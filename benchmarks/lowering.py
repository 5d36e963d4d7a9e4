"""Code from `jit`'s default lowering, beside the same after bufferizing and cleaning up by hand."""

import statistics
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from mlir import ir

import mlir_lathe as lathe
from measuring import print_table

BY_HAND = (
    "eliminate-empty-tensors,"
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},"
    "canonicalize,cse,canonicalize,func.func(buffer-loop-hoisting,promote-buffers-to-stack),"
    "fold-memref-alias-ops,canonicalize,loop-invariant-code-motion"
)

MATMUL = """%r = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t"""
CHAIN = """
  %empty = tensor.empty() : !t
  %sum = linalg.add ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  %square = linalg.mul ins(%sum, %sum : !t, !t) outs(%empty : !t) -> !t
  %r = linalg.sub ins(%square, %c : !t, !t) outs(%empty : !t) -> !t"""

TILE = """
  %op = transform.structured.match ops{["linalg.matmul"]} in %f : (!op) -> !op
  %tile, %l:2 = transform.structured.tile_using_for %op tile_sizes [4, 64] : (!op) -> (!op, !op, !op)"""
PAD = """
  %tile2, %pad, %back = transform.structured.pad %tile {padding_dimensions = [0, 1],
    padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32]} : (!op) -> (!op, !op, !op)"""
VECTORIZE = """
  %found = transform.structured.match ops{["linalg.matmul"]} in %f : (!op) -> !op
  %round, %k = transform.structured.tile_using_for %found tile_sizes [0, 0, 2] : (!op) -> (!op, !op)
  %g = transform.structured.vectorize_children_and_apply_patterns %f : (!op) -> !op
  transform.apply_cse to %g : !op
  %loops = transform.structured.match ops{["scf.for"]} in %g : (!op) -> !op
  transform.loop.hoist_loop_invariant_subsets %loops : !op"""
FUSE = """
  %op = transform.structured.match ops{["linalg.sub"]} in %f : (!op) -> !op
  %tile, %l = transform.structured.fuse %op tile_sizes [4] : (!op) -> (!op, !op)"""

KERNELS = {
    "matmul, tiled": (MATMUL, 256, TILE),
    "matmul, tiled and vectorized": (MATMUL, 512, TILE + VECTORIZE),
    "matmul, padded and vectorized": (MATMUL, 250, TILE + PAD + VECTORIZE),
    "three elementwise ops": (CHAIN, 512, ""),
    "three elementwise ops, fused": (CHAIN, 512, FUSE),
}


def scheduled(body: str, size: int, steps: str) -> ir.Module:
    module = ir.Module.parse(f"""!t = tensor<{size}x{size}xf32>
    func.func @f(%a: !t, %b: !t, %c: !t) -> !t {{ {body}
      return %r : !t
    }}""")
    script = f"""!op = !transform.any_op
    module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{
        %f = transform.structured.match ops{{["func.func"]}} in %root : (!op) -> !op {steps}
        transform.yield
      }}
    }}"""
    lathe.apply_schedule(module, script)
    return module


def best_time(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, timer=time.thread_time, number=1, repeat=5))


def row(name: str, body: str, size: int, steps: str) -> list[str]:
    module = scheduled(body, size, steps)
    a, b, c = np.random.default_rng(0).standard_normal((3, size, size), np.float32)
    # Bufferized by hand, the function may overwrite its last argument, which saves it a copy.
    programs = lathe.jit(module), lathe.jit(module, lowering=BY_HAND)
    default, by_hand = (partial(program.call, "f", a, b, c.copy()) for program in programs)
    np.testing.assert_allclose(default(), by_hand(), atol=1e-3)
    # The two take turns, so that a busy spell slows them alike.
    ratio = statistics.median(best_time(default) / best_time(by_hand) for _ in range(11))
    return [name, str(size), f"{best_time(default) * 1e3:.2f}", f"{ratio:.2f}"]


def main() -> None:
    with ir.Context(), ir.Location.unknown():
        rows = [row(name, *kernel) for name, kernel in KERNELS.items()]
    print_table(["Kernel", "Size", "ms", "Default / by hand"], rows)


if __name__ == "__main__":
    main()
