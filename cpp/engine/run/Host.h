//===- Host.h - What a run needs from the interpreter ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_HOST_H
#define LATHE_ENGINE_RUN_HOST_H

#include "mlir/IR/Unit.h"

namespace lathe {

/// The defaults suit a run that calls no Python and is never undone.
class Host {
public:
  virtual ~Host() = default;

  /// Whether a callback has raised. This is cheap.
  virtual bool hasRaised() = 0;
  /// Whether any callback has run.
  virtual bool hasCalledBack() { return false; }
  /// Lets a pending Ctrl-C raise.
  virtual void pollSignals() {}
  /// While muted, callbacks fail without running.
  virtual void muteCallbacks(bool muted) {}

  /// A clock that ticks when freeing IR makes handles expire. It tells apart
  /// things that had one address in turn.
  using Time = uint64_t;
  virtual Time now() { return 0; }

  /// Gets what a handle pointed at, which is gone, and when it expired. Returns
  /// what takes its place, or null.
  using Successor = llvm::function_ref<mlir::IRUnit(mlir::IRUnit, Time)>;
  virtual void redirectHandles(Successor successor) {}
  /// Revives the handles to IR that a conversion erased and then kept.
  virtual void resumeHandles() {}
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_HOST_H
