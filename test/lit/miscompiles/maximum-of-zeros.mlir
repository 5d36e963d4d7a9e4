// RUN: not lathe-opt %s --pass-pipeline='builtin.module(arith-expand)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}MaximumMinimumFOpConverter

// A comparison cannot tell the zeros apart. @main gives 0.0, and -0.0 after the pass.

func.func @f(%x: f32, %y: f32) -> f32 {
  %0 = arith.maximumf %x, %y : f32
  return %0 : f32
}

func.func @main() -> f32 {
  %x = arith.constant 0.0 : f32
  %y = arith.constant -0.0 : f32
  %0 = call @f(%x, %y) : (f32, f32) -> f32
  return %0 : f32
}
