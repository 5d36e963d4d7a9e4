// RUN: not lathe-opt %s --pass-pipeline='builtin.module(scf-for-loop-peeling)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}ForLoopPeelingPattern

// A loop that never runs gets a last iteration. @main gives 0, and 1 after the pass.

func.func @f(%from: index, %to: index) -> i64 {
  %step = arith.constant 4 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %0 = scf.for %i = %from to %to step %step iter_args(%ran = %zero) -> i64 {
    scf.yield %one : i64
  }
  return %0 : i64
}

func.func @main() -> i64 {
  %from = arith.constant 6 : index
  %to = arith.constant 5 : index
  %0 = call @f(%from, %to) : (index, index) -> i64
  return %0 : i64
}
