//===- SharedHost.h - The interpreter, as threads see it ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_BINDINGS_HANDLES_SHAREDHOST_H
#define LATHE_BINDINGS_HANDLES_SHAREDHOST_H

#include "bindings/handles/Handles.h"
#include "engine/run/Host.h"

#include <atomic>

namespace lathe {

/// Serves runs on several threads that do not hold the GIL and call no Python.
/// They take it only to expire a handle.
class SharedHost final : public Host {
public:
  SharedHost() : watched(handles::addresses()) {}

  void interrupt() { interrupted = true; }

private:
  void willErase(mlir::Operation *op) override;
  void willErase(mlir::Block *block) override;
  void didMove(mlir::Block *block) override;
  void didEraseArgument(const void *argument) override;

  bool hasRaised() override { return interrupted; }

  // Such runs are not atomic, and signals are for the thread that waits.
  bool rememberHandles(const void *) override { return false; }
  void redirectHandles(llvm::function_ref<void *(const void *)>) override {}
  void pollSignals() override {}
  void muteCallbacks(bool) override {}

  bool isWatched(mlir::Block *block) const;

  const llvm::DenseSet<const void *> watched;
  std::atomic<bool> interrupted = false;
};

} // namespace lathe

#endif // LATHE_BINDINGS_HANDLES_SHAREDHOST_H
