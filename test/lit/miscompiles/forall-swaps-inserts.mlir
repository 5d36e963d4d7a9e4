// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}FoldTensorCastOfOutputIntoForallOp

// The inserts get the outputs in their own order. @main gives 3, and 2 after the pass.

!one = tensor<1xi64>
!two = tensor<2xi64>

func.func @f(%a: !two, %b: !two, %piece: !one) -> (!two, !two) {
  %cast = tensor.cast %a : !two to tensor<?xi64>
  %0:2 = scf.forall (%i) in (2) shared_outs(%x = %cast, %y = %b) -> (tensor<?xi64>, !two) {
    %old = tensor.extract_slice %b[%i] [1] [1] : !two to !one
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %piece into %y[%i] [1] [1] : !one into !two
      tensor.parallel_insert_slice %old into %x[%i] [1] [1] : !one into tensor<?xi64>
    }
  }
  %first = tensor.cast %0#0 : tensor<?xi64> to !two
  return %first, %0#1 : !two, !two
}

func.func @main() -> i64 {
  %c0 = arith.constant 0 : index
  %a = arith.constant dense<1> : !two
  %b = arith.constant dense<2> : !two
  %piece = arith.constant dense<3> : !one
  %0:2 = call @f(%a, %b, %piece) : (!two, !two, !one) -> (!two, !two)
  %x = tensor.extract %0#1[%c0] : !two
  return %x : i64
}
