// RUN: %semi-opt %s --semi-to-loops | FileCheck %s --implicit-check-not=semi.
// RUN: %semi-opt %s --semi-to-loops --semi-to-llvm \
// RUN:   | FileCheck %s --check-prefix=LLVM --implicit-check-not='{{(arith|builtin|memref|scf)\.}}'

!a = !semi.matrix<2 x 3, min_plus>
!b = !semi.matrix<3 x 4, min_plus>
!c = !semi.matrix<2 x 4, min_plus>

// CHECK: memref.global "private" constant @[[DATA:.*]] : memref<3x4xf64> = dense<1.000000e+00>
// CHECK: @product(%[[A:.*]]: memref<2x3xf64>) -> memref<2x4xf64>
// CHECK:   %[[B:.*]] = memref.get_global @[[DATA]]
// CHECK:   %[[C:.*]] = memref.alloc() : memref<2x4xf64>
// CHECK:   arith.constant 0x7FF0000000000000
// CHECK:   scf.for %[[I:[^ ]*]]
// CHECK:     scf.for %[[K:[^ ]*]]
// CHECK:       scf.for %[[J:[^ ]*]]
// CHECK:         memref.load %[[A]][%[[I]], %[[K]]]
// CHECK:         memref.load %[[B]][%[[K]], %[[J]]]
// CHECK:         arith.addf
// CHECK:         %[[MIN:.*]] = arith.minimumf
// CHECK:         memref.store %[[MIN]], %[[C]][%[[I]], %[[J]]]
// CHECK:   return %[[C]]

// LLVM: llvm.func @product
// LLVM:   llvm.call @malloc
// LLVM:   llvm.intr.minimum
func.func @product(%a: !a) -> !c {
  %b = semi.constant dense<1.0> : tensor<3x4xf64> as !b
  %c = semi.matmul %a, %b : !a, !b
  return %c : !c
}
