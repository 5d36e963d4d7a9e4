// RUN: %semi-opt %s --canonicalize | FileCheck %s

!wide = !semi.matrix<1 x 2, min_plus>
!tall = !semi.matrix<2 x 1, min_plus>
!one = !semi.matrix<1 x 1, min_plus>
!square = !semi.matrix<2 x 2, min_plus>

// min(min(3 + 3, 2 + 2), 5) is 4.
// CHECK-LABEL: @constants
// CHECK-NEXT: %[[C:.*]] = semi.constant dense<4.000000e+00> : tensor<1x1xf64> as !semi.matrix<1 x 1, min_plus>
// CHECK-NEXT: return %[[C]]
func.func @constants() -> !one {
  %row = semi.constant dense<[[3.0, 2.0]]> : tensor<1x2xf64> as !wide
  %five = semi.constant dense<5.0> : tensor<1x1xf64> as !one
  %column = semi.transpose %row : !wide
  %0 = semi.matmul %row, %column : !wide, !tall
  %1 = semi.add %0, %five : !one
  return %1 : !one
}

// The zero of min_plus is infinity, and not 0.
// CHECK-LABEL: @add_zero
// CHECK-NEXT: %[[C:.*]] = semi.constant dense<0.000000e+00>
// CHECK-NEXT: %[[SUM:.*]] = semi.add %arg0, %[[C]]
// CHECK-NEXT: return %arg0, %[[SUM]]
func.func @add_zero(%a: !wide) -> (!wide, !wide) {
  %infinity = semi.constant dense<0x7FF0000000000000> : tensor<1x2xf64> as !wide
  %nought = semi.constant dense<0.0> : tensor<1x2xf64> as !wide
  %0 = semi.add %infinity, %a : !wide
  %1 = semi.add %nought, %a : !wide
  return %0, %1 : !wide, !wide
}

// CHECK-LABEL: @transpose_twice
// CHECK-NEXT: return %arg0
func.func @transpose_twice(%a: !wide) -> !wide {
  %0 = semi.transpose %a : !wide
  %1 = semi.transpose %0 : !tall
  return %1 : !wide
}

// CHECK-LABEL: @transpose_both_factors
// CHECK-NEXT: %[[PRODUCT:.*]] = semi.matmul %arg1, %arg0
// CHECK-NEXT: %[[RESULT:.*]] = semi.transpose %[[PRODUCT]] : !semi.matrix<2 x 1, min_plus>
// CHECK-NEXT: return %[[RESULT]]
func.func @transpose_both_factors(%a: !tall, %b: !square) -> !wide {
  %0 = semi.transpose %a : !tall
  %1 = semi.transpose %b : !square
  %2 = semi.matmul %0, %1 : !wide, !square
  return %2 : !wide
}
