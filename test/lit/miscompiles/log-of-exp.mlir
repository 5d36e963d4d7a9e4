// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] the folder of 'complex.log'

// The logarithm's imaginary part is at most pi. @main gives -2.28, and 4 after the pass.

func.func @f(%x: complex<f32>) -> f32 {
  %0 = complex.exp %x : complex<f32>
  %1 = complex.log %0 : complex<f32>
  %2 = complex.im %1 : complex<f32>
  return %2 : f32
}

func.func @main() -> f32 {
  %x = complex.constant [3.0 : f32, 4.0 : f32] : complex<f32>
  %0 = call @f(%x) : (complex<f32>) -> f32
  return %0 : f32
}
