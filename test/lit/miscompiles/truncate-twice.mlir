// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] the folder of 'arith.trunci'

// The flag of the second truncation comes to cover the first. @main gives 1, and poison after the pass, which
// is 0 with `mlir-runner -O2`.

func.func @f(%x: i64) -> i64 {
  %0 = arith.trunci %x : i64 to i8
  %1 = arith.trunci %0 overflow<nsw> : i8 to i4
  %c3 = arith.constant 3 : i4
  %2 = arith.cmpi slt, %1, %c3 : i4
  %3 = arith.extui %2 : i1 to i64
  return %3 : i64
}

memref.global @x : memref<i64> = dense<255>

func.func @main() -> i64 {
  %m = memref.get_global @x : memref<i64>
  %x = memref.load %m[] : memref<i64>
  %0 = call @f(%x) : (i64) -> i64
  return %0 : i64
}
