// RUN: not lathe-opt %s --pass-pipeline='builtin.module(canonicalize)' --check-results 2>&1 | FileCheck %s
// CHECK: error: [miscompile] {{.*}}ForallOpSingleOrZeroIterationDimsFolder

// The results of a single iteration come in the order of its inserts. @main gives 2, and 1 after the pass.

!one = tensor<1xi64>
!two = tensor<2xi64>

func.func @f(%a: !two, %b: !two, %piece: !one) -> (!two, !two) {
  %0:2 = scf.forall (%i) in (1) shared_outs(%x = %a, %y = %b) -> (!two, !two) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %piece into %y[1] [1] [1] : !one into !two
      tensor.parallel_insert_slice %piece into %x[1] [1] [1] : !one into !two
    }
  }
  return %0#0, %0#1 : !two, !two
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
