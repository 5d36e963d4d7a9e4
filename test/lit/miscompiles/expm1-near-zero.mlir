// RUN: not lathe-opt %s --pass-pipeline='builtin.module(convert-math-to-llvm)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}ExpM1OpLowering

// It becomes exp(x) - 1, which the op is there to avoid. @main should give 1e-8, and gives 0 after the pass.

func.func @f(%x: f32) -> f32 {
  %0 = math.expm1 %x : f32
  return %0 : f32
}

func.func @main() -> f32 {
  %x = arith.constant 1.0e-8 : f32
  %0 = call @f(%x) : (f32) -> f32
  return %0 : f32
}
