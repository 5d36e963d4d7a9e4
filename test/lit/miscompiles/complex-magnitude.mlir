// RUN: not lathe-opt %s --pass-pipeline='builtin.module(convert-complex-to-llvm)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}AbsOpConversion

// The squares underflow. @main gives 5e-24, and 0 after the pass.

func.func @f(%x: complex<f32>) -> f32 {
  %0 = complex.abs %x : complex<f32>
  return %0 : f32
}

func.func @main() -> f32 {
  %x = complex.constant [3.0e-24 : f32, 4.0e-24 : f32] : complex<f32>
  %0 = call @f(%x) : (complex<f32>) -> f32
  return %0 : f32
}
