// RUN: %semi-opt %s --semi-reassociate | FileCheck %s --check-prefixes=CHECK,FACTOR
// RUN: %semi-opt %s --semi-reassociate=factor=false | FileCheck %s --check-prefixes=CHECK,KEEP

!m = !semi.matrix<8 x 8, plus_times>
!v = !semi.matrix<8 x 1, plus_times>

// CHECK-LABEL: @vector_first
// CHECK-NEXT: %[[BV:.*]] = semi.matmul %arg1, %arg2
// CHECK-NEXT: %[[RESULT:.*]] = semi.matmul %arg0, %[[BV]]
// CHECK-NEXT: return %[[RESULT]]
func.func @vector_first(%a: !m, %b: !m, %v: !v) -> !v {
  %0 = semi.matmul %a, %b : !m, !m
  %1 = semi.matmul %0, %v : !m, !v
  return %1 : !v
}

// CHECK-LABEL: @no_cheaper
// CHECK-NEXT: %[[AB:.*]] = semi.matmul %arg0, %arg1
// CHECK-NEXT: semi.matmul %[[AB]], %arg2
func.func @no_cheaper(%a: !m, %b: !m, %c: !m) -> !m {
  %0 = semi.matmul %a, %b : !m, !m
  %1 = semi.matmul %0, %c : !m, !m
  return %1 : !m
}

// CHECK-LABEL: @needed_anyway
// CHECK-NEXT: %[[AB:.*]] = semi.matmul %arg0, %arg1
// CHECK-NEXT: semi.matmul %[[AB]], %arg2
func.func @needed_anyway(%a: !m, %b: !m, %v: !v) -> (!m, !v) {
  %0 = semi.matmul %a, %b : !m, !m
  %1 = semi.matmul %0, %v : !m, !v
  return %0, %1 : !m, !v
}

// CHECK-LABEL: @factor_left
// FACTOR-NEXT: %[[SUM:.*]] = semi.add %arg1, %arg2
// FACTOR-NEXT: semi.matmul %arg0, %[[SUM]]
// FACTOR-NEXT: return
// KEEP-COUNT-2: semi.matmul
func.func @factor_left(%a: !m, %u: !v, %v: !v) -> !v {
  %0 = semi.matmul %a, %u : !m, !v
  %1 = semi.matmul %a, %v : !m, !v
  %2 = semi.add %0, %1 : !v
  return %2 : !v
}

// CHECK-LABEL: @factor_right
// FACTOR-NEXT: %[[SUM:.*]] = semi.add %arg0, %arg1 : !semi.matrix<8 x 8, plus_times>
// FACTOR-NEXT: semi.matmul %[[SUM]], %arg2
// FACTOR-NEXT: return
// KEEP-COUNT-2: semi.matmul
func.func @factor_right(%a: !m, %b: !m, %v: !v) -> !v {
  %0 = semi.matmul %a, %v : !m, !v
  %1 = semi.matmul %b, %v : !m, !v
  %2 = semi.add %0, %1 : !v
  return %2 : !v
}
