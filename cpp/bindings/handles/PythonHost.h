//===- PythonHost.h - The interpreter, as a run sees it -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_HANDLES_PYTHONHOST_H
#define LATHE_BINDINGS_HANDLES_PYTHONHOST_H

#include "bindings/handles/Factory.h"
#include "bindings/handles/Handles.h"
#include "bindings/support/Callback.h"
#include "engine/run/Host.h"

#include <chrono>

namespace lathe {

/// Expires Python's handles. It needs the GIL.
HandleListener &pythonHandles();

/// Serves one run, on the thread that holds the GIL.
class PythonHost final : public Host {
public:
  /// Throws if a callback on this thread is working on the IR around `ops`.
  explicit PythonHost(llvm::ArrayRef<mlir::Operation *> ops);

  /// Returns `result`, unless a callback raised or it is an error.
  template <typename T>
  T finish(llvm::Expected<T> result) {
    if (trap.hasSprung())
      llvm::consumeError(result.takeError());
    trap.rethrow();
    return orThrow(std::move(result));
  }

  void willErase(mlir::Operation *op) override { handles::expire(op); }
  void willErase(mlir::Block *block) override { handles::expire(block); }
  void didMove(mlir::Block *block) override { handles::reparent(block); }
  void didEraseArgument(const void *argument) override {
    handles::expireArgumentAddress(argument);
  }
  bool rememberHandles(const void *address) override {
    return redirection.add(address);
  }
  void
  redirectHandles(llvm::function_ref<void *(const void *)> copyOf) override {
    redirection.apply(copyOf);
  }

  bool hasRaised() override { return trap.hasSprung(); }
  void pollSignals() override;
  void muteCallbacks(bool muted) override { trap.setMuted(muted); }

private:
  HandleCache cache;
  ExceptionTrap trap;
  handles::Redirection redirection;
  std::chrono::steady_clock::time_point lastYield;
};

} // namespace lathe

#endif // LATHE_BINDINGS_HANDLES_PYTHONHOST_H
