//===- Callback.cpp - Calling Python from inside MLIR ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/support/Callback.h"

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
  if (!exception)
    exception = std::move(caught);
}

void ExceptionTrap::rethrow() {
  if (exception)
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
