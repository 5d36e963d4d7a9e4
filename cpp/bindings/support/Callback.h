//===- Callback.h - Calling Python from inside MLIR -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_SUPPORT_CALLBACK_H
#define LATHE_BINDINGS_SUPPORT_CALLBACK_H

#include "bindings/patches/Handles.h"
#include "bindings/support/Interop.h"
#include "engine/rewrite/GuardedRewriter.h"

#include <chrono>
#include <exception>
#include <memory>

namespace lathe {

/// Runs `body`, which calls Python. It has `loc` and its context as the
/// defaults of `mlir.ir`, and has no default insertion point.
///
/// No exception may unwind through MLIR, so one that leaves `body` makes this
/// fail. It goes to the thread's `ExceptionTrap`, or without one becomes an
/// error at `loc` with the traceback. After a trap has sprung, this fails
/// without running `body`.
mlir::LogicalResult callPython(mlir::Location loc,
                               llvm::function_ref<void()> body);

/// The same for a callback that is asked about `op`, such as a verifier or a
/// folder. MLIR does not expect it to insert, move or erase anything in the IR
/// around `op`, so an attempt raises `UsageError`.
mlir::LogicalResult callPython(mlir::Operation *op,
                               llvm::function_ref<void()> body);

/// Keeps the first exception that `callPython` catches on this thread while
/// the trap lives, so that it can be raised once MLIR has returned.
class ExceptionTrap {
public:
  ExceptionTrap();
  ExceptionTrap(const ExceptionTrap &) = delete;
  ~ExceptionTrap();

  static ExceptionTrap *current();

  bool hasSprung() const { return sprung; }
  void spring(std::exception_ptr caught);

  /// Makes `callPython` fail as if the trap had sprung.
  void setMuted(bool value) { muted = value; }
  bool isClosed() const { return muted || hasSprung(); }

  /// Throws the exception, if there is one.
  void rethrow();

  /// Whether a callback has run.
  bool wasUsed = false;
  /// Whether it holds an exception.
  std::atomic<bool> sprung = false;

private:
  ExceptionTrap *outer;
  std::exception_ptr exception;
  bool muted = false;
};

/// A reference to a Python object that MLIR may copy and drop without the GIL.
using SharedObject = std::shared_ptr<nb::object>;
SharedObject share(nb::object object);

/// Keeps Python's handles in step with a guard. It needs the GIL.
HandleListener &pythonHandles();

/// Serves one run, on the thread that holds the GIL.
class PythonHost final : public Host {
public:
  /// Throws if a callback on this thread is working on the IR around `ops`.
  explicit PythonHost(llvm::ArrayRef<mlir::Operation *> ops);

  /// Throws what a callback raised, or else `error` if it is one.
  void finish(llvm::Error error) {
    if (trap.hasSprung())
      dismiss(std::move(error));
    trap.rethrow();
    orThrow(std::move(error));
  }

  Time now() override { return handles::now(); }
  void redirectHandles(Successor successor) override {
    handles::redirect(successor);
  }
  void resumeHandles() override { handles::resume(); }

  bool hasCalledBack() override { return trap.wasUsed; }
  void pollSignals() override;
  void muteCallbacks(bool muted) override { trap.setMuted(muted); }

private:
  HandleCache cache;
  ExceptionTrap trap;
  std::chrono::steady_clock::time_point lastYield;
};

} // namespace lathe

#endif // LATHE_BINDINGS_SUPPORT_CALLBACK_H
