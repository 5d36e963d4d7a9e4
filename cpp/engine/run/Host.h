//===- Host.h - What a run needs from the interpreter ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef LATHE_ENGINE_RUN_HOST_H
#define LATHE_ENGINE_RUN_HOST_H

#include "mlir/IR/Operation.h"

namespace lathe {

/// Told about IR that the interpreter's handles may point at.
class HandleListener {
public:
  virtual ~HandleListener() = default;

  /// Neither covers nested IR.
  virtual void willErase(mlir::Operation *op) = 0;
  virtual void willErase(mlir::Block *block) = 0;
  virtual void didMove(mlir::Block *block) = 0;
};

class Host : public HandleListener {
public:
  /// `argument` has been freed already, and is only an address.
  virtual void didEraseArgument(const void *argument) = 0;

  /// Remembers the handles to `address`, which is that of an op, a region, a
  /// block or a value. Returns whether there are any.
  virtual bool rememberHandles(const void *address) = 0;
  /// Points each remembered handle at what `copyOf` returns for its address,
  /// unless that is null. This also revives those that have expired.
  virtual void
  redirectHandles(llvm::function_ref<void *(const void *)> copyOf) = 0;

  /// Whether a callback has raised. This is cheap.
  virtual bool hasRaised() = 0;
  /// Lets a pending Ctrl-C raise.
  virtual void pollSignals() = 0;
  /// While muted, callbacks fail without running.
  virtual void muteCallbacks(bool muted) = 0;
};

} // namespace lathe

#endif // LATHE_ENGINE_RUN_HOST_H
