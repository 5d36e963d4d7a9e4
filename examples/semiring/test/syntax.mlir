// RUN: %semi-opt %s | %semi-opt | FileCheck %s
// RUN: %semi-opt %s --mlir-print-op-generic | %semi-opt | FileCheck %s
// RUN: %semi-opt %s --emit-bytecode | %semi-opt | FileCheck %s

!wide = !semi.matrix<1 x 2, min_plus>
!tall = !semi.matrix<2 x 1, min_plus>
!square = !semi.matrix<2 x 2, min_plus>

// CHECK-LABEL: @every_op(%arg0: !semi.matrix<1 x 2, min_plus>)
func.func @every_op(%a: !wide) -> !square {
  // CHECK-NEXT: %0 = semi.constant dense<{{\[\[}}1.000000e+00, 2.000000e+00]]> : tensor<1x2xf64> as !semi.matrix<1 x 2, min_plus>
  %0 = semi.constant dense<[[1.0, 2.0]]> : tensor<1x2xf64> as !wide
  // CHECK-NEXT: %1 = semi.add %arg0, %0 : !semi.matrix<1 x 2, min_plus>
  %1 = semi.add %a, %0 : !wide
  // CHECK-NEXT: %2 = semi.transpose %1 : !semi.matrix<1 x 2, min_plus>
  %2 = semi.transpose %1 : !wide
  // CHECK-NEXT: %3 = semi.matmul %2, %arg0 : !semi.matrix<2 x 1, min_plus>, !semi.matrix<1 x 2, min_plus>
  %3 = semi.matmul %2, %a : !tall, !wide
  // CHECK-NEXT: %4 = semi.power %3, 5 : !semi.matrix<2 x 2, min_plus>
  %4 = semi.power %3, 5 : !square
  return %4 : !square
}
