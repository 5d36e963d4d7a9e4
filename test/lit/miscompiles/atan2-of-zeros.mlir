// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] the folder of 'math.atan2'

// atan2(0, 0) is 0. @main gives that, and NaN after the pass.

func.func @main() -> f32 {
  %zero = arith.constant 0.0 : f32
  %0 = math.atan2 %zero, %zero : f32
  return %0 : f32
}
