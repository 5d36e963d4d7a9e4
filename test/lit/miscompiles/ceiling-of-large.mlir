// RUN: not lathe-opt %s --pass-pipeline='builtin.module(math-expand-ops)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}math.ceil

// It goes through an i64, which cannot hold the number. @main gives 1e30, and 9.2e18 after the pass.

func.func @f(%x: f32) -> f32 {
  %0 = math.ceil %x : f32
  return %0 : f32
}

func.func @main() -> f32 {
  %x = arith.constant 1.0e30 : f32
  %0 = call @f(%x) : (f32) -> f32
  return %0 : f32
}
