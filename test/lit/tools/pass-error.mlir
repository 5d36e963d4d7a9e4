// RUN: lathe-opt %s --load %S/Inputs/failing.py --forbid=names=arith.muli,arith.divsi --verify-diagnostics
// RUN: not lathe-opt %s --load %S/Inputs/failing.py --divide 2>&1 | FileCheck %s --check-prefix=RAISED
// RUN: not lathe-opt %s --load %S/Inputs/failing.py --divide=by=half 2>&1 | FileCheck %s --check-prefix=OPTION

// OPTION: pass 'divide': option 'by' takes <int>, not 'half'

// RAISED:      pass-error.mlir:[[@LINE+4]]:1: error: pass 'divide' raised ZeroDivisionError: division by zero
// RAISED-NEXT: Traceback
// RAISED-NEXT: failing.py", line {{[0-9]+}}, in divide
// RAISED-NEXT: return 1 / by
func.func @square(%x: i32) -> i32 {
  // expected-error @below {{'arith.muli' is forbidden}}
  %0 = arith.muli %x, %x : i32
  return %0 : i32
}
