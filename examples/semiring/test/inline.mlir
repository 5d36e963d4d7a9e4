// RUN: %semi-opt %s --inline | FileCheck %s

!m = !semi.matrix<2 x 2, max_min>

// CHECK-NOT: @reverse
func.func private @reverse(%a: !m) -> !m {
  %0 = semi.transpose %a : !m
  return %0 : !m
}

// The inliner canonicalizes as it goes, so the two calls cancel.
// CHECK-LABEL: @there_and_back
// CHECK-NEXT: return %arg0
func.func @there_and_back(%a: !m) -> !m {
  %0 = call @reverse(%a) : (!m) -> !m
  %1 = call @reverse(%0) : (!m) -> !m
  return %1 : !m
}
