// RUN: not lathe-opt %s --pass-pipeline='builtin.module(math-expand-ops)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}math.sinh

// exp(x) - exp(-x) cancels, and so do the forms for tanh and atanh. @main gives 1e-8, and 0 after the pass.

func.func @f(%x: f32) -> f32 {
  %0 = math.sinh %x : f32
  return %0 : f32
}

func.func @main() -> f32 {
  %x = arith.constant 1.0e-8 : f32
  %0 = call @f(%x) : (f32) -> f32
  return %0 : f32
}
