// RUN: %python -m semiring %s distances '[[0, 1, 9], [Infinity, 0, 2], [4, Infinity, 0]]' | FileCheck %s
// RUN: not %python -m semiring %s distances '[[0]]' 2>&1 | FileCheck %s --check-prefix=SHAPE

!graph = !semi.matrix<3 x 3, min_plus>

// CHECK:      [0. 1. 3.]
// CHECK-NEXT: [6. 0. 2.]
// CHECK-NEXT: [4. 5. 0.]
// SHAPE: @distances takes the shapes [(3, 3)], not [(1, 1)]
func.func @distances(%edges: !graph) -> !graph {
  %0 = semi.power %edges, 2 : !graph
  return %0 : !graph
}
