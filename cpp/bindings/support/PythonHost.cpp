//===- PythonHost.cpp - The interpreter, as a run sees it -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/PythonHost.h"

#include "bindings/patches/Factory.h"
#include "bindings/patches/Frame.h"

using namespace mlir;
using namespace lathe;

HandleListener &lathe::pythonHandles() {
  static struct : HandleListener {
    void willErase(Operation *op) override {
      if (Frame *frame = Frame::innermost())
        llvm::erase(frame->detached, op);
      stepOver(op);
    }
    void suspend(Operation *op) override { handles::suspend(op); }
    void suspend(Block *block) override { handles::suspend(block); }
  } listener;
  return listener;
}

PythonHost::PythonHost(ArrayRef<Operation *> ops)
    : cache(ops.front()), lastYield(std::chrono::steady_clock::now()) {
  hasEnteredExtension = true;
  for (Operation *op : ops)
    Frame::checkNoneAround(op, "a driver");
  Frame::checkNoLooseUser(ops.front());
}

void PythonHost::pollSignals() {
  // Native patterns never give up the GIL, and other threads may be waiting.
  auto now = std::chrono::steady_clock::now();
  if (now - lastYield > std::chrono::milliseconds(50)) {
    nb::gil_scoped_release yield;
    lastYield = now;
  }
  if (!trap.hasSprung() && PyErr_CheckSignals() < 0)
    trap.spring(std::make_exception_ptr(nb::python_error()));
}
