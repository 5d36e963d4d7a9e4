// RUN: lathe-reduce %s -allow-unregistered-dialect \
// RUN:   -opt-reduction-pass='opt-pass=symbol-dce test=false' | FileCheck %s --check-prefix=PASS
// RUN: lathe-reduce %s --allow-unregistered-dialect --mlir-print-debuginfo \
// RUN:   -opt-reduction-pass='opt-pass=symbol-dce test=false' \
// RUN:   -reduction-tree='test=not test-arg=grep,x.crash' | FileCheck %s --check-prefix=BOTH
// RUN: not lathe-reduce %s -allow-unregistered-dialect -reduction-tree='test=true' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CONVENTION
// RUN: not lathe-reduce %s -reduction-tree='test=true' 2>&1 | FileCheck %s --check-prefix=UNREGISTERED

// The pass runs alone.
// PASS-NOT: @unused
// PASS:     "x.fine"
// PASS:     "x.crash"

// BOTH:      module {
// BOTH-NEXT:   "x.crash"() : () -> () loc(
// BOTH-NEXT: }

// CONVENTION: error: the input is not interesting: `true` exited with status 0
// CONVENTION: help: there are two conventions

// UNREGISTERED: -allow-unregistered-dialect

func.func private @unused() {
  return
}

func.func @f() {
  %0 = "x.fine"() : () -> i32
  "x.crash"(%0) : (i32) -> ()
  return
}
