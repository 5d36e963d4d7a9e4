//===- PythonHost.h - The interpreter, as a run sees it -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_SUPPORT_PYTHONHOST_H
#define LATHE_BINDINGS_SUPPORT_PYTHONHOST_H

#include "bindings/patches/Handles.h"
#include "bindings/support/Callback.h"
#include "engine/rewrite/GuardedRewriter.h"

#include <chrono>

namespace lathe {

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
      llvm::consumeError(std::move(error));
    trap.rethrow();
    orThrow(std::move(error));
  }

  Time now() override { return handles::now(); }
  void redirectHandles(Successor successor) override {
    handles::redirect(successor);
  }
  void resumeHandles() override { handles::resume(); }

  bool hasRaised() override { return trap.hasSprung(); }
  bool hasCalledBack() override { return trap.wasUsed; }
  void pollSignals() override;
  void muteCallbacks(bool muted) override { trap.setMuted(muted); }

private:
  HandleCache cache;
  ExceptionTrap trap;
  std::chrono::steady_clock::time_point lastYield;
};

} // namespace lathe

#endif // LATHE_BINDINGS_SUPPORT_PYTHONHOST_H
