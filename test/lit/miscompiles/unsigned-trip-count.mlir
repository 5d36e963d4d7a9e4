// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}SimplifyTrivialLoops

// The distance of unsigned bounds is read as negative. @main gives 101, and 0 after the pass.

func.func @f(%from: i8) -> i8 {
  %zero = arith.constant 0 : i8
  %step = arith.constant 100 : i8
  %distance = arith.constant 128 : i8
  %to = arith.addi %from, %distance overflow<nuw> : i8
  %0 = scf.for unsigned %i = %from to %to step %step iter_args(%last = %zero) -> i8 : i8 {
    scf.yield %i : i8
  }
  return %0 : i8
}

func.func @main() -> i64 {
  %from = arith.constant 1 : i8
  %0 = call @f(%from) : (i8) -> i8
  %wide = arith.extui %0 : i8 to i64
  return %wide : i64
}
