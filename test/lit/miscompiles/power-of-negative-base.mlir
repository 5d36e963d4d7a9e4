// RUN: not lathe-opt %s --pass-pipeline='builtin.module(math-expand-ops)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}math.powf

// It becomes exp(y * log(x)). @main gives -1, and NaN after the pass.

func.func @f(%x: f32) -> f32 {
  %0 = math.powf %x, %x : f32
  return %0 : f32
}

func.func @main() -> f32 {
  %x = arith.constant -1.0 : f32
  %0 = call @f(%x) : (f32) -> f32
  return %0 : f32
}
