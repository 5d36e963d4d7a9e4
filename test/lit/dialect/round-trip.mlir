// RUN: lathe-opt %s --load %S/Inputs/ring.py | lathe-opt --load %S/Inputs/ring.py | FileCheck %s
// RUN: lathe-opt %s --load %S/Inputs/ring.py --mlir-print-op-generic | lathe-opt --load %S/Inputs/ring.py | FileCheck %s
// RUN: lathe-opt %s --load %S/Inputs/ring.py --emit-bytecode | lathe-opt --load %S/Inputs/ring.py | FileCheck %s

// CHECK-LABEL: func @fill
// CHECK-NEXT: %0 = ring.new : !ring.buffer<4, i8>
// CHECK-NEXT: %1 = ring.constant {origin = "test"} 7 : i8
// CHECK-NEXT: ring.push %0[] : !ring.buffer<4, i8>
// CHECK-NEXT: ring.push %0[%1, %1] when_full overwrite : !ring.buffer<4, i8>, i8, i8
func.func @fill() {
  %b = ring.new : !ring.buffer<4, i8>
  %c = ring.constant {origin = "test"} 7 : i8
  ring.push %b[] when_full drop : !ring.buffer<4, i8>
  ring.push %b[%c, %c] when_full overwrite : !ring.buffer<4, i8>, i8, i8
  return
}
