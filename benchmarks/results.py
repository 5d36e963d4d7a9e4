"""What checking results costs, against one run before and one after through MLIR's own tools."""

import math
import os
import resource
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from unittest import mock

import numpy as np
from mlir import ir

import mlir_lathe as lathe
from kernels import tiling, vectorizing
from measuring import print_table
from mlir_lathe.support.isolation import call_isolated
from mlir_lathe.support.pipelines import transformed
from mlir_lathe.validate import bench

SCALAR = """
func.func @f(%a: i32, %b: i32) -> i32 {
  %c = arith.constant 4 : i32
  %s = arith.addi %a, %c : i32
  %t = arith.addi %s, %c : i32
  %r = arith.muli %t, %b : i32
  return %r : i32
}"""
SCALAR_MAIN = "%a = arith.constant 3 : i32\n%r = call @f(%a, %a) : (i32, i32) -> i32"

LOOP = """
func.func @f(%a: memref<?xi32>, %k: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %n = memref.dim %a, %c0 : memref<?xi32>
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %k) -> i32 {
    %x = memref.load %a[%i] : memref<?xi32>
    %y = arith.muli %x, %one : i32
    %next = arith.addi %sum, %y : i32
    memref.store %next, %a[%i] : memref<?xi32>
    scf.yield %next : i32
  }
  return %r : i32
}"""
LOOP_MAIN = """%n = arith.constant 8 : index
%k = arith.constant 3 : i32
%m = memref.alloc(%n) : memref<?xi32>
%r = call @f(%m, %k) : (memref<?xi32>, i32) -> i32"""


def cpu_time(work: Callable[[], object]) -> float:
    """Of this process and its children."""
    start = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - start


def run_stock(source: str, main: str) -> None:
    text = f"{source}\nfunc.func @main() -> i32 {{\n{main}\nreturn %r : i32\n}}"
    for passes in "", "--canonicalize":
        lower = f"mlir-opt-22 {passes} --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts"
        command = f"{lower} | mlir-runner-22 --entry-point-result=i32"
        subprocess.run(command, shell=True, input=text, text=True, capture_output=True, check=True)


def check(source: str) -> None:
    report = lathe.check_results(ir.Module.parse(source), "canonicalize")
    assert report.changed
    assert report.inputs["f"] >= 300


def compiles_to_blame(steps: int) -> int:
    """Each step turns a product by 2 into a sum, and one of them a product by 3."""
    lines = [
        "%two = arith.constant 2 : i32",
        "%three = arith.constant 3 : i32",
        "%s0 = arith.ori %a, %a : i32",
    ]
    for i in range(steps):
        lines += [f"%m{i} = arith.muli %a, {'%three' if i == steps // 3 else '%two'} : i32"]
        lines += [f"%s{i + 1} = arith.addi %s{i}, %m{i} : i32"]
    module = ir.Module.parse(
        "\n".join(["func.func @f(%a: i32) -> i32 {", *lines, f"return %s{steps} : i32 }}"])
    )
    x = lathe.var("x")
    rule = lathe.rule("double", lathe.op("arith.muli", x, lathe.var("c")), lathe.op("arith.addi", x, x))

    reader, writer = os.pipe()  # Children compile.
    machine = bench.Machine
    with mock.patch.object(bench, "Machine", lambda *given: os.write(writer, b".") and machine(*given)):
        try:
            lathe.check_results(module, lambda m: lathe.walk_and_apply_patterns(m, [rule]))
        except lathe.RewriteError as error:
            if f":{5 + 2 * (steps // 3)}:" in error.report.findings[0].excerpt:
                return len(os.read(reader, 1000))
    raise SystemExit("the right step was not blamed")


MATMUL = """
!t = tensor<512x512xf32>
func.func @f(%a: !t, %b: !t, %c: !t) -> !t {
  %r = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  return %r : !t
}"""
CONVOLUTION = """
!image = tensor<1x58x58x64xf32>  !filter = tensor<3x3x64x64xf32>  !out = tensor<1x56x56x64xf32>
func.func @f(%a: !image, %b: !filter, %c: !out) -> !out {
  %r = linalg.conv_2d_nhwc_hwcf ins(%a, %b : !image, !filter) outs(%c : !out) -> !out
  return %r : !out
}"""
FEED_FORWARD = """
!x = tensor<128x768xf32>  !up = tensor<768x3072xf32>  !h = tensor<128x3072xf32>  !down = tensor<3072x768xf32>
func.func @f(%x: !x, %up: !up, %down: !down) -> !x {
  %zeros = arith.constant dense<0.0> : !h
  %h = linalg.matmul ins(%x, %up : !x, !up) outs(%zeros : !h) -> !h
  %active = arith.maximumf %h, %zeros : !h
  %r = linalg.matmul ins(%active, %down : !h, !down) outs(%x : !x) -> !x
  return %r : !x
}"""
LARGE = [
    ("A 512³ matmul, tiled", MATMUL, tiling("linalg.matmul", [32, 32, 32])),
    ("A 512³ matmul, vectorized", MATMUL, vectorizing([4, 16, 1])),
    ("A 64-channel 56×56 convolution, generalized", CONVOLUTION, "linalg-generalize-named-ops"),  # noqa: RUF001
    ("A 128×768×3072 feed-forward layer, tiled", FEED_FORWARD, tiling("linalg.matmul", [32, 32, 32])),  # noqa: RUF001
]


def measure_large(source: str, transform: object) -> list[str]:
    """Each in a process of its own, so that the peak of memory is that of its check."""
    module = ir.Module.parse(source)
    reports = []
    ours = cpu_time(lambda: reports.append(lathe.check_results(module, transform)))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    types = module.body.operations[0].type.inputs
    arrays = [np.random.default_rng(0).standard_normal(type.shape, np.float32) for type in types]
    sides = module, transformed(module.operation, transform)
    once = cpu_time(lambda: [lathe.jit(side).call("f", *arrays) for side in sides])
    return [
        str(reports[0].inputs["f"]),
        f"{ours:.1f} s",
        f"{once:.1f} s",
        f"{ours / once:.1f}",
        f"{peak:.0f} MB",
    ]


def main() -> None:
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        print(f"The first check of a process: {cpu_time(lambda: check(SCALAR)):.2f} s\n")
        rows = []
        for name, source, call in (
            ("Arithmetic", SCALAR, SCALAR_MAIN),
            ("A loop over a buffer", LOOP, LOOP_MAIN),
        ):
            times = [
                (cpu_time(lambda: check(source)), cpu_time(lambda: run_stock(source, call)))  # noqa: B023
                for _ in range(7)
            ]
            ours, stock = (statistics.median(each) for each in zip(*times, strict=True))
            rows.append([name, f"{ours:.2f} s", f"{stock:.2f} s", f"{ours / stock:.2f}"])
        print_table(["Function", "Check", "mlir-opt and mlir-runner, twice", "Ratio"], rows)
        lathe.check_results(ir.Module.parse("func.func @f(%a: tensor<f32>) { return }"), "cse")  # Imports
        rows = [[name, *call_isolated(partial(measure_large, *rest))] for name, *rest in LARGE]
        print_table(["Kernel", "Inputs", "Check", "jit and one call, of both", "Ratio", "Peak"], rows)
        counts = [[str(n), str(compiles_to_blame(n)), f"{math.log2(n) + 4:.1f}"] for n in (3, 20, 130)]
        print_table(["Steps", "Compilations", "log2(steps) + 4"], counts)


if __name__ == "__main__":
    main()
