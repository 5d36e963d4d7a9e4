// RUN: %semi-opt %s --semi-expand-powers | FileCheck %s

!m = !semi.matrix<4 x 4, min_plus>

// CHECK-LABEL: @tenth
// CHECK-NEXT: %[[P2:.*]] = semi.matmul %arg0, %arg0
// CHECK-NEXT: %[[P4:.*]] = semi.matmul %[[P2]], %[[P2]]
// CHECK-NEXT: %[[P5:.*]] = semi.matmul %[[P4]], %arg0
// CHECK-NEXT: %[[P10:.*]] = semi.matmul %[[P5]], %[[P5]]
// CHECK-NEXT: return %[[P10]]
func.func @tenth(%a: !m) -> !m {
  %0 = semi.power %a, 10 : !m
  return %0 : !m
}

// CHECK-LABEL: @huge
// CHECK-COUNT-40: semi.matmul
// CHECK-NEXT: return
func.func @huge(%a: !m) -> !m {
  %0 = semi.power %a, 1099511627776 : !m
  return %0 : !m
}
