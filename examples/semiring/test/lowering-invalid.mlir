// RUN: %semi-opt %s --semi-to-loops --verify-diagnostics

!m = !semi.matrix<2 x 2, min_plus>

func.func @not_expanded(%a: !m) -> !m {
  // expected-error @+1 {{[no-pattern]}}
  %0 = semi.power %a, 3 : !m
  return %0 : !m
}
