//===- Callback.cpp - Calling Python from inside MLIR ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Callback.h"

#include "bindings/patches/Factory.h"
#include "bindings/patches/Frame.h"
#include "interpose/Interpose.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace lathe;
using upstream::PyThreadContextEntry;

static thread_local ExceptionTrap *innermostTrap = nullptr;

ExceptionTrap::ExceptionTrap() : outer(std::exchange(innermostTrap, this)) {}
ExceptionTrap::~ExceptionTrap() { innermostTrap = outer; }
ExceptionTrap *ExceptionTrap::current() { return innermostTrap; }

void ExceptionTrap::spring(std::exception_ptr caught) {
  if (!sprung.exchange(true))
    exception = std::move(caught);
}

void ExceptionTrap::rethrow() {
  if (sprung.exchange(false))
    std::rethrow_exception(std::exchange(exception, nullptr));
}

LogicalResult lathe::callPython(Location loc, function_ref<void()> body) {
  ExceptionTrap *trap = innermostTrap;
  if (trap && trap->isClosed())
    return failure();

  if (trap)
    trap->wasUsed = true;

  // The thread that waits for this one holds the GIL.
  if (!PyGILState_Check())
    return emitError(loc, "Python cannot be called on MLIR's threads; turn the "
                          "context's multithreading off");
  hasEnteredExtension = true;

  std::string message;
  {
    FatalAssertions fatal;
    // What `body` asks of MLIR in turn is its own affair.
    llvm::SaveAndRestore<ExceptionTrap *> hidden(innermostTrap, nullptr);
    // Truncating also drops the frames of a `with` that `body` never left.
    std::vector<PyThreadContextEntry> &frames =
        PyThreadContextEntry::getStack();
    llvm::scope_exit popFrames([&, depth = frames.size()] {
      while (frames.size() > depth)
        frames.pop_back();
    });
    try {
      frames.emplace_back(PyThreadContextEntry::FrameKind::Location,
                          toPython(loc.getContext()), nb::object(),
                          toPython(loc));
      body();
      return success();
    } catch (const std::exception &error) {
      if (trap) {
        trap->spring(std::current_exception());
        return failure();
      }
      message = error.what();
    }
  }
  return emitError(loc, message);
}

LogicalResult lathe::callPython(Operation *op, function_ref<void()> body) {
  return callPython(op->getLoc(), [&] {
    Frame frame(op, "a callback");
    body();
  });
}

SharedObject lathe::share(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object *shared) {
            if (!nb::is_alive())
              return;
            nb::gil_scoped_acquire gil;
            delete shared;
          }};
}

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
    : Host(trap.sprung), cache(ops.front()),
      lastYield(std::chrono::steady_clock::now()) {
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
