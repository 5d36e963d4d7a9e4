// RUN: not lathe-opt %s --pass-pipeline='builtin.module(math-expand-ops)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}math.asinh

// In log(x + sqrt(x * x + 1)), the sum cancels. @main gives -9.9, and -infinity after the pass.

func.func @f(%x: f32) -> f32 {
  %0 = math.asinh %x : f32
  return %0 : f32
}

func.func @main() -> f32 {
  %x = arith.constant -1.0e4 : f32
  %0 = call @f(%x) : (f32) -> f32
  return %0 : f32
}
