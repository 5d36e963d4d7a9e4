// The solver follows the loops and calls of a dialect that is defined in Python.
// RUN: lathe-opt --load %examples/twins.py --load %examples/low_bits.py --load %S/Inputs/describe.py --describe %s | FileCheck %s

// CHECK: f calls ['g']
// CHECK-NEXT: f returns ...01, at most 4294967295
// CHECK-NEXT: g calls []
// CHECK-NEXT: g returns ...100, at most 12

twinfunc.func @f(%n: index) -> i32 {
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c12 = arith.constant 12 : i32
  %start = twinfunc.call @g(%c4) : (i32) -> i32
  %r = twinscf.for %i = %n to %n step %n iter_args(%x = %c1) -> (i32) {
    %step = twinfunc.call @g(%c12) : (i32) -> i32
    %next = arith.addi %x, %step : i32
    twinscf.yield %next : i32
  }
  twinfunc.return %r : i32
}

twinfunc.func private @g(%x: i32) -> i32 {
  twinfunc.return %x : i32
}
